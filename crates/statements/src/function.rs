//! `CREATE FUNCTION name(parameters) RETURNS type RETURN body`.

use std::sync::Arc;

use arrow::datatypes::Field;
use atoll_ir::{Parameter, Returns, SqlError, TableName, UserFunction, is_built_in};
use itertools::Itertools;
use sqlparser::tokenizer::{Span, Token};

use crate::words::Words;
use crate::{Result, plain};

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
pub(crate) fn name(words: &mut Words, is_temporary: bool) -> Result<(TableName, Span)> {
    let (name, span) = words.written_name()?;
    if matches!(name.parts(), [only] if is_built_in(only)) {
        let error = SqlError::new(format!("`{name}` is the name of a built-in function")).at(span);
        return Err(error
            .with_help(format!("choose another, or put a schema before it, as in `util.{name}`")));
    }
    let name = name.of_function();
    Ok((if is_temporary { plain(&name) } else { words.whole_name(&name) }, span))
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
    while TRAITS.iter().any(|phrase| words.take(phrase)) || words.comment()?.is_some() {}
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
    words.comment()?;
    Ok(Parameter { field, default })
}

fn column(words: &mut Words) -> Result<Field> {
    let name = words.identifier()?;
    let field = words.field(&name.value)?;
    words.comment().map(|_| field)
}
