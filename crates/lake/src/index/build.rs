//! Which indexes are worth building, and building them.
//!
//! Building one costs a few scans of its column. So it is built only for a file that has shown that
//! it lasts and that it is looked up again: one that the table already had at the model's last
//! refresh, and that an earlier lookup has missed too.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use arrow::array::ArrayRef;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;
use tokio::task::JoinSet;

use super::budget::Inventory;
use super::file::IndexFile;
use super::names::{FileName, IndexKind};
use super::{IndexUse, Indexes, Miss, io_failure, keys, values};
use crate::column::{Column, Columns};
use crate::files::{DataFile, Part, PartRows};
use crate::{Error, Files, Location, Metrics, Result, Scan, Split};

/// A scan is worth replacing if it passes over this many rows for each that it finds.
const LEAST_ROWS_PER_FIND: u64 = 16;

/// What building takes in memory at most, and an index of numbers on the disk, for each row.
const MEMORY_PER_ROW: u64 = 64;
const DISK_PER_ROW: u64 = 8;

/// A table as one refresh has met it.
pub struct TableVersions {
    /// At the last refresh.
    pub before: Files,
    pub now: Files,
}

/// What building may take.
pub struct Allowance {
    /// No index is started that is likely to end after this, except those of the first file: a
    /// lookup needs them all.
    pub until: Instant,
    pub threads: usize,
    pub bytes_of_memory: usize,
}

/// The indexes of one column of one file that are to be built.
struct Job {
    file: Arc<dyn DataFile>,
    name: FileName,
    column: Column,
    kinds: Vec<IndexKind>,
}

impl IndexUse {
    /// Builds the indexes that this refresh has missed, as far as they are worth it and allowed.
    pub async fn build_missed(&self, tables: &[TableVersions], allowance: Allowance) -> Result<()> {
        let mut missed =
            std::mem::take(&mut *self.missed.lock().unwrap_or_else(PoisonError::into_inner));
        missed.retain(|miss| {
            miss.rows_found.load(Ordering::Relaxed) * LEAST_ROWS_PER_FIND <= miss.rows_scanned
        });
        let places = |files: &Files| {
            files.parts.iter().map(|(_, part)| part.file.parquet().location.clone()).collect_vec()
        };
        if missed.is_empty() {
            return Ok(());
        }
        let live: HashSet<Location> = tables.iter().flat_map(|table| places(&table.now)).collect();
        let lasting: HashSet<Location> =
            tables.iter().flat_map(|table| places(&table.before)).collect();
        missed.retain(|miss| live.contains(&miss.file.parquet().location));

        let indexes = &self.indexes;
        std::fs::create_dir_all(&indexes.folder).map_err(io_failure("create", &indexes.folder))?;
        let inventory = indexes.sweep(&tables.iter().map(|table| &table.now).collect_vec())?;
        let (known, new): (Vec<_>, Vec<_>) =
            missed.into_iter().partition(|miss| indexes.was_missed_before(miss));
        new.iter().try_for_each(|miss| indexes.mark_as_missed(miss))?;

        let fits = |miss: &Miss| {
            let rows = miss.file.parquet().known_rows().unwrap_or(miss.rows_in_file);
            rows.saturating_mul(MEMORY_PER_ROW) <= allowance.bytes_of_memory as u64
        };
        let due = known
            .iter()
            .filter(|miss| lasting.contains(&miss.file.parquet().location) && fits(miss));
        // The lookups that need the fewest columns gain soonest.
        let jobs =
            due.sorted_by_key(|miss| miss.columns.len()).flat_map(|miss| indexes.jobs_for(miss));
        let jobs =
            jobs.unique_by(|job| (job.name.clone(), job.column.identity(), job.kinds.clone()));
        indexes.run_all(jobs.collect(), inventory, &allowance).await
    }
}

impl Indexes {
    /// Builds all that a lookup lacks, at once.
    pub(crate) async fn build_now(&self, miss: &Miss) -> Result<()> {
        std::fs::create_dir_all(&self.folder).map_err(io_failure("create", &self.folder))?;
        for job in self.jobs_for(miss) {
            Box::pin(self.clone().run(job, u64::MAX)).await?;
        }
        Ok(())
    }

    fn was_missed_before(&self, miss: &Miss) -> bool {
        self.folder.join(miss.name.of(&miss.key, IndexKind::Missed)).exists()
    }

    fn mark_as_missed(&self, miss: &Miss) -> Result<()> {
        let mark = self.folder.join(miss.name.of(&miss.key, IndexKind::Missed));
        std::fs::write(&mark, []).map_err(io_failure("write", &mark))
    }

    fn jobs_for(&self, miss: &Miss) -> Vec<Job> {
        let job = |column: &Column| {
            let is_key = column.identity() == miss.key.identity();
            let needed = [IndexKind::Values].into_iter().chain(is_key.then_some(IndexKind::Keys));
            let kinds =
                needed.filter(|kind| self.open(&miss.name, column, *kind).is_none()).collect_vec();
            (!kinds.is_empty()).then(|| Job {
                file: miss.file.clone(),
                name: miss.name.clone(),
                column: column.clone(),
                kinds,
            })
        };
        miss.columns.iter().filter_map(job).collect()
    }

    async fn run_all(
        &self,
        jobs: Vec<Job>,
        mut inventory: Inventory<'_>,
        allowance: &Allowance,
    ) -> Result<()> {
        let first_file = jobs.first().map(|job| job.name.clone());
        let mut waiting = jobs.into_iter();
        let (mut running, mut last_took) = (JoinSet::new(), Duration::ZERO);
        loop {
            while running.len() < allowance.threads
                && let Some(job) = waiting.next()
                && (first_file.as_ref() == Some(&job.name)
                    || Instant::now() + last_took < allowance.until)
            {
                let room = job.most_bytes().await?;
                if inventory.reserve(room)? {
                    let indexes = self.clone();
                    running.spawn(async move {
                        let start = Instant::now();
                        indexes.run(job, room).await.map(|used| (room - used, start.elapsed()))
                    });
                }
            }
            let Some(ended) = running.join_next().await else { return Ok(()) };
            let (spare, took) = ended.map_err(|error| Error::External(error.into()))??;
            inventory.release(spare);
            last_took = took;
        }
    }

    /// Returns the bytes that it wrote, which are no more than `room`.
    async fn run(self, job: Job, room: u64) -> Result<u64> {
        let arrays = job.read().await?;
        let mut used = 0;
        for kind in job.kinds {
            let sections = match kind {
                IndexKind::Keys => keys::encode(&arrays)?,
                _ => values::encode(&arrays, &job.column.data_type)?,
            };
            let bytes = IndexFile::bytes_for(&sections);
            if bytes <= room - used {
                let path = self.folder.join(job.name.of(&job.column, kind));
                IndexFile::write(&path, &sections).map_err(io_failure("write", &path))?;
                tracing::debug!(file = %job.file.parquet().location, column = job.column.name, ?kind, bytes, "indexed");
                used += bytes;
            }
        }
        Ok(used)
    }
}

impl Job {
    /// A generous guess at the size of its indexes.
    async fn most_bytes(&self) -> Result<u64> {
        let footer = self.file.parquet().footer(&Metrics::default()).await?;
        let schema = footer.parquet().file_metadata().schema_descr();
        let field = self.column.find(footer.fields());
        let leaf =
            (0..schema.num_columns()).find(|&leaf| Some(schema.get_column_root_idx(leaf)) == field);
        let chunks =
            footer.parquet().row_groups().iter().filter_map(|group| Some(group.column(leaf?)));
        let stored: i64 = chunks
            .map(|chunk| {
                chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))
            })
            .sum();
        Ok(2 * stored as u64 + footer.rows() * DISK_PER_ROW * (1 + self.kinds.len() as u64))
    }

    /// The column in all rows of the file, deleted or not.
    async fn read(&self) -> Result<Vec<ArrayRef>> {
        let mut all = RoaringTreemap::new();
        all.insert_range(0..self.file.parquet().footer(&Metrics::default()).await?.rows());
        let part = Part { file: self.file.clone(), rows: PartRows::Only(all.into()) };
        let files = Files::new(Columns::new(vec![self.column.clone()]), [part]);
        let splits =
            files.scan(Scan { columns: vec![self.column.name.clone()], ..Scan::default() }).await?;
        stream::iter(splits)
            .flat_map(Split::read)
            .map_ok(|batch| batch.column(0).clone())
            .try_collect()
            .await
    }
}
