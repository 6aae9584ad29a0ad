//! SQL text to sqlparser's syntax tree, with Spark's grammar.
//!
//! sqlparser supplies the tree, the token cursor and the flat clauses. The recursive ones
//! (expressions, queries and FROM) are parsed here, because its own have other precedences than
//! Spark's, and because they backtrack: that takes exponential time on nested input, and reports a
//! mistake in a subquery at the wrong place.

mod expr;
mod from;
mod grammar;
mod grouping;
mod hive;
mod interval;
mod lexer;
mod nesting;
mod pipe;
mod primary;
mod projection;
mod query;
mod schema;
#[cfg(test)]
mod tests;
mod trino;

use atoll_scalar::{Dialect, Result, SqlError};
use sqlparser::ast::Query;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token};

pub(crate) use pipe::{KEEPS_TABLES, NTH_COLUMN};
pub use schema::{Declaration, Schemas, parse_declarations, parse_schema};

type Parsed<T> = std::result::Result<T, ParserError>;

/// A parser at the start of `text`. Read queries from it with [`parse_query_from`], not with its
/// own method.
pub fn parser(text: &str, dialect: Dialect) -> Result<Parser<'static>> {
    let mut tokens = lexer::tokenize(text.strip_prefix('\u{feff}').unwrap_or(text), dialect)?;
    match dialect {
        Dialect::Trino => trino::respell(&mut tokens),
        Dialect::Hive => hive::respell(&mut tokens),
        Dialect::Spark | Dialect::DuckDb => {}
    }
    nesting::check_tokens(&tokens)?;
    Ok(Parser::new(&grammar::Grammar)
        .with_recursion_limit(usize::MAX)
        .with_tokens_with_locations(tokens))
}

/// Reads one query, and leaves the parser just after it.
pub fn parse_query_from(parser: &mut Parser) -> Result<Query> {
    let start = parser.peek_token_ref().span;
    let query = query::query(parser).map_err(syntax_error)?;
    nesting::check_tree(&query).map_err(|error| error.at(start))?;
    Ok(*query)
}

/// Parses a text that holds one query and, at most, closing semicolons.
pub fn parse_query(text: &str, dialect: Dialect) -> Result<Query> {
    let mut parser = parser(text, dialect)?;
    let query = parse_query_from(&mut parser)?;
    while parser.consume_token(&Token::SemiColon) {}
    match parser.peek_token_ref().token {
        Token::EOF => Ok(query),
        _ => expected(&parser, "the end of the query").map_err(syntax_error),
    }
}

/// Rewords an error of the parser, and takes its place out of its text.
pub fn syntax_error(error: ParserError) -> SqlError {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        return nesting::too_deep();
    };
    let (text, start) = split_location(&text).unwrap_or((&text, Location::empty()));
    let (message, width) =
        match text.strip_prefix("Expected: ").and_then(|rest| rest.split_once(", found: ")) {
            Some((wanted, "EOF")) => (format!("expected {wanted}, found the end of the text"), 0),
            Some((wanted, found)) => {
                let shown: String = found.chars().take_while(|c| *c != '\n').take(60).collect();
                (
                    format!("expected {wanted}, found `{}`", shown.trim_matches('`')),
                    shown.chars().count(),
                )
            }
            None => (text.to_owned(), 1),
        };
    let end = Location::new(start.line, start.column + width as u64);
    SqlError::new(format!("syntax error: {message}")).at(Span::new(start, end))
}

fn split_location(text: &str) -> Option<(&str, Location)> {
    let (message, place) = text.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((message, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

fn expected<T>(parser: &Parser, wanted: &str) -> Parsed<T> {
    parser.expected_ref(wanted, parser.peek_token_ref())
}

/// Whether the token `ahead` of the next one is one of these unquoted words.
fn word_is(parser: &Parser, ahead: usize, words: &[&str]) -> bool {
    matches!(&parser.peek_nth_token_ref(ahead).token,
        Token::Word(word) if word.quote_style.is_none() && words.iter().any(|w| word.value.eq_ignore_ascii_case(w)))
}

fn token_is(parser: &Parser, ahead: usize, token: &Token) -> bool {
    parser.peek_nth_token_ref(ahead).token == *token
}

/// Parses `( item, … )`.
fn list<'a, T>(
    parser: &mut Parser<'a>,
    item: impl FnMut(&mut Parser<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    parser.expect_token(&Token::LParen)?;
    let items = parser.parse_comma_separated(item)?;
    parser.expect_token(&Token::RParen)?;
    Ok(items)
}
