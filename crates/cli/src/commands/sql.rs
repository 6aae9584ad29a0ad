//! `atoll sql`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use atoll_pipeline::{ArrowStream, ResultSet};
use futures::TryStreamExt;
use serde_json::json;

use crate::args::{Shared, sql_text};
use crate::exit::{Exit, Failure, Result};
use crate::output::rows::{self, Format};
use crate::output::{self, units};
use crate::progress::Progress;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The statement, or several parted by `;`, or `-` to read from standard input
    statement: String,
    /// How to print the result
    #[arg(
        short,
        long,
        value_enum,
        ignore_case = true,
        default_value = "table",
        conflicts_with = "json"
    )]
    format: Format,
    /// Write the result to this file as an Arrow stream, and print only its number of rows
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    arrow: Option<PathBuf>,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let (project, text) = (shared.open()?, sql_text(args.statement)?);
    let mut options = shared.options();
    let progress = Progress::follow(&mut options, 1);
    let result = project.sql(&text, &options).await?;
    if let Some(path) = &args.arrow {
        let rows = save(result, path).await?;
        drop(progress);
        if shared.json {
            output::json(&json!({ "rows": rows }))
        } else {
            output::line(units::counted(rows, "row"))
        }?;
        return Ok(Exit::Done);
    }
    rows::print(result, if shared.json { Format::Json } else { args.format }, progress).await?;
    Ok(Exit::Done)
}

async fn save(mut result: ResultSet, path: &Path) -> Result<u64> {
    let unwritable = |error| Failure::of(format!("cannot write {}: {error}", path.display()));
    let file = BufWriter::new(File::create(path).map_err(unwritable)?);
    let (mut stream, mut rows) = (ArrowStream::new(&result.schema, file)?, 0);
    while let Some(batch) = result.batches.try_next().await? {
        stream.write(&batch)?;
        rows += batch.num_rows() as u64;
    }
    stream.finish()?.flush().map_err(unwritable)?;
    Ok(rows)
}
