//! `atoll refresh`

use atoll_pipeline::{Options, Refreshed, Selection, Status};

use crate::args::{Select, Shared, StrategyName};
use crate::exit::{Exit, Result};
use crate::output::{self, Table, units};
use crate::progress::Progress;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    select: Select,
    /// How to bring each model up to date
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    strategy: StrategyName,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let selection = shared.select(&args.select.terms)?;
    let reports = refresh(&selection, Options { strategy: args.strategy.into(), ..shared.options() }).await?;
    if shared.json { output::json_models(&reports) } else { output::line(table(&reports)) }?;
    output::problems(reports.iter().filter_map(|report| report.error.as_ref()));
    Ok(Exit::done_if(reports.iter().all(Refreshed::succeeded)))
}

pub(super) async fn refresh(selection: &Selection, mut options: Options) -> Result<Vec<Refreshed>> {
    let _progress = Progress::follow(&mut options, selection.names().len());
    Ok(selection.refresh(&options).await?)
}

pub(super) fn table(reports: &[Refreshed]) -> Table {
    let mut table = Table::new(["model", "strategy", "rows", "read", "time", "why"]);
    for report in reports {
        let (name, why) = (report.name.as_str(), report.reason.as_deref().unwrap_or_default());
        match report.status {
            Status::Unchanged => table.row([name, "unchanged"]),
            Status::Failed => table.row([name, "failed", "", "", "", why.lines().next().unwrap_or_default()]),
            Status::Skipped => table.row([name, "skipped", "", "", "", why]),
            Status::Refreshed => {
                let read =
                    format!("{}, {}", units::counted(report.files_read, "file"), units::bytes(report.bytes_read));
                let time = units::seconds(report.seconds);
                table.row([name, units::strategy(report.strategy), &rows(report), &read, &time, why]);
            }
        }
    }
    table
}

fn rows(report: &Refreshed) -> String {
    let (inserted, deleted) = (units::count(report.rows_inserted), units::count(report.rows_deleted));
    match (report.rows_inserted, report.rows_deleted) {
        (0, 0) => "0".into(),
        (_, 0) => format!("+{inserted}"),
        (0, _) => format!("−{deleted}"),
        _ => format!("+{inserted} −{deleted}"),
    }
}
