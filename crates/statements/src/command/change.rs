//! The statements of `atoll sql` that change a table's rows.

use std::sync::Arc;

use atoll_ir::SqlError;
use sqlparser::ast::{self, Expr, Ident, TableFactor};
use sqlparser::tokenizer::Token;

use super::target;
use crate::words::{Words, feeds, files};
use crate::{Feed, FeedKind, FileFeed, Result, Select, Target};

pub enum Change {
    Insert(Insert),
    /// UPDATE or DELETE.
    Edit(Edit),
    Merge(Box<Merge>),
    Copy {
        query: Arc<ast::Query>,
        merge_schema: bool,
        force: bool,
    },
}

/// With neither `columns` nor `by_name`, columns match by position.
pub struct Insert {
    pub query: Arc<ast::Query>,
    pub columns: Vec<Ident>,
    pub by_name: bool,
    pub overwrite: bool,
    /// `REPLACE WHERE`: the rows that go in the same commit.
    pub replaces: Option<Expr>,
}

/// What is done to the rows that meet a condition.
pub struct Edit {
    pub condition: Option<Expr>,
    pub action: Action,
}

pub enum Action {
    Delete,
    /// Without assignments, `SET *` or `INSERT *`: every column from the source's of its name.
    Update(Option<Vec<(Ident, Expr)>>),
    Insert(Option<Vec<(Ident, Expr)>>),
}

pub struct Merge {
    pub source: TableFactor,
    pub on: Expr,
    pub clauses: Vec<(When, Edit)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

/// None if the statement is of another kind.
pub(crate) fn parse(words: &mut Words) -> Result<Option<(Target, Change)>> {
    Ok(Some(if words.take("INSERT") {
        insert(words)?
    } else if words.take("UPDATE") {
        let target = aliased(words, &["SET"])?;
        words.require("SET")?;
        let action = Action::Update(Some(words.separated(assignment)?));
        (target, Change::Edit(Edit { condition: condition(words, "WHERE")?, action }))
    } else if words.take("DELETE FROM") || words.take("TRUNCATE TABLE") {
        let target = aliased(words, &["WHERE"])?;
        (
            target,
            Change::Edit(Edit { condition: condition(words, "WHERE")?, action: Action::Delete }),
        )
    } else if words.take("MERGE INTO") {
        (aliased(words, &["USING"])?, Change::Merge(merge(words)?.into()))
    } else if words.take("COPY INTO") {
        (target(words)?, copy(words)?)
    } else {
        return Ok(None);
    }))
}

fn aliased(words: &mut Words, next: &[&str]) -> Result<Target> {
    let target = target(words)?;
    Ok(Target { alias: words.alias(next)?, ..target })
}

fn condition(words: &mut Words, opening: &str) -> Result<Option<Expr>> {
    words.take(opening).then(|| words.expression()).transpose()
}

/// A column of the target, which may be qualified by the target's name.
fn column(words: &mut Words) -> Result<Ident> {
    let mut name = words.identifier()?;
    while words.symbol(Token::Period) {
        let part = words.identifier()?;
        name =
            Ident::with_span(name.span.union(&part.span), format!("{}.{}", name.value, part.value));
    }
    Ok(name)
}

fn assignment(words: &mut Words) -> Result<(Ident, Expr)> {
    let name = column(words)?;
    words.require_symbol(Token::Eq)?;
    Ok((name, words.expression()?))
}

fn insert(words: &mut Words) -> Result<(Target, Change)> {
    let overwrite = words.take("OVERWRITE");
    if !(words.take("INTO") || overwrite) {
        return Err(words.expected_one_of(&["INTO", "OVERWRITE"]));
    }
    words.take("TABLE");
    let mut target = target(words)?;
    target.alias = words.take("AS").then(|| words.identifier()).transpose()?;
    if words.sees("PARTITION") {
        let error = SqlError::new("a partition is not named in an INSERT").at(words.span());
        return Err(error.with_help(
            "select its columns with the others; INSERT INTO … REPLACE WHERE overwrites some",
        ));
    }
    let start = words.position();
    let columns = words.list(Words::identifier).unwrap_or_else(|_| {
        words.rewind(start);
        Vec::new()
    });
    let by_name = columns.is_empty() && words.take("BY NAME");
    let replaces = if overwrite { None } else { condition(words, "REPLACE WHERE")? };
    Ok((
        target,
        Change::Insert(Insert { query: words.query()?, columns, by_name, overwrite, replaces }),
    ))
}

fn merge(words: &mut Words) -> Result<Merge> {
    words.require("USING")?;
    let source = words.relation(&["ON"])?;
    words.require("ON")?;
    let mut merge = Merge { source, on: words.expression()?, clauses: Vec::new() };
    while merge.clauses.is_empty() || !words.at_end() {
        let when = if words.take("WHEN MATCHED") {
            When::Matched
        } else if words.take("WHEN NOT MATCHED BY SOURCE") {
            When::NotMatchedBySource
        } else if words.take("WHEN NOT MATCHED BY TARGET") || words.take("WHEN NOT MATCHED") {
            When::NotMatched
        } else {
            return Err(words.expected_one_of(&["WHEN MATCHED", "WHEN NOT MATCHED"]));
        };
        let condition = condition(words, "AND")?;
        words.require("THEN")?;
        merge.clauses.push((when, Edit { condition, action: action(words, when)? }));
    }
    Ok(merge)
}

fn action(words: &mut Words, when: When) -> Result<Action> {
    if when == When::NotMatched {
        words.require("INSERT")?;
        if words.symbol(Token::Mul) {
            return Ok(Action::Insert(None));
        }
        let (names, span) = (words.list(column)?, words.span());
        words.require("VALUES")?;
        let values = words.list(Words::expression)?;
        if names.len() != values.len() {
            return Err(SqlError::new(format!(
                "{} columns are given {} values",
                names.len(),
                values.len()
            ))
            .at(span));
        }
        Ok(Action::Insert(Some(names.into_iter().zip(values).collect())))
    } else if words.take("DELETE") {
        Ok(Action::Delete)
    } else if !words.take("UPDATE SET") {
        Err(words.expected_one_of(&["UPDATE SET", "DELETE"]))
    } else if when == When::Matched && words.symbol(Token::Mul) {
        Ok(Action::Update(None))
    } else {
        Ok(Action::Update(Some(words.separated(assignment)?)))
    }
}

fn copy(words: &mut Words) -> Result<Change> {
    words.require("FROM")?;
    let (span, dialect) = (words.span(), words.dialect());
    let is_read_whole = !words.sees_symbol(Token::LParen);
    let mut query = Select::from(words.relation(&["FILEFORMAT"])?).query();
    feeds::name_feeds(&mut query, &words.feeds);
    let [Feed { kind: FeedKind::Files(files), .. }] = &words.feeds[..] else {
        return Err(SqlError::new(
            "COPY INTO reads one path: FROM 'path', or FROM (SELECT … FROM 'path')",
        )
        .at(span));
    };
    let (mut path, mut options, with_metadata) =
        (files.path.clone(), files.options.clone(), files.with_metadata);
    // A table that is loaded by hand has no place for rescued data, so what does not fit is an
    // error.
    options.refuse_misfits();
    let (mut merge_schema, mut force) = (false, false);
    while !words.at_end() {
        let span = words.span();
        if words.take("FILEFORMAT") {
            words.symbol(Token::Eq);
            files::set(&mut options, "format", &words.setting()?, dialect)
                .map_err(|error| error.at(span))?;
        } else if words.take("PATTERN") {
            words.symbol(Token::Eq);
            path = format!("{}/{}", path.trim_end_matches('/'), words.string()?);
        } else if words.take("FORMAT_OPTIONS") {
            words.list(|words| files::option(words, &mut options, Token::Eq))?;
        } else if words.take("COPY_OPTIONS") {
            words.list(|words| {
                let wrong = words.expected("'mergeSchema' or 'force'");
                let flag = match words.setting()?.to_lowercase().as_str() {
                    "mergeschema" => &mut merge_schema,
                    "force" => &mut force,
                    _ => return Err(wrong),
                };
                words.require_symbol(Token::Eq)?;
                words.setting().map(|value| *flag = value.eq_ignore_ascii_case("true"))
            })?;
        } else {
            return Err(words.expected_one_of(&[
                "FILEFORMAT",
                "PATTERN",
                "FORMAT_OPTIONS",
                "COPY_OPTIONS",
            ]));
        }
    }
    words.feeds[0].kind = FeedKind::Files(
        FileFeed { path, options, streaming: true, with_metadata, is_read_whole }.into(),
    );
    Ok(Change::Copy { query: query.into(), merge_schema, force })
}
