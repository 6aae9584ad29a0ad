//! `CREATE` in a model file: materialized views, streaming tables and temporary views, with their
//! older spellings.

use atoll_incremental::Policy;
use atoll_ir::SqlError;
use sqlparser::ast::Ident;
use sqlparser::tokenizer::{Span, Token};

use crate::model::column::{column, key};
use crate::model::{flow, streamed, timing};
use crate::words::Words;
use crate::{
    Body, COMMENT, Clauses, Expectation, Feed, Heading, Result, Violation, function, plain,
};

const CLAUSES: [&str; 9] = [
    "COMMENT",
    "PARTITIONED BY",
    "CLUSTER BY",
    "TBLPROPERTIES",
    "REFRESH POLICY",
    "SCHEDULE",
    "TRIGGER ON UPDATE",
    "TARGET_LAG",
    "AS",
];

/// Parses what follows `CREATE`. The name goes into `heading` as soon as it is known.
pub(crate) fn parse(words: &mut Words, heading: &mut Heading) -> Result<Body> {
    let _ = words.take("OR REFRESH") || words.take("OR REPLACE");
    if words.take("FLOW") {
        return flow::create(words, heading);
    }
    let is_temporary = words.take("TEMPORARY") || words.take("TEMP") || words.take("PRIVATE");
    if words.take("FUNCTION") {
        words.take("IF NOT EXISTS");
        let (name, span) = function::name(words, is_temporary)?;
        *heading = Heading { name: Some(name), span, is_temporary };
        return function::definition(words).map(Body::Function);
    }
    let mut any = |phrases: &[&str]| phrases.iter().any(|phrase| words.take(phrase));
    let streaming = any(&["STREAMING TABLE", "STREAMING LIVE TABLE", "INCREMENTAL LIVE TABLE"]);
    let stored = streaming || any(&["MATERIALIZED VIEW", "LIVE TABLE"]);
    let is_live = !stored && any(&["LIVE VIEW", "STREAMING VIEW", "STREAMING LIVE VIEW"]);
    if !(stored || is_live || any(&["VIEW"])) {
        return Err(words.expected_one_of(&[
            "MATERIALIZED VIEW",
            "STREAMING TABLE",
            "TEMPORARY VIEW",
            "FUNCTION",
            "FLOW",
        ]));
    }
    words.take("IF NOT EXISTS");
    let (written, span) = words.written_name()?;
    let name = words.whole_name(&written);
    *heading = Heading { name: Some(name.clone()), span, is_temporary: false };

    let mut table = columns(words)?;
    while clause(words, &mut table)? {}
    if streaming && words.at_end() {
        return Ok(Body::Streaming { table: Some(table), flows: Vec::new() });
    }
    if streaming && words.take("FLOW") {
        let flows = vec![flow::inline(words, name, span)?];
        return Ok(Body::Streaming { table: Some(table), flows });
    }
    if !words.take("AS") {
        return Err(words.expected_one_of(&CLAUSES));
    }
    let query = words.query()?;
    // Only a table is refreshed, and so has rows to count against its expectations.
    let is_checked_view = !stored && !table.expectations.is_empty();
    if streaming || (is_checked_view && words.feeds.iter().any(Feed::is_stream)) {
        return Ok(streamed::body(name, span, table, query, &words.feeds));
    }
    if stored || is_checked_view {
        return Ok(Body::Materialized { table, query });
    }
    if is_temporary || is_live {
        *heading = Heading { name: Some(plain(&written)), span, is_temporary: true };
    }
    require_only_names(&table, heading.span)?;
    Ok(Body::View { columns: table.column_names(), query, dialect: words.dialect() })
}

/// Refuses in a view what only a table can have.
pub(crate) fn require_only_names(view: &Clauses, name: Span) -> Result<()> {
    if let Some(expectation) = view.expectations.first() {
        let error = SqlError::new("a view is never refreshed, so it cannot have expectations");
        return Err(error
            .at(expectation.name.span)
            .with_help("put them on the table that reads it"));
    }
    require_no_timing(view, name)?;
    let typed = view
        .columns
        .iter()
        .filter(|column| column.typed.is_some() || column.not_null || column.generated.is_some());
    let mut declared =
        typed.map(|column| &column.name).chain(&view.partition_by).chain(&view.cluster_by);
    if let Some(span) = declared.next().map(|column| column.span).or(view.policy.map(|_| name)) {
        let error = SqlError::new(
            "a view stores nothing, so it has no types, layout or refresh policy to declare",
        );
        return Err(error.at(span).with_help("make it a MATERIALIZED VIEW, or give names alone"));
    }
    Ok(())
}

pub(crate) fn require_no_timing(table: &Clauses, name: Span) -> Result<()> {
    let error = "only a materialized view or a streaming table has a schedule or a target lag";
    table.timing.as_ref().map_or(Ok(()), |_| Err(SqlError::new(error).at(name)))
}

/// The list of columns and constraints, if there is one.
pub(crate) fn columns(words: &mut Words) -> Result<Clauses> {
    let mut table = Clauses::default();
    if words.sees_symbol(Token::LParen) {
        words.list(|words| element(words, &mut table))?;
    }
    Ok(table)
}

/// Takes one clause, and says whether there was one.
pub(crate) fn clause(words: &mut Words, table: &mut Clauses) -> Result<bool> {
    let span = words.span();
    if let Some(timing) = timing::parse(words)? {
        if table.timing.replace(timing).is_some() {
            let error = "a model has only one of SCHEDULE, TRIGGER ON UPDATE and TARGET_LAG";
            return Err(SqlError::new(error).at(span));
        }
    } else if let Some(comment) = words.comment()? {
        table.properties.insert(COMMENT.into(), comment);
    } else if words.sees("WITH ROW FILTER") {
        return Err(SqlError::new("a row filter is not supported").at(words.span()));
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
        if words.take("ICEBERG") {
            table.properties.insert(atoll_lake::ICEBERG_PROPERTY.into(), "true".into());
        } else if !words.take("DELTA") {
            return Err(words.expected_one_of(&["DELTA", "ICEBERG"]));
        }
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// A column or a constraint.
fn element(words: &mut Words, table: &mut Clauses) -> Result<()> {
    if words.take("CONSTRAINT") {
        let name = words.identifier()?;
        if words.take("EXPECT") {
            return expectation(words, name, &mut table.expectations);
        }
        return if key(words)? {
            Ok(())
        } else {
            Err(words.expected_one_of(&["EXPECT", "PRIMARY KEY", "FOREIGN KEY"]))
        };
    }
    if !key(words)? {
        table.columns.push(column(words)?);
    }
    Ok(())
}

fn expectation(words: &mut Words, name: Ident, all: &mut Vec<Expectation>) -> Result<()> {
    if all.iter().any(|other| crate::same_name(&other.name.value, &name.value)) {
        return Err(SqlError::new(format!("there are two expectations called `{}`", name.value))
            .at(name.span));
    }
    let condition = words.enclosed(Words::expression)?;
    let on_violation = if !words.take("ON VIOLATION") {
        Violation::Warn
    } else if words.take("DROP ROW") {
        Violation::Drop
    } else if words.take("FAIL UPDATE") {
        Violation::Fail
    } else {
        return Err(words.expected_one_of(&["DROP ROW", "FAIL UPDATE"]));
    };
    all.push(Expectation { name, condition, on_violation });
    Ok(())
}

pub(crate) fn property(words: &mut Words) -> Result<(String, String)> {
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
