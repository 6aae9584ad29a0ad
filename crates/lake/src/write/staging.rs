//! The files that a transaction has written and not yet committed.
//!
//! Each file's name holds the version that its transaction means to become. A commit is a strict
//! compare-and-swap, so once the table has that version, a file that the log does not name never
//! will be. Orphans are thus known for certain, with no guess at how long a writer may take.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::storage::SyncBatch;
use crate::{Location, Result};

/// The first 32 bits of the ids made here. The last 40 are the version, and the rest are random.
const TAG: u128 = 0xA701_1A70;
const VERSION_MASK: u128 = (1 << 40) - 1;

/// A transaction goes on while so many files of up to this size are sent, which saves a small one
/// a round trip.
const UPLOADS_UNAWAITED: usize = 8;
const SMALL_UPLOAD_BYTES: usize = 1 << 20;

pub(super) struct Staging {
    pub table: Location,
    pub version: i64,
    files: Mutex<Vec<Location>>,
    /// Each file starts on its way to the disk as soon as it is written.
    unsynced: Mutex<SyncBatch>,
    /// The small files that are on their way to an object store.
    uploads: Mutex<JoinSet<Result<()>>>,
}

impl Staging {
    pub(super) fn new(table: &Location, version: i64) -> Self {
        let (files, unsynced, uploads) = Default::default();
        Self { table: table.clone(), version, files, unsynced, uploads }
    }

    /// An id for the name of a new file.
    pub(super) fn new_id(&self) -> Uuid {
        let random = Uuid::new_v4().as_u128() & (u128::MAX >> 32) & !VERSION_MASK;
        Uuid::from_u128(TAG << 96 | random | self.version as u128 & VERSION_MASK)
    }

    /// The file may be there only after [`Self::finish_uploads`].
    pub(super) async fn put(&self, file: Location, content: Bytes) -> Result<()> {
        self.files().push(file.clone());
        if file.local_path().is_none() && content.len() <= SMALL_UPLOAD_BYTES {
            let mut uploads = self.uploads.lock().unwrap_or_else(PoisonError::into_inner);
            if uploads.len() < UPLOADS_UNAWAITED {
                uploads.spawn(async move { file.put_fresh(content).await });
                return Ok(());
            }
        }
        file.put_fresh(content).await?;
        self.sync(&file);
        Ok(())
    }

    pub(super) async fn finish_uploads(&self) -> Result<()> {
        let uploads =
            std::mem::take(&mut *self.uploads.lock().unwrap_or_else(PoisonError::into_inner));
        uploads.join_all().await.into_iter().collect()
    }

    /// Moves a file that someone else wrote to `to`.
    pub(super) async fn take(&self, file: Location, to: Location) -> Result<()> {
        self.files().push(to.clone());
        file.move_to(&to).await?;
        self.sync(&to);
        Ok(())
    }

    pub(super) fn sync(&self, file: &Location) {
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner).add(file, &self.table);
    }

    /// What the commit must wait for.
    pub(super) fn take_unsynced(&self) -> SyncBatch {
        std::mem::take(&mut self.unsynced.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Takes the files out of the care of this, and so saves them from removal.
    pub(super) fn release(&self) -> Vec<Location> {
        std::mem::take(&mut self.files())
    }

    fn files(&self) -> MutexGuard<'_, Vec<Location>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let files = self.release();
        let uploads =
            std::mem::take(self.uploads.get_mut().unwrap_or_else(PoisonError::into_inner));
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) if !uploads.is_empty() => drop(runtime.spawn(async move {
                uploads.join_all().await;
                files.into_iter().for_each(Location::discard);
            })),
            _ => files.into_iter().for_each(Location::discard),
        }
    }
}

/// The version that a file was written for, if it was named here.
pub(crate) fn intended_version(name: &str) -> Option<i64> {
    let data = || name.strip_prefix("part-")?.strip_suffix(".parquet");
    let vector = || name.strip_prefix("deletion_vector_")?.strip_suffix(".bin");
    let id = Uuid::try_parse(data().or_else(vector)?).ok()?.as_u128();
    (id >> 96 == TAG).then_some((id & VERSION_MASK) as i64)
}
