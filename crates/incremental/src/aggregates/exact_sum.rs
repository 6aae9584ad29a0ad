//! The unrounded sum of floats or of their products: add each with its row's weight.

use atoll_ir::{AggregateCall, AggregateFunction, Column, Scalar};

use super::{Mergeable, Partial};
use crate::delta::Delta;

pub(super) struct ExactSum {
    pub(super) column: Column,
    pub(super) factors: Vec<Scalar>,
}

impl Mergeable for ExactSum {
    fn merge(&self, change: &Delta) -> Partial {
        let args =
            [change.weight.scalar()].into_iter().chain(self.factors.iter().cloned()).collect();
        Partial { column: self.column.clone(), function: AggregateFunction::ExactSum, args }
    }

    /// A sum that has lost all of its terms is 0, where a recompute gives NULL. It is read only
    /// together with their count.
    fn result(&self, _: &[(Column, AggregateCall)]) -> Scalar {
        self.column.scalar()
    }

    fn cancels_exactly(&self) -> bool {
        true
    }
}
