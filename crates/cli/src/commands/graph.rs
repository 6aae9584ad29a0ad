//! `atoll graph`

use clap::ValueEnum;
use serde_json::json;

use crate::args::{Select, Shared};
use crate::exit::{Exit, Failure, Result};
use crate::output::{self, Table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    select: Select,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// What each model and job waits for
    #[default]
    Table,
    /// A picture
    Svg,
    /// For Graphviz
    Dot,
    /// For Markdown pages
    Mermaid,
    /// The same as --json
    Json,
    /// A job for Databricks' Jobs API 2.2
    Databricks,
}

pub(super) async fn run(Args { select, format }: Args, shared: &Shared) -> Result {
    let workflow =
        shared.open_to_run(&select.terms).await?.workflow(&select.terms).map_err(Failure::usage)?;
    // The graph would lack a broken model's edges, and whoever ran it would run things too early.
    if !workflow.problems().is_empty() {
        let mut problems = workflow.problems();
        let first = problems.remove(0).clone();
        output::problems(
            problems.into_iter().filter(|problem| problem.to_string() != first.to_string()),
        );
        return Err(first.into());
    }
    match format {
        Format::Table if !shared.json => {
            let mut table = Table::new(["name", "kind", "waits for", "reads"]);
            for node in workflow.nodes() {
                table.row([
                    &node.name,
                    node.kind.label(),
                    &node.depends_on.join(", "),
                    &node.sources.join(", "),
                ]);
            }
            output::line(table)
        }
        Format::Table | Format::Json => output::json(&json!({ "nodes": workflow.nodes() })),
        Format::Svg => output::line(workflow.svg().trim_end()),
        Format::Dot => output::line(workflow.dot().trim_end()),
        Format::Mermaid => output::line(workflow.mermaid().trim_end()),
        Format::Databricks => output::json(&workflow.databricks_job()),
    }?;
    Ok(Exit::Done)
}
