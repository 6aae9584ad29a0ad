//! Type names.

use arrow::datatypes::{DataType, Field};
use atoll_types::SqlType;
use recursive::recursive;
use sqlparser::ast::{
    ArrayElemTypeDef as Element, CharacterLength, DataType as Sql, ExactNumberInfo, TimezoneInfo,
};

use crate::lengths::field_of;
use crate::text::interval::Fields;
use crate::types::MAX_PRECISION;
use crate::{Dialect, Result, SqlError, collation};

/// The name of the custom type that stands for a string with a collation, which is its modifier.
pub(super) const COLLATED: &str = "STRING COLLATE";

/// The Arrow type of a type that Spark SQL names.
pub fn bind_type(data_type: &Sql) -> Result<DataType> {
    Ok(bind_in(data_type, Dialect::Spark)?.to_arrow())
}

/// A table's column of a type that Spark SQL names.
pub fn bind_field(name: &str, written: &Sql) -> Result<Field> {
    let sql_type = bind_in(written, Dialect::Spark)?;
    Ok(field_of(name, sql_type.to_arrow(), &sql_type))
}

#[recursive]
pub(super) fn bind_in(data_type: &Sql, dialect: Dialect) -> Result<SqlType> {
    let part = |part: &Sql| bind_in(part, dialect);
    Ok(match data_type {
        Sql::Bool | Sql::Boolean => SqlType::Boolean,
        Sql::TinyInt(_) => SqlType::TinyInt,
        Sql::SmallInt(_) => SqlType::SmallInt,
        Sql::Int(_) | Sql::Integer(_) => SqlType::Int,
        Sql::BigInt(_) => SqlType::BigInt,
        Sql::Float(_) | Sql::Real => SqlType::Float,
        Sql::Double(_) | Sql::DoublePrecision => SqlType::Double,
        Sql::Decimal(size) | Sql::Numeric(size) | Sql::Dec(size) => match *size {
            ExactNumberInfo::None => decimal(if dialect == Dialect::Trino { 38 } else { 10 }, 0)?,
            ExactNumberInfo::Precision(precision) => decimal(precision, 0)?,
            ExactNumberInfo::PrecisionAndScale(precision, scale) => decimal(precision, scale)?,
        },
        Sql::String(_) | Sql::Text => SqlType::String,
        Sql::Char(length) | Sql::Character(length) => {
            characters(length).map_or(SqlType::String, SqlType::Char)
        }
        Sql::Varchar(length) | Sql::CharacterVarying(length) => {
            characters(length).map_or(SqlType::String, SqlType::Varchar)
        }
        Sql::Binary(_) | Sql::Varbinary(_) | Sql::Blob(_) => SqlType::Binary,
        Sql::Date => SqlType::Date,
        Sql::Timestamp(_, TimezoneInfo::WithoutTimeZone) | Sql::TimestampNtz(_) => {
            SqlType::TimestampNtz
        }
        Sql::Timestamp(_, TimezoneInfo::None) if !dialect.is_spark_like() => SqlType::TimestampNtz,
        Sql::Timestamp(..) => SqlType::Timestamp,
        _ if let Some(fields) = interval_fields(data_type) => {
            SqlType::from_arrow(&fields.data_type())
        }
        Sql::Custom(name, collation) if name.to_string() == COLLATED => {
            SqlType::String.collated([&*collation::named(&collation.concat())?])
        }
        Sql::Array(
            Element::AngleBracket(element)
            | Element::SquareBracket(element, _)
            | Element::Parenthesis(element),
        ) => SqlType::Array(part(element)?.into()),
        Sql::Map(key, value) => SqlType::Map { key: part(key)?.into(), value: part(value)?.into() },
        Sql::Struct(fields, _) | Sql::Tuple(fields) => {
            let fields = (1..).zip(fields).map(|(number, field)| {
                let name = field
                    .field_name
                    .as_ref()
                    .map_or_else(|| format!("col{number}"), |name| name.value.clone());
                Ok((name, part(&field.field_type)?))
            });
            SqlType::Struct(fields.collect::<Result<_>>()?)
        }
        other => match other.to_string().to_uppercase().as_str() {
            "BYTE" => SqlType::TinyInt,
            "SHORT" => SqlType::SmallInt,
            "LONG" => SqlType::BigInt,
            "VOID" => SqlType::Void,
            "VARIANT" => SqlType::Variant,
            "TIMESTAMP_NTZ" => SqlType::TimestampNtz,
            "TIMESTAMP_LTZ" => SqlType::Timestamp,
            name => {
                let known = "BOOLEAN TINYINT SMALLINT INT INTEGER BIGINT FLOAT DOUBLE DECIMAL STRING \
                             VARCHAR BINARY DATE TIMESTAMP TIMESTAMP_NTZ VARIANT";
                let error = SqlError::new(format!("the type `{other}` is not supported"));
                return Err(error.suggesting(name, known.split(' ')));
            }
        },
    })
}

/// The n of `CHAR(n)`. No string is longer than the largest INT.
fn characters(length: &Option<CharacterLength>) -> Option<i32> {
    let Some(CharacterLength::IntegerLength { length, .. }) = length else { return None };
    Some((*length).try_into().unwrap_or(i32::MAX))
}

fn decimal(precision: u64, scale: i64) -> Result<SqlType> {
    if !(1..=MAX_PRECISION as u64).contains(&precision) || !(0..=precision as i64).contains(&scale)
    {
        return Err(SqlError::new(format!("DECIMAL({precision},{scale}) is not a valid type"))
            .with_help("the precision is from 1 to 38, and the scale from 0 to the precision"));
    }
    Ok(SqlType::Decimal { precision: precision as u8, scale: scale as i8 })
}

pub(super) fn interval_fields(written: &Sql) -> Option<Fields> {
    let Sql::Interval { fields: Some(fields), .. } = written else { return None };
    Fields::parse(&fields.to_string())
}
