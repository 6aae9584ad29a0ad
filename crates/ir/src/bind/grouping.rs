//! GROUP BY: the keys, grouping sets, and the aggregates that a SELECT has collected.
//!
//! Grouping sets repeat each row once a set, with the keys that the set leaves out as NULL, into one aggregate.
//! `f(DISTINCT x)` first groups by the keys and `x`; the results for different `x` are joined on the keys.

use arrow::datatypes::DataType::{Int8, Int32, Int64};
use atoll_scalar::{Column, Dialect, Result, Scalar, Scope, SqlError};
use indexmap::IndexMap;
use itertools::Itertools;
use sqlparser::ast::{Expr, GroupByWithModifier, Spanned};

use super::aggregate::{Aggregation, Lowering, only_if};
use super::call::Call;
use super::expr::{Clause, ExprScope, field_at, tuple};
use super::grouping_sets::{expand, total_of_nothing};
use super::pending::{Materialized, Ordering, Over, Pending, window};
use super::unsupported;
use crate::{AggregateCall, AggregateFunction, Frame, JoinKind, Rel, WindowFunction, same_values};

const MOST_GROUPING_SETS: usize = 4096;

#[derive(Default)]
pub(super) struct Aggregates {
    calls: Vec<(Column, AggregateCall, bool)>,
    /// Row numbers within each group, for the aggregates that depend on order.
    positions: Vec<(Column, Vec<Ordering>)>,
    /// Aggregates that each row can read: over its group, or over the rows of its group that share a value with it.
    totals: Vec<(Column, Option<Scalar>, AggregateCall)>,
    /// `first` and `last`, by function and by the rows that they keep.
    picks: IndexMap<(AggregateFunction, Scalar), Vec<(Column, Scalar)>>,
    /// `grouping` and `grouping_id`, with their arguments.
    indicators: Vec<(Column, Vec<Scalar>)>,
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
        if let Some((known, ..)) = self.calls.iter().find(|(_, other, same)| *other == call && *same == distinct) {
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

    fn total(&mut self, call: AggregateCall, sharing: Option<Scalar>, result: Column) -> Option<Scalar> {
        if self.totals.iter().all(|(_, by, known)| (by, known) != (&sharing, &call)) {
            self.totals.push((result, sharing.clone(), call.clone()));
        }
        self.totals.iter().find(|(_, by, known)| (by, known) == (&sharing, &call)).map(|(column, ..)| column.scalar())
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
        let filter = rows.filter.clone().into_iter().chain(filter).reduce(|a, b| Scalar::all([a, b]));
        if !call.name.starts_with("grouping") {
            return Lowering { dialect, call, args, filter, order, rows }.lower();
        }
        // Trino's `grouping` is Spark's `grouping_id`.
        let is_flag = call.name == "grouping" && dialect != Dialect::Trino;
        if is_flag && args.len() != 1 {
            return Err(SqlError::new("`grouping` takes one key"));
        }
        let column = Column::new(&call.name, if is_flag { Int8 } else { Int64 });
        let known = rows.indicators.iter().find(|(other, same)| other.name() == column.name() && *same == args);
        Ok(known.map(|(known, _)| known.scalar()).unwrap_or_else(|| {
            rows.indicators.push((column.clone(), args));
            column.scalar()
        }))
    }
}

#[derive(Default)]
pub(super) struct GroupBy {
    pub(super) keys: Vec<Scalar>,
    /// For each grouping set, the positions of its keys. None without ROLLUP, CUBE or GROUPING SETS.
    pub(super) sets: Option<Vec<Vec<usize>>>,
    /// Whether a set without keys has its row even if there is no input, as in Trino.
    pub(super) totals_nothing: bool,
}

impl GroupBy {
    pub(super) fn bind(
        items: &[Expr],
        modifiers: &[GroupByWithModifier],
        bind: &mut dyn FnMut(&Expr) -> Result<Scalar>,
    ) -> Result<Self> {
        let is_sets = |item: &Expr| matches!(item, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_));
        let has_sets = !modifiers.is_empty() || items.iter().any(is_sets);
        let mut group_by = Self { sets: has_sets.then(Vec::new), ..Self::default() };
        let singly = || items.iter().map(|item| vec![item.clone()]).collect();
        let items = match modifiers {
            [] => items.to_vec(),
            [GroupByWithModifier::Rollup] => vec![Expr::Rollup(singly())],
            [GroupByWithModifier::Cube] => vec![Expr::Cube(singly())],
            [GroupByWithModifier::GroupingSets(sets)] => {
                group_by.positions(items, bind)?;
                vec![sets.clone()]
            }
            [.., other] => return Err(unsupported(other)),
        };
        let mut sets = vec![Vec::new()];
        for item in &items {
            let choices = group_by.sets_of(item, bind)?;
            if sets.len() * choices.len() > MOST_GROUPING_SETS {
                return Err(too_many_sets().at(item.span()));
            }
            sets = sets.iter().cartesian_product(&choices).map(|(a, b)| [a.as_slice(), b].concat()).collect();
        }
        group_by.sets = has_sets.then_some(sets);
        Ok(group_by)
    }

    fn sets_of(&mut self, item: &Expr, bind: &mut dyn FnMut(&Expr) -> Result<Scalar>) -> Result<Vec<Vec<usize>>> {
        let (Expr::Rollup(parts) | Expr::Cube(parts) | Expr::GroupingSets(parts)) = item else {
            let keys = if let Expr::Tuple(keys) = item { keys.as_slice() } else { std::slice::from_ref(item) };
            return Ok(vec![self.positions(keys, bind)?]);
        };
        if let Expr::GroupingSets(_) = item {
            let mut sets = Vec::new();
            for part in parts {
                match part.as_slice() {
                    [nested] => sets.extend(self.sets_of(nested, bind)?),
                    keys => sets.push(self.positions(keys, bind)?),
                }
                if sets.len() > MOST_GROUPING_SETS {
                    return Err(too_many_sets().at(item.span()));
                }
            }
            return Ok(sets);
        }
        let parts = parts.iter().map(|part| self.positions(part, bind)).collect::<Result<Vec<_>>>()?;
        Ok(match item {
            Expr::Rollup(_) => (0..=parts.len()).rev().map(|length| parts[..length].concat()).collect(),
            _ => parts.into_iter().powerset().take(MOST_GROUPING_SETS + 1).map(|set| set.concat()).collect(),
        })
    }

    fn positions(&mut self, keys: &[Expr], bind: &mut dyn FnMut(&Expr) -> Result<Scalar>) -> Result<Vec<usize>> {
        keys.iter().map(|key| Ok(self.add(bind(key)?))).collect()
    }

    /// In grouping sets, `a + b` and `b + a` must be one key, since a set that lacks a key makes it NULL.
    pub(super) fn position(&self, key: &Scalar) -> Option<usize> {
        self.keys.iter().position(|known| if self.sets.is_some() { known.is_equivalent(key) } else { known == key })
    }

    pub(super) fn add(&mut self, key: Scalar) -> usize {
        self.position(&key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}

fn too_many_sets() -> SqlError {
    SqlError::new(format!("GROUP BY has more than {MOST_GROUPING_SETS} grouping sets"))
}

/// Groups `rel`. Returns the groups, and what the keys' expressions and the placeholders are in terms of them.
pub(super) fn group(rel: &Rel, by: &GroupBy, pending: &mut Pending) -> Result<(Rel, Vec<(Scalar, Scalar)>)> {
    let mut aggregates = std::mem::take(&mut pending.aggregates);
    let mut meanings = Vec::new();
    for ((function, keep), picks) in std::mem::take(&mut aggregates.picks) {
        let position = aggregates.position(&[]);
        let skipped = usize::from(position.is_some());
        let row =
            only_if(keep, tuple(position.into_iter().chain(picks.iter().map(|(_, value)| value.clone())).collect()));
        let picked = aggregates.aggregate(function.of([row.clone()]), false, Column::new("picked", row.data_type()));
        meanings.extend(
            picks.iter().enumerate().map(|(at, (column, _))| (column.scalar(), field_at(&picked, skipped + at))),
        );
    }
    let orders = aggregates.positions.iter().flat_map(|(_, order)| order).map(|key| &key.value);
    let read = by.keys.iter().chain(aggregates.calls.iter().flat_map(|(_, call, _)| &call.args)).chain(orders);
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
        None => return Err(SqlError::new("`grouping` and `grouping_id` need ROLLUP, CUBE or GROUPING SETS")),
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
        let over = Over { partition: keys.iter().map(Column::scalar).chain(sharing).collect(), order: Vec::new() };
        let call = WindowFunction::Aggregate(call.function).of(call.args, Some(Frame::WHOLE_PARTITION));
        rel = window(&rel, &over, vec![(total, call)]);
    }
    let grouped = aggregate(&rel, &keys, aggregates.calls.clone());
    let totals = by.sets.iter().flatten().positions(Vec::is_empty).filter(|_| by.totals_nothing);
    let totals =
        totals.map(|set| total_of_nothing(&ungrouped, &keys, set, &aggregates.calls).padded(grouped.columns()));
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
                Scalar::Literal(_) if at > 0 && call.function == AggregateFunction::Percentile => continue,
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
