//! Recomputes a stage, and writes either the difference from its old rows or all of its new ones.

use std::collections::HashMap;
use std::time::Instant;

use arrow::datatypes::DataType;
use atoll_ir::Column;
use atoll_lake::{Snapshot, TableHandle, Transaction};

use crate::Result;
use crate::apply::{Written, append, apply, named_as_in};
use crate::cost::{Experience, Work};
use crate::exec::flow::{Flow, Gathered, Rows};
use crate::exec::{Context, FileScan};
use crate::stored::Stored;

/// A recompute of a table up to this size writes just the difference, even if no model is known to read it.
const ALWAYS_COMPARED_ROWS: u64 = 20_000;

/// The largest table whose dependants, or the readers of whose change feed, gain more from a small change than finding it costs.
pub(crate) const MOST_COMPARED_ROWS: u64 = 5_000_000;

pub(crate) async fn recompute(
    stored: &Stored<'_>,
    context: &Context,
    has_dependants: bool,
    experience: &mut Experience,
) -> Result<Written> {
    let start = Instant::now();
    let old_rows = stored.table.as_ref().map_or(0, |table| table.files().rows());
    let has_followers = has_dependants || stored.table.as_ref().is_some_and(Snapshot::has_feed);
    let most = if stored.is_visible && has_followers { MOST_COMPARED_ROWS } else { ALWAYS_COMPARED_ROWS };
    let is_alike = |table: &&Snapshot| {
        stored.record.is_some() && !stored.is_edited() && table.schema().fields() == stored.definition.schema.fields()
    };
    let compared = stored.table.as_ref().filter(|_| old_rows <= most).filter(is_alike);
    let rows = context.run(&stored.stage.rows()).await?;
    let emptied = || TableHandle::at(&stored.location).replace(stored.table.as_ref(), stored.definition.clone());
    let written = write(context, rows, compared, old_rows, emptied).await?;
    let work =
        Work::of(stored, context, (old_rows + written.inserted).saturating_sub(written.deleted), &HashMap::new());
    tracing::debug!(stage = stored.stage.index, elapsed = ?start.elapsed(), ?work, "recomputed");
    experience.learn(&work, true, start.elapsed().as_secs_f64());
    Ok(written)
}

/// Writes how `rows` differ from those of the table to be `compared`, if they fit in memory. Otherwise it writes them
/// all, into a transaction that is `emptied` of the `old_rows`.
pub(crate) async fn write(
    context: &Context,
    mut rows: Flow,
    compared: Option<&Snapshot>,
    old_rows: u64,
    emptied: impl FnOnce() -> atoll_lake::Result<Transaction>,
) -> Result<Written> {
    if let Some(table) = compared {
        let new = rows.gather(context.machine.hold).await?;
        if let Some(new) = new.held() {
            match write_difference(context, table, new).await {
                Ok(Some(written)) => return Ok(written),
                // If the old rows cannot be read, replacing them mends the table.
                outcome => tracing::debug!(error = ?outcome.err(), "not compared"),
            }
        }
        rows = new.flow(context.machine.threads);
    }
    let mut transaction = emptied()?;
    let inserted = append(context, &mut transaction, rows).await?;
    Ok(Written { transaction, inserted, deleted: old_rows, change: None })
}

async fn write_difference(context: &Context, table: &Snapshot, new: &Rows) -> Result<Option<Written>> {
    let (machine, files, columns) = (&context.machine, table.files(), named_as_in(table, &new.columns));
    let scan = FileScan { files: &files, columns: &columns, conditions: &[], wanted: &[] };
    let old = scan.start(&new.columns, None, machine.threads, &context.metrics).await?.gather(machine.hold).await?;
    let change = machine.difference(old, Gathered::Held(new.clone()), &Column::new("_weight", DataType::Int64)).await?;
    apply(context, table, change).await
}
