//! The few least or greatest values, with their counts: add each row's weight to its value's count.
//!
//! A group is recomputed only once it has lost all of them.

use arrow::datatypes::{DataType, Field};
use atoll_ir::{AggregateCall, AggregateFunction, Column, Op, Scalar};
use atoll_scalar::{apply, list_type};

use super::{Mergeable, Partial, Retraction};
use crate::delta::Delta;

pub(super) struct RunnersUp {
    pub(super) function: AggregateFunction,
    pub(super) column: Column,
    pub(super) argument: Scalar,
}

/// The type that holds the runners-up among values of this one.
pub(crate) fn runners_up_type(value: &DataType) -> DataType {
    let fields =
        vec![Field::new("value", value.clone(), true), Field::new("count", DataType::Int64, true)];
    list_type(DataType::Struct(fields.into()))
}

/// The extreme with its count, or NULL if there is no value.
pub(crate) fn best_entry(runners_up: Scalar) -> Option<Scalar> {
    apply("get", vec![runners_up, Scalar::int(0)]).ok()
}

impl Mergeable for RunnersUp {
    fn merge(&self, change: &Delta) -> Partial {
        let args = vec![change.weight.scalar(), self.argument.clone()];
        Partial { column: self.column.clone(), function: self.function, args }
    }

    fn retraction(&self, _: &Delta) -> Option<Retraction> {
        let count = |entry| Scalar::call(Op::Field(1), vec![entry], DataType::Int64);
        let is_used_up = |entry| count(entry).compare(Op::NullSafeEq, Scalar::bigint(0));
        let must_recompute =
            best_entry(self.column.scalar()).map_or(Scalar::boolean(true), is_used_up);
        Some(Retraction { partials: Vec::new(), must_recompute })
    }

    fn result(&self, _: &[(Column, AggregateCall)]) -> Scalar {
        self.column.scalar()
    }

    /// A value that came and went would take the place of one that is there.
    fn cancels_exactly(&self) -> bool {
        false
    }
}
