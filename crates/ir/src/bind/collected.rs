//! The aggregates that one SELECT calls, gathered so that each is computed once.

use arrow::datatypes::DataType::{Int32, Int64};
use atoll_scalar::{Column, Scalar};
use indexmap::IndexMap;
use itertools::Itertools;

use super::aggregate::Aggregation;
use super::operands::Ordering;
use super::values::only_if;
use crate::{AggregateCall, AggregateFunction};

#[derive(Default)]
pub(super) struct Aggregates {
    pub(super) calls: Vec<(Column, AggregateCall, bool)>,
    /// Row numbers within each group, for the aggregates that depend on order.
    pub(super) positions: Vec<(Column, Vec<Ordering>)>,
    /// Aggregates that each row can read: over its group, or over the rows of its group that share
    /// a value with it.
    pub(super) totals: Vec<(Column, Option<Scalar>, AggregateCall)>,
    /// `first` and `last`, by function and by the rows that they keep.
    pub(super) picks: IndexMap<(AggregateFunction, Scalar), Vec<(Column, Scalar)>>,
    /// `grouping` and `grouping_id`, with their arguments.
    pub(super) indicators: Vec<(Column, Vec<Scalar>)>,
    /// The order that a subquery's ORDER BY gave the input.
    pub(super) input_order: Vec<Ordering>,
    /// A FILTER for every call that is bound from now on.
    pub(super) filter: Option<Scalar>,
}

impl Aggregates {
    fn columns(&self) -> impl Iterator<Item = &Column> {
        let picks = self.picks.values().flatten().map(|(column, _)| column);
        self.calls
            .iter()
            .map(|(column, ..)| column)
            .chain(picks)
            .chain(self.indicators.iter().map(|(column, _)| column))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.columns().next().is_none()
    }

    pub(super) fn count_where(&mut self, test: Scalar) -> Scalar {
        let call = AggregateFunction::Count.of([only_if(test, Scalar::boolean(true))]);
        self.aggregate(call, false, Column::new("count", Int64))
    }

    pub(super) fn defines(&self, column: &Column) -> bool {
        self.columns().contains(column)
    }
}

impl Aggregation for Aggregates {
    fn aggregate(&mut self, call: AggregateCall, distinct: bool, result: Column) -> Scalar {
        if let Some((known, ..)) =
            self.calls.iter().find(|(_, other, same)| *other == call && *same == distinct)
        {
            return known.scalar();
        }
        self.calls.push((result.clone(), call, distinct));
        result.scalar()
    }

    fn position(&mut self, order: &[Ordering]) -> Option<Scalar> {
        let order = if order.is_empty() { self.input_order.clone() } else { order.to_vec() };
        if !order.is_empty() && self.positions.iter().all(|(_, known)| *known != order) {
            self.positions.push((Column::new("position", Int32), order.clone()));
        }
        self.positions.iter().find(|(_, known)| *known == order).map(|(column, _)| column.scalar())
    }

    fn total(
        &mut self,
        call: AggregateCall,
        sharing: Option<Scalar>,
        result: Column,
    ) -> Option<Scalar> {
        if self.totals.iter().all(|(_, by, known)| (by, known) != (&sharing, &call)) {
            self.totals.push((result, sharing.clone(), call.clone()));
        }
        self.totals
            .iter()
            .find(|(_, by, known)| (by, known) == (&sharing, &call))
            .map(|(column, ..)| column.scalar())
    }

    fn pick(&mut self, function: AggregateFunction, value: Scalar, keep: Scalar) -> Scalar {
        let picks = self.picks.entry((function, keep)).or_default();
        let at = picks.iter().position(|(_, known)| *known == value).unwrap_or_else(|| {
            picks.push((Column::new("picked", value.data_type()), value));
            picks.len() - 1
        });
        picks[at].0.scalar()
    }
}
