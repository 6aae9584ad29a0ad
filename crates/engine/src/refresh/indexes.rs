//! Builds, after a refresh, the indexes that its lookups missed.

use std::time::{Duration, Instant};

use atoll_exec::Context;
use atoll_ir::Source;
use atoll_lake::{Allowance, Snapshot, TableVersions};

use super::Run;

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

    pub(super) async fn keep_indexes(&mut self, started: Instant) {
        let (engine, tables) = (self.engine, std::mem::take(&mut self.tables_read));
        let allowed =
            Duration::try_from_secs_f64(TIME_ALLOWED * self.seconds_below).unwrap_or_default();
        let allowance = Allowance {
            until: started + allowed,
            threads: engine.resources.threads,
            bytes_of_memory: engine.resources.max_held_bytes,
        };
        let (index_use, indexes) = (self.index_use.clone(), engine.indexes.clone());
        let work = async move {
            if let Some(index_use) = index_use {
                index_use.build_missed(&tables, allowance).await?;
            }
            Ok(indexes.iter().try_for_each(|indexes| indexes.sweep_if_due())?)
        };
        engine.upkeep.run("indexes", Box::pin(work)).await
    }
}
