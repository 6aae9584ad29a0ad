//! Brings models up to date, and reports on each.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Instant;

use atoll_engine::{Strategy, Upkeep};
use itertools::Itertools;

use crate::failure::{Failure, ROUNDS, Remedy, back_off};
use crate::model::Demand;
use crate::tables::Table;
use crate::walk::{Ending, Start, Task, walk};
use crate::{Options, Problem, Refreshed, Selection, Status};

impl Selection {
    /// Refreshes each model, from sources that are pinned once for all of them.
    ///
    /// If another run overtakes this one, every source is pinned anew and the walk starts over, so
    /// that no model mixes two versions of a source. Models that are up to date cost little the
    /// second time. The same is done, one model at a time, if memory ran out.
    pub async fn refresh(&self, options: &Options) -> Result<Vec<Refreshed>, Problem> {
        self.refresh_from(Start::refreshing(&self.project, options, Upkeep::InLine)?, options).await
    }

    pub(crate) async fn refresh_from(
        &self,
        start: Start,
        options: &Options,
    ) -> Result<Vec<Refreshed>, Problem> {
        let (upkeep, mut first) = (start.engine.upkeep(), Some(start));
        let mut reports: Vec<Refreshed> =
            self.names().into_iter().map(Refreshed::unchanged).collect();
        let mut options = options.clone();
        for round in 1..=ROUNDS {
            let earlier: Arc<[Refreshed]> = reports.clone().into();
            let start = first
                .take()
                .map_or_else(|| Start::refreshing(&self.project, &options, upkeep), Ok)?;
            let endings = walk(self, &options, start, |task| step(task, earlier.clone())).await?;
            let wanted = |remedy| {
                endings
                    .iter()
                    .any(|e| matches!(e, Ending::Failed(f) if f.remedy.as_ref() == Some(remedy)))
            };
            let was_crowded =
                wanted(&Remedy::RunningAlone) && options.jobs.is_none() && reports.len() > 1;
            let again = round < ROUNDS && (wanted(&Remedy::NewPins) || was_crowded);
            if was_crowded {
                options.jobs = Some(NonZero::<usize>::MIN);
            }
            for (report, ending) in reports.iter_mut().zip(endings) {
                match ending {
                    Ending::Done(done) => *report = done,
                    Ending::Failed(Failure {
                        remedy: Some(Remedy::NewPins | Remedy::RunningAlone),
                        ..
                    })
                    | Ending::Skipped(_)
                        if again => {}
                    Ending::Failed(Failure { problem, .. }) => {
                        report.stop(Status::Failed, problem.message.clone());
                        report.error = Some(problem);
                    }
                    Ending::Skipped(input) => {
                        report.stop(Status::Skipped, format!("`{input}` failed"))
                    }
                }
            }
            if !again {
                break;
            }
            tracing::info!(round, "pinning the sources again");
            back_off(round).await;
        }
        Ok(reports)
    }
}

async fn step(task: Task, earlier: Arc<[Refreshed]>) -> Result<(Refreshed, Table), Failure> {
    let start = Instant::now();
    let earlier = &earlier[task.index];
    if let Some(problem) = &earlier.error {
        return Err(problem.clone().into());
    }
    // A recompute that was asked for is owed once, not once a round.
    let (options, is_owed) = (&task.runner.options, earlier.status != Status::Refreshed);
    let strategy = if options.strategy == Strategy::Full && !is_owed {
        Strategy::Auto
    } else {
        options.strategy
    };
    let done =
        task.refresh(Demand { strategy, full_refresh: options.full_refresh && is_owed }).await?;
    let mut report = earlier.clone();
    report.add(Refreshed {
        status: if done.strategy.is_some() { Status::Refreshed } else { Status::Unchanged },
        strategy: done.strategy,
        reason: done.reason,
        rows_inserted: done.rows_inserted,
        rows_deleted: done.rows_deleted,
        files_read: task.runner.metrics.files_read(),
        bytes_read: task.runner.metrics.bytes_read(),
        seconds: start.elapsed().as_secs_f64(),
        expectations: done.expectations,
        warnings: [task.definition().warnings.clone(), done.warnings].concat(),
        ..Refreshed::unchanged(earlier.name.clone())
    });
    options.observer.refreshed(&report);
    options.log.iter().for_each(|log| log.note(&report));
    Ok((report, Table::pinned(task.definition().name.clone(), done.snapshot)))
}

impl Refreshed {
    pub(crate) fn unchanged(name: String) -> Self {
        Self {
            name,
            status: Status::Unchanged,
            strategy: None,
            reason: None,
            rows_inserted: 0,
            rows_deleted: 0,
            files_read: 0,
            bytes_read: 0,
            seconds: 0.0,
            expectations: Vec::new(),
            warnings: Vec::new(),
            error: None,
        }
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.status, Status::Refreshed | Status::Unchanged)
    }

    /// Adds a later round. A recompute in any round makes the whole a recompute.
    fn add(&mut self, later: Self) {
        if later.status == Status::Refreshed && self.strategy != Some(Strategy::Full) {
            (self.status, self.strategy, self.reason) =
                (later.status, later.strategy, later.reason);
        }
        self.rows_inserted += later.rows_inserted;
        self.rows_deleted += later.rows_deleted;
        self.files_read += later.files_read;
        self.bytes_read += later.bytes_read;
        self.seconds += later.seconds;
        if !later.expectations.is_empty() {
            self.expectations = later.expectations;
        }
        self.warnings = self.warnings.drain(..).chain(later.warnings).unique().collect();
    }

    fn stop(&mut self, status: Status, reason: String) {
        (self.status, self.strategy, self.reason) = (status, None, Some(reason));
    }
}
