//! Sorts rows that are in memory, by packing their keys into one integer each.
//!
//! A key takes as many bits as its range needs, so most orders fit in 96, with the row's number
//! below them. Comparing those is several times faster than comparing rows. Keys that do not fit
//! are looked at only where the others tie.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, cast, concat_batches, take_record_batch};
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};
use atoll_ir::SortKey;
use atoll_scalar::schema_of;
use datafusion_common::Result;
use datafusion_common::hash_utils::RandomState;
use datafusion_common_runtime::SpawnedTask;
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::order::{compile_key, sort_values};
use crate::resources::Resources;
use crate::streams::{BATCH_ROWS, BatchStreams, Batches, RowBuffer, evaluate, joined};

const ROW_BITS: u32 = u32::BITS;

/// Texts are ranked among themselves if there are no more different ones than this.
const MOST_RANKED_TEXTS: usize = 1 << 16;

/// Fewer rows are sorted on one core.
const ROWS_PER_CORE: usize = 8 * BATCH_ROWS;

type Key = (ArrayRef, SortOptions);

impl Resources {
    /// Sorted streams, each with whole runs of the first `partition` keys. None if the first key
    /// cannot be packed.
    pub(crate) async fn sort_in_memory(
        &self,
        rows: &RowBuffer,
        order: &[SortKey],
        partition: usize,
    ) -> Result<Option<BatchStreams>> {
        if u32::try_from(rows.len()).is_err()
            || order.iter().any(|key| key.column.data_type().is_nested())
        {
            return Ok(None);
        }
        let all = concat_batches(&schema_of(&rows.columns), &rows.batches)?;
        let key =
            |(value, options)| Ok((evaluate(&compile_key(&value, &rows.columns)?, &all)?, options));
        let keys: Vec<Key> = sort_values(order).into_iter().map(key).collect::<Result<_>>()?;

        let mut packed = (0..all.num_rows() as u128).collect_vec();
        // For each key that is packed, the bits that are left below it.
        let mut below = Vec::new();
        for (array, options) in &keys {
            let free = below.last().copied().unwrap_or(u128::BITS);
            let Some(left) = pack(array, *options, free, &mut packed)? else { break };
            below.push(left);
        }
        if below.is_empty() {
            return Ok(None);
        }
        let rest: Arc<[Key]> = keys[below.len()..].into();
        // Rows that agree in these bits stay on one core.
        let together =
            below[if partition == 0 { below.len() } else { partition.min(below.len()) } - 1];
        let cores = (packed.len() / ROWS_PER_CORE).clamp(1, self.threads);
        let sorting = cut_into_ranges(packed, cores, together).into_iter().map(|range| {
            let (all, rest) = (all.clone(), rest.clone());
            async move { Ok(in_order(all, sort(range, &rest)?)) }
        });
        let mut streams = match cores {
            1 => try_join_all(sorting).await?,
            _ => try_join_all(sorting.map(|task| joined(SpawnedTask::spawn(task)))).await?,
        };
        if partition == 0 {
            streams = vec![stream::iter(streams).flatten().boxed()];
        }
        Ok(Some(BatchStreams { columns: rows.columns.clone(), streams }))
    }
}

/// Puts a key into the highest of the `free` bits of each row, and returns how many are left. None
/// if it does not fit.
fn pack(
    array: &ArrayRef,
    options: SortOptions,
    free: u32,
    packed: &mut [u128],
) -> Result<Option<u32>> {
    let Some(integers) = integers(array)? else { return Ok(None) };
    let integers = integers.as_primitive::<Int64Type>();
    let (least, greatest) =
        arrow::compute::min(integers).zip(arrow::compute::max(integers)).unwrap_or_default();
    // 0 and the number after the greatest stand for NULL.
    let after_all = u128::from(greatest.abs_diff(least)) + 2;
    let bits = u128::BITS - after_all.leading_zeros();
    let Some(left) = free.checked_sub(bits).filter(|left| *left >= ROW_BITS) else {
        return Ok(None);
    };
    let (origin, null) = (
        if options.descending { greatest } else { least },
        if options.nulls_first { 0 } else { after_all },
    );
    for (packed, value) in packed.iter_mut().zip(integers) {
        *packed |= value.map_or(null, |value| u128::from(value.abs_diff(origin)) + 1) << left;
    }
    Ok(Some(left))
}

/// BIGINTs that sort as the values do.
fn integers(array: &ArrayRef) -> Result<Option<ArrayRef>> {
    Ok(match array.data_type() {
        DataType::Decimal128(..) => {
            let narrowed =
                array.as_primitive::<Decimal128Type>().try_unary::<_, Int64Type, _>(i64::try_from);
            narrowed.ok().map(|integers| Arc::new(integers) as ArrayRef)
        }
        DataType::Utf8View => ranks(array),
        DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) | DataType::Null => {
            Some(cast(array, &DataType::Int64)?)
        }
        integer if integer.is_signed_integer() => Some(cast(array, &DataType::Int64)?),
        _ => None,
    })
}

fn ranks(texts: &ArrayRef) -> Option<ArrayRef> {
    let mut known = HashMap::<&str, i64, RandomState>::default();
    let mut numbers = Vec::with_capacity(texts.len());
    for text in texts.as_string_view() {
        let next = known.len() as i64;
        numbers.push(*known.entry(text.unwrap_or_default()).or_insert(next));
        if known.len() > MOST_RANKED_TEXTS {
            return None;
        }
    }
    let mut rank_of = vec![0; known.len()];
    known
        .into_iter()
        .sorted_unstable()
        .zip(0..)
        .for_each(|((_, number), rank)| rank_of[number as usize] = rank);
    let ranks = numbers.into_iter().map(|number| rank_of[number as usize]).collect();
    Some(Arc::new(arrow::array::Int64Array::new(ranks, texts.nulls().cloned())))
}

/// Parts of about equal size, each below the next, that differ above the lowest `together` bits.
fn cut_into_ranges(packed: Vec<u128>, count: usize, together: u32) -> Vec<Vec<u128>> {
    if count == 1 {
        return vec![packed];
    }
    let sample = packed
        .iter()
        .step_by(packed.len() / (256 * count) + 1)
        .map(|row| row >> together << together)
        .sorted_unstable()
        .collect_vec();
    let starts = (1..count).map(|part| sample[part * sample.len() / count]).collect_vec();
    let mut ranges =
        (0..count).map(|_| Vec::with_capacity(packed.len() / count * 9 / 8)).collect_vec();
    for row in packed {
        ranges[starts.partition_point(|start| *start <= row)].push(row);
    }
    ranges
}

/// The rows' numbers in order.
fn sort(mut packed: Vec<u128>, rest: &[Key]) -> Result<Vec<u32>> {
    packed.sort_unstable();
    if !rest.is_empty() {
        let comparators: Vec<_> = rest
            .iter()
            .map(|(array, options)| make_comparator(array, array, *options))
            .try_collect()?;
        for ties in packed.chunk_by_mut(|a, b| a >> ROW_BITS == b >> ROW_BITS) {
            ties.sort_unstable_by(|&a, &b| {
                let mut orders =
                    comparators.iter().map(|compare| compare(a as u32 as usize, b as u32 as usize));
                orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
            });
        }
    }
    Ok(packed.into_iter().map(|row| row as u32).collect())
}

fn in_order(all: RecordBatch, rows: Vec<u32>) -> Batches {
    let rows = UInt32Array::from(rows);
    let starts = (0..rows.len()).step_by(BATCH_ROWS);
    let batch = move |start: usize| {
        Ok(take_record_batch(&all, &rows.slice(start, BATCH_ROWS.min(rows.len() - start)))?)
    };
    stream::iter(starts.map(batch)).boxed()
}
