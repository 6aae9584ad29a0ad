//! The change between two versions of a table, from the files that came and went.
//!
//! Each (file, deletes) gets a signed count over the commits that changed data. Compactions are
//! left out, so a file can count twice, or be removed although the old version never had it: the
//! sum is right as a bag all the same.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::column::Columns;
use crate::files::{DataFile, Part, PartRows};
use crate::storage::CONCURRENT_REQUESTS;
use crate::{Files, Location, Result};

/// As bags, `rows(after) = rows(before) + rows(added) − rows(removed)`. Equal rows may be both
/// added and removed.
///
/// All three are read with the newer version's schema.
#[derive(Clone, Debug)]
pub struct Change {
    pub added: Files,
    pub removed: Files,
    /// The older version's rows, through the newest files that hold them, so that they outlive a
    /// vacuum.
    pub before: Files,
}

impl Change {
    /// Whether no data changed.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// No change to these files.
    pub fn none(files: Files) -> Self {
        let nothing = Files::new(files.columns.clone(), []);
        Self { added: nothing.clone(), removed: nothing, before: files }
    }
}

/// A signed count of files, in the order first seen.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    positions: HashMap<Location, usize>,
    /// For each file on storage, its entries with different deletes.
    files: Vec<Vec<(Arc<dyn DataFile>, i64)>>,
}

impl Tally {
    pub(crate) fn count(&mut self, file: Arc<dyn DataFile>, weight: i64) {
        let position =
            *self.positions.entry(file.parquet().location.clone()).or_insert(self.files.len());
        if position == self.files.len() {
            self.files.push(Vec::new());
        }
        let entries = &mut self.files[position];
        match entries.iter_mut().find(|(known, _)| known.deletes_id() == file.deletes_id()) {
            Some((_, count)) => *count += weight,
            None => entries.push((file, weight)),
        }
    }

    fn entries(&self) -> impl Iterator<Item = &(Arc<dyn DataFile>, i64)> {
        self.files
            .iter()
            .flatten()
            .filter(|(file, count)| *count != 0 && file.live_rows() != Some(0))
    }

    /// What reading the change would cost.
    pub(crate) fn bytes(&self) -> u64 {
        self.entries().map(|(file, count)| file.parquet().size * count.unsigned_abs()).sum()
    }

    /// `after` less this change, if that is a list of files. It is not if a file that came was then
    /// compacted away.
    pub(crate) fn undo(&self, after: &Files) -> Option<Files> {
        let mut before = Self::default();
        after.parts.iter().for_each(|(_, part)| before.count(part.file.clone(), 1));
        self.entries().for_each(|(file, count)| before.count(file.clone(), -count));
        let copies = |(file, count): &(Arc<dyn DataFile>, i64)| {
            vec![Part::whole(file.clone()); *count as usize]
        };
        let exact = before.entries().all(|(_, count)| *count > 0);
        exact.then(|| Files::new(after.columns.clone(), before.entries().flat_map(copies)))
    }

    /// The rows that came and the rows that went. Of a file that is on both sides, only the rows
    /// that differ.
    pub(crate) async fn sides(self) -> Result<Sides> {
        let each =
            stream::iter(self.files).map(sides_of_file).buffered(CONCURRENT_REQUESTS).boxed();
        let each: Vec<Sides> = each.try_collect().await?;
        let mut all = Sides::default();
        for sides in each {
            all.added.extend(sides.added);
            all.removed.extend(sides.removed);
        }
        Ok(all)
    }
}

#[derive(Default)]
pub(crate) struct Sides {
    pub added: Vec<Part>,
    pub removed: Vec<Part>,
}

impl Sides {
    pub(crate) fn into_change(self, columns: &Arc<Columns>, before: Files) -> Change {
        Change {
            added: Files::new(columns.clone(), self.added),
            removed: Files::new(columns.clone(), self.removed),
            before,
        }
    }
}

async fn sides_of_file(entries: Vec<(Arc<dyn DataFile>, i64)>) -> Result<Sides> {
    let (mut came, mut went) = (Vec::new(), Vec::new());
    for (file, count) in entries.into_iter().filter(|(file, _)| file.live_rows() != Some(0)) {
        let side = if count > 0 { &mut came } else { &mut went };
        side.extend(std::iter::repeat_n(file, count.unsigned_abs() as usize));
    }
    let mut sides = Sides::default();
    let pairs = came.len().min(went.len());
    sides.added.extend(came.drain(pairs..).map(Part::whole));
    sides.removed.extend(went.drain(pairs..).map(Part::whole));
    for (new, old) in came.into_iter().zip(went) {
        let (deleted_now, deleted_then) = futures::try_join!(new.deleted(), old.deleted())?;
        let only = |file, rows: roaring::RoaringTreemap| {
            (!rows.is_empty()).then(|| Part { file, rows: PartRows::Only(Arc::new(rows)) })
        };
        sides.added.extend(only(new, &*deleted_then - &*deleted_now));
        sides.removed.extend(only(old, &*deleted_now - &*deleted_then));
    }
    Ok(sides)
}
