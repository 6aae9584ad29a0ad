//! The files that an Iceberg table's snapshots have appended, for a stream that has yet to read them.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::file::File;
use super::{EMPTY, IcebergSnapshot};
use crate::files::DataFile;
use crate::{Appended, Error, Result, Version};

impl IcebergSnapshot {
    /// A compaction (`replace`) is passed over, and the files that it merged are read in its place.
    pub(crate) async fn appended_since(&self, version: Version) -> Result<Appended> {
        let line = match self.descent(version) {
            Some(line) => line,
            // All of them, if the first has not expired.
            None if version.0 == EMPTY => {
                let line = self.lineage().collect_vec();
                if line.last().is_some_and(|first| first.parent_snapshot_id.is_some()) {
                    return Ok(Appended {
                        files: self.files.clone(),
                        first_change: None,
                        vacuumed: None,
                    });
                }
                line.into_iter().rev().collect()
            }
            None => return self.appended_without_history(version).await,
        };
        let (mut unread, mut first_change) = (Vec::new(), None);
        for snapshot in line.into_iter().filter(|snapshot| snapshot.operation() != "replace") {
            let files = self.source.files(snapshot.snapshot_id).await?;
            // Some writers call an insert an overwrite.
            let only_adds = snapshot.operation() == "append" || {
                let before =
                    self.source.files(snapshot.parent_snapshot_id.unwrap_or(EMPTY)).await?;
                let after: HashSet<_> = files.iter().map(identity).collect();
                before.iter().all(|file| after.contains(&identity(file)))
            };
            if only_adds {
                unread.extend(
                    files
                        .into_iter()
                        .filter(|file| file.entry.added_by == Some(snapshot.snapshot_id)),
                );
            } else {
                first_change.get_or_insert(Version(snapshot.snapshot_id));
            }
        }
        Ok(Appended { files: self.source.files_of(&unread), first_change, vacuumed: None })
    }

    /// After a rollback, or once the snapshots between have expired, only the two ends tell.
    async fn appended_without_history(&self, version: Version) -> Result<Appended> {
        let (before, after) = (
            self.source.files(version.0).await?,
            self.source.files(self.description.version.0).await?,
        );
        let [had, has] =
            [&before, &after].map(|files| files.iter().map(identity).collect::<HashSet<_>>());
        if !had.is_subset(&has) {
            return Err(Error::no_history(&self.source.location, version));
        }
        let new = after.iter().filter(|file| !had.contains(&identity(file))).cloned().collect_vec();
        Ok(Appended { files: self.source.files_of(&new), first_change: None, vacuumed: None })
    }
}

fn identity(file: &Arc<File>) -> (&str, &str) {
    (&file.entry.path, file.deletes_id())
}
