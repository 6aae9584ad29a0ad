//! The statements that only tell of the warehouse: `SHOW`, `DESCRIBE` and `ANALYZE`.

use std::sync::Arc;

use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Token;

use super::{schema, target};
use crate::words::Words;
use crate::{Result, Target};

pub enum Show {
    /// Those in a catalog, or else at the top of the warehouse. `like` is a pattern, in which `*`
    /// is any text and `|` parts alternatives.
    Schemas {
        catalog: Option<Target>,
        like: Option<String>,
    },
    Tables {
        schema: Option<Target>,
        like: Option<String>,
        form: TableList,
    },
    Properties(Target),
    Columns {
        target: Target,
        extended: bool,
    },
    Query(Arc<ast::Query>),
    Detail(Target),
    History(Target, Option<usize>),
    Statistics(Target, Vec<Ident>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum TableList {
    Names,
    Views,
    /// `SHOW TABLES EXTENDED`
    Details,
    /// `SHOW TABLE EXTENDED`, in Spark's columns.
    Information,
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
    let within = |words: &mut Words| words.take("IN") || words.take("FROM");
    let like = |words: &mut Words| {
        (words.take("LIKE") || !words.at_end()).then(|| words.string()).transpose()
    };
    let lists = [
        ("TABLES EXTENDED", TableList::Details),
        ("TABLE EXTENDED", TableList::Information),
        ("TABLES", TableList::Names),
        ("VIEWS", TableList::Views),
    ];
    if words.take("SCHEMAS") || words.take("DATABASES") {
        let named = within(words).then(|| words.written_name()).transpose()?;
        let named = named.or_else(|| Some((words.namespace().catalog()?, words.span())));
        let catalog = named.map(|(name, span)| Target { name, span, alias: None });
        Ok(Show::Schemas { catalog, like: like(words)? })
    } else if let Some((_, form)) = lists.into_iter().find(|(phrase, _)| words.take(phrase)) {
        let schema = within(words).then(|| schema(words)).transpose()?;
        Ok(Show::Tables { schema, like: like(words)?, form })
    } else if words.take("COLUMNS IN") || words.take("COLUMNS FROM") {
        Ok(Show::Columns { target: target(words)?, extended: false })
    } else if words.take("TBLPROPERTIES") {
        Ok(Show::Properties(target(words)?))
    } else {
        Err(words.expected_one_of(&["TABLES", "VIEWS", "SCHEMAS", "COLUMNS IN", "TBLPROPERTIES"]))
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
        Show::History(target(words)?, words.take("LIMIT").then(|| words.number()).transpose()?)
    } else if form("DETAIL") {
        Show::Detail(target(words)?)
    } else if form("QUERY") {
        Show::Query(words.query()?)
    } else {
        form("TABLE");
        Show::Columns { extended: form("EXTENDED"), target: target(words)? }
    })
}
