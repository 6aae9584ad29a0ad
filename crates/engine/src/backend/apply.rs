//! Writes a stage's rows, or its change, into a transaction.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Int64Type, UInt64Type};
use arrow::row::{RowConverter, SortField};
use atoll_exec::{BatchStreams, Context, FileScan, RowBuffer, RuntimeFilter, batch_of};
use atoll_ir::{Column, Equality, Op, Scalar, passed};
use atoll_lake::{Layout, Snapshot, Transaction};
use atoll_scalar::{comparable, holds_float, schema_of};
use datafusion_common::hash_utils::RandomState;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;

use crate::{Error, Result};

/// A result smaller than this goes into one file.
pub(crate) const SMALL_BYTES: usize = 4 << 20;

/// So many columns of the rows to delete are enough to find them by.
const LOOKUP_COLUMNS: usize = 4;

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
        if !locate(context, table, &removed, &mut positions).await? {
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

/// Adds to `positions` as many copies of each row as its weight removes. Returns whether the table
/// has them all.
async fn locate(
    context: &Context,
    table: &Snapshot,
    removed: &RowBuffer,
    positions: &mut RoaringTreemap,
) -> Result<bool> {
    let missing = locate_by(std::convert::identity, context, table, removed, positions).await?;
    // Spark writes every NaN alike, and -0.0 as 0.0 once it has been a key. Only a row that has no
    // exact copy is looked for in that way, so that the one zero never goes in place of the other.
    let has_floats = removed.columns.iter().any(|column| holds_float(column.data_type()));
    Ok(missing.is_empty()
        || has_floats
            && locate_by(comparable, context, table, &missing, positions).await?.is_empty())
}

/// Two values are the same if their `form` has the same bits. Returns what is left to remove, in
/// that form.
async fn locate_by(
    form: fn(Scalar) -> Scalar,
    context: &Context,
    table: &Snapshot,
    removed: &RowBuffer,
    positions: &mut RoaringTreemap,
) -> Result<RowBuffer> {
    let mut missing = RowBuffer { columns: removed.columns.clone(), batches: Vec::new() };
    let Some((_, columns)) = removed.columns.split_last().filter(|_| !removed.is_empty()) else {
        return Ok(missing);
    };
    let converter = RowConverter::new(
        columns.iter().map(|column| SortField::new(column.data_type().clone())).collect(),
    )?;
    // Each row as bytes, with the number in the last column.
    let encode = |batch: RecordBatch| {
        converter
            .convert_columns(&batch.columns()[..columns.len()])
            .map(|rows| (rows, batch.column(columns.len()).clone()))
    };
    let normalised = |streams: BatchStreams| {
        let last = streams.columns[columns.len()..].to_vec();
        streams.project(
            columns
                .iter()
                .map(|column| (column.fresh_copy(), form(column.scalar())))
                .chain(passed(&last)),
        )
    };

    let to_remove: Vec<_> = normalised(removed.streams(1))?
        .collect()
        .await?
        .batches
        .into_iter()
        .map(encode)
        .try_collect()?;
    let mut copies: HashMap<&[u8], i64, RandomState> =
        HashMap::with_capacity_and_hasher(removed.len(), RandomState::default());
    for (rows, weights) in &to_remove {
        for (row, weight) in rows.iter().zip(weights.as_primitive::<Int64Type>().values()) {
            *copies.entry(row.data()).or_default() -= weight;
        }
    }

    let named = named_as_in(table, columns);
    let (files, keys) = (table.files(), lookup_keys(removed, &named, table)?);
    let position = Column::new("position", DataType::UInt64);
    let scan = FileScan { files: &files, columns: &named, conditions: &[], filters: &keys };
    let candidates =
        normalised(scan.start("the rows to delete", columns, Some(&position), context).await?)?;
    let candidates = candidates.gather(context.resources.max_held_bytes).await?.streams(1);

    let mut batches = stream::select_all(candidates.streams);
    while let Some(batch) = batches.try_next().await? {
        let (rows, places) = encode(batch)?;
        for (row, place) in rows.iter().zip(places.as_primitive::<UInt64Type>().values()) {
            if let Some(left) = copies.get_mut(row.data()).filter(|left| **left > 0) {
                *left -= i64::from(positions.insert(*place));
            }
        }
    }
    copies.retain(|_, left| *left > 0);
    if !copies.is_empty() {
        let parser = converter.parser();
        let mut arrays = converter.convert_rows(copies.keys().map(|row| parser.parse(row)))?;
        arrays.push(Arc::new(Int64Array::from_iter_values(copies.values().map(|left| -left))));
        missing.batches.push(batch_of(&schema_of(&missing.columns), arrays, copies.len())?);
    }
    Ok(missing)
}

/// The columns of a plan that yields a table's rows, with the names that they have there.
pub(crate) fn named_as_in(table: &Snapshot, columns: &[Column]) -> Vec<(Column, String)> {
    columns
        .iter()
        .cloned()
        .zip(table.schema().fields().iter().map(|field| field.name().clone()))
        .collect()
}

/// Sorts first the columns that are likeliest to prune: those of the layout, then integers and
/// times, then strings.
pub(crate) fn pruning_rank((column, name): &(Column, String), layout: &Layout) -> impl Ord + use<> {
    let data_type = column.data_type();
    let in_layout = layout.partition_by.contains(name) || layout.cluster_by.contains(name);
    (!in_layout, !(data_type.is_integer() || data_type.is_temporal()), !data_type.is_string())
}

/// The removed rows' values in a few columns.
fn lookup_keys(
    removed: &RowBuffer,
    columns: &[(Column, String)],
    table: &Snapshot,
) -> Result<Vec<RuntimeFilter>> {
    let (layout, flat) =
        (table.layout(), columns.iter().filter(|(column, _)| !column.data_type().is_nested()));
    let chosen = flat.sorted_by_key(|column| pruning_rank(column, &layout)).take(LOOKUP_COLUMNS);
    let same = |(column, _): &(Column, String)| Equality {
        left: column.scalar(),
        right: column.scalar(),
        null_safe: true,
    };
    Ok(chosen
        .filter_map(|column| RuntimeFilter::by(removed, &same(column)).transpose())
        .try_collect()?)
}
