//! Repeats each row: for the elements of an array, or by its weight.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch, UInt32Array};
use arrow::compute::{take, take_arrays};
use arrow::datatypes::Int64Type;
use atoll_ir::{Column, Unnest, passed};
use atoll_scalar::schema_of;
use datafusion_common::Result;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::batches::{Batches, batch_of};
use crate::columns::among;
use crate::sizes::most_copies;
use crate::streams::BatchStreams;

pub(crate) fn unnest(
    input: BatchStreams,
    unnest: &Unnest,
    needed: &[Column],
) -> Result<BatchStreams> {
    let kept = among(&input.columns, needed, []);
    let array = (Column::new("array", unnest.array.data_type()), unnest.array.clone());
    let input = input.project(passed(&kept).chain([array]))?;
    let made = unnest.position.iter().chain([&unnest.element]);
    let columns = kept.iter().chain(made).cloned().collect_vec();
    let (width, schema) = (kept.len(), schema_of(&columns));
    let (outer, numbered) = (unnest.outer, unnest.position.is_some());

    let expand = move |batch: RecordBatch| -> Result<Batches> {
        let lists = batch.column(width).as_list::<i32>().clone();
        let (offsets, nulls, elements) =
            (lists.offsets().clone(), lists.nulls().cloned(), lists.values().clone());
        // For each row of the result: its input row, and its element's position and place among all
        // elements.
        let mut places = (0..lists.len()).flat_map(move |row| {
            let (start, is_null) =
                (offsets[row], nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)));
            let length = if is_null { 0 } else { offsets[row + 1] - start };
            let padding = (outer && length == 0).then_some((row as u32, None, None));
            (0..length)
                .map(move |at| (row as u32, Some(at), Some((start + at) as u32)))
                .chain(padding)
        });
        let (schema, most) = (schema.clone(), most_copies(&batch.columns()[..width]));
        let next = move || {
            let (rows, positions, places): (Vec<_>, Vec<_>, Vec<_>) =
                places.by_ref().take(most).multiunzip();
            let rows = (!rows.is_empty()).then(|| UInt32Array::from(rows))?;
            let position = numbered.then(|| Ok(Arc::new(Int32Array::from(positions)) as ArrayRef));
            let element = take(&elements, &UInt32Array::from(places), None);
            let arrays = batch.columns()[..width]
                .iter()
                .map(|kept| take(kept, &rows, None))
                .chain(position)
                .chain([element]);
            Some(
                arrays
                    .try_collect()
                    .map_err(Into::into)
                    .and_then(|arrays| batch_of(&schema, arrays, rows.len())),
            )
        };
        Ok(stream::iter(std::iter::from_fn(next)).boxed())
    };
    let streams = input.streams.into_iter().map(|batches| {
        let expand = expand.clone();
        batches.map(move |batch| expand(batch?)).try_flatten().boxed()
    });
    Ok(BatchStreams::adopt(&columns, streams))
}

impl BatchStreams {
    /// These columns of each row, as many times as a positive weight says.
    pub fn repeat(self, weight: &Column, columns: &[Column]) -> Result<BatchStreams> {
        let streams = self.select(&[columns, std::slice::from_ref(weight)].concat())?;
        let schema = schema_of(columns);
        let expand = move |batch: RecordBatch| -> Batches {
            let (schema, width) = (schema.clone(), schema.fields().len());
            let weights = batch.column(width).as_primitive::<Int64Type>().values().to_vec();
            if weights.iter().all(|weight| *weight == 1) {
                return stream::iter([batch_of(
                    &schema,
                    batch.columns()[..width].to_vec(),
                    weights.len(),
                )])
                .boxed();
            }
            let most = most_copies(batch.columns());
            let mut rows = (0..)
                .zip(weights)
                .flat_map(|(row, weight)| std::iter::repeat_n(row, weight.max(0) as usize));
            let next = move || {
                let rows =
                    Some(UInt32Array::from_iter_values(rows.by_ref().take(most).collect_vec()))
                        .filter(|rows| !rows.is_empty())?;
                let arrays = take_arrays(&batch.columns()[..width], &rows, None);
                Some(
                    arrays
                        .map_err(Into::into)
                        .and_then(|arrays| batch_of(&schema, arrays, rows.len())),
                )
            };
            stream::iter(std::iter::from_fn(next)).boxed()
        };
        let streams = streams
            .streams
            .into_iter()
            .map(|batches| batches.map_ok(expand.clone()).try_flatten().boxed());
        Ok(BatchStreams::adopt(columns, streams))
    }
}
