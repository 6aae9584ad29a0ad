//! Copying a table to another folder, with its id, its history and its hidden state.

use futures::{StreamExt, TryStreamExt, stream};

use crate::delta::log::LOG_FOLDER;
use crate::{FileEntry, Location, Result, Snapshot};

/// Each is held in memory whole.
const COPIED_AT_ONCE: usize = 4;

impl Snapshot {
    /// The log goes last and in order, so a copy that is cut short is no table, or an earlier version of this one.
    pub async fn copy_to(&self, folder: &Location) -> Result<()> {
        let copy = async |file: FileEntry| folder.descend(&file.path).put(file.location.get().await?).await;
        let files = self.location().files().await?;
        let (log, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.path.starts_with(LOG_FOLDER));
        let copies: Vec<_> = others.into_iter().map(copy).collect();
        stream::iter(copies).buffer_unordered(COPIED_AT_ONCE).try_collect::<()>().await?;
        for file in log {
            copy(file).await?;
        }
        Ok(())
    }
}
