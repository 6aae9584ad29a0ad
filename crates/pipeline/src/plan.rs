//! Binding, and the steps that fit a query's result to the table that is to hold it.

use arrow::datatypes::{DataType, Fields, Schema};
use atoll_ir::{Column, Op, Query, Scalar, Session, SqlError, bind_query};
use atoll_lake::Layout;
use atoll_project::Reads;
use atoll_scalar::Scope;
use atoll_statements::{Body, Clauses, ColumnSpec, same_name};
use sqlparser::ast::{self, Expr, Ident, Spanned};

use crate::Problem;
use crate::fields::Matching;
use crate::tables::Tables;

type Result<T> = std::result::Result<T, SqlError>;

/// Binds a query. An error's span does not say which file it is in, so on failure the views that
/// the query reads are bound alone, and the first that fails takes the blame.
pub(crate) fn bind(
    query: &ast::Query,
    tables: &Tables,
    reads: &Reads,
    placed: impl FnOnce(SqlError) -> Problem,
) -> std::result::Result<Query, Problem> {
    let session = tables.project().session();
    bind_query(query, &session, tables).map_err(|error| {
        let in_view = reads.views.iter().find_map(|view| {
            let Ok(Body::View { columns, query, dialect }) = &view.body else { return None };
            let bound =
                bind_query(query, &session.in_dialect(*dialect), tables).and_then(|query| {
                    if columns.is_empty() { Ok(query) } else { query.renamed(columns) }
                });
            bound.err().map(|error| view.problem(error))
        });
        in_view.unwrap_or_else(|| placed(error))
    })
}

/// Binds an expression over the columns of a query's result.
pub(crate) fn bind_over(query: &Query, expression: &Expr, session: &Session) -> Result<Scalar> {
    let bound = atoll_scalar::bind_expression(expression, session, &mut Outputs { query })?;
    atoll_scalar::resolve_collations(&session.localize(&bound)?)
}

/// Binds a condition over a query's result, as one that is never NULL.
pub(crate) fn holds_over(query: &Query, condition: &Expr, session: &Session) -> Result<Scalar> {
    let bound = atoll_scalar::condition(bind_over(query, condition, session)?)
        .map_err(|error| error.at(condition.span()));
    Ok(bound?.or_else(Scalar::boolean(false)))
}

struct Outputs<'a> {
    query: &'a Query,
}

impl Scope for Outputs<'_> {
    fn intercept(&mut self, expression: &Expr) -> Result<Option<Scalar>> {
        let parts = match expression {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(parts) => parts,
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } => {
                return Err(SqlError::new("a subquery cannot stand here").at(expression.span()));
            }
            _ => return Ok(None),
        };
        // There is only one table, so whatever comes before a column's name can only be that
        // table's.
        let Some(start) = parts.iter().position(|part| output(self.query, &part.value).is_some())
        else {
            let is_clock = ["current_date", "current_timestamp"]
                .iter()
                .any(|name| same_name(name, &parts[0].value));
            return if is_clock {
                Ok(None)
            } else {
                require_output(self.query, &parts[parts.len() - 1]).map(|_| None)
            };
        };
        let (_, column) = require_output(self.query, &parts[start])?;
        let field = |value, part: &Ident| {
            atoll_scalar::field(value, &part.value).map_err(|error| error.at(part.span))
        };
        parts[start + 1..].iter().try_fold(column.scalar(), field).map(Some)
    }

    fn expand(&mut self, _: Option<&ast::ObjectName>) -> Result<Vec<(String, Scalar)>> {
        Ok(values(self.query).collect())
    }
}

pub(crate) fn output<'a>(query: &'a Query, name: &str) -> Option<&'a (String, Column)> {
    query.outputs.iter().find(|(own, _)| same_name(own, name))
}

pub(crate) fn require_output<'a>(query: &'a Query, name: &Ident) -> Result<&'a (String, Column)> {
    output(query, &name.value)
        .ok_or_else(|| no_column(name, query.outputs.iter().map(|(name, _)| name)))
}

/// The position of a column in a table.
pub(crate) fn require_field(schema: &Schema, name: &Ident) -> Result<usize> {
    let names = || schema.fields().iter().map(|field| field.name());
    names().position(|own| same_name(own, &name.value)).ok_or_else(|| no_column(name, names()))
}

fn no_column<'a>(name: &Ident, known: impl Iterator<Item = &'a String>) -> SqlError {
    let known: Vec<&str> = known.map(String::as_str).collect();
    let error = SqlError::new(format!("there is no column `{}`", name.value)).at(name.span);
    error.with_help(format!("the columns are {}", known.join(", "))).suggesting(&name.value, known)
}

/// The columns of a query's result, as named expressions.
pub(crate) fn values(query: &Query) -> impl Iterator<Item = (String, Scalar)> {
    query.outputs.iter().map(|(name, column)| (name.clone(), column.scalar()))
}

/// These named expressions over a query's rows.
pub(crate) fn select(query: &Query, items: impl IntoIterator<Item = (String, Scalar)>) -> Query {
    let (mut outputs, mut projection) = (Vec::<(String, Column)>::new(), Vec::new());
    for (name, value) in items {
        let passed =
            value.as_column().filter(|&column| outputs.iter().all(|(_, taken)| taken != column));
        let made = || {
            value.marked_type().map_or_else(
                || Column::holding(&name, &value),
                |collated| Column::of_type(&name, collated),
            )
        };
        let column = passed.cloned().unwrap_or_else(made);
        projection.push((column.clone(), value.without_collations()));
        outputs.push((name, column));
    }
    Query {
        rel: query.rel.project(projection),
        outputs,
        order: Vec::new(),
        session: query.session.clone(),
    }
}

/// An expression of any type that fails with this message.
pub(crate) fn raise(message: Scalar, data_type: DataType) -> Scalar {
    Scalar::call(Op::Raise, vec![message], data_type)
}

/// Gives the result the names and types of a column list, and refuses NULLs where that says so. A
/// list with types whose names are the query's matches by name, and any other by position.
pub(crate) fn declare(mut query: Query, columns: &[ColumnSpec]) -> Result<Query> {
    let Some(first) = columns.first() else { return Ok(query) };
    if let Some(outputs) = in_listed_order(&query, columns) {
        query.outputs = outputs;
    }
    let names: Vec<String> = columns.iter().map(|column| column.name.value.clone()).collect();
    let query = query.renamed(&names).map_err(|error| error.at(first.name.span))?;
    declare_by_name(&query, columns, Matching::NamesOrPositions)
}

/// The result's columns in the order of a list, if the list matches by name.
fn in_listed_order(query: &Query, columns: &[ColumnSpec]) -> Option<Vec<(String, Column)>> {
    let is_listed = |name: &str| columns.iter().any(|column| same_name(&column.name.value, name));
    let by_name = columns.iter().any(|column| column.typed.is_some())
        && columns.len() == query.outputs.len()
        && query.outputs.iter().all(|(name, _)| is_listed(name));
    columns
        .iter()
        .map(|column| output(query, &column.name.value).filter(|_| by_name).cloned())
        .collect()
}

/// Whether [`declare`] matches by name, and so gives other columns than matching by position would.
pub(crate) fn is_reordered(query: &Query, columns: &[ColumnSpec]) -> bool {
    in_listed_order(query, columns)
        .is_some_and(|outputs| !outputs.is_empty() && outputs != query.outputs)
}

/// A warning if [`declare`] gives one of the query's columns the name of another.
pub(crate) fn misnaming(query: &Query, columns: &[ColumnSpec]) -> Option<String> {
    let mut pairs = columns
        .iter()
        .map(|column| &column.name.value)
        .zip(query.outputs.iter().map(|(name, _)| name));
    let (listed, own) =
        pairs.find(|(listed, own)| !same_name(listed, own) && output(query, listed).is_some())?;
    in_listed_order(query, columns).is_none().then(|| {
        format!(
            "the column list goes by position, so `{listed}` holds the query's `{own}`, and not its `{listed}`; put \
             the list in the query's order, or rename the query's columns with AS"
        )
    })
}

/// The columns of a list, each from the result's column of its name, or else NULL.
pub(crate) fn declare_by_name(
    query: &Query,
    columns: &[ColumnSpec],
    fields: Matching,
) -> Result<Query> {
    let item = |ColumnSpec { name, typed, not_null, .. }: &ColumnSpec| {
        let mut value = match (output(query, &name.value), typed) {
            (None, Some(field)) => Scalar::null(field.data_type()),
            _ => require_output(query, name)?.1.scalar(),
        };
        if let Some(field) = typed {
            value = fields
                .cast(value, field.data_type())
                .and_then(|value| query.session.localize(&value))
                .map_err(|error| error.at(name.span))?;
        }
        if *not_null {
            let message = format!(
                "the column `{}` is declared NOT NULL, and a row has NULL in it",
                name.value
            );
            value = value.clone().or_else(raise(Scalar::string(message), value.data_type()));
        }
        if let Some(field) = typed {
            value = value.stored_in(field)?;
        }
        Ok((name.value.clone(), value))
    };
    Ok(select(query, columns.iter().map(item).collect::<Result<Vec<_>>>()?))
}

/// A table's columns, each from the result's column of its name, or else NULL. The result may have
/// no others.
pub(crate) fn assign(
    query: &Query,
    fields: &Fields,
    convert: impl Fn(Scalar, &DataType) -> Result<Scalar>,
) -> Result<Query> {
    let names = || fields.iter().map(|field| field.name());
    if let Some((stray, _)) =
        query.outputs.iter().find(|(name, _)| !names().any(|known| same_name(known, name)))
    {
        return Err(
            SqlError::new(format!("the table has no column `{stray}`")).suggesting(stray, names())
        );
    }
    let item = |field: &arrow::datatypes::FieldRef| {
        let value = match output(query, field.name()) {
            Some((name, column)) => convert(column.scalar(), field.data_type())
                .and_then(|value| query.session.localize(&value)?.stored_in(field))
                .map_err(|error| SqlError {
                    message: format!("in the column `{name}`: {error}"),
                    ..error
                })?,
            None => Scalar::null(field.data_type()),
        };
        Ok((field.name().clone(), value))
    };
    Ok(select(query, fields.iter().map(item).collect::<Result<Vec<_>>>()?))
}

pub(crate) fn layout(table: &Clauses, schema: &Schema) -> Result<Layout> {
    let resolve =
        |name| require_field(schema, name).map(|position| schema.field(position).name().clone());
    Ok(Layout {
        partition_by: table.partition_by.iter().map(resolve).collect::<Result<_>>()?,
        cluster_by: table.cluster_by.iter().map(resolve).collect::<Result<_>>()?,
    })
}

/// The columns of the table that holds a query's result.
pub(crate) fn schema(query: &Query) -> Result<arrow::datatypes::SchemaRef> {
    atoll_engine::result_schema(query).map_err(|error| SqlError::new(error.to_string()))
}
