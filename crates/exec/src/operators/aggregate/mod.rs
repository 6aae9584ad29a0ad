//! Runs aggregates.

mod aggregator;
mod groups;

use std::collections::HashSet;
use std::sync::Arc;

use atoll_ir::{AggregateCall, Column};
use atoll_scalar::schema_of;
use datafusion_common::hash_utils::RandomState;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::Accumulator;
use futures::TryStreamExt;
use itertools::Itertools;

pub(crate) use self::aggregator::Aggregator;
use self::groups::{Form, Grouping};
use crate::batches::{Batches, batch_of};
use crate::resources::Resources;
use crate::sizes::{bytes_of, require};
use crate::split::hashes_of;
use crate::streams::{BatchStreams, RowBuffer, on_own_tasks};

/// If so many rows are nearly all of different groups, aggregating on each core first would save
/// nothing.
const SAMPLE_ROWS: usize = 100_000;

impl Resources {
    pub(crate) async fn aggregate(
        &self,
        input: BatchStreams,
        keys: &[Column],
        calls: &[(Column, AggregateCall)],
    ) -> Result<BatchStreams> {
        let aggregators = calls.iter().map(|(column, call)| {
            Ok((column.clone(), Aggregator::new(column, call, &input.columns)?))
        });
        let aggregators = aggregators.collect::<Result<_>>()?;
        self.group(input, keys, aggregators).await
    }

    pub(crate) async fn group(
        &self,
        mut input: BatchStreams,
        keys: &[Column],
        calls: Vec<(Column, Aggregator)>,
    ) -> Result<BatchStreams> {
        let (results, aggregators): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        let columns = [keys, &results].concat();
        let mut has_many_groups = false;
        if input.streams.len() > 1 && !keys.is_empty() {
            let width = |column: &Column| column.data_type().primitive_width().unwrap_or(32);
            let bytes = SAMPLE_ROWS * input.columns.iter().map(width).sum::<usize>();
            let (sample, all) = input.peek(bytes.min(self.max_held_bytes)).await?;
            input = all.streams(self.threads);
            has_many_groups = input.streams.len() > 1 && seldom_repeat(&sample, keys)?;
        }
        if input.is_empty() && !keys.is_empty() {
            return Ok(BatchStreams::empty(&columns));
        }
        if keys.is_empty() {
            return Ok(as_one_group(input, aggregators.into(), columns).await?.streams(1));
        }
        let grouping = Arc::new(Grouping::new(self, keys, &input.columns, aggregators, &columns)?);
        let (schema, form, streams) = match input.streams.len() {
            1 => {
                let all = grouping.finish(input.streams.remove(0), Form::Rows, 1).await?;
                return Ok(BatchStreams::adopt(&columns, [all]));
            }
            _ if has_many_groups => (schema_of(&input.columns), Form::Rows, input.streams),
            _ => {
                let states = input.streams.into_iter().map(|rows| grouping.clone().begin(rows));
                (grouping.states.clone(), Form::States, states.collect())
            }
        };
        let finish = |batches| grouping.clone().finish(batches, form, 1);
        let results = grouping.split(form, self.threads, 0).exchange(streams, &schema, finish);
        Ok(BatchStreams::adopt(&columns, results.await?))
    }
}

async fn as_one_group(
    input: BatchStreams,
    aggregators: Arc<[Aggregator]>,
    columns: Vec<Column>,
) -> Result<RowBuffer> {
    type Accumulators = Vec<Box<dyn Accumulator>>;
    fn empty(aggregators: &[Aggregator]) -> Result<Accumulators> {
        aggregators.iter().map(|aggregator| aggregator.expr.create_accumulator()).collect()
    }
    let accumulate = |mut batches: Batches| {
        let aggregators = aggregators.clone();
        async move {
            let (mut accumulators, mut kept) = (empty(&aggregators)?, 0);
            while let Some(batch) = batches.try_next().await? {
                for (accumulator, aggregator) in accumulators.iter_mut().zip(&*aggregators) {
                    accumulator.update_batch(&aggregator.arguments(&batch)?)?;
                }
                if aggregators.iter().any(Aggregator::keeps_rows) {
                    kept += bytes_of(&batch);
                    // Merging and sorting will copy them.
                    require(3 * kept, "the one group of a list or a percentile")?;
                }
            }
            Ok(accumulators)
        }
    };
    let mut parts = on_own_tasks(input.streams.into_iter().map(accumulate).collect()).await?;
    let mut all = parts.pop().map_or_else(|| empty(&aggregators), Ok)?;
    for part in parts {
        for (all, mut part) in all.iter_mut().zip(part) {
            let state: Vec<_> = part.state()?.iter().map(ScalarValue::to_array).try_collect()?;
            all.merge_batch(&state)?;
        }
    }
    let values = all.iter_mut().zip(&*aggregators);
    let values = values.map(|(all, aggregator)| aggregator.finish(all.evaluate()?.to_array()?));
    let batch = batch_of(&schema_of(&columns), values.try_collect()?, 1)?;
    Ok(RowBuffer { columns, batches: vec![batch] })
}

fn seldom_repeat(rows: &RowBuffer, keys: &[Column]) -> Result<bool> {
    /// Only one key in so many is counted.
    const THINNED_BY: u64 = 16;
    let places = rows.columns.iter().positions(|column| keys.contains(column)).collect_vec();
    let mut distinct = HashSet::<u64, RandomState>::default();
    for batch in &rows.batches {
        let hashes = hashes_of(batch.project(&places)?.columns(), batch.num_rows())?;
        distinct.extend(hashes.into_iter().filter(|hash| *hash < u64::MAX / THINNED_BY));
    }
    Ok((distinct.len() as u64 * THINNED_BY) as f64 > 0.8 * rows.len() as f64)
}
