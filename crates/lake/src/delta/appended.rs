//! The files that a Delta table's commits have appended, for a stream that has yet to read them.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::DeltaSnapshot;
use super::actions::PartitionValues;
use super::file::{File, Key};
use super::state::Commit;
use crate::files::DataFile;
use crate::{Appended, Error, Result, Version};

impl DeltaSnapshot {
    pub(crate) async fn appended_since(&self, version: Version) -> Result<Appended> {
        let missing = || Error::no_history(&self.description.location, version);
        let (mut unread, mut first_change) = (Vec::new(), None);
        for commit in self.commits_after(version).await?.ok_or_else(missing)? {
            if !commit.changes_data() {
                follow_compaction(&mut unread, &commit);
            } else if !commit.removes.iter().any(|(_, remove)| remove.data_change) {
                unread.extend(commit.adds.iter().filter(|file| file.add.data_change).cloned());
            } else if !take_back(&mut unread, &commit) {
                first_change.get_or_insert(Version(commit.version));
            }
        }
        let vacuumed = self.first_vacuumed(&unread).await?;
        Ok(Appended { files: self.files_of(&unread), first_change, vacuumed })
    }

    async fn first_vacuumed(&self, files: &[Arc<File>]) -> Result<Option<String>> {
        for file in files.iter().filter(|file| !self.state.files.contains_key(&file.key)) {
            match file.parquet().location.modified().await {
                Err(Error::FileMissing { path }) => return Ok(Some(path)),
                present => drop(present?),
            }
        }
        Ok(None)
    }
}

/// Where a compaction has merged only unread files, its own files take their place, since those
/// outlive a VACUUM. Rows stay in their partition, so each is decided apart.
fn follow_compaction(unread: &mut Vec<Arc<File>>, commit: &Commit) {
    let removed = keys_removed_by(commit);
    let is_merged = |file: &Arc<File>| removed.contains(&file.key);
    let merged: HashSet<&Key> =
        unread.iter().filter(|file| is_merged(file)).map(|file| &file.key).collect();
    let already_read = commit.removes.iter().filter(|(key, _)| !merged.contains(key));
    // A removal need not name its partition, and then any may be mixed.
    let mixed: Option<HashSet<_>> =
        already_read.map(|(_, remove)| remove.partition_values.as_ref()).collect();
    let Some(mixed) = mixed else { return };

    let partitions_of = |files: &mut dyn Iterator<Item = &Arc<File>>| -> HashSet<PartitionValues> {
        files.map(|file| file.add.partition_values.clone()).collect()
    };
    let inputs = partitions_of(&mut unread.iter().filter(|file| is_merged(file)));
    let mut replaced = &inputs & &partitions_of(&mut commit.adds.iter());
    replaced.retain(|partition| !mixed.contains(partition));
    let is_replaced = |file: &Arc<File>| replaced.contains(&file.add.partition_values);

    // The rows are counted, in case the commit is not what it seems.
    let rows =
        |files: &[&Arc<File>]| files.iter().map(|file| file.live_rows()).sum::<Option<u64>>();
    let old = unread.iter().filter(|file| is_merged(file) && is_replaced(file)).collect_vec();
    let new = commit.adds.iter().filter(|file| is_replaced(file)).collect_vec();
    if rows(&old).is_some_and(|count| rows(&new) == Some(count)) {
        unread.retain(|file| !(is_merged(file) && is_replaced(file)));
        unread.extend(new.into_iter().cloned());
    }
}

/// A RESTORE that only undoes unread appends changes nothing that the stream has seen. Returns
/// whether it is one.
fn take_back(unread: &mut Vec<Arc<File>>, commit: &Commit) -> bool {
    let removed = keys_removed_by(commit);
    let only_undoes = commit.info().operation.as_deref() == Some("RESTORE")
        && commit.adds.is_empty()
        && removed.is_subset(&unread.iter().map(|file| &file.key).collect());
    if only_undoes {
        unread.retain(|file| !removed.contains(&file.key));
    }
    only_undoes
}

fn keys_removed_by(commit: &Commit) -> HashSet<&Key> {
    commit.removes.iter().map(|(key, _)| key).collect()
}
