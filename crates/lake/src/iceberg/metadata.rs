//! A table's metadata file: finding the newest, and what it says.

use std::collections::BTreeMap;
use std::io::Read;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::{Error, Location, Result};

const NEWEST_FORMAT: u32 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Metadata {
    pub table_uuid: Option<String>,
    pub location: String,
    pub current_snapshot_id: Option<i64>,
    #[serde(default)]
    pub snapshots: Vec<Snapshot>,
    #[serde(default)]
    pub snapshot_log: Vec<LogEntry>,
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
    #[serde(default)]
    schemas: Vec<Json>,
    current_schema_id: Option<i64>,
    #[serde(default)]
    partition_specs: Vec<PartitionSpec>,
    /// Format version 1 may have these two in place of the lists.
    schema: Option<Json>,
    #[serde(default)]
    partition_spec: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    pub snapshot_id: i64,
    pub parent_snapshot_id: Option<i64>,
    pub timestamp_ms: i64,
    pub manifest_list: Option<String>,
    /// In place of the list, in some tables of format version 1.
    pub manifests: Option<Vec<String>>,
    #[serde(default)]
    pub summary: BTreeMap<String, String>,
}

impl Snapshot {
    pub(super) fn operation(&self) -> &str {
        self.summary.get("operation").map_or("", String::as_str)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct LogEntry {
    pub snapshot_id: i64,
    pub timestamp_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionSpec {
    spec_id: i64,
    fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionField {
    pub source_id: Option<i32>,
    pub field_id: Option<i32>,
    pub transform: String,
}

impl Metadata {
    pub(super) fn parse(file: &Location, content: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Header {
            format_version: u32,
        }
        let mut inflated = Vec::new();
        if content.starts_with(&[0x1F, 0x8B]) {
            flate2::read::GzDecoder::new(content)
                .read_to_end(&mut inflated)
                .map_err(|error| Error::corrupt(file, error))?;
        }
        let content = if inflated.is_empty() { content } else { &inflated };
        let Header { format_version } = serde_json::from_slice(content).map_err(|error| Error::corrupt(file, error))?;
        if format_version > NEWEST_FORMAT {
            return Err(Error::unsupported(file, format!("Iceberg format version {format_version}")));
        }
        serde_json::from_slice(content).map_err(|error| Error::corrupt(file, error))
    }

    pub(super) fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        self.snapshots.iter().find(|snapshot| snapshot.snapshot_id == id)
    }

    /// The current schema, and then the others from new to old.
    pub(super) fn schemas(&self) -> impl Iterator<Item = &Json> {
        let current = self.schemas.iter().find(|schema| schema["schema-id"].as_i64() == self.current_schema_id);
        current.or(self.schema.as_ref()).into_iter().chain(self.schemas.iter().rev())
    }

    pub(super) fn partition_fields(&self, spec_id: i64) -> &[PartitionField] {
        self.partition_specs
            .iter()
            .find(|spec| spec.spec_id == spec_id)
            .map_or(&self.partition_spec, |spec| &spec.fields)
    }
}

pub(super) fn is_metadata_file(name: &str) -> bool {
    name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz")
}

/// The number that a name starts with, as in `v7.metadata.json` and `00007-….metadata.json`.
pub(super) fn number(name: &str) -> Option<u64> {
    name.trim_start_matches('v').split(['-', '.']).next()?.parse().ok()
}

/// The metadata file with the highest number in a table's folder, and that number.
pub(super) async fn newest(table: &Location) -> Result<Option<(u64, Location)>> {
    let folder = table.join("metadata");
    let numbered = |name: String| number(&name).filter(|_| is_metadata_file(&name)).map(|number| (number, name));
    let files = folder.children().await?.into_iter().filter_map(numbered).into_group_map();
    let Some(newest) = files.keys().max() else { return Ok(None) };
    // Two first files are two tables, and two last ones are a race whose winner only the catalog knows.
    if [newest, &0].iter().any(|number| files.get(number).is_some_and(|names| names.len() > 1)) {
        return Err(Error::Invalid(format!(
            "cannot tell which metadata file in {folder} is current; name the table through its catalog, or name the file"
        )));
    }
    Ok(Some((*newest, folder.join(&files[newest][0]))))
}
