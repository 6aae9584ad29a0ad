//! Brings a bound plan into the form that stages are cut from.
//!
//! Nothing here looks at statistics: the same query must give the same plan on every run, since its stored state is
//! known by the plan's fingerprint. Join order and build sides are chosen later, when the plan runs.

mod conditions;
mod filters;
mod prune;

use atoll_scalar::Column;

use crate::{Node, Rel, total_order};

pub use prune::prune;

pub(crate) fn normalize(rel: &Rel, needed: &[Column]) -> Rel {
    // Pruning first lets filters pass the windows that nothing reads.
    let rel = prune(&filters::push_down(&prune(rel, needed)), needed);
    rel.transform(&mut |rel| match rel.node() {
        // With ties broken by every column, all refreshes and `verify` pick the same one of the right answers.
        Node::TopK(top) => {
            let order = total_order(&top.order, &top.partition, top.input.columns());
            top.input.top_k(&top.partition, &order, top.offset, top.limit)
        }
        _ => rel,
    })
}
