//! Merging small files.
//!
//! Files of about one size are merged once there are [`FAN_IN`] of them. So a row is rewritten only a few times in its
//! life, and a partition never holds more than a few dozen small files.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Transaction;
use super::delete::{Replacement, read_all};
use super::writer::FILE_ROWS;
use crate::delta::file::File;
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
        let tier = |file: &File| {
            let rows = file.live_rows().filter(|&rows| rows < FILE_ROWS as u64 / 4 && file.add.size < LARGE_BYTES)?;
            Some((rows / TINY_ROWS).checked_ilog(FAN_IN as u64).map_or(0, |tier| tier + 1))
        };
        match self.merge(tier, FAN_IN).await {
            // The winner may also have removed the files already.
            Err(Error::Conflict { .. } | Error::FileMissing { .. }) => Ok(self.clone()),
            outcome => outcome,
        }
    }

    /// Merges all the files of each partition that are less than half full, whether that is due or not.
    pub async fn optimize(&self) -> Result<Snapshot> {
        let is_small = |file: &File| file.live_rows() < Some(FILE_ROWS as u64 / 2) && file.add.size < 4 * LARGE_BYTES;
        self.merge(|file| is_small(file).then_some(0), 2).await
    }

    /// Merges the files that share a partition and a tier, where there are `at_least` so many.
    async fn merge(&self, tier: impl Fn(&File) -> Option<u32>, at_least: usize) -> Result<Snapshot> {
        let table = self.writable()?;
        let files = table.live_files();
        let tiers = (0..files.len())
            .filter_map(|number| Some(((&files[number].add.partition_values, tier(&files[number])?), number)));
        let groups = tiers.into_group_map().into_values().filter(|group| group.len() >= at_least).collect_vec();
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
        transaction.added = transaction.rewrite(streams).await?.concat();
        transaction.commit("OPTIMIZE", BTreeMap::new()).await
    }
}
