//! The change of a stored aggregate: merge the change's partial aggregates into the stored rows.
//!
//! ```text
//!                                  old     = the stored rows of the groups in Δorders
//! Aggregate by cust: sum(n)   ⇒    partial = Aggregate by cust: sum(n × weight) over Δorders
//!   Scan orders                    new     = Aggregate by cust: sum over (old + partial)
//!                                  Δ       = new − old
//! ```
//!
//! Each function says how it is merged, under `aggregates/`. Where one cannot take back a removed
//! row, that group is recomputed from its rows. `count(*)` is stored too, to tell when a group is
//! gone.

use arrow::datatypes::DataType::Int64;
use atoll_ir::{Aggregate, AggregateFunction, Column, Rel, Scalar, passed};

use super::recompute::Groups;
use crate::aggregates::{Mergeable, Partial, has_counted, mergeable};
use crate::delta::{Delta, Signs};
use crate::versions::Versions;

pub(crate) fn applies(aggregate: &Aggregate) -> bool {
    functions(aggregate).len() == aggregate.calls.len()
}

fn functions(aggregate: &Aggregate) -> Vec<Box<dyn Mergeable>> {
    aggregate.calls.iter().filter_map(|(column, call)| mergeable(column, call)).collect()
}

/// The aggregate, with all that merging needs to have stored.
pub(crate) fn state(aggregate: &Aggregate) -> Rel {
    let mut needed: Vec<_> =
        functions(aggregate).iter().flat_map(|function| function.extra_state()).collect();
    if !aggregate.keys.is_empty() {
        needed.push((Column::new("count", Int64), AggregateFunction::Count.of([])));
    }
    let mut calls = aggregate.calls.clone();
    for (column, call) in needed {
        if calls.iter().all(|(_, stored)| *stored != call) {
            calls.push((column, call));
        }
    }
    aggregate.input.aggregate(&aggregate.keys, calls)
}

pub(crate) fn delta(op: &Rel, aggregate: &Aggregate, input: &Versions, stored: &Rel) -> Delta {
    let Aggregate { keys, calls, .. } = aggregate;
    let functions = functions(aggregate);
    let cancels = functions.iter().all(|function| function.cancels_exactly());
    let change = if cancels && input.delta.signs < Signs::Phantom {
        input.delta.clone()
    } else {
        input.delta.consolidated()
    };

    let (mut partials, mut recompute_tests) = (Vec::new(), Vec::new());
    for function in &functions {
        partials.push(function.merge(&change));
        if change.removes()
            && let Some(retraction) = function.retraction(&change)
        {
            partials.extend(retraction.partials);
            recompute_tests.push(retraction.must_recompute);
        }
    }
    let changed = aggregate_change(&change, keys, &partials);
    let old = Groups::of(&changed, keys).rows_of(stored);
    let mut merged = merge(&old, &changed, keys, &partials);
    if !keys.is_empty() {
        merged = merged.filter(has_counted(calls, &[]));
    }

    let results = calls
        .iter()
        .zip(&functions)
        .map(|((column, _), function)| (column.clone(), function.result(calls)));
    let must_recompute = Scalar::either(recompute_tests);
    let settled = merged
        .filter([must_recompute.clone().negated().fold()])
        .project(passed(keys).chain(results));
    let recomputed = Groups::of(&merged.filter([must_recompute]), keys).recompute(op, &input.after);
    let new = Rel::union(op.columns(), [settled, recomputed]);
    Delta::replacing(&old, &new, &change.weight)
}

/// One row for each group of the change, with each partial aggregate in its column.
fn aggregate_change(change: &Delta, keys: &[Column], partials: &[Partial]) -> Rel {
    let (mut values, mut calls) = (Vec::new(), Vec::new());
    for Partial { column, function, args } in partials {
        let holders: Vec<_> = args.iter().map(|arg| Column::holding(column.name(), arg)).collect();
        calls.push((column.clone(), function.of(holders.iter().map(Column::scalar))));
        values.extend(holders.into_iter().zip(args.iter().cloned()));
    }
    change.rel().project(passed(keys).chain(values)).aggregate(keys, calls)
}

/// Combines each group's stored row, if it has one, with its partial aggregates.
fn merge(old: &Rel, changed: &Rel, keys: &[Column], partials: &[Partial]) -> Rel {
    let columns = changed.columns();
    let both = Rel::union(columns, [old.padded(columns), changed.clone()]);
    let calls = partials.iter().map(|Partial { column, function, .. }| {
        (column.fresh_copy(), function.of([column.scalar()]))
    });
    both.aggregate(keys, calls.collect()).rename(columns)
}
