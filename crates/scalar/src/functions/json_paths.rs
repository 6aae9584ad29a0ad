//! Finding values in JSON text: `get_json_object`, and Databricks' paths such as `props:utm.source`.

use std::borrow::Cow;

use itertools::Itertools;
use recursive::recursive;
use sqlparser::ast::{self, Expr, JsonPathElem};

use super::{Entry, def};
use crate::eval::Value;
use crate::failure::{Outcome, fail};
use crate::text::json::Json;
use crate::types::{self, STRING, VARIANT};
use crate::{Result, Scalar, SqlError, apply};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("get_json_object(string, string) -> string")
            .arrays(|args| {
                let (texts, paths) = (args.texts(0), args.texts(1));
                args.to_optional_texts(|row| get_json_object(texts.at(row), paths.at(row)))
            })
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
        // Each step of the path is an argument: `.key`, `['key']`, `[0]` or `[*]`.
        def(":(string, string...) -> string")
            .total(|row| {
                let path = row.values().skip(1).map(Value::str).collect_vec();
                Json::parse(row.str(0)).and_then(|json| descend(json, &path)).map(|found| found.unquoted()).into()
            })
            .spark_with(|args| {
                let path: String = args[1..].iter().map(Scalar::constant_str).collect::<Option<_>>()?;
                let is_same = path.ends_with("']") && !path.contains(['.', '*', '?', '\\']);
                is_same.then(|| format!("get_json_object($1, concat('$', {}))", (2..=args.len()).map(|at| format!("${at}")).join(", ")))
            }),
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
    ]
}

pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
    Each,
}

/// Reads a path such as `$.items[0]['unit price']`.
fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    read_path(path, false)
}

pub(super) fn read_path(path: &str, takes_double_quotes: bool) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix("['") {
            quoted.split_once("']").map(|(key, after)| (Step::Key(key), after))?
        } else if let Some(quoted) = rest.strip_prefix("[\"").filter(|_| takes_double_quotes) {
            quoted.split_once("\"]").map(|(key, after)| (Step::Key(key), after))?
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

fn get_json_object<'a>(text: &'a str, path: &str) -> Outcome<Option<Cow<'a, str>>> {
    let (Some(json), Some(steps)) = (Json::parse(text), steps(path)) else { return Ok(None) };
    let mut parts = steps.split(|step| matches!(step, Step::Each));
    Ok(match (parts.next(), parts.next(), parts.next()) {
        (_, None, _) => follow(&json, &steps).map(Json::unquoted),
        (Some(to_array), Some(within), None) => {
            let Some(Json::Array(items)) = follow(&json, to_array) else { return Ok(None) };
            match &items.iter().filter_map(|item| follow(item, within)).collect_vec()[..] {
                [] => None,
                [only] if !matches!(to_array.last(), Some(Step::Index(_))) => {
                    Some(only.to_string().into())
                }
                found => Some(format!("[{}]", found.iter().join(",")).into()),
            }
        }
        _ => fail!("the path '{path}' has more than one [*], which is not supported"),
    })
}

/// `value:path`, on JSON text or a VARIANT.
pub(crate) fn json_path(value: Scalar, path: &ast::JsonPath) -> Result<Scalar> {
    let is_variant = value.data_type() == VARIANT;
    let written = |step: &JsonPathElem| match step {
        JsonPathElem::Dot { key, .. } if is_variant => Ok(format!("['{key}']")),
        JsonPathElem::Dot { key, .. } => Ok(format!(".{key}")),
        JsonPathElem::Bracket { key } | JsonPathElem::ColonBracket { key } => match key {
            Expr::Value(key) if let Some(key) = key.clone().into_string() => {
                Ok(format!("['{key}']"))
            }
            Expr::Value(_) => Ok(format!("[{key}]")),
            _ if is_variant => Err(SqlError::new("a path into a VARIANT cannot hold `[*]`")
                .with_help("use `variant_explode`")),
            _ => Ok("[*]".into()),
        },
    };
    let steps: Vec<String> = path.path.iter().map(written).try_collect()?;
    match value.data_type() {
        VARIANT => {
            apply("variant_get", vec![value, Scalar::string(format!("${}", steps.concat()))])
        }
        STRING => {
            apply(":", [value].into_iter().chain(steps.into_iter().map(Scalar::string)).collect())
        }
        other => Err(SqlError::new(format!(
            "a path after `:` needs JSON text or a VARIANT, not {}",
            types::name(&other)
        ))
        .with_help("the field of a struct is written with a dot")),
    }
}

/// A key after a dot is matched whatever its letter case, though one of the same case comes first.
/// A null counts as absent.
#[recursive]
fn descend<'a>(json: Json<'a>, path: &[&str]) -> Option<Json<'a>> {
    let Some((step, rest)) = path.split_first() else {
        return (!matches!(json, Json::Null)).then_some(json);
    };
    let within = match json {
        Json::Object(mut fields) => {
            let key =
                step.strip_prefix('.').or_else(|| step.strip_prefix("['")?.strip_suffix("']"))?;
            let small = |key: &str| key.chars().flat_map(char::to_lowercase).collect_vec();
            let alike = || {
                fields.iter().position(|(own, _)| step.starts_with('.') && small(own) == small(key))
            };
            let at = fields.iter().position(|(own, _)| own == key).or_else(alike)?;
            fields.swap_remove(at).1
        }
        Json::Array(items) if *step == "[*]" => {
            let spread = |item| match descend(item, rest) {
                Some(Json::Array(nested)) if rest.first() == Some(&"[*]") => nested,
                found => vec![found.unwrap_or(Json::Null)],
            };
            return Some(Json::Array(items.into_iter().flat_map(spread).collect()));
        }
        Json::Array(items) => {
            items.into_iter().nth(step.strip_prefix('[')?.strip_suffix(']')?.parse().ok()?)?
        }
        _ => return None,
    };
    descend(within, rest)
}
