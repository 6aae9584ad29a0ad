//! `atoll status`

use atoll_pipeline::{Freshness, ModelStatus, SourceStatus};
use itertools::Itertools;

use crate::args::{Select, Shared};
use crate::exit::{Exit, Result};
use crate::output::{self, Table, units};

pub(super) async fn run(select: Select, shared: &Shared) -> Result {
    let statuses = shared.select(&select.terms)?.status(&shared.options()).await?;
    if shared.json { output::json_models(&statuses) } else { output::line(table(&statuses)) }?;
    let warnings = statuses
        .iter()
        .flat_map(|model_status| &model_status.sources)
        .filter_map(|source| source.warning.as_ref());
    warnings.unique().for_each(|warning| output::note(format_args!("warning: {warning}")));
    output::problems(statuses.iter().filter_map(|model_status| model_status.error.as_ref()));
    Ok(Exit::done_if(statuses.iter().all(|model_status| model_status.error.is_none())))
}

fn table(statuses: &[ModelStatus]) -> Table {
    let mut table = Table::new(["model", "status", "lag", "last refresh", "strategy", "sources"]);
    for model_status in statuses {
        let (status, lag) = match model_status.status {
            Freshness::Current => ("current", String::new()),
            Freshness::Behind => {
                ("behind", model_status.lag_seconds.map_or_else(|| "?".into(), units::age))
            }
            Freshness::Unbuilt => ("unbuilt", String::new()),
            Freshness::Failed => ("failed", String::new()),
        };
        let refreshed = model_status
            .refreshed_at
            .map(|time| time.format("%F %TZ").to_string())
            .unwrap_or_default();
        let strategy = model_status.strategy.map_or("", |strategy| units::strategy(Some(strategy)));
        let files = (model_status.files_waiting > 0)
            .then(|| units::counted(model_status.files_waiting as u64, "new file"));
        let sources = model_status.sources.iter().map(source).chain(files).join(", ");
        table.row([model_status.name.as_str(), status, &lag, &refreshed, strategy, &sources]);
    }
    table
}

fn source(SourceStatus { name, version, latest_version, problem, .. }: &SourceStatus) -> String {
    match (latest_version, problem) {
        (_, Some(problem)) => format!("{name} v{version} ({problem})"),
        (Some(latest), _) if latest != version => format!("{name} v{version} of {latest}"),
        _ => format!("{name} v{version}"),
    }
}
