//! What a table's metadata file says.

use std::collections::BTreeMap;
use std::io::Read;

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
            view_uuid: Option<String>,
        }
        let mut inflated = Vec::new();
        if content.starts_with(&[0x1F, 0x8B]) {
            flate2::read::GzDecoder::new(content)
                .read_to_end(&mut inflated)
                .map_err(|error| Error::corrupt(file, error))?;
        }
        let content = if inflated.is_empty() { content } else { &inflated };
        let Header { format_version, view_uuid } =
            serde_json::from_slice(content).map_err(|error| Error::corrupt(file, error))?;
        // A view's file has a location and schemas too, and would pass for that of a table with no
        // rows.
        if view_uuid.is_some() {
            return Err(Error::Invalid(format!(
                "{file} describes an Iceberg view, and Atoll reads only tables; copy its query into CREATE VIEW"
            )));
        }
        if format_version > NEWEST_FORMAT {
            return Err(Error::unsupported(
                file,
                format!("Iceberg format version {format_version}"),
            ));
        }
        serde_json::from_slice(content).map_err(|error| Error::corrupt(file, error))
    }

    pub(super) fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        self.snapshots.iter().find(|snapshot| snapshot.snapshot_id == id)
    }

    /// The current schema, and then the others from new to old.
    pub(super) fn schemas(&self) -> impl Iterator<Item = &Json> {
        let current = self
            .schemas
            .iter()
            .find(|schema| schema["schema-id"].as_i64() == self.current_schema_id);
        current.or(self.schema.as_ref()).into_iter().chain(self.schemas.iter().rev())
    }

    pub(super) fn partition_fields(&self, spec_id: i64) -> &[PartitionField] {
        self.partition_specs
            .iter()
            .find(|spec| spec.spec_id == spec_id)
            .map_or(&self.partition_spec, |spec| &spec.fields)
    }
}
