//! Brings one stage up to date: chooses a strategy, runs it, and commits.

use std::collections::BTreeMap;
use std::time::Instant;

use atoll_exec::{Context, OwnRows};
use atoll_incremental::ChangedSources;
use atoll_ir::{Revision, Source};
use atoll_lake::Transaction;
use chrono::Utc;
use futures::FutureExt;
use uuid::Uuid;

use super::Run;
use crate::backend::apply::PendingWrite;
use crate::cost::{
    ChangeSizes, Choice, CostCalibration, CostEstimate, most_rows_reached, values_of_other_readers,
};
use crate::state::progress::{self, FORMAT, Record, VIEW_APP_ID};
use crate::state::stage_inputs::StageInputs;
use crate::state::stage_status::StageStatus;
use crate::state::stage_table::StageTable;
use crate::upkeep::upkeep;
use crate::{Error, Kind, Policy, Profile, Reason, Result, Strategy};

/// What came of trying to refresh a stage from its change.
enum Attempt {
    Applied(Box<PendingWrite>),
    Recompute(Reason),
}

#[derive(Clone, Copy, Default)]
pub(super) struct RowCounts {
    pub(super) inserted: u64,
    pub(super) deleted: u64,
}

impl Run<'_> {
    /// None if there was nothing to do.
    pub(super) async fn stage(
        &mut self,
        stored: &mut StageTable<'_>,
        pinned: &StageInputs,
        is_new: bool,
    ) -> Result<Option<RowCounts>> {
        let start = Instant::now();
        let policy = self.model.policy_under(self.strategy);
        let mut context = self.engine.context_of(stored, pinned, &self.metrics);
        let record = stored.record.as_ref().filter(|_| !stored.is_edited());
        let mut calibration = record.map(|record| record.calibration).unwrap_or_default();
        let attempt = match stored.status(pinned).await? {
            _ if self.strategy == Strategy::Full => Attempt::Recompute(Reason::Requested),
            StageStatus::Current => return Ok(None),
            StageStatus::Rebuild(reason) => Attempt::Recompute(reason),
            StageStatus::Behind { .. } if policy == Policy::Full => {
                Attempt::Recompute(Reason::Policy)
            }
            StageStatus::Behind { sources, changed } => {
                context.sources.extend(sources);
                stored.allow_deletion_vectors().await?;
                let mut limited = Context {
                    index_use: self.index_use.clone(),
                    own_rows: Some(OwnRows::of(Source::Stage(stored.stage.index))),
                    ..context.clone()
                };
                if let Some(table) = stored.table.as_ref().filter(|_| policy == Policy::Auto) {
                    limited.most_rows_reached =
                        most_rows_reached(stored.stage, table.files().rows());
                }
                match self.incrementally(stored, &limited, &changed, &mut calibration).boxed().await
                {
                    Ok(attempt) => attempt,
                    Err(error) => Attempt::Recompute(self.reason_to_recompute(error, policy)?),
                }
            }
        };
        let strategy = if matches!(attempt, Attempt::Applied(_)) {
            Strategy::Incremental
        } else {
            Strategy::Full
        };
        let written = match attempt {
            Attempt::Applied(written) => *written,
            Attempt::Recompute(reason) => {
                if policy == Policy::IncrementalStrict && !is_new && !reason.is_fresh_start() {
                    return Err(Error::NotIncremental(reason));
                }
                tracing::debug!(model = %self.model.name, stage = stored.stage.index, %reason, "recomputing");
                self.reason.get_or_insert(reason);
                self.backend
                    .recompute(stored, &context, self.model.has_dependants, &mut calibration)
                    .await?
            }
        };
        let counts = RowCounts { inserted: written.inserted, deleted: written.deleted };
        let profile = Profile {
            strategy,
            seconds: start.elapsed().as_secs_f64(),
            rows_inserted: written.inserted,
            rows_deleted: written.deleted,
            scans: context.scan_log.reports(),
        };
        self.commit(stored, pinned, written, calibration, profile).await?;
        if let Some(table) = &stored.table {
            self.note_tables(&context, &Source::Stage(stored.stage.index), table);
        }
        Ok(Some(counts))
    }

    /// For an error of an incremental refresh that a recompute may get past. Any other is returned.
    fn reason_to_recompute(&self, error: Error, policy: Policy) -> Result<Reason> {
        let is_own = |path| self.model.location.contains_path(path);
        match error {
            _ if error.damaged_file().is_some_and(is_own) => Ok(Reason::Damaged(error.to_string())),
            Error::Lake(error) if error.damaged_file().is_some() => Ok(Reason::unreadable(error)),
            // The row at fault may be one that is gone, or that no join would reach. A recompute
            // will tell.
            Error::Query(message) if policy != Policy::IncrementalStrict => {
                Ok(Reason::ChangeFailed(message))
            }
            Error::NotIncremental(reason @ Reason::Cheaper) => Ok(reason),
            error => Err(error),
        }
    }

    async fn incrementally(
        &mut self,
        stored: &StageTable<'_>,
        context: &Context,
        changed: &ChangedSources,
        calibration: &mut CostCalibration,
    ) -> Result<Attempt> {
        let Some(table) = &stored.table else { return Ok(Attempt::Recompute(Reason::StateLost)) };
        if changed.sources.is_empty() && !changed.clock {
            let transaction = Transaction::update(table)?;
            let nothing = PendingWrite { transaction, inserted: 0, deleted: 0, change: None };
            return Ok(Attempt::Applied(nothing.into()));
        }
        let delta = match stored.stage.delta(changed) {
            Ok(delta) => delta,
            Err(obstacle) => return Ok(Attempt::Recompute(Reason::Operator(obstacle))),
        };

        let later = &self.stages.all[stored.stage.index + 1..];
        let later_values = values_of_other_readers(later, context, self.inputs);
        let estimate_for = |sizes: &ChangeSizes| {
            CostEstimate::of(stored.stage, context, table.files().rows(), sizes)
                .shared_with(later_values)
        };
        let mut estimate = estimate_for(&ChangeSizes::new());
        if self.model.policy_under(self.strategy) == Policy::Auto {
            let largest = estimate_for(&largest_changes(context));
            let is_full_cheaper = match calibration.choose(&estimate, &largest, self.seconds_below)
            {
                Choice::Full => true,
                Choice::Incremental => false,
                Choice::DependsOnTheChange => {
                    let sizes = self.backend.consolidated_sizes(context, table, &delta).await?;
                    estimate = estimate_for(&sizes);
                    calibration.seconds(&estimate).favours_full(self.seconds_below)
                }
            };
            if is_full_cheaper {
                return Ok(Attempt::Recompute(Reason::Cheaper));
            }
        }
        self.seconds_below += calibration.seconds(&estimate).full;

        let start = Instant::now();
        let written = match self.backend.apply(context, table, &delta).await {
            Err(Error::Query(_)) if let Ok(delta) = stored.stage.cautious_delta(changed) => {
                self.backend.apply(context, table, &delta).await?
            }
            written => written?,
        };
        tracing::debug!(stage = stored.stage.index, elapsed = ?start.elapsed(), ?estimate, "change applied");
        if self.backend.is_timed() {
            calibration.record_incremental(&estimate, start.elapsed());
        }
        Ok(match written {
            Some(written) => Attempt::Applied(written.into()),
            None => Attempt::Recompute(Reason::Tampered),
        })
    }

    async fn commit(
        &mut self,
        stored: &mut StageTable<'_>,
        pinned: &StageInputs,
        written: PendingWrite,
        calibration: CostCalibration,
        profile: Profile,
    ) -> Result<()> {
        let PendingWrite { mut transaction, change, .. } = written;
        let record = Record {
            format: FORMAT,
            id: Uuid::new_v4(),
            version: transaction.version(),
            content: Some(transaction.content_id()),
            fingerprint: stored.stage.fingerprint.clone(),
            rewrites: if stored.is_visible {
                self.stages.choices.clone()
            } else {
                Default::default()
            },
            revision: Revision::LATEST.0,
            refreshed_at: Utc::now(),
            clock: pinned.now,
            strategy: self.strategy_so_far(),
            tables: pinned.tables.clone(),
            stages: pinned.stages.clone(),
            properties: stored.declared_properties.clone(),
            calibration,
            profile: Some(profile),
            state: None,
            parts: None,
        };
        let last =
            stored.table.as_ref().and_then(|table| table.transaction(VIEW_APP_ID)).unwrap_or(0);
        let number = record.claim(stored.handle.location(), last, &mut transaction).await?;
        transaction.set_transaction(VIEW_APP_ID, number);
        Kind::View.take_over(stored.table.as_ref(), &mut transaction);
        let strategy = if record.strategy == Strategy::Full { "full" } else { "incremental" };
        let mut table = transaction
            .commit("REFRESH", BTreeMap::from([("strategy".into(), strategy.into())]))
            .await?;

        upkeep(progress::prune_records(stored.handle.location(), last, number).await);
        if stored.is_visible {
            upkeep(self.backend.compact(&table).await.map(|compacted| table = compacted));
        }
        let has_readers = !stored.is_visible || self.model.has_dependants;
        if has_readers && let (Some(change), Some(old)) = (change, &stored.table) {
            // The stage above a hidden table pinned it before any compaction.
            let pinned = stored.record.as_ref().filter(|_| !stored.is_visible);
            self.engine.changes.hand_over(
                pinned.map_or(old.version(), |record| record.version),
                &table,
                change,
                self.engine.resources.max_held_bytes,
            );
        }
        (stored.table, stored.record, stored.damage) = (Some(table), Some(record), None);
        Ok(())
    }
}

/// The sizes that the changes have if every row of each rewritten file differs.
fn largest_changes(context: &Context) -> ChangeSizes {
    context.sources.iter().map(|(name, source)| (name.clone(), source.rows_in_change())).collect()
}
