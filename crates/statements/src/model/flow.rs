//! `CREATE FLOW`, and `APPLY CHANGES INTO` with its newer name, `AUTO CDC INTO`.

use std::sync::Arc;

use atoll_ir::{SqlError, TableName};
use sqlparser::ast::{self, Expr, Ident};
use sqlparser::tokenizer::{Span, Token};

use crate::words::{Words, feeds};
use crate::{Body, Heading, Result, Select, same_name};

const CLAUSES: [&str; 8] = [
    "WHERE",
    "IGNORE NULL UPDATES",
    "APPLY AS DELETE WHEN",
    "APPLY AS TRUNCATE WHEN",
    "SEQUENCE BY",
    "COLUMNS",
    "STORED AS SCD TYPE",
    "TRACK HISTORY ON",
];

/// A query whose new rows go into a streaming table.
#[derive(Clone)]
pub struct Flow {
    /// Its progress is kept under this name.
    pub name: TableName,
    pub span: Span,
    pub once: bool,
    /// Whether it is the `AS` query of the table, which a column list names by position. Others
    /// match by name.
    pub is_own: bool,
    pub query: Arc<ast::Query>,
    /// If its rows are change events, how to read them.
    pub changes: Option<Changes>,
}

#[derive(Clone)]
pub struct Changes {
    pub keys: Vec<Ident>,
    pub ignore_null_updates: bool,
    pub delete_when: Option<Expr>,
    pub truncate_when: Option<Expr>,
    /// Compared in order.
    pub sequence: Vec<Expr>,
    pub columns: Picked,
    /// For SCD type 2, the columns in which a change starts a new version.
    pub history: Option<Picked>,
    /// If the flow's rows are all that the table is to hold, and the events are their differences.
    pub snapshots: Option<Snapshots>,
}

#[derive(Clone)]
pub struct Snapshots {
    /// Gives the version of the next snapshot, if there is one. Without it, each refresh takes one,
    /// whose version is the time.
    pub version: Option<Arc<ast::Query>>,
}

impl Flow {
    pub fn snapshots(&self) -> Option<&Snapshots> {
        self.changes.as_ref()?.snapshots.as_ref()
    }

    pub fn version_query(&self) -> Option<&ast::Query> {
        self.snapshots()?.version.as_deref()
    }
}

/// Some of a table's columns.
#[derive(Clone)]
pub enum Picked {
    Only(Vec<Ident>),
    AllExcept(Vec<Ident>),
}

/// Parses what follows `CREATE FLOW`.
pub(crate) fn create(words: &mut Words, heading: &mut Heading) -> Result<Body> {
    let (name, span) = words.table_name()?;
    words.comment()?;
    words.require("AS")?;
    let flow = match changes(words, heading, Some(name.clone()))? {
        Some(flow) => flow,
        None if words.take("INSERT") => {
            let once_early = words.take("ONCE");
            words.require("INTO")?;
            let once = words.take("ONCE") || once_early;
            heading.read_name(words)?;
            words.require("BY NAME")?;
            Flow { name, span, once, is_own: false, query: words.query()?, changes: None }
        }
        None => return Err(words.expected_one_of(&["INSERT INTO", "AUTO CDC INTO"])),
    };
    Ok(Body::Streaming { table: None, flows: vec![flow] })
}

/// Parses what follows `FLOW` in the statement that declares the flow's table.
pub(crate) fn inline(words: &mut Words, name: TableName, span: Span) -> Result<Flow> {
    if words.take("AUTO CDC") {
        return of_changes(words, name, span);
    }
    if !words.take("INSERT") {
        return Err(words.expected_one_of(&["INSERT BY NAME", "AUTO CDC"]));
    }
    let once = words.take("ONCE");
    words.require("BY NAME")?;
    Ok(Flow { name, span, once, is_own: false, query: words.query()?, changes: None })
}

/// Parses a flow of changes, if one is next. Without a name it takes its target's.
pub(crate) fn changes(
    words: &mut Words,
    heading: &mut Heading,
    name: Option<TableName>,
) -> Result<Option<Flow>> {
    if !(words.take("APPLY CHANGES") || words.take("AUTO CDC")) {
        return Ok(None);
    }
    let once = words.take("ONCE");
    words.require("INTO")?;
    let target = heading.read_name(words)?;
    Ok(Some(Flow { once, ..of_changes(words, name.unwrap_or(target), heading.span)? }))
}

/// Parses a flow of changes from its `FROM` on.
fn of_changes(words: &mut Words, name: TableName, span: Span) -> Result<Flow> {
    words.require("FROM")?;
    // A table or a schema may have that name too.
    let start = words.position();
    let is_snapshot =
        words.take("SNAPSHOT") && !words.sees("KEYS") && !words.sees_symbol(Token::Period);
    if !is_snapshot {
        words.rewind(start);
    }
    let source = words.relation(&["KEYS", "WITH VERSION"])?;
    let has_version = is_snapshot && words.take("WITH VERSION");
    let version = has_version.then(|| words.enclosed(Words::query)).transpose()?;
    words.require("KEYS")?;
    let mut changes = Changes {
        keys: words.list(Words::identifier)?,
        ignore_null_updates: false,
        delete_when: None,
        truncate_when: None,
        sequence: Vec::new(),
        columns: Picked::AllExcept(Vec::new()),
        history: None,
        snapshots: is_snapshot.then_some(Snapshots { version }),
    };
    let (mut filter, mut tracked) = (None, None);
    while !words.at_end() {
        if words.take("WHERE") {
            filter = Some(words.expression()?);
        } else if words.take("IGNORE NULL UPDATES") {
            changes.ignore_null_updates = true;
        } else if words.take("APPLY AS DELETE WHEN") {
            changes.delete_when = Some(words.expression()?);
        } else if words.take("APPLY AS TRUNCATE WHEN") {
            changes.truncate_when = Some(words.expression()?);
        } else if words.take("SEQUENCE BY") {
            changes.sequence = words.separated(Words::expression)?;
        } else if words.take("COLUMNS") {
            changes.columns = picked(words)?;
        } else if words.take("STORED AS SCD TYPE") {
            let wrong = words.expected("1 or 2");
            changes.history = match words.setting()?.as_str() {
                "1" => None,
                "2" => Some(Picked::AllExcept(Vec::new())),
                _ => return Err(wrong),
            };
        } else if words.take("TRACK HISTORY ON") {
            tracked = Some(picked(words)?);
        } else {
            return Err(words.expected_one_of(&CLAUSES));
        }
    }
    let wrong = |message: &str| Err(SqlError::new(message).at(span));
    let reads_events = !changes.sequence.is_empty()
        || changes.ignore_null_updates
        || changes.delete_when.is_some()
        || changes.truncate_when.is_some();
    match (&changes.history, &tracked) {
        _ if is_snapshot && reads_events => {
            return wrong(
                "a snapshot has no events, and so no SEQUENCE BY, APPLY AS or IGNORE NULL UPDATES",
            );
        }
        _ if !is_snapshot && changes.sequence.is_empty() => {
            return wrong("changes need a SEQUENCE BY, which says in what order they apply");
        }
        (None, Some(_)) => return wrong("TRACK HISTORY ON needs STORED AS SCD TYPE 2"),
        (Some(_), _) if changes.truncate_when.is_some() => {
            return wrong("APPLY AS TRUNCATE needs SCD TYPE 1");
        }
        _ => changes.history = tracked.or(changes.history),
    }
    let mut query = Select::from(source).filter(filter).query();
    feeds::name_feeds(&mut query, &words.feeds);
    Ok(Flow { name, span, once: false, is_own: false, query: query.into(), changes: Some(changes) })
}

fn picked(words: &mut Words) -> Result<Picked> {
    if !words.symbol(Token::Mul) {
        return words.names().map(Picked::Only);
    }
    Ok(Picked::AllExcept(if words.take("EXCEPT") { words.names()? } else { Vec::new() }))
}

impl Picked {
    pub fn has(&self, column: &str) -> bool {
        let (Self::Only(names) | Self::AllExcept(names)) = self;
        names.iter().any(|name| same_name(&name.value, column)) == matches!(self, Self::Only(_))
    }
}
