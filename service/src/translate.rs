//! One query in another dialect, and pictures of it.

use atoll_incremental::Mode;
use atoll_ir::{
    Catalog, ChangeNames, Dialect, Query, SqlError, bind, emit, emit_delta, parse_query, plan_picture, syntax_picture,
};
use atoll_picture::svg;
use sqlparser::ast;

use crate::rewrite::{change_names, delta, tables_read};
use crate::{Failure, FailureKind, Field};

/// What is done to a query on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    None,
    /// It becomes the query for the rows to append, over each table `db.t` and its added rows `db.t_delta`.
    Incremental,
    /// The same, but changes and the result carry signed weights.
    Weighted,
}

/// Binding recurses as deeply as the query nests, so call this on a large stack.
pub fn translate(
    text: &ast::Query,
    from: Dialect,
    to: Dialect,
    rewrite: Rewrite,
    catalog: &dyn Catalog,
) -> Result<String, Failure> {
    let query = bound(text, from, catalog)?;
    let mode = match rewrite {
        Rewrite::None => return emit(&query, to).map_err(refused),
        Rewrite::Incremental => Mode::Append,
        Rewrite::Weighted => Mode::Weighted,
    };
    let names = names(text, &query, catalog);
    emit_delta(&delta(&query, mode, &names)?, to, &names).map_err(refused)
}

/// Two pictures, as SVG.
#[derive(Clone, Debug)]
pub struct Drawn {
    pub syntax: String,
    pub plan: String,
}

#[derive(Clone, Debug)]
pub struct Pictures {
    pub before: Drawn,
    /// Of the delta query, if a rewrite was asked for. Where appending cannot maintain the query, it is the weighted one.
    pub after: Option<Drawn>,
}

/// Call this on a large stack too.
pub fn pictures(
    text: &ast::Query,
    from: Dialect,
    rewrite: Rewrite,
    catalog: &dyn Catalog,
) -> Result<Pictures, Failure> {
    let query = bound(text, from, catalog)?;
    let draw = |text: &ast::Query, query: &Query, of: &str| Drawn {
        syntax: svg(&[syntax_picture(&format!("Syntax tree{of}"), text)]),
        plan: svg(&[plan_picture(&format!("Plan{of}"), &query.rel)]),
    };
    let before = draw(text, &query, "");
    if rewrite == Rewrite::None {
        return Ok(Pictures { before, after: None });
    }
    let names = names(text, &query, catalog);
    let appended = (rewrite == Rewrite::Incremental).then(|| delta(&query, Mode::Append, &names).ok()).flatten();
    let delta = appended.map_or_else(|| delta(&query, Mode::Weighted, &names), Ok)?;
    let rewritten = emit_delta(&delta, Dialect::Spark, &names)
        .and_then(|sql| parse_query(&sql, Dialect::Spark))
        .map_err(refused)?;
    Ok(Pictures { before, after: Some(draw(&rewritten, &delta, " of the delta query")) })
}

fn bound(text: &ast::Query, from: Dialect, catalog: &dyn Catalog) -> Result<Query, Failure> {
    if from == Dialect::DuckDb {
        return Err(Failure::new(FailureKind::Invalid, "duckdb can only be the target language"));
    }
    bind(text, from, catalog).map_err(|error| Field::Query.blame(error))
}

fn names(text: &ast::Query, query: &Query, catalog: &dyn Catalog) -> ChangeNames {
    change_names(&tables_read(text, query, catalog).into_iter().collect(), query, catalog).beside_tables()
}

/// A place in the error would be one in our own SQL.
fn refused(error: SqlError) -> Failure {
    Failure { kind: FailureKind::Refused, error: SqlError { span: None, ..error }, field: None }
}
