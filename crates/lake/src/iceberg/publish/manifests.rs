//! A snapshot's files: one manifest for all its data files, one for all their deletion vectors, and
//! the list that names the two.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::DataType;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;
use serde_json::{Value as Json, json};

use super::layout::{entry_schema, list_schema};
use super::puffin::Puffin;
use super::schema::Shape;
use crate::bounds::Value;
use crate::delta::DeltaSnapshot;
use crate::delta::file::File;
use crate::files::DataFile;
use crate::iceberg::avro::{self, Datum};
use crate::iceberg::manifest::{Content, Entry};
use crate::storage::CONCURRENT_REQUESTS;
use crate::{Error, Location, Result};

const MANIFEST: &str = "-files.avro";
const DELETES: &str = "-deletes.avro";
const VECTORS: &str = "-vectors.puffin";
const LIST: &str = "-list.avro";

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

struct Listed {
    status: Status,
    snapshot_id: i64,
    sequence: i64,
    rows: u64,
    bytes: u64,
    /// The manifest's record of the file.
    file: Json,
}

/// What a new snapshot is numbered with.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    pub format: u64,
    pub snapshot_id: i64,
    pub sequence: i64,
    /// From format 3 on, every row has an id.
    pub first_row_id: i64,
}

pub(super) struct Listing<'a> {
    shape: &'a Shape,
    numbers: Numbers,
    files: Vec<Listed>,
    /// The deleted rows of some of `files`, by their places there.
    vectors: Vec<(usize, Arc<RoaringTreemap>)>,
    /// The rows that the parent's vectors held.
    deleted_before: u64,
    /// Those that it has given ids to.
    pub numbered_rows: i64,
}

/// What the names of one snapshot's files share.
pub(super) fn stem(name: &str) -> Option<&str> {
    [MANIFEST, DELETES, VECTORS, LIST].iter().find_map(|ending| name.strip_suffix(ending))
}

impl<'a> Listing<'a> {
    /// `parent` are the entries of the snapshot's parent.
    pub(super) async fn new(
        table: &DeltaSnapshot,
        shape: &'a Shape,
        parent: Vec<Arc<Entry>>,
        numbers: Numbers,
    ) -> Result<Self> {
        let Numbers { format, snapshot_id, sequence, first_row_id } = numbers;
        let (data, deletes): (Vec<_>, Vec<_>) =
            parent.into_iter().partition(|entry| matches!(entry.content, Content::Data));
        let mut before: HashMap<_, _> =
            data.into_iter().map(|entry| (entry.path.clone(), entry)).collect();
        let (mut files, mut reading, mut numbered_rows) = (Vec::new(), Vec::new(), 0);
        for file in table.live_files() {
            let path = file.parquet().location.url();
            let unfit = |why| Error::Invalid(format!("Iceberg cannot list {path}: {why}"));
            let (rows, bytes) =
                (file.rows().ok_or_else(|| unfit("it has no row count"))?, file.add.size);
            if !file.deletes_id().is_empty() {
                if format < 3 {
                    return Err(unfit(
                        "it has a deletion vector, which needs 'format-version' = '3'",
                    ));
                }
                let (at, file) = (files.len(), file.clone());
                reading.push(async move { Result::<_>::Ok((at, file.deleted().await?)) });
            }
            let old = before.remove(&path);
            let mut record = data_file(&path, rows, bytes, partition(file, shape)?);
            add_statistics(&mut record, file, table, shape);
            if format >= 3 {
                let kept = old.as_ref().and_then(|old| old.first_row_id);
                record["first_row_id"] = json!(kept.unwrap_or(first_row_id + numbered_rows));
                numbered_rows += if kept.is_some() { 0 } else { rows as i64 };
            }
            let (status, snapshot_id, sequence) = match old {
                Some(old) => (Status::Existing, old.added_by.unwrap_or(snapshot_id), old.sequence),
                None => (Status::Added, snapshot_id, sequence),
            };
            files.push(Listed { status, snapshot_id, sequence, rows, bytes, file: record });
        }
        for (path, old) in before {
            let value = |(_, id, _): &(_, i64, _)| match old.partition.field(*id as i32) {
                Some(Datum::Boolean(flag)) => json!(flag),
                Some(Datum::Integer(integer)) => json!(integer),
                other => json!(other.and_then(Datum::text)),
            };
            let (rows, bytes, sequence) = (old.rows, old.file.size, old.sequence);
            let file = data_file(&path, rows, bytes, shape.partitions.iter().map(value).collect());
            files.push(Listed {
                status: Status::Deleted,
                snapshot_id,
                sequence,
                rows,
                bytes,
                file,
            });
        }
        let vectors = stream::iter(reading).buffered(CONCURRENT_REQUESTS).try_collect().await?;
        let deleted_before = deletes.iter().map(|entry| entry.rows).sum();
        Ok(Self { shape, numbers, files, vectors, deleted_before, numbered_rows })
    }

    fn deleted_rows(&self) -> u64 {
        self.vectors.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// Its vectors are all written anew, so to a reader a snapshot that has any is no plain append.
    pub(super) fn removes(&self) -> bool {
        totals(&self.files, Status::Deleted)[0] + self.deleted_rows() + self.deleted_before > 0
    }

    pub(super) fn summary(&self, only_compacts: bool) -> BTreeMap<&'static str, String> {
        let [kept, added, deleted] =
            [Status::Existing, Status::Added, Status::Deleted].map(|of| totals(&self.files, of));
        let counts = [
            (["added-data-files", "added-records", "added-files-size"], added),
            (["deleted-data-files", "deleted-records", "removed-files-size"], deleted),
            (
                ["total-data-files", "total-records", "total-files-size"],
                [0, 1, 2].map(|at| kept[at] + added[at]),
            ),
            (
                ["total-delete-files", "total-position-deletes", "total-equality-deletes"],
                [self.vectors.len() as u64, self.deleted_rows(), 0],
            ),
        ];
        let operation = match (self.removes(), only_compacts) {
            (false, _) => "append",
            (true, true) => "replace",
            (true, false) => "overwrite",
        };
        let counts = counts
            .into_iter()
            .flat_map(|(names, counts)| names.into_iter().zip(counts.map(|n| n.to_string())));
        counts.chain([("operation", operation.into())]).collect()
    }

    /// Writes its files, for the metadata file of this number, and returns the list's URL.
    pub(super) async fn write(&self, folder: &Location, number: u64) -> Result<String> {
        let named = |ending| folder.join(&format!("{number}-{}{ending}", self.numbers.snapshot_id));
        let (content, listed) = self.manifest(&named(MANIFEST), "data", &self.files)?;
        let (mut written, mut list) = (vec![(named(MANIFEST), content)], vec![listed]);
        if !self.vectors.is_empty() {
            let (puffin, entries) = self.deletes(&named(VECTORS));
            let (content, listed) = self.manifest(&named(DELETES), "deletes", &entries)?;
            written.extend([(named(VECTORS), puffin), (named(DELETES), content)]);
            list.push(listed);
        }
        let about = [("format-version", self.numbers.format.to_string())];
        written.push((named(LIST), avro::write(&list_schema(self.numbers.format), &about, list)?));
        try_join_all(
            written.into_iter().map(async |(file, content)| file.put(content.into()).await),
        )
        .await?;
        Ok(named(LIST).url())
    }

    fn deletes(&self, file: &Location) -> (Vec<u8>, Vec<Listed>) {
        let mut puffin = Puffin::new();
        let target = |at: usize| self.files[at].file["file_path"].as_str().unwrap_or_default();
        let places =
            self.vectors.iter().map(|(at, rows)| puffin.push(target(*at), rows)).collect_vec();
        let (content, Numbers { snapshot_id, sequence, .. }) = (puffin.finish(), self.numbers);
        let bytes = content.len() as u64;
        let entry =
            |((at, rows), (offset, length)): (&(usize, Arc<RoaringTreemap>), (usize, usize))| {
                let mut record = data_file(&file.url(), rows.len(), bytes, Vec::new());
                record["partition"] = self.files[*at].file["partition"].clone();
                (record["content"], record["file_format"]) = (json!(1), json!("PUFFIN"));
                record["referenced_data_file"] = json!(target(*at));
                (record["content_offset"], record["content_size_in_bytes"]) =
                    (json!(offset), json!(length));
                Listed {
                    status: Status::Added,
                    snapshot_id,
                    sequence,
                    rows: rows.len(),
                    bytes,
                    file: record,
                }
            };
        let entries = self.vectors.iter().zip(places).map(entry).collect();
        (content, entries)
    }

    /// Its content, and its record in the list.
    fn manifest(&self, file: &Location, kind: &str, files: &[Listed]) -> Result<(Vec<u8>, Json)> {
        let (Numbers { format, snapshot_id, sequence, first_row_id }, shape) =
            (self.numbers, self.shape);
        let entries = files.iter().map(|listed| {
            json!({
                "status": listed.status as i32, "snapshot_id": listed.snapshot_id, "sequence_number": listed.sequence,
                "file_sequence_number": listed.sequence, "data_file": listed.file,
            })
        });
        let about = [
            ("format-version", format.to_string()),
            ("content", kind.into()),
            ("schema-id", shape.schema["schema-id"].to_string()),
            ("schema", shape.schema.to_string()),
            ("partition-spec-id", shape.spec["spec-id"].to_string()),
            ("partition-spec", shape.spec["fields"].to_string()),
        ];
        let content = avro::write(&entry_schema(shape, format), &about, entries)?;
        let [kept, added, deleted] =
            [Status::Existing, Status::Added, Status::Deleted].map(|of| totals(files, of));
        let live = files.iter().filter(|file| file.status != Status::Deleted);
        let record = json!({
            "manifest_path": file.url(), "manifest_length": content.len(), "partition_spec_id": shape.spec["spec-id"],
            "content": i32::from(kind != "data"), "sequence_number": sequence, "added_snapshot_id": snapshot_id,
            "min_sequence_number": live.map(|file| file.sequence).min().unwrap_or(sequence),
            "added_files_count": added[0], "existing_files_count": kept[0], "deleted_files_count": deleted[0],
            "added_rows_count": added[1], "existing_rows_count": kept[1], "deleted_rows_count": deleted[1],
            "first_row_id": (kind == "data").then_some(first_row_id),
        });
        Ok((content, record))
    }
}

/// Files, rows and bytes.
fn totals(files: &[Listed], status: Status) -> [u64; 3] {
    let files = files.iter().filter(|file| file.status == status);
    files.fold([0; 3], |[files, rows, bytes], file| {
        [files + 1, rows + file.rows, bytes + file.bytes]
    })
}

fn partition(file: &File, shape: &Shape) -> Result<Vec<Json>> {
    let values = shape.partitions.iter().map(|(column, ..)| {
        Ok(match file.constant(column, false)?.and_then(|value| Value::first_of(&value)) {
            Some(Value::Integer(flag)) if column.data_type == DataType::Boolean => json!(flag != 0),
            Some(Value::Integer(integer)) => json!(integer as i64),
            Some(Value::Bytes(text)) => json!(String::from_utf8_lossy(&text)),
            Some(Value::Float(_)) | None => Json::Null,
        })
    });
    values.collect()
}

fn data_file(path: &str, rows: u64, bytes: u64, partition: Vec<Json>) -> Json {
    let partition = partition.into_iter().enumerate().map(|(at, value)| (format!("p{at}"), value));
    json!({
        "content": 0, "file_path": path, "file_format": "PARQUET", "partition": Json::Object(partition.collect()),
        "record_count": rows, "file_size_in_bytes": bytes,
        "null_value_counts": [], "lower_bounds": [], "upper_bounds": [],
        "first_row_id": null, "referenced_data_file": null, "content_offset": null, "content_size_in_bytes": null,
    })
}

/// Readers answer MIN and MAX from bounds, so only those are given that the Delta log holds
/// exactly.
fn add_statistics(record: &mut Json, file: &File, table: &DeltaSnapshot, shape: &Shape) {
    for (column, label) in table.description.columns.all.iter().zip(&shape.ids.labels) {
        let bounds = file.column_bounds(column);
        let encoded = |bound: Option<Value>| match (bound?, &column.data_type) {
            (Value::Integer(integer), DataType::Int64) => {
                Some(json!((integer as i64).to_le_bytes()))
            }
            (
                Value::Integer(integer),
                DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Date32,
            ) => Some(json!((integer as i32).to_le_bytes())),
            _ => None,
        };
        let nulls = (!bounds.may_have_nulls).then(|| json!(0));
        let known = [
            ("null_value_counts", nulls),
            ("lower_bounds", encoded(bounds.min)),
            ("upper_bounds", encoded(bounds.max)),
        ];
        for (name, value) in known {
            if let (Some(pairs), Some(value)) = (record[name].as_array_mut(), value) {
                pairs.push(json!({ "key": label.id, "value": value }));
            }
        }
    }
}
