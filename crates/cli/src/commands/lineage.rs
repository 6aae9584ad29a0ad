//! `atoll lineage` and `atoll validate`, which both bind the models and run nothing.

use atoll_pipeline::{Finding, Lineage};
use itertools::Itertools;

use super::{Named, report_failures};
use crate::args::{Select, Shared};
use crate::exit::{Exit, Failure, Result};
use crate::output::{self, Table, units};

pub(super) async fn validate(select: Select, shared: &Shared) -> Result {
    let project = shared.open()?;
    let workflow = project.workflow(&[]).map_err(Failure::usage)?;
    let mistakes = workflow.job_problems();
    output::problems(&mistakes);
    let warnings = project.definitions().values().flat_map(|model| &model.warnings);
    warnings.for_each(|warning| output::note(format_args!("warning: {warning}")));
    let has_models = workflow.nodes().iter().any(|node| node.kind.is_model());
    if !has_models && !workflow.nodes().is_empty() && select.terms.is_empty() {
        let jobs = units::counted(workflow.nodes().len() as u64, "job");
        if shared.json {
            output::json_models([(); 0])
        } else {
            output::line(format!("{jobs} and no models"))
        }?;
        return Ok(Exit::done_if(mistakes.is_empty()));
    }
    let exit = run(&select.terms, shared, |findings| {
        let mut table = Table::new(["model", "result", ""]);
        for Finding { name, result } in findings {
            match result {
                Ok(lineage) => table.row([
                    name,
                    "valid",
                    &units::counted(lineage.columns.len() as u64, "column"),
                ]),
                Err(how) => table.row([name, how.describe().0, how.describe().1]),
            }
        }
        table.to_string()
    });
    Ok(Exit::done_if(exit.await? == Exit::Done && mistakes.is_empty()))
}

pub(super) async fn lineage(args: Named, shared: &Shared) -> Result {
    run(&args.terms(), shared, if args.models.is_empty() { tables } else { columns }).await
}

async fn run(terms: &[String], shared: &Shared, text: fn(&[Finding<Lineage>]) -> String) -> Result {
    let shown = shared.select(terms).await?;
    let findings = shown.narrow(shown.with_ancestors().validate(&shared.options()).await?);
    if shared.json { output::json_models(&findings) } else { output::line(text(&findings)) }?;
    Ok(Exit::done_if(report_failures(&findings)))
}

fn tables(findings: &[Finding<Lineage>]) -> String {
    let mut table = Table::new(["model", "reads"]);
    for Finding { name, result } in findings {
        table.row([
            name,
            &result.as_ref().map_or_else(
                |how| format!("({})", how.describe().0),
                |found| found.inputs.join(", "),
            ),
        ]);
    }
    table.to_string()
}

fn columns(findings: &[Finding<Lineage>]) -> String {
    let mut table = Table::new(["column", "type", "from"]);
    for Finding { name, result } in findings {
        for column in result.iter().flat_map(|lineage| &lineage.columns) {
            let origins = column
                .origins
                .iter()
                .map(|origin| format!("{}.{}", origin.table, origin.column))
                .join(", ");
            table.row([&format!("{name}.{}", column.name), &column.data_type, &origins]);
        }
    }
    table.to_string()
}
