//! Finds where the rows that a change removes lie in their table.

use std::convert::identity;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, UInt64Type};
use atoll_exec::{BatchStreams, Context, FileScan, OwnRows, RowBuffer, RuntimeFilter, Weights};
use atoll_ir::{Column, Equality, Scalar, passed};
use atoll_lake::{Layout, Snapshot};
use atoll_scalar::{comparable, holds_float};
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;

use crate::Result;

/// So many columns of the rows to delete are enough to find them by.
const LOOKUP_COLUMNS: usize = 4;

/// Two values are the same if this has the same bits for both.
type Form = fn(Scalar) -> Scalar;

/// Adds to `positions` as many copies of each row as its weight, the last column, removes. Returns
/// whether the table has them all.
pub(crate) async fn locate(
    context: &Context,
    table: &Snapshot,
    removed: RowBuffer,
    positions: &mut RoaringTreemap,
) -> Result<bool> {
    let columns = removed.columns[..removed.columns.len() - 1].to_vec();
    let position = Column::new("position", DataType::UInt64);
    let mut missing = removed;

    let batches = context.own_rows.as_ref().map(OwnRows::take).unwrap_or_default();
    if !missing.is_empty() && !batches.is_empty() {
        let read = RowBuffer {
            columns: [&columns[..], std::slice::from_ref(&position)].concat(),
            batches,
        };
        missing = find_among(read.streams(1), identity, &missing, positions).await?;
    }

    // Spark writes every NaN alike, and -0.0 as 0.0 once it has been a key. Only a row that has no
    // exact copy is looked for in that way, so that the one zero never goes in place of the other.
    let has_floats = columns.iter().any(|column| holds_float(column.data_type()));
    let forms = [identity as Form].into_iter().chain(has_floats.then_some(comparable as Form));
    let (named, files) = (named_as_in(table, &columns), table.files());
    for form in forms {
        if missing.is_empty() {
            break;
        }
        let keys = lookup_keys(&missing, &named, table)?;
        let scan = FileScan { files: &files, columns: &named, conditions: &[], filters: &keys };
        let candidates =
            scan.start("the rows to delete", &columns, Some(&position), context).await?;
        let candidates = candidates.gather(context.resources.max_held_bytes).await?.streams(1);
        missing = find_among(candidates, form, &missing, positions).await?;
    }
    Ok(missing.is_empty())
}

/// The last column of the `candidates` is their position. Returns what is left to remove, in this
/// `form`.
async fn find_among(
    candidates: BatchStreams,
    form: Form,
    removed: &RowBuffer,
    positions: &mut RoaringTreemap,
) -> Result<RowBuffer> {
    let width = removed.columns.len() - 1;
    let normalised = |streams: BatchStreams| {
        let (values, last) = streams.columns.split_at(width);
        let values = values.iter().map(|column| (column.fresh_copy(), form(column.scalar())));
        let items = values.chain(passed(last)).collect_vec();
        streams.project(items)
    };
    let mut weights = Weights::of(&normalised(removed.streams(1))?.collect().await?, width)?;

    let mut batches = stream::select_all(normalised(candidates)?.streams);
    while let Some(batch) = batches.try_next().await? {
        let places = batch.column(width).as_primitive::<UInt64Type>();
        weights.find(&batch.columns()[..width], |row, weight| {
            *weight += i64::from(*weight < 0 && positions.insert(places.value(row)));
        })?;
    }
    Ok(RowBuffer { columns: removed.columns.clone(), ..weights.into_rows()? })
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
    let (layout, flat) = (
        table.layout(),
        columns.iter().filter(|(column, _)| !atoll_types::has_parts(column.data_type())),
    );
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
