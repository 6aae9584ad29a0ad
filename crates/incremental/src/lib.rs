//! From a query to the query for its change. No I/O.
//!
//! A change is a bag of rows with signed weights. `Q` is a result before it, `Q′` after, and
//! `Q′ = Q + ΔQ`.
//!
//! - [`choose`] picks the rewrites that give a query better state, by some [`Facts`] about its
//!   tables.
//! - [`split_with`] cuts a query into the [`Stage`]s that a refresh stores, and [`Stage::delta`] is
//!   the change of one.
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
mod facts;
mod obstacle;
mod policy;
mod rewrites;
mod rules;
mod split;
mod stage;
mod stateless;
mod users_names;
mod versions;

pub use advice::Advice;
pub use changed::{ChangeKind, ChangedSources};
pub use compat::*;
pub use facts::{ColumnProfile, Facts, Question};
pub use obstacle::Obstacle;
pub use policy::Policy;
pub use rewrites::{Choices, Scope, choose};
pub use split::{split, split_with};
pub use stage::{ClockUse, Stage};
pub use stateless::{Mode, Refusal, delta_query};
