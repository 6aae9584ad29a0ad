//! The change of a stored SUM, COUNT, MIN or MAX: merge the change's partial aggregates into the stored ones.
//!
//! Counts and exact sums simply add, with removed rows counting negatively. The state also holds `count(*)`, to
//! tell when a group is gone, and `count(x)` for each `sum(x)`, to tell when a sum is NULL again.
//!
//! Two things cannot be undone, and a group that needs either is recomputed from its rows: losing the row that held
//! its minimum or maximum, and taking a value out of a floating-point sum (1e35 + 0.3 − 1e35 is 0).

use arrow::datatypes::DataType::{self, Decimal128, Int64};
use atoll_ir::AggregateFunction::{self, Count, Max, Min, Sum};
use atoll_ir::{Aggregate, AggregateCall, Column, Op, Rel, Scalar, passed};
use atoll_scalar::holds_float;

use super::recompute::Groups;
use crate::delta::{Delta, Signs};
use crate::derive::Versions;

pub(crate) fn applies(aggregate: &Aggregate) -> bool {
    aggregate.calls.iter().all(|(_, call)| matches!(call.function, Count | Sum | Min | Max))
}

/// The aggregate, with the counts that merging needs.
pub(crate) fn state(aggregate: &Aggregate) -> Rel {
    let mut calls = aggregate.calls.clone();
    let summed = aggregate.calls.iter().filter(|(_, call)| call.function == Sum).map(|(_, call)| call.args.clone());
    for args in summed.chain((!aggregate.keys.is_empty()).then(Vec::new)) {
        if count_of(&calls, &args).is_none() {
            let name =
                args.first().and_then(Scalar::as_column).map_or("count".into(), |c| format!("count_{}", c.name()));
            calls.push((Column::new(name, Int64), Count.of(args)));
        }
    }
    aggregate.input.aggregate(&aggregate.keys, calls)
}

fn count_of(calls: &[(Column, AggregateCall)], args: &[Scalar]) -> Option<Scalar> {
    calls.iter().find(|(_, call)| call.function == Count && call.args == args).map(|(column, _)| column.scalar())
}

/// One aggregate over the change, which is then merged by the same function with what is stored in its column.
struct Partial {
    column: Column,
    function: AggregateFunction,
    value: Scalar,
}

pub(crate) fn delta(op: &Rel, aggregate: &Aggregate, input: &Versions, stored: &Rel) -> Delta {
    let Aggregate { keys, calls, .. } = aggregate;
    let exact =
        calls.iter().all(|(column, call)| matches!(call.function, Count | Sum) && !column.data_type().is_floating());
    let change =
        if exact && input.delta.signs < Signs::Phantom { input.delta.clone() } else { input.delta.consolidated() };
    let (partials, doubts) = partials(calls, &change);

    let values: Vec<_> = partials.iter().map(|partial| (partial.column.fresh_copy(), partial.value.clone())).collect();
    let of_change =
        partials.iter().zip(&values).map(|(p, (value, _))| (p.column.clone(), p.function.of([value.scalar()])));
    let changed = change.rel().project(passed(keys).chain(values.clone())).aggregate(keys, of_change.collect());
    let old = Groups::of(&changed, keys).rows_of(stored);
    let both = Rel::union(changed.columns(), [old.padded(changed.columns()), changed.clone()]);
    let of_both = partials.iter().map(|p| (p.column.fresh_copy(), p.function.of([p.column.scalar()])));
    let mut merged = both.aggregate(keys, of_both.collect()).rename(changed.columns());

    let positive = |count: Scalar| count.compare(Op::Gt, Scalar::bigint(0));
    if !keys.is_empty() {
        merged = merged.filter(count_of(calls, &[]).map(positive));
    }
    let results = calls.iter().map(|(column, call)| {
        let value = match (call.function, count_of(calls, &call.args)) {
            (Count, _) => column.scalar().or_else(Scalar::bigint(0)),
            (Sum, Some(count)) => when(positive(count), column.scalar()),
            _ => column.scalar(),
        };
        (column.clone(), value)
    });
    let in_doubt = Scalar::either(doubts);
    let settled = merged.filter([in_doubt.clone().negated().fold()]).project(passed(keys).chain(results));
    let recomputed = Groups::of(&merged.filter([in_doubt]), keys).recompute(op, &input.after);
    Delta::replacing(&old, &Rel::union(op.columns(), [settled, recomputed]), &change.weight)
}

/// What to aggregate over the change, and the tests, never NULL, of whether a merged group must be recomputed.
fn partials(calls: &[(Column, AggregateCall)], change: &Delta) -> (Vec<Partial>, Vec<Scalar>) {
    let weight = change.weight.scalar();
    let signed = |op| weight.clone().compare(op, Scalar::bigint(0));
    let (mut partials, mut doubts) = (Vec::new(), Vec::new());
    let mut add = |column: Column, function, value| {
        partials.push(Partial { column: column.clone(), function, value });
        column.scalar()
    };
    for (column, call) in calls {
        let Some(value) = call.args.first().cloned() else {
            add(column.clone(), Sum, weight.clone());
            continue;
        };
        let (function, data_type) = (call.function, column.data_type());
        let part = |name| Column::new(format!("{name}_{}", column.name()), data_type.clone());
        match function {
            Count => _ = add(column.clone(), Sum, value.is_null().choose(Scalar::bigint(0), weight.clone())),
            Sum => {
                add(column.clone(), Sum, times(value.clone(), &weight, data_type));
                if change.removes() && data_type.is_floating() {
                    doubts.push(add(part("lost"), Max, when(signed(Op::Lt), value)).is_not_null());
                }
            }
            _ if change.removes() => {
                let added = when(signed(Op::Gt), value.clone());
                let extreme = add(column.clone(), function, added.clone());
                // Within a struct, as in `max_by`, -0.0 equals 0.0 and yet is no stand-in for it.
                let equal_is_same = !(data_type.is_nested() && holds_float(data_type));
                let gained = equal_is_same.then(|| add(part("gained"), function, added));
                let lost = add(part("lost"), function, when(signed(Op::Lt), value));
                let is_extreme = |value: Scalar| value.compare(Op::NullSafeEq, extreme.clone());
                let none_as_good = gained.map(|gained| is_extreme(gained).negated());
                doubts.push(Scalar::all([is_extreme(lost)].into_iter().chain(none_as_good)));
            }
            _ => _ = add(column.clone(), function, value),
        }
    }
    (partials, doubts)
}

fn when(test: Scalar, value: Scalar) -> Scalar {
    let null = Scalar::null(&value.data_type());
    test.choose(value, null)
}

fn times(value: Scalar, weight: &Scalar, data_type: &DataType) -> Scalar {
    let factor = weight.clone().cast(if matches!(data_type, Decimal128(..)) { &Decimal128(20, 0) } else { data_type });
    Scalar::call(Op::Multiply, vec![value, factor], data_type.clone())
}
