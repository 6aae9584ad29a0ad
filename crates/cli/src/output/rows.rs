//! A query's result as a table, CSV or JSON, printed as it arrives.

use arrow::datatypes::Schema;
use atoll_pipeline::ResultSet;
use atoll_pipeline::json::{columns, rows};
use clap::ValueEnum;
use futures::TryStreamExt;
use itertools::Itertools;
use serde_json::Value;

use super::{Table, write};
use crate::exit::Result;

/// Rows that are held back before any is printed. A table is aligned over them, and a query that
/// fails within them prints nothing.
const PAGE: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Json,
}

type Row = Vec<Value>;

/// Prints a result. `waiting` is dropped before the first output.
pub(crate) async fn print(
    ResultSet { schema, mut batches }: ResultSet,
    format: Format,
    waiting: impl Sized,
) -> Result<()> {
    let (mut waiting, mut first, mut last) = (Some(waiting), true, false);
    while !last {
        let mut page = Vec::new();
        while !last && page.len() < PAGE {
            match batches.try_next().await? {
                Some(batch) => page.extend(rows(&batch)?),
                None => last = true,
            }
        }
        waiting.take();
        let text = match format {
            Format::Table if page.is_empty() && !first => String::new(),
            Format::Table => format!("{}\n", table(&schema, &page)),
            Format::Csv => csv(first.then_some(&*schema), &page),
            Format::Json => json_page(first.then_some(&*schema), &page, last),
        };
        if !write(&text)? {
            break;
        }
        first = false;
    }
    Ok(())
}

pub(crate) fn table(schema: &Schema, rows: &[Row]) -> Table {
    let numeric = schema.fields().iter().positions(|field| field.data_type().is_numeric());
    let mut table = Table::new(schema.fields().iter().map(|field| field.name())).numeric(numeric);
    for row in rows {
        table.row(row.iter().map(|value| text(value).unwrap_or_else(|| "NULL".into())));
    }
    table
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// NULL is an empty field, and the empty string is `""`.
fn csv(header: Option<&Schema>, rows: &[Row]) -> String {
    let field = |text: &str| match text.is_empty() || text.contains([',', '"', '\n', '\r']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.to_owned(),
    };
    let header =
        header.map(|schema| schema.fields().iter().map(|column| field(column.name())).join(","));
    let lines = rows
        .iter()
        .map(|row| row.iter().map(|v| text(v).as_deref().map(field).unwrap_or_default()).join(","));
    header.into_iter().chain(lines).map(|line| line + "\n").collect()
}

fn json_page(opening: Option<&Schema>, rows: &[Row], last: bool) -> String {
    let mut text = opening
        .map_or_else(String::new, |schema| format!("{{\"columns\":{},\"rows\":[", columns(schema)));
    for (index, row) in rows.iter().enumerate() {
        text += if index == 0 && opening.is_some() { "\n" } else { ",\n" };
        text += &format!("[{}]", row.iter().format(","));
    }
    if last { text + "\n]}\n" } else { text }
}
