//! Merging small files.
//!
//! Files of about one size are merged once there are [`FAN_IN`] of them. So a row is rewritten only a few times in its
//! life, and a partition never holds more than a few dozen small files.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Transaction;
use super::delete::{Replacement, read_all};
use super::writer::FILE_ROWS;
use crate::files::DataFile;
use crate::{Error, Result, Snapshot};

const FAN_IN: usize = 8;

/// Files with fewer rows than this all cost about the same to read, and make up the first tier.
const TINY_ROWS: u64 = 4096;

/// A file this large is left alone, however few its rows.
const LARGE_BYTES: u64 = 4 << 20;

impl Snapshot {
    /// Merges small files if that is due, in a commit that changes no data. If it is not, or another writer is
    /// quicker, returns this same version.
    pub async fn compact(&self) -> Result<Snapshot> {
        let table = self.writable()?;
        let files = table.live_files();
        if files.len() < FAN_IN {
            return Ok(self.clone());
        }
        let tiers = files.iter().enumerate().filter_map(|(number, file)| {
            let rows = file.live_rows().filter(|&rows| rows < FILE_ROWS as u64 / 4 && file.add.size < LARGE_BYTES)?;
            let tier = (rows / TINY_ROWS).checked_ilog(FAN_IN as u64);
            Some(((&file.add.partition_values, tier), number))
        });
        let groups = tiers.into_group_map().into_values().filter(|group| group.len() >= FAN_IN).collect_vec();
        if groups.is_empty() {
            return Ok(self.clone());
        }

        let mut transaction = Transaction::update(self)?;
        transaction.changes_data = false;
        transaction.replaced.extend(groups.iter().flatten().map(|&number| (number, Replacement::nothing())));
        let read = |group: &Vec<usize>| {
            read_all(
                table.files_of(&group.iter().map(|&number| files[number].clone()).collect_vec()),
                Default::default(),
            )
        };
        let streams = groups.iter().map(read).collect();
        let merge = async move {
            transaction.added = transaction.rewrite(streams).await?.concat();
            transaction.commit("OPTIMIZE", BTreeMap::new()).await
        };
        match merge.await {
            // The winner may also have removed the files already.
            Err(Error::Conflict { .. } | Error::FileMissing { .. }) => Ok(self.clone()),
            outcome => outcome,
        }
    }
}
