//! `sum(x)`: add up `x` times its row's weight.
//!
//! `count(x)` is stored too, to tell when the sum is NULL again. A value cannot be taken out of a
//! floating-point sum (1e35 + 0.3 − 1e35 is 0), so a group that loses one is recomputed.

use arrow::datatypes::DataType::{Decimal128, Int64};
use atoll_ir::{AggregateCall, AggregateFunction, Column, Op, Scalar};

use super::{Mergeable, Partial, Retraction, has_counted, only_if, scratch_column};
use crate::advice::Advice;
use crate::delta::Delta;

pub(super) struct Sum {
    pub(super) column: Column,
    pub(super) argument: Scalar,
}

impl Mergeable for Sum {
    fn extra_state(&self) -> Vec<(Column, AggregateCall)> {
        let name = match self.argument.as_column() {
            Some(summed) => format!("count_{}", summed.name()),
            None => "count".into(),
        };
        vec![(Column::new(name, Int64), AggregateFunction::Count.of([self.argument.clone()]))]
    }

    fn merge(&self, change: &Delta) -> Partial {
        let sum_type = self.column.data_type();
        let weight_type = match sum_type {
            // Any BIGINT fits, and the product keeps the sum's scale.
            Decimal128(..) => &Decimal128(20, 0),
            other => other,
        };
        let factors = vec![self.argument.clone(), change.weight.scalar().cast(weight_type)];
        let value = Scalar::call(Op::Multiply, factors, sum_type.clone());
        Partial { column: self.column.clone(), function: AggregateFunction::Sum, args: vec![value] }
    }

    fn retraction(&self, change: &Delta) -> Option<Retraction> {
        if self.cancels_exactly() {
            return None;
        }
        let lost = Partial {
            column: scratch_column("lost", &self.column),
            function: AggregateFunction::Max,
            args: vec![only_if(change.is_removed(), self.argument.clone())],
        };
        Some(Retraction {
            must_recompute: lost.column.scalar().is_not_null(),
            partials: vec![lost],
        })
    }

    fn result(&self, state: &[(Column, AggregateCall)]) -> Scalar {
        match has_counted(state, std::slice::from_ref(&self.argument)) {
            Some(has_values) => only_if(has_values, self.column.scalar()),
            None => self.column.scalar(),
        }
    }

    fn cancels_exactly(&self) -> bool {
        !self.column.data_type().is_floating()
    }

    fn advice(&self) -> Option<Advice> {
        (!self.cancels_exactly()).then(|| {
            Advice::new(
                "a floating-point sum is recomputed for each group that loses a row",
                "cast the values to DECIMAL, which can be subtracted exactly",
            )
        })
    }
}
