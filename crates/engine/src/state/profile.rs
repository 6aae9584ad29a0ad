//! Where a stage's last refresh spent its time. It is kept in the progress record.

use std::fmt;

use atoll_exec::ScanReport;
use serde::{Deserialize, Serialize};

use crate::Strategy;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Profile {
    pub strategy: Strategy,
    /// From looking at its sources until its files were written. The commit comes after that.
    pub seconds: f64,
    pub rows_inserted: u64,
    pub rows_deleted: u64,
    pub scans: Vec<ScanReport>,
}

/// A line for the stage, and one for each scan, the slowest first.
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seconds, rows_inserted, rows_deleted, .. } = self;
        let way = if self.strategy == Strategy::Full { "full" } else { "incremental" };
        writeln!(f, "{:.1} ms, {way}, +{rows_inserted} −{rows_deleted} rows", seconds * 1e3)?;
        let mut scans: Vec<_> = self.scans.iter().collect();
        scans.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        for ScanReport { of, seconds, rows_scanned, rows_looked_up, rows_kept, .. } in scans {
            write!(f, "  {:>8.1} ms  {of}: ", seconds * 1e3)?;
            if *rows_looked_up > 0 {
                write!(f, "{rows_looked_up} rows looked up in an index, ")?;
            }
            writeln!(f, "{rows_scanned} rows scanned, {rows_kept} kept")?;
        }
        Ok(())
    }
}
