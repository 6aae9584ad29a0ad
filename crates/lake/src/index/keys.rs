//! Which rows of a data file have which value in one column.
//!
//! A value is known by its [word](crate::keys::words), which two values may share. So a lookup
//! finds all the rows that it should, and rarely some more.
//!
//! | Section | Holds |
//! |---|---|
//! | 0 | the words of the rows that are not NULL, sorted |
//! | 1 | the row of each; empty if they are in the file's own order |
//! | 2 | the rows that are NULL |
//! | 3 | its [`KeySummary`], as three `i64` |

use std::io;
use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use itertools::Itertools;

use super::file::{IndexFile, Sections};
use super::packed::{Packed, pack};
use crate::Result;
use crate::keys::words;

pub(super) fn encode(arrays: &[ArrayRef]) -> Result<Sections> {
    let mut keys = Vec::with_capacity(arrays.iter().map(|array| array.len()).sum());
    let mut nulls = Vec::new();
    for array in arrays {
        if let Some(valid) = array.nulls() {
            nulls.extend((!valid.inner()).set_indices().map(|row| (keys.len() + row) as i64));
        }
        keys.extend(words(array)?);
    }
    let mut rows = Vec::new();
    if !nulls.is_empty() || !keys.is_sorted() {
        let (sorted_keys, sorted_rows) = sort(keys, &nulls);
        (keys, rows) = (sorted_keys, pack(&sorted_rows));
    }
    let rows_per_key = keys.len().div_ceil(keys.iter().dedup().count().max(1));
    let summary = [*keys.first().unwrap_or(&0), *keys.last().unwrap_or(&0), rows_per_key as i64];
    Ok([pack(&keys), rows, pack(&nulls), summary.map(i64::to_le_bytes).concat()])
}

/// The keys that are not in one of the `nulls` rows, in order, and the row of each.
fn sort(mut keys: Vec<i64>, nulls: &[i64]) -> (Vec<i64>, Vec<i64>) {
    let present = || {
        let mut is_null = nulls.iter().peekable();
        keys.iter().copied().zip(0..).filter(move |(_, row)| is_null.next_if_eq(&row).is_none())
    };
    let bounds = |(low, high): (i64, i64), (key, _): (i64, i64)| (low.min(key), high.max(key));
    let (least, greatest) = present().fold((i64::MAX, i64::MIN), bounds);
    let span = greatest.abs_diff(least);
    if span < 2 * keys.len() as u64 {
        // Dense keys are sorted by counting.
        let mut ends = vec![0u32; span as usize + 1];
        present().for_each(|(key, _)| ends[key.abs_diff(least) as usize] += 1);
        let count = ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let mut rows = vec![0; count as usize];
        for (key, row) in present() {
            let end = &mut ends[key.abs_diff(least) as usize];
            rows[*end as usize] = row;
            *end += 1;
        }
        keys.clear();
        (least..=greatest).zip(ends).for_each(|(key, end)| keys.resize(end as usize, key));
        (keys, rows)
    } else if span <= u32::MAX.into() {
        // Pairs that fit one word sort twice as fast.
        let pairs = present().map(|(key, row)| key.abs_diff(least) << 32 | row as u64);
        let apart = |pair: u64| (least + (pair >> 32) as i64, i64::from(pair as u32));
        pairs.sorted_unstable().map(apart).unzip()
    } else {
        present().sorted_unstable().unzip()
    }
}

/// What a lookup is planned by.
pub(crate) struct KeySummary {
    least: i64,
    greatest: i64,
    pub(crate) rows_per_key: usize,
}

impl KeySummary {
    pub(crate) fn of(file: &IndexFile) -> Option<Self> {
        let bytes = file.sections()[3].read(0..24).ok()?;
        let numbers = bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes);
        let [least, greatest, rows_per_key] = numbers.collect_array()?;
        Some(Self {
            least,
            greatest,
            rows_per_key: u32::try_from(rows_per_key).ok()?.max(1) as usize,
        })
    }

    /// The part of the sorted `words` that lies between the file's least and greatest.
    pub(crate) fn within(&self, words: &[i64]) -> Range<usize> {
        let start = words.partition_point(|&word| word < self.least);
        start..words.partition_point(|&word| word <= self.greatest).max(start)
    }
}

/// The rows that have one of the sorted `words`, or else are NULL and `with_nulls`, in order.
pub(crate) fn rows_with(file: &IndexFile, words: &[i64], with_nulls: bool) -> io::Result<Vec<u32>> {
    let [keys, rows, nulls, _] = file.sections();
    let narrowed = |rows: Vec<i64>| rows.into_iter().map(|row| row as u32);
    let mut found = Packed::new(keys)?.places_of(words)?;
    if let Some(rows) = Packed::if_any(rows)? {
        found = narrowed(rows.take(&found)?).collect();
    }
    if with_nulls {
        found.extend(narrowed(Packed::new(nulls)?.all()?));
    }
    found.sort_unstable();
    Ok(found)
}
