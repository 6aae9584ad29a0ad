//! `ALTER` and `COMMENT ON`.

use std::collections::BTreeMap;

use arrow::datatypes::Field;
use atoll_ir::{SqlError, TableName};
use sqlparser::ast::Ident;
use sqlparser::tokenizer::Token;

use super::define::require_not_generated;
use super::target;
use crate::model::column::column;
use crate::model::create;
use crate::words::Words;
use crate::{ColumnSpec, Command, Object, Result, Target};

pub enum Alteration {
    Add(ColumnSpec),
    Drop {
        column: Ident,
        if_exists: bool,
    },
    Column(Ident, ColumnChange),
    /// An empty one removes it.
    Comment(String),
    SetProperties(BTreeMap<String, String>),
    UnsetProperties(Vec<String>),
    ClusterBy(Vec<Ident>),
}

pub enum ColumnChange {
    Name(Ident),
    /// A field of the new type, with no name.
    Type(Field),
    NotNull(bool),
    Comment(String),
}

const ACTIONS: [&str; 8] = [
    "ADD COLUMN",
    "DROP COLUMN",
    "ALTER COLUMN",
    "RENAME COLUMN",
    "RENAME TO",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "CLUSTER BY",
];

/// Parses what follows `ALTER`.
pub(crate) fn alter(words: &mut Words) -> Result<Command> {
    Object::take(words)
        .ok_or_else(|| words.expected_one_of(&["TABLE", "VIEW", "MATERIALIZED VIEW"]))?;
    let altered = target(words)?;
    if words.take("RENAME TO") {
        let mut to = target(words)?;
        if let ([name], [schema @ .., _]) = (to.name.parts(), altered.name.parts()) {
            to.name = TableName::new(schema.iter().chain([name]));
        }
        return Ok(Command::Rename(altered, to));
    }
    let timings =
        ["ADD SCHEDULE", "ALTER SCHEDULE", "DROP SCHEDULE", "ADD TRIGGER", "ALTER TRIGGER"];
    if timings.iter().chain(&["SET TARGET_LAG"]).any(|phrase| words.sees(phrase)) {
        let error = SqlError::new("a schedule or a target lag cannot be altered by itself");
        return Err(error.at(words.span()).with_help(
            "edit the model's file, or repeat its statement as CREATE OR REFRESH; that rebuilds nothing",
        ));
    }
    let mut all = Vec::new();
    words.separated(|words| action(words, &mut all))?;
    Ok(Command::Alter(altered, all))
}

fn action(words: &mut Words, all: &mut Vec<Alteration>) -> Result<()> {
    let mut on_columns =
        |verb| words.take(&format!("{verb} COLUMNS")) || words.take(&format!("{verb} COLUMN"));
    if on_columns("ADD") {
        let columns = some(words, column)?;
        columns.iter().try_for_each(require_not_generated)?;
        all.extend(columns.into_iter().map(Alteration::Add));
    } else if on_columns("DROP") {
        let if_exists = words.take("IF EXISTS");
        all.extend(
            some(words, Words::identifier)?
                .into_iter()
                .map(|column| Alteration::Drop { column, if_exists }),
        );
        words.take("CASCADE");
    } else if words.take("RENAME COLUMN") {
        let column = words.identifier()?;
        words.require("TO")?;
        all.push(Alteration::Column(column, ColumnChange::Name(words.identifier()?)));
    } else if words.take("ALTER") || words.take("CHANGE") {
        words.take("COLUMN");
        all.push(Alteration::Column(words.identifier()?, column_change(words)?));
    } else if words.take("SET TBLPROPERTIES") {
        all.push(Alteration::SetProperties(words.list(create::property)?.into_iter().collect()));
    } else if words.take("UNSET TBLPROPERTIES") {
        words.take("IF EXISTS");
        all.push(Alteration::UnsetProperties(words.list(Words::setting)?));
    } else if words.take("CLUSTER BY") {
        all.push(Alteration::ClusterBy(if words.take("NONE") {
            Vec::new()
        } else {
            words.list(Words::identifier)?
        }));
    } else {
        return Err(words.expected_one_of(&ACTIONS));
    }
    Ok(())
}

/// A list in parentheses, or one without that lasts until the next action.
fn some<T>(words: &mut Words, item: fn(&mut Words) -> Result<T>) -> Result<Vec<T>> {
    if words.sees_symbol(Token::LParen) {
        return words.list(item);
    }
    let mut items = vec![item(words)?];
    loop {
        let comma = words.position();
        let more = ["ADD COLUMNS", "DROP COLUMNS", "CHANGE COLUMN"];
        if !words.symbol(Token::Comma)
            || ACTIONS.iter().chain(&more).any(|action| words.sees(action))
        {
            words.rewind(comma);
            return Ok(items);
        }
        items.push(item(words)?);
    }
}

fn column_change(words: &mut Words) -> Result<ColumnChange> {
    Ok(if words.take("TYPE") || words.take("SET DATA TYPE") {
        ColumnChange::Type(words.field("")?)
    } else if words.take("COMMENT") {
        ColumnChange::Comment(words.string()?)
    } else if words.take("SET NOT NULL") {
        ColumnChange::NotNull(true)
    } else if words.take("DROP NOT NULL") {
        ColumnChange::NotNull(false)
    } else {
        return Err(words.expected_one_of(&["TYPE", "COMMENT", "SET NOT NULL", "DROP NOT NULL"]));
    })
}

/// Parses what follows `COMMENT ON`.
pub(crate) fn comment(words: &mut Words) -> Result<Command> {
    let is_on_column = words.take("COLUMN");
    if !is_on_column {
        Object::take(words).ok_or_else(|| words.expected_one_of(&["TABLE", "VIEW", "COLUMN"]))?;
    }
    let named = target(words)?;
    words.require("IS")?;
    let text = if words.take("NULL") { String::new() } else { words.string()? };
    match named.name.parts() {
        _ if !is_on_column => Ok(Command::Alter(named, vec![Alteration::Comment(text)])),
        [table @ .., column] if !table.is_empty() => {
            let change = Alteration::Column(
                Ident::with_span(named.span, column),
                ColumnChange::Comment(text),
            );
            Ok(Command::Alter(Target { name: TableName::new(table), ..named }, vec![change]))
        }
        _ => Err(SqlError::new("name the column with its table: table.column").at(named.span)),
    }
}
