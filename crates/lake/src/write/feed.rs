//! Change files, for the readers of a table's change feed.
//!
//! Where a commit has none, those readers take every row of a removed file as deleted, and every
//! row of an added one as inserted. That is right unless a file loses only some of its rows, or
//! rows are updated. Where a commit has any, they read nothing else, so then its whole change goes
//! into them.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use roaring::RoaringTreemap;

use super::Transaction;
use super::delete::read_all;
use crate::delta::actions::Add;
use crate::delta::file::File;
use crate::files::{DataFile, Part, PartRows};
use crate::scan::ROW_BITS;
use crate::{Files, Result};

pub(super) const FOLDER: &str = "_change_data";
pub(super) const CHANGE_TYPE: &str = "_change_type";

/// What a transaction knows of its change beyond the files that come and go.
#[derive(Default)]
pub(super) struct Feed {
    /// Whether those files would give a false account.
    pub is_needed: bool,
    /// The positions of the rows that are updated.
    old_rows: RoaringTreemap,
    /// The paths of the files that hold what those became.
    new_rows: HashSet<String>,
}

impl Transaction {
    /// Like [`Self::write`], for the new values of rows that are updated.
    pub async fn write_updated(
        &mut self,
        streams: Vec<BoxStream<'static, Result<RecordBatch>>>,
    ) -> Result<u64> {
        let first = self.added.len();
        let rows = self.write(streams).await?;
        self.feed.new_rows.extend(self.added[first..].iter().map(|add| add.path.clone()));
        self.feed.is_needed |= rows > 0;
        Ok(rows)
    }

    /// Says which of the rows that go by [`Self::delete`] are the old values of updated ones.
    pub fn mark_updated(&mut self, positions: &[u64]) {
        if self.has_feed() {
            self.feed.old_rows.extend(positions);
        }
    }

    /// A table with a column of the feed's own name can have no change files, and no one can read
    /// its feed.
    pub(super) fn has_feed(&self) -> bool {
        self.metadata.has_feed() && self.writer.columns.get(CHANGE_TYPE).is_none()
    }

    /// Reads back the rows that go and the rows that come, and writes each with its kind of change.
    pub(super) async fn write_change_files(&self) -> Result<Vec<Add>> {
        let Some(base) = self.base.as_ref().filter(|_| self.feed.is_needed && self.has_feed())
        else {
            return Ok(Vec::new());
        };
        let [mut deleted, mut before, mut after, mut inserted]: [Vec<Part>; 4] = Default::default();
        for (&number, replacement) in &self.replaced {
            let file = &base.live_files()[number];
            let gone = replacement.rows_gone(file).await?;
            let first_position = (number as u64) << ROW_BITS;
            let updated =
                gone.iter().filter(|row| self.feed.old_rows.contains(first_position | row));
            let updated: RoaringTreemap = updated.collect();
            for (side, rows) in [(&mut deleted, gone - &updated), (&mut before, updated)] {
                side.extend(
                    (!rows.is_empty())
                        .then(|| Part { file: file.clone(), rows: PartRows::Only(rows.into()) }),
                );
            }
        }
        for add in &self.added {
            let file: Arc<dyn DataFile> =
                Arc::new(File::new(&self.writer.staging.table, add.clone())?);
            if self.feed.new_rows.contains(&add.path) { &mut after } else { &mut inserted }
                .push(Part::whole(file));
        }

        let writer = Arc::new(self.writer.of_change_files());
        let kinds = [
            ("delete", deleted),
            ("update_preimage", before),
            ("update_postimage", after),
            ("insert", inserted),
        ];
        let labelled = kinds.map(|(kind, parts)| {
            let schema = writer.columns.schema.clone();
            let rows = read_all(Files::new(self.writer.columns.clone(), parts), Arc::default());
            rows.and_then(move |batch| {
                let label =
                    StringViewArray::from_iter_values(std::iter::repeat_n(kind, batch.num_rows()));
                let columns =
                    batch.columns().iter().cloned().chain([Arc::new(label) as ArrayRef]).collect();
                std::future::ready(
                    RecordBatch::try_new(schema.clone(), columns).map_err(Into::into),
                )
            })
        });
        let written = writer.write_all(vec![stream::iter(labelled).flatten().boxed()], 1).await?;
        let files = written.into_iter().flat_map(|written| written.files);
        Ok(files.map(|add| Add { data_change: false, stats: None, ..add }).collect())
    }
}
