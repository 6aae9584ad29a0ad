//! `status`: how far each model is behind its sources, from logs alone.

use std::sync::Arc;

use atoll_engine::Strategy;
use atoll_ir::TableName;
use atoll_lake::{Backlog, ContentId, Snapshot, Version};
use atoll_project::{Definition, Warehouse};
use atoll_statements::Timing;
use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use crate::load::Waiting;
use crate::runner::Runner;
use crate::tables::Tables;
use crate::walk::Task;
use crate::{Options, Problem, Selection};

const READ_AT_ONCE: usize = 32;

/// Long enough to outlast a weekend.
const RETENTION_NOTICE: TimeDelta = TimeDelta::days(3);

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
#[schema(as = Standing)]
pub struct ModelStatus {
    pub name: String,
    pub status: Freshness,
    /// Of the model's table.
    pub version: Option<i64>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub refreshed_at: Option<DateTime<Utc>>,
    #[schema(value_type = Option<String>)]
    pub strategy: Option<Strategy>,
    /// The age of the oldest commit, file or record that the model has not seen.
    pub lag_seconds: Option<f64>,
    /// When the service refreshes it, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_lag_seconds: Option<f64>,
    /// Whether its lag is over that target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag_missed: Option<bool>,
    pub sources: Vec<SourceStatus>,
    /// Files that have landed and are not taken yet.
    pub files_waiting: usize,
    /// The same for records in Kafka. The offsets that transactions take up count too.
    pub records_waiting: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub error: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Current,
    /// A source has moved, or a model that it reads is behind.
    Behind,
    Unbuilt,
    Failed,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
#[schema(as = SourceStanding)]
pub struct SourceStatus {
    pub name: String,
    /// The version that the last refresh read.
    pub version: i64,
    pub latest_version: Option<i64>,
    /// Why the two cannot be compared: the table is gone, unreadable, or another by the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Says that the source's retention settings are about to let go of what the next refresh
    /// needs, or have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The columns by which Atoll has indexed it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub index_keys: Vec<String>,
    /// The size of those indexes.
    pub index_bytes: u64,
    #[serde(skip)]
    unseen_since: Option<DateTime<Utc>>,
}

impl Selection {
    pub async fn status(&self, options: &Options) -> Result<Vec<ModelStatus>, Problem> {
        let (warehouse, now) = (Arc::new(Warehouse::of(&self.project)), options.now);
        let (engine, tables) = (
            Arc::new(options.engine()?.0),
            Tables::open(&self.project, &warehouse, Vec::new()).await,
        );
        let reading = self.models().enumerate().map(|(index, model)| {
            let runner = Runner {
                engine: engine.clone(),
                options: options.clone(),
                metrics: Arc::default(),
            };
            let task = Task {
                runner,
                tables: tables.clone(),
                warehouse: warehouse.clone(),
                selection: self.clone(),
                index,
            };
            async move {
                task.model_status()
                    .await
                    .map_err(|failure| failure.told_in(&self.project).in_file(&model.file.path))
            }
        });
        let records: Vec<_> =
            stream::iter(reading.collect_vec()).buffered(READ_AT_ONCE).collect().await;
        // Records hold names in lower case, which a catalog may not know, so the models' own
        // spelling comes first.
        let written = self.models().flat_map(|model| self.project.inputs(model).tables);
        let recorded =
            records.iter().flatten().flatten().flat_map(|(record, _)| record.sources.keys());
        let names = written.chain(recorded.map(|name| TableName::dotted(name))).unique().collect();
        let tables = Tables::open(&self.project, &warehouse, names).await;

        let mut statuses: Vec<ModelStatus> = Vec::new();
        for (model, record) in self.models().zip(records) {
            let mut status = ModelStatus::unbuilt(model);
            match record {
                Ok(None) => {}
                Ok(Some((record, waiting))) => status.fill(record, &waiting, &tables, now).await,
                Err(problem) => (status.status, status.error) = (Freshness::Failed, Some(problem)),
            }
            for parent in
                self.project.inputs(model).tables.iter().filter_map(|name| self.index_of(name))
            {
                status.inherit(&statuses[parent]);
            }
            status.lag_missed =
                status.target_lag_seconds.map(|target| status.lag_seconds > Some(target));
            statuses.push(status);
        }
        Ok(statuses)
    }
}

impl ModelStatus {
    fn unbuilt(model: &Definition) -> Self {
        Self {
            name: model.name.to_string(),
            status: Freshness::Unbuilt,
            version: None,
            refreshed_at: None,
            strategy: None,
            lag_seconds: None,
            schedule: model.timing().map(Timing::to_string),
            target_lag_seconds: model.timing().and_then(Timing::lag).map(|lag| lag.as_secs_f64()),
            lag_missed: None,
            sources: Vec::new(),
            files_waiting: 0,
            records_waiting: 0,
            error: None,
        }
    }

    async fn fill(
        &mut self,
        record: atoll_engine::Status,
        waiting: &Waiting,
        tables: &Tables,
        now: DateTime<Utc>,
    ) {
        (self.files_waiting, self.records_waiting) = (waiting.files, waiting.records);
        (self.version, self.strategy) = (Some(record.version.0), Some(record.strategy));
        self.refreshed_at = Some(record.refreshed_at);
        for (name, (id, version)) in record.sources {
            let latest = match tables.get(&TableName::dotted(&name)) {
                Some(Ok(table)) => table.snapshot.as_ref().filter(|latest| latest.id() == id),
                Some(Err(error)) => {
                    self.sources.push(SourceStatus::lost(name, version, error.message.clone()));
                    continue;
                }
                None => None,
            };
            self.sources.push(match latest {
                Some(latest) => {
                    let content = record.contents.get(&name).copied();
                    let mut source =
                        SourceStatus::compare(name, version, content, latest, now).await;
                    if let Some(size) = tables.project().indexes().size_of(&latest.files()) {
                        (source.index_keys, source.index_bytes) = (size.keys, size.bytes);
                    }
                    source
                }
                None => SourceStatus::lost(name, version, "it was dropped and made again".into()),
            });
        }
        let current = waiting.since.is_none()
            && self.sources.iter().all(|source| source.latest_version == Some(source.version));
        let oldest = self.sources.iter().filter_map(|source| source.unseen_since);
        let oldest = oldest.chain(waiting.since).min();
        self.status = if current { Freshness::Current } else { Freshness::Behind };
        self.lag_seconds = if current {
            Some(0.0)
        } else {
            oldest.map(|time| (now - time).as_seconds_f64().max(0.0))
        };
    }

    fn inherit(&mut self, parent: &Self) {
        if parent.status == Freshness::Behind
            && matches!(self.status, Freshness::Current | Freshness::Behind)
        {
            self.status = Freshness::Behind;
            self.lag_seconds =
                self.lag_seconds.zip(parent.lag_seconds).map(|(own, inherited)| own.max(inherited));
        }
    }
}

impl SourceStatus {
    fn lost(name: String, version: Version, problem: String) -> Self {
        Self {
            name,
            version: version.0,
            latest_version: None,
            problem: Some(problem),
            warning: None,
            index_keys: Vec::new(),
            index_bytes: 0,
            unseen_since: None,
        }
    }

    async fn compare(
        name: String,
        version: Version,
        content: Option<ContentId>,
        latest: &Snapshot,
        now: DateTime<Utc>,
    ) -> Self {
        if let Some(content) = content
            && latest.has_forked_from(version, content).await.unwrap_or(false)
        {
            return Self::lost(
                name,
                version,
                "its history was rewritten since the last refresh".into(),
            );
        }
        let (unseen_since, warning) = match latest.backlog(version).await {
            Ok(Backlog { since, expires }) => {
                let soon = expires
                    .filter(|&time| time - now < RETENTION_NOTICE)
                    .map(|time| time.format("%F %TZ"));
                let warning = |time| {
                    format!(
                        "the changes of `{name}` may be removed from {time}; refresh before they are"
                    )
                };
                (since, soon.map(warning))
            }
            Err(atoll_lake::Error::HistoryUnavailable { .. }) => (
                None,
                Some(format!("the history of `{name}` no longer reaches back to the last refresh")),
            ),
            Err(error) => return Self::lost(name, version, error.to_string()),
        };
        Self {
            name,
            version: version.0,
            latest_version: Some(latest.version().0),
            problem: None,
            warning,
            index_keys: Vec::new(),
            index_bytes: 0,
            unseen_since,
        }
    }
}
