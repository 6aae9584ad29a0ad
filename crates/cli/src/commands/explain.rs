//! `atoll explain`: a line for each model of a project, or the plans of the models that are named.

use atoll_engine::Explanation;
use atoll_pipeline::{Explained, Finding, Options, Stopped};
use serde_json::{Value, json};

use super::{report_failures, stopped, stopped_json};
use crate::args::{Select, Shared, StrategyName};
use crate::exit::{Exit, Failure, Result};
use crate::output::{self, Table, units};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show the stages and delta plans of these models
    #[arg(value_name = "MODEL", conflicts_with = "terms")]
    models: Vec<String>,
    #[command(flatten)]
    select: Select,
    /// Explain a refresh with this strategy
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    strategy: StrategyName,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let project = shared.open()?;
    let terms = [args.models.clone(), args.select.terms].concat();
    let shown = project.select(&terms).map_err(Failure::usage)?;
    // The models above are planned too, since their columns are needed and they may not be built.
    let options = Options { strategy: args.strategy.into(), ..shared.options() };
    let (mut findings, names) = (shown.with_ancestors().explain(&options).await?, shown.names());
    let has_failed = |finding: &Finding<_>| matches!(finding.result, Err(Stopped::Failed(_)));
    findings.retain(|finding| names.contains(&finding.name) || has_failed(finding));

    if shared.json {
        output::json_models(findings.iter().map(entry))?;
    } else if args.models.is_empty() {
        output::line(triage(&findings))?;
    } else {
        output::line(findings.iter().map(in_full).collect::<Vec<_>>().join("\n\n"))?;
    }
    Ok(Exit::done_if(report_failures(&findings)))
}

fn entry(Finding { name, result }: &Finding<Explained>) -> Value {
    match result {
        Ok(Explained { explanation, after }) => {
            let mut entry = json!({ "name": name, "status": "explained", "after": after });
            if let (Some(entry), Value::Object(fields)) = (entry.as_object_mut(), json!(explanation)) {
                entry.extend(fields);
            }
            entry
        }
        Err(how) => stopped_json(name, how),
    }
}

/// What the next refresh would do, and why.
fn next_refresh(Explained { explanation, after }: &Explained) -> (&'static str, String) {
    let follows = format!("`{}` would change first", after.join("`, `"));
    match (explanation.strategy, &explanation.reason) {
        (None, _) if !after.is_empty() => ("pending", follows),
        (strategy, reason) => (units::strategy(strategy), reason.clone().unwrap_or_default()),
    }
}

fn in_full(Finding { name, result }: &Finding<Explained>) -> String {
    let ((next, why), plans) = match result {
        Ok(explained) => (next_refresh(explained), format!("\n\n{}", explained.explanation)),
        Err(how) => ((stopped(how).0, stopped(how).1.into()), String::new()),
    };
    format!("{name}: {next}{}{}", if why.is_empty() { why } else { format!(" ({why})") }, plans.trim_end())
}

fn triage(findings: &[Finding<Explained>]) -> String {
    let mut table = Table::new(["model", "incremental", "state", "next refresh", "estimates", "why"]);
    let mut notes = String::new();
    for Finding { name, result } in findings {
        match result {
            Ok(explained @ Explained { explanation, .. }) => {
                let (next, why) = next_refresh(explained);
                let incremental = if explanation.incremental { "yes" } else { "no" };
                table.row([name, incremental, &state(explanation), next, &estimates(explanation), &why]);
                notes += &details(name, explanation);
            }
            Err(how) => table.row([name, "", "", stopped(how).0, "", stopped(how).1]),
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
    let describe = |(incremental, full)| format!("{}, full {}", units::seconds(incremental), units::seconds(full));
    both.map(describe).unwrap_or_default()
}

/// What a model keeps besides its table, and what makes it costly.
fn details(name: &str, explanation: &Explanation) -> String {
    let keeps =
        explanation.stages.iter().filter(|stage| stage.hidden).map(|stage| format!("\n  keeps {}", stage.keeps));
    let warnings = explanation.warnings.iter().map(|w| format!("\n  warning: {}\n    help: {}", w.cost, w.remedy));
    let lines: String = keeps.chain(warnings).collect();
    if lines.is_empty() { lines } else { format!("\n\n{name}{lines}") }
}
