//! Sorting by arrays and structs, which Spark does with a NULL within them first.

use arrow::datatypes::DataType;
use itertools::Itertools;

use crate::Dialect;

/// A value that the target sorts as Spark sorts `sql`.
pub fn sort_key(sql: &str, data_type: &DataType, to: Dialect) -> String {
    match to {
        Dialect::DuckDb => in_duckdb(sql, data_type, 0),
        Dialect::Trino => in_trino(sql, data_type, 0),
        Dialect::Spark | Dialect::Hive => sql.to_owned(),
    }
}

/// The elements of an array that are not NULL, in Spark's order. The target is DuckDB or else
/// Trino.
pub fn sorted_values(array: &str, element: &DataType, to: Dialect) -> String {
    let key = sort_key("_x", element, to);
    if to == Dialect::DuckDb {
        let keyed = format!(
            "list_transform(list_filter({array}, lambda _v: _v IS NOT NULL), lambda _x: row({key}, _x))"
        );
        return format!("list_transform(list_sort({keyed}), lambda _x: struct_extract_at(_x, 2))");
    }
    let values = format!("filter({array}, _v -> _v IS NOT NULL)");
    if !element.is_nested() {
        return format!("array_sort({values})");
    }
    let keyed = format!("transform({values}, _x -> ROW({key}, _x))");
    format!(
        "transform(array_sort({keyed}, (_a, _b) -> if(_a[1] < _b[1], -1, if(_a[1] > _b[1], 1, 0))), _x -> _x[2])"
    )
}

/// The least (at 1) or the greatest (at -1) element of an array, if those are nested and so need
/// the long way.
pub(crate) fn nested_extreme(
    array: &str,
    element: &DataType,
    at: i8,
    to: Dialect,
) -> Option<String> {
    let pick = if to == Dialect::DuckDb { "list_extract" } else { "element_at" };
    element.is_nested().then(|| format!("{pick}({}, {at})", sorted_values(array, element, to)))
}

/// DuckDB sorts a NULL within a struct or a list last.
fn in_duckdb(sql: &str, data_type: &DataType, depth: usize) -> String {
    let flagged = |sql: &str, data_type| {
        format!("{sql} IS NOT NULL, {}", in_duckdb(sql, data_type, depth + 1))
    };
    match data_type {
        DataType::List(element) => {
            let each = format!("_e{depth}");
            format!(
                "list_transform({sql}, lambda {each}: row({}))",
                flagged(&each, element.data_type())
            )
        }
        DataType::Struct(fields) => {
            let field = |index: usize| format!("struct_extract_at({sql}, {})", index + 1);
            let fields = fields
                .iter()
                .enumerate()
                .map(|(index, f)| flagged(&field(index), f.data_type()))
                .join(", ");
            format!("CASE WHEN ({sql}) IS NOT NULL THEN row({fields}) END")
        }
        _ => sql.to_owned(),
    }
}

/// Trino cannot compare a NULL within a row or an array. So each part becomes an array of itself,
/// empty for NULL.
fn in_trino(sql: &str, data_type: &DataType, depth: usize) -> String {
    let each = format!("_e{depth}");
    let part = |sql: &str, data_type: &DataType| {
        format!("filter(ARRAY[{}], _v -> _v IS NOT NULL)", in_trino(sql, data_type, depth + 1))
    };
    match data_type {
        DataType::List(element) => {
            format!("transform({sql}, {each} -> {})", part(&each, element.data_type()))
        }
        DataType::Map(entry, _) => {
            format!("transform(map_entries({sql}), {each} -> {})", part(&each, entry.data_type()))
        }
        DataType::Struct(fields) => {
            let field = |index: usize| format!("{each}[{}]", index + 1);
            let fields = fields
                .iter()
                .enumerate()
                .map(|(index, f)| part(&field(index), f.data_type()))
                .join(", ");
            format!("transform(ARRAY[{sql}], {each} -> if({each} IS NOT NULL, ROW({fields})))[1]")
        }
        _ => sql.to_owned(),
    }
}
