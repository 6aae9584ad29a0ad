//! Arrays.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

use super::conditional::ordered;
use super::{Entry, def};
use crate::eval::{Args, Outcome, Row, Value, fail, to_values};

/// Spark's limit on the elements of one array.
const MOST_ELEMENTS: i64 = i32::MAX as i64 - 15;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("array(T...) -> array<T>")
            .sees_nulls()
            .total(|row| row.values().cloned().collect())
            .duckdb("[$*]")
            .trino("ARRAY[$*]"),
        def("size|cardinality|array_size(array<any>) -> int")
            .arrays(size)
            .safe()
            .duckdb("len($1)")
            .trino("cardinality($1)"),
        def("[](array<E>, int) -> E").partial(subscript).spark("$1[$2]").both("$1[$2 + 1]"),
        def("get(array<E>, int) -> E")
            .lenient(subscript)
            .duckdb("CASE WHEN $2 >= 0 THEN $1[$2 + 1] END")
            .trino("CASE WHEN $2 >= 0 THEN element_at($1, $2 + 1) END"),
        def("element_at(array<E>, int) -> E")
            .partial(|row| element_at(row)?.ok_or_else(|| out_of_bounds(row)))
            .duckdb("$1[$2]")
            .trino("element_at($1, $2)"),
        def("try_element_at(array<E>, int) -> E")
            .partial(|row| Ok(element_at(row)?.into()))
            .duckdb("$1[$2]")
            .trino("element_at($1, $2)"),
        def("sequence(E, E, E?) -> array<E>")
            .partial(|row| Ok(steps(row.int(0), row.int(1), row.optional(2).map(Value::int))?.collect()))
            .shortcut(bigint_sequence)
            .huge()
            .duckdb_with(|args| {
                let step = if args.len() == 3 { "$3" } else { "CASE WHEN $1 <= $2 THEN 1 ELSE -1 END" };
                Some(format!("generate_series($1, $2, {step})"))
            })
            .trino("sequence($*)"),
        def("array_repeat(E, int) -> array<E>")
            .sees_nulls()
            .total(|row| match row.value(1) {
                Value::Null => Value::Null,
                count => Value::List(vec![row.value(0).clone(); count.int().max(0) as usize]),
            })
            .duckdb("CASE WHEN $2 IS NOT NULL THEN repeat([$1], greatest($2, 0)) END")
            .trino("repeat($1, greatest($2, 0))"),
        def("sort_array(array<E>, boolean?) -> same")
            .typed(ordered)
            .total(|row| {
                let mut items = row.list(0).to_vec();
                let is_ascending = row.optional(1).is_none_or(Value::is_true);
                items.sort_by(|left, right| if is_ascending { left.cmp(right) } else { right.cmp(left) });
                Value::List(items)
            })
            .duckdb_with(|args| {
                let is_ascending = args.get(1).map_or(Some(true), |order| Some(order.constant()?.is_true()))?;
                Some(
                    if is_ascending {
                        "list_sort($1, 'ASC', 'NULLS FIRST')"
                    } else {
                        "list_sort($1, 'DESC', 'NULLS LAST')"
                    }
                    .into(),
                )
            })
            .trino_with(|args| {
                let is_ascending = args.get(1).map_or(Some(true), |order| Some(order.constant()?.is_true()))?;
                let sorted = "filter($1, _v -> _v IS NULL) || array_sort(filter($1, _v -> _v IS NOT NULL))";
                Some(if is_ascending { sorted.into() } else { format!("reverse({sorted})") })
            }),
        def("array_distinct(array<E>) -> same")
            .typed(ordered)
            .total(|row| distinct(row.list(0).iter()))
            .duckdb("list_filter($1, lambda _v, _i: list_position($1, _v) = _i)")
            .trino("array_distinct($1)"),
    ]
}

fn size(args: &Args) -> Outcome<ArrayRef> {
    let list = args.args[0].array.as_list::<i32>();
    Ok(Arc::new(Int32Array::new(list.offsets().lengths().map(|length| length as i32).collect(), list.nulls().cloned())))
}

fn out_of_bounds(row: &Row) -> crate::eval::Failure {
    crate::eval::Failure(format!(
        "the index {} is out of bounds for an array of {} elements; `get` and `try_element_at` give NULL instead",
        row.int(1),
        row.list(0).len()
    ))
}

fn subscript<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    usize::try_from(row.int(1)).ok().and_then(|index| row.list(0).get(index)).cloned().ok_or_else(|| out_of_bounds(row))
}

/// The index from 0 of a position that counts from 1, or backwards from -1. It is negative if before the start.
fn index_of(position: i64, length: usize) -> Outcome<i64> {
    match position {
        0 => fail!("the index 0 is invalid: the first element is 1, and the last is -1"),
        1.. => Ok(position - 1),
        _ => Ok(length as i64 + position),
    }
}

fn element_at<'a>(row: &Row<'a>) -> Outcome<Option<Value<'a>>> {
    let index = index_of(row.int(1), row.list(0).len())?;
    Ok(usize::try_from(index).ok().and_then(|index| row.list(0).get(index)).cloned())
}

fn distinct<'a>(items: impl Iterator<Item = &'a Value<'a>>) -> Value<'a> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(*item)).cloned().collect()
}

fn steps(start: i64, stop: i64, step: Option<i64>) -> Outcome<impl Iterator<Item = i64>> {
    let step = step.unwrap_or(if start <= stop { 1 } else { -1 });
    let distance = i128::from(stop) - i128::from(start);
    if distance != 0 && distance.signum() != i128::from(step.signum()) {
        fail!("a sequence from {start} by {step} never reaches {stop}");
    }
    let last = distance.checked_div(step.into()).unwrap_or(0);
    if last >= MOST_ELEMENTS.into() {
        fail!("a sequence from {start} to {stop} by {step} has more than {MOST_ELEMENTS} elements");
    }
    Ok((0..=last as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn bigint_sequence(args: &Args) -> Option<ArrayRef> {
    let DataType::List(element) = args.result else { return None };
    if *element.data_type() != DataType::Int64 || args.args.iter().any(|arg| arg.array.null_count() > 0) {
        return None;
    }
    let columns: Vec<_> = args.args.iter().map(|arg| to_values(&arg.array).ok()).collect::<Option<_>>()?;
    let (mut numbers, mut offsets) = (Vec::new(), vec![0]);
    for row in 0..args.rows {
        let int = |position: usize| columns.get(position).map(|column| column[row % column.len()].int());
        numbers.extend(steps(int(0)?, int(1)?, int(2)).ok()?);
        offsets.push(i32::try_from(numbers.len()).ok()?);
    }
    let numbers = Arc::new(Int64Array::from(numbers));
    Some(Arc::new(ListArray::new(element.clone(), OffsetBuffer::new(offsets.into()), numbers, None)))
}
