//! `information_schema`: the warehouse's schemas, tables, columns and views, in Databricks' columns.

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields};
use atoll_ir::{Dialect, TableName, bind_query};
use atoll_project::Warehouse;
use atoll_statements::{COMMENT, Select, WAREHOUSE, same_name};
use itertools::Itertools;
use serde_json::{Value, json};
use sqlparser::tokenizer::Span;

use super::place::Place;
use crate::failure::Result;
use crate::tables::{INFORMATION_SCHEMA, Tables};
use crate::{Project, records};

const NAME: &str = "table_catalog STRING, table_schema STRING, table_name STRING";
const TABLES: &str =
    "table_type STRING, is_insertable_into STRING, table_owner STRING, comment STRING,
    last_altered TIMESTAMP, data_source_format STRING, storage_path STRING";
const COLUMNS: &str =
    "column_name STRING, ordinal_position INT, column_default STRING, is_nullable STRING,
    full_data_type STRING, data_type STRING, character_maximum_length BIGINT, numeric_precision INT,
    numeric_scale INT, comment STRING";

/// The catalog whose `information_schema` covers all others.
const SYSTEM: &str = "system";

/// The rows of the table of this name, if it is one of those.
pub(super) async fn table(project: &Project, name: &TableName) -> Result<Option<RecordBatch>> {
    let (catalog, own) = match name.parts() {
        [schema, own] if same_name(schema, INFORMATION_SCHEMA) => (WAREHOUSE, own),
        [catalog, schema, own] if same_name(schema, INFORMATION_SCHEMA) => (&**catalog, own),
        _ => return Ok(None),
    };
    let (warehouse, is_all) = (Warehouse::of(project), same_name(catalog, SYSTEM));
    let named = (!is_all).then(|| TableName::new([catalog]));
    let (folder, catalog) =
        (warehouse.catalog(named.as_ref()).await?, if is_all { WAREHOUSE } else { catalog });
    let stored =
        warehouse.tables_in(&folder).await?.into_iter().map(|table| (table.name, table.location));
    let all = project
        .listed_tables()
        .clone()
        .into_iter()
        .chain(stored)
        .unique_by(|(name, _)| name.clone());
    let is_within = |name: &TableName| match (name.parts(), &folder[..]) {
        ([own, _, _], [wanted]) => same_name(own, wanted),
        (parts, wanted) => wanted.is_empty() && (is_all || parts.len() < 3),
    };
    let all =
        all.filter(|(name, _)| is_within(name)).sorted_by_key(|(name, _)| name.key()).collect_vec();
    let heading = |name: &TableName| {
        let part = |back: usize| name.parts().iter().rev().nth(back).map(String::as_str);
        json!({ "table_catalog": part(2).unwrap_or(catalog), "table_schema": part(1), "table_name": part(0) })
    };
    let with_heading = |name: &TableName, row: Value| -> Value {
        [heading(name), row]
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect()
    };

    let (columns, rows) = match own.to_lowercase().as_str() {
        "schemata" => {
            let own = warehouse
                .schemas(named.as_ref())
                .await?
                .into_iter()
                .map(|name| (json!(catalog), json!(name)));
            let used = all
                .iter()
                .map(|(name, _)| heading(name))
                .filter(|row| !row["table_schema"].is_null());
            let pairs = own
                .chain(used.map(|row| (row["table_catalog"].clone(), row["table_schema"].clone())));
            let rows = pairs
                .unique()
                .map(|(catalog, schema)| json!({ "catalog_name": catalog, "schema_name": schema }));
            (
                "catalog_name STRING, schema_name STRING, schema_owner STRING, comment STRING"
                    .into(),
                rows.collect_vec(),
            )
        }
        "tables" => {
            let places = Place::open_all(project, all).await;
            let rows = places.iter().map(|(name, place)| with_heading(name, of_table(place)));
            (format!("{NAME}, {TABLES}"), rows.collect())
        }
        "views" => {
            let places = Place::open_all(project, all).await;
            let rows = places.iter().filter_map(|(name, place)| {
                Some(with_heading(name, json!({ "view_definition": place.view()?.query })))
            });
            (format!("{NAME}, view_definition STRING"), rows.collect())
        }
        "columns" => {
            let places = Place::open_all(project, all).await;
            let views = places.iter().filter(|(_, place)| place.view().is_some());
            let tables =
                Tables::open_now(project, views.map(|(name, _)| name.clone()).collect()).await;
            let mut rows = Vec::new();
            for (name, place) in &places {
                let fields = fields_of(name, place, &tables);
                rows.extend(fields.iter().enumerate().map(|(position, field)| {
                    let mut row = with_heading(name, of_column(position, field));
                    row["comment"] = json!(place.comment_on(field.name(), Some(field)));
                    row
                }));
            }
            (format!("{NAME}, {COLUMNS}"), rows)
        }
        _ => return Ok(None),
    };
    records::batch(&columns, &rows).map(Some)
}

fn of_table(place: &Place) -> Value {
    let (kind, table) = (place.table_type(), place.table.as_ref());
    let properties =
        table.map(|table| table.properties()).or(place.view().map(|view| &view.properties));
    json!({
        "table_type": kind,
        "is_insertable_into": yes_or_no(matches!(kind, "MANAGED" | "EXTERNAL")),
        "comment": properties.and_then(|properties| properties.get(COMMENT)),
        "last_altered": table.and_then(|table| table.committed_at()),
        "data_source_format": table.map(|table| if table.content_id().is_some() { "DELTA" } else { "ICEBERG" }),
        "storage_path": table.map(|table| table.location().to_string()),
    })
}

/// A view that does not bind has none.
fn fields_of(name: &TableName, place: &Place, tables: &Tables) -> Fields {
    if let Some(table) = &place.table {
        return table.declared_schema().fields().clone();
    }
    let all = Select::from(Select::table(name, Span::empty(), None)).query();
    let outputs = bind_query(&all, &tables.project().session(), tables).map(|query| query.outputs);
    outputs.iter().flatten().map(|(name, column)| column.field(name)).collect()
}

fn of_column(position: usize, field: &Field) -> Value {
    let full = atoll_scalar::column_type_name(field, Dialect::Spark);
    let (precision, scale) = match field.data_type() {
        DataType::Decimal128(precision, scale) => Some((precision, scale)).unzip(),
        _ => (None, None),
    };
    json!({
        "column_name": field.name(),
        "ordinal_position": position,
        "is_nullable": yes_or_no(field.is_nullable()),
        "data_type": full.split(['(', '<']).next(),
        "full_data_type": full.to_lowercase(),
        "numeric_precision": precision,
        "numeric_scale": scale,
    })
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "YES" } else { "NO" }
}
