//! From a query to the query for its change. No I/O.
//!
//! A change is a bag of rows with signed weights. `Q` is a result before it, `Q′` after, and
//! `Q′ = Q + ΔQ`.
//!
//! - [`split`] cuts a query into the [`Stage`]s that a refresh stores, and [`Stage::delta`] is the
//!   change of one.
//! - [`delta_query`] is the change of a whole query with nothing stored, for other engines to run.
//!
//! Both use the same rules, one a file under `rules/`. `derive.rs` says which rule serves which
//! operator, and under `aggregates/` each aggregate function says how its stored value follows a
//! change.

mod advice;
mod aggregates;
mod changed;
mod compat;
mod delta;
mod derive;
mod explain;
mod obstacle;
mod policy;
mod rules;
mod stage;
mod stateless;
mod versions;

pub use advice::Advice;
pub use changed::{ChangeKind, ChangedSources};
pub use compat::*;
pub use obstacle::Obstacle;
pub use policy::Policy;
pub use stage::{ClockUse, Stage, split};
pub use stateless::{Mode, Refusal, delta_query};
