//! JSON in strings.

use arrow::datatypes::DataType::{self, *};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use recursive::recursive;

use super::{Entry, constant_str, def};
use crate::bind::parse_schema;
use crate::eval::cast::{parse, to_text};
use crate::eval::{Row, Value};
use crate::failure::{Outcome, fail};
use crate::text::calendar::{DAY, SECOND};
use crate::text::datetime::{format_date, format_time};
use crate::text::json::{Json, NOT_FINITE, quote};
use crate::types::{self, STRING, parts_of};
use crate::{Result, Scalar, SqlError};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("get_json_object(string, string) -> string")
            .partial(get_json_object)
            .safe_when(|args| args[1].constant_str().is_some_and(|path| !path.contains('*')))
            .duckdb_with(|args| {
                let path = plain_path(&args[1].constant_str()?)?;
                // A null is text in an array, but NULL in an object.
                let is_element = path.ends_with(']');
                let value = if is_element {
                    "coalesce(json_extract_string($*), CAST(json_extract($*) AS VARCHAR))"
                } else {
                    "json_extract_string($*)"
                };
                Some(format!("CASE WHEN json_valid($1) THEN {value} END").replace("$*", &format!("$1, '{path}'")))
            })
            .trino_with(|args| {
                let path = args[1].constant_str()?;
                let json = "json_format(json_extract($1, $2))";
                let is_element = path.ends_with(']') && !path.ends_with("']");
                let other = if is_element { json.into() } else { format!("nullif({json}, 'null')") };
                // Trino stops reading at the value, and `json_extract_scalar` leaves a number as it
                // is written.
                let sql = format!(
                    "CASE WHEN TRY(json_parse($1)) IS NULL THEN NULL \
                     WHEN starts_with({json}, '\"') THEN json_extract_scalar($1, $2) ELSE {other} END"
                );
                Some(sql.replace("$2", &format!("'{}'", plain_path(&path)?)))
            }),
        def("_json_scalar(string, string) -> string")
            .typed(|args| match args[1].constant_str().as_deref().and_then(plain_path) {
                Some(path) if Some(&path) == args[1].constant_str().as_ref() => Ok(STRING),
                _ => Err(SqlError::new("the path of `json_extract_scalar` must be a constant such as '$.a.b[0]'")),
            })
            .total(|row| {
                let (json, path) = (Json::parse(row.str(0)), steps(row.str(1)).unwrap_or_default());
                match json.as_ref().and_then(|json| follow(json, &path)) {
                    Some(Json::Number(text)) => (*text).into(),
                    Some(value @ (Json::Bool(_) | Json::Str(_))) => value.unquoted().into(),
                    _ => Value::Null,
                }
            })
            .spark(
                "CASE WHEN schema_of_variant(try_variant_get(try_parse_json($1), $2, 'VARIANT')) \
                 NOT RLIKE '^(OBJECT|ARRAY|VOID)' THEN get_json_object($*) END",
            )
            .duckdb(
                "CASE WHEN json_valid($1) THEN \
                 CASE WHEN json_type($*) NOT IN ('OBJECT', 'ARRAY') THEN json_extract_string($*) END END",
            )
            .trino("json_extract_scalar($*)"),
        def("json_array_length(string) -> int").total(|row| match Json::parse(row.str(0)) {
            Some(Json::Array(items)) => items.len().into(),
            _ => Value::Null,
        })
        .duckdb("CASE WHEN json_valid($1) THEN CASE WHEN json_type($1) = 'ARRAY' THEN CAST(json_array_length($1) AS INTEGER) END END")
        .trino("TRY(json_array_length($1))"),
        def("json_object_keys(string) -> array<string>").total(|row| match Json::parse(row.str(0)) {
            Some(Json::Object(fields)) => fields.into_iter().map(|(key, _)| key).collect(),
            _ => Value::Null,
        }),
        def("from_json(string, string)").typed(schema).total(from_json),
        def("to_json(any) -> string")
            .typed(|args| has_json(&args[0].data_type()).map(|()| STRING))
            .total(|row| write(row.value(0), row.data_type(0)).into()),
    ]
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
    Each,
}

/// Reads a path such as `$.items[0]['unit price']`.
fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix("['") {
            quoted.split_once("']").map(|(key, after)| (Step::Key(key), after))?
        } else if let Some(subscript) = rest.strip_prefix('[') {
            let (index, after) = subscript.split_once(']')?;
            (if index == "*" { Step::Each } else { Step::Index(index.parse().ok()?) }, after)
        } else {
            let key = rest.strip_prefix('.')?;
            let (key, after) = key.split_at(key.find(['.', '[']).unwrap_or(key.len()));
            (Step::Key(Some(key).filter(|key| !key.is_empty())?), after)
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

/// The path as every target reads it, if its keys are words and it has no `[*]`.
fn plain_path(path: &str) -> Option<String> {
    let is_word =
        |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    steps(path)?.iter().try_fold(String::from("$"), |so_far, step| match step {
        Step::Key(key) if is_word(key) => Some(format!("{so_far}.{key}")),
        Step::Index(index) => Some(format!("{so_far}[{index}]")),
        _ => None,
    })
}

#[recursive]
fn follow<'j, 'a>(json: &'j Json<'a>, path: &[Step]) -> Option<&'j Json<'a>> {
    match (json, path) {
        (_, []) => Some(json),
        (Json::Array(items), [Step::Index(index), rest @ ..]) => follow(items.get(*index)?, rest),
        (Json::Object(fields), [Step::Key(wanted), rest @ ..]) => {
            let mut values =
                fields.iter().filter(|(key, value)| key == wanted && !matches!(value, Json::Null));
            values.find_map(|(_, value)| follow(value, rest))
        }
        _ => None,
    }
}

fn get_json_object<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    let (Some(json), Some(path)) = (Json::parse(row.str(0)), steps(row.str(1))) else {
        return Ok(Value::Null);
    };
    Ok(match path.split(|step| matches!(step, Step::Each)).collect_vec()[..] {
        [path] => follow(&json, path).map(Json::unquoted).into(),
        [to_array, within] => {
            let Some(Json::Array(items)) = follow(&json, to_array) else { return Ok(Value::Null) };
            match &items.iter().filter_map(|item| follow(item, within)).collect_vec()[..] {
                [] => Value::Null,
                [only] if !matches!(to_array.last(), Some(Step::Index(_))) => {
                    only.to_string().into()
                }
                found => format!("[{}]", found.iter().join(",")).into(),
            }
        }
        _ => fail!("the path {} has more than one [*], which is not supported", row.show(1)),
    })
}

fn has_json(data_type: &DataType) -> Result<()> {
    if !data_type.is_nested() || types::contains(data_type, types::is_interval) {
        return Err(SqlError::new(format!(
            "JSON is for structs, arrays and maps without intervals, not {}",
            types::name(data_type)
        )));
    }
    Ok(())
}

fn schema(args: &[Scalar]) -> Result<DataType> {
    let data_type = parse_schema(&constant_str(&args[1], "the schema")?)?;
    has_json(&data_type)?;
    if types::contains(&data_type, |part| {
        types::entry_of(part).is_some_and(|(key, _)| *key != STRING)
    }) {
        return Err(SqlError::new("the keys of a map in JSON must be strings"));
    }
    Ok(data_type)
}

/// A struct that cannot be read has NULL in every field.
fn from_json<'a>(row: &Row<'a>) -> Value<'a> {
    let value = match (Json::parse_with_nan(row.str(0)), row.result) {
        _ if row.str(0).trim().is_empty() => return Value::Null,
        (Some(object @ Json::Object(_)), List(element))
            if matches!(element.data_type(), Struct(_)) =>
        {
            read(&Json::Array(vec![object]), row.result)
        }
        (Some(Json::Null) | None, _) => None,
        (Some(json), _) => read(&json, row.result),
    };
    value.unwrap_or_else(|| {
        if let Struct(fields) = row.result {
            Value::List(vec![Value::Null; fields.len()])
        } else {
            Value::Null
        }
    })
}

/// The value, unless it does not fit the type. One that does not fit a struct's field makes just
/// that field NULL.
#[recursive]
fn read(json: &Json, to: &DataType) -> Option<Value<'static>> {
    let parsed = |text| parse(text, to).map(Value::into_owned);
    match (json, to) {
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
        (Json::Str(text), Date32 | Timestamp(..)) => parsed(text),
        (Json::Str(text), Binary) => STANDARD.decode(&**text).ok().map(Value::from),
        (Json::Array(items), List(element)) => {
            items.iter().map(|item| read(item, element.data_type())).collect()
        }
        (Json::Object(entries), Map(..)) => {
            let entries = entries
                .iter()
                .map(|(key, value)| Some((key.to_string().into(), read(value, parts_of(to)[1])?)));
            entries.collect::<Option<_>>().map(Value::Map)
        }
        (Json::Object(entries), Struct(fields)) => {
            let values = fields.iter().map(|field| {
                let mut found = entries.iter().rev().filter(|(key, _)| key == field.name());
                found.find_map(|(_, value)| read(value, field.data_type()))
            });
            Some(values.collect())
        }
        _ => None,
    }
}

#[recursive]
fn write(value: &Value, data_type: &DataType) -> String {
    let parts = parts_of(data_type);
    match (value, data_type) {
        (Value::List(values), Struct(fields)) => {
            let present = fields.iter().zip(values).filter(|(_, value)| !value.is_null());
            let mut fields = present.map(|(field, value)| {
                format!("{}:{}", quote(field.name()), write(value, field.data_type()))
            });
            format!("{{{}}}", fields.join(","))
        }
        (Value::List(items), _) => {
            format!("[{}]", items.iter().map(|item| write(item, parts[0])).join(","))
        }
        (Value::Map(entries), _) => {
            let entry = |(key, value): &(Value, Value)| {
                format!("{}:{}", quote(&key_text(key, parts[0])), write(value, parts[1]))
            };
            let mut entries = entries.iter().map(entry);
            format!("{{{}}}", entries.join(","))
        }
        (Value::Int(micros), Timestamp(_, zone)) => {
            let (date, time) = (format_date(micros.div_euclid(DAY)), micros.rem_euclid(DAY));
            let zone = if zone.is_some() { "Z" } else { "" };
            format!(
                "\"{date}T{}.{:03}{zone}\"",
                format_time(time - time % SECOND),
                time % SECOND / 1000
            )
        }
        (Value::Bytes(bytes), _) => quote(&STANDARD.encode(bytes)),
        (Value::Float(number), _) if !number.is_finite() => quote(&to_text(value, data_type)),
        (Value::Str(_), _) | (Value::Int(_), Date32) => quote(&to_text(value, data_type)),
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
