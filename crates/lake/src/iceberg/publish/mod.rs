//! Iceberg metadata for a Delta table's own data files, so that Iceberg's readers can read it.
//!
//! The Delta log stays the truth. Each of its versions is followed by an Iceberg snapshot that
//! lists all of that version's files, so the snapshot is right whatever became of earlier ones. A
//! crash between the two leaves Iceberg's readers the version before, until the next call catches
//! up.

mod manifests;
mod schema;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chrono::Utc;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use self::manifests::Listing;
use self::schema::Shape;
use super::Source;
use super::folder::{self, FOLDER, HINT, MetadataFiles};
use super::manifest::{self, Content, Entry};
use super::metadata::{self, Metadata};
use crate::column::Columns;
use crate::delta::{DeltaSnapshot, actions};
use crate::{Error, Location, Result, Snapshot, Version};

/// The table property that asks for it.
pub const ICEBERG_PROPERTY: &str = "atoll.iceberg";

/// In a snapshot's summary: the Delta table and version that it shows, and the format version of
/// what Atoll adds.
const DELTA_ID: &str = "atoll.delta-id";
const DELTA_VERSION: &str = "atoll.delta-version";
const DELTA_CONTENT: &str = "atoll.delta-content";
const FORMAT: (&str, u64) = ("atoll.format", 1);

const SNAPSHOTS_KEPT: usize = 100;
const METADATA_FILES_KEPT: u64 = 10;

/// Fails if the table asks for Iceberg metadata that it cannot have.
pub(crate) fn check(metadata: &actions::Metadata, columns: &Columns) -> Result<()> {
    if !metadata.enables(ICEBERG_PROPERTY) {
        return Ok(());
    }
    if metadata.enables("delta.enableDeletionVectors") {
        return Err(Error::Invalid("an Iceberg table cannot have Delta's deletion vectors".into()));
    }
    Shape::new(columns, &metadata.partition_columns, 1).map(drop)
}

impl Snapshot {
    /// Makes sure that Iceberg's readers see this version or a later one, if the table asks for
    /// that.
    pub async fn publish(&self) -> Result<()> {
        let Some(delta) =
            self.writable().ok().filter(|delta| delta.metadata.enables(ICEBERG_PROPERTY))
        else {
            return Ok(());
        };
        let folder = self.location().join(FOLDER);
        let mut has_published = false;
        loop {
            let last = Last::read(self.location()).await?;
            let shown = last
                .shown_version(self.id())
                .filter(|_| last.json["location"] == url(self.location()));
            if shown < Some(self.version())
                || !(has_published || self.is_shown_by(&last, shown).await?)
            {
                self.publish_after(&delta, last, shown).await?;
                has_published = true;
            } else if folder.read(HINT).await?.is_none_or(|hint| hint != last.number.to_string()) {
                folder.write(HINT, last.number.to_string().into()).await?;
            } else {
                return Ok(());
            }
        }
    }

    /// Whether metadata that claims to show this version, or a later one, really does.
    async fn is_shown_by(&self, last: &Last, shown: Option<Version>) -> Result<bool> {
        if shown > Some(self.version()) {
            // Either another writer is ahead of this one, or the Delta log has lost commits.
            return Ok(self
                .latest()
                .await?
                .is_none_or(|latest| latest.version() != self.version()));
        }
        let content = last.summary(DELTA_CONTENT).map(str::to_owned);
        let is_same = content.is_none() || content == self.content_id().map(String::from);
        // Reading the manifests costs little on a disk, which is where they get damaged.
        Ok(is_same && (self.location().local_path().is_none() || last.entries().await?.is_some()))
    }

    /// Removes what [`Self::publish`] wrote, which would go stale now that the table no longer asks
    /// for it.
    pub(crate) async fn unpublish(&self) -> Result<()> {
        self.location().join(FOLDER).remove_all().await
    }

    /// Does nothing if another writer is quicker.
    async fn publish_after(
        &self,
        delta: &DeltaSnapshot,
        last: Last,
        shown: Option<Version>,
    ) -> Result<()> {
        let (folder, url, now) =
            (self.location().join(FOLDER), url(self.location()), Utc::now().timestamp_millis());
        let old = &last.json;
        let shape_from = |first: &Json| {
            Shape::new(
                &delta.description.columns,
                &delta.metadata.partition_columns,
                first.as_i64().unwrap_or(1),
            )
        };
        // The files hold no field ids, so a table that was redefined or moved cannot keep its old
        // snapshots.
        let mut shape = shape_from(&old["schemas"][0]["fields"][0]["id"])?;
        let goes_on = shown.is_some()
            && old["schemas"] == json!([shape.schema])
            && old["partition-specs"][0]["fields"] == shape.partition_fields;
        let before = if goes_on { last.entries().await? } else { None };
        if before.is_none() {
            shape =
                shape_from(&json!(old["last-column-id"].as_i64().unwrap_or(0).saturating_add(1)))?;
        }

        let parent = before.as_ref().and(old["current-snapshot-id"].as_i64());
        let (id, sequence) = (
            Uuid::new_v4().as_u64_pair().1 >> 1,
            old["last-sequence-number"].as_i64().unwrap_or(0) + 1,
        );
        let listing = Listing::new(delta, &shape, before.unwrap_or_default(), id as i64, sequence)?;
        let only_compacts = match shown.filter(|_| parent.is_some() && listing.removes()) {
            Some(shown) => self.change_since(shown).await.is_ok_and(|change| change.is_empty()),
            None => false,
        };
        let mut summary = listing.summary(only_compacts);
        summary.extend([(DELTA_ID, self.id().into()), (DELTA_VERSION, self.version().to_string())]);
        summary.extend(self.content_id().map(|content| (DELTA_CONTENT, content.into())));
        summary.insert(FORMAT.0, FORMAT.1.to_string());
        let mut snapshot = json!({
            "snapshot-id": id,
            "sequence-number": sequence,
            "timestamp-ms": now.max(old["last-updated-ms"].as_i64().unwrap_or(0)),
            "summary": summary,
            "manifest-list": listing.write(&folder, last.number + 1).await?,
            "schema-id": 0,
        });
        if let Some(parent) = parent {
            snapshot["parent-snapshot-id"] = json!(parent);
        }

        let mut snapshots = parent.and(old["snapshots"].as_array().cloned()).unwrap_or_default();
        snapshots.push(snapshot);
        // A snapshot's files are safe until the table's retention has passed since the next one.
        let oldest = now.saturating_sub(delta.file_retention().num_milliseconds());
        let expired = snapshots[1..]
            .iter()
            .take_while(|next| next["timestamp-ms"].as_i64() <= Some(oldest))
            .count();
        snapshots.drain(..expired.max(snapshots.len().saturating_sub(SNAPSHOTS_KEPT)));

        let content = table_json(self, &url, &shape, &snapshots).to_string();
        if folder.create(&format!("v{}.metadata.json", last.number + 1), content.into()).await? {
            folder.write(HINT, (last.number + 1).to_string().into()).await?;
            expire_metadata(&folder, last.number + 1, &snapshots).await?;
        }
        Ok(())
    }
}

/// The newest metadata file. With none, its number is 0.
struct Last {
    number: u64,
    json: Json,
    source: Option<Arc<Source>>,
}

impl Last {
    async fn read(table: &Location) -> Result<Self> {
        let Some((number, file)) = MetadataFiles::list(table).await?.highest()? else {
            return Ok(Self { number: 0, json: Json::Null, source: None });
        };
        let content = file.get().await?;
        let source = Metadata::parse(&file, &content)
            .and_then(|metadata| Source::new(table, true, metadata));
        let last = Self {
            number,
            json: serde_json::from_slice(&content).unwrap_or_default(),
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

    /// None if the current snapshot is someone else's.
    fn shown_version(&self, delta_id: &str) -> Option<Version> {
        let version =
            self.summary(DELTA_VERSION).filter(|_| self.summary(DELTA_ID) == Some(delta_id))?;
        version.parse().ok().map(Version)
    }

    /// The current snapshot's files by path, unless its manifests are lost.
    async fn entries(&self) -> Result<Option<HashMap<String, Arc<Entry>>>> {
        let Some((source, snapshot)) = self.current() else { return Ok(None) };
        let entries = match manifest::entries(source, snapshot).await {
            Err(Error::FileMissing { .. } | Error::Corrupt { .. }) => return Ok(None),
            entries => entries?.into_iter().filter(|entry| matches!(entry.content, Content::Data)),
        };
        Ok(Some(entries.map(|entry| (entry.path.clone(), entry)).collect()))
    }
}

fn url(location: &Location) -> String {
    if location.local_path().is_some() {
        format!("file://{location}")
    } else {
        location.to_string()
    }
}

/// The last of the `snapshots` is the current one.
fn table_json(table: &Snapshot, url: &str, shape: &Shape, snapshots: &[Json]) -> Json {
    let current = &snapshots[snapshots.len() - 1];
    let own = table
        .properties()
        .iter()
        .filter(|(name, _)| !name.starts_with("delta.") && !name.starts_with("atoll."));
    // Iceberg before 1.10 decodes integers that are stored as differences only a row at a time.
    let mut properties =
        BTreeMap::from([("read.parquet.vectorization.enabled", "false".to_owned())]);
    properties.extend(own.map(|(name, value)| (name.as_str(), value.clone())));
    // Iceberg's own upkeep must not remove files that the Delta log names.
    properties.extend([
        ("gc.enabled", "false".into()),
        ("schema.name-mapping.default", shape.mapping.to_string()),
    ]);
    let logged = |snapshot: &Json| json!({ "snapshot-id": snapshot["snapshot-id"], "timestamp-ms": snapshot["timestamp-ms"] });
    json!({
        "format-version": 2,
        "table-uuid": table.id(),
        "location": url,
        "last-sequence-number": current["sequence-number"],
        "last-updated-ms": current["timestamp-ms"],
        "last-column-id": shape.last_id,
        "current-schema-id": 0,
        "schemas": [shape.schema],
        "default-spec-id": 0,
        "partition-specs": [{ "spec-id": 0, "fields": shape.partition_fields }],
        "last-partition-id": schema::FIRST_PARTITION_ID - 1 + shape.partitions.len() as i64,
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

/// Removes old metadata files, and the manifests from their time that no snapshot has any more.
/// Each name starts with the number of the metadata file that it was written for.
async fn expire_metadata(folder: &Location, newest: u64, snapshots: &[Json]) -> Result<()> {
    let lists = snapshots
        .iter()
        .filter_map(|snapshot| snapshot["manifest-list"].as_str()?.rsplit('/').next());
    let needed: Vec<&str> = lists.filter_map(manifests::stem).collect();
    for name in folder.children().await? {
        let is_old =
            folder::number(&name).is_some_and(|number| number + METADATA_FILES_KEPT <= newest);
        if is_old
            && manifests::stem(&name).map_or(name.starts_with('v'), |stem| !needed.contains(&stem))
        {
            folder.remove(&name).await?;
        }
    }
    Ok(())
}
