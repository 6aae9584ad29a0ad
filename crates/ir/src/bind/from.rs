//! FROM: tables, derived tables, table functions and joins.

use arrow::datatypes::Schema;
use atoll_scalar::{
    Column, Dialect, Result, Scalar, SqlError, apply_in, common_type, pad_to_compare,
};
use recursive::recursive;
use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, ObjectName, Spanned, TableFactor};

use super::collation::dependent_join;
use super::expr::Clause;
use super::pending::Pending;
use super::relation::{Field, Relation, resolve, unknown_column};
use super::{Binder, Entry, elsewhere, same_name, unsupported};
use crate::decorrelate::free_columns;
use crate::{JoinKind, Moment, Node, Rel, Scan, Source, TableName, View};

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[ast::TableWithJoins]) -> Result<Relation> {
        let mut joined = None;
        for item in items {
            joined = Some(self.joins(joined, item)?);
        }
        Ok(joined.unwrap_or_else(|| Relation::of(Rel::unit())))
    }

    /// In Spark a comma binds no more loosely than JOIN. In Trino it does, which shows where the
    /// left side is padded.
    #[recursive]
    fn joins(&mut self, before: Option<Relation>, item: &ast::TableWithJoins) -> Result<Relation> {
        let pads_left = |join: &ast::Join| {
            matches!(join.join_operator, JoinOperator::RightOuter(_) | JoinOperator::FullOuter(_))
        };
        let mut left = match before {
            Some(before)
                if self.session.dialect == Dialect::Trino && item.joins.iter().any(pads_left) =>
            {
                let nested = TableFactor::NestedJoin {
                    table_with_joins: Box::new(item.clone()),
                    alias: None,
                };
                return self.join(before, &nested, &JoinOperator::CrossJoin(JoinConstraint::None));
            }
            Some(before) => {
                self.join(before, &item.relation, &JoinOperator::CrossJoin(JoinConstraint::None))?
            }
            None => self.factor(&item.relation, &[])?,
        };
        for join in &item.joins {
            left = self.join(left, &join.relation, &join.join_operator)?;
        }
        Ok(left)
    }

    fn join(
        &mut self,
        left: Relation,
        factor: &TableFactor,
        operator: &JoinOperator,
    ) -> Result<Relation> {
        use JoinOperator::*;
        let (kind, constraint) = match operator {
            Inner(on) | CrossJoin(on) => (JoinKind::Inner, on),
            LeftOuter(on) | RightOuter(on) => (JoinKind::Left, on),
            FullOuter(on) => (JoinKind::Full, on),
            LeftSemi(on) => (JoinKind::Semi, on),
            LeftAnti(on) => (JoinKind::Anti, on),
            _ => return Err(unsupported("this kind of join").at(factor.span())),
        };
        if let (
            LeftOuter(JoinConstraint::On(ast::Expr::Value(on))),
            Some((args, with_ordinality, alias)),
        ) = (operator, self.as_unnest(factor))
            && on.value == ast::Value::Boolean(true)
        {
            let right =
                self.within(&left.fields, |binder| binder.unnest(args, with_ordinality, true));
            let right = right.map_err(|error| error.at(factor.span()))?.aliased(alias)?;
            let rel = dependent_join(&left.rel, JoinKind::Inner, &right.rel, Vec::new())?;
            return Ok(Relation {
                rel,
                fields: [left.fields, right.fields].concat(),
                order: Vec::new(),
            });
        }
        let swapped = matches!(operator, RightOuter(_));
        let mut right = self.factor(factor, &left.fields)?;
        let mut fields = [left.fields.as_slice(), &right.fields].concat();

        let shared = match constraint {
            JoinConstraint::Using(names) => names.iter().map(last_part).collect::<Result<_>>()?,
            JoinConstraint::Natural => {
                let in_both = left
                    .visible()
                    .filter(|own| right.visible().any(|other| same_name(&own.name, &other.name)));
                in_both.map(|field| Ident::new(&field.name)).collect()
            }
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        };
        let pairs =
            shared.iter().map(|name| Ok((column_of(&left, name)?, column_of(&right, name)?)));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let equal = pairs.iter().map(|(a, b)| {
            apply_in(self.session.dialect, "=", pad_to_compare(vec![a.scalar(), b.scalar()])?)
                .map_err(|e| e.at(factor.span()))
        });
        let mut conditions = equal.collect::<Result<Vec<_>>>()?;

        let (mut left_rel, mut pending) = (left.rel, Pending::default());
        if let JoinConstraint::On(on) = constraint {
            conditions =
                self.scope(&fields, &mut pending, Clause::Row("ON")).condition(on)?.conjuncts();
        }
        // A subquery in ON is computed on the side that it reads; one that reads both, after an
        // inner join.
        let (mut after, mut own) = (Vec::new(), Vec::new());
        for condition in conditions {
            let reads = pending.placeholder_inputs(&condition);
            match [&left_rel, &right.rel]
                .map(|side| reads.iter().any(|column| side.columns().contains(column)))
            {
                [true, true] if kind == JoinKind::Inner => after.push(condition),
                [true, true] => {
                    return Err(unsupported(
                        "a subquery that reads both sides of an outer, semi or anti join",
                    )
                    .at(factor.span()));
                }
                [true, false] => {
                    left_rel = pending.provide(&left_rel, [&condition])?;
                    own.push(condition);
                }
                [false, _] => {
                    right.rel = pending.provide(&right.rel, [&condition])?;
                    own.push(condition);
                }
            }
        }

        let lateral =
            free_columns(&right.rel).iter().any(|column| left_rel.columns().contains(column));
        let mut rel = match (lateral, swapped || kind == JoinKind::Full) {
            (true, true) => {
                return Err(
                    unsupported("a RIGHT or FULL join to a LATERAL query").at(factor.span())
                );
            }
            (true, false) => dependent_join(&left_rel, kind.clone(), &right.rel, own)?,
            (false, _) if swapped => right.rel.join(kind.clone(), &left_rel, own),
            (false, _) => left_rel.join(kind.clone(), &right.rel, own),
        };
        rel = pending.filter(&rel, after)?;
        if matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            fields = left.fields;
        }

        for (at, (ours, theirs)) in pairs.iter().enumerate() {
            let mut merged = if swapped { theirs.clone() } else { ours.clone() };
            if kind == JoinKind::Full {
                let data_type =
                    common_type(&[ours.data_type().clone(), theirs.data_type().clone()])?;
                let value =
                    ours.scalar().cast(&data_type).or_else(theirs.scalar().cast(&data_type));
                merged = Column::new(ours.name(), data_type);
                rel = rel.extend([(merged.clone(), value)]);
            }
            let name = fields
                .iter()
                .find(|field| field.column == *ours)
                .map_or(ours.name(), |field| &field.name)
                .to_string();
            fields
                .iter_mut()
                .for_each(|field| field.hidden |= field.column == *ours || field.column == *theirs);
            fields.insert(at, Field::new(&name, merged));
        }
        Ok(Relation { rel, fields, order: Vec::new() })
    }

    /// `beside` is what a LATERAL item may read.
    fn factor(&mut self, factor: &TableFactor, beside: &[Field]) -> Result<Relation> {
        if let Some((args, with_ordinality, alias)) = self.as_unnest(factor) {
            let relation =
                self.within(beside, |binder| binder.unnest(args, with_ordinality, false));
            return relation.map_err(|error| error.at(factor.span()))?.aliased(alias);
        }
        let (relation, alias) = match factor {
            TableFactor::Table { with_ordinality: true, .. } => {
                return Err(
                    unsupported("WITH ORDINALITY, except after Trino's UNNEST,").at(factor.span())
                );
            }
            TableFactor::Table { name, alias, args: None, with_hints, .. }
                if with_hints.is_empty() =>
            {
                (self.table(name)?, alias)
            }
            TableFactor::Table {
                name,
                alias,
                args: Some(ast::TableFunctionArgs { args, .. }),
                ..
            }
            | TableFactor::Function { name, alias, args, .. } => {
                (self.within(beside, |binder| binder.table_function(name, args))?, alias)
            }
            TableFactor::Derived { lateral: true, subquery, alias, .. } => {
                (self.within(beside, |binder| binder.query(subquery))?, alias)
            }
            TableFactor::Derived { subquery, alias, .. } => (self.query(subquery)?, alias),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.joins(None, table_with_joins)?, alias)
            }
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source: ast::PivotValueSource::List(values),
                alias,
                ..
            } => {
                let input = self.factor(table, beside)?;
                (
                    self.pivot(input, aggregate_functions, value_column, values)
                        .map_err(|e| e.at(factor.span()))?,
                    alias,
                )
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let input = self.factor(table, beside)?;
                let keeps_nulls = *null_inclusion == Some(ast::NullInclusion::IncludeNulls);
                (
                    self.unpivot(input, name, value, columns, keeps_nulls)
                        .map_err(|error| error.at(name.span))?,
                    alias,
                )
            }
            _ => return Err(unsupported("this kind of table").at(factor.span())),
        };
        relation.aliased(alias.as_ref())
    }

    /// Binds something that may read these columns of an enclosing query.
    pub(super) fn within<T>(
        &mut self,
        fields: &[Field],
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.outer.push(fields.to_vec());
        let bound = bind(self);
        self.outer.pop();
        bound
    }

    fn table(&mut self, written: &ObjectName) -> Result<Relation> {
        let name = TableName::from_ast(written)?;
        if let [only] = name.parts()
            && let Some((_, defined)) =
                self.named.iter().rev().find(|(defined, _)| same_name(defined, only))
        {
            return Ok(defined.fresh_copy());
        }
        match self.catalog.lookup(&name).map_err(|error| error.at(written.span()))? {
            Some(Entry::Table { name: canonical, schema }) => {
                Relation::of(read(canonical, &schema)?).named(name.parts(), &[])
            }
            Some(Entry::View { .. }) if self.views.contains(&name) => {
                Err(SqlError::new(format!("the view `{name}` reads itself, in a cycle"))
                    .at(written.span()))
            }
            Some(Entry::View { query, columns, dialect }) => {
                let views = self.views.iter().cloned().chain([name.clone()]).collect();
                let mut binder = Binder::new(self.catalog, self.session.in_dialect(dialect), views);
                binder
                    .query(&query)
                    .and_then(|view| view.named(name.parts(), &columns))
                    .map_err(|error| elsewhere("view", &name, error).at(written.span()))
            }
            Some(Entry::Function(_)) | None => {
                let known = self
                    .catalog
                    .names()
                    .into_iter()
                    .chain(self.named.iter().map(|(name, _)| name.clone()));
                Err(SqlError::new(format!("no table `{name}`"))
                    .at(written.span())
                    .suggesting(&name.to_string(), known))
            }
        }
    }
}

/// A table's rows, with its CHAR columns padded.
fn read(table: TableName, schema: &Schema) -> Result<Rel> {
    let (mut columns, mut items) = (Vec::new(), Vec::new());
    for field in schema.fields() {
        let stored = Column::new(field.name(), field.data_type().clone());
        let value = stored.scalar().read_from(field)?;
        items.push((
            value.as_column().cloned().unwrap_or_else(|| Column::holding(field.name(), &value)),
            value,
        ));
        columns.push((stored, field.name().clone()));
    }
    let scan = Scan { source: Source::Table(table), view: View::At(Moment::After), columns };
    Ok(Rel::from(Node::Scan(scan)).project(items))
}

fn last_part(name: &ObjectName) -> Result<Ident> {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.cloned().ok_or_else(|| SqlError::new("expected a column name").at(name.span()))
}

fn column_of(side: &Relation, name: &Ident) -> Result<Column> {
    let name = std::slice::from_ref(name);
    match resolve(&side.fields, name)? {
        Some(Scalar::Column(column)) => Ok(column),
        _ => Err(unknown_column(&side.fields, name)),
    }
}
