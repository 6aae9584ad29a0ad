//! `atoll translate`

use atoll_ir::Dialect;
use serde_json::json;

use super::rewrite::QueryArgs;
use crate::args::Shared;
use crate::exit::{Exit, Result};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    written: QueryArgs,
    /// The dialect to print: spark, trino or duckdb
    #[arg(long, value_name = "DIALECT", default_value_t, value_parser = str::parse::<Dialect>)]
    to: Dialect,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let project = shared.open()?;
    let texts = args.written.read(&project)?;
    match atoll_service::translate(
        &texts.query,
        texts.dialect,
        args.to,
        texts.schema.as_deref(),
        &project,
    )
    .await
    {
        Ok(sql) if shared.json => output::json(&json!({ "sql": sql })).map(|()| Exit::Done),
        Ok(sql) => output::line(sql).map(|()| Exit::Done),
        Err(failure) => texts.report(failure, shared.json),
    }
}
