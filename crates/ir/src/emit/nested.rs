//! Sorting by arrays and structs, which Spark does with a NULL within them first.

use arrow::datatypes::DataType;
use itertools::Itertools;

/// DuckDB sorts a NULL within a struct or a list last. This is a value that it sorts as Spark sorts `sql`.
pub(super) fn in_duckdb(sql: &str, data_type: &DataType, depth: usize) -> String {
    let flagged = |sql: &str, data_type| format!("{sql} IS NOT NULL, {}", in_duckdb(sql, data_type, depth + 1));
    match data_type {
        DataType::List(element) => {
            let each = format!("_e{depth}");
            format!("list_transform({sql}, lambda {each}: row({}))", flagged(&each, element.data_type()))
        }
        DataType::Struct(fields) => {
            let field = |index: usize| format!("struct_extract_at({sql}, {})", index + 1);
            let fields = fields.iter().enumerate().map(|(index, f)| flagged(&field(index), f.data_type())).join(", ");
            format!("CASE WHEN ({sql}) IS NOT NULL THEN row({fields}) END")
        }
        _ => sql.to_owned(),
    }
}

/// Trino cannot compare a NULL within a row or an array. So each part becomes an array of itself, empty for NULL.
pub(super) fn in_trino(sql: &str, data_type: &DataType, depth: usize) -> String {
    let each = format!("_e{depth}");
    let part = |sql: &str, data_type: &DataType| {
        format!("filter(ARRAY[{}], _v -> _v IS NOT NULL)", in_trino(sql, data_type, depth + 1))
    };
    match data_type {
        DataType::List(element) => format!("transform({sql}, {each} -> {})", part(&each, element.data_type())),
        DataType::Map(entry, _) => {
            format!("transform(map_entries({sql}), {each} -> {})", part(&each, entry.data_type()))
        }
        DataType::Struct(fields) => {
            let field = |index: usize| format!("{each}[{}]", index + 1);
            let fields = fields.iter().enumerate().map(|(index, f)| part(&field(index), f.data_type())).join(", ");
            format!("transform(ARRAY[{sql}], {each} -> if({each} IS NOT NULL, ROW({fields})))[1]")
        }
        _ => sql.to_owned(),
    }
}

/// An array without NULLs, sorted.
pub(super) fn sorted_in_trino(array: &str, element: &DataType) -> String {
    if !element.is_nested() {
        return format!("array_sort({array})");
    }
    let keyed = format!("transform({array}, _x -> ROW({}, _x))", in_trino("_x", element, 0));
    format!("transform(array_sort({keyed}, (_a, _b) -> if(_a[1] < _b[1], -1, if(_a[1] > _b[1], 1, 0))), _x -> _x[2])")
}
