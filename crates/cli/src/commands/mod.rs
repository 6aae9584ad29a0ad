//! The commands, a file each.

mod explain;
mod refresh;
mod rewrite;
mod serve;
mod sql;
mod status;
mod verify;

use atoll_pipeline::{Finding, Stopped};
use clap::Subcommand;
use serde_json::{Value, json};

use crate::args::{Select, Shared};
use crate::exit::Result;
use crate::{bench, output};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Bring models up to date
    #[command(after_help = "Example:\n  atoll refresh --select +daily_sales --var region=emea")]
    Refresh(refresh::Args),
    /// Say how each model would refresh and why, without writing anything
    #[command(after_help = "Example:\n  atoll explain daily_sales")]
    Explain(explain::Args),
    /// Recompute each model at the source versions that it recorded, and show rows that differ
    #[command(after_help = "Example:\n  atoll verify --select daily_sales")]
    Verify(Select),
    /// Show each model's source versions, lag and last refresh
    #[command(after_help = "Example:\n  atoll status --json")]
    Status(Select),
    /// Run a statement against the warehouse
    #[command(after_help = "Example:\n  atoll sql --format csv 'SELECT * FROM daily_sales ORDER BY day'")]
    Sql(sql::Args),
    /// Print the query that computes a query's change from its tables' changes
    #[command(after_help = "Example:\n  atoll rewrite --mode weighted 'SELECT k, sum(v) FROM t GROUP BY k'")]
    Rewrite(rewrite::Args),
    /// Time full against incremental refresh, on TPC-H or on a copy of the project given by --project
    #[command(after_help = "Examples:\n  atoll bench --scale 1 --svg sweep.svg\n  atoll bench --project . --sizes 0.1")]
    Bench(bench::Args),
    /// Run the HTTP service
    #[command(after_help = "Example:\n  atoll serve --port 8080")]
    Serve(serve::Args),
}

pub(crate) async fn run(command: Command, shared: Shared) -> Result {
    match command {
        Command::Refresh(args) => refresh::run(args, &shared).await,
        Command::Explain(args) => explain::run(args, &shared).await,
        Command::Verify(select) => verify::run(select, &shared).await,
        Command::Status(select) => status::run(select, &shared).await,
        Command::Sql(args) => sql::run(args, &shared).await,
        Command::Rewrite(args) => rewrite::run(args, &shared).await,
        Command::Bench(args) => bench::run(args, &shared).await,
        Command::Serve(args) => serve::run(args, &shared).await,
    }
}

/// The status of a model that was not looked at, and the reason.
fn stopped(stopped: &Stopped) -> (&'static str, &str) {
    match stopped {
        Stopped::Failed(problem) => ("failed", &problem.message),
        Stopped::Skipped(reason) => ("skipped", reason),
    }
}

fn stopped_json(name: &str, how: &Stopped) -> Value {
    let (status, reason) = stopped(how);
    let mut entry = json!({ "name": name, "status": status, "reason": reason });
    if let Stopped::Failed(problem) = how {
        entry["error"] = json!(problem);
    }
    entry
}

/// Tells of the models that failed, and says whether there were none.
fn report_failures<T>(findings: &[Finding<T>]) -> bool {
    let failures = findings.iter().filter_map(|finding| match &finding.result {
        Err(Stopped::Failed(problem)) => Some(problem),
        _ => None,
    });
    output::problems(failures.clone());
    failures.count() == 0
}
