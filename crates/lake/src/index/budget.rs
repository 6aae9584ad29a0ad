//! What the folder of indexes holds, and what must go from it.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::names::{FileName, IndexKind};
use super::{Indexes, io_failure};
use crate::{Files, Result};

const HOUR: Duration = Duration::from_secs(3600);

/// An index that has not been used for this long is removed. It outlasts a model that is refreshed
/// every month.
const UNUSED_FOR_TOO_LONG: Duration = HOUR.saturating_mul(24 * 35);

/// Only one that has not been used for this long makes room for another. Otherwise two that do not
/// both fit would be built in turn for ever.
const IDLE: Duration = HOUR.saturating_mul(25);

/// Holds the budget. Its time is that of the last sweep.
const LAST_SWEEP: &str = "budget";

/// The indexes that one table has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct IndexSize {
    /// The columns by which rows can be looked up, in some of its files or all.
    pub keys: Vec<String>,
    /// The columns that such a lookup can read.
    pub columns: Vec<String>,
    pub bytes: u64,
}

struct Entry {
    name: String,
    bytes: u64,
    unused_for: Duration,
}

/// The folder's content, as a build goes on.
pub(super) struct Inventory<'i> {
    indexes: &'i Indexes,
    /// The longest unused last.
    entries: Vec<Entry>,
    bytes: u64,
}

impl Indexes {
    /// None if the table with these files has no index.
    pub fn size_of(&self, table: &Files) -> Option<IndexSize> {
        let sizes: HashMap<_, _> =
            self.list().into_iter().map(|entry| (entry.name, entry.bytes)).collect();
        if sizes.is_empty() {
            return None;
        }
        let files = names_of(table).collect_vec();
        let mut size = IndexSize { keys: Vec::new(), columns: Vec::new(), bytes: 0 };
        for column in &table.columns.all {
            for (kind, names) in
                [(IndexKind::Keys, &mut size.keys), (IndexKind::Values, &mut size.columns)]
            {
                let bytes: u64 =
                    files.iter().filter_map(|file| sizes.get(&file.of(column, kind))).sum();
                names.extend((bytes > 0).then(|| column.name.clone()));
                size.bytes += bytes;
            }
        }
        (size.bytes > 0).then_some(size)
    }

    /// The size of them all, and the most that it may be.
    pub fn bytes_and_budget(&self) -> (u64, u64) {
        (self.list().iter().map(|entry| entry.bytes).sum(), self.budget)
    }

    /// Removes old indexes once a day, and those past the budget as soon as it is lowered.
    pub fn sweep_if_due(&self) -> Result<()> {
        let mark = self.folder.join(LAST_SWEEP);
        let is_recent =
            || mark.metadata().ok()?.modified().ok()?.elapsed().ok().map(|age| age < 24 * HOUR);
        let has_same_budget =
            std::fs::read_to_string(&mark).is_ok_and(|text| text == self.budget.to_string());
        if (has_same_budget && is_recent() == Some(true)) || !self.folder.exists() {
            return Ok(());
        }
        self.sweep(&[])?;
        std::fs::write(&mark, self.budget.to_string()).map_err(io_failure("write", &mark))
    }

    /// Removes what is old or past the budget, and the indexes of files that have left these
    /// `tables`.
    pub(super) fn sweep(&self, tables: &[&Files]) -> Result<Inventory<'_>> {
        let live: HashSet<_> = tables.iter().flat_map(|table| names_of(table)).collect();
        let folders: HashSet<_> = live.iter().map(FileName::folder).collect();
        let is_useless = |entry: &Entry| {
            let has_left = FileName::in_name(&entry.name)
                .is_some_and(|file| folders.contains(file.folder()) && !live.contains(&file));
            match entry.name.ends_with(".tmp") {
                true => entry.unused_for > HOUR,
                false => has_left || entry.unused_for > UNUSED_FOR_TOO_LONG,
            }
        };
        let (useless, mut entries): (Vec<_>, Vec<_>) =
            self.list().into_iter().partition(is_useless);
        useless.iter().try_for_each(|entry| self.remove(entry))?;
        entries.sort_by_key(|entry| entry.unused_for);
        let bytes = entries.iter().map(|entry| entry.bytes).sum();
        let mut inventory = Inventory { indexes: self, entries, bytes };
        inventory.shrink_to(self.budget, Duration::ZERO)?;
        Ok(inventory)
    }

    fn list(&self) -> Vec<Entry> {
        let entry = |found: std::fs::DirEntry| {
            let name = found
                .file_name()
                .into_string()
                .ok()
                .filter(|name| FileName::in_name(name).is_some())?;
            let about = found.metadata().ok()?;
            let unused_for = about.modified().ok()?.elapsed().unwrap_or_default();
            Some(Entry { name, bytes: about.len(), unused_for })
        };
        std::fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(entry).collect()
    }

    fn remove(&self, entry: &Entry) -> Result<()> {
        let path = self.folder.join(&entry.name);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(io_failure("remove", &path)(error))
            }
            _ => Ok(()),
        }
    }
}

impl Inventory<'_> {
    /// Whether there is room for this many more bytes, if idle indexes give way. They then count as
    /// taken.
    pub(super) fn reserve(&mut self, bytes: u64) -> Result<bool> {
        let idle: u64 = self
            .entries
            .iter()
            .filter(|entry| entry.unused_for >= IDLE)
            .map(|entry| entry.bytes)
            .sum();
        if self.bytes - idle + bytes > self.indexes.budget {
            return Ok(false);
        }
        self.shrink_to(self.indexes.budget - bytes, IDLE)?;
        self.bytes += bytes;
        Ok(true)
    }

    /// Gives back what was reserved and not used.
    pub(super) fn release(&mut self, bytes: u64) {
        self.bytes -= bytes;
    }

    fn shrink_to(&mut self, bytes: u64, unused_for: Duration) -> Result<()> {
        while self.bytes > bytes
            && let Some(entry) = self.entries.pop_if(|entry| entry.unused_for >= unused_for)
        {
            self.indexes.remove(&entry)?;
            self.bytes -= entry.bytes;
        }
        Ok(())
    }
}

fn names_of(table: &Files) -> impl Iterator<Item = FileName> {
    table.parts.iter().filter_map(|(_, part)| FileName::new(&*part.file))
}
