//! The metadata that shows a version of the Delta table, given the last that was published.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::Utc;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::ids::FieldIds;
use super::manifests::{self, Listing, Numbers};
use super::schema::{Shape, current_schema};
use super::{FORMAT_VERSION, format_of};
use crate::delta::DeltaSnapshot;
use crate::iceberg::manifest::{self, Entry};
use crate::iceberg::metadata::{self, Metadata};
use crate::iceberg::{Source, folder};
use crate::{Error, Location, Result, Snapshot, Version};

/// In a snapshot's summary: the Delta table and version that it shows, and the format version of
/// what Atoll adds.
const DELTA_ID: &str = "atoll.delta-id";
const DELTA_VERSION: &str = "atoll.delta-version";
const DELTA_CONTENT: &str = "atoll.delta-content";
const FORMAT: (&str, u64) = ("atoll.format", 1);

/// The property that names the Delta table's folder. A catalog may give the table another location.
pub(super) const FOLDER_PROPERTY: &str = "atoll.folder";

const SNAPSHOTS_KEPT: usize = 100;
const METADATA_FILES_KEPT: u64 = 10;

/// The metadata that was published last. Null if there is none, or it cannot be read.
#[derive(Default)]
pub(super) struct Last {
    pub json: Json,
    source: Option<Arc<Source>>,
}

impl Last {
    pub(super) fn parse(table: &Location, file: &Location, content: &[u8]) -> Result<Self> {
        let source =
            Metadata::parse(file, content).and_then(|metadata| Source::new(table, true, metadata));
        let last = Self {
            json: serde_json::from_slice(content).unwrap_or_default(),
            source: source.ok().map(Arc::new),
        };
        match last.summary(FORMAT.0).and_then(|format| format.parse::<u64>().ok()) {
            Some(found) if found > FORMAT.1 => Err(Error::Invalid(format!(
                "{file} has format version {found}, and this Atoll writes {}; upgrade Atoll",
                FORMAT.1
            ))),
            _ => Ok(last),
        }
    }

    fn current(&self) -> Option<(&Arc<Source>, &metadata::Snapshot)> {
        let source = self.source.as_ref()?;
        Some((source, source.metadata.snapshot(source.metadata.current_snapshot_id?)?))
    }

    fn summary(&self, key: &str) -> Option<&str> {
        self.current()?.1.summary.get(key).map(String::as_str)
    }

    /// None if the current snapshot is someone else's, or from before the table was moved.
    pub(super) fn shown_version(&self, table: &Snapshot) -> Option<Version> {
        let folder = self.json["properties"].get(FOLDER_PROPERTY).unwrap_or(&self.json["location"]);
        let is_own =
            self.summary(DELTA_ID) == Some(table.id()) && *folder == table.location().url();
        self.summary(DELTA_VERSION).filter(|_| is_own)?.parse().ok().map(Version)
    }

    /// Whether it shows this version of the table, or a later one.
    pub(super) async fn shows(&self, table: &Snapshot) -> Result<bool> {
        match self.shown_version(table).cmp(&Some(table.version())) {
            std::cmp::Ordering::Less => Ok(false),
            // Either another writer is ahead of this one, or the Delta log has lost commits.
            std::cmp::Ordering::Greater => {
                Ok(table.latest().await?.is_none_or(|latest| latest.version() != table.version()))
            }
            std::cmp::Ordering::Equal => {
                let content = self.summary(DELTA_CONTENT).map(str::to_owned);
                let is_same = content.is_none() || content == table.content_id().map(String::from);
                // Reading the manifests costs little on a disk, which is where they get damaged.
                Ok(is_same
                    && (table.location().local_path().is_none() || self.entries().await?.is_some()))
            }
        }
    }

    /// The current snapshot's files, unless its manifests are lost.
    async fn entries(&self) -> Result<Option<Vec<Arc<Entry>>>> {
        let Some((source, snapshot)) = self.current() else { return Ok(None) };
        match manifest::entries(source, snapshot).await {
            Err(Error::FileMissing { .. } | Error::Corrupt { .. }) => Ok(None),
            entries => entries.map(Some),
        }
    }

    /// The table's columns. `described` is its Delta schema, with their comments.
    pub(super) fn shape_of(&self, table: &DeltaSnapshot, described: &Json) -> Result<Shape> {
        let (old, columns) = (&self.json, &table.description.columns);
        let with =
            |ids| Shape::new(columns, &table.metadata.partition_columns, ids, described, old);
        if let Some(ids) = FieldIds::of(&table.metadata, columns) {
            return with(ids);
        }
        // Its files hold no ids, so any will do that have not meant something else.
        let first = current_schema(old)["fields"][0]["id"].as_i64().unwrap_or(1);
        match with(FieldIds::fresh(columns, first))? {
            shape if old.is_null() || shape.extends(old) => Ok(shape),
            _ => with(FieldIds::fresh(
                columns,
                old["last-column-id"].as_i64().unwrap_or(0).saturating_add(1),
            )),
        }
    }

    /// Writes the manifests of a snapshot into `folder`, for the metadata file of this number, and
    /// returns the content of that.
    pub(super) async fn next(
        &self,
        table: &Snapshot,
        shape: &Shape,
        folder: &Location,
        number: u64,
    ) -> Result<Json> {
        let (delta, old, now) = (table.writable()?, &self.json, Utc::now().timestamp_millis());
        let shown = self.shown_version(table).filter(|_| shape.extends(old));
        let before = if shown.is_some() { self.entries().await? } else { None };
        let parent = before.as_ref().and(old["current-snapshot-id"].as_i64());
        let numbers = Numbers {
            format: format_of(table.properties()).max(old["format-version"].as_u64().unwrap_or(0)),
            snapshot_id: (Uuid::new_v4().as_u64_pair().1 >> 1) as i64,
            sequence: old["last-sequence-number"].as_i64().unwrap_or(0) + 1,
            first_row_id: old["next-row-id"].as_i64().unwrap_or(0),
        };
        let listing = Listing::new(&delta, shape, before.unwrap_or_default(), numbers).await?;
        let only_compacts = match shown.filter(|_| parent.is_some() && listing.removes()) {
            Some(shown) => table.change_since(shown).await.is_ok_and(|change| change.is_empty()),
            None => false,
        };
        let mut summary = listing.summary(only_compacts);
        summary
            .extend([(DELTA_ID, table.id().into()), (DELTA_VERSION, table.version().to_string())]);
        summary.extend(table.content_id().map(|content| (DELTA_CONTENT, content.into())));
        summary.insert(FORMAT.0, FORMAT.1.to_string());
        let mut snapshot = json!({
            "snapshot-id": numbers.snapshot_id,
            "sequence-number": numbers.sequence,
            "timestamp-ms": now.max(old["last-updated-ms"].as_i64().unwrap_or(0)),
            "summary": summary,
            "manifest-list": listing.write(folder, number).await?,
            "schema-id": shape.schema["schema-id"],
        });
        if let Some(parent) = parent {
            snapshot["parent-snapshot-id"] = json!(parent);
        }
        if numbers.format >= 3 {
            (snapshot["first-row-id"], snapshot["added-rows"]) =
                (json!(numbers.first_row_id), json!(listing.numbered_rows));
        }

        let mut snapshots = parent.and(old["snapshots"].as_array().cloned()).unwrap_or_default();
        snapshots.sort_by_key(|snapshot| snapshot["sequence-number"].as_i64());
        snapshots.push(snapshot);
        // A snapshot's files are safe until the table's retention has passed since the next one.
        let oldest = now.saturating_sub(delta.file_retention().num_milliseconds());
        let expired = snapshots[1..]
            .iter()
            .take_while(|next| next["timestamp-ms"].as_i64() <= Some(oldest))
            .count();
        snapshots.drain(..expired.max(snapshots.len().saturating_sub(SNAPSHOTS_KEPT)));

        let mut next = table_json(table, shape, old, &snapshots);
        next["format-version"] = json!(numbers.format);
        if numbers.format >= 3 {
            next["next-row-id"] = json!(numbers.first_row_id + listing.numbered_rows);
        }
        Ok(next)
    }
}

/// The last of the `snapshots` is the current one.
fn table_json(table: &Snapshot, shape: &Shape, old: &Json, snapshots: &[Json]) -> Json {
    let current = &snapshots[snapshots.len() - 1];
    let is_own = |name: &str| {
        !name.starts_with("delta.") && !name.starts_with("atoll.") && name != FORMAT_VERSION
    };
    let own = table.properties().iter().filter(|(name, _)| is_own(name));
    // Iceberg before 1.10 decodes integers that are stored as differences only a row at a time.
    let mut properties =
        BTreeMap::from([("read.parquet.vectorization.enabled", "false".to_owned())]);
    properties.extend(own.map(|(name, value)| (name.as_str(), value.clone())));
    // Iceberg's own upkeep must not remove files that the Delta log names. Files from Spark, and
    // those of older tables, hold no field ids.
    properties.extend([
        ("gc.enabled", "false".into()),
        ("schema.name-mapping.default", json!(shape.ids.labels).to_string()),
        (FOLDER_PROPERTY, table.location().url()),
    ]);
    let is_needed = |schema: &&Json| {
        schema["schema-id"] != shape.schema["schema-id"]
            && snapshots.iter().any(|snapshot| snapshot["schema-id"] == schema["schema-id"])
    };
    let earlier = old["schemas"].as_array().into_iter().flatten().filter(is_needed);
    let logged = |snapshot: &Json| json!({ "snapshot-id": snapshot["snapshot-id"], "timestamp-ms": snapshot["timestamp-ms"] });
    json!({
        "table-uuid": table.id(),
        "location": table.location().url(),
        "last-sequence-number": current["sequence-number"],
        "last-updated-ms": current["timestamp-ms"],
        "last-column-id": shape.ids.last.max(old["last-column-id"].as_i64().unwrap_or(0)),
        "current-schema-id": shape.schema["schema-id"],
        "schemas": earlier.chain([&shape.schema]).collect::<Vec<_>>(),
        "default-spec-id": shape.spec["spec-id"],
        "partition-specs": [shape.spec],
        "last-partition-id": shape.last_partition_id(old),
        "default-sort-order-id": 0,
        "sort-orders": [{ "order-id": 0, "fields": [] }],
        "properties": properties,
        "current-snapshot-id": current["snapshot-id"],
        "refs": { "main": { "snapshot-id": current["snapshot-id"], "type": "branch" } },
        "snapshots": snapshots,
        "snapshot-log": snapshots.iter().map(logged).collect::<Vec<_>>(),
        "metadata-log": [],
    })
}

/// Removes old metadata files, and the manifests from their time that no snapshot of the `newest`
/// has any more. Each name starts with the number of the metadata file that it was written for.
pub(super) async fn expire(folder: &Location, number: u64, newest: &Json) -> Result<()> {
    let snapshots = newest["snapshots"].as_array().into_iter().flatten();
    let lists =
        snapshots.filter_map(|snapshot| snapshot["manifest-list"].as_str()?.rsplit('/').next());
    let needed: Vec<&str> = lists.filter_map(manifests::stem).collect();
    for name in folder.children().await? {
        let is_old = folder::number(&name).is_some_and(|own| own + METADATA_FILES_KEPT <= number);
        if is_old
            && manifests::stem(&name).map_or(name.starts_with('v'), |stem| !needed.contains(&stem))
        {
            folder.remove(&name).await?;
        }
    }
    Ok(())
}
