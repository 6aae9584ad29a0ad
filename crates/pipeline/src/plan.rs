//! Binds a definition into the model that the engine refreshes.

use atoll_engine::{Model, result_schema};
use atoll_ir::{Column, Node, Query, Scalar, SqlError};
use atoll_lake::{Layout, Location};
use atoll_scalar::Op;
use sqlparser::ast::{self, Ident};

use crate::Problem;
use crate::project::{Definition, Reads};
use crate::statement::{Body, Clauses, ColumnSpec};
use crate::tables::Tables;

pub(crate) fn model(definition: &Definition, tables: &Tables, location: Location) -> Result<Model, Problem> {
    let project = tables.project();
    let (table, query) = match definition.body.as_ref().map_err(Problem::clone)? {
        Body::Materialized { table, query } => (table, query),
        Body::View { .. } => return Err(definition.problem(SqlError::new("a temporary view has no table"))),
    };
    let placed = |error| definition.problem(error);
    let query = bind(query, tables, || project.inputs(definition), placed)?;
    let query = declare(query, &table.columns).map_err(placed)?;
    result_schema(&query).map_err(|error| placed(SqlError::new(error.to_string())))?;
    Ok(Model {
        name: definition.name.clone(),
        location,
        layout: layout(table, &query).map_err(placed)?,
        query,
        properties: table.properties.clone(),
        policy: table.policy.unwrap_or_default(),
        has_dependants: project.has_dependants(definition),
    })
}

/// Binds a query. An error's span does not say which file it is in, so on failure the views that the query reads are
/// bound alone, and the first that fails takes the blame.
pub(crate) fn bind<'a>(
    query: &ast::Query,
    tables: &Tables,
    reads: impl FnOnce() -> Reads<'a>,
    placed: impl FnOnce(SqlError) -> Problem,
) -> Result<Query, Problem> {
    let bind = |query| atoll_ir::bind(query, tables.project().dialect(), tables);
    bind(query).map_err(|error| {
        let in_view = reads().views.into_iter().find_map(|view| {
            let Ok(Body::View { columns, query }) = &view.body else { return None };
            let bound =
                bind(query).and_then(|query| if columns.is_empty() { Ok(query) } else { query.renamed(columns) });
            bound.err().map(|error| view.problem(error))
        });
        in_view.unwrap_or_else(|| placed(error))
    })
}

/// Gives the result the names and types of a column list, and refuses NULLs where that says so.
fn declare(query: Query, columns: &[ColumnSpec]) -> Result<Query, SqlError> {
    let Some(first) = columns.first() else { return Ok(query) };
    let names: Vec<String> = columns.iter().map(|column| column.name.value.clone()).collect();
    let query = query.renamed(&names).map_err(|error| error.at(first.name.span))?;
    if columns.iter().all(|column| column.data_type.is_none() && !column.not_null) {
        return Ok(query);
    }
    let mut items = Vec::new();
    for (declared, (name, column)) in columns.iter().zip(&query.outputs) {
        let data_type = declared.data_type.as_ref().unwrap_or(column.data_type());
        let mut value =
            atoll_scalar::cast(Op::Cast, column.scalar(), data_type).map_err(|error| error.at(declared.name.span))?;
        if declared.not_null {
            let message = Scalar::string(format!("the column `{name}` is declared NOT NULL, and a row has NULL in it"));
            value = value.or_else(Scalar::call(Op::Raise, vec![message], data_type.clone()));
        }
        items.push((
            if value == column.scalar() { column.clone() } else { Column::new(name, data_type.clone()) },
            value,
        ));
    }
    let outputs = names.into_iter().zip(items.iter().map(|(column, _)| column.clone())).collect();
    Ok(Query { rel: Node::Project { input: query.rel, items }.into(), outputs, order: Vec::new() })
}

fn layout(table: &Clauses, query: &Query) -> Result<Layout, SqlError> {
    let names = || query.outputs.iter().map(|(name, _)| name);
    let resolve = |wanted: &Ident| {
        names().find(|name| name.to_lowercase() == wanted.value.to_lowercase()).cloned().ok_or_else(|| {
            SqlError::new(format!("the result has no column `{}`", wanted.value))
                .at(wanted.span)
                .suggesting(&wanted.value, names())
        })
    };
    Ok(Layout {
        partition_by: table.partition_by.iter().map(resolve).collect::<Result<_, _>>()?,
        cluster_by: table.cluster_by.iter().map(resolve).collect::<Result<_, _>>()?,
    })
}
