//! A table, whatever its version: how to find the latest, and how to make the next.
//!
//! Every table is opened by [`TableHandle::open`], and every commit becomes visible in
//! [`TableHandle::claim_version`]. Nothing else decides which version is the latest, so that this
//! can be left to a catalog.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::catalog::CatalogEntry;
use crate::delta::DeltaSnapshot;
use crate::delta::log::{Log, commit_name};
use crate::iceberg::IcebergSnapshot;
use crate::storage::SyncBatch;
use crate::{Catalog, Error, Location, Result, Snapshot, Version};

/// A table that may or may not exist. Making one does no I/O.
#[derive(Clone)]
pub struct TableHandle {
    location: Location,
    lookup: Lookup,
}

/// Who says what the latest version is.
#[derive(Clone)]
enum Lookup {
    /// The folder's Delta log or, if it has none, its Iceberg metadata.
    DeltaFirst,
    IcebergFirst,
    Catalog(Arc<CatalogEntry>),
}

/// What came of trying to make a version.
pub(crate) enum Claim {
    Won,
    /// Another writer's commit has the version. This one's files are of no use.
    Lost,
    /// The version does not exist, but a request that is still under way may yet make it.
    Failed(Error),
}

impl TableHandle {
    /// The table in a folder, or the one that an Iceberg metadata file describes.
    pub fn at(location: &Location) -> Self {
        Self { location: location.clone(), lookup: Lookup::DeltaFirst }
    }

    /// Like [`Self::at`], but of a folder that holds a table in both formats it is the Iceberg one.
    pub fn iceberg_at(location: &Location) -> Self {
        Self { location: location.clone(), lookup: Lookup::IcebergFirst }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The latest version. `None` if there is no table.
    pub async fn open(&self) -> Result<Option<Snapshot>> {
        match &self.lookup {
            Lookup::DeltaFirst => open_delta_first(&self.location).await,
            Lookup::IcebergFirst => match IcebergSnapshot::open(&self.location).await? {
                Some(iceberg) => Ok(Some(Snapshot::new(iceberg))),
                None => open_delta_first(&self.location).await,
            },
            Lookup::Catalog(entry) => open_in_catalog(entry.clone()).await,
        }
    }

    /// Makes `commit` the table's `version`, unless it has one, once `unsynced` is on the disk.
    ///
    /// An error means that the outcome is unknown.
    pub(crate) async fn claim_version(
        &self,
        version: Version,
        commit: Bytes,
        unsynced: SyncBatch,
    ) -> Result<Claim> {
        let (folder, name) = (Log::of(&self.location).folder, commit_name(version.0));
        let created = folder.create_after(unsynced, &name, commit.clone()).await;
        if matches!(created, Ok(true)) {
            return Ok(Claim::Won);
        }
        // The answer may have been lost, and a retry then finds the name taken by its own first
        // attempt.
        Ok(match folder.read(&name).await? {
            Some(found) if found == commit => Claim::Won,
            Some(_) => Claim::Lost,
            None => Claim::Failed(
                created.err().unwrap_or_else(|| Error::conflict(&self.location, version)),
            ),
        })
    }
}

async fn open_delta_first(location: &Location) -> Result<Option<Snapshot>> {
    if !IcebergSnapshot::is_metadata_file(location)
        && let Some(delta) = DeltaSnapshot::open(location).await?
    {
        return Ok(Some(Snapshot::new(delta)));
    }
    Ok(IcebergSnapshot::open(location).await?.map(Snapshot::new))
}

async fn open_in_catalog(entry: Arc<CatalogEntry>) -> Result<Option<Snapshot>> {
    let Some(location) = entry.locate().await? else { return Ok(None) };
    let found = open_delta_first(&location).await?;
    let mut snapshot = found.ok_or_else(|| Error::corrupt(&location, "no table is there"))?;
    snapshot.entry = Some(entry);
    Ok(Some(snapshot))
}

impl std::fmt::Debug for TableHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.location.fmt(f)
    }
}

impl Catalog {
    /// The latest version of the table that [`Self::locate`] finds.
    pub async fn open(
        &self,
        name: &str,
        namespace: &[String],
        table: &str,
        base: &Path,
    ) -> Result<Option<Snapshot>> {
        open_in_catalog(Arc::new(self.entry(name, namespace, table, base))).await
    }
}

impl Snapshot {
    /// The table of which this is a version.
    pub fn handle(&self) -> TableHandle {
        let lookup = match (&self.entry, self.as_delta()) {
            (Some(entry), _) => Lookup::Catalog(entry.clone()),
            (None, Some(_)) => Lookup::DeltaFirst,
            (None, None) => Lookup::IcebergFirst,
        };
        TableHandle { location: self.location().clone(), lookup }
    }

    /// Looks again where this one was found, which for a table in a catalog is the catalog.
    pub async fn latest(&self) -> Result<Option<Self>> {
        self.handle().open().await
    }
}
