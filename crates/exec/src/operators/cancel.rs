//! Cancels the rows that a copy-on-write update merely carried over into a new file.
//!
//! They come in long runs, in the order that they had. So instead of looking up every row, as
//! netting does, this looks up a few, the *anchors*, chosen by hash so that both sides choose the
//! same, and follows each match in both directions. Runs are compared in full before they are
//! dropped, and what is missed is left to netting.
//!
//! Both sides are read at once, and only the rows that have not yet met their copy are held.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use atoll_scalar::schema_of;
use datafusion_common::Result;
use datafusion_common::hash_utils::{RandomState, create_hashes};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::batches::{Batches, batch_of, coalesced};
use crate::resources::Resources;
use crate::sizes::{bytes_of, is_too_much};
use crate::streams::{BatchStreams, on_own_tasks};

/// One row in this many is an anchor.
const ANCHOR_EVERY: u64 = 32;

/// An anchor's hash loses so many bits of each earlier row's, and thus stands for about ten rows.
/// One row alone may have few values.
const FADING_BITS: u32 = 6;

/// Shorter runs are not worth comparing.
const LEAST_RUN: usize = 9;

/// A batch, and which of its rows are not cancelled.
struct Part {
    batch: RecordBatch,
    hashes: Vec<u64>,
    is_left: Vec<bool>,
    rows_left: usize,
}

/// The rows of one side that wait for their copies.
#[derive(Default)]
struct Waiting {
    parts: Vec<Part>,
    /// A part and a row in it, which may since have moved.
    anchors: HashMap<u64, (usize, usize), RandomState>,
    bytes: usize,
}

impl Resources {
    /// Both sides, less equal rows from each.
    pub(crate) async fn cancel(&self, sides: [BatchStreams; 2]) -> Result<[BatchStreams; 2]> {
        let columns = sides[0].columns.clone();
        if columns.is_empty() || sides.iter().any(BatchStreams::is_empty) {
            return Ok(sides);
        }
        let waiting = Arc::new(Mutex::new([Waiting::default(), Waiting::default()]));
        let most_bytes = self.max_held_bytes.saturating_mul(2);
        let counts = sides.each_ref().map(|side| side.streams.len());
        let mut feeds = Vec::new();
        for (side, streams) in sides.into_iter().enumerate() {
            let feed = |batches| feed(batches, side, waiting.clone(), most_bytes);
            feeds.extend(streams.streams.into_iter().map(feed));
        }
        let mut unread = on_own_tasks(feeds).await?.into_iter();

        let waiting = std::mem::take(&mut *waiting.lock().unwrap_or_else(PoisonError::into_inner));
        let mut counts = counts.into_iter();
        Ok(waiting.map(|side| {
            let parts = side.parts.into_iter().filter(|part| part.rows_left > 0);
            let held = stream::iter(parts.map(|part| part.rest())).boxed();
            let held = BatchStreams::adopt(&columns, [held]).streams.into_iter();
            let held = held.map(|batches| coalesced(schema_of(&columns), batches));
            let streams =
                held.chain(unread.by_ref().take(counts.next().unwrap_or(0)).flatten()).collect();
            BatchStreams { columns: columns.clone(), streams }
        }))
    }
}

/// Returns the rest of the stream if too much is waiting.
async fn feed(
    mut batches: Batches,
    side: usize,
    waiting: Arc<Mutex<[Waiting; 2]>>,
    most_bytes: usize,
) -> Result<Option<Batches>> {
    while let Some(batch) = batches.try_next().await? {
        let mut part = Part::of(batch)?;
        let anchors = part.anchors();
        {
            let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
            waiting[1 - side].cancel(&mut part, &anchors)?;
            waiting[side].add(part, anchors)?;
            if is_too_much(waiting[0].bytes + waiting[1].bytes, most_bytes) {
                return Ok(Some(batches));
            }
        }
        // The other side must keep up, even on one core.
        tokio::task::yield_now().await;
    }
    Ok(None)
}

impl Waiting {
    fn cancel(&mut self, other: &mut Part, anchors: &[(u64, usize)]) -> Result<()> {
        let mut met = Vec::new();
        for &(hash, other_row) in anchors {
            if other.is_left[other_row]
                && let Some(&(at, row)) = self.anchors.get(&hash)
                && self.parts[at].cancel_run(row, other, other_row)
            {
                met.push(at);
            }
        }
        for at in met.into_iter().unique() {
            if self.parts[at].is_sparse() {
                let part = self.parts[at].shrunk()?;
                self.bytes -= bytes_of(&self.parts[at].batch);
                self.note(at, &part, part.anchors());
                self.parts[at] = part;
            }
        }
        Ok(())
    }

    fn add(&mut self, mut part: Part, mut anchors: Vec<(u64, usize)>) -> Result<()> {
        if part.is_sparse() {
            part = part.shrunk()?;
            anchors = part.anchors();
        }
        self.note(self.parts.len(), &part, anchors);
        self.parts.push(part);
        Ok(())
    }

    fn note(&mut self, at: usize, part: &Part, anchors: Vec<(u64, usize)>) {
        self.bytes += bytes_of(&part.batch);
        let left = anchors.into_iter().filter(|(_, row)| part.is_left[*row]);
        self.anchors.extend(left.map(|(hash, row)| (hash, (at, row))));
    }
}

impl Part {
    fn of(batch: RecordBatch) -> Result<Self> {
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(batch.columns(), &RandomState::default(), &mut hashes)?;
        Ok(Self::whole(batch, hashes))
    }

    fn whole(batch: RecordBatch, hashes: Vec<u64>) -> Self {
        Self { batch, is_left: vec![true; hashes.len()], rows_left: hashes.len(), hashes }
    }

    /// Each with its hash.
    fn anchors(&self) -> Vec<(u64, usize)> {
        let (mut anchors, mut rolling) = (Vec::new(), 0u64);
        for (row, hash) in self.hashes.iter().enumerate() {
            rolling = (rolling << FADING_BITS).wrapping_add(*hash);
            if rolling < u64::MAX / ANCHOR_EVERY {
                anchors.push((rolling, row));
            }
        }
        anchors
    }

    /// Cancels the run of equal rows around these two, if there is one.
    fn cancel_run(&mut self, row: usize, other: &mut Self, other_row: usize) -> bool {
        if row >= self.hashes.len() {
            return false;
        }
        let alike = |&(a, b): &(usize, usize)| {
            self.hashes[a] == other.hashes[b] && self.is_left[a] && other.is_left[b]
        };
        let back = (0..row).rev().zip((0..other_row).rev()).take_while(alike).count();
        let forth = (row..self.hashes.len()).zip(other_row..other.hashes.len()).take_while(alike);
        let (start, other_start, length) = (row - back, other_row - back, back + forth.count());
        let is_run = length >= LEAST_RUN
            && self.batch.slice(start, length).columns()
                == other.batch.slice(other_start, length).columns();
        if is_run {
            for (part, start) in [(self, start), (other, other_start)] {
                part.is_left[start..][..length].fill(false);
                part.rows_left -= length;
            }
        }
        is_run
    }

    fn is_sparse(&self) -> bool {
        self.rows_left < self.hashes.len() / 4
    }

    /// Without its cancelled rows, and the pages that their strings lie in.
    fn shrunk(&self) -> Result<Self> {
        let rest = self.rest()?;
        let own = |array: &ArrayRef| match array.as_string_view_opt() {
            Some(strings) => Arc::new(strings.gc()),
            None => array.clone(),
        };
        let batch =
            batch_of(&rest.schema(), rest.columns().iter().map(own).collect(), self.rows_left)?;
        let hashes = self.hashes.iter().zip(&self.is_left).filter(|(_, is_left)| **is_left);
        Ok(Self::whole(batch, hashes.map(|(hash, _)| *hash).collect()))
    }

    fn rest(&self) -> Result<RecordBatch> {
        let is_left = BooleanArray::new(self.is_left.as_slice().into(), None);
        Ok(filter_record_batch(&self.batch, &is_left)?)
    }
}
