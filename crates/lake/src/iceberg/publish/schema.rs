//! A table's columns and partitions in Iceberg's terms.

use arrow::datatypes::DataType;
use serde_json::{Value as Json, json};

use crate::column::{Column, Columns};
use crate::{Error, Result};

pub(super) const FIRST_PARTITION_ID: i64 = 1000;

pub(super) struct Shape {
    pub schema: Json,
    /// Finds the columns by name, since the files hold no field ids.
    pub mapping: Json,
    pub partition_fields: Json,
    /// Each partition column, with its type in Avro.
    pub partitions: Vec<(Column, Json)>,
    /// The top-level columns' ids count up from this.
    pub first_id: i64,
    pub last_id: i64,
}

impl Shape {
    pub(super) fn new(columns: &Columns, partition_by: &[String], first_id: i64) -> Result<Self> {
        let mut next_id = first_id;
        let (fields, mapping) = fields(&columns.all, &mut next_id)?;
        let (mut partition_fields, mut partitions) = (Vec::new(), Vec::new());
        for (name, id) in partition_by.iter().zip(FIRST_PARTITION_ID..) {
            let at = columns.require(name)?;
            let source = first_id + at as i64;
            partition_fields
                .push(json!({ "name": name, "transform": "identity", "source-id": source, "field-id": id }));
            partitions.push((columns.all[at].clone(), partition_type(&columns.all[at])?));
        }
        Ok(Self {
            schema: json!({ "type": "struct", "schema-id": 0, "fields": fields }),
            mapping: mapping.into(),
            partition_fields: partition_fields.into(),
            partitions,
            first_id,
            last_id: next_id - 1,
        })
    }
}

/// The fields, and their entries in the name mapping. Siblings are numbered before their parts.
fn fields(columns: &[Column], next_id: &mut i64) -> Result<(Vec<Json>, Vec<Json>)> {
    let first = std::mem::replace(next_id, *next_id + columns.len() as i64);
    let each = columns.iter().zip(first..).map(|(column, id)| {
        let (parts, mapped_parts) = fields(&column.children, next_id)?;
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
        let mut mapped = json!({ "field-id": id, "names": [column.name] });
        if !parts.is_empty() {
            mapped["fields"] = mapped_parts.into();
        }
        Ok((json!({ "id": id, "name": column.name, "required": false, "type": of }), mapped))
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
