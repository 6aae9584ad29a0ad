//! The actions of the Delta log, as they are written in JSON and in checkpoints.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::Layout;

/// The table property that holds [`Layout::cluster_by`], as a JSON array.
pub(crate) const CLUSTER_BY: &str = "atoll.clusterBy";

pub(crate) type PartitionValues = BTreeMap<String, Option<String>>;

/// A line of a commit or a row of a checkpoint. At most one field is set.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Action {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub add: Option<Add>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remove: Option<Remove>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cdc: Option<Add>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meta_data: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub txn: Option<Txn>,
    /// Any JSON at all is allowed here, so it is parsed apart and with no complaint.
    #[serde(skip_serializing)]
    pub commit_info: Option<Box<RawValue>>,
    #[serde(skip_serializing)]
    pub sidecar: Option<Sidecar>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Add {
    /// A URI, relative to the table or absolute.
    pub path: String,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_values: PartitionValues,
    pub size: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub modification_time: i64,
    #[serde(default = "yes")]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<BTreeMap<String, Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remove {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    #[serde(default = "yes")]
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<PartitionValues>,
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u32>,
    pub size_in_bytes: u32,
    pub cardinality: u64,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: Format,
    /// Delta Live Tables makes a table with none, and gives it one in a later commit.
    #[serde(default = "no_columns", deserialize_with = "schema_or_none")]
    pub schema_string: String,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_columns: Vec<String>,
    pub created_time: Option<i64>,
    #[serde(default, deserialize_with = "without_nulls")]
    pub configuration: BTreeMap<String, String>,
}

impl Metadata {
    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        let found = self.configuration.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub(crate) fn layout(&self) -> Layout {
        let cluster_by =
            self.property(CLUSTER_BY).and_then(|names| serde_json::from_str(names).ok());
        Layout {
            partition_by: self.partition_columns.clone(),
            cluster_by: cluster_by.unwrap_or_default(),
        }
    }

    pub(crate) fn has_feed(&self) -> bool {
        self.enables("delta.enableChangeDataFeed")
    }

    pub(crate) fn enables(&self, name: &str) -> bool {
        self.property(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(crate) struct Format {
    pub provider: String,
    #[serde(default, deserialize_with = "without_nulls")]
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protocol {
    pub min_reader_version: i32,
    pub min_writer_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Txn {
    pub app_id: String,
    pub version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_updated: Option<i64>,
}

#[derive(Deserialize)]
pub(crate) struct Sidecar {
    pub path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CommitInfo {
    pub timestamp: Option<i64>,
    pub in_commit_timestamp: Option<i64>,
    pub operation: Option<String>,
    pub operation_parameters: serde_json::Value,
    pub engine_info: Option<String>,
    pub operation_metrics: serde_json::Value,
    /// How many lines follow. A commit that is cut at the end of a line is still valid JSON, so
    /// only this can tell.
    pub atoll_actions: Option<usize>,
}

impl CommitInfo {
    /// The first line of a commit of Atoll's.
    pub(crate) fn line(
        operation: &str,
        parameters: &BTreeMap<String, String>,
        read_version: Option<i64>,
        actions: usize,
    ) -> String {
        let info = serde_json::json!({
            "timestamp": chrono::Utc::now().timestamp_millis(),
            "operation": operation,
            "operationParameters": parameters,
            "readVersion": read_version,
            "isolationLevel": "Serializable",
            "isBlindAppend": false,
            "engineInfo": concat!("Atoll/", env!("CARGO_PKG_VERSION")),
            "txnId": uuid::Uuid::new_v4(),
            "atollActions": actions,
        });
        serde_json::json!({ "commitInfo": info }).to_string()
    }
}

fn no_columns() -> String {
    r#"{"type":"struct","fields":[]}"#.into()
}

fn schema_or_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?
        .filter(|json| !json.is_empty())
        .unwrap_or_else(no_columns))
}

fn yes() -> bool {
    true
}

fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

fn without_nulls<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let all: BTreeMap<String, Option<String>> = or_default(deserializer)?;
    Ok(all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

pub(crate) fn decode_path(uri: &str) -> Cow<'_, str> {
    percent_decode_str(uri).decode_utf8_lossy()
}
