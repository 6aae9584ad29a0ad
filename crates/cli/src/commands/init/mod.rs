//! `atoll init`

use std::path::PathBuf;

use crate::args::Shared;
use crate::exit::{Exit, Result};
use crate::{output, scaffold};

const FILES: [(&str, &str); 4] = [
    ("atoll.toml", include_str!("atoll.toml")),
    ("landing/orders/first.csv", include_str!("first.csv")),
    ("models/orders.sql", include_str!("orders.sql")),
    ("models/revenue.sql", include_str!("revenue.sql")),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder [default: .]
    dir: Option<PathBuf>,
}

pub(super) fn run(args: Args, shared: &Shared) -> Result {
    let folder = args.dir.unwrap_or_else(|| shared.root());
    scaffold::write(&folder, &FILES)?;
    let ignored = folder.join(".gitignore");
    if !ignored.exists() {
        scaffold::write_file(&ignored, "/lake\n")?;
    }
    let paths = FILES.map(|(path, _)| path);
    match shared.json {
        true => output::json(
            &serde_json::json!({ "project": folder.display().to_string(), "files": paths }),
        )?,
        false => output::line(format_args!(
            "Made {}:\n  {}\nRun `atoll refresh` there.",
            folder.display(),
            paths.join("\n  ")
        ))?,
    }
    Ok(Exit::Done)
}
