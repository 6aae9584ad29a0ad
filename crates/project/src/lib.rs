//! A project as it is written, and the names of its tables. Nothing here runs a query or opens a
//! table.
//!
//! [`ParsedProject::open`] reads a folder. Every mistake reaches the user as a [`Problem`].
//!
//! | Module | Job |
//! |---|---|
//! | `config`, `jobs` | `atoll.toml` with its targets, and Spark's pipeline file |
//! | `file`, `template`, `definition`, `gather` | model files, and what each defines |
//! | `parsed`, [`paths`] | the graph of definitions, `--select`, and where SQL may reach |
//! | `warehouse`, [`entry`], `hidden` | from names to folders, stored views, and Atoll's own tables |

mod config;
mod definition;
pub mod entry;
mod file;
mod gather;
mod hidden;
mod jobs;
mod parsed;
pub mod paths;
mod problem;
mod size;
mod template;
mod warehouse;

pub use config::{EngineConfig, EngineKind};
pub use definition::Definition;
pub use file::{File, read_text};
pub use hidden::{EVENT_LOG, EVENTS, event_log_location};
pub use jobs::{Command, Databricks, Job, JobKind, Jobs, Patience};
pub use parsed::ParsedProject;
pub use parsed::graph::Reads;
pub use parsed::select::Term;
pub use problem::{Mistake, Problem};
pub use size::parse_size;
pub use warehouse::{Folder, Warehouse};
