//! The statements of a model file. Queries and expressions within them are left to `atoll_ir`.

mod create;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;

use atoll_engine::Policy;
use atoll_ir::{Dialect, SqlError, TableName};
use sqlparser::ast::{self, Ident};
use sqlparser::tokenizer::{Span, Token};

use self::words::Words;

type Result<T> = std::result::Result<T, SqlError>;

/// One statement. One that is wrong is kept too, so that only what depends on it need stop.
pub(crate) struct Statement {
    /// Absent for a bare SELECT, and where the mistake comes before the name.
    pub(crate) name: Option<TableName>,
    pub(crate) span: Span,
    pub(crate) body: Result<Body>,
}

pub(crate) enum Body {
    /// Stores nothing, and stands for its query wherever it is named.
    View {
        columns: Vec<String>,
        query: Arc<ast::Query>,
    },
    Materialized {
        table: Clauses,
        query: Arc<ast::Query>,
    },
}

/// What a statement says of its table, apart from the rows.
#[derive(Default)]
pub(crate) struct Clauses {
    pub(crate) columns: Vec<ColumnSpec>,
    pub(crate) partition_by: Vec<Ident>,
    pub(crate) cluster_by: Vec<Ident>,
    pub(crate) properties: BTreeMap<String, String>,
    pub(crate) policy: Option<Policy>,
}

pub(crate) struct ColumnSpec {
    pub(crate) name: Ident,
    pub(crate) data_type: Option<arrow::datatypes::DataType>,
    pub(crate) not_null: bool,
}

/// Parses a file. It fails as a whole only if it cannot be cut into tokens.
pub(crate) fn parse(sql: &str, dialect: Dialect) -> Result<Vec<Statement>> {
    let mut words = Words::new(sql, dialect)?;
    let mut statements = Vec::new();
    loop {
        while words.symbol(Token::SemiColon) {}
        if words.at_end() {
            return Ok(statements);
        }
        let start = words.position();
        let mut statement = Statement { name: None, span: words.span(), body: Err(SqlError::new("")) };
        statement.body = body(&mut words, &mut statement).and_then(|body| words.end_of_statement().map(|()| body));
        if statement.body.is_err() {
            words.skip_statement_at(start);
        }
        statements.push(statement);
    }
}

fn body(words: &mut Words, statement: &mut Statement) -> Result<Body> {
    if words.take("CREATE") {
        return create::parse(words, statement);
    }
    if ["INSERT", "UPDATE", "DELETE", "MERGE", "DROP", "ALTER", "SET", "USE"].iter().any(|verb| words.sees(verb)) {
        return Err(words.expected("a SELECT or a CREATE statement"));
    }
    Ok(Body::Materialized { table: Clauses::default(), query: words.query()? })
}

/// The name without the `live.` that older pipelines put before their own tables.
pub(crate) fn plain(name: &TableName) -> TableName {
    match name.parts() {
        [first, rest @ ..] if first.eq_ignore_ascii_case("live") && !rest.is_empty() => TableName::new(rest),
        _ => name.clone(),
    }
}

#[cfg(test)]
mod tests;
