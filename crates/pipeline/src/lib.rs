//! Runs a project: its models, its streams, its jobs, and the statements of `atoll sql`.
//!
//! [`Project::open`] reads a folder and opens no table. [`Project::select`] picks models, and a
//! [`Selection`] can be refreshed, explained, verified or asked for its status. [`Project::sql`]
//! runs a statement. Every mistake reaches the user as a [`Problem`].
//!
//! | Module | Job |
//! |---|---|
//! | `tables` | the tables of a run, each pinned to one version |
//! | `stored` | the models that statements made, and no file defines |
//! | `plan`, `fields`, `generated`, `expectation` | binding a query, and fitting its result to a table |
//! | `model` | materialized views, streaming tables and `APPLY CHANGES` |
//! | `load` | appending what is new in streams and files, exactly once |
//! | `walk`, `shared_reads` | runs a step for each model, in order and side by side |
//! | `workflow` | models and jobs as one graph: `atoll run` and `atoll graph` |
//! | `resident` | keeps models fresh: schedules, target lags and `--watch` |
//! | `refresh`, `inspect`, `status`, `lineage`, `prune`, `history`, `sql` | the commands |
//! | `report`, [`json`], `arrow_stream`, `events` | their results, for `--json`, the service and the event log |
//!
//! Parsing and binding recurse, so call this crate on a runtime made by [`atoll_engine::runtime`].

mod arrow_stream;
mod catalogs;
mod compat;
mod events;
mod expectation;
mod failure;
#[cfg(test)]
mod faults;
mod fields;
mod generated;
mod history;
mod inspect;
pub mod json;
mod lineage;
mod load;
mod model;
mod options;
mod plan;
mod project;
mod prune;
mod records;
mod refresh;
mod report;
mod resident;
mod runner;
mod selection;
mod shared_reads;
mod sql;
mod status;
mod stored;
mod tables;
mod walk;
mod workflow;

pub use arrow_stream::ArrowStream;
pub use atoll_project::{EngineKind, Patience, Problem};
pub use atoll_statements::Violation;
pub use compat::*;
pub use events::RunLog;
pub use inspect::{Explained, Finding, Stopped};
pub use lineage::{ColumnLineage, Lineage, Origin};
pub use model::PlannedFlow;
pub use options::{Observer, Options};
pub use project::Project;
pub use prune::Leftover;
pub use report::{NodeKind, NodeRun, NodeStatus, Refreshed, Status, Tally};
pub use resident::{News, Resident};
pub use selection::Selection;
pub use sql::ResultSet;
pub use status::{Freshness, ModelStatus, SourceStatus};
pub use workflow::{Node, Orders, Run, Workflow};
