//! `atoll explain`: a line for each model of a project, or the plans of the models that are named.

use atoll_engine::{Explanation, Profile, TableIndexes};
use atoll_pipeline::{Explained, Finding, Options, PlannedFlow};
use itertools::Itertools;

use super::pictures::Pictures;
use super::{Named, report_failures};
use crate::args::{Shared, StrategyName};
use crate::exit::{Exit, Result};
use crate::output::{self, Table, units};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    named: Named,
    /// Explain a refresh with this strategy
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    strategy: StrategyName,
    /// Show where each model's last refresh spent its time, by stage and scan
    #[arg(long)]
    analyze: bool,
    #[command(flatten)]
    pictures: Pictures,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let (shown, options) = (
        shared.select(&args.named.terms()).await?,
        Options { strategy: args.strategy.into(), ..shared.options() },
    );
    let findings = shown.narrow(shown.with_ancestors().explain(&options).await?);
    if let Some(picture) = args.pictures.draw(&findings, shown.project(), shared).await? {
        output::line(picture.trim_end())?;
    } else if shared.json {
        output::json_models(&findings)?;
    } else if args.analyze {
        output::line(findings.iter().map(analysis).join("\n").trim_end())?;
    } else if args.named.models.is_empty() {
        output::line(triage(&findings))?;
    } else {
        output::line(findings.iter().map(in_full).join("\n\n"))?;
    }
    Ok(Exit::done_if(report_failures(&findings)))
}

/// What the next refresh would do, and why.
fn next_refresh(Explained { strategy, reason, after, .. }: &Explained) -> (&'static str, String) {
    match strategy {
        None if !after.is_empty() => {
            ("pending", format!("`{}` would change first", after.join("`, `")))
        }
        _ => (units::strategy(*strategy), reason.clone().unwrap_or_default()),
    }
}

fn in_full(Finding { name, result }: &Finding<Explained>) -> String {
    let flow = |PlannedFlow { name, new_files, new_rows, query, .. }: &PlannedFlow| {
        let (files, rows) = (
            units::counted(*new_files as u64, "new file"),
            units::counted(*new_rows, "appended row"),
        );
        format!(
            "flow {name}: {files}, {rows}\n    {}\n",
            query.rel.to_string().lines().join("\n    ")
        )
    };
    let ((next, why), plans) = match result {
        Ok(explained) => {
            let plans = explained.flows.iter().map(flow).chain(
                explained
                    .maintenance
                    .as_ref()
                    .map(|explanation| format!("{explanation}{}", indexes(explanation))),
            );
            (next_refresh(explained), format!("\n\n{}", plans.format("")))
        }
        Err(how) => ((how.describe().0, how.describe().1.into()), String::new()),
    };
    format!(
        "{name}: {next}{}{}",
        if why.is_empty() { why } else { format!(" ({why})") },
        plans.trim_end()
    )
}

/// Where the last refresh spent its time.
fn analysis(Finding { name, result }: &Finding<Explained>) -> String {
    let Ok(Explained { maintenance: Some(explanation), .. }) = result else {
        return format!("{name}: it has no stages to analyze\n");
    };
    let stages = explanation.stages.iter().enumerate().map(|(at, stage)| {
        let place = if stage.hidden { "hidden" } else { "the table" };
        let profile = stage
            .last_refresh
            .as_ref()
            .map_or("no refresh is recorded\n".into(), Profile::to_string);
        format!("  stage {} ({place}): {profile}", at + 1)
    });
    format!("{name}\n{}", stages.format(""))
}

/// A line for each table that has indexes, each after a line break.
fn indexes(explanation: &Explanation) -> String {
    let line = |TableIndexes { table, size, .. }: &TableIndexes| {
        format!("\n  index on {table} by {}: {}", size.keys.join(", "), units::bytes(size.bytes))
    };
    explanation.indexes.iter().map(line).collect()
}

fn triage(findings: &[Finding<Explained>]) -> String {
    let mut table =
        Table::new(["model", "incremental", "state", "next refresh", "estimates", "why"]);
    let mut notes = String::new();
    for Finding { name, result } in findings {
        match result.as_ref().map(|explained| (&explained.maintenance, next_refresh(explained))) {
            Ok((Some(explanation), (next, why))) => {
                let incremental = if explanation.incremental { "yes" } else { "no" };
                table.row([
                    name,
                    incremental,
                    &state(explanation),
                    next,
                    &estimates(explanation),
                    &why,
                ]);
                notes += &details(name, explanation);
            }
            Ok((None, (next, why))) => table.row([name, "yes", "streaming", next, "", &why]),
            Err(how) => table.row([name, "", "", how.describe().0, "", how.describe().1]),
        }
    }
    format!("{table}{notes}")
}

fn state(explanation: &Explanation) -> String {
    let hidden = || explanation.stages.iter().filter(|stage| stage.hidden);
    let stages = units::counted(hidden().count() as u64, "stage");
    match (hidden().count(), hidden().map(|stage| stage.bytes).sum::<Option<u64>>()) {
        (0, _) => "none".into(),
        (_, Some(bytes)) => format!("{stages}, {}", units::bytes(bytes)),
        (_, None) => stages,
    }
}

fn estimates(explanation: &Explanation) -> String {
    let both = explanation.incremental_seconds.zip(explanation.full_seconds);
    let describe = |(incremental, full)| {
        format!("{}, full {}", units::seconds(incremental), units::seconds(full))
    };
    both.map(describe).unwrap_or_default()
}

/// What a model keeps besides its table, and what makes it costly.
fn details(name: &str, explanation: &Explanation) -> String {
    let keeps = explanation
        .stages
        .iter()
        .filter(|stage| stage.hidden)
        .map(|stage| format!("\n  keeps {}", stage.keeps));
    let warnings = explanation
        .warnings
        .iter()
        .map(|w| format!("\n  warning: {}\n    help: {}", w.cost, w.remedy));
    let lines: String = keeps.chain([indexes(explanation)]).chain(warnings).collect();
    if lines.is_empty() { lines } else { format!("\n\n{name}{lines}") }
}
