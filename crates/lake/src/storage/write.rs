//! The calls of a [`Location`] that change what is stored.

use std::path::Path;

use bytes::Bytes;

use super::{Durability, Location, Place, SyncBatch, local, sync};
use crate::{Error, Result};

impl Location {
    /// Makes the file `name` appear whole, unless it exists. Returns whether it did.
    pub async fn create(&self, name: &str, content: Bytes) -> Result<bool> {
        let created = self.create_after(SyncBatch::default(), name, content).await?;
        self.sync_entries()?;
        Ok(created)
    }

    /// Like [`Self::create`], but only once `batch` is on the disk. The name itself is not, before
    /// [`Self::sync_entries`].
    pub(crate) async fn create_after(
        &self,
        batch: SyncBatch,
        name: &str,
        content: Bytes,
    ) -> Result<bool> {
        match &self.join(name).place {
            Place::Local(path) => self.draft(batch, path, &content).await?.link(),
            Place::Remote(remote) => remote.create(content).await,
        }
    }

    /// Writes a file that is about to get its name, which must not reach the disk before the
    /// content and `batch` do.
    async fn draft(
        &self,
        mut batch: SyncBatch,
        path: &Path,
        content: &[u8],
    ) -> Result<local::Draft> {
        let draft = local::Draft::write(path, content)?;
        if self.durability == Durability::Synced {
            batch.add_content(draft.temporary());
            batch.add_folders(draft.holders_of_new_folders());
        }
        batch.wait().await?;
        Ok(draft)
    }

    /// Fails if this folder is on a store that would let [`Self::create`] overwrite a file. It asks
    /// each store once, and leaves an empty file here.
    pub(crate) async fn require_conditional_put(&self) -> Result<()> {
        match &self.place {
            Place::Local(_) => Ok(()),
            Place::Remote(remote) => remote.join("_atoll_probe").require_conditional_put().await,
        }
    }

    /// Makes the names in this folder survive a power failure.
    pub(crate) fn sync_entries(&self) -> Result<()> {
        self.sync_folder(self.local_path())
    }

    fn sync_folder(&self, folder: Option<&Path>) -> Result<()> {
        folder.filter(|_| self.durability == Durability::Synced).map_or(Ok(()), sync::sync_folder)
    }

    /// Makes the file `name` appear whole, in place of any that is there.
    pub async fn write(&self, name: &str, content: Bytes) -> Result<()> {
        self.join(name).put(content).await
    }

    /// Moves this folder in one step, to a place that holds nothing.
    pub async fn move_all_to(&self, other: &Self) -> Result<()> {
        match (&self.place, &other.place) {
            (Place::Local(from), Place::Local(to)) => {
                local::rename(from, to)?;
                let mut batch = SyncBatch::default();
                batch.add_folders(to.ancestors().chain(from.parent()));
                batch.wait().await
            }
            _ => Err(Error::Invalid(format!(
                "cannot move {self}: an object store does not rename folders"
            ))),
        }
    }

    /// Removes the file `name`, if it is there.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.join(name).delete().await
    }

    /// Removes this folder and all that it holds. On a disk it goes in one step. On an object store
    /// a table's log goes last, so what is left of it after a failure is still a table that can be
    /// dropped.
    pub async fn remove_all(&self) -> Result<()> {
        match &self.place {
            Place::Local(path) => {
                if local::hide(path)? {
                    self.sync_folder(path.parent())?;
                }
                path.parent().map_or(Ok(()), local::remove_hidden)
            }
            Place::Remote(remote) => remote.remove_all().await,
        }
    }

    /// Makes this file appear whole, in place of any that is there.
    pub(crate) async fn put(&self, content: Bytes) -> Result<()> {
        match &self.place {
            Place::Local(path) => {
                self.draft(SyncBatch::default(), path, &content).await?.rename()?;
                self.sync_folder(path.parent())
            }
            Place::Remote(remote) => remote.put(content).await,
        }
    }

    /// Writes a file under a fresh name, which no one reads before a commit names it. The caller
    /// syncs it.
    pub(crate) async fn put_fresh(&self, content: Bytes) -> Result<()> {
        match &self.place {
            Place::Local(path) => local::write(path, &content),
            Place::Remote(remote) => remote.put(content).await,
        }
    }

    /// Gives this file another name in the same store, without reading it.
    pub(crate) async fn move_to(&self, other: &Self) -> Result<()> {
        match (&self.place, &other.place) {
            (Place::Local(from), Place::Local(to)) => local::rename(from, to),
            (Place::Remote(from), Place::Remote(to)) if from.top() == to.top() => {
                from.rename(to).await
            }
            _ => Err(Error::Invalid(format!(
                "cannot move {self} to {other}, which is in another store"
            ))),
        }
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        match &self.place {
            Place::Local(path) => local::delete(path),
            Place::Remote(remote) => remote.delete().await,
        }
    }

    /// Deletes this file without waiting or reporting, for destructors.
    pub(crate) fn discard(self) {
        match (self.place, tokio::runtime::Handle::try_current()) {
            (Place::Local(path), _) => drop(local::delete(&path)),
            (Place::Remote(remote), Ok(runtime)) => {
                drop(runtime.spawn(async move { remote.delete().await }))
            }
            (Place::Remote(_), Err(_)) => {}
        }
    }

    /// Removes the half-written files that killed processes left in this folder.
    pub(crate) fn remove_leftovers(&self) -> Result<()> {
        self.local_path().map_or(Ok(()), local::remove_leftovers)
    }
}
