//! Writes a stage's rows, or its change, into a transaction.

use atoll_exec::{BatchStreams, Context, Gathered, RowBuffer};
use atoll_ir::{Op, Scalar};
use atoll_lake::{Snapshot, Transaction};
use futures::{StreamExt, TryStreamExt};
use roaring::RoaringTreemap;

use super::locate::locate;
use crate::{Error, Result};

/// A result smaller than this goes into one file.
pub(crate) const SMALL_BYTES: usize = 4 << 20;

/// What is ready to be committed.
pub(crate) struct PendingWrite {
    pub(crate) transaction: Transaction,
    pub(crate) inserted: u64,
    pub(crate) deleted: u64,
    /// The whole change, if it is in memory.
    pub(crate) change: Option<RowBuffer>,
}

/// Adds rows, streaming them from all cores unless they are few.
pub(crate) async fn append(
    context: &Context,
    transaction: &mut Transaction,
    rows: BatchStreams,
) -> Result<u64> {
    let rows = rows.gather(SMALL_BYTES).await?.streams(1).at_most(context.resources.threads);
    let streams = rows
        .streams
        .into_iter()
        .map(|batches| batches.map_err(|error| atoll_lake::Error::External(error.into())).boxed());
    Ok(transaction.write(streams.collect()).await?)
}

/// Applies a netted change, whose last column is the weight. None if the table lacks a row that is
/// to be removed.
///
/// Of a change that does not fit in memory, the rows that go are spilled and looked up in parts,
/// once the plan has let go of its memory. No row has both signs, so the order does not matter.
pub(crate) async fn apply(
    context: &Context,
    table: &Snapshot,
    change: BatchStreams,
) -> Result<Option<PendingWrite>> {
    let (all, threads) = (change.columns.clone(), context.resources.threads);
    let Some((weight, columns)) = all.split_last() else {
        return Err(Error::Internal("a change has no weight".into()));
    };
    let (most_bytes, goes) =
        (context.resources.max_held_bytes, weight.scalar().compare(Op::Lt, Scalar::bigint(0)));
    let (mut transaction, mut positions) = (Transaction::update(table)?, RoaringTreemap::new());
    let change = change.gather(most_bytes).await?;
    let whole = change.held().cloned();
    let mut add = async |rows: BatchStreams| {
        append(context, &mut transaction, rows.repeat(weight, columns)?).await
    };
    let (inserted, mut removed) = match change {
        Gathered::Held(rows) => {
            (add(rows.streams(threads)).await?, rows.streams(threads).filter(&[goes])?)
        }
        Gathered::Streaming(rows) => {
            let (rows, removed) = rows.setting_aside(&goes)?;
            (add(rows).await?, removed.streams()?)
        }
    };
    while !removed.is_empty() {
        if !locate(context, table, removed.take_up_to(most_bytes).await?, &mut positions).await? {
            return Ok(None);
        }
    }
    transaction.delete(positions.iter().collect(), context.metrics.clone()).await?;
    Ok(Some(PendingWrite { transaction, inserted, deleted: positions.len(), change: whole }))
}
