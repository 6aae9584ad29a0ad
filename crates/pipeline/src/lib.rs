//! Projects: model files, the graph that they make, and runs over it.
//!
//! [`Project::open`] reads a folder and opens no table. [`Project::select`] picks models, and a [`Selection`] can be
//! refreshed, explained, verified or asked for its status. [`Project::sql`] runs a statement. Every mistake reaches
//! the user as a [`Problem`].
//!
//! | Module | Job |
//! |---|---|
//! | `project` | `atoll.toml`, templates, definitions, their graph, `--select`, and where SQL may reach |
//! | `statement` | the grammar of model files and of `atoll sql` |
//! | `warehouse`, `entry`, `tables` | from names to folders, and to stored views and pinned tables |
//! | `plan`, `fields`, `expectation` | binding a query, and fitting its result to a table |
//! | `model` | materialized views, streaming tables and `APPLY CHANGES` |
//! | `load` | appending what is new in streams and files, exactly once |
//! | `walk` | runs a step for each model, in order and side by side |
//! | `workflow`, `paths` | models and jobs as one graph: `workflow.dag`, `atoll run` and `atoll graph` |
//! | `refresh`, `inspect`, `standing`, `lineage`, `prune`, `events`, `sql` | the commands |
//! | [`json`] | their results, for `--json` and the service |
//!
//! Parsing and binding recurse, so call this crate on a runtime made by [`atoll_engine::runtime`].

mod compat;
mod entry;
mod events;
mod expectation;
mod failure;
#[cfg(test)]
mod faults;
mod fields;
mod inspect;
pub mod json;
mod lineage;
mod load;
mod model;
mod options;
mod paths;
mod plan;
mod problem;
mod project;
mod prune;
mod records;
mod refresh;
mod runner;
mod sql;
mod standing;
mod statement;
mod tables;
mod walk;
mod warehouse;
mod workflow;

pub use compat::*;
pub use expectation::Tally;
pub use inspect::{Explained, Finding, Stopped};
pub use lineage::{ColumnLineage, Lineage, Origin};
pub use model::PlannedFlow;
pub use options::{EngineKind, Observer, Options};
pub use problem::Problem;
pub use project::{Project, Selection};
pub use prune::Leftover;
pub use refresh::{Refreshed, Status};
pub use sql::ResultSet;
pub use standing::{Freshness, SourceStanding, Standing};
pub use statement::Violation;
pub use workflow::{Node, NodeKind, NodeRun, NodeStatus, Orders, Patience, Run, Workflow};
