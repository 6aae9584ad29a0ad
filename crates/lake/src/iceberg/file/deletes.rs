//! Delete files: which apply to a data file, and which of its rows they delete.
//!
//! Every kind comes down to a set of row numbers, so that scans and changes need know of no other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int64Type, UInt64Type};
use arrow::row::{RowConverter, SortField};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::File;
use crate::bounds::ColumnBounds;
use crate::column::{Column, Columns};
use crate::delta::vector;
use crate::files::Part;
use crate::iceberg::Source;
use crate::iceberg::manifest::{Content, Deletes, Entry};
use crate::storage::CONCURRENT_REQUESTS;
use crate::{Error, Files, KeySet, Predicate, Result, Scan, Split};

/// The reserved field ids of a position delete file's columns.
const FILE_PATH_ID: i32 = 2_147_483_546;
const POSITION_ID: i32 = 2_147_483_545;

/// A snapshot's data files, each with the deletes that apply to it.
pub(in crate::iceberg) fn assign(source: &Arc<Source>, entries: &[Arc<Entry>]) -> Vec<Arc<File>> {
    let (mut by_path, mut by_partition, mut global) =
        (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new(), Vec::new());
    for delete in entries.iter().filter(|entry| !matches!(entry.content, Content::Data)) {
        let is_unpartitioned = source
            .metadata
            .partition_fields(delete.spec_id)
            .iter()
            .all(|field| field.transform == "void");
        match (&delete.content, &delete.target, delete.bounds(FILE_PATH_ID)) {
            (Content::Equality(_), ..) if is_unpartitioned => global.push(delete),
            (_, Some(target), _) => by_path.entry(target.as_bytes()).or_default().push(delete),
            (_, _, [Some(first), Some(last)]) if first == last => {
                by_path.entry(&first[..]).or_default().push(delete)
            }
            _ => by_partition.entry((delete.spec_id, &delete.partition)).or_default().push(delete),
        }
    }
    let with_deletes = |data: &Arc<Entry>| {
        let candidates = [
            by_path.get(data.path.as_bytes()),
            by_partition.get(&(data.spec_id, &data.partition)),
            Some(&global),
        ];
        let candidates = candidates.into_iter().flatten().flatten();
        let mut deletes = candidates
            .filter(|delete| may_apply(source, delete, data))
            .map(|&delete| delete.clone())
            .collect_vec();
        // A vector holds all the position deletes that came before it.
        if deletes.iter().any(|delete| matches!(delete.content, Content::Vector(..))) {
            deletes.retain(|delete| !matches!(delete.content, Content::Positions));
        }
        File::new(source, data, deletes)
    };
    let data = entries.iter().filter(|entry| matches!(entry.content, Content::Data));
    data.sorted_by_key(|entry| (entry.sequence, &entry.path)).map(with_deletes).collect()
}

fn may_apply(source: &Source, delete: &Entry, data: &Entry) -> bool {
    let Content::Equality(ids) = &delete.content else {
        let ([first, last], path) = (delete.bounds(FILE_PATH_ID), data.path.as_bytes());
        let in_bounds = first.is_none_or(|first| first[..] <= *path)
            && last.is_none_or(|last| *path <= last[..]);
        return data.sequence <= delete.sequence && in_bounds;
    };
    let may_be_equal = |id: &i32| match source.columns_by_id.get(id).map(|column| &column.data_type)
    {
        Some(data_type) if !data_type.is_floating() => {
            overlap(&delete.column_bounds(*id, data_type), &data.column_bounds(*id, data_type))
        }
        _ => true,
    };
    data.sequence < delete.sequence && ids.iter().all(may_be_equal)
}

fn overlap(a: &ColumnBounds, b: &ColumnBounds) -> bool {
    let is_below = |a: &ColumnBounds, b: &ColumnBounds| {
        a.max.as_ref().zip(b.min.as_ref()).is_some_and(|(max, min)| max < min)
    };
    (a.may_have_nulls && b.may_have_nulls)
        || (a.may_have_values && b.may_have_values && !is_below(a, b) && !is_below(b, a))
}

/// The numbers of a file's deleted rows.
pub(super) async fn rows(file: &File) -> Result<RoaringTreemap> {
    let loads = file
        .deletes
        .iter()
        .map(|delete| delete.deletes.get_or_try_init(|| load(&file.source, delete)));
    let loaded: Vec<&Deletes> =
        stream::iter(loads.collect_vec()).buffered(CONCURRENT_REQUESTS).try_collect().await?;

    let mut deleted = RoaringTreemap::new();
    let mut by_columns = HashMap::<&[i32], Vec<_>>::new();
    for (delete, content) in file.deletes.iter().zip(loaded) {
        match (content, &delete.content) {
            (Deletes::Positions(by_path), _) => {
                by_path.get(&file.entry.path).into_iter().for_each(|rows| deleted |= rows)
            }
            (Deletes::Keys(keys, first), Content::Equality(ids)) => {
                by_columns.entry(ids).or_default().push((keys, first))
            }
            (Deletes::Keys(..), _) => unreachable!("only equality deletes load as keys"),
        }
    }
    for (ids, sets) in by_columns {
        let columns = key_columns(&file.source, ids)?;
        let converter = converter(&columns)?;
        let any_key = |(_, first): &(_, &Arc<KeySet>)| Predicate::Keys {
            column: columns[0].name.clone(),
            keys: Arc::clone(first),
        };
        let predicate = Predicate::Or(sets.iter().map(any_key).collect());
        let keys: HashSet<&[u8], ahash::RandomState> =
            sets.iter().flat_map(|(keys, _)| keys.iter().map(|key| &**key)).collect();
        let mut batches = read(&file.source, &file.entry, columns, predicate).await?;
        while let Some(batch) = batches.try_next().await? {
            // The file is alone in its scan, so a position is a row number.
            let numbers = batch.column(ids.len()).as_primitive::<UInt64Type>().values();
            let rows = converter.convert_columns(&batch.columns()[..ids.len()])?;
            deleted.extend(
                rows.iter()
                    .zip(numbers)
                    .filter(|(row, _)| keys.contains(row.data()))
                    .map(|(_, &number)| number),
            );
        }
    }
    Ok(deleted)
}

async fn load(source: &Arc<Source>, delete: &Arc<Entry>) -> Result<Deletes> {
    let damaged = |reason| Error::corrupt(&delete.file.location, reason);
    match &delete.content {
        &Content::Vector(offset, length) => {
            let rows = vector::read_framed(&delete.file.location, offset, length).await?;
            let target = delete
                .target
                .clone()
                .ok_or_else(|| damaged("a deletion vector names no data file"))?;
            Ok(Deletes::Positions(HashMap::from([(target, rows)])))
        }
        Content::Equality(ids) => {
            let columns = key_columns(source, ids)?;
            let (converter, first_type) = (converter(&columns)?, columns[0].data_type.clone());
            let (mut keys, mut first) = (HashSet::default(), Vec::<ArrayRef>::new());
            let mut batches = read(source, delete, columns, Predicate::default()).await?;
            while let Some(batch) = batches.try_next().await? {
                keys.extend(
                    converter
                        .convert_columns(&batch.columns()[..ids.len()])?
                        .iter()
                        .map(|row| row.data().into()),
                );
                first.push(batch.column(0).clone());
            }
            Ok(Deletes::Keys(keys, Arc::new(KeySet::new(&first, &first_type, true)?)))
        }
        Content::Positions | Content::Data => {
            let columns = vec![
                Column { id: Some(FILE_PATH_ID), ..Column::new("file_path", DataType::Utf8View) },
                Column { id: Some(POSITION_ID), ..Column::new("pos", DataType::Int64) },
            ];
            let mut by_path = HashMap::<String, RoaringTreemap>::new();
            let mut batches = read(source, delete, columns, Predicate::default()).await?;
            while let Some(batch) = batches.try_next().await? {
                if batch.columns().iter().any(|column| column.null_count() > 0) {
                    return Err(damaged("a position delete has no path or no position"));
                }
                let numbers = batch.column(1).as_primitive::<Int64Type>().values();
                let pairs = batch
                    .column(0)
                    .as_string_view()
                    .iter()
                    .flatten()
                    .zip(numbers)
                    .chunk_by(|(path, _)| *path);
                for (path, run) in &pairs {
                    by_path
                        .entry(path.to_owned())
                        .or_default()
                        .extend(run.map(|(_, &number)| number as u64));
                }
            }
            Ok(Deletes::Positions(by_path))
        }
    }
}

/// A key's columns may have been dropped since, and their names given to others, so here they are
/// named by id.
fn key_columns(source: &Source, ids: &[i32]) -> Result<Vec<Column>> {
    let column =
        |id: &i32| Some(Column { name: id.to_string(), ..source.columns_by_id.get(id)?.clone() });
    let columns: Option<Vec<Column>> = ids.iter().map(column).collect();
    (columns.filter(|columns| !columns.is_empty()))
        .ok_or_else(|| Error::unsupported(&source.location, "equality deletes on a nested field"))
}

fn converter(columns: &[Column]) -> Result<RowConverter> {
    Ok(RowConverter::new(
        columns.iter().map(|column| SortField::new(column.data_type.clone())).collect(),
    )?)
}

/// Some columns of a file, with no deletes applied, and then each row's number.
async fn read(
    source: &Arc<Source>,
    entry: &Arc<Entry>,
    columns: Vec<Column>,
    predicate: Predicate,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let names = columns.iter().map(|column| column.name.clone()).collect();
    let files =
        Files::new(Columns::new(columns), [Part::whole(File::new(source, entry, Vec::new()))]);
    let splits =
        files.scan(Scan { columns: names, predicate, positions: true, ..Scan::default() }).await?;
    Ok(stream::iter(splits).flat_map(Split::read).boxed())
}
