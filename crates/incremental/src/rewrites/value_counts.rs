//! Keeps a count for each value of a large group, so that a percentile or a mode is found from
//! those and not from its rows.
//!
//! ```text
//!                                   Join on k
//! Aggregate by k:                     Aggregate by k: sum(y)
//!   median(x), sum(y)        ⇒        Aggregate by k: percentile(x, 0.5, n)
//!                                       Aggregate by k, x: n = count(*)
//! ```
//!
//! Where a group has very many different values, they are also counted in buckets. Only the buckets
//! in which a percentile falls are then read value by value, and each of the others stands in with
//! its total.

use arrow::datatypes::DataType::{Float64, Int64};
use atoll_ir::AggregateFunction::{Count, Max, Min, Percentile, Sum};
use atoll_ir::{
    Aggregate, AggregateCall, Column, Frame, JoinKind, Node, Op, Rel, Scalar, SortKey, Window,
    WindowFunction, passed, same_values,
};
use atoll_scalar::apply;
use itertools::Itertools;

use super::{Chooser, Runs};
use crate::aggregates::only_if;

/// Reading more different values of a group than this takes longer than the three further stages
/// that buckets need.
const MOST_VALUES_UNBUCKETED: f64 = 50_000.0;

type Calls = Vec<(Column, AggregateCall)>;

pub(super) fn rewrite(rel: &Rel, chooser: &mut Chooser) -> Option<Rel> {
    let Node::Aggregate(aggregate @ Aggregate { input, keys, calls }) = rel.node() else {
        return None;
    };
    let mut rest = calls.clone();
    let frequencies = frequencies(aggregate);
    let is_mode = |call: &AggregateCall| {
        let reads_it = |rel: &Rel| call.args.iter().all(|arg| rel.covers(arg));
        matches!(call.function, Min | Max) && frequencies.as_ref().is_some_and(reads_it)
    };
    let modes: Calls = rest.extract_if(.., |(_, call)| is_mode(call)).collect();
    let percentile_of = |call: &AggregateCall| {
        call.args.first()?.as_column().filter(|_| call.function == Percentile).cloned()
    };
    let percentiles: Calls =
        rest.extract_if(.., |(_, call)| percentile_of(call).is_some()).collect();
    if (modes.is_empty() && percentiles.is_empty())
        || !chooser.takes("value-counts", rel, Runs::Anywhere, |facts| {
            !facts.has_small_groups(input, keys)
        })
    {
        return None;
    }

    let mut parts = Vec::new();
    if let Some(counted) = frequencies.filter(|_| !modes.is_empty()) {
        parts.push(counted.aggregate(keys, modes));
    }
    for value in percentiles.iter().filter_map(|(_, call)| percentile_of(call)).unique() {
        let own = percentiles.iter().filter(|(_, call)| call.args[0] == value.scalar());
        parts.push(from_counts(input, keys, &value, own.cloned().collect(), chooser)?);
    }
    parts.extend((!rest.is_empty()).then(|| input.aggregate(keys, rest)));
    let joined = parts.into_iter().reduce(|left, right| {
        let own_keys = keys.iter().map(Column::fresh_copy).collect_vec();
        let right = right.rename(&[&own_keys, &right.columns()[keys.len()..]].concat());
        left.join(JoinKind::Inner, &right, same_values(keys, &own_keys))
    });
    Some(joined?.select(rel.columns()))
}

/// `mode` is bound as a MIN or a MAX over a window that gives each row the count of its value. This
/// is that input with each value once, in the columns that it still has.
fn frequencies(aggregate: &Aggregate) -> Option<Rel> {
    let Node::Project { input, items } = aggregate.input.node() else { return None };
    let Node::Window(Window { input, partition, calls, .. }) = input.node() else { return None };
    let as_aggregate = |(column, call): &(Column, atoll_ir::WindowCall)| {
        let is_count = call.function == WindowFunction::Aggregate(Count)
            && call.frame == Some(Frame::WHOLE_PARTITION);
        is_count.then(|| (column.clone(), Count.of(call.args.clone())))
    };
    let counted =
        input.aggregate(partition, calls.iter().map(as_aggregate).collect::<Option<_>>()?);
    let is_known =
        |(_, value): &&(Column, Scalar)| counted.covers(value) && value.volatile().is_none();
    let counted = counted.project(items.iter().filter(is_known).cloned());
    aggregate.keys.iter().all(|key| counted.columns().contains(key)).then_some(counted)
}

/// `calls` are the percentiles of `value`.
fn from_counts(
    input: &Rel,
    keys: &[Column],
    value: &Column,
    calls: Calls,
    chooser: &mut Chooser,
) -> Option<Rel> {
    let [each, count] = [value.fresh_copy(), Column::new("count", Int64)];
    let input = input.extend([(each.clone(), value.scalar())]);
    let by_value = [keys, std::slice::from_ref(&each)].concat();
    let counted =
        |input: &Rel, by: &[Column]| input.aggregate(by, vec![(count.clone(), Count.of([]))]);

    let mut counts = counted(&input, &by_value);
    let has_many_values = |facts: &crate::Facts| {
        facts.groups(&input, &by_value) / facts.groups(&input, keys) > MOST_VALUES_UNBUCKETED
    };
    if chooser.takes("buckets", &counts, Runs::OnlyInAtoll, has_many_values) {
        let bucket = Column::new("bucket", Float64);
        let input = input.extend([(bucket.clone(), apply("_coarse", vec![each.scalar()]).ok()?)]);
        let by_bucket = [keys, std::slice::from_ref(&bucket)].concat();
        let values = counted(&input, &[by_bucket.as_slice(), std::slice::from_ref(&each)].concat());
        let fractions = calls.iter().map(|(_, call)| call.args[1].clone()).collect_vec();
        let (buckets, is_hit) = buckets(&values, keys, &bucket, &count, &fractions)?;

        let hit = buckets.filter([is_hit.clone()]).select(&by_bucket).fresh_copy();
        let in_hit = values.join(JoinKind::Semi, &hit, same_values(&by_bucket, hit.columns()));
        let total = buckets.columns()[by_bucket.len()].scalar();
        let others = buckets
            .filter([is_hit.negated()])
            .project(passed(keys).chain([(each.clone(), bucket.scalar()), (count.clone(), total)]));
        counts = Rel::union(counts.columns(), [in_hit, others]);
    }
    let weighted = |(column, call): (Column, AggregateCall)| {
        (column, Percentile.of([each.scalar(), call.args[1].clone(), count.scalar()]))
    };
    Some(counts.aggregate(keys, calls.into_iter().map(weighted).collect()))
}

/// Each group's buckets with their totals next, and the test, never NULL, of whether one of the
/// fractions falls in a bucket.
fn buckets(
    values: &Rel,
    keys: &[Column],
    bucket: &Column,
    count: &Column,
    fractions: &[Scalar],
) -> Option<(Rel, Scalar)> {
    let [present, total, so_far, all] =
        ["present", "total", "so_far", "all"].map(|name| Column::new(name, Int64));
    let values =
        values.extend([(present.clone(), only_if(bucket.scalar().is_not_null(), count.scalar()))]);
    let totals = values.aggregate(
        &[keys, std::slice::from_ref(bucket)].concat(),
        vec![(total.clone(), Sum.of([present.scalar()]))],
    );
    let sum = |result: &Column, frame| {
        (result.clone(), WindowFunction::Aggregate(Sum).of([total.scalar()], Some(frame)))
    };
    let sums = vec![sum(&so_far, Frame::UP_TO_THIS_ROW), sum(&all, Frame::WHOLE_PARTITION)];
    let buckets = totals.window(keys, &[SortKey::ascending(bucket.clone())], sums);

    // The percentile lies between the values of ranks ⌊p⌋ and ⌈p⌉, where p is at most 1 below
    // `position`.
    let [total, so_far, all] = [total, so_far, all].map(|column| column.scalar().cast(&Float64));
    let arithmetic = |op: &str, a: &Scalar, b: Scalar| apply(op, vec![a.clone(), b]).ok();
    let margin = || Scalar::bigint(2).cast(&Float64);
    let start = arithmetic("-", &arithmetic("-", &so_far, total)?, margin())?;
    let end = arithmetic("+", &so_far, margin())?;
    let holds = |fraction: &Scalar| {
        let position = arithmetic("*", &all, fraction.clone())?;
        Some(Scalar::all([
            start.clone().compare(Op::LtEq, position.clone()),
            position.compare(Op::LtEq, end.clone()),
        ]))
    };
    let is_hit = Scalar::either(fractions.iter().map(holds).collect::<Option<Vec<_>>>()?);
    Some((buckets, is_hit.or_else(Scalar::boolean(false))))
}
