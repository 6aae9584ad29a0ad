//! The statements that only tell of the warehouse: `SHOW`, `DESCRIBE` and `ANALYZE`.

use std::sync::Arc;

use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Token;

use super::{number, schema, target};
use crate::words::Words;
use crate::{Result, Target};

pub enum Show {
    /// Those in a catalog, or else at the top of the warehouse.
    Schemas(Option<Target>),
    Tables {
        schema: Option<Target>,
        extended: bool,
    },
    Columns {
        target: Target,
        extended: bool,
    },
    Query(Arc<ast::Query>),
    Detail(Target),
    History(Target, Option<usize>),
    Statistics(Target, Vec<Ident>),
}

/// None if the statement is of another kind.
pub(crate) fn parse(words: &mut Words) -> Result<Option<Show>> {
    Ok(Some(if words.take("SHOW") {
        show(words)?
    } else if words.take("DESCRIBE") || words.take("DESC") {
        describe(words)?
    } else if words.take("ANALYZE TABLE") {
        let table = target(words)?;
        words.require("COMPUTE STATISTICS")?;
        let _ = words.take("NOSCAN") || words.take("FOR ALL COLUMNS");
        Show::Statistics(table, if words.take("FOR COLUMNS") { words.names()? } else { Vec::new() })
    } else {
        return Ok(None);
    }))
}

fn show(words: &mut Words) -> Result<Show> {
    let within = |words: &mut Words| {
        (words.take("IN") || words.take("FROM")).then(|| schema(words)).transpose()
    };
    if words.take("SCHEMAS") || words.take("DATABASES") {
        Ok(Show::Schemas(within(words)?))
    } else if words.take("TABLES") {
        Ok(Show::Tables { extended: words.take("EXTENDED"), schema: within(words)? })
    } else {
        Err(words.expected_one_of(&["TABLES", "SCHEMAS"]))
    }
}

fn describe(words: &mut Words) -> Result<Show> {
    // A table may have the name of one of these words.
    let mut form = |word| {
        let start = words.position();
        let is_form = words.take(word) && !words.at_end() && !words.sees_symbol(Token::Period);
        if !is_form {
            words.rewind(start);
        }
        is_form
    };
    Ok(if form("HISTORY") {
        Show::History(target(words)?, words.take("LIMIT").then(|| number(words)).transpose()?)
    } else if form("DETAIL") {
        Show::Detail(target(words)?)
    } else if form("QUERY") {
        Show::Query(words.query()?)
    } else {
        form("TABLE");
        Show::Columns { extended: form("EXTENDED"), target: target(words)? }
    })
}
