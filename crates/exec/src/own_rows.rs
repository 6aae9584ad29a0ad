//! The rows that a delta plan has read of the very table that it changes.
//!
//! Most rows that such a plan removes are among those. Kept with their positions, they need not be
//! looked up a second time.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use atoll_ir::{Scan, Source};
use atoll_lake::Files;

use crate::sizes::{bytes_of, is_too_much};
use crate::streams::BatchStreams;

#[derive(Clone)]
pub struct OwnRows {
    source: Source,
    kept: Arc<Mutex<Kept>>,
}

#[derive(Default)]
struct Kept {
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl OwnRows {
    pub fn of(source: Source) -> Self {
        Self { source, kept: Arc::default() }
    }

    /// Whether a scan of these files reads them: all columns of that table, in its order.
    pub fn are_read_by(&self, scan: &Scan, files: &Files) -> bool {
        let (read, schema) = (scan.columns.iter().map(|(_, name)| name), files.schema());
        scan.source == self.source && read.eq(schema.fields().iter().map(|field| field.name()))
    }

    /// What has been read so far: all the table's columns, and then the position. A row may be
    /// there twice.
    pub fn take(&self) -> Vec<RecordBatch> {
        std::mem::take(&mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner)).batches
    }

    /// Keeps up to `most_bytes` of these rows as they pass.
    pub(crate) fn watch(&self, rows: BatchStreams, most_bytes: usize) -> BatchStreams {
        let (kept, columns) = (self.kept.clone(), rows.columns.clone());
        rows.map(&columns, move |batch| {
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            kept.bytes += bytes_of(&batch);
            if !is_too_much(kept.bytes, most_bytes) {
                kept.batches.push(batch.clone());
            }
            Ok(batch)
        })
    }
}
