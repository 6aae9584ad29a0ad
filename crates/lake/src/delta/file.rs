//! A data file as the log describes it.

use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use async_trait::async_trait;
use roaring::RoaringTreemap;
use tokio::sync::OnceCell;

use super::actions::{Add, DeletionVector, Remove, decode_path};
use super::stats::Stats;
use super::{partition, vector};
use crate::bounds::ColumnBounds;
use crate::column::{Column, same_name};
use crate::files::DataFile;
use crate::parquet_file::ParquetFile;
use crate::{Error, Location, Result};

/// What the log reconciles on: a path, and a deletion vector.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(Arc<(String, String)>);

impl Key {
    pub(crate) fn new(
        table: &Location,
        path: &str,
        vector: &Option<DeletionVector>,
    ) -> Result<Self> {
        let id = |vector: &DeletionVector| {
            format!(
                "{}{}@{}",
                vector.storage_type,
                vector.path_or_inline_dv,
                vector.offset.unwrap_or_default()
            )
        };
        // `/a/f`, `file:/a/f` and `file:///a/f` are one file.
        let path = decode_path(path);
        let is_absolute = path.starts_with('/') || path.contains(":/");
        let path = if is_absolute { table.resolve(&path)?.to_string() } else { path.into_owned() };
        Ok(Self(Arc::new((path, vector.as_ref().map(id).unwrap_or_default()))))
    }
}

pub(crate) struct File {
    pub add: Add,
    pub key: Key,
    table: Location,
    parquet: Arc<ParquetFile>,
    stats: OnceLock<Stats>,
    deleted: OnceCell<Arc<RoaringTreemap>>,
}

impl File {
    pub(crate) fn new(table: &Location, add: Add) -> Result<Self> {
        let key = Key::new(table, &add.path, &add.deletion_vector)?;
        let parquet = ParquetFile::new(table.resolve(&decode_path(&add.path))?, add.size).into();
        Ok(Self {
            add,
            key,
            table: table.clone(),
            parquet,
            stats: OnceLock::new(),
            deleted: OnceCell::new(),
        })
    }

    /// For the same file under another deletion vector.
    pub(crate) fn share_footer(&mut self, earlier: &Self) {
        if (self.add.size, self.write_stamp()) == (earlier.add.size, earlier.write_stamp()) {
            self.parquet = earlier.parquet.clone();
        }
    }

    fn stats(&self) -> &Stats {
        self.stats.get_or_init(|| self.add.stats.as_deref().map(Stats::parse).unwrap_or_default())
    }

    /// The number of rows, deleted or not, if the log gives it.
    pub(crate) fn rows(&self) -> Option<u64> {
        self.stats().num_records
    }

    pub(crate) fn removal(&self, time: i64, data_change: bool) -> Remove {
        Remove {
            path: self.add.path.clone(),
            deletion_timestamp: Some(time),
            data_change,
            extended_file_metadata: Some(true),
            partition_values: Some(self.add.partition_values.clone()),
            size: Some(self.add.size),
            deletion_vector: self.add.deletion_vector.clone(),
        }
    }
}

#[async_trait]
impl DataFile for File {
    fn parquet(&self) -> &ParquetFile {
        &self.parquet
    }

    fn write_stamp(&self) -> i64 {
        self.add.modification_time
    }

    fn deletes_id(&self) -> &str {
        &self.key.0.1
    }

    fn live_rows(&self) -> Option<u64> {
        self.rows()?
            .checked_sub(self.add.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality))
    }

    async fn deleted(&self) -> Result<Arc<RoaringTreemap>> {
        let Some(descriptor) = &self.add.deletion_vector else { return Ok(Arc::default()) };
        self.deleted
            .get_or_try_init(|| async { vector::read(&self.table, descriptor).await.map(Arc::new) })
            .await
            .cloned()
    }

    fn column_bounds(&self, column: &Column) -> ColumnBounds {
        match self.constant(column, false) {
            Ok(Some(value)) => ColumnBounds::constant(&value),
            Ok(None) => self.stats().column_bounds(column),
            Err(_) => ColumnBounds::UNKNOWN,
        }
    }

    /// Goes by the file's own partition values, since an overwrite may have changed the table's
    /// partition columns.
    fn constant(&self, column: &Column, _: bool) -> Result<Option<ArrayRef>> {
        let found =
            self.add.partition_values.iter().find(|(name, _)| same_name(name, &column.stored_name));
        let Some((_, text)) = found else { return Ok(None) };
        partition::parse(text.as_deref(), &column.data_type).map(Some).map_err(|error| {
            Error::corrupt(
                &self.parquet.location,
                format!("its partition value for `{}`: {error}", column.name),
            )
        })
    }
}
