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
use itertools::Itertools;

use super::accumulators::{first_row, row_type};
use super::aggregate::Aggregator;
use super::order::{compile_key, sort_values};
use crate::resources::{Plan, Resources};
use crate::streams::BatchStreams;

/// Up to this many first rows are kept in a heap, which cannot spill.
const LARGEST_HEAP: u64 = 100_000;

impl Resources {
    /// As one stream, of which only the `first` rows need be there.
    pub fn sort(
        &self,
        input: BatchStreams,
        order: &[SortKey],
        first: Option<u64>,
    ) -> Result<BatchStreams> {
        let columns = input.columns.clone();
        let Some(ordering) = ordering(order, &columns)?.filter(|_| !input.is_empty()) else {
            return Ok(input.at_most(1));
        };
        let fetch = first.filter(|first| *first <= LARGEST_HEAP).map(|first| first as usize);
        let sorted = SortExec::new(ordering.clone(), input.into_plan()?)
            .with_preserve_partitioning(true)
            .with_fetch(fetch);
        self.run(
            &(Arc::new(SortPreservingMergeExec::new(ordering, Arc::new(sorted)).with_fetch(fetch))
                as Plan),
            &columns,
        )
    }

    /// As one sorted stream for each core, with equal keys in the same one.
    pub(crate) fn sort_partitions(
        &self,
        input: BatchStreams,
        keys: &[Column],
        order: &[SortKey],
    ) -> Result<BatchStreams> {
        let columns = input.columns.clone();
        let Some(ordering) = ordering(order, &columns)? else { return Ok(input) };
        let partitioned = self.partition(
            input.into_plan()?,
            &keys.iter().map(Column::scalar).collect_vec(),
            &columns,
        )?;
        self.run(
            &(Arc::new(SortExec::new(ordering, partitioned).with_preserve_partitioning(true))
                as Plan),
            &columns,
        )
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
                self.sort(input, &order, end)?.into_plan()?,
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
