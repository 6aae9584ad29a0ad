//! `min(x)` and `max(x)`: take the more extreme of what is stored and what was added.
//!
//! The runner-up is not stored. So a group is recomputed if it loses a row that held its extreme,
//! unless it gains one that is as good.

use atoll_ir::{AggregateCall, AggregateFunction, Column, Op, Scalar};
use atoll_scalar::holds_float;

use super::{Mergeable, Partial, Retraction, only_if, scratch_column};
use crate::delta::Delta;

pub(super) struct Extreme {
    pub(super) function: AggregateFunction,
    pub(super) column: Column,
    pub(super) argument: Scalar,
}

impl Extreme {
    /// The extreme among the changed rows that pass `test`.
    fn among(&self, column: Column, test: Scalar) -> Partial {
        Partial {
            column,
            function: self.function,
            args: vec![only_if(test, self.argument.clone())],
        }
    }
}

impl Mergeable for Extreme {
    fn merge(&self, change: &Delta) -> Partial {
        let column = self.column.clone();
        if change.removes() {
            return self.among(column, change.is_added());
        }
        Partial { column, function: self.function, args: vec![self.argument.clone()] }
    }

    fn retraction(&self, change: &Delta) -> Option<Retraction> {
        let gained = self.among(scratch_column("gained", &self.column), change.is_added());
        let lost = self.among(scratch_column("lost", &self.column), change.is_removed());
        let is_extreme = |partial: &Partial| {
            partial.column.scalar().compare(Op::NullSafeEq, self.column.scalar())
        };

        // Within a struct, as in `max_by`, -0.0 equals 0.0 and yet is no stand-in for it.
        let data_type = self.column.data_type();
        if data_type.is_nested() && holds_float(data_type) {
            return Some(Retraction { must_recompute: is_extreme(&lost), partials: vec![lost] });
        }
        let must_recompute = Scalar::all([is_extreme(&lost), is_extreme(&gained).negated()]);
        Some(Retraction { must_recompute, partials: vec![gained, lost] })
    }

    fn result(&self, _: &[(Column, AggregateCall)]) -> Scalar {
        self.column.scalar()
    }

    fn cancels_exactly(&self) -> bool {
        false
    }
}
