//! Whether a stage is current, can be brought up to date from its sources' changes, or must be
//! rebuilt.

use std::collections::HashMap;

use atoll_exec::PinnedSource;
use atoll_incremental::{ChangedSources, ClockUse};
use atoll_ir::Source;
use atoll_lake::Snapshot;

use self::SourceHistory::{Broken, Intact};
use super::stage_inputs::StageInputs;
use super::stage_table::StageTable;
use crate::state::progress::{Pin, same_versions};
use crate::{Error, Reason, Result};

pub(crate) enum StageStatus {
    Current,
    /// Its sources' changes since the last refresh can be read.
    Behind {
        sources: HashMap<Source, PinnedSource>,
        changed: ChangedSources,
    },
    Rebuild(Reason),
}

impl StageTable<'_> {
    /// Fails with [`Error::Raced`] if another run has taken the table past what this one pinned.
    pub(crate) async fn status(&self, pinned: &StageInputs) -> Result<StageStatus> {
        let mut obstacle = self.rebuild_reason().await?;
        let Some(record) = &self.record else {
            return Ok(StageStatus::Rebuild(obstacle.unwrap_or(Reason::ProgressLost)));
        };
        let mut bound = HashMap::new();
        for source in self.stage.query.sources() {
            let (table, key) = (&pinned.sources[&source], &pinned.keys[&source]);
            let (then, now) = match source {
                Source::Table(_) => (record.tables.get(key), &pinned.tables[key]),
                _ => (record.stages.get(key), &pinned.stages[key]),
            };
            let history = match then {
                Some(then) => {
                    SourceHistory::between(table, key, then, now, obstacle.is_none()).await?
                }
                None => Broken(Reason::Edited),
            };
            match history {
                Intact(change) => _ = bound.insert(source, change),
                Broken(_) if !matches!(source, Source::Table(_)) => {
                    obstacle = obstacle.or(Some(Reason::StateLost))
                }
                // The model's copy of its files, or its events.
                Broken(
                    Reason::SourceReplaced(_)
                    | Reason::HistoryForked(_)
                    | Reason::HistoryExpired(_),
                ) if self.home.holds(table.location()) => {
                    obstacle = obstacle.or(Some(Reason::StateLost));
                }
                Broken(reason) => obstacle = obstacle.or(Some(reason)),
            }
        }
        if let Some(reason) = obstacle {
            return Ok(StageStatus::Rebuild(reason));
        }
        let clock = match self.stage.clock_use() {
            Some(ClockUse::Date) => record.clock.date_naive() != pinned.now.date_naive(),
            Some(ClockUse::DateIn(zone)) => {
                let [then, now] = [record.clock, pinned.now].map(|time| {
                    zone.to_local(time.timestamp_micros())
                        .map(|local| local.div_euclid(atoll_types::calendar::DAY))
                });
                then != now
            }
            Some(ClockUse::Instant) => record.clock != pinned.now,
            None => false,
        };
        let sources: HashMap<_, _> = bound
            .iter()
            .filter_map(|(source, bound)| Some((source.clone(), bound.change_kind()?)))
            .collect();
        // A stage below may have moved all the same, by the compaction that follows its refresh.
        let is_as_read = |(key, now): (&String, &Pin)| {
            let versions = [now.version, pinned.refreshed_to[key]];
            record.stages.get(key).is_some_and(|then| versions.contains(&then.version))
        };
        if !clock
            && sources.is_empty()
            && same_versions(&record.tables, &pinned.tables)
            && pinned.stages.iter().all(is_as_read)
        {
            return Ok(StageStatus::Current);
        }
        Ok(StageStatus::Behind { sources: bound, changed: ChangedSources { sources, clock } })
    }
}

/// Whether a source's history still leads from the version that was last read to the pinned one.
enum SourceHistory {
    Intact(PinnedSource),
    Broken(Reason),
}

impl SourceHistory {
    /// The change itself is read only if it `is_needed`.
    async fn between(
        table: &Snapshot,
        name: &str,
        then: &Pin,
        now: &Pin,
        is_needed: bool,
    ) -> Result<Self> {
        let is_same_table = then.id == now.id;
        if !is_same_table || (then.version != now.version && !table.follows(then.version).await?) {
            // Either the table is another one or has lost history, or it has moved on and our pin
            // is the stale one.
            let latest = table.latest().await?;
            if latest.is_some_and(|latest| {
                latest.id() != table.id() || latest.version() != table.version()
            }) {
                return Err(Error::Raced);
            }
            return Ok(Broken(if !is_same_table {
                Reason::SourceReplaced(name.into())
            } else if table.content_id().is_some() {
                // Only Delta's versions are in order, and so can be told to have gone back.
                Reason::HistoryForked(name.into())
            } else {
                Reason::HistoryExpired(name.into())
            }));
        }
        if is_needed && then.is_forked_in(table).await? {
            return Ok(Broken(Reason::HistoryForked(name.into())));
        }
        for (column, identity) in &now.columns {
            if !then.columns.get(column).is_some_and(|then| only_gained_fields(then, identity)) {
                return Ok(Broken(Reason::ColumnReplaced {
                    table: name.into(),
                    column: column.clone(),
                }));
            }
        }
        if then.version == now.version || !is_needed {
            return Ok(Intact(PinnedSource::unchanged(table)));
        }
        Ok(match table.change_since(then.version).await {
            Err(atoll_lake::Error::HistoryUnavailable { .. }) => {
                Broken(Reason::HistoryExpired(name.into()))
            }
            Err(error) if error.damaged_file().is_some() => Broken(Reason::unreadable(error)),
            change => Intact(PinnedSource::new(table, then.version, change?)),
        })
    }
}

/// Whether a column is the one that it was, though its structs may have more fields at their ends. A
/// stage that sees those has another fingerprint. An identity is spelled as `a(b,c(d))`.
fn only_gained_fields(then: &str, now: &str) -> bool {
    let mut now = now.chars().peekable();
    for wanted in then.chars() {
        if wanted == ')' && now.peek() == Some(&',') {
            let mut depth = 0;
            while let Some(skipped) = now.next_if(|next| *next != ')' || depth > 0) {
                depth += i32::from(skipped == '(') - i32::from(skipped == ')');
            }
        }
        if now.next() != Some(wanted) {
            return false;
        }
    }
    now.next().is_none()
}
