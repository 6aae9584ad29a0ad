//! A snapshot's files: one manifest that holds them all, and the list that names it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::DataType;
use serde_json::{Value as Json, json};

use super::schema::{FIRST_PARTITION_ID, Shape};
use super::url;
use crate::bounds::Value;
use crate::delta::DeltaSnapshot;
use crate::delta::file::File;
use crate::files::DataFile;
use crate::iceberg::avro::{self, Datum};
use crate::iceberg::manifest::{Entry, id};
use crate::{Error, Location, Result};

const MANIFEST: &str = "-files.avro";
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

pub(super) struct Listing<'a> {
    shape: &'a Shape,
    snapshot_id: i64,
    sequence: i64,
    files: Vec<Listed>,
}

/// What the names of one snapshot's two files share.
pub(super) fn stem(name: &str) -> Option<&str> {
    name.strip_suffix(MANIFEST).or(name.strip_suffix(LIST))
}

impl<'a> Listing<'a> {
    /// `before` are the files of the snapshot's parent, by path.
    pub(super) fn new(
        table: &DeltaSnapshot,
        shape: &'a Shape,
        mut before: HashMap<String, Arc<Entry>>,
        snapshot_id: i64,
        sequence: i64,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for file in table.live_files() {
            let path = url(&file.parquet().location);
            let unfit = || {
                Error::Invalid(format!(
                    "Iceberg cannot list {path}: it has deleted rows or no row count"
                ))
            };
            let (rows, bytes) = (
                file.rows().filter(|_| file.deletes_id().is_empty()).ok_or_else(unfit)?,
                file.add.size,
            );
            let (status, snapshot_id, sequence) = match before.remove(&path) {
                Some(old) => (Status::Existing, old.added_by.unwrap_or(snapshot_id), old.sequence),
                None => (Status::Added, snapshot_id, sequence),
            };
            let mut record = data_file(&path, rows, bytes, partition(file, shape)?);
            add_statistics(&mut record, file, table, shape);
            files.push(Listed { status, snapshot_id, sequence, rows, bytes, file: record });
        }
        for (path, old) in before {
            let value = |id: i64| match old.partition.field(id as i32) {
                Some(Datum::Boolean(flag)) => json!(flag),
                Some(Datum::Integer(integer)) => json!(integer),
                other => json!(other.and_then(Datum::text)),
            };
            let partition =
                (FIRST_PARTITION_ID..).take(shape.partitions.len()).map(value).collect();
            let (rows, bytes) = (old.rows, old.file.size);
            let file = data_file(&path, rows, bytes, partition);
            files.push(Listed {
                status: Status::Deleted,
                snapshot_id,
                sequence: old.sequence,
                rows,
                bytes,
                file,
            });
        }
        Ok(Self { shape, snapshot_id, sequence, files })
    }

    pub(super) fn removes(&self) -> bool {
        self.totals(Status::Deleted)[0] > 0
    }

    /// Files, rows and bytes.
    fn totals(&self, status: Status) -> [u64; 3] {
        let files = self.files.iter().filter(|file| file.status == status);
        files.fold([0; 3], |[files, rows, bytes], file| {
            [files + 1, rows + file.rows, bytes + file.bytes]
        })
    }

    pub(super) fn summary(&self, only_compacts: bool) -> BTreeMap<&'static str, String> {
        let [kept, added, deleted] =
            [Status::Existing, Status::Added, Status::Deleted].map(|of| self.totals(of));
        let counts = [
            (["added-data-files", "added-records", "added-files-size"], added),
            (["deleted-data-files", "deleted-records", "removed-files-size"], deleted),
            (
                ["total-data-files", "total-records", "total-files-size"],
                [0, 1, 2].map(|at| kept[at] + added[at]),
            ),
            (["total-delete-files", "total-position-deletes", "total-equality-deletes"], [0; 3]),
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

    /// Writes both files, for the metadata file of this number, and returns the list's URL.
    pub(super) async fn write(&self, folder: &Location, number: u64) -> Result<String> {
        let [manifest, list] =
            [MANIFEST, LIST].map(|end| folder.join(&format!("{number}-{}{end}", self.snapshot_id)));
        let entries = self.files.iter().map(|listed| {
            json!({
                "status": listed.status as i32, "snapshot_id": listed.snapshot_id, "sequence_number": listed.sequence,
                "file_sequence_number": listed.sequence, "data_file": listed.file,
            })
        });
        let about = [
            ("format-version", "2".into()),
            ("content", "data".into()),
            ("schema-id", "0".into()),
            ("schema", self.shape.schema.to_string()),
            ("partition-spec-id", "0".into()),
            ("partition-spec", self.shape.partition_fields.to_string()),
        ];
        let content = avro::write(&entry_schema(self.shape), &about, entries)?;

        let [kept, added, deleted] =
            [Status::Existing, Status::Added, Status::Deleted].map(|of| self.totals(of));
        let live = self.files.iter().filter(|file| file.status != Status::Deleted);
        let fields = [
            ("manifest_path", id::MANIFEST_PATH, "string", json!(url(&manifest))),
            ("manifest_length", 501, "long", json!(content.len())),
            ("partition_spec_id", id::SPEC_ID, "int", json!(0)),
            ("content", 517, "int", json!(0)),
            ("sequence_number", id::MANIFEST_SEQUENCE, "long", json!(self.sequence)),
            (
                "min_sequence_number",
                516,
                "long",
                json!(live.map(|file| file.sequence).min().unwrap_or(self.sequence)),
            ),
            ("added_snapshot_id", id::ADDED_SNAPSHOT_ID, "long", json!(self.snapshot_id)),
            ("added_files_count", 504, "int", json!(added[0])),
            ("existing_files_count", 505, "int", json!(kept[0])),
            ("deleted_files_count", 506, "int", json!(deleted[0])),
            ("added_rows_count", 512, "long", json!(added[1])),
            ("existing_rows_count", 513, "long", json!(kept[1])),
            ("deleted_rows_count", 514, "long", json!(deleted[1])),
        ];
        let schema = record(
            "manifest_file",
            fields.iter().map(|(name, id, of, _)| field(name, *id, json!(of))),
        );
        let only = Json::Object(
            fields.into_iter().map(|(name, .., value)| (name.into(), value)).collect(),
        );
        let listed = avro::write(&schema, &about[..1], [only])?;
        futures::try_join!(manifest.put(content.into()), list.put(listed.into()))?;
        Ok(url(&list))
    }
}

fn partition(file: &File, shape: &Shape) -> Result<Vec<Json>> {
    let values = shape.partitions.iter().map(|(column, _)| {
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
    })
}

/// Readers answer MIN and MAX from bounds, so only those are given that the Delta log holds
/// exactly.
fn add_statistics(record: &mut Json, file: &File, table: &DeltaSnapshot, shape: &Shape) {
    for (column, id) in table.description.columns.all.iter().zip(shape.first_id..) {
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
                pairs.push(json!({ "key": id, "value": value }));
            }
        }
    }
}

fn entry_schema(shape: &Shape) -> Json {
    let optional = |of: Json| json!(["null", of]);
    let by_column = |name, id, key: i32, of: &str| {
        let pair = [field("key", key, json!("int")), field("value", key + 1, json!(of))];
        field(
            name,
            id,
            optional(
                json!({ "type": "array", "items": record(&format!("k{key}_v{}", key + 1), pair) }),
            ),
        )
    };
    let partition = (shape.partitions.iter().zip(FIRST_PARTITION_ID..).enumerate())
        .map(|(at, ((_, of), id))| field(&format!("p{at}"), id as i32, optional(of.clone())));
    let file = [
        field("content", id::CONTENT, json!("int")),
        field("file_path", id::PATH, json!("string")),
        field("file_format", id::FORMAT, json!("string")),
        field("partition", id::PARTITION, record("r102", partition)),
        field("record_count", id::RECORD_COUNT, json!("long")),
        field("file_size_in_bytes", id::SIZE, json!("long")),
        by_column("null_value_counts", id::NULL_COUNTS, 121, "long"),
        by_column("lower_bounds", id::LOWER_BOUNDS, 126, "bytes"),
        by_column("upper_bounds", id::UPPER_BOUNDS, 129, "bytes"),
    ];
    let entry = [
        field("status", id::STATUS, json!("int")),
        field("snapshot_id", id::SNAPSHOT_ID, optional(json!("long"))),
        field("sequence_number", id::SEQUENCE, optional(json!("long"))),
        field("file_sequence_number", 4, optional(json!("long"))),
        field("data_file", id::DATA_FILE, record("r2", file)),
    ];
    record("manifest_entry", entry)
}

fn record(name: &str, fields: impl IntoIterator<Item = Json>) -> Json {
    json!({ "type": "record", "name": name, "fields": Vec::from_iter(fields) })
}

fn field(name: &str, id: i32, of: Json) -> Json {
    json!({ "name": name, "field-id": id, "type": of })
}
