//! Brings models up to date, and reports on each.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atoll_engine::Strategy;
use serde::Serialize;

use crate::tables::Table;
use crate::walk::{Ending, Task, walk};
use crate::{Options, Problem, Selection};

/// How often a run starts over because another got ahead of it.
const ROUNDS: u32 = 12;

/// What a refresh did to one model.
#[derive(Clone, Debug, Serialize)]
pub struct Refreshed {
    pub name: String,
    pub status: Status,
    pub strategy: Option<Strategy>,
    /// Why it took that strategy, failed or was skipped.
    pub reason: Option<String>,
    pub rows_inserted: u64,
    pub rows_deleted: u64,
    pub files_read: u64,
    pub bytes_read: u64,
    pub seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Refreshed,
    /// No source moved, and nothing was written.
    Unchanged,
    Failed,
    /// A model that it reads failed.
    Skipped,
}

struct Failure {
    problem: Problem,
    remedy: Option<Remedy>,
}

/// What may let a model that failed succeed in another round.
#[derive(Clone, Copy, PartialEq)]
enum Remedy {
    NewPins,
    RunningAlone,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, remedy: None }
    }
}

impl Selection {
    /// Refreshes each model, from sources that are pinned once for all of them.
    ///
    /// If another run overtakes this one, every source is pinned anew and the walk starts over, so that no model mixes
    /// two versions of a source. Models that are up to date cost little the second time. The same is done, one
    /// model at a time, if memory ran out.
    pub async fn refresh(&self, options: &Options) -> Result<Vec<Refreshed>, Problem> {
        let mut reports: Vec<Refreshed> = self.names().into_iter().map(Refreshed::unchanged).collect();
        let mut options = options.clone();
        for round in 1..=ROUNDS {
            let earlier: Arc<[Refreshed]> = reports.clone().into();
            let endings = walk(self, &options, |task| step(task, earlier.clone())).await?;
            let wanted = |remedy| endings.iter().any(|e| matches!(e, Ending::Failed(f) if f.remedy == Some(remedy)));
            let was_crowded = wanted(Remedy::RunningAlone) && options.jobs.is_none() && reports.len() > 1;
            let again = round < ROUNDS && (wanted(Remedy::NewPins) || was_crowded);
            if was_crowded {
                options.jobs = Some(NonZero::<usize>::MIN);
            }
            for (report, ending) in reports.iter_mut().zip(endings) {
                match ending {
                    Ending::Done(done) => report.add(done),
                    Ending::Failed(Failure { remedy: Some(_), .. }) | Ending::Skipped(_) if again => {}
                    Ending::Failed(Failure { problem, .. }) => {
                        report.stop(Status::Failed, problem.message.clone());
                        report.error = Some(problem);
                    }
                    Ending::Skipped(input) => report.stop(Status::Skipped, format!("`{input}` failed")),
                }
            }
            if !again {
                break;
            }
            tracing::info!(round, "pinning the sources again");
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..10 << round.min(7)))).await;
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
    let strategy = match task.options.strategy {
        Strategy::Full if earlier.status == Status::Refreshed => Strategy::Auto,
        strategy => strategy,
    };
    let model = task.model().await?;
    let inputs = task.tables.inputs(task.options.now);
    let outcome = task.engine.refresh(&model, &inputs, strategy, task.metrics.clone()).await.map_err(|error| {
        let remedy = match error {
            atoll_engine::Error::Raced => Some(Remedy::NewPins),
            atoll_engine::Error::OutOfMemory(_) => Some(Remedy::RunningAlone),
            _ => None,
        };
        Failure { problem: task.problem(error), remedy }
    })?;
    let report = Refreshed {
        status: if outcome.strategy.is_some() { Status::Refreshed } else { Status::Unchanged },
        strategy: outcome.strategy,
        reason: outcome.reason.map(|reason| reason.to_string()),
        rows_inserted: outcome.rows_inserted,
        rows_deleted: outcome.rows_deleted,
        files_read: task.metrics.files_read(),
        bytes_read: task.metrics.bytes_read(),
        seconds: start.elapsed().as_secs_f64(),
        ..Refreshed::unchanged(earlier.name.clone())
    };
    Ok((report, Table::pinned(model.name, outcome.snapshot)))
}

impl Refreshed {
    fn unchanged(name: String) -> Self {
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
            error: None,
        }
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.status, Status::Refreshed | Status::Unchanged)
    }

    /// Adds a later round. A recompute in any round makes the whole a recompute.
    fn add(&mut self, later: Self) {
        if later.status == Status::Refreshed && self.strategy != Some(Strategy::Full) {
            (self.status, self.strategy, self.reason) = (later.status, later.strategy, later.reason);
        }
        self.rows_inserted += later.rows_inserted;
        self.rows_deleted += later.rows_deleted;
        self.files_read += later.files_read;
        self.bytes_read += later.bytes_read;
        self.seconds += later.seconds;
    }

    fn stop(&mut self, status: Status, reason: String) {
        (self.status, self.strategy, self.reason) = (status, None, Some(reason));
    }
}
