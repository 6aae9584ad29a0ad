//! Brings a bound plan into the form that stages are cut from.
//!
//! Nothing here looks at statistics: the same query must give the same plan on every run, since its
//! stored state is known by the plan's fingerprint. Join order and build sides are chosen later,
//! when the plan runs.

mod conditions;
mod filters;
mod prune;
mod ties;

use atoll_scalar::Column;

use crate::Rel;

pub use conditions::highest_rank;
pub use prune::prune;

pub(crate) fn normalize(rel: &Rel, needed: &[Column]) -> Rel {
    // Pruning first lets filters pass the windows that nothing reads.
    let rel = prune(rel, needed).after_pass("pruning");
    let rel = filters::push_down(&rel).after_pass("pushing conditions down");
    let rel = prune(&rel, needed).after_pass("pruning again");
    ties::break_ties(&rel).after_pass("breaking ties")
}
