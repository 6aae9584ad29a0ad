//! The statements of model files and of `atoll sql`. Queries and expressions within them are left to `atoll_ir`.

mod alter;
mod change;
mod command;
mod create;
mod define;
mod feeds;
mod files;
mod flow;
mod select;
mod show;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Field;
use atoll_engine::Policy;
use atoll_ir::{Dialect, SqlError, TableName};
use serde::Serialize;
use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Span;

pub(crate) use self::alter::{Alteration, ColumnChange};
pub(crate) use self::change::{Action, Change, Edit, Insert, Merge, When};
pub(crate) use self::command::{Command, Target, parse_script};
pub(crate) use self::define::{Create, IfExists, Made, Object};
pub(crate) use self::feeds::{Feed, FeedKind, Past};
pub(crate) use self::files::{FileFeed, columns};
pub(crate) use self::flow::{Changes, Flow, Picked};
pub(crate) use self::select::Select;
pub(crate) use self::show::Show;
use self::words::Words;

/// The key of a comment, among a table's properties and in a column's metadata.
pub(crate) const COMMENT: &str = "comment";

/// The warehouse's name as a catalog.
const WAREHOUSE: &str = "atoll";

type Result<T> = std::result::Result<T, SqlError>;

/// One statement of a model file. One that is wrong is kept too, so that only what depends on it need stop.
pub(crate) struct Statement {
    pub(crate) heading: Heading,
    pub(crate) body: Result<Body>,
    pub(crate) feeds: Vec<Feed>,
}

/// What a statement defines or, if it is a flow, writes to.
pub(crate) struct Heading {
    /// Absent for a bare SELECT, and where the mistake comes before the name.
    pub(crate) name: Option<TableName>,
    pub(crate) span: Span,
}

#[derive(Clone)]
pub(crate) enum Body {
    /// Stores nothing, and stands for its query wherever it is named.
    View {
        columns: Vec<String>,
        query: Arc<ast::Query>,
        dialect: Dialect,
    },
    Materialized {
        table: Clauses,
        query: Arc<ast::Query>,
    },
    /// `table` is absent in a statement that only adds a flow.
    Streaming {
        table: Option<Clauses>,
        flows: Vec<Flow>,
    },
}

/// What a statement says of its table, apart from the rows.
#[derive(Clone, Default)]
pub(crate) struct Clauses {
    pub(crate) columns: Vec<ColumnSpec>,
    pub(crate) expectations: Vec<Expectation>,
    pub(crate) partition_by: Vec<Ident>,
    pub(crate) cluster_by: Vec<Ident>,
    pub(crate) properties: BTreeMap<String, String>,
    pub(crate) policy: Option<Policy>,
}

#[derive(Clone)]
pub(crate) struct ColumnSpec {
    pub(crate) name: Ident,
    /// Its type, as a field that may be NULL and has no comment.
    pub(crate) typed: Option<Field>,
    pub(crate) not_null: bool,
    pub(crate) comment: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Expectation {
    pub(crate) name: Ident,
    pub(crate) condition: ast::Expr,
    pub(crate) on_violation: Violation,
}

/// What becomes of a row that does not meet an expectation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Violation {
    /// It is kept, and counted.
    Warn,
    Drop,
    /// The refresh fails.
    Fail,
}

/// Parses a model file. It fails as a whole only if it cannot be cut into tokens.
pub(crate) fn parse(sql: &str, dialect: Dialect) -> Result<Vec<Statement>> {
    let statement = |mut words: Words| {
        let mut heading = Heading { name: None, span: words.span() };
        let body = words.whole(|words| body(words, &mut heading));
        Statement { heading, body, feeds: words.feeds }
    };
    Ok(Words::of_statements(sql, dialect)?.into_iter().map(statement).collect())
}

/// Parses the text of a stored view.
pub(crate) fn parse_view(sql: &str, columns: Vec<String>, dialect: Dialect) -> Result<(Body, Vec<Feed>)> {
    let [mut words] = Words::of_statements(sql, dialect)?.try_into().map_err(|_| SqlError::new("it is not a query"))?;
    Ok((Body::View { columns, query: words.whole(Words::query)?, dialect }, words.feeds))
}

fn body(words: &mut Words, heading: &mut Heading) -> Result<Body> {
    if words.take("CREATE") {
        return create::parse(words, heading);
    }
    if let Some(flow) = flow::changes(words, heading, None)? {
        return Ok(Body::Streaming { table: None, flows: vec![flow] });
    }
    if ["INSERT", "UPDATE", "DELETE", "MERGE", "DROP", "ALTER", "SET", "USE"].iter().any(|verb| words.sees(verb)) {
        return Err(words.expected("a SELECT or a CREATE statement"));
    }
    Ok(Body::Materialized { table: Clauses::default(), query: words.query()? })
}

impl Heading {
    fn read_name(&mut self, words: &mut Words) -> Result<TableName> {
        let (name, span) = words.table_name()?;
        *self = Self { name: Some(name.clone()), span };
        Ok(name)
    }
}

impl Clauses {
    pub(crate) fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.value.clone()).collect()
    }
}

impl Body {
    pub(crate) fn queries(&self) -> Vec<&ast::Query> {
        match self {
            Self::View { query, .. } | Self::Materialized { query, .. } => vec![query],
            Self::Streaming { flows, .. } => flows.iter().map(|flow| &*flow.query).collect(),
        }
    }
}

/// The name without the `live.` that older pipelines put before their own tables, or the `atoll.` of a tool that puts
/// a catalog before every schema.
pub(crate) fn plain(name: &TableName) -> TableName {
    match name.parts() {
        [first, rest @ ..] if first.eq_ignore_ascii_case("live") && !rest.is_empty() => TableName::new(rest),
        [first, rest @ ..] if first.eq_ignore_ascii_case(WAREHOUSE) && rest.len() == 2 => TableName::new(rest),
        _ => name.clone(),
    }
}

#[cfg(test)]
mod tests;
