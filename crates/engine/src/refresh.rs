//! Brings a model's stages up to date, one after the other, each in a commit of its own.
//!
//! A crash between two needs no repair: a stage that is behind reads the one below as it reads any other source.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use atoll_incremental::{ChangedSources, split};
use atoll_ir::{Revision, Source};
use atoll_lake::{Location, Metrics, Retention, Snapshot, TableHandle, Transaction};
use chrono::Utc;
use futures::FutureExt;
use uuid::Uuid;

use crate::apply::Written;
use crate::cost::{Experience, Work};
use crate::exec::Context;
use crate::progress::{self, APP_ID, FORMAT, Record};
use crate::source::Bound;
use crate::spark::Spark;
use crate::stored::{Pinned, Replacing, Standing, Stored, stages_folder};
use crate::worker::Worker;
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
    worker: Worker,
    model: &'r Model,
    strategy: Strategy,
    metrics: Arc<Metrics>,
    /// The first reason to recompute that was met.
    reason: Option<Reason>,
    /// What recomputing the stages that were refreshed incrementally would have taken.
    seconds_below: f64,
}

impl Engine {
    /// Makes the model's table hold its query's rows on `inputs`. On any error the table is as it was.
    pub async fn refresh(
        &self,
        model: &Model,
        inputs: &Inputs,
        strategy: Strategy,
        metrics: Arc<Metrics>,
    ) -> Result<Outcome> {
        self.run(model, inputs, strategy, Replacing::Views, metrics).await
    }

    /// Recomputes the model, even if its folder holds a streaming table, whose rows then go in the same commit.
    pub async fn reset(&self, model: &Model, inputs: &Inputs, metrics: Arc<Metrics>) -> Result<Outcome> {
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
        let stages = split(&model.query);
        if let (Policy::Incremental | Policy::IncrementalStrict, Strategy::Auto) = (model.policy, strategy)
            && let Some(obstacle) = stages.iter().find_map(|stage| stage.obstacle())
        {
            return Err(Error::NotIncremental(Reason::Operator(obstacle)));
        }
        let mut stored = Stored::open_all_replacing(model, &stages, replacing).await?;
        let worker = match &self.spark {
            Some(cluster) => Worker::Spark(Spark::new(cluster, metrics.clone())?.into()),
            None => Worker::Embedded,
        };
        let mut run = Run { engine: self, worker, model, strategy, metrics, reason: None, seconds_below: 0.0 };
        let mut outcome = run.all_stages(&mut stored, inputs).boxed().await;
        // Damage within a hidden table's file shows only when the stage above reads it.
        if let Err(error) = &outcome
            && error.damaged_file().is_some_and(|path| lies_in(&stages_folder(model), path))
            && !has_moved(&stored).await?
        {
            stored.iter_mut().for_each(|stage| stage.damage = Some(error.to_string()));
            outcome = run.all_stages(&mut stored, inputs).boxed().await;
        }
        upkeep(run.worker.finish().await);
        match outcome {
            // Another refresh removes the hidden files and records that it has no more use for.
            Err(Error::NotIncremental(_) | Error::Spark(_) | Error::Lake(atoll_lake::Error::FileMissing { .. }))
                if has_moved(&stored).await? =>
            {
                Err(Error::Raced)
            }
            outcome => outcome,
        }
    }
}

fn lies_in(folder: &Location, path: &str) -> bool {
    std::path::Path::new(path).starts_with(folder.to_string())
}

async fn has_moved(stored: &[Stored<'_>]) -> Result<bool> {
    for stage in stored {
        if TableHandle::at(&stage.location).open().await?.map(|table| table.version())
            != stage.table.as_ref().map(Snapshot::version)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Run<'_> {
    async fn all_stages(&mut self, stored: &mut [Stored<'_>], inputs: &Inputs) -> Result<Outcome> {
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
            (None, Some(_)) => is_new.then(|| own.edit()),
        };
        let mut counts = None;
        for at in 0..=last {
            let (earlier, rest) = stored.split_at_mut(at);
            let pinned =
                rest[0].pin(inputs, earlier).ok_or_else(|| Error::Internal("a source was not pinned".into()))?;
            counts = self.stage(&mut rest[0], &pinned, is_new).await?;
        }
        // With nothing new this is due only if a checkpoint was lost, without which other readers may fail.
        upkeep(self.tidy(stored, is_new).await);
        let snapshot = stored[last].table.clone().ok_or_else(|| Error::Internal("the table was not built".into()))?;
        let (rows_inserted, rows_deleted) = counts.unwrap_or_default();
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

    /// Returns the rows inserted and deleted, or None if there was nothing to do.
    async fn stage(&mut self, stored: &mut Stored<'_>, pinned: &Pinned, is_new: bool) -> Result<Option<(u64, u64)>> {
        let policy = self.model.policy_under(self.strategy);
        let mut context = self.engine.context_of(stored, pinned, &self.metrics);
        let mut experience =
            stored.record.as_ref().filter(|_| !stored.is_edited()).map(|record| record.experience).unwrap_or_default();
        let attempt = match stored.standing(pinned).await? {
            _ if self.strategy == Strategy::Full => Err(Reason::Requested),
            Standing::Current => return Ok(None),
            Standing::Rebuild(reason) => Err(reason),
            Standing::Behind(..) if policy == Policy::Full => Err(Reason::Policy),
            Standing::Behind(sources, changed_sources) => {
                context.sources.extend(sources);
                match self.incrementally(stored, &context, &changed_sources, &mut experience).boxed().await {
                    Err(Error::Lake(error)) if error.damaged_file().is_some() => {
                        let is_own = error.damaged_file().is_some_and(|path| lies_in(&self.model.location, path));
                        Err(if is_own { Reason::Damaged(error.to_string()) } else { Reason::unreadable(error) })
                    }
                    // The row at fault may be one that is gone, or that no join would reach. A recompute will tell.
                    Err(Error::Query(message)) if policy != Policy::IncrementalStrict => {
                        Err(Reason::ChangeFailed(message))
                    }
                    attempt => attempt?,
                }
            }
        };
        let written = match attempt {
            Ok(written) => written,
            Err(reason) if policy == Policy::IncrementalStrict && !is_new && !reason.is_fresh_start() => {
                return Err(Error::NotIncremental(reason));
            }
            Err(reason) => {
                tracing::debug!(model = %self.model.name, stage = stored.stage.index, %reason, "recomputing");
                self.reason.get_or_insert(reason);
                self.worker.recompute(stored, &context, self.model.has_dependants, &mut experience).await?
            }
        };
        let counts = (written.inserted, written.deleted);
        self.commit(stored, pinned, written, experience).await?;
        Ok(Some(counts))
    }

    /// The stage's change, written, or the reason to recompute instead.
    async fn incrementally(
        &mut self,
        stored: &Stored<'_>,
        context: &Context,
        changed_sources: &ChangedSources,
        experience: &mut Experience,
    ) -> Result<Result<Written, Reason>> {
        let Some(table) = &stored.table else { return Ok(Err(Reason::StateLost)) };
        if changed_sources.sources.is_empty() && !changed_sources.clock {
            return Ok(Ok(Written { transaction: Transaction::update(table)?, inserted: 0, deleted: 0, change: None }));
        }
        let delta = match stored.stage.delta(changed_sources) {
            Ok(delta) => delta,
            Err(obstacle) => return Ok(Err(Reason::Operator(obstacle))),
        };
        let chooses = self.model.policy_under(self.strategy) == Policy::Auto;
        let estimate = |sizes: &HashMap<Source, usize>| Work::of(stored, context, table.files().rows(), sizes);
        let mut work = estimate(&HashMap::new());
        // The logs show which files were rewritten, but not how many of their rows differ. Where that decides, look.
        let at_most = context.sources.iter().map(|(name, source)| (name.clone(), source.rows_in_change())).collect();
        let [least, most] = [work, estimate(&at_most)].map(|work| experience.favours_full(&work, self.seconds_below));
        if chooses && !least && most {
            work = estimate(&self.worker.netted_sizes(context, table, &delta).await?);
        }
        if chooses && experience.favours_full(&work, self.seconds_below) {
            return Ok(Err(Reason::Cheaper));
        }
        self.seconds_below += experience.seconds(&work)[0];
        let start = Instant::now();
        let written = match self.worker.apply(context, table, &delta).await {
            Err(Error::Query(_)) if let Ok(delta) = stored.stage.cautious_delta(changed_sources) => {
                self.worker.apply(context, table, &delta).await?
            }
            written => written?,
        };
        tracing::debug!(stage = stored.stage.index, elapsed = ?start.elapsed(), ?work, "change applied");
        if self.worker.is_timed() {
            experience.learn(&work, false, start.elapsed().as_secs_f64());
        }
        Ok(written.ok_or(Reason::Tampered))
    }

    async fn commit(
        &mut self,
        stored: &mut Stored<'_>,
        pinned: &Pinned,
        written: Written,
        experience: Experience,
    ) -> Result<()> {
        let Written { mut transaction, change, .. } = written;
        let record = Record {
            format: FORMAT,
            id: Uuid::new_v4(),
            version: transaction.version(),
            content: Some(transaction.content_id()),
            fingerprint: stored.stage.fingerprint.clone(),
            revision: Revision::LATEST.0,
            refreshed_at: Utc::now(),
            clock: pinned.now,
            strategy: self.strategy_so_far(),
            tables: pinned.tables.clone(),
            stages: pinned.stages.clone(),
            properties: stored.definition.properties.clone(),
            experience,
            state: None,
        };
        let last = stored.table.as_ref().and_then(|table| table.transaction(APP_ID)).unwrap_or(0);
        let number = record.claim(&stored.location, last, &mut transaction).await?;
        transaction.set_transaction(APP_ID, number);
        Kind::View.take_over(stored.table.as_ref(), &mut transaction);
        let strategy = if record.strategy == Strategy::Full { "full" } else { "incremental" };
        let mut table = transaction.commit("REFRESH", BTreeMap::from([("strategy".into(), strategy.into())])).await?;

        upkeep(progress::tidy(&stored.location, last, number).await);
        upkeep(self.worker.compact(&table).await.map(|compacted| table = compacted));
        if let (Some(change), Some(old), true) =
            (change, &stored.table, !stored.is_visible || self.model.has_dependants)
        {
            self.engine.changes.hand_over(old.version(), &table, change, self.engine.machine.hold);
        }
        (stored.table, stored.record, stored.damage) = (Some(table), Some(record), None);
        Ok(())
    }

    /// Every stage has been read by those above it, so it needs no more history than back to its own last refresh,
    /// from which the next one must see that only a compaction has followed.
    async fn tidy(&self, stored: &[Stored<'_>], is_new: bool) -> Result<()> {
        for stage in stored {
            let (Some(table), Some(record)) = (&stage.table, &stage.record) else { continue };
            table
                .checkpoint_and_vacuum(if stage.is_visible {
                    Retention::TableProperties
                } else {
                    Retention::Since(record.version)
                })
                .await?;
        }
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

impl Engine {
    /// For the plans of a stage, with no source moved.
    pub(crate) fn context_of(&self, stored: &Stored, pinned: &Pinned, metrics: &Arc<Metrics>) -> Context {
        let own = stored.table.iter().map(|table| (Source::Stage(stored.stage.index), Bound::still(table)));
        let sources = pinned.sources.iter().map(|(source, table)| (source.clone(), Bound::still(table))).chain(own);
        let clock = [stored.record.as_ref().map_or(pinned.now, |record| record.clock), pinned.now];
        let (machine, changes) = (self.machine.clone(), self.changes.clone());
        Context {
            machine,
            sources: sources.collect(),
            supplies: HashMap::new(),
            changes,
            metrics: metrics.clone(),
            clock,
        }
    }
}

/// The refresh is committed by now, and the next one will try again.
pub(crate) fn upkeep<E: std::fmt::Display>(result: Result<(), E>) {
    if let Err(error) = result {
        tracing::warn!(%error, "upkeep was left unfinished");
    }
}
