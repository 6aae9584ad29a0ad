//! Iceberg's schemas as columns that are found by field id.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StringViewArray, StructArray};
use arrow::datatypes::{DataType, TimeUnit};
use arrow::error::ArrowError;
use atoll_types::SqlType;
use serde_json::Value as Json;

use crate::column::{Column, decimal_type, parse_value};
use crate::{Error, Location, Result};

pub(super) struct SchemaReader<'a> {
    pub table: &'a Location,
    /// The fields that are read as text but stored, and bounded, as 16 bytes.
    pub uuids: HashSet<i32>,
}

impl SchemaReader<'_> {
    /// `mapping` is the name mapping for these fields, which finds them in files that hold no ids.
    pub(super) fn fields(&mut self, structure: &Json, mapping: &Json) -> Result<Vec<Column>> {
        let fields = structure["fields"]
            .as_array()
            .ok_or_else(|| Error::corrupt(self.table, "its schema has no fields"))?;
        fields.iter().map(|field| self.field(field, mapping)).collect()
    }

    pub(super) fn field(&mut self, field: &Json, mapping: &Json) -> Result<Column> {
        let mut column = self.column(
            field["name"].as_str().unwrap_or_default(),
            &field["id"],
            &field["type"],
            mapping,
        )?;
        column.default = default(&field["initial-default"], &column).map_err(|error| {
            Error::corrupt(self.table, format!("the default of `{}`: {error}", column.name))
        })?;
        Ok(column)
    }

    fn column(&mut self, name: &str, id: &Json, of: &Json, mapping: &Json) -> Result<Column> {
        let own = mapping
            .as_array()
            .into_iter()
            .flatten()
            .find(|entry| entry["field-id"] == *id)
            .unwrap_or(&Json::Null);
        let id = id
            .as_i64()
            .ok_or_else(|| Error::corrupt(self.table, format!("column `{name}` has no id")))?
            as i32;
        let inner = &own["fields"];
        let mut column = match of.as_str().or(of["type"].as_str()).unwrap_or_default() {
            "struct" => Column::structure(name, self.fields(of, inner)?),
            "list" => Column::list(
                name,
                self.column("element", &of["element-id"], &of["element"], inner)?,
            ),
            "map" => {
                let key = self.column("key", &of["key-id"], &of["key"], inner)?;
                Column::map(name, key, self.column("value", &of["value-id"], &of["value"], inner)?)
            }
            other => {
                self.uuids.extend((other == "uuid").then_some(id));
                primitive(other)
                    .map_or_else(|| Column::foreign(name, other), |known| Column::new(name, known))
            }
        };
        column.id = Some(id);
        if !mapping.is_null() {
            let names = own["names"].as_array().into_iter().flatten();
            column.mapped_names =
                Some(names.filter_map(|name| name.as_str().map(str::to_owned)).collect());
        }
        Ok(column)
    }
}

fn primitive(name: &str) -> Option<DataType> {
    Some(match name {
        "unknown" => DataType::Null,
        "boolean" => DataType::Boolean,
        "int" => DataType::Int32,
        "long" => DataType::Int64,
        "float" => DataType::Float32,
        "double" => DataType::Float64,
        "date" => DataType::Date32,
        "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "timestamptz" => SqlType::Timestamp.to_arrow(),
        "variant" => SqlType::Variant.to_arrow(),
        "string" | "uuid" => DataType::Utf8View,
        _ if name == "binary" || name.starts_with("fixed[") => DataType::Binary,
        _ => decimal_type(name)?,
    })
}

/// The value of a column in the rows that were written before it was added.
fn default(json: &Json, column: &Column) -> Result<Option<ArrayRef>, ArrowError> {
    Ok(Some(match (json, &column.data_type) {
        (Json::Null, _) | (_, DataType::Null) => return Ok(None),
        (Json::String(text), DataType::Utf8View) => {
            Arc::new(StringViewArray::from(vec![text.as_str()]))
        }
        (Json::String(hex), DataType::Binary) => {
            let bytes: Option<Vec<u8>> = (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok())
                .collect();
            Arc::new(BinaryArray::from_iter_values([
                bytes.ok_or_else(|| ArrowError::ParseError(hex.clone()))?
            ]))
        }
        (Json::Object(_), DataType::Struct(fields)) => Arc::new(StructArray::try_new(
            fields.clone(),
            column.children.iter().map(Column::value_if_absent).collect(),
            None,
        )?),
        (Json::String(text), data_type) => parse_value(text, data_type)?,
        (other, data_type) => parse_value(&other.to_string(), data_type)?,
    }))
}
