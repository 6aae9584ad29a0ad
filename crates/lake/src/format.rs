//! What a table format provides, for one version of a table.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::column::Columns;
use crate::{Change, Error, Files, Layout, Location, Result, Version};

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
    /// From when the table's retention settings let its owner remove what
    /// [`Snapshot::change_since`](crate::Snapshot::change_since) needs.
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

/// [`Snapshot`](crate::Snapshot) documents the methods.
#[async_trait]
pub(crate) trait TableFormat: Any + Send + Sync {
    fn description(&self) -> &Description;
    fn files(&self) -> Files;
    async fn at(&self, version: Version) -> Result<Arc<dyn TableFormat>>;
    async fn follows(&self, version: Version) -> Result<bool>;
    async fn change_since(&self, version: Version) -> Result<Change>;
    async fn history(&self) -> Result<Vec<HistoryEntry>>;
    async fn backlog(&self, version: Version) -> Result<Backlog>;
}

/// What came of trying to make a version.
pub(crate) enum Claim {
    Won,
    /// Another writer's commit has the version. This one's files are of no use.
    Lost,
    /// The version does not exist, but a request that is still under way may yet make it.
    Failed(Error),
}
