//! One node of a run: its work, within its time limit, as often as it may be tried.

use std::time::{Duration, Instant};

use atoll_project::{JobKind, Patience};
use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::pins::Pins;
use super::{Node, Workflow, command, notebook};
use crate::walk::Start;
use crate::{NodeRun, NodeStatus, Options, Problem, Refreshed};

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// What the nodes of a run share.
pub(super) struct Context {
    pub(super) workflow: Workflow,
    pub(super) options: Options,
    /// For the nodes that have none of their own.
    pub(super) patience: Patience,
    pub(super) may_retry: bool,
    pub(super) start: Start,
    pub(super) pins: Pins,
    pub(super) began: Instant,
    pub(super) stop: CancellationToken,
}

impl Context {
    /// A model sees all that was committed before `since`.
    pub(super) async fn run(&self, node: &Node, mut since: Instant) -> NodeRun {
        let own = self.workflow.job(node).map(|job| job.patience);
        let Patience { retries, retry_delay, timeout } = own.unwrap_or_default().or(self.patience);
        let retries = retries.filter(|_| self.may_retry).unwrap_or(0);
        let (started, mut report) = (Instant::now(), NodeRun::of(node, NodeStatus::Succeeded));
        report.started = Some((started - self.began).as_secs_f64());
        loop {
            report.attempts += 1;
            report.error = self.attempt(node, since, timeout, &mut report.refresh).await.err();
            let Some(problem) = report.error.as_ref() else { break };
            if report.attempts > retries || self.stop.is_cancelled() {
                break;
            }
            self.options
                .observer
                .warned(&format!("{}: {}; trying again", node.name, problem.message));
            let pause = tokio::time::sleep(retry_delay.unwrap_or(RETRY_DELAY));
            if self.stop.run_until_cancelled(pause).await.is_none() {
                break;
            }
            since = Instant::now();
        }
        report.seconds = started.elapsed().as_secs_f64();
        if let Some(problem) = &report.error {
            (report.status, report.reason) = (NodeStatus::Failed, Some(problem.message.clone()));
        }
        report
    }

    async fn attempt(
        &self,
        node: &Node,
        since: Instant,
        timeout: Option<Duration>,
        refreshed: &mut Option<Refreshed>,
    ) -> Result<(), Problem> {
        let stop = self.stop.child_token();
        let mut work = std::pin::pin!(self.work(node, since, &stop, refreshed));
        let limit = timeout.unwrap_or(Duration::MAX);
        match tokio::time::timeout(limit, &mut work).await {
            Ok(_) if stop.is_cancelled() => Err(Problem::new("it was interrupted")),
            Ok(ended) => ended,
            Err(_) => {
                stop.cancel();
                let _ = work.await;
                Err(Problem::new(format!(
                    "it timed out after {}",
                    humantime::format_duration(limit)
                )))
            }
        }
    }

    /// Ends soon after `stop`, and then its result means nothing.
    async fn work(
        &self,
        node: &Node,
        since: Instant,
        stop: &CancellationToken,
        refreshed: &mut Option<Refreshed>,
    ) -> Result<(), Problem> {
        let project = &self.workflow.project;
        let print = |line: &str| self.options.observer.printed(&node.name, line);
        // A commit is atomic, so work on tables can be dropped wherever it has got to.
        match self.workflow.job(node).map(|job| &job.kind) {
            Some(JobKind::Command(command)) => {
                command::run(command, project.root(), &print, stop).await
            }
            Some(JobKind::Notebook { .. }) => {
                notebook::run(&node.name, self.workflow.submission(node), &print, stop).await
            }
            Some(JobKind::Sql(path)) => {
                let script = async {
                    let rows =
                        project.script(&project.rendered(path)?.into(), &self.options).await?;
                    rows.batches.try_for_each(async |_| Ok(())).await
                };
                stop.run_until_cancelled(script).await.unwrap_or(Ok(()))
            }
            None => {
                *refreshed = stop
                    .run_until_cancelled(self.refresh(node, since))
                    .await
                    .transpose()?
                    .flatten();
                refreshed.as_ref().and_then(|report| report.error.clone()).map_or(Ok(()), Err)
            }
        }
    }

    async fn refresh(&self, node: &Node, since: Instant) -> Result<Option<Refreshed>, Problem> {
        let project = &self.workflow.project;
        let mut start = self.start.clone();
        start.pinned = self.pins.since(since, project, &node.sources).await;
        Ok(project.only(&node.key).refresh_from(start, &self.options).await?.pop())
    }
}
