//! `CREATE` and `DROP` in `atoll sql`: schemas, tables, views, models and functions.

use std::sync::Arc;

use atoll_ir::{SqlError, UserFunction};
use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Span;

use super::{schema, target};
use crate::model::{create, streamed};
use crate::words::Words;
use crate::{Body, Clauses, ColumnSpec, Command, Namespace, Result, Target, function, plain};

/// What a name in the warehouse stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Table,
    View,
    Materialized,
    Streaming,
}

pub struct Create {
    pub if_exists: IfExists,
    pub table: Clauses,
    /// The path or URL after `LOCATION`.
    pub location: Option<Ident>,
    pub made: Made,
    /// That of the names in it.
    pub namespace: Namespace,
}

pub struct NewFunction {
    pub if_exists: IfExists,
    pub is_temporary: bool,
    pub function: Arc<UserFunction>,
    /// Where all that follows its name stands in the script.
    pub text: Span,
    pub namespace: Namespace,
}

/// What is done if the name is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Keep,
    Replace,
    Refresh,
}

pub enum Made {
    Table(Option<Arc<ast::Query>>),
    /// A materialized view or a streaming table. `text` is the whole statement.
    Model {
        body: Box<Body>,
        text: Span,
    },
    /// `text` is where the query stands in the script.
    View {
        query: Arc<ast::Query>,
        text: Span,
    },
    TemporaryView(Arc<ast::Query>),
}

impl Object {
    pub fn keywords(self) -> &'static str {
        match self {
            Self::Table => "TABLE",
            Self::View => "VIEW",
            Self::Materialized => "MATERIALIZED VIEW",
            Self::Streaming => "STREAMING TABLE",
        }
    }

    pub(crate) fn take(words: &mut Words) -> Option<Self> {
        [Self::Table, Self::View, Self::Materialized, Self::Streaming]
            .into_iter()
            .find(|object| words.take(object.keywords()))
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.keywords().to_lowercase())
    }
}

const OBJECTS: [&str; 6] =
    ["TABLE", "VIEW", "MATERIALIZED VIEW", "STREAMING TABLE", "FUNCTION", "SCHEMA"];

pub(crate) fn create(words: &mut Words) -> Result<Command> {
    let (first, namespace) = (words.span().start, words.namespace().clone());
    words.require("CREATE")?;
    if words.take("SCHEMA") || words.take("DATABASE") {
        let (if_not_exists, schema) = (words.take("IF NOT EXISTS"), schema(words)?);
        words.comment()?;
        return Ok(Command::CreateSchema { if_not_exists, schema });
    }
    let (opening, mut if_exists) = (words.span(), IfExists::Fail);
    if words.take("OR REPLACE") {
        if_exists = IfExists::Replace;
    } else if words.take("OR REFRESH") {
        if_exists = IfExists::Refresh;
    }
    let is_temporary = words.take("TEMPORARY") || words.take("TEMP");
    if words.take("FUNCTION") {
        let if_exists = if words.take("IF NOT EXISTS") { IfExists::Keep } else { if_exists };
        let (target, start) = (function_named(words, is_temporary)?, words.span().start);
        let (function, text) = (function::definition(words)?, Span::new(start, words.span().end));
        return Ok(Command::CreateFunction(
            target,
            NewFunction { if_exists, is_temporary, function, text, namespace },
        ));
    }
    let object = match Object::take(words) {
        Some(object) => object,
        None if words.sees("FLOW") => {
            return Err(words.expected_one_of(&OBJECTS).with_help("flows belong in model files"));
        }
        None => return Err(words.expected_one_of(&OBJECTS)),
    };
    if is_temporary && object != Object::View {
        let error = SqlError::new("only a view or a function can be temporary").at(opening);
        return Err(
            error.with_help("make it a TEMPORARY VIEW, or a table that is dropped afterwards")
        );
    }
    if if_exists == IfExists::Refresh && matches!(object, Object::Table | Object::View) {
        return Err(SqlError::new(
            "only a materialized view or a streaming table can be refreshed",
        )
        .at(opening)
        .with_help("use OR REPLACE"));
    }
    if words.take("IF NOT EXISTS") {
        if_exists = IfExists::Keep;
    }

    let (written, span) = words.written_name()?;
    let name = if is_temporary { plain(&written) } else { words.whole_name(&written) };
    let (target, mut table, mut location) =
        (Target { name, span, alias: None }, create::columns(words)?, None);
    loop {
        if object != Object::View && words.take("LOCATION") {
            location = Some(Ident::with_span(words.span(), words.string()?));
        } else if !create::clause(words, &mut table)? {
            break;
        }
    }
    let made = match object {
        Object::Table => {
            if let Some(expectation) = table.expectations.first() {
                return Err(SqlError::new("a plain table cannot have expectations")
                    .at(expectation.name.span));
            }
            table.columns.iter().try_for_each(require_not_generated)?;
            create::require_no_timing(&table, target.span)?;
            if table.policy.is_some() {
                return Err(
                    SqlError::new("only a materialized view has a refresh policy").at(target.span)
                );
            }
            Made::Table(words.take("AS").then(|| words.query()).transpose()?)
        }
        Object::Materialized | Object::Streaming => {
            let (table, query) = (table.clone(), words.require("AS").and_then(|()| words.query())?);
            let body = match object {
                Object::Streaming => {
                    streamed::body(target.name.clone(), span, table, query, &words.feeds)
                }
                _ => Body::Materialized { table, query },
            };
            Made::Model { body: body.into(), text: Span::new(first, words.span().end) }
        }
        Object::View => {
            create::require_only_names(&table, target.span)?;
            words.require("AS")?;
            let (start, query) = (words.span().start, words.query()?);
            let text = Span::new(start, words.span().end);
            if is_temporary { Made::TemporaryView(query) } else { Made::View { query, text } }
        }
    };
    Ok(Command::Create(target, Create { if_exists, table, location, made, namespace }))
}

/// For a column of a plain table, whose writers would have to generate it.
pub(super) fn require_not_generated(column: &ColumnSpec) -> Result<()> {
    if column.generated.is_some() {
        let error =
            SqlError::new("only a model can have a generated column, or one with a default");
        return Err(error.at(column.name.span));
    }
    Ok(())
}

/// Parses what follows `DROP`.
pub(crate) fn drop(words: &mut Words) -> Result<Command> {
    if words.take("FUNCTION") || words.take("TEMPORARY FUNCTION") {
        return Ok(Command::DropFunction {
            if_exists: words.take("IF EXISTS"),
            target: function_named(words, false)?,
        });
    }
    let object = match words.take("SCHEMA") || words.take("DATABASE") {
        true => None,
        false => Some(Object::take(words).ok_or_else(|| words.expected_one_of(&OBJECTS))?),
    };
    let if_exists = words.take("IF EXISTS");
    let target = if object.is_some() { target(words)? } else { schema(words)? };
    // A view looks its names up when it is read, so nothing depends on a table or a view, and
    // nothing goes with it.
    let cascade = !words.take("RESTRICT") && words.take("CASCADE");
    Ok(match object {
        Some(object) => Command::Drop { target, object, if_exists },
        None => Command::DropSchema { schema: target, if_exists, cascade },
    })
}

fn function_named(words: &mut Words, is_temporary: bool) -> Result<Target> {
    function::name(words, is_temporary).map(|(name, span)| Target { name, span, alias: None })
}
