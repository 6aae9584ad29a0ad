//! `atoll run`: starts each node as soon as its own dependencies have succeeded.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atoll_project::Patience;
use serde::Serialize;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::attempt::Context;
use super::journal::{Journal, Record};
use super::schedule::Schedule;
use super::{Node, Workflow};
use crate::walk::Start;
use crate::{NodeRun, NodeStatus, Options, Problem};

/// What a run is to do, beside the [`Options`] of its models.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Orders {
    /// For the nodes that have none of their own.
    pub patience: Patience,
    /// Tries no node twice.
    pub once: bool,
    /// Leaves out what succeeded in the last run, and keeps that run's selection unless there is
    /// another.
    pub resume: bool,
    /// Stops the nodes that are running, and starts no more.
    pub stop: CancellationToken,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    pub nodes: Vec<NodeRun>,
    pub seconds: f64,
    /// The chain of nodes that took longest. No number of workers could make the run shorter than
    /// this.
    pub critical_path: Vec<String>,
    pub critical_path_seconds: f64,
}

impl Workflow {
    pub async fn run(mut self, options: &Options, orders: Orders) -> Result<Run, Problem> {
        let journal = Journal::of(&self.project);
        let last = journal.read().await.map_err(|failure| failure.problem)?;
        if orders.resume && last.is_none() {
            return Err(Problem::new("there is no run to resume"));
        }
        let mut record = last.unwrap_or_default();
        if !orders.resume {
            record.succeeded.clear();
        } else if self.terms.is_empty() && !record.select.is_empty() {
            self = self.narrowed(&record.select)?;
        }
        record.select = self.terms.clone();

        let start = Start::refreshing(&self.project, options, atoll_engine::Upkeep::InLine)?;
        let (records, changes) = watch::channel(Record::default());
        records.send_replace(record);
        let keeping = tokio::spawn(journal.keep(changes));
        let context = Context {
            workflow: self,
            options: options.clone(),
            patience: orders.patience,
            may_retry: !orders.once,
            start,
            pins: Default::default(),
            began: Instant::now(),
            stop: orders.stop,
        };
        let run = drive(context.into(), records).await;
        if let Ok(Err(failure)) = keeping.await {
            options
                .observer
                .warned(&format!("this run cannot be resumed: {}", failure.problem.message));
        }
        Ok(run)
    }

    /// A node that has never run is taken to be like the others.
    fn expected_lengths(&self, record: &Record) -> Vec<Duration> {
        let known: Vec<_> = self.nodes.iter().map(|node| record.length(&node.key.key())).collect();
        let total = known
            .iter()
            .flatten()
            .fold(Duration::ZERO, |total, length| total.saturating_add(*length));
        let usual = total
            .checked_div(known.iter().flatten().count() as u32)
            .unwrap_or(Duration::from_secs(1));
        known.into_iter().map(|length| length.unwrap_or(usual)).collect()
    }
}

async fn drive(context: Arc<Context>, records: watch::Sender<Record>) -> Run {
    let Context { workflow: Workflow { nodes, .. }, began, stop, options, .. } = &*context;
    let mut schedule =
        Schedule::new(&context.workflow, &context.workflow.expected_lengths(&records.borrow()));
    let mut reports: Vec<Option<NodeRun>> = nodes.iter().map(|_| None).collect();
    // For each node, when the last job at or above it ended.
    let mut settled = vec![*began; nodes.len()];
    let (mut running, mut places) = (JoinSet::new(), HashMap::new());
    loop {
        while running.len() < context.start.at_once
            && !stop.is_cancelled()
            && let Some(place) = schedule.next()
        {
            let node = &nodes[place];
            let was_spared = |&parent: &usize| {
                reports[parent].as_ref().is_some_and(|report| report.attempts == 0)
            };
            if records.borrow().succeeded.contains(&node.key.key())
                && node.parents.iter().all(was_spared)
            {
                reports[place] = Some(NodeRun::of(node, NodeStatus::SucceededBefore));
                schedule.succeeded(place);
                continue;
            }
            records.send_if_modified(|record| record.succeeded.remove(&node.key.key()));
            settled[place] =
                node.parents.iter().map(|&parent| settled[parent]).max().unwrap_or(*began);
            let (context, since) = (context.clone(), settled[place]);
            let work = async move { context.run(&context.workflow.nodes[place], since).await };
            places.insert(running.spawn(work).id(), place);
        }
        let (place, report) = match running.join_next_with_id().await {
            Some(Ok((id, report))) => (places[&id], report),
            Some(Err(error)) => {
                let place = places[&error.id()];
                (
                    place,
                    NodeRun::of(&nodes[place], NodeStatus::Failed)
                        .because(format!("internal error: {error}")),
                )
            }
            None => break,
        };
        let node = &nodes[place];
        if context.workflow.job(node).is_some() {
            settled[place] = Instant::now();
        }
        if report.status == NodeStatus::Succeeded {
            schedule.succeeded(place);
            records.send_modify(|record| {
                record.succeeded.insert(node.key.key());
                record.seconds.insert(node.key.key(), report.seconds);
            });
        } else {
            for below in schedule.failed(place, |other| reports[other].is_some()) {
                let skipped = NodeRun::of(&nodes[below], NodeStatus::Skipped);
                reports[below] = Some(skipped.because(format!("`{}` failed", node.name)));
                records.send_if_modified(|record| record.succeeded.remove(&nodes[below].key.key()));
            }
        }
        options.observer.ran(&report);
        reports[place] = Some(report);
    }

    let unstarted =
        |node| NodeRun::of(node, NodeStatus::Skipped).because("the run was interrupted".into());
    let reports: Vec<_> = reports
        .into_iter()
        .zip(nodes)
        .map(|(report, node)| report.unwrap_or_else(|| unstarted(node)))
        .collect();
    let lengths: Vec<_> =
        reports.iter().map(|report| Duration::from_secs_f64(report.seconds)).collect();
    let path = schedule.longest_path(&lengths);
    Run {
        seconds: began.elapsed().as_secs_f64(),
        critical_path: path.iter().map(|&place| nodes[place].name.clone()).collect(),
        critical_path_seconds: path
            .iter()
            .map(|&place| lengths[place])
            .sum::<Duration>()
            .as_secs_f64(),
        nodes: reports,
    }
}

impl NodeRun {
    pub(super) fn of(node: &Node, status: NodeStatus) -> Self {
        let (name, kind) = (node.name.clone(), node.kind);
        Self {
            name,
            kind,
            status,
            reason: None,
            attempts: 0,
            started: None,
            seconds: 0.0,
            refresh: None,
            error: None,
        }
    }

    fn because(self, reason: String) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.status, NodeStatus::Succeeded | NodeStatus::SucceededBefore)
    }
}
