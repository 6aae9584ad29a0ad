//! The event log: a Delta table with a row for each model that a run refreshed, or failed to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use atoll_ir::TableName;
use atoll_lake::{
    Definition, ReadAhead, Retention, Salvage, Snapshot, TableHandle, Transaction, Version,
};
use atoll_project::EVENT_LOG;
use chrono::{DateTime, SubsecRound, Utc};
use futures::{StreamExt, stream};
use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use crate::failure::{Failure, Result, persist};
use crate::{Problem, Project, Refreshed, Status, records};

const COLUMNS: &str = "timestamp TIMESTAMP, run_id STRING, model STRING, status STRING, strategy STRING, reason STRING,
    rows_inserted BIGINT, rows_deleted BIGINT, files_read BIGINT, bytes_read BIGINT, seconds DOUBLE,
    expectations ARRAY<STRUCT<name: STRING, action: STRING, passed_rows: BIGINT, failed_rows: BIGINT>>,
    warnings ARRAY<STRING>";

/// The table property that holds the log's format version, and that version.
const FORMAT: (&str, &str) = ("atoll.format", "1");

/// A run that ends within this time writes the log once.
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// After a write, the log rests this many times as long as that took, and so costs a small share of
/// any run.
pub(crate) const REST: u32 = 10;

/// The rows all stay, but each run makes a version, and keeping a month of those would slow down a
/// project that runs every minute.
const VERSIONS_KEPT: i64 = 200;

/// One run's rows in the event log. Models that were unchanged get none.
///
/// Given to a run in its [`Options`](crate::Options), it logs models soon after they are done, so
/// that they are there even if the run is killed.
#[derive(Clone)]
pub struct RunLog(Arc<Run>);

struct Run {
    /// None if the log is turned off.
    log: Option<TableHandle>,
    /// Keeps the log as it was when the run began, for the first write.
    _ahead: ReadAhead,
    /// Whether a model reads it, and so may need its past.
    is_source: bool,
    id: Uuid,
    /// Reports that wait to be written, by model.
    waiting: Mutex<IndexMap<String, Refreshed>>,
    written: tokio::sync::Mutex<Written>,
}

struct Written {
    reports: HashMap<String, Refreshed>,
    rests_until: Instant,
}

impl RunLog {
    pub fn new(project: &Project) -> Self {
        let written = Written { reports: HashMap::new(), rests_until: Instant::now() + FIRST_WAIT };
        let ahead = ReadAhead::default();
        let log = TableHandle::at(&ahead.within(project.event_log().location()));
        let log = Some(log).filter(|_| project.keeps_event_log()).inspect(TableHandle::open_ahead);
        Self(Arc::new(Run {
            is_source: project.reads_event_log(),
            log,
            _ahead: ahead,
            id: Uuid::new_v4(),
            waiting: Mutex::default(),
            written: written.into(),
        }))
    }

    pub(crate) fn note(&self, report: &Refreshed) {
        if self.wait(std::slice::from_ref(report)) {
            let run = self.clone();
            tokio::spawn(async move {
                let until = run.0.written.lock().await.rests_until;
                tokio::time::sleep_until(until).await;
                // What fails here is tried again at the end, and reported then.
                let _ = run.write().await;
            });
        }
    }

    /// Logs whatever of these reports is not yet there.
    pub async fn finish(&self, reports: &[Refreshed]) -> Result<(), Problem> {
        self.wait(reports);
        self.write().await.map_err(unwritten)
    }

    fn waiting(&self) -> MutexGuard<'_, IndexMap<String, Refreshed>> {
        self.0.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether they are the first to wait.
    fn wait(&self, reports: &[Refreshed]) -> bool {
        let mut waiting = self.waiting();
        let was_empty = waiting.is_empty();
        let news = reports.iter().filter(|report| report.status != Status::Unchanged);
        waiting.extend(news.map(|report| (report.name.clone(), report.clone())));
        was_empty && !waiting.is_empty()
    }

    async fn write(&self) -> Result<()> {
        let Some(log) = &self.0.log else { return Ok(()) };
        let mut written = self.0.written.lock().await;
        let reports = std::mem::take(&mut *self.waiting());
        let (start, time) = (Instant::now(), Utc::now());
        let news = reports.values().filter_map(|report| match written.reports.get(&report.name) {
            Some(earlier) => report.since(earlier),
            None => Some(report.clone()),
        });
        let events: Vec<_> = news.map(|report| event(self.0.id, time, &report)).collect();
        if !events.is_empty() {
            persist(|| append(log, &events, self.0.is_source)).await?;
            written.reports.extend(reports);
            written.rests_until = Instant::now() + start.elapsed() * REST;
        }
        Ok(())
    }
}

/// A row of the log.
pub(crate) fn event(run: Uuid, time: DateTime<Utc>, report: &Refreshed) -> Value {
    let mut event = json!(report);
    (event["timestamp"], event["run_id"], event["model"]) =
        (json!(time.trunc_subsecs(6)), json!(run), json!(report.name));
    event
}

fn unwritten(failure: Failure) -> Problem {
    Problem::new(format!("the event log was not written: {}", failure.problem.message))
}

impl Refreshed {
    /// What a run that started over has done to a model since its `earlier` report, if anything.
    pub(crate) fn since(&self, earlier: &Self) -> Option<Self> {
        let later = Self {
            rows_inserted: self.rows_inserted.saturating_sub(earlier.rows_inserted),
            rows_deleted: self.rows_deleted.saturating_sub(earlier.rows_deleted),
            files_read: self.files_read.saturating_sub(earlier.files_read),
            bytes_read: self.bytes_read.saturating_sub(earlier.bytes_read),
            seconds: (self.seconds - earlier.seconds).max(0.0),
            ..self.clone()
        };
        let is_alike = (self.status, self.strategy) == (earlier.status, earlier.strategy);
        (!is_alike || later.rows_inserted + later.rows_deleted > 0).then_some(later)
    }
}

impl Project {
    /// Adds the reports of a run that has ended to the event log, unless that is turned off.
    pub async fn log_events(&self, reports: &[Refreshed]) -> Result<(), Problem> {
        RunLog::new(self).finish(reports).await
    }

    pub(crate) async fn append_events(&self, events: &[Value]) -> Result<(), Problem> {
        let (log, is_source) = (self.event_log(), self.reads_event_log());
        persist(|| append(&log, events, is_source)).await.map_err(unwritten)
    }

    fn reads_event_log(&self) -> bool {
        let mut read = self.definitions().values().flat_map(|model| &model.references);
        let name = TableName::dotted(EVENT_LOG);
        read.any(|(source, _)| *source == name)
    }
}

async fn append(log: &TableHandle, events: &[Value], is_source: bool) -> Result<()> {
    let batch = records::batch(COLUMNS, events)?;
    let mut transaction = match open_whole(log).await? {
        Some(table) => Transaction::update(&table)?,
        None => create(log)?,
    };
    transaction.write(vec![stream::iter([Ok(batch)]).boxed()]).await?;
    if !is_source {
        transaction.allow_loss();
    }
    let table = transaction.commit("WRITE", Default::default()).await?;
    let retention = if is_source {
        Retention::TableProperties
    } else {
        Retention::Since(Version((table.version().0 - VERSIONS_KEPT).max(0)))
    };
    if let Err(error) =
        async { table.compact().await?.checkpoint_and_vacuum(retention).await }.await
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
