//! The rows of ROLLUP, CUBE and GROUPING SETS.

use arrow::datatypes::DataType::Int64;
use atoll_scalar::{Column, Op, Result, Scalar, SqlError};
use itertools::Itertools;

use super::group_by::GroupBy;
use super::values::only_if;
use crate::{AggregateCall, AggregateFunction, JoinKind, Node, Rel};

/// The row of a grouping set without keys, if `input` is empty. It lacks the columns that are NULL.
pub(super) fn total_of_nothing(
    input: &Rel,
    keys: &[Column],
    set: usize,
    calls: &[(Column, AggregateCall, bool)],
) -> Rel {
    let rows = Column::new("rows", Int64);
    let counted =
        input.fresh_copy().aggregate(&[], vec![(rows.clone(), AggregateFunction::Count.of([]))]);
    let number = keys.last().map(|number| (number.clone(), Scalar::bigint(set as i64)));
    let values = calls.iter().filter_map(|(column, call, _)| {
        Some((column.clone(), call.function.on_no_rows(column.data_type())?))
    });
    counted
        .filter([rows.scalar().compare(Op::Eq, Scalar::bigint(0))])
        .project(number.into_iter().chain(values))
}

/// Repeats each row for each grouping set, and replaces `keys` by those of the result, with the
/// set's number last.
pub(super) fn expand(
    rel: &Rel,
    by: &GroupBy,
    sets: &[Vec<usize>],
    keys: &mut Vec<Column>,
    indicators: &[(Column, Vec<Scalar>)],
) -> Result<(Rel, Vec<(Scalar, Scalar)>)> {
    let number = Column::new("grouping_set", Int64);
    let literal = |at: usize| Scalar::bigint(at as i64);
    let numbers = Node::Values {
        columns: vec![number.clone()],
        rows: (0..sets.len()).map(|at| vec![literal(at)]).collect(),
    };
    let has_key = |key: usize| {
        let with_key =
            sets.iter().positions(|set| set.contains(&key)).map(literal).collect::<Vec<_>>();
        match with_key.len() {
            0 => Scalar::boolean(false),
            all if all == sets.len() => Scalar::boolean(true),
            _ => Scalar::call(
                Op::In,
                [vec![number.scalar()], with_key].concat(),
                arrow::datatypes::DataType::Boolean,
            ),
        }
    };
    let masked: Vec<_> = keys
        .iter()
        .enumerate()
        .map(|(at, key)| (key.fresh_copy(), only_if(has_key(at), key.scalar())))
        .collect();
    *keys = masked.iter().map(|(key, _)| key.clone()).chain([number.clone()]).collect();

    let mut meanings = Vec::new();
    for (column, args) in indicators {
        let args = if args.is_empty() { &by.keys } else { args };
        let mut bits = Vec::new();
        for (place, arg) in args.iter().rev().enumerate() {
            let key = by.position(arg).filter(|_| place < 63);
            let key = key.ok_or_else(|| {
                SqlError::new(format!(
                    "the arguments of `{}` must be keys of GROUP BY",
                    column.name()
                ))
            })?;
            bits.push(has_key(key).choose(Scalar::bigint(0), Scalar::bigint(1 << place)));
        }
        let sum = bits.into_iter().reduce(|a, b| Scalar::call(Op::Add, vec![a, b], Int64));
        meanings.push((column.scalar(), sum.unwrap_or(Scalar::bigint(0)).cast(column.data_type())));
    }
    Ok((rel.join(JoinKind::Inner, &numbers.into(), []).extend(masked), meanings))
}
