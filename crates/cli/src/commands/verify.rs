//! `atoll verify`

use atoll_engine::Verdict;
use atoll_pipeline::{Finding, Options, Selection, json};

use super::report_failures;
use crate::args::{Select, Shared};
use crate::exit::{Exit, Result};
use crate::output::{self, Table, rows, units};
use crate::progress::Progress;

pub(super) async fn run(select: Select, shared: &Shared) -> Result {
    let findings = verify(&shared.select(&select.terms).await?, shared.options()).await?;
    if shared.json {
        output::json_models(&findings)?;
    } else {
        output::line(text(&findings)?)?;
    }
    let all_match = findings.iter().flat_map(|finding| &finding.result).all(matches);
    Ok(Exit::done_if(report_failures(&findings) && all_match))
}

pub(super) async fn verify(
    selection: &Selection,
    mut options: Options,
) -> Result<Vec<Finding<Verdict>>> {
    let _progress = Progress::follow(&mut options, selection.names().len());
    Ok(selection.verify(&options).await?)
}

pub(super) fn matches(verdict: &Verdict) -> bool {
    verdict.missing_rows == 0 && verdict.unexpected_rows == 0
}

pub(super) fn text(findings: &[Finding<Verdict>]) -> Result<String> {
    let mut table = Table::new(["model", "result", "rows", ""]).numeric([2]);
    let mut samples = String::new();
    for Finding { name, result } in findings {
        match result {
            Ok(verdict) if matches(verdict) => {
                table.row([name, "matches", &units::count(verdict.rows)])
            }
            Ok(verdict) => {
                let (missing, unexpected) =
                    (units::count(verdict.missing_rows), units::count(verdict.unexpected_rows));
                let counts = format!("{missing} missing, {unexpected} unexpected");
                table.row([name, "differs", &units::count(verdict.rows), &counts]);
                for (batch, what) in
                    [(&verdict.missing, "lacks"), (&verdict.unexpected, "should not hold")]
                {
                    if batch.num_rows() > 0 {
                        let sample = rows::table(&batch.schema(), &json::rows(batch)?);
                        samples += &format!("\n\n`{name}` {what} rows such as:\n{sample}");
                    }
                }
            }
            Err(how) => {
                let (status, reason) = how.describe();
                table.row([name, status, "", reason]);
            }
        }
    }
    Ok(format!("{table}{samples}"))
}
