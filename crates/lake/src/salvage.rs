//! Finding damage in a Delta table, and getting back to a log that every reader can replay.
//!
//! A log is mended by giving each commit from the first damaged one on the content of a commit that
//! changes nothing. The table is then as it was before that commit, and no version number is used
//! twice, so two processes that mend at once do no harm. The files that were there are kept under
//! [`SET_ASIDE`].

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::delta::actions::CommitInfo;
use crate::delta::log::{LAST_CHECKPOINT, LOG_FOLDER, Listing, Log, commit_name};
use crate::delta::{DeltaSnapshot, protocol, vector};
use crate::files::DataFile;
use crate::storage::CONCURRENT_REQUESTS;
use crate::write::intended_version;
use crate::{Error, FileEntry, HIDDEN_FOLDER, Location, Metrics, Result, Snapshot, TableHandle};

/// A folder of the table's, which VACUUM skips for its underscore.
const SET_ASIDE: &str = "_atoll_damaged";

/// What can be read of the table in a folder, whose log may be damaged.
pub struct Salvage {
    handle: TableHandle,
    /// The latest version or, in a damaged log, the last one before the damage.
    pub table: Option<Snapshot>,
    /// Why the latest version cannot be read, if it cannot.
    pub damage: Option<Error>,
}

impl From<Snapshot> for Salvage {
    fn from(table: Snapshot) -> Self {
        Self { handle: table.handle(), table: Some(table), damage: None }
    }
}

impl TableHandle {
    /// Like [`Self::open`], for a table whose log may be damaged. Writes nothing.
    pub async fn salvage(&self) -> Result<Salvage> {
        let location = self.location();
        let (table, damage) = match self.open().await {
            Err(damage @ Error::Corrupt { .. }) => {
                let log = Log::of(location);
                let listing = log.list().await?;
                if listing.latest().is_none() {
                    return Err(damage);
                }
                (last_readable(&log, &listing).await?.map(Snapshot::new), Some(damage))
            }
            opened => (opened?, None),
        };
        Ok(Salvage { handle: self.clone(), table, damage })
    }
}

impl Salvage {
    pub fn handle(&self) -> &TableHandle {
        &self.handle
    }

    pub fn location(&self) -> &Location {
        self.handle.location()
    }

    /// Whether the folder holds no table, but what a killed DROP or CREATE has left of one.
    pub async fn is_remnant(&self) -> Result<bool> {
        if self.table.is_some() || self.damage.is_some() {
            return Ok(false);
        }
        let files = self.location().files().await?;
        let is_of_a_table = |file: &FileEntry| {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            intended_version(name).is_some()
                || file.path.split_once('/').is_some_and(|(folder, _)| folder == HIDDEN_FOLDER)
        };
        let has_log = self.location().children().await?.iter().any(|name| name == LOG_FOLDER);
        Ok(has_log || (!files.is_empty() && files.iter().all(is_of_a_table)))
    }

    /// The latest version, unless the log is damaged.
    pub fn undamaged(self) -> Result<Option<Snapshot>> {
        self.damage.map_or(Ok(self.table), Err)
    }

    /// Takes a damaged log back to [`Self::table`]. If there is none, the whole log is set aside,
    /// which leaves no table.
    pub async fn mend(&mut self) -> Result<()> {
        if self.damage.is_none() {
            return Ok(());
        }
        // Another process may have mended it by now.
        let log = Log::of(self.location());
        let listing = log.list().await?;
        self.table = match last_readable(&log, &listing).await? {
            Some(whole) => {
                void_after(&whole, &log, &listing).await?;
                self.handle.open().await?
            }
            None => {
                for (_, _, name) in listing.entries().collect_vec() {
                    set_aside(&log, name).await?;
                }
                log.folder.remove_all().await?;
                None
            }
        };
        self.damage = None;
        Ok(())
    }
}

async fn last_readable(log: &Log, listing: &Listing) -> Result<Option<DeltaSnapshot>> {
    let mut segment = log.readable_part(listing).await?;
    loop {
        match DeltaSnapshot::replay(&log.table, segment.clone()) {
            Err(Error::Corrupt { .. }) if segment.commits.pop().is_some() => {}
            Err(Error::Corrupt { .. }) => return Ok(None),
            replayed => return replayed.map(Some),
        }
    }
}

async fn void_after(whole: &DeltaSnapshot, log: &Log, listing: &Listing) -> Result<()> {
    protocol::check_writable(&log.table, &whole.protocol, &whole.metadata)?;
    let kept = whole.state.version;
    let later = listing.entries().filter(|(version, ..)| *version > kept).collect_vec();
    for (_, kind, name) in &later {
        set_aside(log, name).await?;
        // A checkpoint or a checksum would speak of what the commits no longer do.
        if *kind != ".json" {
            log.folder.remove(name).await?;
        }
    }
    log.folder.remove(LAST_CHECKPOINT).await?;
    // The damaged commit goes last, so that the table is unreadable until it is right.
    let parameters = BTreeMap::from([("version".to_owned(), kept.to_string())]);
    for version in (kept + 1..=listing.latest().unwrap_or(kept)).rev() {
        let info = CommitInfo::line("RESTORE", &parameters, Some(kept), 0);
        log.folder.write(&commit_name(version), Bytes::from(info + "\n")).await?;
    }
    Ok(())
}

async fn set_aside(log: &Log, name: &str) -> Result<()> {
    if let Some(content) = log.folder.read(name).await? {
        let copy = format!("{name}.{:08x}", crc32fast::hash(&content));
        log.table.join(SET_ASIDE).create(&copy, content).await?;
    }
    Ok(())
}

impl Snapshot {
    /// Fails if a file of this version is missing from the local disk, or is not as long as the log
    /// says. That is what a power failure does, and it is quick to see. On an object store it
    /// checks nothing.
    pub fn check_file_sizes(&self) -> Result<()> {
        let Ok(table) = self.writable() else { return Ok(()) };
        for file in table.state.files.values() {
            file.parquet().location.require_local_size(file.add.size)?;
            if let Some(deletes) = &file.add.deletion_vector
                && let Some(location) = vector::location(self.location(), deletes)?
            {
                location.require_local_size(vector::end_in_file(deletes))?;
            }
        }
        Ok(())
    }

    /// Fails unless the footer and the deletion vector of every file of this version can be read.
    pub async fn check_files(&self) -> Result<()> {
        let (table, metrics) = (self.writable()?, Metrics::default());
        let checks = table.live_files().iter().map(|file| async {
            file.parquet().footer(&metrics).await?;
            file.deleted().await.map(drop)
        });
        stream::iter(checks.collect_vec()).buffer_unordered(CONCURRENT_REQUESTS).try_collect().await
    }
}
