//! `CREATE FUNCTION name(parameters) RETURNS type RETURN body`.

use std::sync::Arc;

use arrow::datatypes::Field;
use atoll_ir::{Parameter, Returns, SqlError, TableName, UserFunction, is_built_in};
use itertools::Itertools;
use sqlparser::tokenizer::{Span, Token};

use crate::Result;
use crate::words::Words;

/// What a function may say of itself. Atoll sees all that in its body.
const TRAITS: [&str; 7] = [
    "LANGUAGE SQL",
    "DETERMINISTIC",
    "NOT DETERMINISTIC",
    "CONTAINS SQL",
    "READS SQL DATA",
    "CALLED ON NULL INPUT",
    "SQL SECURITY INVOKER",
];

/// A function's name, as [`TableName::of_function`] gives it.
pub(crate) fn name(words: &mut Words) -> Result<(TableName, Span)> {
    let (name, span) = words.table_name()?;
    if matches!(name.parts(), [only] if is_built_in(only)) {
        let error = SqlError::new(format!("`{name}` is the name of a built-in function")).at(span);
        return Err(error
            .with_help(format!("choose another, or put a schema before it, as in `util.{name}`")));
    }
    Ok((name.of_function(), span))
}

/// Parses what follows the name.
pub(crate) fn definition(words: &mut Words) -> Result<Arc<UserFunction>> {
    let opening = words.span();
    if words.sees("AS") {
        return Err(only_sql("a class").at(opening));
    }
    words.require_symbol(Token::LParen)?;
    let parameters =
        if words.sees_symbol(Token::RParen) { Vec::new() } else { words.separated(parameter)? };
    words.require_symbol(Token::RParen)?;
    if let Some(name) =
        parameters.iter().map(|own| own.field.name().to_lowercase()).duplicates().next()
    {
        return Err(SqlError::new(format!("two parameters are called `{name}`")).at(opening));
    }
    let returns = if words.take("RETURNS TABLE") {
        Returns::Rows(if words.sees_symbol(Token::LParen) {
            words.list(column)?
        } else {
            Vec::new()
        })
    } else {
        Returns::Value(words.take("RETURNS").then(|| words.field("")).transpose()?)
    };
    while TRAITS.iter().any(|phrase| words.take(phrase)) || comment(words)? {}
    if words.take("LANGUAGE") {
        return Err(only_sql(&words.identifier()?.value).at(opening));
    }
    words.require("RETURN")?;
    let body =
        if let Returns::Rows(_) = returns { words.query()? } else { words.query_or_value()? };
    Ok(UserFunction { parameters, returns, body, dialect: words.dialect() }.into())
}

fn only_sql(language: &str) -> SqlError {
    SqlError::new(format!("a function in {language} is not supported"))
        .with_help("write it in SQL, after RETURN")
}

fn parameter(words: &mut Words) -> Result<Parameter> {
    let field = column(words)?;
    let default = words.take("DEFAULT").then(|| words.query_or_value()).transpose()?;
    comment(words)?;
    Ok(Parameter { field, default })
}

fn column(words: &mut Words) -> Result<Field> {
    let name = words.identifier()?;
    let field = words.field(&name.value)?;
    comment(words).map(|_| field)
}

/// Passes over a comment, and says whether there was one.
fn comment(words: &mut Words) -> Result<bool> {
    words.take("COMMENT").then(|| words.string()).transpose().map(|text| text.is_some())
}
