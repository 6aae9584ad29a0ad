//! `atoll status`

use atoll_pipeline::{Freshness, ModelStatus, SourceStatus};
use itertools::Itertools;

use crate::args::{Select, Shared};
use crate::exit::{Exit, Result};
use crate::output::{self, Table, units};

pub(super) async fn run(select: Select, shared: &Shared) -> Result {
    let selection = shared.select(&select.terms).await?;
    let statuses = selection.status(&shared.options()).await?;
    if shared.json { output::json_models(&statuses) } else { output::line(table(&statuses)) }?;
    if let (bytes @ 1.., budget) = selection.project().indexes().bytes_and_budget()
        && !shared.json
    {
        output::line(format!(
            "\nindexes: {} of {}{}",
            units::bytes(bytes),
            units::bytes(budget),
            indexed(&statuses)
        ))?;
    }
    let warnings = statuses
        .iter()
        .flat_map(|model| &model.sources)
        .filter_map(|source| source.warning.as_ref());
    warnings.unique().for_each(|warning| output::note(format_args!("warning: {warning}")));
    output::problems(statuses.iter().filter_map(|model| model.error.as_ref()));
    Ok(Exit::done_if(statuses.iter().all(|model| model.error.is_none())))
}

fn table(statuses: &[ModelStatus]) -> Table {
    let schedule =
        if statuses.iter().any(|model| model.schedule.is_some()) { "schedule" } else { "" };
    let mut table =
        Table::new(["model", "status", "lag", "last refresh", "strategy", "sources", schedule]);
    for model in statuses {
        let (status, lag) = match model.status {
            Freshness::Current => ("current", String::new()),
            Freshness::Behind => (
                if model.lag_missed == Some(true) { "late" } else { "behind" },
                model.lag_seconds.map_or_else(|| "?".into(), units::age),
            ),
            Freshness::Unbuilt => ("unbuilt", String::new()),
            Freshness::Failed => ("failed", String::new()),
        };
        let refreshed =
            model.refreshed_at.map(|time| time.format("%F %TZ").to_string()).unwrap_or_default();
        let strategy = model.strategy.map_or("", |strategy| units::strategy(Some(strategy)));
        let waiting =
            [(model.files_waiting as u64, "new file"), (model.records_waiting, "new record")];
        let waiting = waiting.into_iter().filter(|(count, _)| *count > 0);
        let waiting = waiting.map(|(count, what)| units::counted(count, what));
        let sources = model.sources.iter().map(source).chain(waiting).join(", ");
        let schedule = model.schedule.as_deref().unwrap_or_default();
        table.row([model.name.as_str(), status, &lag, &refreshed, strategy, &sources, schedule]);
    }
    table
}

/// A line for each source that has indexes. The rest of them belong to the models' own tables.
fn indexed(statuses: &[ModelStatus]) -> String {
    let sources =
        statuses.iter().flat_map(|model| &model.sources).filter(|source| source.index_bytes > 0);
    let line = |SourceStatus { name, index_keys, index_bytes, .. }: &SourceStatus| {
        format!("\n  {name} by {}: {}", index_keys.join(", "), units::bytes(*index_bytes))
    };
    sources.map(line).unique().collect()
}

fn source(SourceStatus { name, version, latest_version, problem, .. }: &SourceStatus) -> String {
    match (latest_version, problem) {
        (_, Some(problem)) => format!("{name} v{version} ({problem})"),
        (Some(latest), _) if latest != version => format!("{name} v{version} of {latest}"),
        _ => format!("{name} v{version}"),
    }
}
