//! The statements of a model file.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Field;
use atoll_incremental::Policy;
use atoll_ir::{Dialect, SqlError, TableName, UserFunction};
use atoll_types::datetime::Zone;
use serde::Serialize;
use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Span;

use crate::words::Words;
use crate::{Feed, Flow, Result, setting};

/// The key of a comment, among a table's properties and in a column's metadata.
pub const COMMENT: &str = "comment";

/// One statement of a model file. One that is wrong is kept too, so that only what depends on it
/// need stop.
pub struct Statement {
    pub heading: Heading,
    pub body: Result<Body>,
    pub feeds: Vec<Feed>,
    /// That of the last `SET TIME ZONE` before it in its file.
    pub time_zone: Option<Zone>,
}

/// What a statement defines or, if it is a flow, writes to.
pub struct Heading {
    /// Absent for a bare SELECT, and where the mistake comes before the name.
    pub name: Option<TableName>,
    pub span: Span,
}

#[derive(Clone)]
pub enum Body {
    /// Stores nothing, and stands for its query wherever it is named.
    View {
        columns: Vec<String>,
        query: Arc<ast::Query>,
        dialect: Dialect,
    },
    /// Stands for its body wherever it is called.
    Function(Arc<UserFunction>),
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
pub struct Clauses {
    pub columns: Vec<ColumnSpec>,
    pub expectations: Vec<Expectation>,
    pub partition_by: Vec<Ident>,
    pub cluster_by: Vec<Ident>,
    pub properties: BTreeMap<String, String>,
    pub policy: Option<Policy>,
}

#[derive(Clone)]
pub struct ColumnSpec {
    pub name: Ident,
    /// Its type, as a field that may be NULL and has no comment.
    pub typed: Option<Field>,
    pub not_null: bool,
    pub comment: Option<String>,
}

#[derive(Clone)]
pub struct Expectation {
    pub name: Ident,
    pub condition: ast::Expr,
    pub on_violation: Violation,
}

/// What becomes of a row that does not meet an expectation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Violation {
    /// It is kept, and counted.
    Warn,
    Drop,
    /// The refresh fails.
    Fail,
}

/// Parses a model file. It fails as a whole only if it cannot be cut into tokens, or has a wrong `SET`.
pub fn parse(sql: &str, dialect: Dialect) -> Result<Vec<Statement>> {
    let (mut statements, mut time_zone) = (Vec::new(), None);
    for mut words in Words::of_statements(sql, dialect)? {
        if words.take("SET") {
            time_zone = words.whole(setting::time_zone)?;
            continue;
        }
        let mut heading = Heading { name: None, span: words.span() };
        let body = words.whole(|words| body(words, &mut heading));
        statements.push(Statement { heading, body, feeds: words.feeds, time_zone });
    }
    Ok(statements)
}

/// Parses the text of a stored view.
pub fn parse_view(sql: &str, columns: Vec<String>, dialect: Dialect) -> Result<(Body, Vec<Feed>)> {
    let [mut words] = Words::of_statements(sql, dialect)?
        .try_into()
        .map_err(|_| SqlError::new("it is not a query"))?;
    Ok((Body::View { columns, query: words.whole(Words::query)?, dialect }, words.feeds))
}

/// Parses the text of a stored function, which starts after its name.
pub fn parse_function(sql: &str, dialect: Dialect) -> Result<(Body, Vec<Feed>)> {
    let [mut words] = Words::of_statements(sql, dialect)?
        .try_into()
        .map_err(|_| SqlError::new("it is not a function"))?;
    Ok((Body::Function(words.whole(crate::function::definition)?), words.feeds))
}

fn body(words: &mut Words, heading: &mut Heading) -> Result<Body> {
    if words.take("CREATE") {
        return create::parse(words, heading);
    }
    if let Some(flow) = flow::changes(words, heading, None)? {
        return Ok(Body::Streaming { table: None, flows: vec![flow] });
    }
    if ["INSERT", "UPDATE", "DELETE", "MERGE", "DROP", "ALTER", "USE"]
        .iter()
        .any(|verb| words.sees(verb))
    {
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
    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.value.clone()).collect()
    }
}

impl Body {
    pub fn queries(&self) -> Vec<&ast::Query> {
        match self {
            Self::View { query, .. } | Self::Materialized { query, .. } => vec![query],
            Self::Function(function) => {
                let defaults =
                    function.parameters.iter().filter_map(|parameter| parameter.default.as_deref());
                defaults.chain([&*function.body]).collect()
            }
            Self::Streaming { flows, .. } => flows.iter().map(|flow| &*flow.query).collect(),
        }
    }
}

pub(crate) mod create;
pub(crate) mod flow;
#[cfg(test)]
mod tests;
