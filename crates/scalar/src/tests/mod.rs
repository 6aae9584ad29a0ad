//! What comparing with Spark (`tests/spark`) cannot see: the shapes that planning relies on, and
//! kernels' promises.

mod kernels;
mod shapes;
mod stored_names;

use crate::bind::{bind_definition, parse_schema};
use crate::{Column, Result, Scalar};

/// Columns from text such as `a INT, b STRING`.
fn columns(schema: &str) -> Vec<Column> {
    let arrow::datatypes::DataType::Struct(fields) = parse_schema(schema).unwrap() else {
        panic!("not fields")
    };
    fields.iter().map(|field| Column::new(field.name(), field.data_type().clone())).collect()
}

/// Binds SQL in which `$1` is the first column.
fn bound(sql: &str, columns: &[Column]) -> Result<Scalar> {
    Ok(bind_definition(sql, &columns.iter().map(Column::scalar).collect::<Vec<_>>())?.fold())
}
