//! The statements of a model file.

use std::collections::BTreeMap;
use std::sync::Arc;

use atoll_incremental::Policy;
use atoll_ir::{Dialect, SqlError, TableName, UserFunction};
use atoll_types::datetime::Zone;
use serde::Serialize;
use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::Span;

use crate::words::Words;
use crate::{ColumnSpec, Feed, Flow, Namespace, Result, Scope, Setting, Timing, lacking, setting};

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
    /// That of the last `USE` before it, or else the project's.
    pub namespace: Namespace,
    /// The [other settings](Setting::Other) between it and the statement before.
    pub settings: Vec<String>,
}

/// What a statement defines or, if it is a flow, writes to.
pub struct Heading {
    /// Absent for a bare SELECT, and where the mistake comes before the name.
    pub name: Option<TableName>,
    pub span: Span,
    /// Whether it is a view or a function that is in no schema.
    pub is_temporary: bool,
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
    pub timing: Option<Timing>,
    /// For a materialized view: whether `STREAM t` in its query stands for all of `t`.
    pub over_streams: bool,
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

/// Parses a model file. It fails as a whole only if it cannot be cut into tokens, or has a wrong
/// `SET` or `USE`.
pub fn parse(sql: &str, dialect: Dialect, scope: &Scope) -> Result<Vec<Statement>> {
    let (mut statements, mut settings) = (Vec::new(), Vec::new());
    let (mut scope, mut time_zone) = (scope.clone(), None);
    for tokens in Words::statements(sql, dialect)? {
        let mut words = Words::of_statement(tokens, dialect, &scope)?;
        // A schema is made with its first table.
        if words.sees("CREATE SCHEMA") || words.sees("CREATE DATABASE") {
            continue;
        }
        if words.sees("SET") || words.sees("USE") {
            lacking::refuse(&words)?;
            match words.whole(setting::parse)? {
                Some(Setting::TimeZone(zone)) => time_zone = zone,
                Some(Setting::Namespace(namespace)) => scope.namespace = namespace,
                Some(Setting::Other(name)) => settings.push(name),
                Some(Setting::Nothing) | None => {}
            }
            continue;
        }
        let mut heading = Heading { name: None, span: words.span(), is_temporary: false };
        let body = words.whole(|words| body(words, &mut heading));
        statements.push(Statement {
            heading,
            body,
            feeds: words.feeds,
            time_zone,
            namespace: scope.namespace.clone(),
            settings: std::mem::take(&mut settings),
        });
    }
    Ok(statements)
}

/// Parses the text of a stored view.
pub fn parse_view(
    sql: &str,
    columns: Vec<String>,
    dialect: Dialect,
    scope: &Scope,
) -> Result<(Body, Vec<Feed>)> {
    let mut words = only_statement(sql, dialect, scope)?;
    Ok((Body::View { columns, query: words.whole(Words::query)?, dialect }, words.feeds))
}

/// Parses the text of a stored function, which starts after its name.
pub fn parse_function(sql: &str, dialect: Dialect, scope: &Scope) -> Result<(Body, Vec<Feed>)> {
    let mut words = only_statement(sql, dialect, scope)?;
    Ok((Body::Function(words.whole(crate::function::definition)?), words.feeds))
}

fn only_statement(sql: &str, dialect: Dialect, scope: &Scope) -> Result<Words> {
    let [tokens] = Words::statements(sql, dialect)?
        .try_into()
        .map_err(|_| SqlError::new("it is not one statement"))?;
    Words::of_statement(tokens, dialect, scope)
}

fn body(words: &mut Words, heading: &mut Heading) -> Result<Body> {
    lacking::refuse(words)?;
    if words.take("CREATE") {
        return create::parse(words, heading);
    }
    if let Some(flow) = flow::changes(words, heading, None)? {
        return Ok(Body::Streaming { table: None, flows: vec![flow] });
    }
    let verbs = [
        "INSERT", "UPDATE", "DELETE", "MERGE", "DROP", "ALTER", "COPY", "TRUNCATE", "OPTIMIZE",
        "VACUUM", "ANALYZE", "COMMENT", "REFRESH", "RESTORE", "SHOW", "DESCRIBE", "DESC",
    ];
    if let Some(verb) = verbs.iter().find(|verb| words.sees(verb)) {
        let error = SqlError::new(format!("{verb} cannot stand in a model file")).at(words.span());
        return Err(error.with_help("run it with `atoll sql`, or as a job"));
    }
    Ok(Body::Materialized { table: Clauses::default(), query: words.query()? })
}

impl Heading {
    fn read_name(&mut self, words: &mut Words) -> Result<TableName> {
        let (name, span) = words.table_name()?;
        *self = Self { name: Some(name.clone()), span, is_temporary: false };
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
            Self::Streaming { flows, .. } => flows
                .iter()
                .flat_map(|flow| [&*flow.query].into_iter().chain(flow.version_query()))
                .collect(),
        }
    }
}

pub(crate) mod column;
pub(crate) mod create;
pub(crate) mod flow;
pub(crate) mod streamed;
#[cfg(test)]
mod tests;
pub(crate) mod timing;
