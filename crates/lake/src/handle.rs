//! A table, whatever its version: how to find the latest, and how to make the next.
//!
//! Every table is opened by [`TableHandle::open`], and every commit becomes visible in
//! [`TableHandle::claim_version`]. Nothing else decides which version is the latest, so both can be
//! left to a catalog.

use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;

use crate::catalog::CatalogEntry;
use crate::delta::DeltaSnapshot;
use crate::delta::log::{LOG_FOLDER, Listing, Log, commit_name};
use crate::format::Claim;
use crate::iceberg::IcebergSnapshot;
use crate::storage::SyncBatch;
use crate::{Error, HIDDEN_FOLDER, Location, Result, Snapshot};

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
            Lookup::Catalog(entry) => entry.open().await,
        }
    }

    /// Starts to read what [`Self::open`] will, if the table is within a
    /// [`ReadAhead`](crate::ReadAhead).
    pub fn open_ahead(&self) {
        DeltaSnapshot::open_ahead(&self.location, None);
    }

    /// The same for the tables in its hidden folder, and for the last file of each folder of this
    /// name there. Such a file must never be written twice.
    pub fn open_hidden_ahead(&self, records: &'static str) {
        let hidden = self.location.join(HIDDEN_FOLDER);
        self.location.meanwhile(async move {
            let Ok(Some(paths)) = hidden.few_files().await else { return };
            let files = paths.iter().filter_map(|path| path.rsplit_once('/'));
            for (folder, names) in files.into_group_map() {
                match folder.rsplit_once('/').unwrap_or(("", folder)) {
                    (table, LOG_FOLDER) => {
                        let listing = Listing::of(names.into_iter().map(Into::into).collect());
                        DeltaSnapshot::open_ahead(&hidden.descend(table), Some(listing));
                    }
                    (_, own) if own == records => names
                        .last()
                        .into_iter()
                        .for_each(|last| hidden.descend(folder).join(last).get_ahead()),
                    _ => {}
                }
            }
        });
    }

    /// A version that was just committed through this handle.
    pub(crate) fn snapshot(&self, table: DeltaSnapshot) -> Snapshot {
        let mut snapshot = Snapshot::new(table);
        if let Lookup::Catalog(entry) = &self.lookup {
            snapshot.entry = Some(entry.clone());
        }
        snapshot
    }

    /// Makes the `commit` that leads to `next`, unless the table has that version, once `unsynced` is
    /// on the disk.
    ///
    /// An error means that the outcome is unknown.
    pub(crate) async fn claim_version(
        &self,
        next: &mut DeltaSnapshot,
        commit: Bytes,
        unsynced: SyncBatch,
    ) -> Result<Claim> {
        if let (Lookup::Catalog(entry), Some(_)) = (&self.lookup, &next.segment.ratified) {
            return entry.ratify(next, commit, unsynced).await;
        }
        let version = next.description.version;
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

pub(crate) async fn open_delta_first(location: &Location) -> Result<Option<Snapshot>> {
    if !IcebergSnapshot::is_metadata_file(location)
        && let Some(delta) = DeltaSnapshot::open(location).await?
    {
        return Ok(Some(Snapshot::new(delta)));
    }
    Ok(IcebergSnapshot::open(location).await?.map(Snapshot::new))
}

impl std::fmt::Debug for TableHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.location.fmt(f)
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
