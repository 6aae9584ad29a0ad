//! Runs window functions over sorted rows, many whole partitions at a time.
//!
//! DataFusion's window operators slide a frame by subtracting the rows that leave it, which a float
//! sum does not survive, and they have a cost for each partition. Here, as in Spark, a frame whose
//! start moves is aggregated anew.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int32Array, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take};
use arrow::datatypes::SchemaRef;
use atoll_ir::WindowFunction::*;
use atoll_ir::{AggregateCall, Column, Frame, Scalar, SortKey, Window, WindowCall, total_order};
use atoll_scalar::{compile, schema_of};
use datafusion_common::{Result, ScalarValue};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::aggregate::Aggregator;
use super::frames::{Layout, runs};
use super::running::over_frames;
use crate::resources::Resources;
use crate::streams::{BatchStreams, Batches, batch_of, evaluate};

/// Consecutive rows: a partition, a row's peers, or a frame.
type Run = Range<usize>;

impl Resources {
    /// As streams that each hold whole partitions.
    async fn sort_for_window(
        &self,
        input: BatchStreams,
        partition: &[Column],
        order: &[SortKey],
    ) -> Result<BatchStreams> {
        let input = input.gather(self.max_held_bytes).await?;
        if let Some(rows) = input.held().filter(|rows| !rows.is_empty())
            && let Some(sorted) = self.sort_in_memory(rows, order, partition.len()).await?
        {
            return Ok(sorted);
        }
        let input = input.streams(self.threads);
        if partition.is_empty() || input.streams.len() <= 1 {
            self.sort(input, order, None)
        } else {
            self.sort_partitions(input, partition, order)
        }
    }

    pub(crate) async fn window(
        &self,
        input: BatchStreams,
        window: &Window,
    ) -> Result<BatchStreams> {
        let own = input.columns.clone();
        let columns =
            own.iter().chain(window.calls.iter().map(|(column, _)| column)).cloned().collect_vec();
        let partition = window.partition.iter().cloned().map(SortKey::ascending);
        let order =
            partition.chain(total_order(&window.order, &window.partition, &own)).collect_vec();
        let sorted = self.sort_for_window(input, &window.partition, &order).await?;
        let keys = own.iter().positions(|column| window.partition.contains(column)).collect_vec();
        let streams = sorted
            .streams
            .into_iter()
            .map(|batches| whole_partitions(batches, schema_of(&own), keys.clone()))
            .collect();
        let (window, schema) = (window.clone(), schema_of(&columns));
        Ok(BatchStreams { columns: own.clone(), streams }
            .map(&columns, move |batch| {
                let layout = Layout::new(&batch, &own, &window)?;
                let results =
                    window.calls.iter().map(|(column, call)| compute(column, call, &layout));
                batch_of(
                    &schema,
                    batch.columns().iter().cloned().map(Ok).chain(results).try_collect()?,
                    batch.num_rows(),
                )
            })
            .in_small_batches())
    }
}

/// Cuts sorted batches anew, so that no partition is split.
fn whole_partitions(batches: Batches, schema: SchemaRef, keys: Vec<usize>) -> Batches {
    let mut open: Vec<RecordBatch> = Vec::new();
    let mut recut = move |batch: Option<RecordBatch>| -> Result<Option<RecordBatch>> {
        let Some(batch) = batch else { return Ok(Some(concat_batches(&schema, &open)?)) };
        let last = runs(
            &keys.iter().map(|&key| batch.column(key).clone()).collect_vec(),
            batch.num_rows(),
        )?
        .pop();
        let Some(last) = last.filter(|last| last.start > 0) else {
            open.push(batch);
            return Ok(None);
        };
        open.push(batch.slice(0, last.start));
        let closed = std::mem::replace(&mut open, vec![batch.slice(last.start, last.len())]);
        Ok(Some(concat_batches(&schema, &closed)?))
    };
    let ended = batches.map_ok(Some).chain(stream::iter([Ok(None)]));
    ended
        .map(move |batch| recut(batch?))
        .try_filter_map(|batch| std::future::ready(Ok(batch.filter(|batch| batch.num_rows() > 0))))
        .boxed()
}

fn compute(result: &Column, call: &WindowCall, layout: &Layout) -> Result<ArrayRef> {
    let literal = |at: usize| match call.args.get(at) {
        Some(Scalar::Literal(ScalarValue::Int64(Some(count)))) => {
            usize::try_from(*count).unwrap_or(0)
        }
        _ => 0,
    };
    let integers = |value: &dyn Fn(usize, &Run, &Run) -> usize| -> Result<ArrayRef> {
        Ok(Arc::new(Int32Array::from_iter_values(
            layout.rows().map(|(row, part, peers)| value(row, part, peers) as i32),
        )))
    };
    let fractions = |value: &dyn Fn(&Run, &Run) -> (usize, usize)| -> Result<ArrayRef> {
        let each = layout.rows().map(|(_, part, peers)| value(part, peers));
        Ok(Arc::new(Float64Array::from_iter_values(
            each.map(|(above, below)| above as f64 / below.max(1) as f64),
        )))
    };
    let frames = || layout.frames(call.frame.as_ref().unwrap_or(&Frame::WHOLE_PARTITION));
    match call.function {
        RowNumber => integers(&|row, part, _| row - part.start + 1),
        Rank => integers(&|_, part, peers| peers.start - part.start + 1),
        DenseRank => integers(&|_, part, peers| {
            layout.peers_before(peers.start) - layout.peers_before(part.start) + 1
        }),
        PercentRank => fractions(&|part, peers| (peers.start - part.start, part.len() - 1)),
        CumeDist => fractions(&|part, peers| (peers.end - part.start, part.len())),
        Ntile => integers(&|row, part, _| bucket(row - part.start, part.len(), literal(0))),
        Aggregate(function) => {
            let frames = frames()?;
            let first = call.args.first().cloned().unwrap_or(Scalar::boolean(true));
            let values = evaluate(&compile(&first, layout.columns)?, layout.batch)?;
            if call.args.len() < 2
                && let Some(totals) = over_frames(function, &values, result.data_type(), &frames)
            {
                return Ok(totals);
            }
            let aggregator = Aggregator::new(
                result,
                &AggregateCall { function, args: call.args.clone() },
                layout.columns,
            )?;
            aggregate(&aggregator, layout.batch, &frames)
        }
        // The rest take the n-th row, from the front or from the back, of a range of rows.
        Lag | Lead | FirstValue | LastValue | NthValue => {
            let values = evaluate(&compile(&call.args[0], layout.columns)?, layout.batch)?;
            let nulls = values.logical_nulls().filter(|_| call.ignore_nulls);
            let counted = nulls.map(|nulls| nulls.valid_indices().collect_vec());
            let ranges = match call.function {
                Lag => layout.rows().map(|(row, part, _)| part.start..row).collect(),
                Lead => layout.rows().map(|(row, part, _)| row + 1..part.end).collect(),
                _ => frames()?,
            };
            let skip = literal(1).saturating_sub(1);
            let pick = |mut range: Run| {
                if let Some(counted) = &counted {
                    range = counted.partition_point(|&row| row < range.start)
                        ..counted.partition_point(|&row| row < range.end);
                }
                let at = if matches!(call.function, Lag | LastValue) {
                    range.nth_back(skip)
                } else {
                    range.nth(skip)
                }?;
                Some(counted.as_ref().map_or(at, |counted| counted[at]) as u32)
            };
            Ok(take(&values, &ranges.into_iter().map(pick).collect::<UInt32Array>(), None)?)
        }
    }
}

/// The first buckets get one row more, where the rows do not divide evenly.
fn bucket(row: usize, rows: usize, buckets: usize) -> usize {
    let (size, larger) = (rows / buckets.max(1), rows % buckets.max(1));
    match row.checked_sub(larger * (size + 1)) {
        None => row / (size + 1) + 1,
        Some(later) => larger + later / size.max(1) + 1,
    }
}

fn aggregate(aggregator: &Aggregator, batch: &RecordBatch, frames: &[Run]) -> Result<ArrayRef> {
    let args: Vec<_> =
        aggregator.expr.expressions().iter().map(|arg| evaluate(arg, batch)).try_collect()?;
    let (mut values, mut places) = (Vec::new(), Vec::with_capacity(frames.len()));
    let (mut accumulator, mut covered) = (aggregator.expr.create_accumulator()?, 0..0);
    for frame in frames {
        if values.is_empty() || *frame != covered {
            if frame.start != covered.start || frame.end < covered.end {
                (accumulator, covered) =
                    (aggregator.expr.create_accumulator()?, frame.start..frame.start);
            }
            if frame.end > covered.end {
                accumulator.update_batch(
                    &args
                        .iter()
                        .map(|arg| arg.slice(covered.end, frame.end - covered.end))
                        .collect_vec(),
                )?;
            }
            values.push(accumulator.evaluate()?);
            covered = frame.clone();
        }
        places.push(values.len() as u32 - 1);
    }
    Ok(take(
        &aggregator.finish(ScalarValue::iter_to_array(values)?)?,
        &UInt32Array::from(places),
        None,
    )?)
}
