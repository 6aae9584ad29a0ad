//! From the syntax tree to the algebra, with Spark's rules for names and types.
//!
//! `query` and `from` bind the outline of a query, `select` the clauses of one SELECT in the order
//! in which SQL evaluates them, and `expr` what scalar expressions cannot: names, subqueries,
//! aggregates, windows and generators. Those last four become placeholder columns, which `pending`
//! computes at the step that first needs them.

mod aggregate;
mod call;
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
mod set_operation;
mod statistics;
mod subquery;
mod time_window;
mod trino;
mod values;
mod window;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use atoll_scalar::{Column, Dialect, Result, Session, SqlError};
use sqlparser::ast;

use crate::normalize::normalize;
use crate::{Rel, SortKey, TableName};
use relation::{Field, Relation};

#[cfg(test)]
pub(crate) use function_names::aggregate_reference;
pub use references::referenced_tables;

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
}

/// A bound query.
#[derive(Clone, Debug)]
pub struct Query {
    pub rel: Rel,
    /// The result: distinct columns of `rel`, with their names.
    pub outputs: Vec<(String, Column)>,
    /// An outermost ORDER BY, which may use other columns of `rel`.
    pub order: Vec<SortKey>,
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
    let outputs: Vec<_> =
        relation.visible().map(|field| (field.name.clone(), field.column.clone())).collect();
    let mut needed: Vec<_> = outputs.iter().map(|(_, column)| column.clone()).collect();
    for key in &relation.order {
        if !needed.contains(&key.column) {
            needed.push(key.column.clone());
        }
    }
    let bound = relation.rel.after_pass("binding");
    Ok(Query { rel: normalize(&bound, &needed), outputs, order: relation.order })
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
    /// The views being expanded.
    views: Vec<TableName>,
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

fn unsupported(what: impl std::fmt::Display) -> SqlError {
    SqlError::new(format!("{what} is not supported"))
}

fn same_name(a: &str, b: &str) -> bool {
    // Greek has a second small sigma for the end of a word.
    let small = |letter: char| if letter == 'ς' { 'σ' } else { letter }.to_lowercase();
    a.chars().flat_map(small).eq(b.chars().flat_map(small))
}
