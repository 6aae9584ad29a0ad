//! `status`: how far each model is behind its sources, from logs alone.

use std::sync::Arc;

use atoll_engine::Strategy;
use atoll_ir::TableName;
use atoll_lake::{Snapshot, Version};
use chrono::{DateTime, Utc};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde::Serialize;

use crate::project::Definition;
use crate::tables::{OPENED_AT_ONCE, Tables};
use crate::warehouse::Warehouse;
use crate::{Problem, Selection};

#[derive(Debug, Serialize)]
pub struct Standing {
    pub name: String,
    pub status: Freshness,
    /// Of the model's table.
    pub version: Option<i64>,
    pub refreshed_at: Option<DateTime<Utc>>,
    pub strategy: Option<Strategy>,
    /// The age of the oldest commit that the model has not seen.
    pub lag_seconds: Option<f64>,
    pub sources: Vec<SourceStanding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Current,
    /// A source has moved, or a model that it reads is behind.
    Behind,
    Unbuilt,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct SourceStanding {
    pub name: String,
    /// The version that the last refresh read.
    pub version: i64,
    pub latest_version: Option<i64>,
    /// Why the two cannot be compared: the table is gone, unreadable, or another by the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    #[serde(skip)]
    unseen_since: Option<DateTime<Utc>>,
}

impl Selection {
    pub async fn status(&self, now: DateTime<Utc>) -> Vec<Standing> {
        let warehouse = Arc::new(Warehouse::new(self.project.warehouse().clone()));
        let reading: Vec<_> = self.models().map(|model| recorded(model, &warehouse)).collect();
        let records: Vec<_> = stream::iter(reading).buffered(OPENED_AT_ONCE).collect().await;
        let names = records.iter().flatten().flatten().flat_map(|record| record.sources.keys()).unique();
        let tables = Tables::open(&self.project, &warehouse, names.map(|name| TableName::dotted(name)).collect()).await;

        let mut standings: Vec<Standing> = Vec::new();
        for (model, record) in self.models().zip(records) {
            let mut standing = Standing::unbuilt(model);
            match record {
                Ok(None) => {}
                Ok(Some(record)) => standing.fill(record, &tables, now).await,
                Err(problem) => (standing.status, standing.error) = (Freshness::Failed, Some(problem)),
            }
            for parent in self.project.inputs(model).tables.iter().filter_map(|name| self.index_of(name)) {
                standing.inherit(&standings[parent]);
            }
            standings.push(standing);
        }
        standings
    }
}

async fn recorded(model: &Definition, warehouse: &Warehouse) -> Result<Option<atoll_engine::Status>, Problem> {
    model.body.as_ref().map_err(Problem::clone)?;
    let folder = warehouse.find(&model.name).await.map_err(|error| model.problem(error))?;
    atoll_engine::status(&folder.location).await.map_err(|error| Problem::new(error).in_file(&model.file.path))
}

impl Standing {
    fn unbuilt(model: &Definition) -> Self {
        Self {
            name: model.name.to_string(),
            status: Freshness::Unbuilt,
            version: None,
            refreshed_at: None,
            strategy: None,
            lag_seconds: None,
            sources: Vec::new(),
            error: None,
        }
    }

    async fn fill(&mut self, record: atoll_engine::Status, tables: &Tables, now: DateTime<Utc>) {
        (self.version, self.strategy) = (Some(record.version.0), Some(record.strategy));
        self.refreshed_at = Some(record.refreshed_at);
        for (name, (id, version)) in record.sources {
            let latest = match tables.get(&TableName::dotted(&name)) {
                Some(Ok(table)) => table.snapshot.as_ref().filter(|latest| latest.id() == id),
                Some(Err(error)) => {
                    self.sources.push(SourceStanding::lost(name, version, error.message.clone()));
                    continue;
                }
                None => None,
            };
            self.sources.push(match latest {
                Some(latest) => SourceStanding::compare(name, version, latest).await,
                None => SourceStanding::lost(name, version, "it was dropped and made again".into()),
            });
        }
        let current = self.sources.iter().all(|source| source.latest_version == Some(source.version));
        let oldest = self.sources.iter().filter_map(|source| source.unseen_since).min();
        self.status = if current { Freshness::Current } else { Freshness::Behind };
        self.lag_seconds = if current { Some(0.0) } else { oldest.map(|time| (now - time).as_seconds_f64().max(0.0)) };
    }

    fn inherit(&mut self, parent: &Self) {
        if parent.status == Freshness::Behind && matches!(self.status, Freshness::Current | Freshness::Behind) {
            self.status = Freshness::Behind;
            self.lag_seconds = self.lag_seconds.zip(parent.lag_seconds).map(|(own, inherited)| own.max(inherited));
        }
    }
}

impl SourceStanding {
    fn lost(name: String, version: Version, problem: String) -> Self {
        Self { name, version: version.0, latest_version: None, problem: Some(problem), unseen_since: None }
    }

    async fn compare(name: String, version: Version, latest: &Snapshot) -> Self {
        // The log may no longer reach back that far, and then the lag is unknown.
        let first_unseen = if latest.version() > version { latest.at(Version(version.0 + 1)).await.ok() } else { None };
        let unseen_since = first_unseen.and_then(|snapshot| snapshot.committed_at());
        Self { name, version: version.0, latest_version: Some(latest.version().0), problem: None, unseen_since }
    }
}
