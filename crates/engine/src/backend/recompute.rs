//! Recomputes a stage, and writes either the difference from its old rows or all of its new ones.

use std::collections::HashMap;
use std::time::Instant;

use arrow::datatypes::DataType;
use atoll_exec::{BatchStreams, Context, FileScan, RowBuffer};
use atoll_ir::Column;
use atoll_lake::{Snapshot, Transaction};

use crate::Result;
use crate::backend::apply::{PendingWrite, append, apply};
use crate::backend::locate::named_as_in;
use crate::cost::{CostCalibration, CostEstimate};
use crate::state::stage_table::StageTable;

/// A recompute of a table up to this size writes just the difference, even if no model is known to
/// read it.
const ALWAYS_COMPARED_ROWS: u64 = 20_000;

/// The largest table whose dependants, or the readers of whose change feed, gain more from a small
/// change than finding it costs.
pub(crate) const MOST_COMPARED_ROWS: u64 = 5_000_000;

pub(crate) async fn recompute(
    stored: &StageTable<'_>,
    context: &Context,
    has_dependants: bool,
    calibration: &mut CostCalibration,
) -> Result<PendingWrite> {
    let start = Instant::now();
    let old_rows = stored.table.as_ref().map_or(0, |table| table.files().rows());
    let has_followers = has_dependants || stored.table.as_ref().is_some_and(Snapshot::has_feed);
    let most =
        if stored.is_visible && has_followers { MOST_COMPARED_ROWS } else { ALWAYS_COMPARED_ROWS };
    let is_alike = |table: &&Snapshot| {
        stored.record.is_some()
            && !stored.is_edited()
            && table.schema().fields() == stored.definition.schema.fields()
    };
    let compared = stored.table.as_ref().filter(|_| old_rows <= most).filter(is_alike);
    let rows = context.run(&stored.stage.rows()).await?;
    let emptied = || stored.emptied();
    let written = write(context, rows, compared, old_rows, emptied).await?;
    let new_rows = (old_rows + written.inserted).saturating_sub(written.deleted);
    let estimate = CostEstimate::of(stored.stage, context, new_rows, &HashMap::new());
    tracing::debug!(stage = stored.stage.index, elapsed = ?start.elapsed(), ?estimate, "recomputed");
    calibration.record_full(&estimate, start.elapsed());
    Ok(written)
}

/// Writes how `rows` differ from those of the table to be `compared`, if they fit in memory.
/// Otherwise it writes them all, into a transaction that is `emptied` of the `old_rows`.
pub(crate) async fn write(
    context: &Context,
    mut rows: BatchStreams,
    compared: Option<&Snapshot>,
    old_rows: u64,
    emptied: impl FnOnce() -> atoll_lake::Result<Transaction>,
) -> Result<PendingWrite> {
    if let Some(table) = compared {
        let new = rows.gather(context.resources.max_held_bytes).await?;
        if let Some(new) = new.held() {
            match write_difference(context, table, new).await {
                Ok(Some(written)) => return Ok(written),
                // If the old rows cannot be read, replacing them mends the table.
                outcome => tracing::debug!(error = ?outcome.err(), "not compared"),
            }
        }
        rows = new.streams(context.resources.threads);
    }
    let mut transaction = emptied()?;
    let inserted = append(context, &mut transaction, rows).await?;
    Ok(PendingWrite { transaction, inserted, deleted: old_rows, change: None })
}

async fn write_difference(
    context: &Context,
    table: &Snapshot,
    new: &RowBuffer,
) -> Result<Option<PendingWrite>> {
    let (resources, files, columns) =
        (&context.resources, table.files(), named_as_in(table, &new.columns));
    let scan = FileScan { files: &files, columns: &columns, conditions: &[], filters: &[] };
    let old = scan.start("its old rows", &new.columns, None, context).await?;
    let weight = Column::new("_weight", DataType::Int64);
    let change = resources.difference(old, new.streams(resources.threads), &weight).await?;
    apply(context, table, change).await
}
