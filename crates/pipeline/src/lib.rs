//! Projects: model files, the graph that they make, and runs over it.
//!
//! [`Project::open`] reads a folder and opens no table. [`Project::select`] picks models, and a [`Selection`] can be
//! refreshed, explained, verified or asked for its status. [`Project::sql`] runs a statement. Every mistake reaches
//! the user as a [`Problem`].
//!
//! | Module | Job |
//! |---|---|
//! | `project` | `atoll.toml`, templates, definitions, their graph, `--select` |
//! | `statement` | the grammar of model files |
//! | `warehouse`, `tables` | from names to folders, and to pinned tables |
//! | `plan` | from a definition to the engine's model |
//! | `walk` | runs a step for each model, in order and side by side |
//! | `refresh`, `inspect`, `standing`, `sql` | the commands |
//!
//! Parsing and binding recurse, so call this crate on a runtime made by [`atoll_engine::runtime`].

mod inspect;
mod options;
mod plan;
mod problem;
mod project;
mod refresh;
mod sql;
mod standing;
mod statement;
mod tables;
mod walk;
mod warehouse;

pub use inspect::{Explained, Finding, Stopped};
pub use options::{Observer, Options};
pub use problem::Problem;
pub use project::{Project, Selection};
pub use refresh::{Refreshed, Status};
pub use sql::Rows;
pub use standing::{Freshness, SourceStanding, Standing};
