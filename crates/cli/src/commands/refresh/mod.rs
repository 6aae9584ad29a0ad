//! `atoll refresh`

mod watch;

use std::time::Duration;

use atoll_pipeline::{Options, Refreshed, RunLog, Selection, Status, Violation};

use crate::args::{Select, Shared, StrategyName, interval};
use crate::exit::{Exit, Result};
use crate::output::{self, Table, units};
use crate::progress::Progress;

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
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = interval, requires = "watch")]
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
        let options = args.manner.options(shared);
        return watch::run(args.select.terms, options, args.interval, shared).await;
    }
    let log = RunLog::new(selection.project());
    let options = Options { log: Some(log.clone()), ..args.manner.options(shared) };
    let reports = refresh(&selection, options).await?;
    finish(&log, &reports).await;
    if shared.json { output::json_models(&reports) } else { output::line(text(&reports)) }?;
    tell(&reports);
    Ok(Exit::done_if(reports.iter().all(Refreshed::succeeded)))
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
