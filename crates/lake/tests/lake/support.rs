//! Tables of two integer columns, and ways to write and read them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{Int64Type, UInt64Type};
use arrow::util::display::array_value_to_string;
use atoll_lake::{
    Definition, Files, Layout, Location, Result, Scan, Snapshot, Split, TableHandle, Transaction,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use object_store::memory::InMemory;
use tempfile::TempDir;

pub(crate) type Row = (i64, i64);

pub(crate) const VECTORS: &[(&str, &str)] = &[("delta.enableDeletionVectors", "true")];

pub(crate) fn on_disk() -> (TempDir, Location) {
    let folder = TempDir::new().unwrap();
    let location = Location::parse(".", folder.path()).unwrap();
    (folder, location)
}

pub(crate) fn in_memory() -> Location {
    Location::with_store(Arc::new(InMemory::new()), "memory://store/t".parse().unwrap())
}

pub(crate) fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

pub(crate) fn batch_of<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

pub(crate) fn longs(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub(crate) fn batch(rows: &[Row]) -> RecordBatch {
    batch_of([
        ("k", longs(rows.iter().map(|row| row.0))),
        ("v", longs(rows.iter().map(|row| row.1))),
    ])
}

pub(crate) fn streams(batch: RecordBatch) -> Vec<BoxStream<'static, Result<RecordBatch>>> {
    vec![stream::iter([Ok(batch)]).boxed()]
}

pub(crate) fn definition(
    batch: &RecordBatch,
    layout: Layout,
    properties: &[(&str, &str)],
) -> Definition {
    let properties = properties.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    Definition { schema: batch.schema(), layout, properties }
}

pub(crate) async fn commit(transaction: Transaction) -> Result<Snapshot> {
    transaction.commit("WRITE", BTreeMap::new()).await
}

pub(crate) async fn create_with(
    location: &Location,
    batch: RecordBatch,
    layout: Layout,
    properties: &[(&str, &str)],
) -> Result<Snapshot> {
    let mut transaction =
        TableHandle::at(location).replace(None, definition(&batch, layout, properties))?;
    transaction.write(streams(batch)).await?;
    commit(transaction).await
}

pub(crate) async fn create(
    location: &Location,
    rows: &[Row],
    properties: &[(&str, &str)],
) -> Snapshot {
    create_with(location, batch(rows), Layout::default(), properties).await.unwrap()
}

/// A transaction that deletes the rows that are `doomed`, and adds `added`.
pub(crate) async fn edit(
    table: &Snapshot,
    doomed: impl Fn(Row) -> bool,
    added: &[Row],
) -> Result<Transaction> {
    edit_in(Transaction::update(table)?, table, doomed, added).await
}

pub(crate) async fn edit_in(
    mut transaction: Transaction,
    table: &Snapshot,
    doomed: impl Fn(Row) -> bool,
    added: &[Row],
) -> Result<Transaction> {
    let mut positions = Vec::new();
    for batch in read(
        &table.files(),
        Scan { columns: names(&["k", "v"]), positions: true, ..Scan::default() },
    )
    .await?
    {
        let all = batch.column(2).as_primitive::<UInt64Type>().values().iter();
        positions.extend(
            all.zip(rows_of(&batch)).filter(|(_, row)| doomed(*row)).map(|(position, _)| *position),
        );
    }
    transaction.delete(positions, Arc::default()).await?;
    transaction.write(streams(batch(added))).await?;
    Ok(transaction)
}

pub(crate) async fn change(
    table: &Snapshot,
    doomed: impl Fn(Row) -> bool,
    added: &[Row],
) -> Snapshot {
    commit(edit(table, doomed, added).await.unwrap()).await.unwrap()
}

pub(crate) async fn append(table: &Snapshot, rows: &[Row]) -> Snapshot {
    let mut transaction = Transaction::update(table).unwrap();
    transaction.write(streams(batch(rows))).await.unwrap();
    commit(transaction).await.unwrap()
}

pub(crate) async fn open(location: &Location) -> Snapshot {
    TableHandle::at(location).open().await.unwrap().unwrap()
}

pub(crate) async fn read(files: &Files, scan: Scan) -> Result<Vec<RecordBatch>> {
    stream::iter(files.scan(scan).await?).flat_map(Split::read).try_collect().await
}

pub(crate) fn rows_of(batch: &RecordBatch) -> Vec<Row> {
    let column = |index: usize| batch.column(index).as_primitive::<Int64Type>().values().to_vec();
    column(0).into_iter().zip(column(1)).collect()
}

/// Sorted.
pub(crate) async fn rows(files: &Files) -> Vec<Row> {
    let batches =
        read(files, Scan { columns: names(&["k", "v"]), ..Scan::default() }).await.unwrap();
    batches.iter().flat_map(rows_of).sorted().collect()
}

/// Each row as its values with bars between them, sorted.
pub(crate) fn texts(batches: &[RecordBatch]) -> Vec<String> {
    let cell = |array: &ArrayRef, row| {
        if array.is_null(row) { "NULL".into() } else { array_value_to_string(array, row).unwrap() }
    };
    let line =
        |batch: &RecordBatch, row| batch.columns().iter().map(|array| cell(array, row)).join("|");
    batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(|row| line(batch, row)))
        .sorted()
        .collect()
}

pub(crate) async fn read_texts(files: &Files, columns: &[&str]) -> Vec<String> {
    texts(&read(files, Scan { columns: names(columns), ..Scan::default() }).await.unwrap())
}

/// The names in a folder that end in `suffix`.
pub(crate) fn files_in(folder: &Path, suffix: &str) -> Vec<String> {
    let names = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(suffix)).sorted().collect()
}
