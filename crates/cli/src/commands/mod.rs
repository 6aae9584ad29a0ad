//! The commands, a file each.

mod completions;
mod demo;
mod explain;
mod graph;
mod init;
mod lineage;
mod pictures;
mod prune;
mod refresh;
mod rewrite;
mod run;
mod serve;
mod sql;
mod status;
mod translate;
mod verify;

use atoll_pipeline::{Finding, Stopped};
use clap::Subcommand;

use crate::args::{Select, Shared};
use crate::exit::Result;
use crate::{bench, output};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Make a sample project, change its sources, and show what an incremental refresh saves
    #[command(after_help = "Example:\n  atoll demo shop")]
    Demo(demo::Args),
    /// Start a project
    #[command(after_help = "Example:\n  atoll init shop")]
    Init(init::Args),
    /// Bring models up to date
    #[command(after_help = "Example:\n  atoll refresh --select +daily_sales --var region=emea")]
    Refresh(refresh::Args),
    /// Run models and jobs, each as soon as its own dependencies have ended
    #[command(after_help = "Examples:\n  atoll run --jobs 8 --retries 2\n  atoll run --resume")]
    Run(run::Args),
    /// Show or export the graph of models and jobs
    #[command(after_help = "Example:\n  atoll graph --format svg > graph.svg")]
    Graph(graph::Args),
    /// Say how each model would refresh and why, without writing anything
    #[command(after_help = "Example:\n  atoll explain daily_sales")]
    Explain(explain::Args),
    /// Check a project for mistakes, without writing anything
    #[command(after_help = "Example:\n  atoll validate")]
    Validate(Select),
    /// Show what each model reads or, for the models that are named, where each column comes from
    #[command(after_help = "Example:\n  atoll lineage +daily_sales")]
    Lineage(Named),
    /// Recompute each model at the source versions that it recorded, and show rows that differ
    #[command(after_help = "Example:\n  atoll verify --select daily_sales")]
    Verify(Select),
    /// Show each model's source versions, lag and last refresh
    #[command(after_help = "Example:\n  atoll status --json")]
    Status(Select),
    /// Run a statement against the warehouse
    #[command(
        after_help = "Example:\n  atoll sql --format csv 'SELECT * FROM daily_sales ORDER BY day'"
    )]
    Sql(sql::Args),
    /// List the tables of models that were removed, and drop them if told to
    #[command(after_help = "Example:\n  atoll prune --drop")]
    Prune(prune::Args),
    /// Print the query that computes a query's change from its tables' changes
    #[command(
        after_help = "Example:\n  atoll rewrite --mode weighted 'SELECT k, sum(v) FROM t GROUP BY k'"
    )]
    Rewrite(rewrite::Args),
    /// Print a query in another dialect, with the same meaning
    #[command(
        after_help = "Example:\n  atoll translate --dialect trino --to spark --schema tables.sql 'SELECT b[1] FROM t'"
    )]
    Translate(translate::Args),
    /// Time full against incremental refresh, on TPC-H or on a copy of the project given by
    /// --project
    #[command(
        after_help = "Examples:\n  atoll bench --scale 1 --svg sweep.svg\n  atoll bench --project . --sizes 0.1"
    )]
    Bench(bench::Args),
    /// Run the HTTP service
    #[command(after_help = "Example:\n  atoll serve --port 8080")]
    Serve(serve::Args),
    /// Print the script that completes Atoll's commands in a shell
    #[command(after_help = "Example:\n  source <(atoll completions bash)")]
    Completions(completions::Args),
}

pub(crate) async fn run(command: Command, shared: Shared) -> Result {
    match command {
        Command::Demo(args) => demo::run(args, &shared).await,
        Command::Init(args) => init::run(args, &shared),
        Command::Validate(select) => lineage::validate(select, &shared).await,
        Command::Lineage(args) => lineage::lineage(args, &shared).await,
        Command::Prune(args) => prune::run(args, &shared).await,
        Command::Refresh(args) => refresh::run(args, &shared).await,
        Command::Run(args) => run::run(args, &shared).await,
        Command::Graph(args) => graph::run(args, &shared).await,
        Command::Completions(args) => completions::run(args),
        Command::Explain(args) => explain::run(args, &shared).await,
        Command::Verify(select) => verify::run(select, &shared).await,
        Command::Status(select) => status::run(select, &shared).await,
        Command::Sql(args) => sql::run(args, &shared).await,
        Command::Rewrite(args) => rewrite::run(args, &shared).await,
        Command::Translate(args) => translate::run(args, &shared).await,
        Command::Bench(args) => bench::run(args, &shared).await,
        Command::Serve(args) => serve::run(args, &shared).await,
    }
}

/// Models to show in detail, or else some to show a line each of.
#[derive(clap::Args)]
pub(crate) struct Named {
    /// Show these models in detail
    #[arg(value_name = "MODEL", conflicts_with = "terms")]
    models: Vec<String>,
    #[command(flatten)]
    select: Select,
}

impl Named {
    fn terms(&self) -> Vec<String> {
        [&self.models[..], &self.select.terms].concat()
    }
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
