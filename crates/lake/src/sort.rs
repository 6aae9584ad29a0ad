//! Sorts rows that are in memory, by packing their keys into one integer each.
//!
//! A key takes as many bits as its range needs, so most orders fit in 96, with the row's number
//! below them. Comparing those is several times faster than comparing rows. Keys that do not fit
//! are looked at only where the others tie.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, make_comparator};
use arrow::compute::{SortOptions, cast, concat, interleave_record_batch};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use arrow::error::ArrowError;
use itertools::Itertools;

use crate::scan::BATCH_ROWS;

type Result<T> = std::result::Result<T, ArrowError>;

const ROW_BITS: u32 = u32::BITS;

/// Texts are ranked among themselves if there are no more different ones than this.
const MOST_RANKED_TEXTS: usize = 1 << 16;

/// The keys of fewer than 2³² rows.
pub struct SortKeys {
    /// The number of each batch's first row, and then of all rows.
    starts: Vec<usize>,
    packed: Vec<PackedKey>,
    /// Each for all rows.
    unpacked: Vec<(ArrayRef, SortOptions)>,
}

/// A value is packed as 1 more than its distance from `origin`, in steps of `2^step_bits`.
struct PackedKey {
    /// For each batch, something of which [`integers`] sort as the key does.
    arrays: Vec<ArrayRef>,
    origin: i64,
    step_bits: u32,
    null: u128,
    /// The bits that are left below it.
    below: u32,
}

impl SortKeys {
    /// Each key has an array for each batch. There is at least one of both.
    pub fn new(keys: &[(Vec<ArrayRef>, SortOptions)]) -> Result<Self> {
        let mut starts = vec![0];
        keys[0].0.iter().for_each(|array| starts.push(starts[starts.len() - 1] + array.len()));
        let (mut packed, mut settled) = (Vec::<PackedKey>::new(), 0);
        for (arrays, options) in keys {
            let (arrays, is_exact) = match arrays[0].data_type() {
                DataType::Utf8View => {
                    ranks(arrays).map_or_else(|| (heads(arrays), false), |ranks| (ranks, true))
                }
                _ => (arrays.clone(), true),
            };
            let free = packed.last().map_or(u128::BITS, |key| key.below);
            let Some(key) = PackedKey::new(arrays, *options, free)? else { break };
            packed.push(key);
            if !is_exact {
                break;
            }
            settled += 1;
        }
        let whole = |(arrays, options): &(Vec<ArrayRef>, SortOptions)| {
            Ok((concat(&arrays.iter().map(AsRef::as_ref).collect_vec())?, *options))
        };
        Ok(Self {
            starts,
            packed,
            unpacked: keys[settled..].iter().map(whole).collect::<Result<_>>()?,
        })
    }

    /// Up to `count` ranges of about as many rows, in order. Rows that are equal in the first
    /// `keys` share one.
    pub fn ranges(&self, count: usize, keys: usize) -> Result<Vec<RangeInclusive<u128>>> {
        /// So many batches, and so many rows of each, tell where to cut.
        const SAMPLE: usize = 64;
        let Some(last) = self.packed[..keys.min(self.packed.len())].last().filter(|_| count > 1)
        else {
            return Ok(vec![0..=u128::MAX]);
        };
        let (batches, mut sample) = (self.starts.len() - 1, Vec::new());
        for batch in (0..batches).step_by(batches.div_ceil(SAMPLE)) {
            let rows = self.pack(batch)?.into_iter().step_by(BATCH_ROWS / SAMPLE);
            sample.extend(rows.map(|row| row >> last.below << last.below));
        }
        sample.sort_unstable();
        let cuts = (1..count).map(|part| sample[part * sample.len() / count]);
        let starts = [0].into_iter().chain(cuts).dedup().collect_vec();
        let ends = starts[1..].iter().map(|start| start - 1).chain([u128::MAX]);
        Ok(starts.iter().zip(ends).map(|(&start, end)| start..=end).collect())
    }

    /// The numbers of the rows in a range, in order.
    pub fn sort(&self, range: RangeInclusive<u128>) -> Result<Vec<u32>> {
        // Room that is never written to costs nothing.
        let mut packed = Vec::with_capacity(self.starts[self.starts.len() - 1]);
        for batch in 0..self.starts.len() - 1 {
            packed.extend(self.pack(batch)?.into_iter().filter(|row| range.contains(row)));
        }
        packed.sort_unstable();
        if !self.unpacked.is_empty() {
            let comparator =
                |(array, options): &(ArrayRef, _)| make_comparator(array, array, *options);
            let comparators: Vec<_> = self.unpacked.iter().map(comparator).try_collect()?;
            for ties in packed.chunk_by_mut(|a, b| a >> ROW_BITS == b >> ROW_BITS) {
                ties.sort_unstable_by(|&a, &b| {
                    let (a, b) = (a as u32 as usize, b as u32 as usize);
                    let mut orders = comparators.iter().map(|compare| compare(a, b));
                    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
                });
            }
        }
        Ok(packed.iter().map(|&row| row as u32).collect())
    }

    fn pack(&self, batch: usize) -> Result<Vec<u128>> {
        let mut packed = (self.starts[batch] as u128..self.starts[batch + 1] as u128).collect_vec();
        for key in &self.packed {
            let Some(values) = integers(&key.arrays[batch])? else { continue };
            let steps = |value: i64| u128::from(value.abs_diff(key.origin) >> key.step_bits) + 1;
            if values.null_count() == 0 {
                let rows = packed.iter_mut().zip(values.values());
                rows.for_each(|(packed, &value)| *packed |= steps(value) << key.below);
            } else {
                let rows = packed.iter_mut().zip(&values);
                rows.for_each(|(packed, value)| {
                    *packed |= value.map_or(key.null, steps) << key.below
                });
            }
        }
        Ok(packed)
    }
}

impl PackedKey {
    /// None if it does not fit the `free` bits.
    fn new(arrays: Vec<ArrayRef>, options: SortOptions, free: u32) -> Result<Option<Self>> {
        let (mut least, mut greatest, mut set_bits, mut common_bits) = (i64::MAX, i64::MIN, 0, -1);
        let mut note = |value: i64| {
            (least, greatest) = (least.min(value), greatest.max(value));
            (set_bits, common_bits) = (set_bits | value, common_bits & value);
        };
        for array in &arrays {
            let Some(values) = integers(array)? else { return Ok(None) };
            match values.null_count() {
                0 => values.values().iter().copied().for_each(&mut note),
                _ => values.iter().flatten().for_each(&mut note),
            }
        }
        // The low bits in which all values agree need no room.
        let step_bits = (set_bits ^ common_bits).trailing_zeros() % u64::BITS;
        // 0 and the number after the greatest stand for NULL.
        let after_all = u128::from(greatest.abs_diff(least.min(greatest)) >> step_bits) + 2;
        let below = free.checked_sub(after_all.ilog2() + 1).filter(|below| *below >= ROW_BITS);
        let origin = if options.descending { greatest } else { least };
        let null = if options.nulls_first { 0 } else { after_all };
        Ok(below.map(|below| Self { arrays, origin, step_bits, null, below }))
    }
}

/// BIGINTs that sort as the values do.
fn integers(array: &ArrayRef) -> Result<Option<Int64Array>> {
    let widened = || Ok(Some(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone()));
    match array.data_type() {
        DataType::Decimal128(..) => {
            Ok(array.as_primitive::<Decimal128Type>().try_unary(i64::try_from).ok())
        }
        DataType::Float32 => integers(&cast(array, &DataType::Float64)?),
        // Read as integers, negative floats sort backwards.
        DataType::Float64 => Ok(Some(array.as_primitive::<Float64Type>().unary(|float| {
            let bits = float.to_bits().cast_signed();
            if bits < 0 { bits ^ i64::MAX } else { bits }
        }))),
        DataType::Boolean | DataType::Date32 | DataType::Timestamp(..) | DataType::Null => {
            widened()
        }
        integer if integer.is_signed_integer() => widened(),
        _ => Ok(None),
    }
}

/// Each text's place among the different ones, unless those are too many.
fn ranks(arrays: &[ArrayRef]) -> Option<Vec<ArrayRef>> {
    let mut known = HashMap::<&[u8], usize, ahash::RandomState>::default();
    let mut numbered = Vec::new();
    for texts in arrays {
        let number = |text| {
            let next = known.len();
            *known.entry(text).or_insert(next) as u32
        };
        numbered.push(texts.as_string_view().bytes_iter().map(number).collect_vec());
        if known.len() > MOST_RANKED_TEXTS {
            return None;
        }
    }
    let mut rank_of = vec![0; known.len()];
    known.into_iter().sorted_unstable().zip(0..).for_each(|((_, at), rank)| rank_of[at] = rank);
    let ranked = |(numbers, texts): (Vec<u32>, &ArrayRef)| {
        let ranks = numbers.into_iter().map(|number| rank_of[number as usize]).collect();
        Arc::new(arrow::array::Int32Array::new(ranks, texts.nulls().cloned())) as ArrayRef
    };
    Some(numbered.into_iter().zip(arrays).map(ranked).collect())
}

/// The first seven bytes of each text after those that all share. They may tie where the texts
/// differ.
fn heads(arrays: &[ArrayRef]) -> Vec<ArrayRef> {
    let texts = arrays.iter().flat_map(|array| array.as_string_view()).flatten().map(str::as_bytes);
    let common = |a: &[u8], b: &[u8]| a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let shared =
        texts.reduce(|prefix, text| &prefix[..common(prefix, text)]).map_or(0, <[u8]>::len);
    let head = |text: &[u8]| {
        let mut bytes = [0; 8];
        bytes[1..].iter_mut().zip(text.iter().skip(shared)).for_each(|(to, from)| *to = *from);
        i64::from_be_bytes(bytes)
    };
    let of_array = |texts: &ArrayRef| {
        let heads = texts.as_string_view().bytes_iter().map(head).collect();
        Arc::new(Int64Array::new(heads, texts.nulls().cloned())) as ArrayRef
    };
    arrays.iter().map(of_array).collect()
}

/// The rows of these numbers, which count on from one batch to the next.
pub fn rows_of(
    batches: Vec<RecordBatch>,
    rows: Vec<u32>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    const STRIDE: usize = 1024;
    let mut starts = vec![0];
    batches.iter().for_each(|batch| starts.push(starts[starts.len() - 1] + batch.num_rows()));
    let batch_of = |row| starts.partition_point(|&start| start <= row) - 1;
    let every_stride = (0..starts[batches.len()]).step_by(STRIDE).map(batch_of).collect_vec();
    // Each call of `interleave` has a cost for each batch.
    let length = BATCH_ROWS.max(16 * batches.len());
    (0..rows.len()).step_by(length).map(move |first| {
        let place = |&row: &u32| {
            let (row, mut batch) = (row as usize, every_stride[row as usize / STRIDE]);
            while starts[batch + 1] <= row {
                batch += 1;
            }
            (batch, row - starts[batch])
        };
        let places = rows[first..rows.len().min(first + length)].iter().map(place).collect_vec();
        interleave_record_batch(&batches.iter().collect_vec(), &places)
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, StringViewArray};
    use arrow::compute::{SortColumn, concat_batches, lexsort};
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn column(random: &mut StdRng, rows: usize) -> ArrayRef {
        let (kind, shift) = (random.random_range(0..4), random.random_range(0..64));
        let mut number = || random.random_bool(0.9).then(|| random.random::<i64>() >> shift);
        let numbers = (0..rows).map(|_| number());
        match kind {
            0 => Arc::new(numbers.collect::<Int64Array>()),
            1 => Arc::new(numbers.map(|n| Some(n? << (shift / 2))).collect::<Int64Array>()),
            2 => Arc::new(numbers.map(|n| Some(n? as f64 * -0.25)).collect::<Float64Array>()),
            _ => Arc::new(numbers.map(|n| Some(format!("id{}", n?))).collect::<StringViewArray>()),
        }
    }

    #[test]
    fn sorts_as_arrow_does_in_any_number_of_ranges() {
        let mut random = StdRng::seed_from_u64(1);
        for round in 0..120 {
            let rows = if round % 20 == 0 { 80_000 } else { random.random_range(1..3000) };
            let names = ["a", "b", "c"];
            let all =
                RecordBatch::try_from_iter(names.map(|name| (name, column(&mut random, rows))))
                    .unwrap();
            let options = names.map(|_| SortOptions::new(random.random(), random.random()));
            let batches =
                (0..rows).step_by(700).map(|at| all.slice(at, 700.min(rows - at))).collect_vec();
            let arrays = |at: usize| batches.iter().map(|batch| batch.column(at).clone()).collect();

            let keys = SortKeys::new(&[0, 1, 2].map(|at| (arrays(at), options[at]))).unwrap();
            let ranges = keys.ranges(random.random_range(1..5), 1).unwrap();
            let order = ranges.into_iter().flat_map(|range| keys.sort(range).unwrap()).collect();
            let sorted: Vec<_> = rows_of(batches, order).try_collect().unwrap();

            let by = |at| SortColumn { values: all.column(at).clone(), options: Some(options[at]) };
            let expected = lexsort(&[0, 1, 2].map(by), None).unwrap();
            assert_eq!(concat_batches(&all.schema(), &sorted).unwrap().columns(), expected);
        }
    }
}
