//! `atoll sql`

use crate::args::{Shared, sql_text};
use crate::exit::{Exit, Result};
use crate::output::rows::{self, Format};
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
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let (project, text) = (shared.open()?, sql_text(args.statement)?);
    let mut options = shared.options();
    let progress = Progress::follow(&mut options, 1);
    let result = project.sql(&text, &options).await?;
    rows::print(result, if shared.json { Format::Json } else { args.format }, progress).await?;
    Ok(Exit::Done)
}
