//! What each kind of model does in a walk: `view` for a materialized view, `streaming` for a
//! streaming table.

mod changes;
mod mirror;
mod streaming;
mod view;

use arrow::datatypes::SchemaRef;
use atoll_engine::{Inputs, Model, Outcome, Strategy};
use atoll_ir::{Query, SqlError, TableName};
use atoll_lake::{Location, Salvage, Snapshot, TableHandle};
use atoll_statements::{Body, Clauses};
use serde::Serialize;

use self::streaming::Streaming;
use self::view::View;
use crate::failure::Result;
use crate::load::Waiting;
use crate::runner::ScanInputs;
use crate::walk::Task;
use crate::{Problem, Tally, plan};

const RESET_ALLOWED: &str = "pipelines.reset.allowed";

/// The properties that say how long a table keeps its old files and commits.
const RETENTIONS: [&str; 2] = ["delta.deletedFileRetentionDuration", "delta.logRetentionDuration"];

/// How much of a model a refresh is asked to do over.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    pub(crate) strategy: Strategy,
    /// Streaming tables are emptied too.
    pub(crate) full_refresh: bool,
}

/// A model, bound but not run.
pub(crate) struct Planned {
    pub(crate) handle: TableHandle,
    pub(crate) schema: SchemaRef,
    /// What the delta rules maintain: a materialized view, or the target of change events.
    pub(crate) view: Option<Maintained>,
    pub(crate) flows: Vec<PlannedFlow>,
    /// Whether its flows would start from no rows.
    pub(crate) starts_over: bool,
    /// Whether it has rows or files to take.
    pub(crate) is_due: bool,
}

pub(crate) struct Maintained {
    pub(crate) model: Model,
    pub(crate) inputs: Inputs,
    /// Whether `inputs` has all that it reads.
    pub(crate) is_ready: bool,
}

/// A flow of a streaming table, and what it has yet to take.
#[derive(Clone, Serialize)]
pub struct PlannedFlow {
    pub name: String,
    pub is_due: bool,
    pub new_files: usize,
    pub new_rows: u64,
    #[serde(rename = "plan", serialize_with = "plan_text")]
    pub query: Query,
}

fn plan_text<S: serde::Serializer>(query: &Query, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&query.rel)
}

/// A model after a refresh.
pub(crate) struct Done {
    pub(crate) snapshot: Snapshot,
    /// None if nothing was written.
    pub(crate) strategy: Option<Strategy>,
    pub(crate) reason: Option<String>,
    pub(crate) rows_inserted: u64,
    pub(crate) rows_deleted: u64,
    pub(crate) expectations: Vec<Tally>,
    pub(crate) warnings: Vec<String>,
}

impl From<Outcome> for Done {
    fn from(
        Outcome { snapshot, strategy, reason, rows_inserted, rows_deleted, .. }: Outcome,
    ) -> Self {
        let reason = reason.map(|reason| reason.to_string());
        Self {
            snapshot,
            strategy,
            reason,
            rows_inserted,
            rows_deleted,
            expectations: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

enum Sort<'a> {
    View(View<'a>),
    Streaming(Streaming<'a>),
}

impl Task {
    pub(crate) async fn plan(&self) -> Result<Planned> {
        match self.sort().await? {
            Sort::View(view) => view.plan().await,
            Sort::Streaming(table) => table.plan().await,
        }
    }

    pub(crate) async fn refresh(&self, demand: Demand) -> Result<Done> {
        let (clauses, mut done) = match self.sort().await? {
            Sort::View(view) => (view.table, view.refresh(demand).await?),
            Sort::Streaming(table) => (table.table, table.refresh(demand).await?),
        };
        // Each commit does this too, unless it fails or is killed just then.
        done.snapshot.publish().await?;
        let (project, name) = (self.tables.project(), &self.definition().name);
        done.warnings.extend(project.register(name, &done.snapshot, &clauses.columns).await?);
        Ok(done)
    }

    /// The files that its last refresh read as a whole, to be read afresh in place of its copy of
    /// their rows.
    pub(crate) async fn originals(&self) -> Result<ScanInputs> {
        match self.sort().await? {
            Sort::View(view) => view.originals().await,
            Sort::Streaming(_) => Ok(ScanInputs::new()),
        }
    }

    /// The record of its last refresh, with only the sources that are tables, and the files and
    /// records that it has yet to take.
    pub(crate) async fn model_status(&self) -> Result<Option<(atoll_engine::Status, Waiting)>> {
        match self.sort().await? {
            Sort::View(view) => view.model_status().await,
            Sort::Streaming(table) => table.model_status().await,
        }
    }

    async fn sort(&self) -> Result<Sort<'_>> {
        let definition = self.definition();
        let body = definition.body.as_ref().map_err(Problem::clone)?;
        let location = match &definition.location {
            Some(location) => location.clone(),
            None => self
                .warehouse
                .home(&definition.name)
                .await
                .map_err(|error| definition.problem(error))?,
        };
        let handle = TableHandle::at(&location);
        Ok(match body {
            Body::Materialized { table, query } => {
                Sort::View(View { task: self, table, query, handle })
            }
            Body::Streaming { table: Some(table), flows } => {
                Sort::Streaming(Streaming { task: self, table, flows, handle })
            }
            _ => return Err(definition.problem(SqlError::new("it has no table")).into()),
        })
    }

    /// The engine's model for a query that fills this task's table.
    fn model(&self, query: Query, table: &Clauses, location: &Location) -> Result<Model, Problem> {
        let definition = self.definition();
        let layout = plan::schema(&query).and_then(|schema| plan::layout(table, &schema));
        Ok(Model {
            name: definition.name.clone(),
            location: location.clone(),
            layout: layout.map_err(|error| definition.problem(error))?,
            query,
            properties: self.tables.project().properties_of(&definition.name, &table.properties),
            deletion_vectors: self.tables.project().allows_deletion_vectors(),
            policy: table.policy.unwrap_or_default(),
            // Any later statement may read what a statement made.
            has_dependants: definition.location.is_some()
                || self.tables.project().has_dependants(definition),
            takes_over: definition.takes_over,
        })
    }
}

pub(crate) fn allows_reset(properties: &std::collections::BTreeMap<String, String>) -> bool {
    !properties.iter().any(|(name, value)| {
        name.eq_ignore_ascii_case(RESET_ALLOWED) && value.eq_ignore_ascii_case("false")
    })
}

/// Whether `--full-refresh` may replace the table in a model's folder with one of another kind.
fn may_replace(found: &Salvage) -> bool {
    found.table.as_ref().is_none_or(|table| allows_reset(table.properties()))
}

/// The table from which the target of change events is maintained, as its query names it.
pub(crate) fn change_events() -> TableName {
    changes::stored()
}
