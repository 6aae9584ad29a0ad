//! Deleting rows by position: with a deletion vector where the table allows it, and else by
//! rewriting their files.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use roaring::RoaringTreemap;

use super::Transaction;
use crate::delta::actions::Add;
use crate::delta::file::File;
use crate::delta::protocol;
use crate::delta::stats::Stats;
use crate::delta::vector::{self, VectorFile};
use crate::files::{DataFile, Part, PartRows};
use crate::scan::ROW_BITS;
use crate::{Error, Files, Metrics, Result, Scan, Split};

/// What takes the place of a file that goes.
pub(super) struct Replacement {
    pub files: Vec<Add>,
    /// The rows of the old file that `files` leave out, or `None` if they hold none of it.
    deleted: Option<RoaringTreemap>,
}

/// A file's number, its deleted rows, and the others.
type Rewrite = (usize, RoaringTreemap, Part);

impl Replacement {
    pub(super) fn nothing() -> Self {
        Self { files: Vec::new(), deleted: None }
    }

    /// The numbers of the rows that `old` had and this has not.
    pub(super) async fn rows_gone(&self, old: &File) -> Result<RoaringTreemap> {
        let mut gone = self.deleted.clone().unwrap_or_default();
        if self.deleted.is_none() {
            gone.insert_range(0..old.parquet().footer(&Metrics::default()).await?.rows());
        }
        Ok(gone - &*old.deleted().await?)
    }
}

impl Transaction {
    /// Deletes every row that the table had, and leaves its definition as it is.
    pub fn delete_all(&mut self) {
        let files = self.base.as_ref().map_or(0, |base| base.state.files.len());
        self.replaced.extend((0..files).map(|number| (number, Replacement::nothing())));
    }

    /// Deletes the rows at `positions`, which a scan of the transaction's snapshot gave.
    pub async fn delete(&mut self, positions: Vec<u64>, metrics: Arc<Metrics>) -> Result<()> {
        let to_rewrite = self.mark(positions, &metrics).await?;
        let read = |(_, _, survivors): &Rewrite| {
            read_all(Files::new(self.writer.columns.clone(), [survivors.clone()]), metrics.clone())
        };
        let written = self.rewrite(to_rewrite.iter().map(read).collect()).await?;
        for ((number, deleted, _), files) in to_rewrite.into_iter().zip(written) {
            self.replaced.insert(number, Replacement { files, deleted: Some(deleted) });
        }
        Ok(())
    }

    /// Like [`Self::delete`], but drops the files that it would rewrite. Returns their other rows,
    /// which the caller must add again.
    pub async fn delete_for_rewrite(
        &mut self,
        positions: Vec<u64>,
        metrics: &Metrics,
    ) -> Result<Files> {
        // Added again, they could not be told from the rows that a change feed is to show as new.
        if self.has_feed() {
            self.delete(positions, Arc::default()).await?;
            return Ok(Files::new(self.writer.columns.clone(), []));
        }
        let to_rewrite = self.mark(positions, metrics).await?;
        self.replaced
            .extend(to_rewrite.iter().map(|(number, ..)| (*number, Replacement::nothing())));
        Ok(Files::new(
            self.writer.columns.clone(),
            to_rewrite.into_iter().map(|(.., survivors)| survivors),
        ))
    }

    /// Deletes the rows that can go without rewriting a file, and returns the rest of the work.
    async fn mark(&mut self, mut positions: Vec<u64>, metrics: &Metrics) -> Result<Vec<Rewrite>> {
        let stray = || {
            Error::Invalid(
                "a position to delete does not come from this version of the table".into(),
            )
        };
        let has_vectors = self.metadata.enables("delta.enableDeletionVectors")
            && protocol::features(&self.protocol).contains("deletionVectors");
        // The kernel cannot remove a file whose rows are tracked, but it can mark all of them.
        let only_vectors =
            has_vectors && protocol::features(&self.protocol).contains("rowTracking");
        let mut vectors = VectorFile::new(self.writer.staging.new_id());
        let (mut done, mut to_rewrite) = (Vec::new(), Vec::new());

        positions.sort_unstable();
        for positions in positions.chunk_by(|a, b| a >> ROW_BITS == b >> ROW_BITS) {
            let number = (positions[0] >> ROW_BITS) as usize;
            let base = self.base.as_ref().ok_or_else(stray)?;
            let file = base.live_files().get(number).ok_or_else(stray)?;
            let mut deleted = match self.replaced.get(&number).map(|earlier| &earlier.deleted) {
                Some(Some(deleted)) => deleted.clone(),
                Some(None) => continue,
                None => RoaringTreemap::clone(&*file.deleted().await?),
            };
            deleted.extend(positions.iter().map(|position| position & ((1 << ROW_BITS) - 1)));
            let rows = match file.rows() {
                Some(rows) => rows,
                None => file.parquet().footer(metrics).await?.rows(),
            };
            self.feed.is_needed |= deleted.len() < rows || file.add.deletion_vector.is_some();
            if deleted.max() >= Some(rows) {
                return Err(stray());
            } else if deleted.len() == rows && !only_vectors {
                done.push((number, Replacement::nothing()));
            } else if only_vectors || (has_vectors && deleted.len() <= rows / 2) {
                let mut stats = file.add.stats.as_deref().map(Stats::parse).unwrap_or_default();
                (stats.num_records, stats.tight_bounds) = (Some(rows), Some(false));
                let (stats, deletion_vector) =
                    (Some(stats.to_json()), Some(vectors.push(&deleted)));
                let files = vec![Add { stats, deletion_vector, ..file.add.clone() }];
                done.push((number, Replacement { files, deleted: Some(deleted) }));
            } else {
                let mut survivors = RoaringTreemap::new();
                survivors.insert_range(0..rows);
                let part = Part {
                    file: file.clone(),
                    rows: PartRows::Only(Arc::new(survivors - &deleted)),
                };
                to_rewrite.push((number, deleted, part));
            }
        }

        if !vectors.content.is_empty() {
            let staging = &self.writer.staging;
            staging
                .put(staging.table.join(&vector::file_name(vectors.id)), vectors.content.into())
                .await?;
        }
        self.replaced.extend(done);
        Ok(to_rewrite)
    }

    /// Writes each stream's rows to new files, on all cores.
    pub(super) async fn rewrite(
        &self,
        streams: Vec<BoxStream<'static, Result<RecordBatch>>>,
    ) -> Result<Vec<Vec<Add>>> {
        let workers = tokio::runtime::Handle::current().metrics().num_workers();
        Ok(self
            .writer
            .write_all(streams, workers)
            .await?
            .into_iter()
            .map(|written| written.files)
            .collect())
    }
}

pub(super) fn read_all(
    files: Files,
    metrics: Arc<Metrics>,
) -> BoxStream<'static, Result<RecordBatch>> {
    let columns = files.columns.all.iter().map(|column| column.name.clone()).collect();
    let splits = async move { files.scan(Scan { columns, metrics, ..Scan::default() }).await };
    stream::once(splits)
        .map_ok(|splits| stream::iter(splits).flat_map(Split::read))
        .try_flatten()
        .boxed()
}
