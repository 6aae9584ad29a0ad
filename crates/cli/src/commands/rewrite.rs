//! `atoll rewrite`

use std::path::PathBuf;

use atoll_pipeline::Problem;
use atoll_service::{Field, Request};
use clap::builder::PossibleValuesParser;

use crate::args::{Shared, sql_text};
use crate::exit::{Exit, Failure, Result};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The SELECT, or `-` to read it from standard input
    #[arg(default_value = "-")]
    sql: String,
    /// A file of CREATE TABLE statements [default: the project's tables]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The query's dialect: spark, databricks, hive or trino [default: the project's]
    #[arg(long, value_parser = str::parse::<atoll_ir::Dialect>)]
    dialect: Option<atoll_ir::Dialect>,
    /// The dialect to print, which may also be duckdb [default: the query's]
    #[arg(long, value_name = "DIALECT", value_parser = str::parse::<atoll_ir::Dialect>)]
    to: Option<atoll_ir::Dialect>,
    /// `append` takes added rows alone; `weighted` takes updates and deletes too
    #[arg(long, default_value = "append", ignore_case = true, value_parser = PossibleValuesParser::new(["append", "weighted"]))]
    mode: String,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let (project, json) = (shared.open()?, shared.json);
    let label = args.schema.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
    let unreadable = |error| Failure::usage(Problem::new(format!("cannot read {label}: {error}")));
    let schema = args.schema.map(std::fs::read_to_string).transpose().map_err(unreadable)?;
    let query = sql_text(args.sql)?;
    let request = Request {
        query: query.clone(),
        language: Some(args.dialect.unwrap_or(project.dialect()).to_string()),
        target_language: args.to.map(|dialect| dialect.to_string()),
        mode: Some(args.mode.to_lowercase()),
        schema: schema.clone(),
        ..Request::default()
    };
    match atoll_service::rewrite(request, Some(&project)).await {
        Ok(answer) if json => output::json(&answer).map(|()| Exit::Done),
        Ok(answer) => output::line(answer.incremental_maintenance_sql).map(|()| Exit::Done),
        Err(failure) => {
            if json {
                output::json(&failure)?;
            }
            output::note(match failure.field {
                Some(Field::Query) => Problem::in_text(failure.error, "query", &query),
                Some(Field::Schema) => Problem::in_text(failure.error, &label, &schema.unwrap_or_default()),
                None => failure.error.into(),
            });
            Ok(Exit::Failed)
        }
    }
}
