//! Brings a model's stages up to date, one after the other, each in a commit of its own.
//!
//! A crash between two needs no repair: a stage that is behind reads the one below as it reads any
//! other source.

mod indexes;
mod stage;

use std::sync::Arc;
use std::time::Instant;

use atoll_ir::TableName;
use atoll_lake::{IndexUse, Metrics, Retention, Snapshot, TableVersions};
use futures::FutureExt;

use self::stage::RowCounts;
use crate::backend::Backend;
use crate::backend::spark::Spark;
use crate::cost::table_scans;
use crate::state::stage_table::{Replacing, StageTable, stages_folder};
use crate::state::stages::Stages;
use crate::upkeep::upkeep;
use crate::{Engine, Error, Inputs, Kind, Model, Policy, Reason, Result, Strategy};

pub struct Outcome {
    /// The model's table now. Pin this for the models that read it.
    pub snapshot: Snapshot,
    /// None if no source had moved, and nothing was written.
    pub strategy: Option<Strategy>,
    /// Why a stage was recomputed.
    pub reason: Option<Reason>,
    pub rows_inserted: u64,
    pub rows_deleted: u64,
}

/// One refresh of one model.
struct Run<'r> {
    engine: &'r Engine,
    backend: Backend,
    model: &'r Model,
    stages: &'r Stages,
    inputs: &'r Inputs,
    strategy: Strategy,
    metrics: Arc<Metrics>,
    /// The first reason to recompute that was met.
    reason: Option<Reason>,
    /// What recomputing the stages that were refreshed incrementally would have taken.
    seconds_below: f64,
    index_use: Option<Arc<IndexUse>>,
    /// By the stages that were refreshed.
    tables_read: Vec<TableVersions>,
}

impl Engine {
    /// Makes the model's table hold its query's rows on `inputs`. On any error the table is as it
    /// was.
    pub async fn refresh(
        &self,
        model: &Model,
        inputs: &Inputs,
        strategy: Strategy,
        metrics: Arc<Metrics>,
    ) -> Result<Outcome> {
        self.run(model, inputs, strategy, Replacing::Views, metrics).await
    }

    /// Recomputes the model, even if its folder holds a streaming table, whose rows then go in the
    /// same commit.
    pub async fn reset(
        &self,
        model: &Model,
        inputs: &Inputs,
        metrics: Arc<Metrics>,
    ) -> Result<Outcome> {
        self.run(model, inputs, Strategy::Full, Replacing::AnyModel, metrics).await
    }

    async fn run(
        &self,
        model: &Model,
        inputs: &Inputs,
        strategy: Strategy,
        replacing: Replacing,
        metrics: Arc<Metrics>,
    ) -> Result<Outcome> {
        let started = Instant::now();
        let (stages, visible) = self.stages_of(model, inputs, strategy, replacing).await?;
        if let (Policy::Incremental | Policy::IncrementalStrict, Strategy::Auto) =
            (model.policy, strategy)
            && let Some(obstacle) = stages.all.iter().find_map(|stage| stage.obstacle())
        {
            return Err(Error::NotIncremental(Reason::Operator(obstacle)));
        }
        let mut stored = StageTable::open_all(model, &stages.all, visible).await?;
        let backend = match &self.spark {
            Some(cluster) => Backend::Spark(Spark::new(cluster, metrics.clone())?.into()),
            None => Backend::Embedded,
        };
        let mut run = Run {
            engine: self,
            backend,
            model,
            stages: &stages,
            inputs,
            strategy,
            metrics,
            reason: None,
            seconds_below: 0.0,
            index_use: self.indexes.as_ref().and_then(IndexUse::of),
            tables_read: Vec::new(),
        };
        run.share_reads();
        run.read_ahead(&stored);
        let mut outcome = run.all_stages(&mut stored).boxed().await;
        // Damage within a hidden table's file shows only when the stage above reads it.
        if let Err(error) = &outcome
            && error.damaged_file().is_some_and(|path| stages_folder(model).contains_path(path))
            && !has_moved(&stored).await?
        {
            stored.iter_mut().for_each(|stage| stage.damage = Some(error.to_string()));
            outcome = run.all_stages(&mut stored).boxed().await;
        }
        if outcome.is_ok() {
            run.keep_indexes(started).await;
        }
        upkeep(run.backend.finish().await);
        match outcome {
            // Another refresh removes the hidden files and records that it has no more use for.
            Err(
                Error::NotIncremental(_)
                | Error::Spark(_)
                | Error::Lake(atoll_lake::Error::FileMissing { .. }),
            ) if has_moved(&stored).await? => Err(Error::Raced),
            outcome => outcome,
        }
    }
}

async fn has_moved(stored: &[StageTable<'_>]) -> Result<bool> {
    for stage in stored {
        if stage.handle.open().await?.map(|table| table.version())
            != stage.table.as_ref().map(Snapshot::version)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Run<'_> {
    /// Has a table's change read once for all the scans of it.
    fn share_reads(&self) {
        for (name, scan) in self.stages.all.iter().flat_map(table_scans) {
            if let Some(table) = self.inputs.tables.get(&name) {
                self.engine.changes.expect(table, scan.columns.into_iter().map(|(_, name)| name));
            }
        }
    }

    /// If a source has moved, the stages are likely to look their stored rows up.
    fn read_ahead(&self, stored: &[StageTable<'_>]) {
        let Some(record) = stored.last().and_then(|own| own.record.as_ref()) else { return };
        let has_moved = |(name, table): (&TableName, &Snapshot)| {
            record.tables.get(&name.key()).is_some_and(|pin| pin.version != table.version())
        };
        if self.inputs.tables.iter().any(has_moved) && stored.len() > 1 {
            let tables = stored.iter().filter_map(|stage| stage.table.as_ref());
            tables.for_each(|table| table.read_files_ahead(&self.metrics));
        }
    }

    async fn all_stages(&mut self, stored: &mut [StageTable<'_>]) -> Result<Outcome> {
        let last = stored.len() - 1;
        for stage in stored.iter_mut() {
            stage.mend().await?;
        }
        let own = &stored[last];
        let is_new = own.table.is_none() || own.is_edited();
        if own.record.is_none() {
            crate::mark_own(&self.model.location).await?;
        }
        self.reason = match (&own.damage, &own.table) {
            (Some(damage), _) => Some(Reason::Damaged(damage.clone())),
            (None, None) => Some(Reason::FirstBuild),
            (None, Some(table)) if Kind::of(table).is_none() => Some(Reason::FirstBuild),
            (None, Some(_)) if self.stages.have_changed => Some(Reason::Requested),
            (None, Some(_)) => is_new.then(|| own.edit()),
        };
        if self.reason == Some(Reason::Edited) {
            self.reason = Some(own.what_changed(self.model, self.inputs).await);
        }
        let (mut counts, mut written) = (None, Vec::new());
        for at in 0..=last {
            let (earlier, rest) = stored.split_at_mut(at);
            let pinned = rest[0]
                .pin(self.inputs, earlier)
                .ok_or_else(|| Error::Internal("a source was not pinned".into()))?;
            // Spark cannot compute all state that the embedded engine may have built.
            let set_aside = (!rest[0].stage.is_portable())
                .then(|| std::mem::replace(&mut self.backend, Backend::Embedded));
            let done = self.stage(&mut rest[0], &pinned, is_new).await;
            set_aside.into_iter().for_each(|backend| self.backend = backend);
            counts = done?;
            written.extend(counts.map(|_| at).filter(|_| at < last));
        }
        // Only now, so that the model's commit does not wait for it.
        for at in written {
            let StageTable { stage, table: Some(table), .. } = &mut stored[at] else { continue };
            let compacted = match stage.is_portable() {
                true => self.backend.compact(table).await,
                false => Backend::Embedded.compact(table).await,
            };
            upkeep(compacted.map(|compacted| *table = compacted));
        }
        // With nothing new this is due only if a checkpoint was lost, without which other readers
        // may fail.
        upkeep(self.vacuum_stages(stored, is_new).await);
        let snapshot = stored[last]
            .table
            .clone()
            .ok_or_else(|| Error::Internal("the table was not built".into()))?;
        let RowCounts { inserted: rows_inserted, deleted: rows_deleted } =
            counts.unwrap_or_default();
        let strategy = counts.map(|_| self.strategy_so_far());
        Ok(Outcome {
            snapshot,
            strategy,
            reason: self.reason.take().filter(|_| counts.is_some()),
            rows_inserted,
            rows_deleted,
        })
    }

    fn strategy_so_far(&self) -> Strategy {
        if self.reason.is_some() { Strategy::Full } else { Strategy::Incremental }
    }

    /// Every stage has been read by those above it, so it needs no more history than back to its
    /// own last refresh, from which the next one must see that only a compaction has followed.
    async fn vacuum_stages(&self, stored: &[StageTable<'_>], is_new: bool) -> Result<()> {
        let due = stored.iter().filter_map(|stage| {
            let retention = match stage.is_visible {
                true => stage.record.as_ref().map(|_| Retention::TableProperties),
                false => stage.record.as_ref().map(|record| Retention::Since(record.version)),
            };
            stage.table.clone().zip(retention)
        });
        let due: Vec<_> = due.collect();
        let work = async move {
            for (table, retention) in due {
                table.checkpoint_and_vacuum(retention).await?;
            }
            Ok(())
        };
        self.engine.upkeep.tidy(&self.model.location, work.boxed()).await;
        if is_new {
            let folder = stages_folder(self.model);
            for name in folder.children().await? {
                if stored.iter().all(|stage| stage.is_visible || stage.stage.fingerprint != name) {
                    folder.join(&name).remove_all().await?;
                }
            }
        }
        Ok(())
    }
}
