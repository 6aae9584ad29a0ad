//! The change of any aggregate, window or top-k: recompute the groups `K` that the change touches.
//!
//!     Δop(R) = op(R′ ⋉ K) − op(R ⋉ K)
//!
//! Where the result is stored, the old rows are read back instead, so that no rounding can leave a
//! stray row.
//!
//! ```text
//! Window by cust: rank()         K = the customers in the change of orders
//!   Scan orders             ⇒    + Window by cust: rank() over Semi join (orders after, K)
//!                                − Semi join (the stored rows, K)
//! ```

use atoll_ir::{Column, JoinKind, Node, Rel, same_values};

use crate::delta::Delta;
use crate::versions::Versions;

pub(crate) fn delta(op: &Rel, input: &Versions, stored: Option<&Rel>) -> Delta {
    let touched = Groups::of(&input.delta.consolidated().rel(), keys(op));
    let old = stored
        .map_or_else(|| touched.recompute(op, &input.before), |stored| touched.rows_of(stored));
    Delta::replacing(&old, &touched.recompute(op, &input.after), &input.delta.weight)
}

/// The columns by which an operator splits its input into groups that do not affect each other.
pub(crate) fn keys(op: &Rel) -> &[Column] {
    match op.node() {
        Node::Aggregate(aggregate) => &aggregate.keys,
        Node::Window(window) => &window.partition,
        Node::TopK(top) => &top.partition,
        // The first ranks of a window.
        Node::Filter { input, .. } if matches!(input.node(), Node::Window(_)) => keys(input),
        _ => &[],
    }
}

/// A set of groups. Without keys there is one group, which is in the set if there is any row.
pub(crate) struct Groups {
    keys: Vec<Column>,
    listed: Rel,
}

impl Groups {
    /// The groups that have a row in `rows`.
    pub(crate) fn of(rows: &Rel, keys: &[Column]) -> Self {
        Self { keys: keys.to_vec(), listed: rows.select(keys).fresh_copy() }
    }

    pub(crate) fn rows_of(&self, rel: &Rel) -> Rel {
        rel.join(JoinKind::Semi, &self.listed, same_values(&self.keys, self.listed.columns()))
    }

    pub(crate) fn other_rows_of(&self, rel: &Rel) -> Rel {
        rel.join(JoinKind::Anti, &self.listed, same_values(&self.keys, self.listed.columns()))
    }

    /// The result of `op` for these groups of `input`.
    pub(crate) fn recompute(&self, op: &Rel, input: &Rel) -> Rel {
        // An aggregate without keys yields a row even from no rows, so the test goes above it.
        if self.keys.is_empty() {
            return self.rows_of(&op.with_inputs(std::slice::from_ref(input)));
        }
        op.with_inputs(&[self.rows_of(input)])
    }
}
