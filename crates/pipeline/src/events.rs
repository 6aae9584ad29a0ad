//! The event log: a Delta table with a row for each model that a run refreshed, or failed to.

use atoll_lake::{Definition, Retention, Salvage, Snapshot, TableHandle, Transaction};
use atoll_project::EVENT_LOG;
use chrono::{SubsecRound, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::failure::{Result, persist};
use crate::{Options, Problem, Project, Refreshed, Status, records};

const COLUMNS: &str = "timestamp TIMESTAMP, run_id STRING, model STRING, status STRING, strategy STRING, reason STRING,
    rows_inserted BIGINT, rows_deleted BIGINT, files_read BIGINT, bytes_read BIGINT, seconds DOUBLE,
    expectations ARRAY<STRUCT<name: STRING, action: STRING, passed_rows: BIGINT, failed_rows: BIGINT>>,
    warnings ARRAY<STRING>";

/// The table property that holds the log's format version, and that version.
const FORMAT: (&str, &str) = ("atoll.format", "1");

impl Project {
    /// Adds a run's reports to the event log, unless that is turned off. Models that were unchanged
    /// are left out.
    pub async fn log_events(&self, reports: &[Refreshed]) -> Result<(), Problem> {
        let (timestamp, run_id) = (Utc::now().trunc_subsecs(6), Uuid::new_v4());
        let event = |report: &Refreshed| {
            let mut event = json!(report);
            (event["timestamp"], event["run_id"], event["model"]) =
                (json!(timestamp), json!(run_id), json!(report.name));
            event
        };
        let events: Vec<_> =
            reports.iter().filter(|report| report.status != Status::Unchanged).map(event).collect();
        if events.is_empty() || !self.keeps_event_log() {
            return Ok(());
        }
        let log = self.event_log();
        let logged = persist(|| append(&log, &events)).await;
        logged.map_err(|failure| {
            Problem::new(format!("the event log was not written: {}", failure.problem.message))
        })
    }

    /// A model's latest rows in the event log, the newest first.
    pub async fn history(
        &self,
        model: &str,
        most: usize,
        options: &Options,
    ) -> Result<Vec<Value>, Problem> {
        if self.event_log().open().await.map_err(Problem::new)?.is_none() {
            return Ok(Vec::new());
        }
        let model = atoll_scalar::quote_string(model, self.dialect());
        let query = format!(
            "SELECT * FROM {EVENT_LOG} WHERE lower(model) = lower({model}) ORDER BY 1 DESC LIMIT {most}"
        );
        let (mut result, mut events) = (self.sql(&query, options).await?, Vec::new());
        while let Some(batch) = result.batches.try_next().await? {
            let names = || result.schema.fields().iter().map(|field| field.name().clone());
            events.extend(
                crate::json::rows(&batch)?
                    .into_iter()
                    .map(|row| Value::Object(names().zip(row).collect())),
            );
        }
        Ok(events)
    }
}

async fn append(log: &TableHandle, events: &[Value]) -> Result<()> {
    let batch = records::batch(COLUMNS, events)?;
    let mut transaction = match open_whole(log).await? {
        Some(table) => Transaction::update(&table)?,
        None => create(log)?,
    };
    transaction.write(vec![stream::iter([Ok(batch)]).boxed()]).await?;
    let table = transaction.commit("WRITE", Default::default()).await?;
    if let Err(error) =
        async { table.compact().await?.checkpoint_and_vacuum(Retention::TableProperties).await }
            .await
    {
        tracing::warn!(%error, "the event log's upkeep was left unfinished");
    }
    Ok(())
}

/// The log, which is restored first if it is damaged.
async fn open_whole(log: &TableHandle) -> Result<Option<Snapshot>> {
    let salvage = log.salvage().await?;
    let format = salvage.table.as_ref().and_then(|table| table.properties().get(FORMAT.0));
    if let Some(found) = format.filter(|found| *found != FORMAT.1) {
        let message = format!(
            "it has format version {found}, and this Atoll writes {}; upgrade Atoll",
            FORMAT.1
        );
        return Err(Problem::new(message).into());
    }
    if salvage.damage.is_none()
        && salvage.table.as_ref().is_none_or(|table| table.check_file_sizes().is_ok())
    {
        return Ok(salvage.table);
    }
    let whole = restore(salvage).await?;
    tracing::warn!(version = %whole.version(), "the event log was damaged, and has been taken back");
    Ok(log.open().await?)
}

/// Takes the log back to its last whole version, and returns that. If it has none, it starts anew.
pub(crate) async fn restore(salvage: Salvage) -> Result<Snapshot> {
    let log = salvage.handle().clone();
    match atoll_engine::restore(salvage, None).await {
        Err(atoll_engine::Error::NoWholeVersion { .. }) => {
            log.location().remove_all().await?;
            Ok(create(&log)?.commit("CREATE TABLE", Default::default()).await?)
        }
        restored => Ok(restored?),
    }
}

fn create(log: &TableHandle) -> Result<Transaction> {
    let schema = records::batch(COLUMNS, &[] as &[Value])?.schema();
    let properties = [(FORMAT.0.into(), FORMAT.1.into())].into();
    Ok(log.replace(None, Definition { schema, layout: Default::default(), properties })?)
}
