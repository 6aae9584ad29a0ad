//! `atoll run`

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use atoll_pipeline::{
    NodeRun, NodeStatus, Observer, Options, Orders, Patience, Problem, Run, RunLog, Status,
};
use itertools::Itertools;

use super::refresh;
use crate::args::{Select, Shared};
use crate::exit::{Exit, Failure, Result};
use crate::output::{self, Table, units};
use crate::signal;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    select: Select,
    /// How many models and jobs run at once [default: two a thread]
    #[arg(short, long, value_name = "N", value_parser = count)]
    jobs: Option<NonZero<usize>>,
    /// How often to try a failed node again, unless it has `retries` of its own [default: 0]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The wait before each retry, as 30s or 5m [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = Patience::duration)]
    retry_delay: Option<Duration>,
    /// Stop a try that takes longer, unless the node has a `timeout` of its own
    #[arg(long, value_name = "TIME", value_parser = Patience::limit)]
    timeout: Option<Duration>,
    /// Try no node twice, whatever its `retries`
    #[arg(long, conflicts_with = "retries")]
    once: bool,
    /// Go on from the last run, leaving out what succeeded in it
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    manner: refresh::Manner,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let project = shared.open_to_run(&args.select.terms).await?;
    let workflow = project.workflow(&args.select.terms).map_err(Failure::usage)?;
    if workflow.nodes().is_empty() {
        let problem = Problem::new("there are no models or jobs to run");
        return Err(Failure::usage(
            problem.with_help("put a SELECT in models/name.sql, or a job in atoll.toml"),
        ));
    }
    let mut orders = Orders::default();
    orders.patience =
        Patience { retries: args.retries, retry_delay: args.retry_delay, timeout: args.timeout };
    (orders.once, orders.resume) = (args.once, args.resume);
    let log = RunLog::new(&project);
    let options = Options {
        jobs: args.jobs,
        observer: Arc::new(Commentary),
        log: Some(log.clone()),
        ..args.manner.options(shared)
    };

    let stop = orders.stop.clone();
    let mut running = std::pin::pin!(workflow.run(&options, orders));
    let run = tokio::select! {
        biased;
        Ok(()) = signal::stop() => {
            output::note("Stopping. `atoll run --resume` goes on from here.");
            stop.cancel();
            running.await
        }
        run = &mut running => run,
    };
    let run = run.map_err(Failure::usage)?;

    let refreshed = run.nodes.iter().filter_map(|node| node.refresh.clone()).collect_vec();
    refresh::finish(&log, &refreshed).await;
    if shared.json { output::json(&run) } else { output::line(text(&run)) }?;
    refresh::tell(&refreshed);
    output::problems(
        &run.nodes
            .iter()
            .filter(|node| node.refresh.is_none())
            .filter_map(named_error)
            .collect_vec(),
    );
    Ok(if stop.is_cancelled() {
        Exit::Interrupted
    } else {
        Exit::done_if(run.nodes.iter().all(NodeRun::succeeded))
    })
}

fn count(text: &str) -> std::result::Result<NonZero<usize>, &'static str> {
    text.parse().or(Err("write a whole number from 1 up"))
}

fn named_error(node: &NodeRun) -> Option<Problem> {
    let mut problem = node.error.clone()?;
    problem.message = format!("{}: {}", node.name, problem.message);
    Some(problem)
}

/// Tells of the run as it goes, on standard error.
struct Commentary;

impl Observer for Commentary {
    fn warned(&self, warning: &str) {
        output::note(format_args!("warning: {warning}"));
    }

    fn printed(&self, job: &str, line: &str) {
        output::note(format_args!("{job} │ {line}"));
    }

    fn ran(&self, node: &NodeRun) {
        output::note(format_args!(
            "{} {} after {}",
            node.name,
            status(node),
            units::seconds(node.seconds)
        ));
    }
}

fn status(node: &NodeRun) -> &'static str {
    match node.status {
        NodeStatus::Succeeded => "succeeded",
        NodeStatus::SucceededBefore => "succeeded before",
        NodeStatus::Failed => "failed",
        _ => "skipped",
    }
}

fn text(run: &Run) -> String {
    let mut table = Table::new(["name", "result", "start", "time", ""]).numeric([2, 3]);
    let start = |node: &&NodeRun| node.started.unwrap_or(f64::INFINITY);
    for node in run.nodes.iter().sorted_by(|a, b| start(a).total_cmp(&start(b))) {
        let refreshed = node.refresh.as_ref().filter(|report| report.succeeded()).map(|report| {
            match report.status {
                Status::Unchanged => "unchanged".into(),
                _ => format!("{} {}", units::strategy(report.strategy), refresh::rows(report)),
            }
        });
        let tries = (node.attempts > 1).then(|| format!("{} tries", node.attempts));
        let remarks = [tries, refreshed, node.reason.clone()].into_iter().flatten().join("; ");
        let [start, time] = [node.started, node.started.and(Some(node.seconds))]
            .map(|time| time.map(units::seconds));
        table.row([
            &node.name,
            status(node),
            &start.unwrap_or_default(),
            &time.unwrap_or_default(),
            &remarks,
        ]);
    }
    if run.critical_path.is_empty() {
        return table.to_string();
    }
    let (path, whole) = (units::seconds(run.critical_path_seconds), units::seconds(run.seconds));
    format!(
        "{table}\n\nThe critical path took {path} of {whole}: {}",
        run.critical_path.join(" → ")
    )
}
