//! `atoll rewrite`

use std::path::PathBuf;

use atoll_ir::Dialect;
use atoll_pipeline::{Problem, Project};
use atoll_service::{Field, Request};
use clap::builder::PossibleValuesParser;

use crate::args::{Shared, sql_text};
use crate::exit::{Exit, Failure, Result};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    written: QueryArgs,
    /// The dialect to print, which may also be duckdb [default: the query's]
    #[arg(long, value_name = "DIALECT", value_parser = str::parse::<Dialect>)]
    to: Option<Dialect>,
    /// `append` takes added rows alone; `weighted` takes updates and deletes too
    #[arg(long, default_value = "append", ignore_case = true, value_parser = PossibleValuesParser::new(["append", "weighted"]))]
    mode: String,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let project = shared.open()?;
    let texts = args.written.read(&project)?;
    let request = Request {
        query: texts.query.clone(),
        language: Some(texts.dialect.to_string()),
        target_language: args.to.map(|dialect| dialect.to_string()),
        mode: Some(args.mode.to_lowercase()),
        schema: texts.schema.clone(),
        ..Request::default()
    };
    match atoll_service::rewrite(request, Some(&project)).await {
        Ok(answer) if shared.json => output::json(&answer).map(|()| Exit::Done),
        Ok(answer) => output::line(answer.incremental_maintenance_sql).map(|()| Exit::Done),
        Err(failure) => texts.report(failure, shared.json),
    }
}

/// A query, and where its tables are declared.
#[derive(clap::Args)]
pub(super) struct QueryArgs {
    /// The SELECT, or `-` to read it from standard input
    #[arg(default_value = "-")]
    sql: String,
    /// A file of CREATE TABLE statements [default: the project's tables]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The query's dialect: spark, databricks, hive or trino [default: the project's]
    #[arg(long, value_parser = str::parse::<Dialect>)]
    dialect: Option<Dialect>,
}

pub(super) struct Texts {
    pub(super) query: String,
    pub(super) schema: Option<String>,
    pub(super) dialect: Dialect,
    schema_path: String,
}

impl QueryArgs {
    pub(super) fn read(self, project: &Project) -> Result<Texts> {
        let schema_path =
            self.schema.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
        let unreadable =
            |error| Failure::usage(Problem::new(format!("cannot read {schema_path}: {error}")));
        let schema = self.schema.map(std::fs::read_to_string).transpose().map_err(unreadable)?;
        Ok(Texts {
            query: sql_text(self.sql)?,
            schema,
            dialect: self.dialect.unwrap_or(project.dialect()),
            schema_path,
        })
    }
}

impl Texts {
    /// Shows the failure in the text that it is about.
    pub(super) fn report(&self, failure: atoll_service::Failure, json: bool) -> Result {
        if json {
            output::json(&failure)?;
        }
        output::note(match (failure.field, &self.schema) {
            (Some(Field::Query), _) => Problem::in_text(failure.error, "query", &self.query),
            (Some(Field::Schema), Some(schema)) => {
                Problem::in_text(failure.error, &self.schema_path, schema)
            }
            _ => failure.error.into(),
        });
        Ok(Exit::Failed)
    }
}
