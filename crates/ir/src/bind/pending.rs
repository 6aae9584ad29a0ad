//! The subqueries, aggregates and windows of one SELECT, between being read and being planned.
//!
//! Each stands in its expression as a placeholder column, and is added to the plan by the first
//! step that reads it.

use std::collections::HashMap;

use atoll_scalar::{Column, Op, Result, Scalar};
use sqlparser::ast::{Function, WindowSpec};
use sqlparser::tokenizer::Span;

use super::collation::dependent_join;
use super::collected::Aggregates;
use super::operands::{Over, window};
use crate::decorrelate::free_columns;
use crate::{JoinKind, Rel, WindowCall};

#[derive(Default)]
pub(super) struct Pending {
    pub(super) subqueries: Vec<(Column, Subquery)>,
    /// The CASE expressions that stand for IN and ANY.
    pub(super) three_valued: Vec<Scalar>,
    pub(super) windows: Vec<(Column, Over, WindowCall)>,
    pub(super) aggregates: Aggregates,
    /// The windows that the WINDOW clause names.
    pub(super) named_windows: Vec<(String, WindowSpec)>,
    /// The call of `window` or `session_window` in GROUP BY, and the column of the input that holds its value.
    pub(super) time_window: Option<(Function, Column)>,
    mentions: HashMap<Column, Span>,
}

impl Pending {
    pub(super) fn has_subqueries(&self) -> bool {
        !self.subqueries.is_empty()
    }

    pub(super) fn mention(&mut self, column: Column, span: Span) {
        self.mentions.entry(column).or_insert(span);
    }

    pub(super) fn mentions(&self, column: &Column) -> bool {
        self.mentions.contains_key(column)
    }

    /// Where the query first names a column.
    pub(super) fn place_of(&self, column: &Column) -> Span {
        self.mentions.get(column).copied().unwrap_or(Span::empty())
    }

    /// Whether it reads an aggregate or a window.
    pub(super) fn is_grouped(&self, scalar: &Scalar) -> bool {
        scalar
            .columns()
            .iter()
            .any(|c| self.aggregates.defines(c) || self.windows.iter().any(|(own, ..)| own == c))
    }

    pub(super) fn add_window(&mut self, over: &Over, call: WindowCall, column: Column) -> Scalar {
        if let Some((known, ..)) =
            self.windows.iter().find(|(_, other, same)| other == over && *same == call)
        {
            return known.scalar();
        }
        self.windows.push((column.clone(), over.clone(), call));
        column.scalar()
    }

    /// The columns that `scalar` reads, itself or through its placeholders.
    pub(super) fn inputs(&self, scalar: &Scalar) -> Vec<Column> {
        scalar.columns().into_iter().chain(self.placeholder_inputs(scalar)).collect()
    }

    /// The columns that the subqueries and windows in `scalar` read.
    pub(super) fn placeholder_inputs(&self, scalar: &Scalar) -> Vec<Column> {
        let (used, mut read) = (scalar.columns(), Vec::new());
        for (_, subquery) in self.subqueries.iter().filter(|(column, _)| used.contains(column)) {
            read.extend(
                free_columns(&subquery.rel).iter().flat_map(|column| self.inputs(&column.scalar())),
            );
            read.extend(subquery.conditions.iter().flat_map(|condition| self.inputs(condition)));
        }
        for (_, over, call) in self.windows.iter().filter(|(column, ..)| used.contains(column)) {
            read.extend(over.values().chain(&call.args).flat_map(|value| self.inputs(value)));
        }
        read
    }

    /// Rewrites what is still to be planned, as grouping must.
    pub(super) fn rewrite(&mut self, rewrite: &mut dyn FnMut(&Scalar) -> Scalar) {
        for (_, over, call) in &mut self.windows {
            let order = over.order.iter_mut().map(|key| &mut key.value);
            over.partition
                .iter_mut()
                .chain(order)
                .chain(&mut call.args)
                .for_each(|value| *value = rewrite(value));
        }
        for (_, subquery) in &mut self.subqueries {
            subquery.conditions.iter_mut().for_each(|condition| *condition = rewrite(condition));
            subquery.rel = subquery.rel.transform(&mut |rel| rel.map_scalars(rewrite));
        }
    }

    /// `rel`, with the subqueries and windows that these expressions read.
    pub(super) fn provide<'x>(
        &self,
        rel: &Rel,
        scalars: impl IntoIterator<Item = &'x Scalar>,
    ) -> Result<Rel> {
        self.provide_columns(
            rel.clone(),
            &scalars.into_iter().flat_map(Scalar::columns).collect::<Vec<_>>(),
        )
    }

    /// A subquery within a user's function may read another, which is an argument.
    fn provide_for(&self, rel: &Rel, subquery: &Subquery) -> Result<Rel> {
        self.provide_columns(self.provide(rel, &subquery.conditions)?, &free_columns(&subquery.rel))
    }

    fn provide_columns(&self, mut rel: Rel, wanted: &[Column]) -> Result<Rel> {
        for (column, subquery) in
            self.subqueries.iter().filter(|(column, _)| wanted.contains(column))
        {
            if !rel.columns().contains(column) {
                rel = subquery.attach(&self.provide_for(&rel, subquery)?, column)?;
            }
        }
        // Calls over the same window share a step, unless one reads another.
        let mut waiting: Vec<_> =
            self.windows.iter().filter(|(column, ..)| wanted.contains(column)).collect();
        for (_, over, call) in &waiting {
            rel = self.provide(&rel, over.values().chain(&call.args))?;
        }
        waiting.retain(|(column, ..)| !rel.columns().contains(column));
        while let Some((_, over, _)) = waiting.first().copied() {
            let calls = waiting
                .extract_if(.., |(_, other, _)| other == over)
                .map(|(c, _, call)| (c.clone(), call.clone()));
            rel = window(&rel, over, calls.collect());
        }
        Ok(rel)
    }

    /// The rows that meet the conditions. A whole condition that is an EXISTS becomes a semi or an
    /// anti join.
    pub(super) fn filter(&self, rel: &Rel, conditions: Vec<Scalar>) -> Result<Rel> {
        let reads_subquery = |c: &Scalar| {
            c.columns().iter().any(|c| self.subqueries.iter().any(|(own, _)| own == c))
        };
        // Plain conditions go first, to shrink the subqueries' work, unless a subquery before them
        // may be their guard.
        let first_subquery = conditions.iter().position(reads_subquery).unwrap_or(conditions.len());
        let (early, late): (Vec<_>, Vec<_>) =
            conditions.into_iter().enumerate().partition(|(at, condition)| {
                *at < first_subquery || !(reads_subquery(condition) || condition.can_fail())
            });
        let early: Vec<_> = early.into_iter().map(|(_, condition)| condition).collect();
        let mut rel = self.provide(rel, &early)?.filter(early);
        for condition in late.iter().flat_map(|(_, condition)| self.as_filter(condition)) {
            let negated = condition.op() == Some(Op::Not);
            let tested = if negated { &condition.args()[0] } else { &condition };
            rel =
                match self.subqueries.iter().find(|(column, _)| Some(column) == tested.as_column())
                {
                    Some((_, subquery)) if subquery.tests_existence => {
                        let kind = if negated { JoinKind::Anti } else { JoinKind::Semi };
                        subquery.join(&self.provide_for(&rel, subquery)?, kind)?
                    }
                    _ => self.provide(&rel, [&condition])?.filter([condition.clone()]),
                };
        }
        Ok(rel)
    }
}

pub(super) struct Subquery {
    pub(super) rel: Rel,
    /// Its placeholder says whether a row meets the conditions. Otherwise it is the first column of
    /// the only row.
    pub(super) tests_existence: bool,
    pub(super) conditions: Vec<Scalar>,
}

impl Subquery {
    pub(super) fn attach(&self, outer: &Rel, placeholder: &Column) -> Result<Rel> {
        if self.tests_existence {
            return self.join(outer, JoinKind::Mark(placeholder.clone()));
        }
        dependent_join(
            outer,
            JoinKind::Inner,
            &self.rel.rename(std::slice::from_ref(placeholder)),
            Vec::new(),
        )
    }

    pub(super) fn join(&self, outer: &Rel, kind: JoinKind) -> Result<Rel> {
        dependent_join(outer, kind, &self.rel, self.conditions.clone())
    }
}
