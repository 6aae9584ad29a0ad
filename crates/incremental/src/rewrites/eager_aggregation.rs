//! Aggregates the right side of a left join by its key, below the join.
//!
//! ```text
//! Aggregate by c.id: count(o.id)         Aggregate by c.id: coalesce(sum(n), 0)
//!   Left join on c.id = o.cust     ⇒       Left join on c.id = o.cust
//!     Scan c                                 Scan c
//!     Scan o                                 Aggregate by o.cust: n = count(o.id)
//!                                              Scan o
//! ```
//!
//! For each new row on the right, an outer join must find out whether its key had any before. That
//! pays to store where a key has several rows, scattered over a large table.

use arrow::datatypes::DataType::{Decimal128, Int64};
use atoll_ir::AggregateFunction::{Count, Max, Min, Sum};
use atoll_ir::{
    Aggregate, AggregateCall, Column, Equality, Join, JoinKind, Node, Rel, Scalar, inline, passed,
};
use itertools::Itertools;

use super::{Chooser, Runs};

/// With fewer rows for each key, the totals are nearly as large as the table.
const LEAST_ROWS_PER_KEY: f64 = 4.0;

pub(super) fn rewrite(rel: &Rel, chooser: &mut Chooser) -> Option<Rel> {
    let Node::Aggregate(Aggregate { input, keys, calls }) = rel.node() else { return None };
    let (joined, items) = match input.node() {
        Node::Project { input, items } => (input, items.clone()),
        _ => (input, passed(input.columns()).collect()),
    };
    let Node::Join(Join { kind: JoinKind::Left, left, right, conditions }) = joined.node() else {
        return None;
    };
    let key_items =
        keys.iter().map(|key| (key.clone(), inline(&key.scalar(), &items))).collect_vec();
    if input.is_volatile()
        || joined.is_volatile()
        || !key_items.iter().all(|(_, value)| left.covers(value))
    {
        return None;
    }
    let right_key = |condition: &Scalar| {
        Equality::between(condition, left.columns(), right.columns())?.right.as_column().cloned()
    };
    let join_keys = conditions
        .iter()
        .map(right_key)
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .unique()
        .collect_vec();
    let steps = calls
        .iter()
        .map(|(column, call)| TwoSteps::of(column, call, &items, right))
        .collect::<Option<Vec<_>>>()?;

    let pays = |facts: &crate::Facts| {
        facts.is_large(right)
            && facts.rows_per_group(right, &join_keys) >= LEAST_ROWS_PER_KEY
            && join_keys.iter().all(|key| facts.is_scattered(right, key))
    };
    if join_keys.is_empty() || !chooser.takes("eager-aggregation", rel, Runs::Anywhere, pays) {
        return None;
    }
    let totals = right
        .extend(steps.iter().flat_map(|step| step.argument.clone()))
        .aggregate(&join_keys, steps.iter().map(|step| step.below.clone()).collect());
    let joined = left.join(JoinKind::Left, &totals, conditions.clone());
    let grouped = joined
        .project(key_items.into_iter().chain(steps.iter().map(|step| step.passed_up.clone())))
        .aggregate(keys, steps.iter().map(|step| step.above.clone()).collect());
    Some(grouped.project(passed(keys).chain(steps.into_iter().map(|step| step.result))))
}

/// One call, as an aggregate below the join and another above it.
struct TwoSteps {
    argument: Option<(Column, Scalar)>,
    below: (Column, AggregateCall),
    passed_up: (Column, Scalar),
    above: (Column, AggregateCall),
    result: (Column, Scalar),
}

impl TwoSteps {
    fn of(
        column: &Column,
        call: &AggregateCall,
        items: &[(Column, Scalar)],
        right: &Rel,
    ) -> Option<Self> {
        // It must be NULL on a padded row, and must not fail on a row that has no match.
        let value = call.args.first().map(|arg| inline(arg, items));
        let is_plain = |value: &Scalar| {
            let uncast =
                if value.op() == Some(atoll_ir::Op::Cast) { &value.args()[0] } else { value };
            uncast.as_column().is_some() && right.covers(value) && !value.can_fail()
        };
        if call.args.len() > 1 || !value.iter().all(is_plain) {
            return None;
        }
        // Nor may its sum, so integers get digits to spare.
        let (value, partial_type) = match (call.function, column.data_type()) {
            (Sum, Int64) => (value.map(|value| value.cast(&Decimal128(20, 0))), Decimal128(30, 0)),
            (Sum, own @ Decimal128(..38, _)) | (Count | Min | Max, own) => (value, own.clone()),
            _ => return None,
        };
        let named =
            |prefix: &str| Column::new(format!("{prefix}{}", column.name()), partial_type.clone());
        let (partial, passed_up, total) = (named("partial_"), named("partial_"), named(""));
        let argument = value.map(|value| (Column::holding("argument", &value), value));
        let (merge, if_padded, result) = match call.function {
            Count => (
                Sum,
                Scalar::bigint(argument.is_none().into()),
                total.scalar().or_else(Scalar::bigint(0)),
            ),
            function => {
                (function, Scalar::null(&partial_type), total.scalar().cast(column.data_type()))
            }
        };
        Some(Self {
            below: (
                partial.clone(),
                call.function.of(argument.iter().map(|(column, _)| column.scalar())),
            ),
            argument,
            above: (total, merge.of([passed_up.scalar()])),
            passed_up: (passed_up, partial.scalar().or_else(if_padded).fold()),
            result: (column.clone(), result),
        })
    }
}
