//! Sorts, and top-k.

use std::sync::Arc;

use atoll_ir::{
    AggregateFunction, Column, Op, Scalar, SortKey, TopK, Window, WindowFunction, passed,
    total_order,
};
use datafusion_common::Result;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::limit::GlobalLimitExec;
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::accumulators::{first_row, row_type};
use super::aggregate::Aggregator;
use super::order::{compile_key, sort_values};
use crate::batches::Batches;
use crate::resources::{Plan, Resources};
use crate::spill::{Spill, Spilled};
use crate::split::Split;
use crate::streams::{BatchStreams, RowBuffer, on_own_tasks};

/// Up to this many first rows are kept in a heap, which cannot spill.
const LARGEST_HEAP: u64 = 100_000;

/// So many sorted runs are merged at once.
const RUNS_IN_A_MERGE: usize = 32;

impl Resources {
    /// As one stream, of which only the `first` rows need be there.
    pub async fn sort(
        &self,
        input: BatchStreams,
        order: &[SortKey],
        first: Option<u64>,
    ) -> Result<BatchStreams> {
        match (first.filter(|first| *first <= LARGEST_HEAP), ordering(order, &input.columns)?) {
            (Some(first), Some(ordering)) if !input.is_empty() => {
                self.sort_by_comparing(input, ordering, Some(first as usize))
            }
            _ => self.sort_partitions(input, order, 0).await,
        }
    }

    /// As sorted streams, each with whole runs of the first `partition` keys. What does not fit in
    /// memory is sorted in runs, which are spilled and then merged.
    pub(crate) async fn sort_partitions(
        &self,
        mut input: BatchStreams,
        order: &[SortKey],
        partition: usize,
    ) -> Result<BatchStreams> {
        let columns = input.columns.clone();
        let Some(ordering) = ordering(order, &columns)?.filter(|_| !input.is_empty()) else {
            return Ok(input.at_most(1));
        };
        let sorted = async |rows: RowBuffer, partition| match self
            .sort_in_memory(&rows, order, partition)
            .await?
        {
            Some(sorted) => Ok(sorted),
            None => self.sort_by_comparing(rows.streams(self.threads), ordering.clone(), None),
        };
        let mut rows = input.take_up_to(self.max_held_bytes).await?;
        if input.is_empty() {
            return sorted(rows, partition).await;
        }

        let keys = order[..partition].iter().map(|key| compile_key(&key.column.scalar(), &columns));
        let parts = if partition == 0 { 1 } else { self.threads };
        let mut spill = Spill::new(Split { keys: keys.try_collect()?, parts, level: 0 })?;
        let mut runs = vec![Vec::new(); parts];
        while !rows.is_empty() {
            let run = stream::iter(sorted(rows, 0).await?.streams).flatten().boxed();
            runs.iter_mut().zip(spill.write(run).await?).for_each(|(runs, run)| runs.push(run));
            rows = input.take_up_to(self.max_held_bytes).await?;
        }
        let merge = |runs| self.clone().merge(runs, columns.clone(), ordering.clone());
        let streams = on_own_tasks(runs.into_iter().map(merge).collect()).await?;
        Ok(BatchStreams::adopt(&columns, streams))
    }

    async fn merge(
        self,
        mut runs: Vec<Spilled>,
        columns: Vec<Column>,
        ordering: LexOrdering,
    ) -> Result<Batches> {
        let merged = |runs: Vec<Spilled>| {
            let runs = BatchStreams::adopt(&columns, runs.iter().map(Spilled::segments));
            let plan: Plan =
                Arc::new(SortPreservingMergeExec::new(ordering.clone(), runs.into_plan()?));
            Result::<_>::Ok(stream::iter(self.run(&plan, &columns)?.streams).flatten().boxed())
        };
        while runs.len() > RUNS_IN_A_MERGE {
            let longer = merged(runs.drain(..RUNS_IN_A_MERGE).collect())?;
            runs.extend(Spill::whole()?.write(longer).await?);
        }
        merged(runs)
    }

    /// Holds all the rows, or the `first` so many of each stream.
    fn sort_by_comparing(
        &self,
        input: BatchStreams,
        ordering: LexOrdering,
        first: Option<usize>,
    ) -> Result<BatchStreams> {
        let columns = input.columns.clone();
        let sorted = SortExec::new(ordering.clone(), input.into_plan()?)
            .with_preserve_partitioning(true)
            .with_fetch(first);
        let merged = SortPreservingMergeExec::new(ordering, Arc::new(sorted)).with_fetch(first);
        self.run(&(Arc::new(merged) as Plan), &columns)
    }

    pub(crate) async fn top_k(&self, input: BatchStreams, top: &TopK) -> Result<BatchStreams> {
        let (columns, partition) = (input.columns.clone(), &top.partition);
        let (order, end) = (
            total_order(&top.order, partition, &columns),
            top.limit.map(|limit| limit.saturating_add(top.offset)),
        );
        if input.is_empty() {
            return Ok(input);
        }
        if partition.is_empty() {
            let [skip, fetch] = [Some(top.offset), top.limit]
                .map(|rows| rows.map(|rows| rows.min(i64::MAX as u64) as usize));
            let plan: Plan = Arc::new(GlobalLimitExec::new(
                self.sort(input, &order, end).await?.into_plan()?,
                skip.unwrap_or(0),
                fetch,
            ));
            return self.run(&plan, &columns);
        }
        // The first row of each partition takes no sort.
        if end == Some(1) && !order.is_empty() {
            let order = sort_values(&order);
            let first = Column::new("first", row_type(&order));
            let values = order.iter().map(|(value, _)| value.clone()).collect_vec();
            let aggregator = Aggregator::of(
                first_row(&order),
                &values,
                &columns,
                &first,
                AggregateFunction::Min,
            )?;
            let fields = values.iter().enumerate().filter_map(|(at, value)| {
                let field = Scalar::call(Op::Field(at), vec![first.scalar()], value.data_type());
                Some((value.as_column()?.clone(), field))
            });
            let firsts = self.group(input, partition, vec![(first.clone(), aggregator)]).await?;
            return firsts.project(passed(partition).chain(fields));
        }
        let number = Column::new("number", arrow::datatypes::DataType::Int32);
        let calls = vec![(number.clone(), WindowFunction::RowNumber.of([], None))];
        let numbered = self
            .window(
                input,
                &Window { input: top.input.clone(), partition: partition.clone(), order, calls },
            )
            .await?;
        let bound = |op, rows: u64| {
            number.scalar().compare(op, Scalar::int(rows.min(i32::MAX as u64) as i32))
        };
        numbered.filter(&[bound(Op::Gt, top.offset), bound(Op::LtEq, end.unwrap_or(u64::MAX))])
    }
}

fn ordering(order: &[SortKey], columns: &[Column]) -> Result<Option<LexOrdering>> {
    let values = sort_values(order).into_iter().filter(|(value, _)| !value.data_type().is_null());
    let keys = values
        .map(|(value, options)| Ok(PhysicalSortExpr::new(compile_key(&value, columns)?, options)));
    Ok(LexOrdering::new(keys.collect::<Result<Vec<_>>>()?))
}
