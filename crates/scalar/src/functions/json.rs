//! Nested values from JSON text, and back.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use atoll_types::variant::Tree;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use recursive::recursive;

use super::options::{Options, Use};
use super::{Entry, constant_str, def};
use crate::bind::parse_schema;
use crate::eval::cast::variant::variant_json;
use crate::eval::cast::{parse, to_text};
use crate::eval::{Args, Row, Value};
use crate::failure::{Outcome, fail};
use crate::text::calendar::SECOND;
use crate::text::json::{Json, NOT_FINITE, quote};
use crate::types::{self, STRING, VARIANT, parts_of};
use crate::{Result, Scalar, SqlError};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("from_json(string, string, map<string,string>?)")
            .typed(schema)
            .arrays(|args| {
                let options = Options::of(args, 2, Use::Reading)?;
                args.map_present(&|row| from_json(row, &options))
            })
            .safe_when(|args| {
                Options::bound(args, 2, Use::Reading).is_ok_and(|options| !options.fails_fast)
            }),
        def("to_json(any, map<string,string>?) -> string")
            .typed(|args| {
                Options::bound(args, 1, Use::Writing)
                    .and(has_json(&args[0].data_type()))
                    .map(|()| STRING)
            })
            .arrays(to_json)
            .safe(),
    ]
}

fn has_json(data_type: &DataType) -> Result<()> {
    if (!data_type.is_nested() && *data_type != VARIANT)
        || types::contains(data_type, types::is_interval)
    {
        return Err(SqlError::new(format!(
            "JSON is for variants, and for structs, arrays and maps without intervals, not {}",
            types::name(data_type)
        )));
    }
    Ok(())
}

fn schema(args: &[Scalar]) -> Result<DataType> {
    let data_type = parse_schema(&constant_str(&args[1], "the schema")?)?;
    Options::bound(args, 2, Use::Reading).and(has_json(&data_type))?;
    if types::contains(&data_type, |part| {
        types::entry_of(part).is_some_and(|(key, _)| *key != STRING)
    }) {
        return Err(SqlError::new("the keys of a map in JSON must be strings"));
    }
    Ok(data_type)
}

/// A struct that cannot be read has NULL in every field.
fn from_json<'a>(row: &Row<'a>, options: &Options) -> Outcome<Value<'a>> {
    let value = match (Json::parse_with_nan(row.str(0)), row.result) {
        _ if row.str(0).trim().is_empty() => return Ok(Value::Null),
        (Some(object @ Json::Object(_)), List(element))
            if matches!(element.data_type(), Struct(_)) =>
        {
            read(&Json::Array(vec![object]), row.result, options)
        }
        (Some(json), &VARIANT) => read(&json, row.result, options),
        (Some(Json::Null) | None, _) => None,
        (Some(json), _) => read(&json, row.result, options),
    };
    Ok(match (value, row.result) {
        (Some(value), _) => value,
        _ if options.fails_fast => {
            fail!("{} is not JSON of the type {}", row.show(0), types::name(row.result))
        }
        (None, Struct(fields)) => Value::List(vec![Value::Null; fields.len()]),
        (None, _) => Value::Null,
    })
}

/// The value, unless it does not fit the type. One that does not fit a struct's field makes just
/// that field NULL.
#[recursive]
fn read(json: &Json, to: &DataType, options: &Options) -> Option<Value<'static>> {
    let parsed = |text| parse(text, to).map(Value::into_owned);
    match (json, to) {
        (_, &VARIANT) => tree(json)?.encode().ok().map(Value::from),
        (Json::Null, _) => Some(Value::Null),
        (_, Utf8View) => Some(json.unquoted().into_owned().into()),
        (Json::Bool(value), Boolean) => Some((*value).into()),
        (Json::Number(text), Timestamp(_, Some(_))) => {
            text.parse::<i64>().ok()?.checked_mul(SECOND).map(Value::Int)
        }
        (Json::Number(text), _) if to.is_numeric() => parsed(text),
        (Json::Str(text), Float32 | Float64) if NOT_FINITE.contains(&&**text) => parsed(text),
        (Json::Str(text), Decimal128(..)) => {
            parse(&text.replace(',', ""), to).map(Value::into_owned)
        }
        (Json::Str(text), Date32 | Timestamp(..)) => options.read_time(text, to),
        (Json::Str(text), Binary) => STANDARD.decode(&**text).ok().map(Value::from),
        (Json::Array(items), List(element)) => {
            items.iter().map(|item| read(item, element.data_type(), options)).collect()
        }
        (Json::Object(entries), Map(..)) => {
            let entries = entries.iter().map(|(key, value)| {
                Some((key.to_string().into(), read(value, parts_of(to)[1], options)?))
            });
            entries.collect::<Option<_>>().map(Value::Map)
        }
        (Json::Object(entries), Struct(fields)) => {
            let values = fields.iter().map(|field| {
                let mut found =
                    entries.iter().rev().filter(|(key, _)| key == field.name()).peekable();
                let must_fit = options.fails_fast && found.peek().is_some();
                let value = found.find_map(|(_, value)| read(value, field.data_type(), options));
                (value.is_some() || !must_fit).then(|| Value::from(value))
            });
            values.collect()
        }
        _ => None,
    }
}

#[recursive]
fn tree<'a>(json: &Json<'a>) -> Option<Tree<'a>> {
    match json {
        Json::Null => Tree::from_json("null").ok(),
        Json::Bool(value) => Some(Tree::Plain((*value).into())),
        Json::Number(text) => Tree::from_json(text).ok(),
        Json::Str(text) => Some(Tree::Text(text.clone())),
        Json::Array(items) => items.iter().map(tree).collect::<Option<_>>().map(Tree::Array),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| Some((key.clone(), tree(value)?)));
            fields.collect::<Option<_>>().map(Tree::Object)
        }
    }
}

fn to_json(args: &Args) -> Outcome<ArrayRef> {
    let options = Options::of(args, 1, Use::Writing)?;
    args.map_present(&|row| Ok(write(row.value(0), row.data_type(0), &options).into()))
}

#[recursive]
fn write(value: &Value, data_type: &DataType, options: &Options) -> String {
    let parts = parts_of(data_type);
    match (value, data_type) {
        (Value::List(values), Struct(fields)) => {
            let present = fields
                .iter()
                .zip(values)
                .filter(|(_, value)| options.writes_nulls || !value.is_null());
            let mut fields = present.map(|(field, value)| {
                format!("{}:{}", quote(field.name()), write(value, field.data_type(), options))
            });
            format!("{{{}}}", fields.join(","))
        }
        (Value::List(items), _) => {
            format!("[{}]", items.iter().map(|item| write(item, parts[0], options)).join(","))
        }
        (Value::Map(entries), _) => {
            let entry = |(key, value): &(Value, Value)| {
                format!("{}:{}", quote(&key_text(key, parts[0])), write(value, parts[1], options))
            };
            format!("{{{}}}", entries.iter().map(entry).join(","))
        }
        (Value::Int(time), Date32 | Timestamp(..)) => quote(&options.write_time(*time, data_type)),
        (Value::Bytes(bytes), &VARIANT) => variant_json(bytes, options.zone),
        (Value::Bytes(bytes), _) => quote(&STANDARD.encode(bytes)),
        (Value::Float(number), _) if !number.is_finite() => quote(&to_text(value, data_type)),
        (Value::Str(text), _) => quote(text),
        _ => to_text(value, data_type).into_owned(),
    }
}

/// Spark writes a map's key as it holds it: a date is its number of days, and a struct a list of
/// its values.
#[recursive]
fn key_text(key: &Value, data_type: &DataType) -> String {
    match key {
        Value::List(items) => {
            let mut items = items
                .iter()
                .zip(parts_of(data_type).into_iter().cycle())
                .map(|(x, of)| key_text(x, of));
            format!("[{}]", items.join(","))
        }
        Value::Int(number) => number.to_string(),
        _ => to_text(key, data_type).into_owned(),
    }
}
