//! The type that would hold a value of JSON or a VARIANT.

use std::collections::BTreeMap;

use atoll_types::SqlType::{self, *};
use atoll_types::variant::{as_decimal, view};
use itertools::Itertools;
use parquet_variant::Variant as Held;
use recursive::recursive;

use super::options::{Options, Use};
use super::{Entry, def};
use crate::Dialect;
use crate::eval::cast::variant::without_zeros;
use crate::failure::fail;
use crate::text::json::Json;
use crate::text::number::parse_exact;
use crate::types::{MAX_PRECISION, STRING, spelled_in};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("schema_of_json(string, map<string,string>?) -> string")
            .typed(|args| Options::bound(args, 1, Use::Reading).map(|_| STRING))
            .arrays(|args| {
                let options = Options::of(args, 1, Use::Reading)?;
                args.map_present(&|row| {
                    let json = Json::parse_with_nan(row.str(0));
                    match json.map(|json| of_json(&json, &options)) {
                        Some(found @ Struct(_)) => {
                            Ok(spelled(&readable(found).unwrap_or(Struct(Vec::new())), "STRUCT")
                                .into())
                        }
                        Some(found) => {
                            Ok(spelled(&readable(found).unwrap_or(String), "STRUCT").into())
                        }
                        None if row.str(0).trim().is_empty() => Ok("STRING".into()),
                        None => fail!("{} is not JSON", row.show(0)),
                    }
                })
            }),
        def("schema_of_variant(variant) -> string")
            .total(|row| spelled(&of_variant(view(row.bytes(0))), "OBJECT").into()),
    ]
}

#[recursive]
fn of_json(json: &Json, options: &Options) -> SqlType {
    match json {
        Json::Null => Void,
        Json::Array(items) => array_of(items.iter().map(|item| of_json(item, options)), &String),
        Json::Object(fields) => struct_of(
            fields.iter().map(|(key, value)| (key.to_string(), of_json(value, options))),
            &String,
        ),
        Json::Bool(_) if !options.infers_strings => Boolean,
        Json::Number(text) if !options.infers_strings => {
            let is_exact = options.infers_decimals || !text.contains(['.', 'e', 'E']);
            match parse_exact(text).filter(|_| is_exact) {
                _ if text.parse::<i64>().is_ok() => BigInt,
                Some((units, scale @ 0..)) => {
                    units.to_i128().map_or(Double, |units| decimal_of(units, scale))
                }
                _ => Double,
            }
        }
        _ => String,
    }
}

#[recursive]
fn of_variant(variant: Held) -> SqlType {
    match variant {
        Held::Null => Void,
        Held::List(items) => array_of(items.iter().map(of_variant), &Variant),
        Held::Object(fields) => {
            struct_of(fields.iter().map(|(key, value)| (key.into(), of_variant(value))), &Variant)
        }
        Held::BooleanTrue | Held::BooleanFalse => Boolean,
        Held::Int8(_) | Held::Int16(_) | Held::Int32(_) | Held::Int64(_) => BigInt,
        Held::Float(_) => Float,
        Held::Double(_) => Double,
        Held::Date(_) => Date,
        Held::TimestampMicros(_) | Held::TimestampNanos(_) => Timestamp,
        Held::TimestampNtzMicros(_) | Held::TimestampNtzNanos(_) => TimestampNtz,
        Held::Binary(_) => Binary,
        other => as_decimal(&other)
            .map(without_zeros)
            .map_or(String, |(units, scale)| decimal_of(units, scale)),
    }
}

pub(super) fn decimal_of(units: i128, scale: i32) -> SqlType {
    decimal(units.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1, scale)
}

fn decimal(precision: i32, scale: i32) -> SqlType {
    match precision.max(scale) {
        precision @ ..=MAX_PRECISION => Decimal { precision: precision as u8, scale: scale as i8 },
        _ => Double,
    }
}

/// `anything` is the type for values that have no other in common.
fn array_of(items: impl Iterator<Item = SqlType>, anything: &SqlType) -> SqlType {
    Array(Box::new(items.fold(Void, |so_far, item| merged(so_far, item, anything))))
}

fn struct_of(
    fields: impl Iterator<Item = (std::string::String, SqlType)>,
    anything: &SqlType,
) -> SqlType {
    let mut sorted = BTreeMap::new();
    for (name, found) in fields {
        let known = sorted.remove(&name).unwrap_or(Void);
        sorted.insert(name, merged(known, found, anything));
    }
    Struct(sorted.into_iter().collect())
}

#[recursive]
fn merged(left: SqlType, right: SqlType, anything: &SqlType) -> SqlType {
    let digits = |number: &SqlType| match *number {
        BigInt => Some((20, 0)),
        Decimal { precision, scale } => {
            Some((i32::from(precision) - i32::from(scale), i32::from(scale)))
        }
        _ => None,
    };
    match (left, right) {
        (left, right) if left == right => left,
        (Void, other) | (other, Void) => other,
        (Array(left), Array(right)) => array_of([*left, *right].into_iter(), anything),
        (Struct(left), Struct(right)) => struct_of(left.into_iter().chain(right), anything),
        (Float, BigInt) | (BigInt, Float) => Float,
        (Double, BigInt | Float | Decimal { .. }) | (BigInt | Float | Decimal { .. }, Double) => {
            Double
        }
        (Timestamp, Date | TimestampNtz) | (Date | TimestampNtz, Timestamp) => Timestamp,
        (TimestampNtz, Date) | (Date, TimestampNtz) => TimestampNtz,
        (left, right) => match digits(&left).zip(digits(&right)) {
            Some((left, right)) => {
                decimal(left.0.max(right.0) + left.1.max(right.1), left.1.max(right.1))
            }
            None => anything.clone(),
        },
    }
}

/// With strings for nulls, and without the objects that have no fields.
#[recursive]
fn readable(found: SqlType) -> Option<SqlType> {
    match found {
        Void => Some(String),
        Array(element) => readable(*element).map(|element| Array(element.into())),
        Struct(fields) => {
            let fields = fields
                .into_iter()
                .filter_map(|(name, field)| Some((name, readable(field)?)))
                .collect_vec();
            (!fields.is_empty()).then_some(Struct(fields))
        }
        other => Some(other),
    }
}

#[recursive]
pub(super) fn spelled(found: &SqlType, object: &str) -> std::string::String {
    match found {
        Array(element) => format!("ARRAY<{}>", spelled(element, object)),
        Struct(fields) => {
            let field = |(name, field): &(std::string::String, SqlType)| {
                let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
                    && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
                let name =
                    if is_word { name.clone() } else { format!("`{}`", name.replace('`', "``")) };
                format!("{name}: {}", spelled(field, object))
            };
            format!("{object}<{}>", fields.iter().map(field).join(", "))
        }
        other => spelled_in(Dialect::Spark, other),
    }
}
