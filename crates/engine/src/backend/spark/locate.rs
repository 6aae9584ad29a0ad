//! Finds where the rows that a change removes lie in their table.
//!
//! A delta plan that merges a change into stored rows has read those rows already. They are kept
//! with their positions, which then come along as the change is netted. A stage that only passes a
//! change on looks its rows up in that same job. Any others, and rows that go more than once, take
//! a job of their own.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Int64Type};
use atoll_exec::{Context, FileScan, PinnedSource};
use atoll_ir::AggregateFunction::{Max, Sum};
use atoll_ir::{
    Column, JoinKind, Moment, Node, Op, Rel, Scalar, Scan, SortKey, Source, View, WindowFunction,
    passed,
};
use atoll_lake::Snapshot;
use itertools::Itertools;

use super::Spark;
use super::plan::{Planner, is_plain};
use super::read::numbered;
use crate::Result;
use crate::backend::locate::pruning_rank;

/// The netted change, with one more column: the position of one of the `own_rows` that is the same.
fn netted_with_positions(change: &Rel, weight: &Column, own_rows: &Rel) -> Rel {
    let change = unnetted(change);
    let values = change.columns().iter().filter(|column| *column != weight).cloned().collect_vec();
    let position = Column::new("position", DataType::Int64);
    let all = [&values[..], &[weight.clone(), position.clone()]].concat();

    let located = own_rows.rename(&[&values[..], std::slice::from_ref(&position)].concat());
    let weightless = located.extend([(weight.clone(), Scalar::bigint(0))]);
    let (total, last) = (weight.fresh_copy(), position.fresh_copy());
    let calls = vec![
        (total.clone(), Sum.of([weight.scalar()])),
        (last.clone(), Max.of([position.scalar()])),
    ];
    Rel::union(&all, [change.padded(&all), weightless])
        .aggregate(&values, calls)
        .filter([total.scalar().compare(Op::NotEq, Scalar::bigint(0))])
        .project(
            passed(&values).chain([(weight.clone(), total.scalar()), (position, last.scalar())]),
        )
}

impl Spark {
    /// Nets and stores `change`, which is `delta` as planned. With it come the positions of the
    /// rows that it removes, if the same job could find them.
    pub(super) async fn store_netted(
        &mut self,
        context: &Context,
        table: &Snapshot,
        delta: &Rel,
        change: &Rel,
        columns: &[(Column, String)],
    ) -> Result<(Rel, Option<Vec<u64>>)> {
        let weight = &change.columns()[columns.len()];
        let own_rows = match self.own_rows.take() {
            Some(read) => read,
            None if only_passes_on(delta) && self.reads_only_applied(context, delta) => {
                self.rows_at_stake(context, table, change, columns).await?
            }
            None => return Ok((self.store(&change.consolidate(weight)).await?, None)),
        };
        let stored = self.store(&netted_with_positions(change, weight, &own_rows)).await?;
        Ok((stored.select(change.columns()), self.stored_positions(context, &stored).await?))
    }

    /// Reads the positions that [`netted_with_positions`] has stored. None unless there is one for
    /// each row to remove.
    async fn stored_positions(&self, context: &Context, change: &Rel) -> Result<Option<Vec<u64>>> {
        let (Node::Scan(scan), [.., weight, position]) = (change.node(), change.columns()) else {
            return Ok(None);
        };
        let removals = FileScan {
            files: &self.bound[&scan.source],
            columns: &numbered(change.columns()),
            conditions: &[weight.scalar().compare(Op::Lt, Scalar::bigint(0))],
            filters: &[],
        };
        let unlogged = Context {
            metrics: Default::default(),
            scan_log: Default::default(),
            ..context.clone()
        };
        let needed = [weight.clone(), position.clone()];
        let removals = removals.start("", &needed, None, &unlogged).await?.collect().await?;

        let mut positions = Vec::new();
        for batch in removals.batches {
            let [weights, places] = [0, 1].map(|at| batch.column(at).as_primitive::<Int64Type>());
            if places.null_count() > 0 || weights.values().iter().any(|weight| *weight != -1) {
                return Ok(None);
            }
            positions.extend(places.values().iter().map(|at| *at as u64));
        }
        Ok(Some(positions))
    }

    /// The positions of as many copies of each row as its weight removes, if the table has them
    /// all.
    pub(super) async fn locate(
        &mut self,
        context: &Context,
        table: &Snapshot,
        removed: &Rel,
        columns: &[(Column, String)],
    ) -> Result<Option<Vec<u64>>> {
        let (weight, position) = (&removed.columns()[columns.len()], self.position.clone());
        let (candidates, conditions) = self.candidates(context, table, removed, columns).await?;
        let (copy, own) =
            (Column::new("copy", DataType::Int64), &removed.columns()[..columns.len()]);
        let numbering = vec![(copy.clone(), WindowFunction::RowNumber.of([], None))];
        let matched = candidates
            .join(JoinKind::Inner, removed, conditions)
            .select(&[removed.columns(), std::slice::from_ref(&position)].concat());
        let copies = Scalar::call(Op::Negate, vec![weight.scalar()], DataType::Int64);
        let found = matched.window(own, &[SortKey::ascending(position.clone())], numbering);
        let found = found.filter([copy.scalar().compare(Op::LtEq, copies)]);
        // The sum of the weights comes along, as the one number below zero.
        let total = removed.aggregate(&[], vec![(position.clone(), Sum.of([weight.scalar()]))]);
        let batches = self.collect(&Rel::union(&[position], [found, total])).await?;
        let numbers = batches
            .iter()
            .filter_map(|batch| batch.column(0).as_primitive_opt::<Int64Type>())
            .flatten();
        let (totals, positions): (Vec<_>, Vec<_>) =
            numbers.flatten().partition(|number| *number < 0);
        Ok((totals == [-(positions.len() as i64)])
            .then(|| positions.into_iter().map(|at| at as u64).collect()))
    }

    /// For a `change` that [`only_passes_on`] another: the table's rows that it may
    /// remove, with their positions. Those can be told before it is netted.
    async fn rows_at_stake(
        &mut self,
        context: &Context,
        table: &Snapshot,
        change: &Rel,
        columns: &[(Column, String)],
    ) -> Result<Rel> {
        let weight = &change.columns()[columns.len()];
        let removed = gross(change).filter([weight.scalar().compare(Op::Lt, Scalar::bigint(0))]);
        let (candidates, conditions) = self.candidates(context, table, &removed, columns).await?;
        Ok(candidates.join(JoinKind::Semi, &removed, conditions))
    }

    /// The rows of those files that may hold the `removed` rows, with their positions, and the
    /// conditions for being one of them.
    async fn candidates(
        &mut self,
        context: &Context,
        table: &Snapshot,
        removed: &Rel,
        columns: &[(Column, String)],
    ) -> Result<(Rel, Vec<Scalar>)> {
        let position = self.position.clone();
        let twins =
            columns.iter().map(|(column, name)| (column.fresh_copy(), name.clone())).collect_vec();
        let layout = table.layout();
        // The first few prune, so those go first that are likeliest to.
        let rank = |&at: &usize| pruning_rank(&columns[at], &layout);
        let same = |at: usize| columns[at].0.scalar().compare(Op::NullSafeEq, twins[at].0.scalar());
        let conditions = (0..columns.len()).sorted_by_key(rank).map(same).collect_vec();

        let source = Source::Stage(usize::MAX);
        let context = Context {
            sources: [(source.clone(), PinnedSource::unchanged(table))].into(),
            ..context.clone()
        };
        let read = twins.iter().cloned().chain([(position, String::new())]).collect();
        let all =
            Rel::from(Node::Scan(Scan { source, view: View::At(Moment::After), columns: read }));
        let (_, candidates) = Planner::new(self, &context, &all)
            .narrowed(removed.clone(), &all, &[], &conditions, true)
            .await?;
        Ok((candidates, conditions))
    }
}

/// Whether a delta plan only filters and projects the changes that it reads, into flat columns.
fn only_passes_on(delta: &Rel) -> bool {
    is_plain(&gross(delta)) && delta.columns().iter().all(|column| !column.data_type().is_nested())
}

/// With no netting at any step.
fn gross(change: &Rel) -> Rel {
    change.transform(&mut |rel| unnetted(&rel).clone())
}

fn unnetted(change: &Rel) -> &Rel {
    if let Node::Net { input, .. } = change.node() { input } else { change }
}
