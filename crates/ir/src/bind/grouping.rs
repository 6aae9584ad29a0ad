//! Plans a GROUP BY, with the aggregates that its SELECT has collected.
//!
//! Grouping sets repeat each row once a set, with the keys that the set leaves out as NULL, into
//! one aggregate. `f(DISTINCT x)` first groups by the keys and `x`; the results for different `x`
//! are joined on the keys.

use arrow::datatypes::DataType::{Int8, Int64};
use atoll_scalar::{Column, Dialect, Result, Scalar, Scope, SqlError};
use indexmap::IndexMap;
use itertools::Itertools;

use super::aggregate::{Aggregation, Lowering};
use super::call::Call;
use super::expr::{Clause, ExprScope};
use super::group_by::GroupBy;
use super::grouping_sets::{expand, total_of_nothing};
use super::operands::{Materialized, Over, window};
use super::pending::Pending;
use super::values::{field_at, only_if, tuple};
use crate::{AggregateCall, AggregateFunction, Frame, JoinKind, Rel, WindowFunction, same_values};

impl ExprScope<'_, '_> {
    pub(super) fn aggregate(&mut self, call: &Call) -> Result<Scalar> {
        let (args, filter, order) = self.inside(Clause::Row("another aggregate"), |scope| {
            let filter = call.filter.map(|filter| scope.condition(filter)).transpose()?;
            let mut args = scope.arguments(&call.name, call.args)?;
            if call.distinct && args.is_empty() && !call.args.is_empty() {
                args = scope.expand(None)?.into_iter().map(|(_, value)| value).collect();
            }
            Ok((args, filter, scope.orderings(call.order)?))
        })?;
        let (dialect, rows) = (self.binder.session.dialect, &mut self.pending.aggregates);
        let filter =
            rows.filter.clone().into_iter().chain(filter).reduce(|a, b| Scalar::all([a, b]));
        if !call.name.starts_with("grouping") {
            return Lowering { dialect, call, args, filter, order, rows }.lower();
        }
        // Trino's `grouping` is Spark's `grouping_id`.
        let is_flag = call.name == "grouping" && dialect != Dialect::Trino;
        if is_flag && args.len() != 1 {
            return Err(SqlError::new("`grouping` takes one key"));
        }
        let column = Column::new(&call.name, if is_flag { Int8 } else { Int64 });
        let known = rows
            .indicators
            .iter()
            .find(|(other, same)| other.name() == column.name() && *same == args);
        Ok(known.map(|(known, _)| known.scalar()).unwrap_or_else(|| {
            rows.indicators.push((column.clone(), args));
            column.scalar()
        }))
    }
}

/// Groups `rel`. Returns the groups, and what the keys' expressions and the placeholders are in
/// terms of them.
pub(super) fn group(
    rel: &Rel,
    by: &GroupBy,
    pending: &mut Pending,
) -> Result<(Rel, Vec<(Scalar, Scalar)>)> {
    let mut aggregates = std::mem::take(&mut pending.aggregates);
    let mut meanings = Vec::new();
    for ((function, keep), picks) in std::mem::take(&mut aggregates.picks) {
        let position = aggregates.position(&[]);
        let skipped = usize::from(position.is_some());
        let row = only_if(
            keep,
            tuple(
                position.into_iter().chain(picks.iter().map(|(_, value)| value.clone())).collect(),
            ),
        );
        let picked = aggregates.aggregate(
            function.of([row.clone()]),
            false,
            Column::new("picked", row.data_type()),
        );
        meanings.extend(
            picks
                .iter()
                .enumerate()
                .map(|(at, (column, _))| (column.scalar(), field_at(&picked, skipped + at))),
        );
    }
    let orders = aggregates.positions.iter().flat_map(|(_, order)| order).map(|key| &key.value);
    let read = by
        .keys
        .iter()
        .chain(aggregates.calls.iter().flat_map(|(_, call, _)| &call.args))
        .chain(orders);
    let mut input = Materialized::over(&pending.provide(rel, read)?);
    let mut keys: Vec<_> = by.keys.iter().map(|key| input.key(key)).collect();
    let mut rel = input.finish();
    let ungrouped = rel.clone();

    match &by.sets {
        Some(sets) => {
            let (expanded, indicators) = expand(&rel, by, sets, &mut keys, &aggregates.indicators)?;
            rel = expanded;
            meanings.extend(indicators);
        }
        None if aggregates.indicators.is_empty() => {}
        None => {
            return Err(SqlError::new(
                "`grouping` and `grouping_id` need ROLLUP, CUBE or GROUPING SETS",
            ));
        }
    }
    meanings.extend(
        by.keys
            .iter()
            .zip(&keys)
            .filter(|(key, _)| !matches!(key, Scalar::Literal(_)) || by.sets.is_some())
            .map(|(key, column)| (key.clone(), column.scalar())),
    );
    let keys: Vec<_> = keys.into_iter().unique().collect();
    for (position, order) in aggregates.positions {
        let over = Over { partition: keys.iter().map(Column::scalar).collect(), order };
        rel = window(&rel, &over, vec![(position, WindowFunction::RowNumber.of([], None))]);
    }
    for (total, sharing, call) in aggregates.totals {
        let over = Over {
            partition: keys.iter().map(Column::scalar).chain(sharing).collect(),
            order: Vec::new(),
        };
        let call =
            WindowFunction::Aggregate(call.function).of(call.args, Some(Frame::WHOLE_PARTITION));
        rel = window(&rel, &over, vec![(total, call)]);
    }
    let grouped = aggregate(&rel, &keys, aggregates.calls.clone());
    let totals = by.sets.iter().flatten().positions(Vec::is_empty).filter(|_| by.totals_nothing);
    let totals = totals.map(|set| {
        total_of_nothing(&ungrouped, &keys, set, &aggregates.calls).padded(grouped.columns())
    });
    let totals: Vec<_> = totals.collect();
    if totals.is_empty() {
        return Ok((grouped, meanings));
    }
    Ok((Rel::union(grouped.columns(), totals.into_iter().chain([grouped.clone()])), meanings))
}

fn aggregate(rel: &Rel, keys: &[Column], calls: Vec<(Column, AggregateCall, bool)>) -> Rel {
    let mut input = Materialized::over(rel);
    // The calls, by the columns whose distinct values they read; the plain ones under none.
    let mut kinds: IndexMap<Option<Vec<Column>>, Vec<(Column, AggregateCall)>> = IndexMap::new();
    for (column, mut call, distinct) in calls {
        for (at, arg) in call.args.iter_mut().enumerate() {
            *arg = match arg {
                Scalar::Literal(_) if at > 0 && call.function == AggregateFunction::Percentile => {
                    continue;
                }
                _ if distinct => input.column(&arg.clone().into_grouping_key(), "value").scalar(),
                _ => input.argument(arg),
            };
        }
        let distinct_on = distinct.then(|| call.args.iter().flat_map(Scalar::columns).collect());
        kinds.entry(distinct_on).or_default().push((column, call));
    }
    let input = input.finish();
    let parts = kinds.into_iter().map(|(distinct_on, calls)| match distinct_on {
        None => input.aggregate(keys, calls),
        Some(values) => input
            .aggregate(&keys.iter().cloned().chain(values).unique().collect::<Vec<_>>(), Vec::new())
            .aggregate(keys, calls),
    });
    let joined = parts.reduce(|all, part| {
        let twins: Vec<_> = keys.iter().map(Column::fresh_copy).collect();
        let part = part.rename(&[&twins, &part.columns()[keys.len()..]].concat());
        all.join(JoinKind::Inner, &part, same_values(keys, &twins))
    });
    joined.unwrap_or_else(|| input.aggregate(keys, Vec::new()))
}
