//! Arrays.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array};
use arrow::datatypes::{DataType, Int32Type};
use itertools::Itertools;

use super::conditional::ordered;
use super::{Entry, SAME, def, joined, only_if, size};
use crate::Dialect::{DuckDb, Trino};
use crate::eval::{Args, Row, Value};
use crate::failure::{Failure, Outcome, fail};
use crate::render::nested_extreme;
use crate::types::element_of;
use crate::{Result, Scalar, list_type, sorted_values, struct_type};

/// The elements that are NULL.
const DUCKDB_NULLS: &str = "list_filter($1, lambda _v: _v IS NULL)";
const TRINO_NULLS: &str = "filter($1, _v -> _v IS NULL)";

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
        def("[](array<E>, int) -> E")
            .partial(subscript)
            .shortcut(subscripts)
            .spark("$1[$2]").both("$1[$2 + 1]"),
        def("get(array<E>, int) -> E")
            .lenient(subscript)
            .shortcut(subscripts)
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
        def("array_repeat(E, int) -> array<E>")
            .sees_nulls()
            .total(|row| match row.value(1) {
                Value::Null => Value::Null,
                count => Value::List(vec![row.value(0).clone(); count.int().max(0) as usize]),
            })
            .sized(|row| size::times(size::ELEMENT + size::of(row.value(0)), row.int(1)))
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
                Some(match (nested_in_duckdb(args), is_ascending) {
                    (Some(sorted), true) => format!("{DUCKDB_NULLS} || {sorted}"),
                    (Some(sorted), false) => format!("({DUCKDB_NULLS} || {sorted})[:-:-1]"),
                    (None, true) => "list_sort($1, 'ASC', 'NULLS FIRST')".into(),
                    (None, false) => "list_sort($1, 'DESC', 'NULLS LAST')".into(),
                })
            })
            .trino_with(|args| {
                let is_ascending = args.get(1).map_or(Some(true), |order| Some(order.constant()?.is_true()))?;
                let sorted = format!("{TRINO_NULLS} || {}", sorted_values("$1", &element(args), Trino));
                Some(if is_ascending { sorted } else { format!("reverse({sorted})") })
            }),
        def("array_distinct(array<E>) -> same")
            .typed(ordered)
            .total(|row| distinct(row.list(0).iter()))
            .duckdb("list_filter($1, lambda _v, _i: list_position($1, _v) = _i)")
            .trino("array_distinct($1)"),
        def("array_sort(array<E>) -> same")
            .typed(ordered)
            .total(|row| row.list(0).iter().sorted_by_key(|item| (item.is_null(), *item)).cloned().collect())
            .duckdb_by(|args| match nested_in_duckdb(args) {
                Some(sorted) => format!("{sorted} || {DUCKDB_NULLS}"),
                None => "list_sort($1, 'ASC', 'NULLS LAST')".into(),
            })
            .trino_by(|args| for_nested(args, &format!("{} || {TRINO_NULLS}", sorted_values("$1", &element(args), Trino)), SAME)),
        def("array_contains(array<E>, E) -> boolean")
            .typed(|args| ordered(args).map(|_| DataType::Boolean))
            .total(|row| found_or_unknown(row.list(0).contains(row.value(1)), row.list(0).contains(&Value::Null)))
            .duckdb("list_contains($1, $2) OR ((list_count($1) < len($1) OR $2 IS NULL) AND NULL)")
            .trino_by(|args| {
                let each = "CASE WHEN $2 IS NOT NULL THEN any_match($1, _v -> if(_v IS NOT NULL, _v IS NOT DISTINCT FROM $2)) END";
                for_nested(args, each, "contains($1, $2)")
            }),
        def("arrays_overlap(array<E>, array<E>) -> boolean")
            .typed(|args| ordered(args).map(|_| DataType::Boolean))
            .total(|row| {
                let (left, right) = (members(row, 0), members(row, 1));
                let is_unknown = !left.is_empty() && !right.is_empty() && (left.contains(&Value::Null) || right.contains(&Value::Null));
                found_or_unknown(left.intersection(&right).any(|item| !item.is_null()), is_unknown)
            })
            .trino(SAME),
        def("array_position(array<E>, E) -> bigint")
            .total(|row| row.list(0).iter().position(|item| item == row.value(1)).map_or(0, |index| index + 1).into())
            .duckdb("CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce(list_position($1, $2), 0) END")
            .trino_by(|args| {
                let each = "CASE WHEN $2 IS NOT NULL THEN array_position(transform($1, _v -> _v IS NOT DISTINCT FROM $2), true) END";
                for_nested(args, each, SAME)
            }),
        def("array_min(array<E>) -> E")
            .total(|row| present(row).min().cloned().into())
            .duckdb_by(|args| nested_extreme("$1", &element(args), 1, DuckDb).unwrap_or("list_min($1)".into()))
            .trino_by(|args| {
                let flat = "array_min(filter($1, _v -> _v IS NOT NULL))";
                nested_extreme("$1", &element(args), 1, Trino).unwrap_or(flat.into())
            }),
        def("array_max(array<E>) -> E")
            .total(|row| present(row).max().cloned().into())
            .duckdb_by(|args| nested_extreme("$1", &element(args), -1, DuckDb).unwrap_or("list_max($1)".into()))
            .trino_by(|args| {
                let flat = "array_max(filter($1, _v -> _v IS NOT NULL))";
                nested_extreme("$1", &element(args), -1, Trino).unwrap_or(flat.into())
            }),
        def("array_compact(array<E>) -> same")
            .total(|row| present(row).cloned().collect())
            .duckdb("list_filter($1, lambda _v: _v IS NOT NULL)")
            .trino("filter($1, _v -> _v IS NOT NULL)"),
        def("array_remove(array<E>, E) -> same")
            .total(|row| row.list(0).iter().filter(|item| *item != row.value(1)).cloned().collect())
            .duckdb("CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda _v: _v IS DISTINCT FROM $2) END")
            .trino_by(|args| for_nested(args, "CASE WHEN $2 IS NOT NULL THEN filter($1, _v -> _v IS DISTINCT FROM $2) END", SAME)),
        def("array_union(array<E>, array<E>) -> same").typed(ordered).total(|row| distinct(row.values().flat_map(Value::list)))
            .duckdb("list_filter($1 || $2, lambda _v, _i: list_position($1 || $2, _v) = _i)").trino(SAME),
        def("array_intersect(array<E>, array<E>) -> same")
            .typed(ordered)
            .total(|row| distinct_among(row, true))
            .duckdb("CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda _v, _i: list_position($1, _v) = _i AND list_position($2, _v) IS NOT NULL) END")
            .trino("CASE WHEN $2 IS NOT NULL THEN filter(array_distinct($1), _v -> any_match($2, _w -> _w IS NOT DISTINCT FROM _v)) END"),
        def("array_except(array<E>, array<E>) -> same")
            .typed(ordered)
            .total(|row| distinct_among(row, false))
            .duckdb("CASE WHEN $2 IS NOT NULL THEN list_filter($1, lambda _v, _i: list_position($1, _v) = _i AND list_position($2, _v) IS NULL) END")
            .trino(SAME),
        def("array_insert(array<E>, int, E) -> same")
            .sees_nulls()
            .partial(insert)
            .sized(|row| size::times(size::ELEMENT, row.int(1).abs())),
        def("array_append(array<E>, E) -> same").means("concat($1, array($2))"),
        def("array_prepend(array<E>, E) -> same").means("concat(array($2), $1)"),
        def("concat(array<T>, array<T>...) -> same")
            .total(|row| row.values().flat_map(Value::list).cloned().collect())
            .both_with(|args| joined(args, " || ")),
        def("flatten(array<array<E>>) -> array<E>")
            .total(|row| (!row.list(0).contains(&Value::Null)).then(|| row.list(0).iter().flat_map(Value::list).cloned().collect::<Value>()).into())
            .duckdb("CASE WHEN list_count($1) = len($1) THEN flatten($1) END")
            .trino("CASE WHEN all_match($1, _v -> _v IS NOT NULL) THEN flatten($1) END"),
        def("reverse(array<E>) -> same").total(|row| row.list(0).iter().rev().cloned().collect()).duckdb("$1[:-:-1]").trino(SAME),
        def("slice(array<E>, int, int) -> same")
            .partial(|row| {
                let Ok(length) = usize::try_from(row.int(2)) else { fail!("the length of a slice cannot be {}", row.int(2)) };
                let start = usize::try_from(index_of(row.int(1), row.list(0).len())?).unwrap_or(usize::MAX);
                Ok(row.list(0).iter().skip(start).take(length).cloned().collect())
            })
            .duckdb_with(|args| only_if(super::at_least(args, 1, 1), "list_slice($1, $2, $2 + $3 - 1)"))
            .trino(SAME),
        def("array_join(array<string>, string, string?) -> string")
            .partial(|row| {
                let items = row.list(0).iter().filter_map(|item| if item.is_null() { row.optional(2) } else { Some(item) });
                size::check_text("array_join", items.clone().map(|item| item.str().len() + row.str(1).len()).sum())?;
                Ok(items.map(Value::str).join(row.str(1)).into())
            })
            .safe()
            .duckdb_with(|args| {
                let items = if args.len() == 3 { "list_transform($1, lambda _v: coalesce(_v, $3))" } else { "$1" };
                args[1].constant_str()?;
                Some(format!("CASE WHEN $1 IS NOT NULL THEN coalesce(array_to_string({items}, $2), '') END"))
            })
            .trino(SAME),
        def("arrays_zip(array<any>, array<any>...)").typed(zipped_type).total(|row| {
            let length = row.values().map(|array| array.list().len()).max().unwrap_or(0);
            (0..length).map(|index| row.values().map(|array| array.list().get(index).cloned()).collect::<Value>()).collect()
        })
        .spark("CAST(arrays_zip($*) AS $T)")
        .duckdb_with(|args| Some(format!("CASE WHEN {} IS NOT NULL THEN CAST(list_zip($*) AS $T) END", joined(args, " IS NOT NULL AND ")?)))
        .trino_with(|args| only_if((2..=5).contains(&args.len()), "CAST(zip($*) AS $T)")),
    ]
}

fn size(args: &Args) -> Outcome<ArrayRef> {
    let list = args.args[0].array.as_list::<i32>();
    Ok(Arc::new(Int32Array::new(
        list.offsets().lengths().map(|length| length as i32).collect(),
        list.nulls().cloned(),
    )))
}

fn out_of_bounds(row: &Row) -> Failure {
    Failure(format!(
        "the index {} is out of bounds for an array of {} elements; `get` and `try_element_at` give NULL instead",
        row.int(1),
        row.list(0).len()
    ))
}

fn subscript<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    usize::try_from(row.int(1))
        .ok()
        .and_then(|index| row.list(0).get(index))
        .cloned()
        .ok_or_else(|| out_of_bounds(row))
}

/// Declines a batch in which an index is out of bounds.
fn subscripts(args: &Args) -> Option<ArrayRef> {
    let lists = args.args[0].array.as_list_opt::<i32>().filter(|lists| lists.len() == args.rows)?;
    let (indexes, bounds) = (args.numbers::<Int32Type>(1), lists.value_offsets());
    let place = |row: usize| match indexes.at(row) {
        _ if args.is_null(0, row) || args.is_null(1, row) => Some(None),
        index => (0..lists.value_length(row)).contains(&index).then(|| Some(bounds[row] + index)),
    };
    let places = (0..args.rows).map(place).collect::<Option<Int32Array>>()?;
    let is_flat = !args.result.is_nested() && lists.values().data_type() == args.result;
    is_flat.then(|| arrow::compute::take(lists.values(), &places, None).ok())?
}

fn element(args: &[Scalar]) -> DataType {
    element_of(&args[0].data_type()).cloned().unwrap_or(DataType::Null)
}

/// Trino's own functions fail on a NULL within an element.
fn for_nested(args: &[Scalar], nested: &str, flat: &str) -> String {
    if element(args).is_nested() { nested } else { flat }.into()
}

fn nested_in_duckdb(args: &[Scalar]) -> Option<String> {
    element(args).is_nested().then(|| sorted_values("$1", &element(args), DuckDb))
}

/// The index from 0 of a position that counts from 1, or backwards from -1. It is negative if
/// before the start.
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

/// The item comes to stand at the position. NULLs fill any gap.
fn insert<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    if row.value(0).is_null() || row.value(1).is_null() {
        return Ok(Value::Null);
    }
    let at = index_of(row.int(1), row.list(0).len() + 1)?;
    let mut items = vec![Value::Null; (-at).max(0) as usize];
    items.extend_from_slice(row.list(0));
    items.resize(items.len().max(at.max(0) as usize), Value::Null);
    items.insert(at.max(0) as usize, row.value(2).clone());
    Ok(Value::List(items))
}

fn distinct<'a>(items: impl Iterator<Item = &'a Value<'a>>) -> Value<'a> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(*item)).cloned().collect()
}

fn members<'a>(row: &Row<'a>, position: usize) -> BTreeSet<&'a Value<'a>> {
    row.list(position).iter().collect()
}

fn distinct_among<'a>(row: &Row<'a>, is_in_second: bool) -> Value<'a> {
    let second = members(row, 1);
    distinct(row.list(0).iter().filter(|item| second.contains(item) == is_in_second))
}

fn present<'a>(row: &Row<'a>) -> impl Iterator<Item = &'a Value<'a>> + use<'a> {
    row.list(0).iter().filter(|item| !item.is_null())
}

fn found_or_unknown(is_found: bool, is_unknown: bool) -> Value<'static> {
    (is_found || !is_unknown).then_some(is_found).into()
}

fn zipped_type(args: &[Scalar]) -> Result<DataType> {
    let fields = args.iter().enumerate().map(|(index, array)| {
        let name =
            array.as_column().map_or_else(|| index.to_string(), |column| column.name().to_owned());
        (name, element_of(&array.data_type()).cloned().unwrap_or(DataType::Null))
    });
    Ok(list_type(struct_type(fields)))
}
