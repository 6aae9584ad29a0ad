//! `read_kafka(name => value, …)`.

use atoll_ir::SqlError;
use atoll_kafka::{Options, Piece};
use sqlparser::tokenizer::Token;

use crate::words::Words;
use crate::{FeedKind, Result};

pub(crate) fn parse(words: &mut Words, streaming: bool) -> Result<Option<FeedKind>> {
    let (start, span) = (words.position(), words.span());
    if !(words.take("read_kafka") && words.sees_symbol(Token::LParen)) {
        words.rewind(start);
        return Ok(None);
    }
    let mut options = Options::default();
    words.list(|words| option(words, &mut options))?;
    options.require_complete().map_err(|error| SqlError::new(error.to_string()).at(span))?;
    Ok(Some(FeedKind::Kafka { options: options.into(), streaming }))
}

fn option(words: &mut Words, options: &mut Options) -> Result<()> {
    if !words.sees_name() {
        return Err(words.expected("an option, such as subscribe => 'topic'"));
    }
    let (span, written) = (words.span(), words.setting()?);
    let name =
        Options::names().find(|name| name.eq_ignore_ascii_case(&written)).ok_or_else(|| {
            let error = SqlError::new(format!("`{written}` is not an option of read_kafka"));
            error.at(span).suggesting(&written, Options::names())
        })?;
    words.require_symbol(Token::RArrow)?;
    let value = joined(words, |words| match words.take("concat") {
        true => Ok(words.list(|words| joined(words, |words| Ok(vec![piece(words)?])))?.concat()),
        false => Ok(vec![piece(words)?]),
    })?;
    options.set(name, value).map_err(|error| SqlError::new(error.to_string()).at(span))
}

/// `part || part || …`
fn joined(
    words: &mut Words,
    part: impl Fn(&mut Words) -> Result<Vec<Piece>>,
) -> Result<Vec<Piece>> {
    let mut pieces = part(words)?;
    while words.symbol(Token::StringConcat) {
        pieces.extend(part(words)?);
    }
    Ok(pieces)
}

/// A literal, or `secret(scope, key)`.
fn piece(words: &mut Words) -> Result<Piece> {
    if words.take("secret") {
        return words.enclosed(|words| {
            let scope = words.string()?;
            words.require_symbol(Token::Comma)?;
            Ok(Piece::Secret { scope, key: words.string()? })
        });
    }
    if words.sees_name() && !words.sees("true") && !words.sees("false") {
        return Err(words.expected("a string, secret(scope, key) or a concat of those"));
    }
    words.setting().map(Piece::Text)
}
