//! `SET` and `USE`, which hold for the statements that follow them.

use atoll_ir::SqlError;
use atoll_types::datetime::Zone;
use sqlparser::tokenizer::Token;

use crate::words::Words;
use crate::{Namespace, Result};

/// Spark's name for it.
pub const TIME_ZONE_SETTING: &str = "spark.sql.session.timeZone";

/// What Atoll always does, so that asking for it needs no warning.
const AS_IT_IS: [(&str, &str); 2] =
    [("spark.sql.ansi.enabled", "true"), ("spark.sql.caseSensitive", "false")];

pub enum Setting {
    /// None stands for the project's own zone.
    TimeZone(Option<Zone>),
    Namespace(Namespace),
    /// It means nothing to Atoll, but may be a variable of the file's template.
    Other(String),
    Nothing,
}

/// None if the statement is of another kind.
pub(crate) fn parse(words: &mut Words) -> Result<Option<Setting>> {
    Ok(Some(if words.take("USE CATALOG") || words.take("SET CATALOG") {
        Setting::Namespace(Namespace::new(Some(words.setting()?), None))
    } else if words.take("USE") {
        Setting::Namespace(schema(words)?)
    } else if words.take("SET") {
        set(words)?
    } else {
        return Ok(None);
    }))
}

fn schema(words: &mut Words) -> Result<Namespace> {
    let _ = words.take("SCHEMA") || words.take("DATABASE") || words.take("NAMESPACE");
    let (name, span) = words.written_name()?;
    match name.parts() {
        [schema] => Ok(words.namespace().with_schema(schema.clone())),
        [catalog, schema] => Ok(Namespace::new(Some(catalog.clone()), Some(schema.clone()))),
        _ => Err(SqlError::new(format!("`{name}` is not the name of a schema")).at(span)),
    }
}

fn set(words: &mut Words) -> Result<Setting> {
    let mut name = match words.take("TIME ZONE") || words.take("TIMEZONE") {
        true => TIME_ZONE_SETTING.into(),
        false => words.setting()?,
    };
    while words.symbol(Token::Minus) {
        name = format!("{name}-{}", words.setting()?);
    }
    // Without a value, Spark only shows the setting.
    if words.at_end() {
        return Ok(Setting::Nothing);
    }
    let is_time_zone = name.eq_ignore_ascii_case(TIME_ZONE_SETTING);
    if !words.symbol(Token::Eq) && !is_time_zone {
        return Err(words.expected("`=`"));
    }
    let (span, value) = (words.span(), words.setting()?);
    let value = value.trim_matches(['\'', '"']);
    let is_as_it_is = |(known, own): &(&str, &str)| {
        known.eq_ignore_ascii_case(&name) && own.eq_ignore_ascii_case(value)
    };
    Ok(if is_time_zone {
        let named =
            (!value.eq_ignore_ascii_case("LOCAL")).then(|| atoll_scalar::time_zone_named(value));
        Setting::TimeZone(named.transpose().map_err(|error| error.at(span))?)
    } else if AS_IT_IS.iter().any(is_as_it_is) {
        Setting::Nothing
    } else {
        Setting::Other(name)
    })
}
