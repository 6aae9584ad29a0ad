//! One column of a column list, with its constraints.

use arrow::datatypes::{DataType, Field};
use atoll_ir::SqlError;
use sqlparser::ast::{Expr, Ident};
use sqlparser::tokenizer::Token;

use crate::Result;
use crate::words::Words;

#[derive(Clone)]
pub struct ColumnSpec {
    pub name: Ident,
    /// Its type, as a field that may be NULL and has no comment.
    pub typed: Option<Field>,
    pub not_null: bool,
    pub comment: Option<String>,
    pub generated: Option<Generated>,
}

/// Where a column's values come from if the query yields none.
#[derive(Clone)]
pub enum Generated {
    /// From the row's other columns. A query that yields the column must agree.
    Always(Box<Expr>),
    Default(Box<Expr>),
    Identity(Identity),
}

#[derive(Clone, Copy)]
pub struct Identity {
    pub start: i64,
    pub step: i64,
    /// Whether a query may not yield the column.
    pub always: bool,
}

pub(crate) fn column(words: &mut Words) -> Result<ColumnSpec> {
    let name = words.identifier()?;
    let mut column =
        ColumnSpec { name, typed: None, not_null: false, comment: None, generated: None };
    loop {
        if words.take("NOT NULL") {
            column.not_null = true;
        } else if let Some(comment) = words.comment()? {
            column.comment = Some(comment);
        } else if words.take("CONSTRAINT") {
            words.identifier()?;
            if !key(words)? {
                return Err(words.expected_one_of(&["PRIMARY KEY", "FOREIGN KEY", "REFERENCES"]));
            }
        } else if words.take("GENERATED") {
            column.generated = Some(generated(words, &column)?);
        } else if words.take("DEFAULT") {
            column.generated = Some(Generated::Default(words.expression()?.into()));
        } else if words.sees("MASK") {
            return Err(SqlError::new("a column mask is not supported").at(words.span()));
        } else if key(words)? {
        } else if column.typed.is_none() && words.sees_name() {
            column.typed = Some(words.field(&column.name.value)?);
        } else {
            return Ok(column);
        }
    }
}

/// Parses what follows `GENERATED`.
fn generated(words: &mut Words, column: &ColumnSpec) -> Result<Generated> {
    let always = !words.take("BY DEFAULT");
    words.require(if always { "ALWAYS AS" } else { "AS" })?;
    if always && !words.sees("IDENTITY") {
        return Ok(Generated::Always(words.enclosed(Words::expression)?.into()));
    }
    words.require("IDENTITY")?;
    let mut identity = Identity { start: 1, step: 1, always };
    if words.symbol(Token::LParen) {
        while !words.symbol(Token::RParen) {
            if words.take("START WITH") {
                identity.start = signed(words)?;
            } else if words.take("INCREMENT BY") {
                identity.step = signed(words)?;
            } else {
                return Err(words.expected_one_of(&["START WITH", "INCREMENT BY", "`)`"]));
            }
        }
    }
    let wrong = |message: &str| Err(SqlError::new(message).at(column.name.span));
    match column.typed.as_ref().map(Field::data_type) {
        _ if identity.step == 0 => wrong("an identity column cannot go up by 0"),
        Some(DataType::Int64) => Ok(Generated::Identity(identity)),
        _ => wrong("an identity column must be a BIGINT"),
    }
}

fn signed(words: &mut Words) -> Result<i64> {
    let sign = if words.symbol(Token::Minus) { -1 } else { 1 };
    Ok(sign * words.number::<i64>()?)
}

/// Passes over a primary or foreign key, if one is next. As in Databricks, keys inform readers and
/// are not checked.
pub(super) fn key(words: &mut Words) -> Result<bool> {
    const OPTIONS: [&str; 9] = [
        "RELY",
        "NORELY",
        "NOT ENFORCED",
        "DEFERRABLE",
        "INITIALLY DEFERRED",
        "ENABLE NOVALIDATE",
        "MATCH FULL",
        "ON UPDATE NO ACTION",
        "ON DELETE NO ACTION",
    ];
    let mut seen = false;
    loop {
        if words.take("REFERENCES") {
            words.table_name()?;
        } else if !(words.take("PRIMARY KEY") || words.take("FOREIGN KEY")) {
            return Ok(seen);
        }
        if words.sees_symbol(Token::LParen) {
            words.list(|words| words.identifier().map(|_| words.take("TIMESERIES")))?;
        }
        while OPTIONS.iter().any(|option| words.take(option)) {}
        seen = true;
    }
}
