//! One query in another dialect, and pictures of it.

use atoll_incremental::Mode;
use atoll_ir::{
    Catalog, ChangeNames, Dialect, Query, emit, emit_delta, emit_line, parse_query, plan_picture,
    referenced_tables, syntax_picture,
};
use atoll_picture::svg;
use atoll_pipeline::Project;
use sqlparser::ast;

use crate::known::Known;
use crate::rewrite::{bound, change_names, delta, tables_read};
use crate::{Failure, Field};

/// What is done to a query on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rewrite {
    None,
    /// It becomes the query for the rows to append, over each table `db.t` and its added rows
    /// `db.t_delta`.
    Incremental,
    /// The same, but changes and the result carry signed weights.
    Weighted,
}

/// Translates a query over the tables that `schema` declares or, without one, over the project's.
/// Binding recurses as deeply as the query nests, so call this on a large stack.
pub async fn translate(
    text: &str,
    from: Dialect,
    to: Dialect,
    schema: Option<&str>,
    project: &Project,
) -> Result<String, Failure> {
    let query = parsed(text, from)?;
    let catalog =
        Known { schema, declared: None, project: Some(project) }.catalog(&query, from).await?;
    emit(&bound(&query, from, &catalog)?, to).map_err(Failure::refused)
}

/// The weighted delta query of one of the project's own queries, in Spark SQL.
pub async fn delta_sql(query: &ast::Query, project: &Project) -> Result<String, Failure> {
    let catalog =
        project.catalog(referenced_tables(query).into_iter().map(|(name, _)| name).collect()).await;
    written(query, project.dialect(), Dialect::Spark, Rewrite::Weighted, &catalog)
}

pub(crate) fn parsed(text: &str, dialect: Dialect) -> Result<ast::Query, Failure> {
    parse_query(text, dialect).map_err(|error| Field::Query.blame(error))
}

/// On one line, as Coral's clients expect it.
pub(crate) fn written(
    text: &ast::Query,
    from: Dialect,
    to: Dialect,
    rewrite: Rewrite,
    catalog: &dyn Catalog,
) -> Result<String, Failure> {
    let query = bound(text, from, catalog)?;
    let mode = match rewrite {
        Rewrite::None => return emit_line(&query, to, None).map_err(Failure::refused),
        Rewrite::Incremental => Mode::Append,
        Rewrite::Weighted => Mode::Weighted,
    };
    let names = names(text, &query, catalog);
    emit_line(&delta(&query, mode, &names)?, to, Some(&names)).map_err(Failure::refused)
}

/// Two pictures, as SVG.
pub(crate) struct Drawn {
    pub(crate) syntax: String,
    pub(crate) plan: String,
}

/// Of the query and, if a rewrite is asked for, of its delta query. Where appending cannot maintain
/// the query, that is the weighted one.
pub(crate) fn pictures(
    text: &ast::Query,
    from: Dialect,
    rewrite: Rewrite,
    catalog: &dyn Catalog,
) -> Result<(Drawn, Option<Drawn>), Failure> {
    let query = bound(text, from, catalog)?;
    let draw = |text: &ast::Query, query: &Query, of: &str| Drawn {
        syntax: svg(&[syntax_picture(&format!("Syntax tree{of}"), text)]),
        plan: svg(&[plan_picture(&format!("Plan{of}"), &query.rel)]),
    };
    let before = draw(text, &query, "");
    if rewrite == Rewrite::None {
        return Ok((before, None));
    }
    let names = names(text, &query, catalog);
    let appended = (rewrite == Rewrite::Incremental)
        .then(|| delta(&query, Mode::Append, &names).ok())
        .flatten();
    let delta = appended.map_or_else(|| delta(&query, Mode::Weighted, &names), Ok)?;
    let rewritten = emit_delta(&delta, Dialect::Spark, &names)
        .and_then(|sql| parse_query(&sql, Dialect::Spark))
        .map_err(Failure::refused)?;
    Ok((before, Some(draw(&rewritten, &delta, " of the delta query"))))
}

fn names(text: &ast::Query, query: &Query, catalog: &dyn Catalog) -> ChangeNames {
    change_names(&tables_read(text, query, catalog).into_iter().collect(), query, catalog)
        .beside_tables()
}
