//! `read_files`, its other spellings and `list_files`, and the options that say how files are read.

use std::sync::Arc;

use arrow::datatypes::{Field, Fields};
use atoll_ingest::Options;
use atoll_ir::{Dialect, SqlError};
use atoll_scalar::time_reader;
use sqlparser::tokenizer::Token;

use crate::words::Words;
use crate::{FeedKind, FileFeed, Result};

/// `read_files(path, name => value, …)`, or `cloud_files(path, format, map(name, value, …))`, which
/// always streams.
pub(crate) fn parse(words: &mut Words, streaming: bool) -> Result<Option<FeedKind>> {
    let (start, is_cloud, lists) =
        (words.position(), words.sees("cloud_files"), words.sees("list_files"));
    let names = ["read_files", "cloud_files", "list_files"];
    if !(names.iter().any(|name| words.take(name)) && words.symbol(Token::LParen)) {
        words.rewind(start);
        let by_path = by_path(words, streaming)?;
        if by_path.is_none() {
            words.rewind(start);
        }
        return Ok(by_path);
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
    Ok(Some(match FileFeed::kind(path, options, streaming || is_cloud) {
        FeedKind::Files(files) if lists => FeedKind::Listing(files),
        kind => kind,
    }))
}

/// ``parquet.`path` `` and its kin, with Spark's defaults: a CSV file has no header and no types.
fn by_path(words: &mut Words, streaming: bool) -> Result<Option<FeedKind>> {
    const READ: [&str; 3] = ["parquet", "json", "csv"];
    let mut formats = READ.into_iter().chain(["text", "orc", "avro", "binaryFile", "xml"]);
    let Some(format) = formats.find(|format| words.sees(format)) else { return Ok(None) };
    let Ok((name, span)) = words.written_name() else { return Ok(None) };
    // Any other name is that of a table in a schema.
    let [_, path] = name.parts() else { return Ok(None) };
    if !path.contains(['/', '.']) {
        return Ok(None);
    }
    if !READ.contains(&format) {
        let error = SqlError::new(format!("files of the format `{format}` are not supported"));
        return Err(error.at(span).with_help("Atoll reads Parquet, JSON and CSV"));
    }
    let mut options = Options::default();
    set(&mut options, "format", format, words.dialect())?;
    set(&mut options, "header", "false", words.dialect())?;
    options.infer_types = format != "csv";
    options.refuse_misfits();
    Ok(Some(FileFeed::kind(path.clone(), options, streaming)))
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
        "dateformat" => options.times.dates = Some(Arc::new(time_reader(value)?)),
        "timestampformat" | "timestampntzformat" => {
            options.times.timestamps = Some(Arc::new(time_reader(value)?))
        }
        _ => {
            let known =
                Options::names().chain(["schema", "schemaHints", "dateFormat", "timestampFormat"]);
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

/// `id INT, name STRING`. As in Spark, a file's columns may be NULL whatever this says of them.
pub fn columns(text: &str, dialect: Dialect) -> Result<Fields> {
    let mut words = Words::of_text(text, dialect)?;
    let fields = words.separated(|words| {
        let name = words.identifier()?.value;
        words.symbol(Token::Colon);
        let field = Field::new(name, words.field("")?.data_type().clone(), true);
        while words.take("NOT NULL") || words.comment()?.is_some() {}
        Ok(field)
    })?;
    words.end()?;
    Ok(fields.into())
}
