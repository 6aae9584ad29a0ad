//! UPDATE, DELETE, MERGE and REPLACE WHERE. Each clause is a query for the positions of the rows
//! that go, and the rows that come.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Fields, Int64Type, Schema};
use atoll_engine::ScanInput;
use atoll_ir::{SqlError, TableName};
use atoll_lake::{Snapshot, Transaction};
use atoll_statements::{Action, Edit, Insert, Merge, Select, Target, When, same_name};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use sqlparser::ast::{
    self, BinaryOperator, Expr, Ident, JoinConstraint, JoinOperator, TableFactor,
};

use super::write::{Counts, commit, fit};
use super::{Execution, rules};
use crate::failure::{Failure, Result};
use crate::fields::Matching;
use crate::plan;
use crate::tables::Table;

/// The target, under a name of its own so that a subquery which names the table does not see
/// positions.
struct Positioned<'a> {
    target: &'a Target,
    table: &'a Snapshot,
    alias: Ident,
}

impl<'a> Positioned<'a> {
    fn new(target: &'a Target, table: &'a Snapshot) -> Self {
        let own_name = || {
            Ident::with_span(target.span, target.name.parts().last().cloned().unwrap_or_default())
        };
        Self { target, table, alias: target.alias.clone().unwrap_or_else(own_name) }
    }

    fn name() -> TableName {
        TableName::new(["the target"])
    }

    fn relation(&self) -> TableFactor {
        Select::table(&Self::name(), self.target.span, Some(self.alias.clone()))
    }

    fn column(&self, table: &Ident, name: &str) -> Expr {
        Expr::CompoundIdentifier(vec![table.clone(), Ident::with_span(self.target.span, name)])
    }

    /// The query for one clause: the position of the row that goes, if one does, then the row that
    /// comes, if one does.
    fn query(
        &self,
        rows: Select,
        action: &Action,
        source: Option<&Ident>,
    ) -> Result<ast::Query, SqlError> {
        let schema = self.table.schema();
        let position = (!matches!(action, Action::Insert(_)))
            .then(|| self.column(&self.alias, ScanInput::POSITION));
        let each_from = |table| {
            schema.fields().iter().map(|field| self.column(table, field.name())).collect_vec()
        };
        let (mut values, assignments) = match action {
            Action::Delete => (Vec::new(), &[][..]),
            Action::Update(None) | Action::Insert(None) => {
                (each_from(source.unwrap_or(&self.alias)), &[][..])
            }
            Action::Update(Some(assignments)) => (each_from(&self.alias), &assignments[..]),
            Action::Insert(Some(assignments)) => {
                (vec![Expr::value(ast::Value::Null); schema.fields().len()], &assignments[..])
            }
        };
        // Unless they are set, they are computed again.
        if matches!(action, Action::Update(Some(_))) {
            for (position, _) in self
                .table
                .rules()
                .generated
                .iter()
                .filter_map(|(name, _)| schema.column_with_name(name))
            {
                values[position] = Expr::value(ast::Value::Null);
            }
        }
        let mut assigned = Vec::new();
        for (name, value) in assignments {
            let unqualified =
                name.value.split_once('.').filter(|(table, _)| same_name(table, &self.alias.value));
            let name =
                Ident::with_span(name.span, unqualified.map_or(&*name.value, |(_, column)| column));
            let position = plan::require_field(&schema, &name)?;
            if assigned.contains(&position) {
                return Err(SqlError::new(format!("`{}` is set twice", name.value)).at(name.span));
            }
            assigned.push(position);
            values[position] = value.clone();
        }
        Ok(rows.items(position.into_iter().chain(values)).query())
    }
}

impl Execution<'_> {
    pub(super) async fn edit(
        &self,
        target: &Target,
        table: &Snapshot,
        edit: &Edit,
    ) -> Result<Counts> {
        let target = Positioned::new(target, table);
        let rows = Select::from(target.relation()).filter(edit.condition.clone());
        let query = target
            .query(rows, &edit.action, None)
            .map_err(|error| self.problem(target.target, error))?;
        let operation = if matches!(edit.action, Action::Delete) { "DELETE" } else { "UPDATE" };
        self.apply(&target, &[(query, &edit.action)], None, operation).await
    }

    pub(super) async fn replace_where(
        &self,
        target: &Target,
        table: &Snapshot,
        insert: &Insert,
    ) -> Result<Counts> {
        let target = Positioned::new(target, table);
        let rows = Select::from(target.relation()).filter(insert.replaces.clone());
        let query = target
            .query(rows, &Action::Delete, None)
            .map_err(|error| self.problem(target.target, error))?;
        self.apply(&target, &[(query, &Action::Delete)], Some(insert), "WRITE").await
    }

    pub(super) async fn merge(
        &self,
        target: &Target,
        table: &Snapshot,
        merge: &Merge,
    ) -> Result<Counts> {
        let (target, (source, source_name)) =
            (Positioned::new(target, table), named(merge.source.clone()));
        let (on, mut queries) = (JoinConstraint::On(merge.on.clone()), Vec::new());
        for (index, (when, edit)) in merge.clauses.iter().enumerate() {
            let rows = match when {
                When::Matched => Select::from(target.relation())
                    .join(JoinOperator::Inner(on.clone()), source.clone()),
                When::NotMatched => Select::from(source.clone())
                    .join(JoinOperator::LeftAnti(on.clone()), target.relation()),
                When::NotMatchedBySource => Select::from(target.relation())
                    .join(JoinOperator::LeftAnti(on.clone()), source.clone()),
            };
            // Only the first clause that fits a row applies to it.
            let earlier = merge.clauses[..index]
                .iter()
                .filter(|(other, _)| other == when)
                .map(|(_, edit)| edit.condition.clone());
            let Some(earlier) = earlier.collect::<Option<Vec<_>>>() else {
                return Err(self.problem(
                    target.target,
                    SqlError::new("only the last clause of its kind may lack a condition"),
                ));
            };
            let unmet = earlier.into_iter().map(|condition| Expr::IsNotTrue(condition.into()));
            let both = |left: Expr, right: Expr| Expr::BinaryOp {
                left: left.into(),
                op: BinaryOperator::And,
                right: right.into(),
            };
            let rows = rows.filter(unmet.chain(edit.condition.clone()).reduce(both));
            let query = target
                .query(rows, &edit.action, Some(&source_name))
                .map_err(|error| self.problem(target.target, error))?;
            queries.push((query, &edit.action));
        }
        self.apply(&target, &queries, None, "MERGE").await
    }

    async fn apply(
        &self,
        target: &Positioned<'_>,
        clauses: &[(ast::Query, &Action)],
        insert: Option<&Insert>,
        operation: &str,
    ) -> Result<Counts> {
        let schema = target.table.schema();
        let fields = schema.fields().iter().cloned().chain([Field::new(
            ScanInput::POSITION,
            DataType::Int64,
            true,
        )
        .into()]);
        let positioned = Table {
            name: Positioned::name(),
            schema: Schema::new(fields.collect::<Fields>()).into(),
            snapshot: None,
        };
        let queries =
            clauses.iter().map(|(query, _)| query).chain(insert.map(|insert| &*insert.query));
        let (tables, mut scan_inputs) = self.open(&queries.collect_vec(), Some(positioned)).await?;
        scan_inputs.insert(Positioned::name(), ScanInput::Files(target.table.files()));
        let inputs = tables.inputs(self.runner.options.now);

        let (mut transaction, mut counts, mut gone) =
            (Transaction::edit(target.table)?, Counts::default(), Vec::new());
        for (query, action) in clauses {
            let query = self.bind_in(query, &tables)?;
            if clauses.len() > 1
                && atoll_ir::prune(&query.rel, &[]).nodes().iter().any(|rel| rel.is_volatile())
            {
                return Err(Failure::new(
                    "in a MERGE of several clauses, which rows match must be deterministic",
                ));
            }
            let first_value = usize::from(!matches!(action, Action::Insert(_)));
            let matching = match action {
                Action::Update(None) | Action::Insert(None) => Matching::Names,
                _ => Matching::NamesOrPositions,
            };
            let mut items = plan::values(&query).collect_vec();
            for ((name, value), field) in items[first_value..].iter_mut().zip(schema.fields()) {
                name.clone_from(field.name());
                let named = |error: SqlError| SqlError {
                    message: format!("in the column `{}`: {error}", field.name()),
                    ..error
                };
                *value = matching
                    .cast(value.clone(), field.data_type())
                    .and_then(|value| query.session.localize(&value)?.stored_in(field))
                    .map_err(|error| self.problem(target.target, named(error)))?;
            }
            let rows = match plan::select(&query, items) {
                positions if matches!(action, Action::Delete) => positions,
                rows => rules::kept(rows, target.table)
                    .map_err(|error| self.problem(target.target, error))?,
            };
            let positions = Arc::new(Mutex::new(Vec::new()));
            let streams =
                self.runner.rows(&rows, &inputs, &scan_inputs).await?.into_iter().map(|batches| {
                    let positions = positions.clone();
                    let split = batches.map(move |batch| {
                        let mut batch = batch?;
                        if first_value > 0 {
                            let found = batch.remove_column(0);
                            let found = found
                                .as_primitive::<Int64Type>()
                                .values()
                                .iter()
                                .map(|&position| position as u64);
                            positions.lock().unwrap_or_else(PoisonError::into_inner).extend(found);
                        }
                        Ok(batch)
                    });
                    split.boxed()
                });
            let streams = streams.collect_vec();
            match action {
                Action::Delete => {
                    stream::select_all(streams).try_for_each(async |_| Ok(())).await?
                }
                Action::Update(_) => counts.updated += transaction.write_updated(streams).await?,
                Action::Insert(_) => counts.inserted += transaction.write(streams).await?,
            }
            let mut positions =
                std::mem::take(&mut *positions.lock().unwrap_or_else(PoisonError::into_inner));
            if matches!(action, Action::Delete) {
                // Deleting a row twice is no ambiguity.
                positions.sort_unstable();
                positions.dedup();
                counts.deleted += positions.len() as u64;
            }
            if matches!(action, Action::Update(_)) {
                transaction.mark_updated(&positions);
            }
            gone.extend(positions);
        }
        if let Some(insert) = insert {
            let rows = fit(self.bind_in(&insert.query, &tables)?, target.table, insert);
            let rows = rows.map_err(|error| self.problem(target.target, error))?;
            counts.inserted += self.fill(&mut transaction, &rows, &tables, &scan_inputs).await?;
        }
        gone.sort_unstable();
        if gone.windows(2).any(|pair| pair[0] == pair[1]) {
            let error = SqlError::new(
                "several rows of the source match one row of the target, so the result is ambiguous",
            );
            return Err(self.problem(
                target.target,
                error.with_help("keep one row for each key in the source"),
            ));
        }
        if !gone.is_empty() || counts.inserted > 0 {
            transaction.delete(gone, self.runner.metrics.clone()).await?;
            commit(transaction, operation, []).await?;
        }
        Ok(counts)
    }
}

/// The source of a MERGE, with a name by which `SET *` can refer to it.
fn named(mut source: TableFactor) -> (TableFactor, Ident) {
    let (alias, own_name) = match &mut source {
        TableFactor::Table { alias, name, .. } => {
            (alias, name.0.last().and_then(|part| part.as_ident()).cloned())
        }
        TableFactor::Derived { alias, .. } => (alias, None),
        _ => return (source, Ident::new("source")),
    };
    let name = own_name.unwrap_or_else(|| Ident::new("source"));
    let name = alias
        .get_or_insert(ast::TableAlias { explicit: true, name, columns: Vec::new(), at: None })
        .name
        .clone();
    (source, name)
}
