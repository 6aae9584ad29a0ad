//! `atoll refresh`

use std::collections::HashSet;
use std::time::Duration;

use atoll_pipeline::{Options, Refreshed, RunLog, Selection, Status, Violation};
use chrono::Utc;

use crate::args::{Select, Shared, StrategyName};
use crate::exit::{Exit, Failure, Result};
use crate::output::{self, Table, units};
use crate::progress::Progress;
use crate::signal;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    manner: Manner,
    /// Go on refreshing as sources and model files change, until Ctrl-C
    #[arg(long, conflicts_with = "full_refresh")]
    watch: bool,
    /// How long --watch waits between two looks
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds, requires = "watch")]
    interval: Duration,
}

/// How models are refreshed.
#[derive(clap::Args)]
pub(super) struct Manner {
    /// How to bring each model up to date
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    strategy: StrategyName,
    /// Recompute materialized views, and empty streaming tables so that they read their streams
    /// from the start
    #[arg(long, conflicts_with = "strategy")]
    full_refresh: bool,
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}

impl Manner {
    pub(super) fn options(&self, shared: &Shared) -> Options {
        Options {
            strategy: self.strategy.into(),
            full_refresh: self.full_refresh,
            ..shared.options()
        }
    }
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let selection = shared.select_to_run(&args.select.terms).await?;
    if args.watch {
        // A commit is atomic, so a refresh can be dropped wherever it has got to.
        return tokio::select! {
            biased;
            stopped = signal::stop() => stopped.map(|()| Exit::Done).map_err(Failure::of),
            ended = watch(&args, shared) => ended,
        };
    }
    let (reports, log) = refresh_and_log(&selection, args.manner.options(shared)).await?;
    finish(&log, &reports).await;
    if shared.json { output::json_models(&reports) } else { output::line(text(&reports)) }?;
    tell(&reports);
    Ok(Exit::done_if(reports.iter().all(Refreshed::succeeded)))
}

/// Reads the project anew for each look, and tells only of what is news.
async fn watch(args: &Args, shared: &Shared) -> Result {
    let (mut told, mut last_mistake) = (HashSet::new(), None);
    output::note("Watching for changes. Ctrl-C stops.");
    loop {
        let look = async {
            let selection = shared.select_to_run(&args.select.terms).await?;
            refresh_and_log(&selection, args.manner.options(shared)).await
        };
        match look.await {
            Ok((mut reports, log)) => {
                let gist = |report: &Refreshed| {
                    (report.name.clone(), report.reason.clone(), report.warnings.clone())
                };
                let earlier = std::mem::replace(&mut told, reports.iter().map(gist).collect());
                let is_quiet = |report: &Refreshed| {
                    report.status == Status::Unchanged && report.warnings.is_empty()
                };
                reports.retain(|r| {
                    r.status == Status::Refreshed || !(is_quiet(r) || earlier.contains(&gist(r)))
                });
                last_mistake = None;
                if !reports.is_empty() {
                    finish(&log, &reports).await;
                    let news = match shared.json {
                        true => serde_json::json!({ "models": reports }).to_string(),
                        false => format!("\n{}\n{}", Utc::now().format("%F %TZ"), text(&reports)),
                    };
                    if !output::write(&format!("{news}\n"))? {
                        return Ok(Exit::Done);
                    }
                    tell(&reports);
                }
            }
            Err(failure) => {
                let mistake = Some(Failure::to_string(&failure));
                if std::mem::replace(&mut last_mistake, mistake) != last_mistake {
                    output::note(failure);
                }
            }
        }
        tokio::time::sleep(args.interval).await;
    }
}

/// The log has yet to be finished.
async fn refresh_and_log(
    selection: &Selection,
    options: Options,
) -> Result<(Vec<Refreshed>, RunLog)> {
    let log = RunLog::new(selection.project());
    Ok((refresh(selection, Options { log: Some(log.clone()), ..options }).await?, log))
}

pub(super) async fn refresh(selection: &Selection, mut options: Options) -> Result<Vec<Refreshed>> {
    let _progress = Progress::follow(&mut options, selection.names().len());
    Ok(selection.refresh(&options).await?)
}

/// The tables are committed by now, so a log that cannot be written fails nothing.
pub(super) async fn finish(log: &RunLog, reports: &[Refreshed]) {
    if let Err(problem) = log.finish(reports).await {
        output::note(format_args!("warning: {}", problem.message));
    }
}

pub(super) fn tell(reports: &[Refreshed]) {
    for report in reports {
        report
            .warnings
            .iter()
            .for_each(|warning| output::note(format_args!("warning: {}: {warning}", report.name)));
    }
    output::problems(reports.iter().filter_map(|report| report.error.as_ref()));
}

pub(super) fn text(reports: &[Refreshed]) -> String {
    let mut table = Table::new(["model", "strategy", "rows", "read", "time", "why"]);
    let mut expectations =
        Table::new(["model", "expectation", "passed", "failed", ""]).numeric([2, 3]);
    for report in reports {
        let (name, why) = (report.name.as_str(), report.reason.as_deref().unwrap_or_default());
        match report.status {
            Status::Unchanged => table.row([name, "unchanged"]),
            Status::Failed => table.row([name, "failed"]),
            Status::Skipped => table.row([name, "skipped", "", "", "", why]),
            Status::Refreshed => {
                let read = format!(
                    "{}, {}",
                    units::counted(report.files_read, "file"),
                    units::bytes(report.bytes_read)
                );
                let time = units::seconds(report.seconds);
                table.row([
                    name,
                    units::strategy(report.strategy),
                    &rows(report),
                    &read,
                    &time,
                    why,
                ]);
            }
        }
        for tally in &report.expectations {
            let fate = match tally.action {
                _ if tally.failed_rows == 0 => "",
                Violation::Drop => "dropped",
                _ => "kept",
            };
            expectations.row([
                name,
                &tally.name,
                &units::count(tally.passed_rows),
                &units::count(tally.failed_rows),
                fate,
            ]);
        }
    }
    let has_expectations = reports.iter().any(|report| !report.expectations.is_empty());
    if has_expectations { format!("{table}\n\n{expectations}") } else { table.to_string() }
}

pub(super) fn rows(report: &Refreshed) -> String {
    let (inserted, deleted) =
        (units::count(report.rows_inserted), units::count(report.rows_deleted));
    match (report.rows_inserted, report.rows_deleted) {
        (0, 0) => "0".into(),
        (_, 0) => format!("+{inserted}"),
        (0, _) => format!("−{deleted}"),
        _ => format!("+{inserted} −{deleted}"),
    }
}
