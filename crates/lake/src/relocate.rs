//! Moving a table to another folder, with its id, its history and its hidden state.

use futures::{StreamExt, TryStreamExt, stream};

use crate::delta::log::LOG_FOLDER;
use crate::{Error, FileEntry, Location, Result, Snapshot, Version};

/// Each is held in memory whole.
const COPIED_AT_ONCE: usize = 4;

impl Snapshot {
    /// The log goes last and in order, so a copy that is cut short is no table, or an earlier
    /// version of this one.
    pub async fn copy_to(&self, folder: &Location) -> Result<()> {
        let copy = async |file: FileEntry| {
            folder.descend(&file.path).put(file.location.get().await?).await
        };
        let files = self.location().files().await?;
        let (log, others): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.path.starts_with(LOG_FOLDER));
        let copies: Vec<_> = others.into_iter().map(copy).collect();
        stream::iter(copies).buffer_unordered(COPIED_AT_ONCE).try_collect::<()>().await?;
        for file in log {
            copy(file).await?;
        }
        Ok(())
    }

    /// Empties the table's folder but for the file `kept`, unless the table has moved on since this
    /// version. The log goes before the data, and on a disk in one step.
    pub async fn remove_all_but(&self, kept: &str) -> Result<()> {
        let folder = self.location();
        if self.latest().await?.is_some_and(|latest| latest.version() != self.version()) {
            return Err(Error::Conflict {
                table: folder.to_string(),
                version: Version(self.version().0 + 1),
            });
        }
        self.unpublish().await?;
        folder.join(LOG_FOLDER).remove_all().await?;
        for file in folder.files().await?.into_iter().filter(|file| file.path != kept) {
            file.location.delete().await?;
        }
        for name in folder.children().await?.into_iter().filter(|name| name != kept) {
            folder.join(&name).remove_all().await?;
        }
        Ok(())
    }
}
