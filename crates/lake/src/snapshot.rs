//! One version of a table, in any format.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::catalog::CatalogEntry;
use crate::column::{Column, Columns};
use crate::delta::DeltaSnapshot;
use crate::iceberg::IcebergSnapshot;
use crate::{Change, ContentId, Error, Files, Location, Result};

/// A Delta version or an Iceberg snapshot id. The latter are in no order: ask [`Snapshot::follows`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub i64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How a table's rows are spread over its files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub partition_by: Vec<String>,
    /// The columns by which each file is sorted.
    pub cluster_by: Vec<String>,
}

/// One commit in a table's history.
#[derive(Clone, Debug)]
pub struct HistoryEntry {
    pub version: Version,
    pub timestamp: DateTime<Utc>,
    pub operation: String,
    pub parameters: BTreeMap<String, String>,
}

/// The commits that a reader of an older version has yet to see.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Backlog {
    /// The time of the first.
    pub since: Option<DateTime<Utc>>,
    /// From when the table's retention settings let its owner remove what [`Snapshot::change_since`] needs.
    pub expires: Option<DateTime<Utc>>,
}

/// What every format knows about a version.
pub(crate) struct Description {
    pub location: Location,
    pub id: String,
    pub version: Version,
    pub committed_at: Option<DateTime<Utc>>,
    pub properties: BTreeMap<String, String>,
    pub columns: Arc<Columns>,
    pub layout: Layout,
}

/// What a table format provides. [`Snapshot`] documents the methods.
#[async_trait]
pub(crate) trait Table: Send + Sync {
    fn description(&self) -> &Description;
    fn files(&self) -> Files;
    async fn at(&self, version: Version) -> Result<Snapshot>;
    async fn follows(&self, version: Version) -> Result<bool>;
    async fn change_since(&self, version: Version) -> Result<Change>;
    async fn history(&self) -> Result<Vec<HistoryEntry>>;
    async fn backlog(&self, version: Version) -> Result<Backlog>;

    fn as_delta(self: Arc<Self>) -> Option<Arc<DeltaSnapshot>> {
        None
    }
}

/// One version of a table. Cheap to clone.
#[derive(Clone)]
pub struct Snapshot {
    table: Arc<dyn Table>,
    /// How it was found, if by name.
    pub(crate) entry: Option<Arc<CatalogEntry>>,
}

impl Snapshot {
    pub(crate) fn new(table: impl Table + 'static) -> Self {
        Self { table: Arc::new(table), entry: None }
    }

    /// The latest version of the table in a folder, or the one that an Iceberg metadata file describes. `None` if there
    /// is no table.
    pub async fn open(location: &Location) -> Result<Option<Self>> {
        if !IcebergSnapshot::is_metadata_file(location)
            && let Some(delta) = DeltaSnapshot::open(location).await?
        {
            return Ok(Some(Self::new(delta)));
        }
        IcebergSnapshot::open(location).await
    }

    /// Looks again where this one was found, which for a table in a catalog is the catalog.
    pub async fn latest(&self) -> Result<Option<Self>> {
        match &self.entry {
            Some(entry) => entry.clone().open().await,
            None if self.table.clone().as_delta().is_none() => Self::open_iceberg(self.location()).await,
            None => Self::open(self.location()).await,
        }
    }

    /// Another version of the same table.
    pub async fn at(&self, version: Version) -> Result<Self> {
        if version == self.version() { Ok(self.clone()) } else { self.table.at(version).await }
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

    /// Tells this version from another that gets its number. `None` where numbers are never used twice, as in Iceberg.
    pub fn content_id(&self) -> Option<ContentId> {
        self.table.clone().as_delta().map(|delta| delta.state.content)
    }

    /// Whether the table once had `content` at `version`, and its history now says otherwise: it was put back from a
    /// copy, or has lost commits. False where the history no longer tells.
    pub async fn has_forked_from(&self, version: Version, content: ContentId) -> Result<bool> {
        let Some(delta) = self.table.clone().as_delta() else { return Ok(false) };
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

    /// A column that was declared with CHAR or VARCHAR in its type has that type in its metadata, under Spark's key.
    pub fn schema(&self) -> SchemaRef {
        self.table.description().columns.schema.clone()
    }

    /// The schema with each column's NOT NULL, and its comment under the metadata key `comment`.
    pub fn declared_schema(&self) -> SchemaRef {
        let Some(delta) = self.table.clone().as_delta() else { return self.schema() };
        Schema::new(crate::delta::schema::declared(self.location(), &delta.metadata, self.schema().fields())).into()
    }

    /// Whether the table's writers keep a change feed.
    pub fn has_feed(&self) -> bool {
        self.table.clone().as_delta().is_some_and(|delta| delta.metadata.has_feed())
    }

    pub fn layout(&self) -> Layout {
        self.table.description().layout.clone()
    }

    /// The number that [`Transaction::set_transaction`](crate::Transaction::set_transaction) last gave to `app_id`.
    pub fn transaction(&self, app_id: &str) -> Option<i64> {
        self.table.clone().as_delta()?.state.transactions.get(app_id).map(|transaction| transaction.version)
    }

    /// Stays the same for as long as the name means the same stored column. It does not cover the type.
    pub fn column_identity(&self, name: &str) -> Option<String> {
        self.table.description().columns.get(name).map(Column::identity)
    }

    pub fn files(&self) -> Files {
        self.table.files()
    }

    /// Whether the table has been at `version`, by the time of this one.
    pub async fn follows(&self, version: Version) -> Result<bool> {
        Ok(version == self.version() || self.table.follows(version).await?)
    }

    /// What changed from `version` to this one. Reads metadata and deletes, but no rows.
    pub async fn change_since(&self, version: Version) -> Result<Change> {
        if version == self.version() { Ok(Change::none(self.files())) } else { self.table.change_since(version).await }
    }

    /// The commits up to this one, newest first, as far back as the table remembers.
    pub async fn history(&self) -> Result<Vec<HistoryEntry>> {
        self.table.history().await
    }

    /// The version that was the latest at `time`.
    pub async fn at_time(&self, time: DateTime<Utc>) -> Result<Self> {
        match self.history().await?.into_iter().find(|entry| entry.timestamp <= time) {
            Some(entry) => self.at(entry.version).await,
            None => Err(Error::Invalid(format!("the history of {} does not reach back to {time}", self.location()))),
        }
    }

    /// How old the commits after `version` are, and how long they are safe.
    pub async fn backlog(&self, version: Version) -> Result<Backlog> {
        if version == self.version() { Ok(Backlog::default()) } else { self.table.backlog(version).await }
    }

    pub(crate) fn writable(&self) -> Result<Arc<DeltaSnapshot>> {
        let delta = self.table.clone().as_delta();
        delta.ok_or_else(|| Error::Invalid(format!("{} is not a Delta table, so Atoll only reads it", self.location())))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at version {}", self.location(), self.version())
    }
}
