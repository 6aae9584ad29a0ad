//! Builds, after a refresh, the indexes that its lookups missed.

use std::time::{Duration, Instant};

use atoll_exec::Context;
use atoll_ir::Source;
use atoll_lake::{Allowance, Snapshot, TableVersions};

use super::Run;
use crate::Result;

/// With its indexes, a refresh may take this many times as long as a recompute would. That leaves
/// room for both estimates to be off, within twice a recompute.
const TIME_ALLOWED: f64 = 1.8;

impl Run<'_> {
    /// Notes the tables that a stage has read, and its own as it now is.
    pub(super) fn note_tables(&mut self, context: &Context, own: &Source, table: &Snapshot) {
        for (source, pinned) in &context.sources {
            let now = if source == own { table.files() } else { pinned.after.clone() };
            self.tables_read.push(TableVersions { before: pinned.change.before.clone(), now });
        }
    }

    pub(super) async fn keep_indexes(&self, started: Instant) -> Result<()> {
        if let Some(index_use) = &self.index_use {
            let resources = &self.engine.resources;
            let allowed =
                Duration::try_from_secs_f64(TIME_ALLOWED * self.seconds_below).unwrap_or_default();
            let allowance = Allowance {
                until: started + allowed,
                threads: resources.threads,
                bytes_of_memory: resources.max_held_bytes,
            };
            index_use.build_missed(&self.tables_read, allowance).await?;
        }
        Ok(self.engine.indexes.iter().try_for_each(|indexes| indexes.sweep_if_due())?)
    }
}
