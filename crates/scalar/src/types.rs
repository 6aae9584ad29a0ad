//! The one Arrow type of each SQL type, and its names.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use itertools::Itertools;
use recursive::recursive;

use crate::{Dialect, quote_identifier};

pub(crate) const STRING: DataType = DataType::Utf8View;
pub(crate) const TIMESTAMP_NTZ: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
pub(crate) const YEAR_MONTH: DataType = DataType::Interval(IntervalUnit::YearMonth);
pub(crate) const DAY_TIME: DataType = DataType::Duration(TimeUnit::Microsecond);
pub(crate) const MAX_PRECISION: i32 = 38;

pub(crate) fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// `ARRAY<element>`
pub fn list_type(element: DataType) -> DataType {
    DataType::List(Arc::new(Field::new("element", element, true)))
}

/// `MAP<key, value>`
pub(crate) fn map_type(key: DataType, value: DataType) -> DataType {
    let entry = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new("key_value", DataType::Struct(entry.into()), false)), false)
}

/// `STRUCT<name: type, ...>`
pub(crate) fn struct_type<S: Into<String>>(fields: impl IntoIterator<Item = (S, DataType)>) -> DataType {
    DataType::Struct(fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect())
}

/// `DECIMAL(precision, scale)`, cut off at 38 digits.
pub(crate) fn decimal(precision: i32, scale: i32) -> DataType {
    DataType::Decimal128(precision.clamp(1, MAX_PRECISION) as u8, scale.clamp(0, MAX_PRECISION) as i8)
}

/// The precision and scale of a decimal, or of the decimal that Spark turns an integer type into.
pub(crate) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    match data_type {
        DataType::Int8 => Some((3, 0)),
        DataType::Int16 => Some((5, 0)),
        DataType::Int32 => Some((10, 0)),
        DataType::Int64 => Some((20, 0)),
        DataType::Decimal128(precision, scale) => Some((i32::from(*precision), i32::from(*scale))),
        _ => None,
    }
}

pub(crate) fn scale_of(data_type: &DataType) -> i32 {
    digits(data_type).map_or(0, |(_, scale)| scale)
}

pub(crate) fn element_of(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(element) => Some(element.data_type()),
        _ => None,
    }
}

/// A map's key type and value type.
pub(crate) fn entry_of(data_type: &DataType) -> Option<(&DataType, &DataType)> {
    let DataType::Map(entry, _) = data_type else { return None };
    let DataType::Struct(fields) = entry.data_type() else { return None };
    Some((fields.first()?.data_type(), fields.get(1)?.data_type()))
}

/// The types directly within a nested one.
pub(crate) fn parts_of(data_type: &DataType) -> Vec<&DataType> {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        DataType::List(element) => vec![element.data_type()],
        _ => entry_of(data_type).map_or_else(Vec::new, |(key, value)| vec![key, value]),
    }
}

/// Whether the type, or any type within it, passes the test.
#[recursive]
pub(crate) fn contains(data_type: &DataType, test: fn(&DataType) -> bool) -> bool {
    test(data_type) || parts_of(data_type).into_iter().any(|part| contains(part, test))
}

/// Spark cannot compare such values.
pub fn holds_map(data_type: &DataType) -> bool {
    contains(data_type, is_map)
}

/// Such values may be equal and differ in their bits, or differ only by rounding.
pub fn holds_float(data_type: &DataType) -> bool {
    contains(data_type, DataType::is_floating)
}

pub(crate) fn is_datetime(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date32 | DataType::Timestamp(..))
}

pub(crate) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

pub(crate) fn is_map(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Map(..))
}

/// The type as messages name it.
pub(crate) fn name(data_type: &DataType) -> String {
    type_name(data_type, Dialect::Spark)
}

/// The type as a dialect spells it.
#[recursive]
pub fn type_name(data_type: &DataType, dialect: Dialect) -> String {
    let pick = |spark: &str, duckdb: &str, trino: &str| match dialect {
        Dialect::Spark | Dialect::Hive => spark.to_owned(),
        Dialect::DuckDb => duckdb.to_owned(),
        Dialect::Trino => trino.to_owned(),
    };
    let parts = || parts_of(data_type).into_iter().map(|part| type_name(part, dialect)).join(", ");
    match data_type {
        DataType::Null => pick("VOID", "INTEGER", "INTEGER"),
        DataType::Boolean => "BOOLEAN".into(),
        DataType::Int8 => "TINYINT".into(),
        DataType::Int16 => "SMALLINT".into(),
        DataType::Int32 => pick("INT", "INTEGER", "INTEGER"),
        DataType::Int64 => "BIGINT".into(),
        DataType::Float32 => pick("FLOAT", "FLOAT", "REAL"),
        DataType::Float64 => "DOUBLE".into(),
        DataType::Decimal128(precision, scale) => format!("DECIMAL({precision},{scale})"),
        DataType::Utf8View | DataType::Utf8 => pick("STRING", "VARCHAR", "VARCHAR"),
        DataType::Binary => pick("BINARY", "BLOB", "VARBINARY"),
        DataType::Date32 => "DATE".into(),
        DataType::Timestamp(_, Some(_)) => pick("TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP(6) WITH TIME ZONE"),
        DataType::Timestamp(_, None) => pick("TIMESTAMP_NTZ", "TIMESTAMP", "TIMESTAMP(6)"),
        DataType::Interval(_) => pick("INTERVAL YEAR TO MONTH", "INTERVAL", "INTERVAL YEAR TO MONTH"),
        DataType::Duration(_) => pick("INTERVAL DAY TO SECOND", "INTERVAL", "INTERVAL DAY TO SECOND"),
        DataType::List(_) => pick("ARRAY<", "", "ARRAY(") + &parts() + &pick(">", "[]", ")"),
        DataType::Map(..) => pick("MAP<", "MAP(", "MAP(") + &parts() + &pick(">", ")", ")"),
        DataType::Struct(fields) => {
            let mut fields = fields.iter().map(|field| {
                quote_identifier(field.name(), dialect) + &pick(": ", " ", " ") + &type_name(field.data_type(), dialect)
            });
            pick("STRUCT<", "STRUCT(", "ROW(") + &fields.join(", ") + &pick(">", ")", ")")
        }
        other => other.to_string(),
    }
}

/// The type as `typeof` names it.
#[recursive]
pub(crate) fn short_name(data_type: &DataType) -> String {
    let parts = || parts_of(data_type).into_iter().map(short_name).join(",");
    match data_type {
        DataType::List(_) => format!("array<{}>", parts()),
        DataType::Map(..) => format!("map<{}>", parts()),
        DataType::Struct(fields) => {
            let mut fields = fields.iter().map(|field| format!("{}:{}", field.name(), short_name(field.data_type())));
            format!("struct<{}>", fields.join(","))
        }
        other => name(other).to_lowercase(),
    }
}
