//! The changes that one run has read or written, kept so that none is read twice.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use atoll_lake::{Snapshot, Version};
use tokio::sync::OnceCell;

use crate::sizes::is_too_much;
use crate::source::{PinnedSource, VersionSpan};
use crate::streams::RowBuffer;

/// A change that is read by the first to want it. None if it proved too large to keep.
pub(crate) type SharedChange = Arc<OnceCell<Option<RowBuffer>>>;

/// The changes that a run has at hand. Each is the named columns, then the weight.
#[derive(Default)]
pub struct ChangeCache {
    read: Mutex<HashMap<(VersionSpan, Vec<String>), SharedChange>>,
    written: Mutex<HashMap<VersionSpan, (Vec<String>, RowBuffer)>>,
    /// The columns that some model of the run may read, by the id of their table.
    expected: Mutex<HashMap<String, HashSet<String>>>,
    bytes: AtomicUsize,
}

impl ChangeCache {
    /// Says that these columns of a table will be read too, by some other plan of the run.
    pub fn expect(&self, table: &Snapshot, columns: impl IntoIterator<Item = String>) {
        let mut expected = self.expected.lock().unwrap_or_else(PoisonError::into_inner);
        expected.entry(table.id().into()).or_default().extend(columns);
    }

    pub(crate) fn expected(&self, (table, ..): &VersionSpan) -> HashSet<String> {
        let expected = self.expected.lock().unwrap_or_else(PoisonError::into_inner);
        expected.get(table).cloned().unwrap_or_default()
    }

    /// Keeps what a refresh wrote, so that the stages and models above need not read it back.
    pub fn hand_over(&self, from: Version, to: &Snapshot, change: RowBuffer, most_bytes: usize) {
        if self.has_room(&change, most_bytes) {
            let names = to.schema().fields().iter().map(|field| field.name().clone()).collect();
            self.written
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert((to.id().into(), from, to.version()), (names, change));
        }
    }

    pub(crate) fn has_room(&self, rows: &RowBuffer, most_bytes: usize) -> bool {
        let with = |held: usize| {
            held.checked_add(rows.bytes()).filter(|total| !is_too_much(*total, most_bytes))
        };
        self.bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, with).is_ok()
    }

    pub(crate) fn written(&self, span: &VersionSpan) -> Option<(Vec<String>, RowBuffer)> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner).get(span).cloned()
    }

    /// The number of rows by which a source changed, if this run wrote them.
    pub fn rows_written_to(&self, source: &PinnedSource) -> Option<usize> {
        self.written(source.span()).map(|(_, rows)| rows.len())
    }

    /// Whether some plan of the run has read this source's change, and it was kept.
    pub fn has_read(&self, source: &PinnedSource) -> bool {
        let read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        read.iter()
            .any(|((span, _), rows)| span == source.span() && matches!(rows.get(), Some(Some(_))))
    }

    /// Where all who read these columns of a change find it.
    pub(crate) fn slot(&self, span: &VersionSpan, columns: Vec<String>) -> SharedChange {
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        read.entry((span.clone(), columns)).or_default().clone()
    }
}
