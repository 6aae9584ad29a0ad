//! From the syntax tree to the algebra, with Spark's rules for names and types.
//!
//! `query` and `from` bind the outline of a query, `select` the clauses of one SELECT in the order
//! in which SQL evaluates them, and `expr` what scalar expressions cannot: names, subqueries,
//! aggregates, windows and generators. Those last four become placeholder columns, which `pending`
//! computes at the step that first needs them.

mod aggregate;
mod call;
mod collation;
mod collected;
mod expr;
mod from;
mod function_names;
mod fuzzy_union;
mod generator;
mod group_by;
mod grouping;
mod grouping_sets;
mod intervals;
mod naming;
mod operands;
mod pending;
mod pivot;
mod query;
mod recursive;
mod references;
mod relation;
mod select;
mod session_window;
mod set_operation;
mod star;
mod statistics;
mod subquery;
mod time_window;
mod trino;
mod user_function;
mod values;
mod window;
mod zone;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use atoll_scalar::{Column, Dialect, Result, Session, SqlError};
use sqlparser::ast;

use crate::normalize::normalize;
use crate::{Node, Rel, Scalar, Scan, SortKey, Source, TableName};
use relation::{Field, Relation};

#[cfg(test)]
pub(crate) use function_names::aggregate_reference;
pub use function_names::{is_aggregate_name, is_built_in};
pub use references::{referenced_tables, rename_tables};
pub use user_function::{Parameter, Returns, UserFunction};

/// The tables and views that a query may name.
pub trait Catalog {
    fn lookup(&self, name: &TableName) -> Result<Option<Entry>>;

    /// Names to suggest for a mistyped one.
    fn names(&self) -> Vec<String>;
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// `name` is the one that the plan's scans will hold.
    Table { name: TableName, schema: SchemaRef },
    /// `columns` renames the query's results, unless it is empty.
    View { query: Arc<ast::Query>, columns: Vec<String>, dialect: Dialect },
    /// Under a name that [`TableName::of_function`] gave.
    Function(Arc<UserFunction>),
}

/// A bound query.
#[derive(Clone, Debug)]
pub struct Query {
    pub rel: Rel,
    /// The result: distinct columns of `rel`, with their names.
    pub outputs: Vec<(String, Column)>,
    /// An outermost ORDER BY, which may use other columns of `rel`.
    pub order: Vec<SortKey>,
    /// That in which it was bound, and in which whatever is put on top of it is meant.
    pub session: Session,
}

impl Query {
    /// Gives the results the names of a column list.
    pub fn renamed(mut self, names: &[String]) -> Result<Self> {
        require_width(names.len(), self.outputs.len())?;
        self.outputs.iter_mut().zip(names).for_each(|((name, _), new)| name.clone_from(new));
        Ok(self)
    }

    pub fn output_columns(&self) -> Vec<Column> {
        self.outputs.iter().map(|(_, column)| column.clone()).collect()
    }
}

/// Resolves a query's names and types, and normalises its plan.
pub fn bind_query(query: &ast::Query, session: &Session, catalog: &dyn Catalog) -> Result<Query> {
    let mut binder = Binder::new(catalog, session.clone(), Vec::new());
    let relation = binder.query(query)?;
    require_modest(&relation.rel)?;
    let relation = Relation { rel: zone::localize(&relation.rel, session)?, ..relation };
    let relation = collation::finish(relation)?;
    let outputs: Vec<_> =
        relation.visible().map(|field| (field.name.clone(), field.column.clone())).collect();
    let mut needed: Vec<_> = outputs.iter().map(|(_, column)| column.clone()).collect();
    for key in &relation.order {
        if !needed.contains(&key.column) {
            needed.push(key.column.clone());
        }
    }
    let rel = normalize(&relation.rel.after_pass("binding"), &needed);
    require_known_types(&rel, catalog)?;
    Ok(Query { rel, outputs, order: relation.order, session: session.clone() })
}

/// A table may have a column of a type that Atoll lacks, as long as the query does not need it.
fn require_known_types(rel: &Rel, catalog: &dyn Catalog) -> Result<()> {
    for node in rel.nodes() {
        let Node::Scan(Scan { source: Source::Table(table), columns, .. }) = node.node() else {
            continue;
        };
        for (_, name) in columns.iter().filter(|(column, _)| column.data_type().is_null()) {
            if let Some(Entry::Table { schema, .. }) = catalog.lookup(table)?
                && let Some((_, field)) = schema.column_with_name(name)
                && let Some(foreign) = field.metadata().get(atoll_types::FOREIGN_TYPE)
            {
                return Err(unsupported(format!(
                    "the type `{foreign}` of the column `{name}` in `{table}`"
                ))
                .with_help(format!("leave the column out, as with `* EXCEPT ({name})`")));
            }
        }
    }
    Ok(())
}

struct Binder<'a> {
    catalog: &'a dyn Catalog,
    session: Session,
    /// The common table expressions in scope, innermost last.
    named: Vec<(String, Relation)>,
    /// The columns of the enclosing queries, innermost last.
    outer: Vec<Vec<Field>>,
    /// Within a subquery: the enclosing query's aggregates that it uses, each with the column that
    /// stands for it.
    outer_aggregates: Option<Vec<(Column, ast::Function)>>,
    /// The views and functions being expanded.
    views: Vec<TableName>,
    /// Within a function: those of its parameters that stand for their arguments at once.
    arguments: Vec<(Column, Scalar)>,
}

impl<'a> Binder<'a> {
    fn new(catalog: &'a dyn Catalog, session: Session, views: Vec<TableName>) -> Self {
        Self {
            catalog,
            session,
            named: Vec::new(),
            outer: Vec::new(),
            outer_aggregates: None,
            views,
            arguments: Vec::new(),
        }
    }
}

fn require_width(names: usize, columns: usize) -> Result<()> {
    if names == columns {
        return Ok(());
    }
    Err(SqlError::new(format!(
        "the column list has {names} names, but the query has {columns} columns"
    )))
}

/// Each use of a common table expression is planned apart, so a short text can stand for a vast
/// plan.
fn require_modest(rel: &Rel) -> Result<()> {
    const MOST_OPERATORS: u64 = 50_000;
    let mut sizes = std::collections::HashMap::new();
    for node in rel.nodes() {
        let size = 1 + node.inputs().into_iter().map(|input| sizes[input]).sum::<u64>();
        if size > MOST_OPERATORS {
            return Err(SqlError::new(format!(
                "the query expands to more than {MOST_OPERATORS} operators"
            ))
            .with_help("make a model of a common table expression that is used many times"));
        }
        sizes.insert(node, size);
    }
    Ok(())
}

/// The text of a view or a function may lie in another file, so its places mean nothing here.
fn elsewhere(kind: &str, name: &TableName, error: SqlError) -> SqlError {
    SqlError { message: format!("in the {kind} `{name}`: {error}"), span: None, ..error }
}

fn unsupported(what: impl std::fmt::Display) -> SqlError {
    SqlError::new(format!("{what} is not supported"))
}

fn same_name(a: &str, b: &str) -> bool {
    // Greek has a second small sigma for the end of a word.
    let small = |letter: char| if letter == 'ς' { 'σ' } else { letter }.to_lowercase();
    a.chars().flat_map(small).eq(b.chars().flat_map(small))
}
