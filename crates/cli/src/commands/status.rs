//! `atoll status`

use atoll_pipeline::{Freshness, SourceStanding, Standing};
use itertools::Itertools;

use crate::args::{Select, Shared};
use crate::exit::{Exit, Result};
use crate::output::{self, Table, units};

pub(super) async fn run(select: Select, shared: &Shared) -> Result {
    let standings = shared.select(&select.terms)?.status(&shared.options()).await?;
    if shared.json { output::json_models(&standings) } else { output::line(table(&standings)) }?;
    let warnings = standings.iter().flat_map(|standing| &standing.sources).filter_map(|source| source.warning.as_ref());
    warnings.unique().for_each(|warning| output::note(format_args!("warning: {warning}")));
    output::problems(standings.iter().filter_map(|standing| standing.error.as_ref()));
    Ok(Exit::done_if(standings.iter().all(|standing| standing.error.is_none())))
}

fn table(standings: &[Standing]) -> Table {
    let mut table = Table::new(["model", "status", "lag", "last refresh", "strategy", "sources"]);
    for standing in standings {
        let (status, lag) = match standing.status {
            Freshness::Current => ("current", String::new()),
            Freshness::Behind => ("behind", standing.lag_seconds.map_or_else(|| "?".into(), units::age)),
            Freshness::Unbuilt => ("unbuilt", String::new()),
            Freshness::Failed => ("failed", String::new()),
        };
        let refreshed = standing.refreshed_at.map(|time| time.format("%F %TZ").to_string()).unwrap_or_default();
        let strategy = standing.strategy.map_or("", |strategy| units::strategy(Some(strategy)));
        let files = (standing.files_waiting > 0).then(|| units::counted(standing.files_waiting as u64, "new file"));
        let sources = standing.sources.iter().map(source).chain(files).join(", ");
        table.row([standing.name.as_str(), status, &lag, &refreshed, strategy, &sources]);
    }
    table
}

fn source(SourceStanding { name, version, latest_version, problem, .. }: &SourceStanding) -> String {
    match (latest_version, problem) {
        (_, Some(problem)) => format!("{name} v{version} ({problem})"),
        (Some(latest), _) if latest != version => format!("{name} v{version} of {latest}"),
        _ => format!("{name} v{version}"),
    }
}
