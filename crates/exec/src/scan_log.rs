//! Where a plan's scans spent their time.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::time::Instant;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::batches::Batches;

/// All reads of one thing by one stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ScanReport {
    /// What was read, such as `orders` or `the change of orders`.
    pub of: String,
    /// Added up over all cores.
    pub seconds: f64,
    /// The rows that statistics could not rule out, and that were decoded.
    pub rows_scanned: u64,
    /// About how many rows were fetched through an index.
    pub rows_looked_up: u64,
    /// The rows that passed its conditions and keys.
    pub rows_kept: u64,
}

#[derive(Clone, Default)]
pub struct ScanLog(Arc<Mutex<Vec<ScanReport>>>);

impl ScanLog {
    pub fn reports(&self) -> Vec<ScanReport> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn update(&self, of: &str, change: impl FnOnce(&mut ScanReport)) {
        let mut reports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let at = reports.iter().position(|report| report.of == of).unwrap_or_else(|| {
            reports.push(ScanReport { of: of.into(), ..ScanReport::default() });
            reports.len() - 1
        });
        change(&mut reports[at]);
    }

    /// Counts the time that is spent in making these batches, and their rows.
    pub(crate) fn watch(&self, of: &str, mut batches: Batches) -> Batches {
        let (log, of) = (self.clone(), of.to_owned());
        let watched = stream::poll_fn(move |task| {
            let start = Instant::now();
            let polled = batches.poll_next_unpin(task);
            log.update(&of, |report| {
                report.seconds += start.elapsed().as_secs_f64();
                if let Poll::Ready(Some(Ok(batch))) = &polled {
                    report.rows_kept += batch.num_rows() as u64;
                }
            });
            polled
        });
        watched.boxed()
    }
}
