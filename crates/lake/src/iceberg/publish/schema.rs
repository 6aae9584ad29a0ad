//! A table's columns and partitions in Iceberg's terms.

use arrow::datatypes::DataType;
use serde_json::{Value as Json, json};

use super::ids::FieldIds;
use crate::column::{Column, Columns};
use crate::label::Label;
use crate::{Error, Result};

const FIRST_PARTITION_ID: i64 = 1000;

pub(super) struct Shape {
    pub ids: FieldIds,
    pub schema: Json,
    pub spec: Json,
    /// Each partition column, with its field's id and its type in Avro.
    pub partitions: Vec<(Column, i64, Json)>,
}

impl Shape {
    /// It takes its ids for the schema and the spec from the `old` metadata, as a catalog would:
    /// that of an equal one, or else the next. `described` is the Delta schema, for its comments.
    pub(super) fn new(
        columns: &Columns,
        partition_by: &[String],
        ids: FieldIds,
        described: &Json,
        old: &Json,
    ) -> Result<Self> {
        let mut fields = fields(&columns.all, &ids.labels)?;
        for (at, field) in fields.iter_mut().enumerate() {
            if let Some(comment) = described["fields"][at]["metadata"].get("comment") {
                field["doc"] = comment.clone();
            }
        }
        let schema_id = id_among(&old["schemas"], "schema-id", &fields);

        let (mut partition_fields, mut partitions) = (Vec::new(), Vec::new());
        let mut last = old["last-partition-id"].as_i64().unwrap_or(0).max(FIRST_PARTITION_ID - 1);
        for name in partition_by {
            let at = columns.require(name)?;
            let mut field =
                json!({ "name": name, "transform": "identity", "source-id": ids.labels[at].id });
            let specs = old["partition-specs"].as_array().into_iter().flatten();
            let mut known = specs.flat_map(|spec| spec["fields"].as_array()).flatten();
            let same = known.find(|own| {
                ["name", "transform", "source-id"].iter().all(|key| own[key] == field[key])
            });
            let id = same.and_then(|same| same["field-id"].as_i64()).unwrap_or(last + 1);
            (field["field-id"], last) = (json!(id), last.max(id));
            partition_fields.push(field);
            partitions.push((columns.all[at].clone(), id, partition_type(&columns.all[at])?));
        }
        let spec_id = id_among(&old["partition-specs"], "spec-id", &partition_fields);
        Ok(Self {
            ids,
            schema: json!({ "type": "struct", "schema-id": schema_id, "fields": fields }),
            spec: json!({ "spec-id": spec_id, "fields": partition_fields }),
            partitions,
        })
    }

    pub(super) fn last_partition_id(&self, old: &Json) -> i64 {
        let all =
            self.partitions.iter().map(|(_, id, _)| *id).chain(old["last-partition-id"].as_i64());
        all.fold(FIRST_PARTITION_ID - 1, i64::max)
    }

    /// Whether the snapshots of the `old` metadata can be read under this: it has the same
    /// partitions, and at most more columns or other comments.
    pub(super) fn extends(&self, old: &Json) -> bool {
        let plain = |field: &Json| ["id", "name", "type"].map(|key| compact(&field[key]));
        let own: Vec<_> =
            self.schema["fields"].as_array().into_iter().flatten().map(plain).collect();
        let mut before = current_schema(old)["fields"].as_array().into_iter().flatten();
        old["default-spec-id"] == self.spec["spec-id"]
            && before.all(|field| own.contains(&plain(field)))
    }
}

pub(super) fn current_schema(metadata: &Json) -> &Json {
    let mut schemas = metadata["schemas"].as_array().into_iter().flatten();
    schemas
        .find(|schema| schema["schema-id"] == metadata["current-schema-id"])
        .unwrap_or(&Json::Null)
}

/// Servers spell `decimal(9, 2)` with or without its space.
fn compact(of: &Json) -> Json {
    match of {
        Json::String(text) if text.starts_with("decimal(") => text.replace(' ', "").into(),
        Json::Array(items) => items.iter().map(compact).collect(),
        Json::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), compact(value))).collect()
        }
        other => other.clone(),
    }
}

fn id_among(known: &Json, key: &str, fields: &[Json]) -> i64 {
    let (known, fields) =
        (known.as_array().map_or(&[][..], Vec::as_slice), compact(&json!(fields)));
    let equal = known
        .iter()
        .find(|own| compact(&own["fields"]) == fields)
        .and_then(|own| own[key].as_i64());
    equal.unwrap_or_else(|| {
        known.iter().filter_map(|own| own[key].as_i64()).max().map_or(0, |last| last + 1)
    })
}

fn fields(columns: &[Column], labels: &[Label]) -> Result<Vec<Json>> {
    let each = columns.iter().zip(labels).map(|(column, label)| {
        let parts = fields(&column.children, &label.parts)?;
        let of = match (&column.data_type, &parts[..]) {
            (DataType::Struct(_), _) => json!({ "type": "struct", "fields": parts }),
            (DataType::List(_), [element]) => json!({
                "type": "list", "element-id": element["id"], "element": element["type"], "element-required": false,
            }),
            (DataType::Map(..), [key, value]) => json!({
                "type": "map", "key-id": key["id"], "key": key["type"],
                "value-id": value["id"], "value": value["type"], "value-required": false,
            }),
            _ => primitive(column)?.into(),
        };
        Ok(json!({ "id": label.id, "name": column.name, "required": false, "type": of }))
    });
    each.collect()
}

fn primitive(column: &Column) -> Result<String> {
    let name = match column.data_type {
        DataType::Boolean => "boolean",
        DataType::Int8 | DataType::Int16 | DataType::Int32 => "int",
        DataType::Int64 => "long",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Decimal128(precision, scale) => {
            return Ok(format!("decimal({precision}, {scale})"));
        }
        DataType::Date32 => "date",
        DataType::Timestamp(_, None) => "timestamp",
        DataType::Timestamp(_, Some(_)) => "timestamptz",
        DataType::Utf8View => "string",
        DataType::Binary => "binary",
        _ => {
            return Err(Error::Invalid(format!(
                "Iceberg has no type for `{}`; cast it to another",
                column.name
            )));
        }
    };
    Ok(name.into())
}

fn partition_type(column: &Column) -> Result<Json> {
    Ok(match column.data_type {
        DataType::Date32 => json!({ "type": "int", "logicalType": "date" }),
        DataType::Boolean | DataType::Utf8View => primitive(column)?.into(),
        _ if column.data_type.is_integer() => primitive(column)?.into(),
        _ => {
            return Err(Error::Invalid(format!(
                "an Iceberg table is partitioned by integers, dates, strings or booleans, and `{}` is none of these",
                column.name
            )));
        }
    })
}
