//! `count(*)` and `count(x)`: add up the weights of the rows that are counted.

use atoll_ir::{AggregateCall, AggregateFunction, Column, Scalar};

use super::{Mergeable, Partial};
use crate::delta::Delta;

pub(super) struct Count {
    pub(super) column: Column,
    pub(super) argument: Option<Scalar>,
}

impl Mergeable for Count {
    fn merge(&self, change: &Delta) -> Partial {
        let weight = change.weight.scalar();
        let value = match self.argument.clone() {
            Some(argument) => argument.is_null().choose(Scalar::bigint(0), weight),
            None => weight,
        };
        Partial { column: self.column.clone(), function: AggregateFunction::Sum, args: vec![value] }
    }

    fn result(&self, _: &[(Column, AggregateCall)]) -> Scalar {
        self.column.scalar().or_else(Scalar::bigint(0))
    }

    fn cancels_exactly(&self) -> bool {
        true
    }
}
