//! Questions about the Arrow types that kernels compute on, and the names of types in each dialect.

use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use atoll_types::SqlType;
pub(crate) use atoll_types::variant::VARIANT;
use itertools::Itertools;
use recursive::recursive;

use crate::{Dialect, quote_identifier};

pub(crate) const STRING: DataType = DataType::Utf8View;
pub(crate) const TIMESTAMP_NTZ: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
pub(crate) const YEAR_MONTH: DataType = DataType::Interval(IntervalUnit::YearMonth);
pub(crate) const DAY_TIME: DataType = DataType::Duration(TimeUnit::Microsecond);
pub(crate) const MAX_PRECISION: i32 = 38;

pub(crate) fn timestamp() -> DataType {
    SqlType::Timestamp.to_arrow()
}

/// `DECIMAL(precision, scale)`, cut off at 38 digits.
pub(crate) fn decimal(precision: i32, scale: i32) -> DataType {
    DataType::Decimal128(
        precision.clamp(1, MAX_PRECISION) as u8,
        scale.clamp(0, MAX_PRECISION) as i8,
    )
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

/// Spark can neither compare nor group such values.
pub fn holds_variant(data_type: &DataType) -> bool {
    contains(data_type, |part| *part == VARIANT)
}

/// Whether there is a TIMESTAMP in it, whose date and time depend on a zone.
pub(crate) fn holds_instant(data_type: &DataType) -> bool {
    contains(data_type, |part| matches!(part, DataType::Timestamp(_, Some(_))))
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
pub fn type_name(data_type: &DataType, dialect: Dialect) -> String {
    spelled_in(dialect, &SqlType::from_arrow(data_type))
}

/// The type of an expression, which for a CHAR or a VARCHAR is that of any string.
#[recursive]
pub(crate) fn spelled_in(dialect: Dialect, sql_type: &SqlType) -> String {
    let pick = |spark: &str, duckdb: &str, trino: &str| match dialect {
        Dialect::Spark | Dialect::Hive => spark.to_owned(),
        Dialect::DuckDb => duckdb.to_owned(),
        Dialect::Trino => trino.to_owned(),
    };
    let part = |part: &SqlType| spelled_in(dialect, part);
    match sql_type {
        SqlType::Void => pick("VOID", "INTEGER", "INTEGER"),
        SqlType::Boolean => "BOOLEAN".into(),
        SqlType::TinyInt => "TINYINT".into(),
        SqlType::SmallInt => "SMALLINT".into(),
        SqlType::Int => pick("INT", "INTEGER", "INTEGER"),
        SqlType::BigInt => "BIGINT".into(),
        SqlType::Float => pick("FLOAT", "FLOAT", "REAL"),
        SqlType::Double => "DOUBLE".into(),
        SqlType::Decimal { precision, scale } => format!("DECIMAL({precision},{scale})"),
        SqlType::String | SqlType::Char(_) | SqlType::Varchar(_) => {
            pick("STRING", "VARCHAR", "VARCHAR")
        }
        SqlType::Collated(name) => pick(&format!("STRING COLLATE {name}"), "VARCHAR", "VARCHAR"),
        SqlType::Variant => "VARIANT".into(),
        SqlType::Binary => pick("BINARY", "BLOB", "VARBINARY"),
        SqlType::Date => "DATE".into(),
        SqlType::Timestamp => pick("TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP(6) WITH TIME ZONE"),
        SqlType::TimestampNtz => pick("TIMESTAMP_NTZ", "TIMESTAMP", "TIMESTAMP(6)"),
        SqlType::YearMonthInterval => {
            pick("INTERVAL YEAR TO MONTH", "INTERVAL", "INTERVAL YEAR TO MONTH")
        }
        SqlType::DayTimeInterval => {
            pick("INTERVAL DAY TO SECOND", "INTERVAL", "INTERVAL DAY TO SECOND")
        }
        SqlType::Array(element) => {
            pick("ARRAY<", "", "ARRAY(") + &part(element) + &pick(">", "[]", ")")
        }
        SqlType::Map { key, value } => {
            let parts = format!("{}, {}", part(key), part(value));
            pick("MAP<", "MAP(", "MAP(") + &parts + &pick(">", ")", ")")
        }
        SqlType::Struct(fields) => {
            let mut fields = fields.iter().map(|(name, field)| {
                quote_identifier(name, dialect) + &pick(": ", " ", " ") + &part(field)
            });
            pick("STRUCT<", "STRUCT(", "ROW(") + &fields.join(", ") + &pick(">", ")", ")")
        }
        SqlType::Internal(data_type) => data_type.to_string(),
    }
}

/// The type as `typeof` names it.
pub(crate) fn short_name(data_type: &DataType) -> String {
    spelled_short(&SqlType::from_arrow(data_type), str::to_owned)
}

/// Spark's short form of a type, as in `struct<a:int,b:array<char(2)>>`.
#[recursive]
pub(crate) fn spelled_short(sql_type: &SqlType, field_name: fn(&str) -> String) -> String {
    let part = |part: &SqlType| spelled_short(part, field_name);
    match sql_type {
        SqlType::Collated(_) => "string".into(),
        SqlType::Char(length) => format!("char({length})"),
        SqlType::Varchar(length) => format!("varchar({length})"),
        SqlType::Array(element) => format!("array<{}>", part(element)),
        SqlType::Map { key, value } => format!("map<{},{}>", part(key), part(value)),
        SqlType::Struct(fields) => {
            let mut fields =
                fields.iter().map(|(name, field)| format!("{}:{}", field_name(name), part(field)));
            format!("struct<{}>", fields.join(","))
        }
        other => spelled_in(Dialect::Spark, other).to_lowercase(),
    }
}
