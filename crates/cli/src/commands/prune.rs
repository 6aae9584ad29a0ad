//! `atoll prune`

use serde_json::json;

use crate::args::Shared;
use crate::exit::{Exit, Result};
use crate::output::{self, Table, units};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Drop the tables, with all their files, rather than list them
    #[arg(long)]
    drop: bool,
}

pub(super) async fn run(args: Args, shared: &Shared) -> Result {
    let leftovers = shared.open()?.leftovers().await?;
    let (mut table, mut entries) =
        (Table::new(["table", "kind", "size", ""]).numeric([2]), Vec::new());
    for leftover in &leftovers {
        let dropped = args.drop && leftover.drop_table().await?;
        let kind = if leftover.streaming { "streaming table" } else { "materialized view" };
        let kept =
            leftover.kept_because.as_ref().map(|why| format!("kept: {why}")).unwrap_or_default();
        table.row([
            leftover.name.as_str(),
            kind,
            &units::bytes(leftover.bytes),
            if dropped { "dropped" } else { &kept },
        ]);
        let mut entry = json!(leftover);
        entry["dropped"] = dropped.into();
        entries.push(entry);
    }
    match leftovers.is_empty() {
        _ if shared.json => output::json(&json!({ "tables": entries }))?,
        true => output::line("Every table that Atoll has built here has a model.")?,
        false => output::line(table)?,
    }
    if !args.drop && leftovers.iter().any(|leftover| leftover.kept_because.is_none()) {
        output::note(
            "\nNothing was dropped. `atoll prune --drop` drops these, and cannot be undone.",
        );
    }
    Ok(Exit::Done)
}
