//! `CREATE MATERIALIZED VIEW` and `CREATE TEMPORARY VIEW`, with their older spellings.

use atoll_engine::Policy;
use atoll_ir::SqlError;
use sqlparser::tokenizer::Token;

use super::{Body, Clauses, ColumnSpec, Result, Statement, Words};

const CLAUSES: [&str; 6] = ["COMMENT", "PARTITIONED BY", "CLUSTER BY", "TBLPROPERTIES", "REFRESH POLICY", "AS"];

/// Parses what follows `CREATE`. The name goes into `statement` as soon as it is known.
pub(super) fn parse(words: &mut Words, statement: &mut Statement) -> Result<Body> {
    let _ = words.take("OR REFRESH") || words.take("OR REPLACE");
    let _ = words.take("TEMPORARY") || words.take("TEMP") || words.take("PRIVATE");
    let stored = words.take("MATERIALIZED VIEW") || words.take("LIVE TABLE");
    if !(stored || words.take("VIEW") || words.take("LIVE VIEW")) {
        return Err(words.expected_one_of(&["MATERIALIZED VIEW", "TEMPORARY VIEW"]));
    }
    words.take("IF NOT EXISTS");
    let (name, span) = words.table_name()?;
    (statement.name, statement.span) = (Some(name), span);

    let table = clauses(words)?;
    if !words.take("AS") {
        return Err(words.expected_one_of(&CLAUSES));
    }
    let query = words.query()?;
    if stored {
        return Ok(Body::Materialized { table, query });
    }
    let typed = table.columns.iter().filter(|column| column.data_type.is_some() || column.not_null);
    if let Some(name) = typed.map(|column| &column.name).chain(&table.partition_by).chain(&table.cluster_by).next() {
        let error = SqlError::new("a temporary view stores nothing, so its columns have no types or layout to declare");
        return Err(error.at(name.span).with_help("make it a MATERIALIZED VIEW, or give names alone"));
    }
    Ok(Body::View { columns: table.columns.into_iter().map(|column| column.name.value).collect(), query })
}

fn clauses(words: &mut Words) -> Result<Clauses> {
    let mut table = Clauses::default();
    if words.sees_symbol(Token::LParen) {
        words.list(|words| element(words, &mut table))?;
    }
    loop {
        if words.take("COMMENT") {
            table.properties.insert("comment".into(), words.string()?);
        } else if words.take("PARTITIONED BY") {
            table.partition_by.extend(words.list(Words::identifier)?);
        } else if words.take("CLUSTER BY") {
            // With AUTO, as with no clause, rows are sorted by the key that refreshes look them up by.
            if !(words.take("AUTO") || words.take("NONE")) {
                table.cluster_by.extend(words.list(Words::identifier)?);
            }
        } else if words.take("TBLPROPERTIES") {
            table.properties.extend(words.list(property)?);
        } else if words.take("REFRESH POLICY") {
            table.policy = Some(policy(words)?);
        } else if words.take("USING") {
            words.require("DELTA")?;
        } else {
            return Ok(table);
        }
    }
}

/// A column or a constraint.
fn element(words: &mut Words, table: &mut Clauses) -> Result<()> {
    if words.take("CONSTRAINT") {
        words.identifier()?;
        return if key(words)? { Ok(()) } else { Err(words.expected_one_of(&["PRIMARY KEY", "FOREIGN KEY"])) };
    }
    if key(words)? {
        return Ok(());
    }
    let mut column = ColumnSpec { name: words.identifier()?, data_type: None, not_null: false };
    loop {
        if words.take("NOT NULL") {
            column.not_null = true;
        } else if words.take("COMMENT") {
            words.string()?;
        } else if key(words)? {
        } else if column.data_type.is_none() && !words.sees_symbol(Token::Comma) && !words.sees_symbol(Token::RParen) {
            column.data_type = Some(words.data_type()?);
        } else {
            table.columns.push(column);
            return Ok(());
        }
    }
}

/// Passes over a primary or foreign key, if one is next. As in Databricks, keys inform readers and are not checked.
fn key(words: &mut Words) -> Result<bool> {
    let mut seen = false;
    loop {
        if words.take("REFERENCES") {
            words.table_name()?;
        } else if !(words.take("PRIMARY KEY") || words.take("FOREIGN KEY")) {
            return Ok(seen);
        }
        if words.sees_symbol(Token::LParen) {
            words.list(Words::identifier)?;
        }
        while words.take("RELY") || words.take("NORELY") || words.take("NOT ENFORCED") {}
        seen = true;
    }
}

fn property(words: &mut Words) -> Result<(String, String)> {
    let key = words.setting()?;
    words.symbol(Token::Eq);
    Ok((key, words.setting()?))
}

fn policy(words: &mut Words) -> Result<Policy> {
    let policies = [
        ("AUTO", Policy::Auto),
        ("INCREMENTAL STRICT", Policy::IncrementalStrict),
        ("INCREMENTAL", Policy::Incremental),
        ("FULL", Policy::Full),
    ];
    let names = policies.each_ref().map(|(name, _)| *name);
    let found = policies.into_iter().find(|(name, _)| words.take(name));
    found.map(|(_, policy)| policy).ok_or_else(|| words.expected_one_of(&names))
}
