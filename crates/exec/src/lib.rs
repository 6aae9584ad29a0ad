//! Runs one plan over given inputs. It knows nothing of models, progress or commits.
//!
//! Fill a [`Context`] with the tables that the plan reads, and call [`Context::run`]. The result is
//! [`BatchStreams`].
//!
//! | Module | Job |
//! |---|---|
//! | `context`, `source`, `scan_input` | what a plan reads |
//! | `resources`, `sizes` | the cores and the memory that it may use |
//! | `split`, `spill` | rows parted by their keys, among the cores or on the disk |
//! | `pace` | where a plan can be cancelled |
//! | `executor`, `sharing` | walking the plan: join order, and what to compute once |
//! | `runtime_filter` | the keys that one side of a join passes to the other |
//! | `file_scan`, `read_change`, `change_cache` | reading tables and their changes |
//! | `scan_log`, `own_rows` | what that took, and what it found of the table that is to change |
//! | `operators` | joins, aggregates, windows, sorts, and consolidating a change |
//! | `streams`, `batches` | rows as streams of batches, or in memory |

mod batches;
mod change_cache;
mod columns;
mod context;
mod executor;
mod file_scan;
mod operators;
mod own_rows;
mod pace;
mod read_change;
mod resources;
mod runtime_filter;
mod scan_input;
mod scan_log;
mod sharing;
mod sizes;
mod source;
mod spill;
mod split;
mod streams;

pub use batches::batch_of;
pub use change_cache::ChangeCache;
pub use context::{Clock, Context, ReachesTooFar};
pub use file_scan::FileScan;
pub use operators::weights::Weights;
pub use own_rows::OwnRows;
pub use resources::Resources;
pub use runtime_filter::{RuntimeFilter, passes_down};
pub use scan_input::{Batches, Opener, ScanInput};
pub use scan_log::{ScanLog, ScanReport};
pub use sharing::Sharing;
pub use source::{PinnedSource, VersionSpan};
pub use spill::Aside;
pub use streams::{BatchStreams, Gathered, RowBuffer};
