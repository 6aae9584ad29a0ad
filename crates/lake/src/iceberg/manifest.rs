//! Manifest lists and manifests: the data and delete files of a snapshot.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::DataType;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;
use tokio::sync::OnceCell;

use super::Source;
use super::avro::{self, Datum};
use super::metadata::Snapshot;
use crate::bounds::{ColumnBounds, Value};
use crate::parquet_file::ParquetFile;
use crate::storage::CONCURRENT_REQUESTS;
use crate::{Error, KeySet, Location, Result};

/// The field ids that the specification gives to a manifest list's and a manifest's fields.
pub(super) mod id {
    pub(crate) const MANIFEST_PATH: i32 = 500;
    pub(crate) const SPEC_ID: i32 = 502;
    pub(crate) const ADDED_SNAPSHOT_ID: i32 = 503;
    pub(crate) const MANIFEST_SEQUENCE: i32 = 515;

    pub(crate) const STATUS: i32 = 0;
    pub(crate) const SNAPSHOT_ID: i32 = 1;
    pub(crate) const DATA_FILE: i32 = 2;
    pub(crate) const SEQUENCE: i32 = 3;

    pub(crate) const PATH: i32 = 100;
    pub(crate) const FORMAT: i32 = 101;
    pub(crate) const PARTITION: i32 = 102;
    pub(crate) const RECORD_COUNT: i32 = 103;
    pub(crate) const SIZE: i32 = 104;
    pub(crate) const NULL_COUNTS: i32 = 110;
    pub(crate) const LOWER_BOUNDS: i32 = 125;
    pub(crate) const UPPER_BOUNDS: i32 = 128;
    pub(crate) const KEY_METADATA: i32 = 131;
    pub(crate) const CONTENT: i32 = 134;
    pub(crate) const EQUALITY_IDS: i32 = 135;
    pub(crate) const FIRST_ROW_ID: i32 = 142;
    pub(crate) const REFERENCED_FILE: i32 = 143;
    pub(crate) const CONTENT_OFFSET: i32 = 144;
    pub(crate) const CONTENT_SIZE: i32 = 145;
}

const STATUS_DELETED: i64 = 2;

pub(super) enum Content {
    Data,
    /// Pairs of a data file's path and a row number.
    Positions,
    /// A deletion vector, at this offset and of this length in a Puffin file.
    Vector(u64, u64),
    /// Values of these columns.
    Equality(Vec<i32>),
}

/// A live file.
pub(super) struct Entry {
    pub content: Content,
    /// As the manifest spells it, which is how deletes name it.
    pub path: String,
    pub file: ParquetFile,
    pub rows: u64,
    pub sequence: i64,
    pub added_by: Option<i64>,
    /// If the entry itself has it.
    pub first_row_id: Option<i64>,
    pub spec_id: i64,
    pub partition: Datum,
    /// The one data file that these deletes are for.
    pub target: Option<String>,
    pub deletes: OnceCell<Deletes>,
    null_counts: HashMap<i32, Datum>,
    lower: HashMap<i32, Datum>,
    upper: HashMap<i32, Datum>,
}

impl Entry {
    pub(super) fn bounds(&self, id: i32) -> [Option<&Bytes>; 2] {
        [&self.lower, &self.upper].map(|bounds| bounds.get(&id)?.bytes())
    }

    pub(super) fn column_bounds(&self, id: i32, data_type: &DataType) -> ColumnBounds {
        let [min, max] = self.bounds(id).map(|bound| decode_bound(bound?, data_type));
        let nulls = self.null_counts.get(&id).and_then(|count| count.integer()?.try_into().ok());
        ColumnBounds::new(min, max, nulls, Some(self.rows))
    }
}

/// Bounds keep the type that the column had when they were written, which their length gives away.
fn decode_bound(bytes: &[u8], data_type: &DataType) -> Option<Value> {
    Some(match (data_type, bytes.len()) {
        (DataType::Boolean, 1) => Value::Integer((bytes[0] != 0).into()),
        (DataType::Int32 | DataType::Int64 | DataType::Date32, 4) => {
            Value::Integer(i32::from_le_bytes(bytes.try_into().ok()?).into())
        }
        (DataType::Int64 | DataType::Timestamp(..), 8) => {
            Value::Integer(i64::from_le_bytes(bytes.try_into().ok()?).into())
        }
        (DataType::Float32 | DataType::Float64, 4) => {
            Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into())
        }
        (DataType::Float64, 8) => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
        (DataType::Decimal128(..), _) => Value::from_big_endian(bytes)?,
        (DataType::Utf8View | DataType::Binary, _) => Value::Bytes(bytes.to_vec()),
        _ => return None,
    })
}

/// The manifests read so far, by path. Successive snapshots share most of theirs.
#[derive(Default)]
pub(super) struct Manifests(Mutex<HashMap<String, Vec<Arc<Entry>>>>);

pub(super) async fn entries(source: &Source, snapshot: &Snapshot) -> Result<Vec<Arc<Entry>>> {
    let listed = match (&snapshot.manifest_list, &snapshot.manifests) {
        (Some(list), _) => records(&source.locate(list)?).await?,
        (None, Some(paths)) => {
            let record = |path: &String| {
                Datum::Record(vec![(id::MANIFEST_PATH, Datum::Bytes(path.clone().into()))])
            };
            paths.iter().map(record).collect()
        }
        (None, None) => {
            return Err(Error::corrupt(&source.location, "a snapshot has no manifests"));
        }
    };
    let manifests = listed.iter().map(|manifest| read(source, manifest)).collect_vec();
    stream::iter(manifests).buffered(CONCURRENT_REQUESTS).try_concat().await
}

async fn records(file: &Location) -> Result<Vec<Datum>> {
    avro::read(&file.get().await?).map_err(|reason| Error::corrupt(file, reason))
}

async fn read(source: &Source, manifest: &Datum) -> Result<Vec<Arc<Entry>>> {
    let path = manifest.field(id::MANIFEST_PATH).and_then(Datum::text);
    let path = path.ok_or_else(|| {
        Error::corrupt(&source.location, "a manifest list has an entry with no path")
    })?;
    let cache = || source.manifests.0.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(entries) = cache().get(path) {
        return Ok(entries.clone());
    }
    let file = source.locate(path)?;
    let records = records(&file).await?;
    let live = records.iter().filter(|record| integer(record, id::STATUS) != Some(STATUS_DELETED));
    let entries: Vec<_> =
        live.map(|record| entry(source, &file, manifest, record).map(Arc::new)).try_collect()?;
    cache().insert(path.to_owned(), entries.clone());
    Ok(entries)
}

fn integer(record: &Datum, id: i32) -> Option<i64> {
    record.field(id)?.integer()
}

fn entry(
    source: &Source,
    manifest_file: &Location,
    manifest: &Datum,
    record: &Datum,
) -> Result<Entry> {
    let lacks = |what: &str| Error::corrupt(manifest_file, format!("an entry has no {what}"));
    let file = record.field(id::DATA_FILE).ok_or_else(|| lacks("file"))?;
    let text = |id| file.field(id).and_then(Datum::text);
    let count = |id, what| {
        integer(file, id).and_then(|count| u64::try_from(count).ok()).ok_or_else(|| lacks(what))
    };
    let items = |id| file.field(id).map_or(&[][..], Datum::items);
    let by_column = |id| {
        let pair = |pair: &Datum| match pair {
            Datum::Record(fields) => {
                Some((fields.first()?.1.integer()? as i32, fields.get(1)?.1.clone()))
            }
            _ => None,
        };
        items(id).iter().filter_map(pair).collect()
    };

    if file.field(id::KEY_METADATA).is_some_and(|key| *key != Datum::Null) {
        return Err(Error::unsupported(&source.location, "encryption"));
    }
    let format = text(id::FORMAT).unwrap_or_default().to_uppercase();
    let content = match (integer(file, id::CONTENT).unwrap_or(0), format.as_str()) {
        (0, "PARQUET") => Content::Data,
        (1, "PARQUET") => Content::Positions,
        (1, "PUFFIN") => Content::Vector(
            count(id::CONTENT_OFFSET, "offset")?,
            count(id::CONTENT_SIZE, "length")?,
        ),
        (2, "PARQUET") => Content::Equality(
            items(id::EQUALITY_IDS).iter().filter_map(|id| Some(id.integer()? as i32)).collect(),
        ),
        _ => {
            return Err(Error::unsupported(
                &source.location,
                format!("the file format `{format}`"),
            ));
        }
    };
    let path = text(id::PATH).ok_or_else(|| lacks("path"))?;
    Ok(Entry {
        content,
        path: path.to_owned(),
        file: ParquetFile::new(source.locate(path)?, count(id::SIZE, "size")?),
        rows: count(id::RECORD_COUNT, "row count")?,
        // A new entry inherits these two from its manifest.
        sequence: integer(record, id::SEQUENCE)
            .or(integer(manifest, id::MANIFEST_SEQUENCE))
            .unwrap_or(0),
        added_by: integer(record, id::SNAPSHOT_ID).or(integer(manifest, id::ADDED_SNAPSHOT_ID)),
        first_row_id: integer(file, id::FIRST_ROW_ID),
        spec_id: integer(manifest, id::SPEC_ID).unwrap_or(0),
        partition: file.field(id::PARTITION).cloned().unwrap_or(Datum::Null),
        target: text(id::REFERENCED_FILE).map(str::to_owned),
        deletes: OnceCell::new(),
        null_counts: by_column(id::NULL_COUNTS),
        lower: by_column(id::LOWER_BOUNDS),
        upper: by_column(id::UPPER_BOUNDS),
    })
}

/// The content of a delete file, which is read once for all the data files that it applies to.
pub(super) enum Deletes {
    /// By the data file's path.
    Positions(HashMap<String, RoaringTreemap>),
    /// The keys in Arrow's row format, and the values of their first column for pruning.
    Keys(HashSet<Box<[u8]>, ahash::RandomState>, Arc<KeySet>),
}
