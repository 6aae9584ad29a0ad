//! One version of a table, in any format.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use chrono::{DateTime, Utc};

use crate::catalog::CatalogEntry;
use crate::column::Column;
use crate::delta::DeltaSnapshot;
use crate::format::TableFormat;
use crate::iceberg::IcebergSnapshot;
use crate::parquet_file::TAIL_BYTES;
use crate::{
    Backlog, Change, ContentId, Error, Files, HistoryEntry, Layout, Location, Metrics, Result,
    Rules, Version,
};

/// Twice as many as compaction lets a small table have.
const FILES_READ_AHEAD: usize = 16;

/// One version of a table. Cheap to clone.
#[derive(Clone)]
pub struct Snapshot {
    table: Arc<dyn TableFormat>,
    /// How it was found, if by name.
    pub(crate) entry: Option<Arc<CatalogEntry>>,
}

impl Snapshot {
    pub(crate) fn new(table: impl TableFormat) -> Self {
        Self { table: Arc::new(table), entry: None }
    }

    /// Another version of the same table.
    pub async fn at(&self, version: Version) -> Result<Self> {
        if version == self.version() {
            return Ok(self.clone());
        }
        Ok(Self { table: self.table.at(version).await?, entry: None })
    }

    pub fn location(&self) -> &Location {
        &self.table.description().location
    }

    /// Tells this table from one that is dropped and made again in the same place.
    pub fn id(&self) -> &str {
        &self.table.description().id
    }

    pub fn version(&self) -> Version {
        self.table.description().version
    }

    /// Tells this version from another that gets its number. `None` where numbers are never used
    /// twice, as in Iceberg.
    pub fn content_id(&self) -> Option<ContentId> {
        self.as_delta().map(|delta| delta.state.content)
    }

    /// Whether the table once had `content` at `version`, and its history now says otherwise: it
    /// was put back from a copy, or has lost commits. False where the history no longer tells.
    pub async fn has_forked_from(&self, version: Version, content: ContentId) -> Result<bool> {
        let Some(delta) = self.as_delta() else { return Ok(false) };
        if version >= self.version() {
            return Ok(version > self.version() || delta.state.content != content);
        }
        match delta.segment_of(version).await {
            Err(Error::HistoryUnavailable { .. }) => Ok(false),
            segment => Ok(segment?.state().content != content),
        }
    }

    pub fn committed_at(&self) -> Option<DateTime<Utc>> {
        self.table.description().committed_at
    }

    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.table.description().properties
    }

    /// A column that was declared with CHAR or VARCHAR in its type has that type in its metadata,
    /// under Spark's key.
    pub fn schema(&self) -> SchemaRef {
        self.table.description().columns.schema.clone()
    }

    /// The schema with each column's NOT NULL, and its comment under the metadata key `comment`.
    pub fn declared_schema(&self) -> SchemaRef {
        let Some(delta) = self.as_delta() else { return self.schema() };
        Schema::new(crate::delta::schema::declared(
            self.location(),
            &delta.metadata,
            self.schema().fields(),
        ))
        .into()
    }

    /// Whether the table's writers keep a change feed.
    pub fn has_feed(&self) -> bool {
        self.as_delta().is_some_and(|delta| delta.metadata.has_feed())
    }

    /// What each new row must meet; see [`Transaction::edit`](crate::Transaction::edit).
    pub fn rules(&self) -> Rules {
        self.as_delta().map(|delta| Rules::of(&delta.metadata)).unwrap_or_default()
    }

    pub fn layout(&self) -> Layout {
        self.table.description().layout.clone()
    }

    /// The number that [`Transaction::set_transaction`](crate::Transaction::set_transaction) last
    /// gave to `app_id`.
    pub fn transaction(&self, app_id: &str) -> Option<i64> {
        self.as_delta()?.state.transactions.get(app_id).map(|transaction| transaction.version)
    }

    /// Stays the same for as long as the name means the same stored column. It does not cover the
    /// type.
    pub fn column_identity(&self, name: &str) -> Option<String> {
        self.table.description().columns.get(name).map(Column::identity)
    }

    pub fn files(&self) -> Files {
        self.table.files()
    }

    /// Starts to read the files, if they are few and small and the table is within a
    /// [`ReadAhead`](crate::ReadAhead).
    pub fn read_files_ahead(&self, metrics: &Arc<Metrics>) {
        if self.location().local_path().is_some() {
            return;
        }
        let files = self.files();
        let small = files.parts.iter().filter(|(_, part)| part.file.parquet().size <= TAIL_BYTES);
        for (_, part) in small.filter(|_| files.len() <= FILES_READ_AHEAD) {
            let (file, metrics) = (part.file.clone(), metrics.clone());
            self.location().meanwhile(async move { drop(file.parquet().footer(&metrics).await) });
        }
    }

    /// Whether the table has been at `version`, by the time of this one.
    pub async fn follows(&self, version: Version) -> Result<bool> {
        Ok(version == self.version() || self.table.follows(version).await?)
    }

    /// What changed from `version` to this one. Reads metadata and deletes, but no rows.
    pub async fn change_since(&self, version: Version) -> Result<Change> {
        if version == self.version() {
            Ok(Change::none(self.files()))
        } else {
            self.table.change_since(version).await
        }
    }

    /// The commits up to this one, newest first, as far back as the table remembers.
    pub async fn history(&self) -> Result<Vec<HistoryEntry>> {
        self.table.history().await
    }

    /// The version that was the latest at `time`.
    pub async fn at_time(&self, time: DateTime<Utc>) -> Result<Self> {
        match self.history().await?.into_iter().find(|entry| entry.timestamp <= time) {
            Some(entry) => self.at(entry.version).await,
            None => Err(Error::Invalid(format!(
                "the history of {} does not reach back to {time}",
                self.location()
            ))),
        }
    }

    /// How old the commits after `version` are, and how long they are safe.
    pub async fn backlog(&self, version: Version) -> Result<Backlog> {
        if version == self.version() {
            Ok(Backlog::default())
        } else {
            self.table.backlog(version).await
        }
    }

    pub(crate) fn as_delta(&self) -> Option<Arc<DeltaSnapshot>> {
        let table: Arc<dyn Any + Send + Sync> = self.table.clone();
        table.downcast().ok()
    }

    pub(crate) fn as_iceberg(&self) -> Option<Arc<IcebergSnapshot>> {
        let table: Arc<dyn Any + Send + Sync> = self.table.clone();
        table.downcast().ok()
    }

    pub(crate) fn writable(&self) -> Result<Arc<DeltaSnapshot>> {
        let delta = self.as_delta();
        delta.ok_or_else(|| {
            Error::Invalid(format!(
                "{} is not a Delta table, so Atoll only reads it",
                self.location()
            ))
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at version {}", self.location(), self.version())
    }
}
