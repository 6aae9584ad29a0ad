//! Counts of what scans have read.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::Location;

/// What some scans have cost.
#[derive(Debug, Default)]
pub struct Metrics {
    pub(crate) files: Mutex<HashSet<Location>>,
    pub(crate) bytes: AtomicU64,
    pub(crate) rows: AtomicU64,
}

impl Metrics {
    /// Distinct data files opened.
    pub fn files_read(&self) -> u64 {
        self.files.lock().unwrap_or_else(PoisonError::into_inner).len() as u64
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Rows that statistics could not rule out.
    pub fn rows_scanned(&self) -> u64 {
        self.rows.load(Ordering::Relaxed)
    }

    /// For those who read files that are no table's.
    pub fn count(&self, file: &Location, bytes: u64, rows: u64) {
        self.files.lock().unwrap_or_else(PoisonError::into_inner).insert(file.clone());
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.rows.fetch_add(rows, Ordering::Relaxed);
    }

    pub(crate) fn count_bytes(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}
