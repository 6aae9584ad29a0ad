//! `read_files` and `cloud_files`, and the options that say how files are read.

use arrow::datatypes::{Field, Fields};
use atoll_ingest::Options;
use atoll_ir::{Dialect, SqlError};
use sqlparser::tokenizer::Token;

use crate::words::Words;
use crate::{FeedKind, FileFeed, Result};

/// `read_files(path, name => value, …)`, or `cloud_files(path, format, map(name, value, …))`, which
/// always streams.
pub(crate) fn parse(words: &mut Words, streaming: bool) -> Result<Option<FeedKind>> {
    let (start, is_cloud) = (words.position(), words.sees("cloud_files"));
    if !((words.take("read_files") || words.take("cloud_files")) && words.symbol(Token::LParen)) {
        words.rewind(start);
        return Ok(None);
    }
    let (path, mut options) = (words.string()?, Options::default());
    options.infer_types = !is_cloud;
    while words.symbol(Token::Comma) {
        let span = words.span();
        if words.take("map") {
            words.list(|words| option(words, &mut options, Token::Comma))?;
        } else if let Ok(format) = words.string() {
            set(&mut options, "format", &format, words.dialect())
                .map_err(|error| error.at(span))?;
        } else {
            option(words, &mut options, Token::RArrow)?;
        }
    }
    words.require_symbol(Token::RParen)?;
    Ok(Some(FileFeed::kind(path, options, streaming || is_cloud)))
}

/// A name, then `between`, then a value.
pub(crate) fn option(words: &mut Words, options: &mut Options, between: Token) -> Result<()> {
    let (span, name) = (words.span(), words.setting()?);
    words.require_symbol(between)?;
    set(options, &name, &words.setting()?, words.dialect()).map_err(|error| error.at(span))
}

pub(crate) fn set(options: &mut Options, name: &str, value: &str, dialect: Dialect) -> Result<()> {
    let name = name
        .rsplit_once('.')
        .filter(|(prefix, _)| prefix.eq_ignore_ascii_case("cloudFiles"))
        .map_or(name, |p| p.1);
    let columns = || {
        columns(value, dialect).map_err(|error| {
            SqlError::new(format!("in `{name}`: {error}"))
                .with_help("write it as 'id INT, name STRING'")
        })
    };
    match name.to_lowercase().as_str() {
        "schema" => options.schema = Some(columns()?),
        "schemahints" => options.hints = columns()?,
        "dateformat" | "timestampformat" => {
            return Err(SqlError::new(format!("`{name}` is not supported")).with_help(
                "read the column as a STRING, and pass the format to to_date or to_timestamp",
            ));
        }
        _ => {
            let known = Options::names().chain(["schema", "schemaHints"]);
            let unknown = || {
                SqlError::new(format!("`{name}` is not an option for files"))
                    .suggesting(name, known)
            };
            let outcome = options.set(name, value).ok_or_else(unknown)?;
            outcome.map_err(|wanted| {
                SqlError::new(format!("`{name}` must be {wanted}, not '{value}'"))
            })?;
        }
    }
    Ok(())
}

/// `id INT, name STRING`
pub fn columns(text: &str, dialect: Dialect) -> Result<Fields> {
    let mut words = Words::of_text(text, dialect)?;
    let fields = words.separated(|words| {
        let name = words.identifier()?.value;
        words.symbol(Token::Colon);
        Ok(Field::new(name, words.field("")?.data_type().clone(), true))
    })?;
    words.end()?;
    Ok(fields.into())
}
