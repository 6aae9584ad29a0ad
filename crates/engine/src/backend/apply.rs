//! Writes a stage's rows, or its change, into a transaction.

use atoll_exec::{BatchStreams, Context, RowBuffer};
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
/// A change that does not fit in memory is taken in parts. No row has both signs, so no part undoes
/// another.
pub(crate) async fn apply(
    context: &Context,
    table: &Snapshot,
    change: BatchStreams,
) -> Result<Option<PendingWrite>> {
    let (all, threads) = (change.columns.clone(), context.resources.threads);
    let Some((weight, columns)) = all.split_last() else {
        return Err(Error::Internal("a change has no weight".into()));
    };
    let (mut transaction, mut positions, mut inserted) =
        (Transaction::update(table)?, RoaringTreemap::new(), 0);
    let (mut rest, mut whole) = (change, None);
    for part in 0.. {
        let rows = rest.take_up_to(context.resources.max_held_bytes).await?;
        let removed = rows
            .streams(threads)
            .filter(&[weight.scalar().compare(Op::Lt, Scalar::bigint(0))])?
            .collect()
            .await?;
        if !locate(context, table, removed, &mut positions).await? {
            return Ok(None);
        }
        inserted +=
            append(context, &mut transaction, rows.streams(threads).repeat(weight, columns)?)
                .await?;
        if rest.is_empty() {
            whole = (part == 0).then_some(rows);
            break;
        }
    }
    transaction.delete(positions.iter().collect(), context.metrics.clone()).await?;
    Ok(Some(PendingWrite { transaction, inserted, deleted: positions.len(), change: whole }))
}
