//! Makes operators that compare bytes heed collations, by giving them keys:
//!
//! ```text
//! Aggregate by name: count(*)    ⇒    Aggregate by _folded(name): max(name), count(*)
//! ```
//!
//! A group shows the greatest of its spellings, so that the result does not depend on the order of
//! rows. What the expressions themselves compare is left to [`Collations`].

use atoll_scalar::{Collations, Column, Result, Scalar, SqlError, field};
use itertools::Itertools;

use super::relation::Relation;
use super::values::{only_if, tuple};
use crate::AggregateFunction::{self, Collect, Max, Min};
use crate::decorrelate::{self, free_columns};
use crate::{JoinKind, Node, Rel, SortKey, Source, WindowFunction, inline, passed};

/// A whole query, with no collation left but in the types of its results.
pub(super) fn finish(mut relation: Relation) -> Result<Relation> {
    if !names_collation(&relation.rel) {
        return Ok(relation);
    }
    let mut known = Collations::default();
    let mut keyed = Keyed::over(&resolve(&relation.rel, &mut known)?, &known);
    relation.order = keyed.order(&relation.order)?;
    for field in &mut relation.fields {
        if let Some(sql_type) = known.type_of(&field.column) {
            let typed = Column::of_type(&field.name, sql_type);
            keyed.items.push((typed.clone(), std::mem::replace(&mut field.column, typed).scalar()));
        }
    }
    relation.rel = keyed.finish().rebuild(&mut |rel, inputs| {
        Ok(rel.map_scalars(&mut |scalar| scalar.without_collations().fold()).with_inputs(inputs))
    })?;
    Ok(relation)
}

/// [`decorrelate::dependent_join`] groups and joins by values of its own choosing, and means their
/// bytes. So the subquery's comparisons are settled first, and it is shown no collated column.
pub(super) fn dependent_join(
    outer: &Rel,
    kind: JoinKind,
    inner: &Rel,
    conditions: Vec<Scalar>,
) -> Result<Rel> {
    if !(names_collation(outer)
        || names_collation(inner)
        || conditions.iter().any(Scalar::names_collation))
    {
        return decorrelate::dependent_join(outer, kind, inner, conditions);
    }
    let (mut known, mut plain, mut stand_ins) = (Collations::default(), Vec::new(), Vec::new());
    resolve(outer, &mut known)?;
    for column in free_columns(inner).into_iter().filter(|column| outer.columns().contains(column))
    {
        let Some(sql_type) = known.type_of(&column) else { continue };
        let twin = Column::new(column.name(), column.data_type().clone());
        plain.push((twin.clone(), column.scalar().compared_by_bytes()));
        stand_ins.push((column, twin.scalar().collated_as(&sql_type)));
    }
    let inner =
        inner.transform(&mut |rel| rel.map_scalars(&mut |scalar| inline(scalar, &stand_ins)));
    let inner = resolve(&inner, &mut known)?;
    let conditions = conditions.iter().map(|condition| known.resolve(condition)).try_collect()?;
    decorrelate::dependent_join(&outer.extend(plain), kind, &inner, conditions)
}

fn names_collation(plan: &Rel) -> bool {
    plan.nodes().iter().any(|rel| rel.scalars().into_iter().any(Scalar::names_collation))
}

/// Notes the collation of each column, and rewrites what compares by one. The markers stay, and
/// resolving the plan again changes nothing.
fn resolve(plan: &Rel, known: &mut Collations) -> Result<Rel> {
    plan.rebuild(&mut |rel, inputs| {
        let resolved = rel.try_map_scalars(&|scalar| known.resolve(scalar))?;
        for (column, value) in definitions(&resolved) {
            known.define(column, value)?;
        }
        match rel.node() {
            Node::Scan(scan) if scan.source != Source::LastRound => {
                rel.columns().iter().for_each(|column| known.declare(column))
            }
            Node::Union { .. } => {
                for column in rel.columns() {
                    known.require_one(column).map_err(|error| {
                        SqlError::new(format!(
                            "in the column `{}` of a set operation: {error}",
                            column.name()
                        ))
                    })?;
                }
            }
            Node::Aggregate(_) | Node::Window(_) | Node::TopK(_) => {
                return Keyed::over(&inputs[0], known).operator(rel);
            }
            _ => {}
        }
        Ok(resolved.with_inputs(inputs))
    })
}

/// The columns that an operator makes, each with a value whose strings it holds.
fn definitions(rel: &Rel) -> Vec<(&Column, &Scalar)> {
    match rel.node() {
        Node::Values { columns, rows } => {
            rows.iter().flat_map(|row| columns.iter().zip(row)).collect()
        }
        Node::Project { items, .. } => {
            items.iter().map(|(column, value)| (column, value)).collect()
        }
        Node::Unnest(unnest) => vec![(&unnest.element, &unnest.array)],
        Node::Aggregate(aggregate) => aggregate
            .calls
            .iter()
            .filter_map(|(column, call)| Some((column, call.args.first()?)))
            .collect(),
        Node::Window(window) => window
            .calls
            .iter()
            .filter_map(|(column, call)| Some((column, call.args.first()?)))
            .collect(),
        _ => Vec::new(),
    }
}

/// An operator's input, with the columns that it needs in place of collated ones.
struct Keyed<'k> {
    known: &'k Collations,
    input: Rel,
    items: Vec<(Column, Scalar)>,
    /// The operator's own columns that now follow from others.
    results: Vec<(Column, Scalar)>,
}

impl<'k> Keyed<'k> {
    fn over(input: &Rel, known: &'k Collations) -> Self {
        Self { known, input: input.clone(), items: Vec::new(), results: Vec::new() }
    }

    fn operator(mut self, rel: &Rel) -> Result<Rel> {
        let keyed = match rel.node() {
            Node::Aggregate(aggregate) => {
                let (keys, mut calls) = (self.keys(&aggregate.keys)?, aggregate.calls.clone());
                for (column, call) in &mut calls {
                    self.order_by_key(call.function, &mut call.args, column)?;
                }
                for key in &aggregate.keys {
                    let Some(sql_type) = self.known.type_of(key) else { continue };
                    let (spelling, shown) = (
                        self.column(key.scalar().compared_by_bytes()),
                        Column::new(key.name(), key.data_type().clone()),
                    );
                    self.results.push((key.clone(), shown.scalar().collated_as(&sql_type)));
                    calls.push((shown, Max.of([spelling.scalar()])));
                }
                self.finish().aggregate(&keys, calls)
            }
            Node::Window(window) => {
                let (partition, order, mut calls) = (
                    self.keys(&window.partition)?,
                    self.order(&window.order)?,
                    window.calls.clone(),
                );
                for (column, call) in &mut calls {
                    if let WindowFunction::Aggregate(function) = call.function {
                        self.order_by_key(function, &mut call.args, column)?;
                    }
                }
                self.finish().window(&partition, &order, calls)
            }
            Node::TopK(top) => {
                let (partition, order) = (self.keys(&top.partition)?, self.order(&top.order)?);
                self.finish().top_k(&partition, &order, top.offset, top.limit)
            }
            _ => rel.clone(),
        };
        Ok(keyed.project(
            passed(rel.columns()).map(|(column, value)| (column, inline(&value, &self.results))),
        ))
    }

    fn column(&mut self, value: Scalar) -> Column {
        let column = Column::new("key", value.data_type());
        self.items.push((column.clone(), value));
        column
    }

    fn key(&mut self, column: &Column) -> Result<Column> {
        match self.known.type_of(column) {
            Some(_) => Ok(self.column(self.known.key(column)?)),
            None => Ok(column.clone()),
        }
    }

    fn keys(&mut self, columns: &[Column]) -> Result<Vec<Column>> {
        columns.iter().map(|column| self.key(column)).collect()
    }

    fn order(&mut self, order: &[SortKey]) -> Result<Vec<SortKey>> {
        order.iter().map(|by| Ok(SortKey { column: self.key(&by.column)?, ..by.clone() })).collect()
    }

    /// Has an aggregate that sorts its values sort pairs of a key and a value instead.
    fn order_by_key(
        &mut self,
        function: AggregateFunction,
        args: &mut [Scalar],
        result: &mut Column,
    ) -> Result<()> {
        let (Min | Max | Collect, [argument @ Scalar::Column(_)], Some(sql_type)) =
            (function, args, self.known.type_of(result))
        else {
            return Ok(());
        };
        let key =
            argument.as_column().map_or(Ok(argument.clone()), |column| self.known.key(column))?;
        let pair = only_if(argument.clone().is_not_null(), tuple(vec![key, argument.clone()]))
            .compared_by_bytes();
        let data_type = if function == Collect {
            atoll_scalar::list_type(pair.data_type())
        } else {
            pair.data_type()
        };
        let pairs = Column::new(result.name(), data_type);
        let value = field(pairs.scalar(), "col2")?.collated_as(&sql_type);
        self.results.push((std::mem::replace(result, pairs), value));
        *argument = self.column(pair).scalar();
        Ok(())
    }

    fn finish(&self) -> Rel {
        self.input.extend(self.items.clone())
    }
}
