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
//! | 3 | the number of different words |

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
    let distinct = keys.iter().dedup().count() as i64;
    Ok([pack(&keys), rows, pack(&nulls), pack(&[distinct])])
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

pub(crate) struct KeyIndex<'f> {
    keys: Packed<'f>,
    rows: Option<Packed<'f>>,
    nulls: Packed<'f>,
    distinct: usize,
}

impl<'f> KeyIndex<'f> {
    pub(crate) fn new(file: &'f IndexFile) -> Option<Self> {
        let [keys, rows, nulls, distinct] = file.sections().map(Packed::new);
        Some(Self { keys: keys?, rows, nulls: nulls?, distinct: distinct?.get(0) as usize })
    }

    /// The part of the sorted `words` that lies between the file's least and greatest.
    pub(crate) fn within(&self, words: &[i64]) -> std::ops::Range<usize> {
        let Some(last) = self.keys.len().checked_sub(1) else { return 0..0 };
        let start = words.partition_point(|&word| word < self.keys.get(0));
        start..words.partition_point(|&word| word <= self.keys.get(last)).max(start)
    }

    pub(crate) fn rows_per_key(&self) -> usize {
        self.keys.len().div_ceil(self.distinct.max(1))
    }

    /// The rows that have one of the sorted `words`.
    pub(crate) fn rows_with(&self, words: &[i64]) -> Vec<u32> {
        let (mut places, mut at) = (Vec::with_capacity(words.len()), 0);
        for &word in words {
            at = self.keys.seek(at, word);
            while at < self.keys.len() && self.keys.get(at) == word {
                places.push(at as u32);
                at += 1;
            }
        }
        match &self.rows {
            Some(rows) => rows.take(&places).into_iter().map(|row| row as u32).collect(),
            None => places,
        }
    }

    pub(crate) fn null_rows(&self) -> impl Iterator<Item = u32> {
        (0..self.nulls.len()).map(|at| self.nulls.get(at) as u32)
    }
}
