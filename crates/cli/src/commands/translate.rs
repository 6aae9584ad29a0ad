//! `atoll translate`

use atoll_ir::{Dialect, parse_query, parse_schema};
use atoll_service::{Failure, FailureKind, Field, Rewrite, translate};
use serde_json::json;

use super::rewrite::{Texts, Written};
use crate::args::Shared;
use crate::exit::{Exit, Result};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    written: Written,
    /// The dialect to print: spark, trino or duckdb
    #[arg(long, value_name = "DIALECT", default_value_t, value_parser = str::parse::<Dialect>)]
    to: Dialect,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let project = shared.open()?;
    let texts = args.written.read(&project)?;
    match translated(&texts, args.to, &project).await {
        Ok(sql) if shared.json => output::json(&json!({ "sql": sql })).map(|()| Exit::Done),
        Ok(sql) => output::line(sql).map(|()| Exit::Done),
        Err(failure) => texts.report(failure, shared.json),
    }
}

async fn translated(
    texts: &Texts,
    to: Dialect,
    project: &atoll_pipeline::Project,
) -> std::result::Result<String, Failure> {
    let within = |field| move |error| Failure { kind: FailureKind::Invalid, error, field: Some(field) };
    let (from, rewrite) = (texts.dialect, Rewrite::None);
    let query = parse_query(&texts.query, from).map_err(within(Field::Query))?;
    match &texts.schema {
        Some(schema) => {
            translate(&query, from, to, rewrite, &parse_schema(schema, from).map_err(within(Field::Schema))?)
        }
        None => translate(&query, from, to, rewrite, &project.catalog(&query).await),
    }
}
