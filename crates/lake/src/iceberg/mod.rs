//! Iceberg tables: reading them, and showing a Delta table as one (`publish`).
//!
//! A snapshot lists all its files (`manifest`), so a change is the difference between two lists.
//! Taking it piecewise, around the snapshots that only compact, keeps compaction free.

mod appended;
mod avro;
mod file;
mod folder;
mod manifest;
mod metadata;
pub(crate) mod publish;
mod schema;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta};
use itertools::Itertools;
use serde_json::Value as Json;

use self::file::{File, deletes};
use self::folder::MetadataFiles;
use self::manifest::Manifests;
use self::metadata::Metadata;
use self::schema::SchemaReader;
use crate::change::Tally;
use crate::column::{Column, Columns};
use crate::files::Part;
use crate::format::{Description, TableFormat};
use crate::{Backlog, Change, Error, Files, HistoryEntry, Layout, Location, Result, Version};

/// The version of a table that has no snapshot yet.
const EMPTY: i64 = -1;

const DEFAULT_SNAPSHOT_AGE: TimeDelta = TimeDelta::days(5);

/// One metadata file, and what all its snapshots share.
struct Source {
    /// The table's folder, or the metadata file, as it was named.
    location: Location,
    is_folder: bool,
    metadata: Metadata,
    columns: Arc<Columns>,
    /// The top-level columns of every schema, each in its newest form.
    columns_by_id: HashMap<i32, Column>,
    uuids: HashSet<i32>,
    manifests: Manifests,
}

pub(crate) struct IcebergSnapshot {
    description: Description,
    source: Arc<Source>,
    files: Files,
}

impl IcebergSnapshot {
    pub(crate) fn is_metadata_file(location: &Location) -> bool {
        folder::stem(&location.to_string()).is_some()
    }

    pub(crate) async fn open(location: &Location) -> Result<Option<Self>> {
        let is_folder = !Self::is_metadata_file(location);
        let current = if is_folder {
            MetadataFiles::list(location).await?.current().await?
        } else {
            Some(location.clone())
        };
        let Some(file) = current else { return Ok(None) };
        let metadata = match file.get().await {
            Err(Error::FileMissing { .. }) if !is_folder => return Ok(None),
            content => Metadata::parse(&file, &content?)?,
        };
        Self::current(Source::new(location, is_folder, metadata)?).await.map(Some)
    }

    /// From the content of a metadata file, as a catalog has sent it.
    pub(crate) async fn of(file: &Location, metadata: &Json) -> Result<Self> {
        let metadata = Metadata::parse(file, metadata.to_string().as_bytes())?;
        Self::current(Source::new(file, false, metadata)?).await
    }

    async fn current(source: Source) -> Result<Self> {
        let id = source.metadata.current_snapshot_id.unwrap_or(EMPTY);
        Self::load(Arc::new(source), id).await
    }

    /// Every snapshot is read with the current schema: a change of schema makes no snapshot to go
    /// back to.
    async fn load(source: Arc<Source>, id: i64) -> Result<Self> {
        let metadata = &source.metadata;
        let description = Description {
            location: source.location.clone(),
            id: metadata.table_uuid.clone().unwrap_or_else(|| metadata.location.clone()),
            version: Version(id),
            committed_at: metadata
                .snapshot(id)
                .and_then(|snapshot| DateTime::from_timestamp_millis(snapshot.timestamp_ms)),
            properties: metadata.properties.clone(),
            columns: source.columns.clone(),
            layout: Layout::default(),
        };
        let files = source.files_of(&source.files(id).await?);
        Ok(Self { description, source, files })
    }

    /// This snapshot and its ancestors, newest first, as far as they have not expired.
    fn lineage(&self) -> impl Iterator<Item = &metadata::Snapshot> {
        let metadata = &self.source.metadata;
        let own = metadata.snapshot(self.description.version.0);
        std::iter::successors(own, |child| metadata.snapshot(child.parent_snapshot_id?))
            .take(metadata.snapshots.len())
    }

    /// The snapshots that lead from `version` to this one, oldest first, if they are all there.
    fn descent(&self, version: Version) -> Option<Vec<&metadata::Snapshot>> {
        let is_first =
            |snapshot: &metadata::Snapshot| snapshot.parent_snapshot_id == Some(version.0);
        let line =
            self.lineage().take_while_inclusive(|snapshot| !is_first(snapshot)).collect_vec();
        is_first(line.last()?).then(|| line.into_iter().rev().collect())
    }

    /// The files of `version`. An expired snapshot's can still be told from a child that only added
    /// or compacted.
    async fn old_files(
        &self,
        version: Version,
        child: Option<&metadata::Snapshot>,
    ) -> Result<Vec<Arc<File>>> {
        match child.filter(|_| self.source.metadata.snapshot(version.0).is_none()) {
            Some(child) if child.operation() == "replace" => {
                self.source.files(child.snapshot_id).await
            }
            Some(child) if child.operation() == "append" => {
                let mut files = self.source.files(child.snapshot_id).await?;
                files.retain(|file| file.entry.added_by != Some(child.snapshot_id));
                Ok(files)
            }
            _ => self.source.files(version.0).await,
        }
    }
}

impl Source {
    fn new(location: &Location, is_folder: bool, metadata: Metadata) -> Result<Self> {
        let mapping = metadata
            .properties
            .get("schema.name-mapping.default")
            .map(|json| serde_json::from_str(json));
        let mapping: Json = mapping
            .transpose()
            .map_err(|error| Error::corrupt(location, error))?
            .unwrap_or_default();
        let mut reader = SchemaReader { table: location, uuids: HashSet::new() };
        let columns = Columns::new(
            reader.fields(metadata.schemas().next().unwrap_or(&Json::Null), &mapping)?,
        );
        let fields = metadata.schemas().filter_map(|schema| schema["fields"].as_array()).flatten();
        let columns_by_id = (fields.unique_by(|field| field["id"].as_i64()))
            .filter_map(|field| {
                reader.field(field, &mapping).ok().and_then(|column| Some((column.id?, column)))
            })
            .collect();
        let (location, uuids) = (location.clone(), reader.uuids);
        Ok(Self {
            location,
            is_folder,
            metadata,
            columns,
            columns_by_id,
            uuids,
            manifests: Manifests::default(),
        })
    }

    /// Paths are absolute, but those inside the table's folder move with it.
    fn locate(&self, path: &str) -> Result<Location> {
        /// Writers spell one local path as `/a`, `file:/a` and `file:///a`.
        fn plain(path: &str) -> &str {
            path.trim_start_matches("file:").trim_matches('/')
        }
        let inside = plain(path)
            .strip_prefix(plain(&self.metadata.location))
            .and_then(|rest| rest.strip_prefix('/'));
        self.location.resolve(
            inside.filter(|_| self.is_folder).map_or(path, |rest| rest.trim_start_matches('/')),
        )
    }

    async fn files(self: &Arc<Self>, id: i64) -> Result<Vec<Arc<File>>> {
        match self.metadata.snapshot(id) {
            Some(snapshot) => Ok(deletes::assign(self, &manifest::entries(self, snapshot).await?)),
            None if id == EMPTY => Ok(Vec::new()),
            None => Err(Error::no_history(&self.location, Version(id))),
        }
    }

    fn files_of(&self, files: &[Arc<File>]) -> Files {
        Files::new(self.columns.clone(), files.iter().map(|file| Part::whole(file.clone())))
    }
}

#[async_trait]
impl TableFormat for IcebergSnapshot {
    fn description(&self) -> &Description {
        &self.description
    }

    fn files(&self) -> Files {
        self.files.clone()
    }

    async fn at(&self, version: Version) -> Result<Arc<dyn TableFormat>> {
        Ok(Arc::new(Self::load(self.source.clone(), version.0).await?))
    }

    /// The current snapshot also follows those that a rollback left behind.
    async fn follows(&self, version: Version) -> Result<bool> {
        let metadata = &self.source.metadata;
        let is_current =
            metadata.current_snapshot_id.unwrap_or(EMPTY) == self.description.version.0;
        Ok(version.0 == EMPTY
            || self.descent(version).is_some()
            || (is_current && metadata.snapshot(version.0).is_some()))
    }

    async fn change_since(&self, version: Version) -> Result<Change> {
        // Each run of snapshots that change data, as the version before it and the version at its
        // end.
        let mut runs = vec![(version, self.description.version)];
        let descent = self.descent(version);
        if let Some(descent) = &descent {
            runs.clear();
            for run in descent
                .split(|snapshot| snapshot.operation() == "replace")
                .filter(|run| !run.is_empty())
            {
                runs.push((
                    Version(run[0].parent_snapshot_id.unwrap_or(EMPTY)),
                    Version(run[run.len() - 1].snapshot_id),
                ));
            }
        }
        let (mut tally, mut oldest) = (Tally::default(), None);
        for (start, end) in runs {
            let old = self.old_files(start, descent.as_ref().map(|descent| descent[0])).await?;
            old.iter().for_each(|file| tally.count(file.clone(), -1));
            self.source.files(end.0).await?.into_iter().for_each(|file| tally.count(file, 1));
            oldest.get_or_insert(old);
        }
        let before = tally
            .undo(&self.files)
            .unwrap_or_else(|| self.source.files_of(&oldest.unwrap_or_default()));
        Ok(tally.sides().await?.into_change(&self.source.columns, before))
    }

    async fn history(&self) -> Result<Vec<HistoryEntry>> {
        let metadata = &self.source.metadata;
        let log = metadata
            .snapshot_log
            .iter()
            .rev()
            .skip_while(|entry| entry.snapshot_id != self.description.version.0);
        let entry = |entry: &metadata::LogEntry| {
            let mut parameters = metadata.snapshot(entry.snapshot_id)?.summary.clone();
            let operation = parameters.remove("operation").unwrap_or_default().to_uppercase();
            let timestamp = DateTime::from_timestamp_millis(entry.timestamp_ms)?;
            Some(HistoryEntry {
                version: Version(entry.snapshot_id),
                timestamp,
                operation,
                parameters,
            })
        };
        Ok(log.filter_map(entry).collect())
    }

    async fn backlog(&self, version: Version) -> Result<Backlog> {
        let metadata = &self.source.metadata;
        let next = metadata
            .snapshot_log
            .iter()
            .rev()
            .take_while(|entry| entry.snapshot_id != version.0)
            .last();
        let since = next.and_then(|entry| DateTime::from_timestamp_millis(entry.timestamp_ms));
        if version.0 == EMPTY {
            return Ok(Backlog { since, expires: None });
        }
        let child = self.descent(version).map(|descent| descent[0]);
        let needed = child
            .filter(|child| matches!(child.operation(), "append" | "replace"))
            .or(metadata.snapshot(version.0));
        let needed = needed.ok_or_else(|| Error::no_history(&self.source.location, version))?;
        let age = metadata.properties.get("history.expire.max-snapshot-age-ms");
        let age = age
            .and_then(|millis| TimeDelta::try_milliseconds(millis.parse().ok()?))
            .unwrap_or(DEFAULT_SNAPSHOT_AGE);
        let expires = DateTime::from_timestamp_millis(needed.timestamp_ms)
            .and_then(|time| time.checked_add_signed(age));
        Ok(Backlog { since, expires })
    }
}
