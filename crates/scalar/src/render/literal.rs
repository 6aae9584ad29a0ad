//! Literals.

use arrow::datatypes::DataType::{self, *};
use datafusion_common::ScalarValue;
use itertools::Itertools;
use recursive::recursive;

use super::{Precedence, Sql};
use crate::dialect::quote_string;
use crate::eval::Value;
use crate::eval::cast::to_text;
use crate::text::calendar::DAY;
use crate::text::{self, number};
use crate::types::{decimal, parts_of};
use crate::{Dialect, Result, SqlError, type_name};

/// With `is_typed`, the target gives the literal its exact type. Without, an exact number has only
/// its value.
pub(super) fn render(literal: &ScalarValue, to: Dialect, is_typed: bool) -> Result<Sql> {
    let value = Value::of_literal(literal)
        .ok_or_else(|| SqlError::new(format!("{literal:?} has no form in SQL")))?;
    let text = write(&value, &literal.data_type(), to, is_typed);
    Ok(Sql::new(if text.starts_with('-') { Precedence::Sign } else { Precedence::Atom }, text))
}

#[recursive]
fn write(value: &Value, data_type: &DataType, to: Dialect, is_typed: bool) -> String {
    let cast = |sql: &str| format!("CAST({sql} AS {})", type_name(data_type, to));
    let part = |value, index: usize| write(value, parts_of(data_type)[index], to, true);
    let (text, is_spark) = (to_text(value, data_type), to.is_spark_like());
    match (value, data_type) {
        (_, Null) => "NULL".into(),
        (Value::Null, _) => cast("NULL"),
        (Value::Bool(_), _) => text.to_uppercase(),
        (Value::Str(text), _) => quote_string(text, to),
        (Value::Bytes(bytes), _) if to == Dialect::DuckDb => {
            format!("from_hex('{}')", text::hex(bytes))
        }
        (Value::Bytes(bytes), _) => format!("X'{}'", text::hex(bytes)),
        (Value::Float(number), Float64) if number.is_finite() => {
            if text.contains('E') {
                text.into()
            } else {
                format!("{}E0", text.trim_end_matches(".0"))
            }
        }
        (Value::Float(_), _) => cast(&format!("'{text}'")),
        (Value::Decimal(units), Decimal128(_, scale)) => {
            let own_digits = units.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1;
            let own_type = decimal(own_digits.max((*scale).into()), (*scale).into());
            match own_digits.max((*scale).into()) {
                19.. if !is_spark => cast(&format!("'{text}'")),
                _ if !is_typed || (*scale > 0 && own_type == *data_type) => text.into(),
                _ => cast(&text),
            }
        }
        (_, Date32) => format!("DATE '{text}'"),
        (_, Timestamp(_, zone)) => match (to, zone) {
            (Dialect::DuckDb, Some(_)) => format!("TIMESTAMPTZ '{text}+00'"),
            (Dialect::Trino, _) => {
                cast(&format!("'{text}{}'", if zone.is_some() { " UTC" } else { "" }))
            }
            (Dialect::Spark | Dialect::Hive, None) => format!("TIMESTAMP_NTZ '{text}'"),
            _ => format!("TIMESTAMP '{text}'"),
        },
        (Value::Int(months), Interval(_)) => format!("INTERVAL '{months}' MONTH"),
        (Value::Int(micros), Duration(_)) if micros % DAY == 0 => {
            format!("INTERVAL '{}' DAY", micros / DAY)
        }
        (Value::Int(micros), Duration(_)) if to == Dialect::DuckDb => {
            format!("to_microseconds({micros})")
        }
        (Value::Int(micros), Duration(_)) => {
            let seconds = number::format_decimal((*micros).into(), 6);
            format!("INTERVAL '{}' SECOND", seconds.trim_end_matches('0').trim_end_matches('.'))
        }
        (Value::Int(number), _) => match (data_type, i32::try_from(*number)) {
            (Int32, Ok(i32::MIN)) if !is_spark => cast(&text),
            (Int32, _) | (Int64, Err(_)) => text.into(),
            _ if !is_typed => text.into(),
            _ => cast(&text),
        },
        (Value::List(items), List(_)) => {
            let array = array(items.iter().map(|item| part(item, 0)), to);
            if items.is_empty() && !parts_of(data_type)[0].is_null() { cast(&array) } else { array }
        }
        (Value::List(fields), _) => structure(
            &fields.iter().enumerate().map(|(index, field)| part(field, index)).collect_vec(),
            data_type,
            to,
        ),
        (Value::Map(entries), _) => {
            let (keys, values) = (
                entries.iter().map(|entry| part(&entry.0, 0)),
                entries.iter().map(|entry| part(&entry.1, 1)),
            );
            let map = if is_spark {
                format!("map({})", keys.interleave(values).join(", "))
            } else {
                format!("map({}, {})", array(keys, to), array(values, to))
            };
            if entries.is_empty() && !parts_of(data_type)[0].is_null() { cast(&map) } else { map }
        }
        (Value::Decimal(_), _) => text.into(),
    }
}

fn array(mut items: impl Iterator<Item = String>, to: Dialect) -> String {
    match to {
        Dialect::Spark | Dialect::Hive => format!("array({})", items.join(", ")),
        Dialect::DuckDb => format!("[{}]", items.join(", ")),
        Dialect::Trino => format!("ARRAY[{}]", items.join(", ")),
    }
}

/// A struct of this type from its fields' SQL.
pub(super) fn structure(values: &[String], data_type: &DataType, to: Dialect) -> String {
    let names = if let Struct(fields) = data_type { &fields[..] } else { &[] };
    let fields = |separator: &str| {
        names
            .iter()
            .zip(values)
            .map(|(field, value)| quote_string(field.name(), to) + separator + value)
            .join(", ")
    };
    match to {
        Dialect::Spark | Dialect::Hive => format!("named_struct({})", fields(", ")),
        Dialect::DuckDb => format!("{{{}}}", fields(": ")),
        Dialect::Trino => {
            format!("CAST(ROW({}) AS {})", values.join(", "), type_name(data_type, to))
        }
    }
}
