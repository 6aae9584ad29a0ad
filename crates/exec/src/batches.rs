//! One stream of batches, and ways to keep those of a good size.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::{BatchCoalescer, take_arrays};
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use datafusion_physical_expr::PhysicalExpr;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::sizes::{BATCH_BYTES, BATCH_ROWS, bytes_of};

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

pub fn batch_of(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

pub(crate) fn evaluate(value: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ArrayRef> {
    atoll_scalar::for_each_row(value.evaluate(batch)?, batch.num_rows())
}

/// Merges the small batches that a selective step leaves, since every later step has a cost for
/// each batch.
pub(crate) fn coalesced(schema: SchemaRef, batches: Batches) -> Batches {
    if schema.fields().is_empty() {
        return batches;
    }
    let coalescer = BatchCoalescer::new(schema, BATCH_ROWS)
        .with_biggest_coalesce_batch_size(Some(BATCH_ROWS / 4));
    let merged = stream::try_unfold(
        (batches.fuse(), coalescer),
        |(mut batches, mut coalescer)| async move {
            let mut bytes = 0;
            while !coalescer.has_completed_batch() {
                let Some(batch) = batches.try_next().await? else {
                    coalescer.finish_buffered_batch()?;
                    break;
                };
                if batch.num_rows() <= BATCH_ROWS / 4 {
                    bytes += bytes_of(&batch);
                }
                coalescer.push_batch(batch)?;
                if bytes > BATCH_BYTES {
                    coalescer.finish_buffered_batch()?;
                }
            }
            Ok(coalescer.next_completed_batch().map(|batch| (batch, (batches, coalescer))))
        },
    );
    merged.boxed()
}

/// Applies a step whose results may be far larger than its rows to few rows at first, and then to
/// as many as gave a batch of the usual size.
pub(crate) fn in_small_steps(
    batches: Batches,
    step: Arc<impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static>,
) -> Batches {
    let at_once = Arc::new(AtomicUsize::new(32));
    let steps = move |batch: RecordBatch| {
        let (step, at_once, mut done) = (step.clone(), at_once.clone(), 0);
        let next = move || {
            let most = at_once.load(Ordering::Relaxed);
            let rows = done..batch.num_rows().min(done + most);
            done = Some(rows.end).filter(|_| !rows.is_empty())?;
            // A function of a slice of arrays would read the elements of all the batch.
            let places = UInt32Array::from_iter_values(rows.start as u32..rows.end as u32);
            let result = || {
                let arrays = take_arrays(batch.columns(), &places, None)?;
                let result = step(batch_of(&batch.schema(), arrays, rows.len())?)?;
                let fitting = BATCH_BYTES * rows.len() / bytes_of(&result);
                at_once.store(fitting.clamp(1, 2 * BATCH_ROWS).min(16 * most), Ordering::Relaxed);
                Ok(result)
            };
            Some(result())
        };
        stream::iter(std::iter::from_fn(next))
    };
    batches.map_ok(steps).try_flatten().boxed()
}

/// A long batch, cut up without moving a row.
pub(crate) fn pieces(batch: RecordBatch) -> Batches {
    let starts = (0..batch.num_rows()).step_by(2 * BATCH_ROWS);
    let piece = move |start| Ok(batch.slice(start, (batch.num_rows() - start).min(2 * BATCH_ROWS)));
    stream::iter(starts.map(piece)).boxed()
}
