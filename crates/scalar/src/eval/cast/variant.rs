//! Values of other types from a VARIANT, and back.

use arrow::datatypes::DataType::{self, *};
use atoll_types::variant::{Tree, as_decimal, as_integer, view};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::DateTime;
use itertools::Itertools;
use parquet_variant::Variant;
use recursive::recursive;

use crate::eval::{Value, cast};
use crate::failure::{Failure, Outcome, fail};
use crate::text::calendar;
use crate::text::datetime::{Zone, format_offset, format_timestamp, parse_timestamp};
use crate::text::json::quote;
use crate::types::{self, MAX_PRECISION, STRING, TIMESTAMP_NTZ, VARIANT, parts_of};

/// A VARIANT as JSON, with its timestamps as they are in this zone.
pub fn variant_json(bytes: &[u8], zone: Zone) -> String {
    json(view(bytes), zone)
}

#[recursive]
fn json(variant: Variant, zone: Zone) -> String {
    match variant {
        Variant::List(items) => {
            format!("[{}]", items.iter().map(|item| json(item, zone)).join(","))
        }
        Variant::Object(fields) => {
            let mut fields =
                fields.iter().map(|(key, value)| format!("{}:{}", quote(key), json(value, zone)));
            format!("{{{}}}", fields.join(","))
        }
        other => match plain(other) {
            (Value::Int(utc), Timestamp(_, Some(_))) => {
                let ahead = zone.offset(utc).unwrap_or(0);
                quote(&(format_timestamp(utc.saturating_add(ahead)) + &format_offset(ahead)))
            }
            (Value::Bytes(bytes), _) => quote(&STANDARD.encode(bytes)),
            (value, data_type @ (Utf8View | Date32 | Timestamp(..))) => {
                quote(&cast::to_text(&value, &data_type))
            }
            (value, data_type) => cast::to_text(&value, &data_type).into_owned(),
        },
    }
}

/// A decimal's units and scale, without the zeros that end its fraction. Spark never shows those.
pub(crate) fn without_zeros((mut units, mut scale): (i128, u8)) -> (i128, i32) {
    while scale > 0 && units % 10 == 0 {
        (units, scale) = (units / 10, scale - 1);
    }
    (units, scale.into())
}

/// A variant that is neither an array nor an object, with its type.
fn plain<'a>(variant: Variant<'_, 'a>) -> (Value<'a>, DataType) {
    if let Some(number) = as_integer(&variant) {
        return (number.into(), Int64);
    }
    if let Some((units, scale)) = as_decimal(&variant).map(without_zeros) {
        return (Value::Decimal(units), types::decimal(MAX_PRECISION, scale));
    }
    match variant {
        Variant::BooleanTrue => (true.into(), Boolean),
        Variant::BooleanFalse => (false.into(), Boolean),
        Variant::Float(number) => (f64::from(number).into(), Float32),
        Variant::Double(number) => (number.into(), Float64),
        Variant::String(text) => (text.into(), STRING),
        Variant::ShortString(text) => (text.as_str().into(), STRING),
        Variant::Uuid(id) => (id.to_string().into(), STRING),
        Variant::Time(time) => (time.to_string().into(), STRING),
        Variant::Binary(bytes) => (bytes.into(), Binary),
        Variant::Date(date) => {
            ((date - DateTime::UNIX_EPOCH.date_naive()).num_days().into(), Date32)
        }
        Variant::TimestampMicros(time) | Variant::TimestampNanos(time) => {
            (time.timestamp_micros().into(), types::timestamp())
        }
        Variant::TimestampNtzMicros(time) | Variant::TimestampNtzNanos(time) => {
            (time.and_utc().timestamp_micros().into(), TIMESTAMP_NTZ)
        }
        _ => (Value::Null, Null),
    }
}

/// With `is_try`, each part that does not fit its type becomes NULL.
#[recursive]
pub(crate) fn from_variant(
    variant: Variant,
    to: &DataType,
    zone: Zone,
    is_try: bool,
) -> Outcome<Value<'static>> {
    let part = |variant: Variant, at: usize| from_variant(variant, parts_of(to)[at], zone, is_try);
    let converted = match (&variant, to) {
        (_, &VARIANT) => Some(Tree::of(variant.clone()).encode()?.into()),
        (Variant::Null, _) => Some(Value::Null),
        (Variant::List(_) | Variant::Object(_), Utf8View) => {
            Some(json(variant.clone(), zone).into())
        }
        (Variant::List(items), List(_)) => {
            Some(items.iter().map(|item| part(item, 0)).try_collect()?)
        }
        (Variant::Object(fields), Map(..)) => {
            let entries = fields
                .iter()
                .map(|(key, value)| Outcome::Ok((key.to_owned().into(), part(value, 1)?)));
            Some(Value::Map(entries.try_collect()?))
        }
        (Variant::Object(fields), Struct(wanted)) => {
            let values = wanted.iter().enumerate().map(|(at, field)| {
                fields.get(field.name()).map_or(Ok(Value::Null), |value| part(value, at))
            });
            Some(values.try_collect()?)
        }
        (Variant::List(_) | Variant::Object(_), _) => None,
        _ => convert(plain(variant.clone()), to, zone),
    };
    match converted {
        Some(value) => Ok(value),
        None if is_try => Ok(Value::Null),
        None => fail!(
            "cannot cast the variant {} to {}; `try_cast` and `try_variant_get` give NULL instead",
            cast::show(&json(variant, zone).into(), &VARIANT),
            types::name(to)
        ),
    }
}

fn convert((value, from): (Value, DataType), to: &DataType, zone: Zone) -> Option<Value<'static>> {
    let in_utc = |value: Value| cast::convert(&value, &from, to, false).ok().map(Value::into_owned);
    match (&from, to) {
        _ if !cast::exists(&from, to) => None,
        (Utf8View, Timestamp(_, Some(_))) => parse_timestamp(value.str(), zone).map(Value::Int),
        (Timestamp(_, Some(_)), Utf8View | Date32 | Timestamp(_, None)) => {
            in_utc(zone.to_local(value.int())?.into())
        }
        (Date32 | Timestamp(_, None), Timestamp(_, Some(_))) => {
            zone.to_utc(in_utc(value)?.int()).map(Value::Int)
        }
        _ => in_utc(value),
    }
}

#[recursive]
pub(crate) fn to_tree<'a>(value: &'a Value, data_type: &'a DataType) -> Outcome<Tree<'a>> {
    let part = |value, at: usize| to_tree(value, parts_of(data_type)[at]);
    let too_far = || Failure(format!("a VARIANT cannot hold {}", cast::show(value, data_type)));
    let time =
        |micros: Option<i64>| micros.and_then(DateTime::from_timestamp_micros).ok_or_else(too_far);
    Ok(match (value, data_type) {
        (Value::Null, _) => Tree::Plain(Variant::Null),
        (Value::Bool(value), _) => Tree::Plain((*value).into()),
        (Value::Int(days), Date32) => {
            Tree::Plain(time(calendar::at(*days, 0))?.date_naive().into())
        }
        (Value::Int(micros), Timestamp(_, Some(_))) => {
            Tree::Plain(Variant::TimestampMicros(time(Some(*micros))?))
        }
        (Value::Int(micros), Timestamp(..)) => {
            Tree::Plain(Variant::TimestampNtzMicros(time(Some(*micros))?.naive_utc()))
        }
        (Value::Int(number), _) => Tree::Plain((*number).into()),
        (Value::Float(number), Float32) => Tree::Plain((*number as f32).into()),
        (Value::Float(number), _) => Tree::Plain((*number).into()),
        (Value::Decimal(units), _) => {
            Tree::decimal(*units, types::scale_of(data_type) as u8).ok_or_else(too_far)?
        }
        (Value::Str(text), _) => Tree::Text((**text).into()),
        (Value::Bytes(bytes), &VARIANT) => Tree::of(view(bytes)),
        (Value::Bytes(bytes), _) => Tree::Plain(Variant::Binary(bytes)),
        (Value::List(values), Struct(fields)) => {
            let fields = fields.iter().zip(values).map(|(field, value)| {
                Outcome::Ok((field.name().into(), to_tree(value, field.data_type())?))
            });
            Tree::Object(fields.try_collect()?)
        }
        (Value::List(items), _) => {
            Tree::Array(items.iter().map(|item| part(item, 0)).try_collect()?)
        }
        (Value::Map(entries), _) => Tree::Object(
            entries
                .iter()
                .map(|(key, value)| Outcome::Ok((key.str().into(), part(value, 1)?)))
                .try_collect()?,
        ),
    })
}
