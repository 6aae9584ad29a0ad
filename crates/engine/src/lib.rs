//! Refreshes one model: chooses a strategy for each of its stages, runs it, applies the result and
//! commits.
//!
//! Start with [`Engine::refresh`].
//!
//! | Module | Job |
//! |---|---|
//! | `refresh` | the stages in turn, and for each its strategy and its commit |
//! | `state` | a stage's table, its progress record, and whose a folder is |
//! | `cost` | the estimates by which `auto` chooses |
//! | `backend` | computing rows and writing them, here or on Spark |
//! | `explain`, `verify` | the questions of a refresh, answered without writing |
//! | `restore` | taking a damaged table back to its last whole version |
//! | `query`, `overwrite` | rows for tables that the caller writes: streaming tables, and `atoll sql` |

mod backend;
mod compat;
mod cost;
mod engine;
mod error;
mod explain;
mod model;
mod overwrite;
mod query;
mod reason;
mod refresh;
mod restore;
mod sampling;
mod state;
mod upkeep;
mod verify;

pub use atoll_connect::Remote;
pub use atoll_exec::{Batches, Opener, ScanInput};
pub use atoll_incremental::Policy;
pub use backend::spark::Cluster;
pub use compat::*;
pub use engine::{Engine, Settings, runtime};
pub use error::{Error, Result};
pub use explain::{Explanation, StageExplanation, TableIndexes};
pub use model::{Inputs, Model, Strategy, result_schema};
pub use reason::Reason;
pub use refresh::Outcome;
pub use restore::restore;
pub use state::checkpoint::{StatePart, StreamCheckpoint};
pub use state::last_refresh::{Status, last_refresh};
pub use state::ownership::{Kind, hidden, mark_own, release, remove_state, salvage_own};
pub use state::profile::Profile;
pub use state::progress::open_ahead;
pub use upkeep::Upkeep;
pub use verify::Verdict;
