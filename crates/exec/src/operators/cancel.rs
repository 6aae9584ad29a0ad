//! Cancels the rows that a copy-on-write update merely carried over into a new file.
//!
//! They come in long runs, in the order that they had. So instead of looking up every row, as
//! netting does, this looks up a few, chosen by their hash so that both sides choose the same, and
//! follows each match in both directions. Runs are compared in full before they are dropped, and
//! what is missed is left to netting.

use std::collections::HashMap;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion_common::Result;
use datafusion_common::hash_utils::{RandomState, create_hashes};
use datafusion_common_runtime::SpawnedTask;
use futures::future::try_join_all;
use itertools::Itertools;

use crate::resources::Resources;
use crate::streams::{RowBuffer, joined};

/// One row in this many is looked up.
const ANCHOR_EVERY: u64 = 32;

struct Hashed {
    batch: RecordBatch,
    hashes: Vec<u64>,
    /// The rows that are not cancelled.
    left: Vec<bool>,
}

impl Resources {
    /// Both sides, less equal rows from each.
    pub(crate) async fn cancel(&self, sides: [RowBuffer; 2]) -> Result<[RowBuffer; 2]> {
        if sides[0].columns.is_empty() || sides.iter().any(|rows| rows.len() < 1000) {
            return Ok(sides);
        }
        let hashing = sides
            .iter()
            .map(|rows| rows.batches.clone())
            .map(|batches| joined(SpawnedTask::spawn(async { hash(batches) })));
        let mut hashed = try_join_all(hashing).await?;
        let (mut old, mut new) = (hashed.remove(0), hashed.remove(0));
        let places = old.iter().enumerate().flat_map(|(at, part)| {
            anchors(&part.hashes).map(move |row| (part.hashes[row], (at, row)))
        });
        let places: HashMap<_, _, RandomState> = places.collect();
        for part in &mut new {
            for row in anchors(&part.hashes).collect_vec() {
                if let Some(&(at, old_row)) =
                    part.left[row].then(|| places.get(&part.hashes[row])).flatten()
                {
                    cancel_run(&mut old[at], old_row, part, row);
                }
            }
        }
        let rest = |parts: Vec<Hashed>, rows: &RowBuffer| -> Result<RowBuffer> {
            let kept = parts
                .into_iter()
                .map(|part| filter_record_batch(&part.batch, &BooleanArray::from(part.left)));
            Ok(RowBuffer {
                columns: rows.columns.clone(),
                batches: kept.filter_ok(|batch| batch.num_rows() > 0).try_collect()?,
            })
        };
        Ok([rest(old, &sides[0])?, rest(new, &sides[1])?])
    }
}

fn hash(batches: Vec<RecordBatch>) -> Result<Vec<Hashed>> {
    let hashed = batches.into_iter().map(|batch| {
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(batch.columns(), &RandomState::default(), &mut hashes)?;
        Ok(Hashed { left: vec![true; hashes.len()], hashes, batch })
    });
    hashed.collect()
}

fn anchors(hashes: &[u64]) -> impl Iterator<Item = usize> {
    hashes.iter().positions(|hash| (hash >> 32).is_multiple_of(ANCHOR_EVERY))
}

fn cancel_run(old: &mut Hashed, old_row: usize, new: &mut Hashed, new_row: usize) {
    let alike =
        |&(a, b): &(usize, usize)| old.hashes[a] == new.hashes[b] && old.left[a] && new.left[b];
    let back = (0..old_row).rev().zip((0..new_row).rev()).take_while(alike).count();
    let length =
        back + (old_row..old.hashes.len()).zip(new_row..new.hashes.len()).take_while(alike).count();
    let (old_start, new_start) = (old_row - back, new_row - back);
    if length > 8
        && old.batch.slice(old_start, length).columns()
            == new.batch.slice(new_start, length).columns()
    {
        old.left[old_start..][..length].fill(false);
        new.left[new_start..][..length].fill(false);
    }
}
