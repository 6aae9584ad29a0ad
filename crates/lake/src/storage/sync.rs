//! Making local files survive a power failure. An object store does that by itself.
//!
//! A file is safe once its content is synced, and so is each folder on the way to it that has a new
//! entry. One sync takes about as long as several side by side, so they are gathered in a batch,
//! which is awaited once.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::local::{failed, is_absent};
use super::{Durability, Location};
use crate::{Error, Result};

/// Each sync holds a thread. This covers all the files and folders of a small commit.
static SYNCS_AT_ONCE: Semaphore = Semaphore::const_new(8);

/// A file up to this size goes to the disk in one piece, so a power failure leaves it whole or
/// plainly broken. A larger one could get a hole that no reader notices, and is synced even if it
/// could be rebuilt.
const ONE_PIECE_BYTES: u64 = 64 << 10;

/// What must be on the disk before a later step may be.
#[derive(Default)]
pub(crate) struct SyncBatch {
    started: Vec<JoinHandle<Result<()>>>,
    /// These wait for the end, since more entries may come.
    folders: BTreeSet<PathBuf>,
}

impl SyncBatch {
    /// Starts to sync a file that is written, and notes the folders that lead to it from `top`.
    pub(crate) fn add(&mut self, file: &Location, top: &Location) {
        let (Some(path), Some(top)) = (file.local_path(), top.local_path()) else { return };
        if file.durability == Durability::Synced {
            self.add_content(path);
            self.add_folders(path.ancestors().skip(1).take_while(|folder| folder.starts_with(top)));
        } else if path.metadata().is_ok_and(|metadata| metadata.len() > ONE_PIECE_BYTES) {
            self.add_content(path);
        }
    }

    /// Notes every folder above this one, for when it is not known which of them are new.
    pub(crate) fn add_path_to(&mut self, folder: &Location) {
        if let (Some(path), Durability::Synced) = (folder.local_path(), folder.durability) {
            self.add_folders(path.ancestors());
        }
    }

    pub(super) fn add_content(&mut self, file: &Path) {
        self.start(file.to_owned(), sync_file);
    }

    pub(super) fn add_folders<'a>(&mut self, folders: impl Iterator<Item = &'a Path>) {
        self.folders.extend(folders.map(Path::to_owned));
    }

    pub(crate) async fn wait(mut self) -> Result<()> {
        for folder in std::mem::take(&mut self.folders) {
            self.start(folder, sync_folder);
        }
        for task in self.started {
            task.await.map_err(|error| Error::External(error.into()))??;
        }
        Ok(())
    }

    fn start(&mut self, path: PathBuf, sync: fn(&Path) -> Result<()>) {
        self.started.push(tokio::spawn(async move {
            let _turn = SYNCS_AT_ONCE.acquire().await;
            tokio::task::spawn_blocking(move || sync(&path))
                .await
                .map_err(|error| Error::External(error.into()))?
        }));
    }
}

/// A file that is gone has nothing to lose.
fn sync_file(path: &Path) -> Result<()> {
    // Windows syncs only what is open for writing.
    match File::options()
        .read(true)
        .write(cfg!(windows))
        .open(path)
        .and_then(|file| file.sync_all())
    {
        Err(error) if is_absent(&error) => Ok(()),
        outcome => outcome.map_err(failed("sync", path)),
    }
}

/// Some systems cannot sync a folder, and need not; nor can a folder that is another user's have an
/// entry of ours.
pub(super) fn sync_folder(path: &Path) -> Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|folder| folder.sync_all()) {
        Err(error)
            if is_absent(&error)
                || matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) =>
        {
            Ok(())
        }
        outcome => outcome.map_err(failed("sync", path)),
    }
}
