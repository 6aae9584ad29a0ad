//! Recomputes a stage, and writes either the difference from its old rows or all of its new ones.

use std::collections::HashMap;
use std::time::Instant;

use arrow::datatypes::DataType;
use atoll_ir::Column;
use atoll_lake::{Snapshot, Transaction};

use crate::Result;
use crate::apply::{Written, append, apply};
use crate::cost::{Experience, Work};
use crate::exec::flow::{Gathered, Rows};
use crate::exec::{Context, FileScan};
use crate::stored::Stored;

/// A recompute of a table up to this size writes just the difference, even if no model is known to read it.
const ALWAYS_COMPARED_ROWS: u64 = 20_000;

/// The largest table whose dependants gain more from a small change than finding it costs.
pub(crate) const MOST_COMPARED_ROWS: u64 = 5_000_000;

pub(crate) async fn recompute(
    stored: &Stored<'_>,
    context: &Context,
    has_dependants: bool,
    experience: &mut Experience,
) -> Result<Written> {
    let start = Instant::now();
    let old_rows = stored.table.as_ref().map_or(0, |table| table.files().rows());
    let most = if stored.is_visible && has_dependants { MOST_COMPARED_ROWS } else { ALWAYS_COMPARED_ROWS };
    let written = write(stored, context, old_rows, old_rows <= most).await?;
    let work =
        Work::of(stored, context, (old_rows + written.inserted).saturating_sub(written.deleted), &HashMap::new());
    tracing::debug!(stage = stored.stage.index, elapsed = ?start.elapsed(), ?work, "recomputed");
    experience.learn(&work, true, start.elapsed().as_secs_f64());
    Ok(written)
}

async fn write(stored: &Stored<'_>, context: &Context, old_rows: u64, compares: bool) -> Result<Written> {
    let mut rows = context.run(&stored.stage.rows()).await?;
    if let Some(table) = stored.table.as_ref().filter(|_| compares && stored.record.is_some() && !stored.is_edited())
        && table.schema().fields() == stored.definition.schema.fields()
    {
        let new = rows.gather(context.machine.hold).await?;
        if let Some(new) = new.held() {
            match write_difference(&stored.stage.columns, context, table, new).await {
                Ok(Some(written)) => return Ok(written),
                // If the old rows cannot be read, replacing them mends the table.
                outcome => tracing::debug!(error = ?outcome.err(), "not compared"),
            }
        }
        rows = new.flow(context.machine.threads);
    }
    let mut transaction = Transaction::replace(&stored.location, stored.table.as_ref(), stored.definition.clone())?;
    let inserted = append(context, &mut transaction, rows).await?;
    Ok(Written { transaction, inserted, deleted: old_rows, change: None })
}

pub(crate) async fn write_difference(
    columns: &[(Column, String)],
    context: &Context,
    table: &Snapshot,
    new: &Rows,
) -> Result<Option<Written>> {
    let (machine, files) = (&context.machine, table.files());
    let scan = FileScan { files: &files, columns, conditions: &[], wanted: &[] };
    let old = scan.start(&new.columns, None, machine.threads, &context.metrics).await?.gather(machine.hold).await?;
    let change = machine.difference(old, Gathered::Held(new.clone()), &Column::new("_weight", DataType::Int64)).await?;
    apply(context, table, change).await
}
