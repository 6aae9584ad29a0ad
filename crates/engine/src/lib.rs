//! Refreshes one model: chooses a strategy for each of its stages, runs it, applies the result and commits.
//!
//! Start with [`Engine::refresh`].
//!
//! | Module | Job |
//! |---|---|
//! | `stored` | a stage's table, and whether it can be continued from where it stands |
//! | `progress` | the record of what a table was made from, committed with its rows |
//! | `ownership`, `restore` | whose a folder is, and taking a damaged table back to its last whole version |
//! | `source` | a pinned table and its change, read once for all who need it |
//! | `cost` | the estimates by which `auto` chooses |
//! | `refresh`, `recompute`, `apply` | running a stage either way, and writing its change |
//! | `explain`, `verify` | the same questions, answered without writing |
//! | `supply`, `overwrite`, `ledger` | rows and progress for tables that the caller writes: streaming tables, and `atoll sql` |
//! | `worker`, `spark` | the same work, done here or handed to Spark |
//! | `exec` | running plans, with keys passed from one side of a join to the other |

mod apply;
mod cost;
mod engine;
mod error;
mod exec;
mod explain;
mod ledger;
mod model;
mod overwrite;
mod ownership;
mod progress;
mod reason;
mod recompute;
mod refresh;
mod restore;
mod source;
mod spark;
mod stored;
mod supply;
mod verify;
mod worker;

pub use atoll_connect::Remote;
pub use engine::{Engine, Settings, runtime};
pub use error::{Error, Result};
pub use explain::{Explanation, StageExplanation};
pub use ledger::Ledger;
pub use model::{Inputs, Model, Policy, Strategy, result_schema};
pub use ownership::{Kind, hidden, mark_own, open_own, release, remove_state, salvage_own};
pub use progress::{Status, status};
pub use reason::Reason;
pub use refresh::Outcome;
pub use restore::restore;
pub use spark::Cluster;
pub use supply::{Batches, Opener, Supply};
pub use verify::Verdict;
