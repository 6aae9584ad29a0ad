//! One SELECT while it is being built, and how it is closed into a CTE.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use atoll_scalar::{Column, Op, Result, Scalar, quote_identifier};
use itertools::Itertools;

use super::Emitter;
use super::names::Namespace;
use crate::{AggregateFunction, Rel, SortKey, WindowCall};

/// The expressions of a SELECT read only columns that stand for an [`Atom`], never those of the
/// plan. So two SELECTs can be merged, whatever plan columns they had in common.
#[derive(Clone, Default)]
pub(super) struct Select {
    /// The value of each column of the plan node.
    pub values: HashMap<Column, Scalar>,
    pub from: Vec<FromItem>,
    pub conditions: Vec<Scalar>,
    /// The conditions as they were before being guarded by one another.
    pub held: Vec<Scalar>,
    /// `EXISTS` if true, `NOT EXISTS` if false.
    pub subqueries: Vec<(bool, Select)>,
    pub group_by: Option<Vec<Scalar>>,
    pub having: Vec<Scalar>,
    pub order_by: Vec<Order>,
    pub limit: Option<u64>,
    pub offset: u64,
    pub stage: Clause,
    /// What to call it, should it become a CTE.
    pub label: &'static str,
}

/// The last clause in use, in SQL's order of evaluation. An operator fits only in a clause that
/// comes later.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Clause {
    #[default]
    Rows,
    Grouped,
    /// It has values that may stand only in the select list, such as windows.
    Listed,
    Ordered,
}

#[derive(Clone)]
pub(super) struct FromItem {
    pub id: usize,
    pub join: Joining,
    pub source: FromSource,
    pub on: Vec<Scalar>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Joining {
    Inner,
    Left,
    Full,
}

#[derive(Clone)]
pub(super) enum FromSource {
    Relation(Relation),
    /// Has one row, whose column `found` tells whether this SELECT has any.
    Test(Box<Select>),
    /// Has the columns `element` and, if asked for, `position`.
    Unnest {
        array: Scalar,
        with_position: bool,
        outer: bool,
    },
}

/// A table, a CTE or a subquery.
#[derive(Clone)]
pub(super) struct Relation {
    pub sql: String,
    pub alias: String,
    pub columns: Vec<String>,
    /// Whether it reads a recursive CTE from within, which another CTE cannot do for it.
    pub reads_round: bool,
}

#[derive(Clone, PartialEq)]
pub(super) struct Order {
    pub value: Scalar,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone)]
pub(super) enum Atom {
    Field {
        source: usize,
        name: String,
    },
    /// A computed key of GROUP BY. It must be spelt alike wherever it appears.
    Key(Scalar),
    /// Any one of a group's values.
    AnyValue(Scalar),
    Aggregate(AggregateFunction, Vec<Scalar>),
    Window(Box<WindowAtom>),
}

#[derive(Clone)]
pub(super) struct WindowAtom {
    pub call: WindowCall,
    pub partition: Vec<Scalar>,
    pub order: Vec<Order>,
    /// A row number that breaks the ties of `order`, for a call whose frame needs those ties.
    pub rank: Option<Scalar>,
}

impl Select {
    /// An expression of the plan, in terms of this SELECT.
    pub(super) fn resolve(&self, scalar: &Scalar) -> Scalar {
        scalar.replace(&mut |part| self.values.get(part.as_column()?).cloned())
    }

    pub(super) fn value(&self, column: &Column) -> Scalar {
        self.resolve(&column.scalar())
    }

    /// Constants are left out: they order nothing, and SQL would take a number for a position.
    pub(super) fn sort_keys(&self, keys: &[SortKey]) -> Vec<Order> {
        let order = |key: &SortKey| Order {
            value: self.value(&key.column),
            descending: key.descending,
            nulls_first: key.nulls_first,
        };
        keys.iter()
            .map(order)
            .filter(|key| !key.value.columns().is_empty() || key.value.volatile().is_some())
            .collect()
    }

    fn reads_round(&self) -> bool {
        let in_source = |item: &FromItem| match &item.source {
            FromSource::Relation(relation) => relation.reads_round,
            FromSource::Test(inner) => inner.reads_round(),
            FromSource::Unnest { .. } => false,
        };
        self.from.iter().any(in_source)
            || self.subqueries.iter().any(|(_, inner)| inner.reads_round())
    }

    /// What its correlated subqueries read.
    pub(super) fn inner_relations(&self) -> impl Iterator<Item = &Relation> {
        let tests = self.from.iter().filter_map(|item| match &item.source {
            FromSource::Test(inner) => Some(&**inner),
            _ => None,
        });
        let sources = tests
            .chain(self.subqueries.iter().map(|(_, inner)| inner))
            .flat_map(|inner| &inner.from);
        sources.filter_map(|item| match &item.source {
            FromSource::Relation(relation) => Some(relation),
            _ => None,
        })
    }

    pub(super) fn has_test(&self) -> bool {
        self.from.iter().any(|item| matches!(item.source, FromSource::Test(_)))
    }

    pub(super) fn computes(&self) -> bool {
        self.values.values().any(|value| value.as_column().is_none())
    }

    /// Whether it has expressions that must not be copied or moved. DuckDB counts raising an error
    /// among them.
    pub(super) fn is_volatile(&self) -> bool {
        self.values.values().chain(&self.conditions).any(|value| value.volatile().is_some())
            || self.values.values().any(|value| value.any(&mut |part| part.op() == Some(Op::Raise)))
    }
}

impl Emitter<'_> {
    pub(super) fn atom(&mut self, atom: Atom, data_type: &DataType) -> Scalar {
        let column = Column::new("", data_type.clone());
        self.atoms.insert(column.clone(), atom);
        column.scalar()
    }

    pub(super) fn add_source(&mut self, select: &mut Select, source: FromSource) -> usize {
        self.next_source += 1;
        select.from.push(FromItem {
            id: self.next_source,
            join: Joining::Inner,
            source,
            on: Vec::new(),
        });
        self.next_source
    }

    /// A SELECT of the relation's columns, which become `columns` by position.
    pub(super) fn read(&mut self, relation: &Relation, columns: &[Column]) -> Select {
        let mut select = Select { label: "selected", ..Select::default() };
        let source = self.add_source(&mut select, FromSource::Relation(relation.clone()));
        for (column, name) in columns.iter().zip(&relation.columns) {
            let field = self.atom(Atom::Field { source, name: name.clone() }, column.data_type());
            select.values.insert(column.clone(), field);
        }
        select
    }

    /// Writes the UNION ALL of `selects` as a CTE.
    pub(super) fn close(&mut self, selects: &[Select], columns: &[Column]) -> Result<Relation> {
        let label = if let [only] = selects { only.label } else { "combined" };
        let outputs = named(columns);
        let lines = self.write_union(selects, &outputs)?;
        let alias = self.relations.claim(label);
        let reads_round = selects.iter().any(Select::reads_round);
        let sql = if reads_round {
            format!("({})", one_line(&lines))
        } else {
            let name = quote_identifier(&alias, self.dialect);
            self.ctes.push((name.clone(), lines));
            name
        };
        Ok(Relation {
            sql,
            alias,
            columns: outputs.into_iter().map(|(name, _)| name).collect(),
            reads_round,
        })
    }

    /// The same rows from a fresh SELECT, in which every clause is free.
    pub(super) fn reopen(&mut self, selects: &[Select], columns: &[Column]) -> Result<Select> {
        let relation = self.close(selects, columns)?;
        Ok(self.read(&relation, columns))
    }

    /// One SELECT for `rel` that passes the test: its own if that does, and otherwise a fresh one.
    pub(super) fn single(&mut self, rel: &Rel, fits: impl Fn(&Select) -> bool) -> Result<Select> {
        let mut selects = self.selects(rel)?;
        match selects.as_slice() {
            [only] if fits(only) && !only.is_volatile() => Ok(selects.remove(0)),
            _ => self.reopen(&selects, rel.columns()),
        }
    }
}

/// Each column under its own label, numbered only where two collide.
pub(super) fn named(columns: &[Column]) -> Vec<(String, Column)> {
    let mut names = Namespace::default();
    let is_plain = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || " _-".contains(c))
    };
    let mut name =
        |column: &Column| match column.name().split('(').next().filter(|label| is_plain(label)) {
            Some(label) => names.claim(label),
            None => names.claim("value"),
        };
    columns.iter().map(|column| (name(column), column.clone())).collect()
}

pub(super) fn one_line(lines: &[String]) -> String {
    lines.iter().map(|line| line.trim_start()).join(" ")
}
