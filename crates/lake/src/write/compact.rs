//! Merging small files.
//!
//! Files of about one size are merged once there are [`FAN_IN`] of them. So a row is rewritten only
//! a few times in its life, and a partition never holds more than a few dozen small files.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Transaction;
use super::delete::{Replacement, read_all};
use super::writer::{FILE_ROWS, LARGE_BYTES};
use crate::delta::file::File;
use crate::files::DataFile;
use crate::{Error, Files, Result, Snapshot};

const FAN_IN: usize = 8;

/// Files with fewer rows than this all cost about the same to read, and make up the first tier.
const TINY_ROWS: u64 = 4096;

impl Snapshot {
    /// Merges small files if that is due, in a commit that changes no data. If it is not, or
    /// another writer is quicker, returns this same version.
    pub async fn compact(&self) -> Result<Snapshot> {
        match self.merge(tier, FAN_IN).await {
            // The winner may also have removed the files already.
            Err(Error::Conflict { .. } | Error::FileMissing { .. }) => Ok(self.clone()),
            outcome => outcome,
        }
    }

    /// What [`Self::compact`] would do, for another engine: a transaction that drops the files and
    /// changes no data, and their rows, which the caller must add again. None if nothing is due.
    pub fn compaction(&self) -> Result<Option<(Transaction, Files)>> {
        let Some((transaction, groups)) = self.to_merge(tier, FAN_IN)? else { return Ok(None) };
        let parts =
            groups.iter().flat_map(|group| group.parts.iter().map(|(_, part)| part.clone()));
        Ok(Some((transaction, Files::new(self.files().columns, parts))))
    }

    /// Merges all the files of each partition that are less than half full, whether that is due or
    /// not.
    pub async fn optimize(&self) -> Result<Snapshot> {
        let is_small = |file: &File| {
            file.live_rows() < Some(FILE_ROWS as u64 / 2) && file.add.size < 4 * LARGE_BYTES
        };
        self.merge(|file| is_small(file).then_some(0), 2).await
    }

    async fn merge(
        &self,
        tier: impl Fn(&File) -> Option<u32>,
        at_least: usize,
    ) -> Result<Snapshot> {
        let Some((mut transaction, groups)) = self.to_merge(tier, at_least)? else {
            return Ok(self.clone());
        };
        let streams = groups.into_iter().map(|group| read_all(group, Default::default())).collect();
        transaction.added = transaction.rewrite(streams).await?.concat();
        transaction.commit("OPTIMIZE", BTreeMap::new()).await
    }

    /// The files that share a partition and a tier, where there are `at_least` so many, and their
    /// removal.
    fn to_merge(
        &self,
        tier: impl Fn(&File) -> Option<u32>,
        at_least: usize,
    ) -> Result<Option<(Transaction, Vec<Files>)>> {
        let table = self.writable()?;
        let files = table.live_files();
        let tiers = (0..files.len()).filter_map(|number| {
            Some(((&files[number].add.partition_values, tier(&files[number])?), number))
        });
        let groups = tiers
            .into_group_map()
            .into_values()
            .filter(|group| group.len() >= at_least)
            .collect_vec();
        if groups.is_empty() {
            return Ok(None);
        }

        let mut transaction = Transaction::update(self)?;
        transaction.changes_data = false;
        transaction
            .replaced
            .extend(groups.iter().flatten().map(|&number| (number, Replacement::nothing())));
        let rows = |group: &Vec<usize>| {
            table.files_of(&group.iter().map(|&number| files[number].clone()).collect_vec())
        };
        Ok(Some((transaction, groups.iter().map(rows).collect())))
    }
}

/// None for a file that is large enough as it is.
fn tier(file: &File) -> Option<u32> {
    let rows = file
        .live_rows()
        .filter(|&rows| rows < FILE_ROWS as u64 / 4 && file.add.size < LARGE_BYTES)?;
    Some((rows / TINY_ROWS).checked_ilog(FAN_IN as u64).map_or(0, |tier| tier + 1))
}
