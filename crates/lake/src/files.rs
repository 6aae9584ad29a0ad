//! A bag of rows, as a list of data files and which of their rows count.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use roaring::RoaringTreemap;

use crate::bounds::{ColumnBounds, Value};
use crate::column::{Column, Columns};
use crate::parquet_file::ParquetFile;
use crate::{Predicate, Result};

/// For estimates, where a file has no statistics.
const ASSUMED_BYTES_PER_ROW: u64 = 32;

/// A data file together with its deletes, as a table format describes it.
#[async_trait]
pub(crate) trait DataFile: Send + Sync {
    fn parquet(&self) -> &ParquetFile;

    /// Tells it from an earlier file of the same path and size.
    fn write_stamp(&self) -> i64;

    /// Equal for two entries of one file exactly when they delete the same rows by the same means.
    /// Empty for none.
    fn deletes_id(&self) -> &str;

    /// The rows that are not deleted, as far as the metadata can tell. Zero only if that is
    /// certain.
    fn live_rows(&self) -> Option<u64>;

    /// The numbers of the deleted rows.
    async fn deleted(&self) -> Result<Arc<RoaringTreemap>>;

    fn column_bounds(&self, column: &Column) -> ColumnBounds;

    /// The one value that the metadata gives to this column in every row, as a partition does.
    fn constant(&self, column: &Column, is_in_file: bool) -> Result<Option<ArrayRef>>;
}

/// Which of a file's live rows count.
#[derive(Clone)]
pub(crate) enum PartRows {
    All,
    Only(Arc<RoaringTreemap>),
    /// The file is part of a change feed: those whose change type is one of these.
    Feed(&'static [&'static str]),
}

#[derive(Clone)]
pub(crate) struct Part {
    pub file: Arc<dyn DataFile>,
    pub rows: PartRows,
}

impl Part {
    pub(crate) fn whole(file: Arc<dyn DataFile>) -> Self {
        Self { file, rows: PartRows::All }
    }

    pub(crate) fn row_count(&self) -> u64 {
        let parquet = self.file.parquet();
        match &self.rows {
            PartRows::Only(rows) => rows.len(),
            PartRows::All | PartRows::Feed(_) => self
                .file
                .live_rows()
                .or(parquet.known_rows())
                .unwrap_or(parquet.size / ASSUMED_BYTES_PER_ROW + 1),
        }
    }
}

/// Rows of a table, not yet read. Cheap to clone.
#[derive(Clone)]
pub struct Files {
    pub(crate) columns: Arc<Columns>,
    /// Each with its number in the list before any pruning.
    pub(crate) parts: Arc<[(usize, Part)]>,
    pub(crate) trusts_statistics: bool,
}

impl Files {
    pub(crate) fn new(columns: Arc<Columns>, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { columns, parts: parts.into_iter().enumerate().collect(), trusts_statistics: true }
    }

    /// The same rows, of which no [`Predicate`] and no index rules out a file, a row group or a
    /// page.
    pub fn without_pruning(&self) -> Self {
        Self { trusts_statistics: false, ..self.clone() }
    }

    /// Just the file with the most rows.
    pub fn largest(&self) -> Self {
        let parts = self.parts.iter().max_by_key(|(_, part)| part.row_count()).cloned();
        Self { parts: parts.into_iter().collect(), ..self.clone() }
    }

    pub fn schema(&self) -> SchemaRef {
        self.columns.schema.clone()
    }

    pub fn len(&self) -> usize {
        self.parts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The number of rows, estimated where the table has no statistics.
    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|(_, part)| part.row_count()).sum()
    }

    /// The size of the files.
    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|(_, part)| part.file.parquet().size).sum()
    }

    /// The files that might hold a matching row, by the table's own statistics and partition
    /// values. No I/O.
    pub fn prune(&self, predicate: &Predicate) -> Self {
        if predicate.is_always_true() || !self.trusts_statistics {
            return self.clone();
        }
        let may_match = |part: &Part| {
            predicate.may_match(&self.columns, &|column| part.file.column_bounds(column))
        };
        let parts = self.parts.iter().filter(|(_, part)| may_match(part)).cloned().collect();
        Self { parts, ..self.clone() }
    }

    /// About the least and the greatest value of a number, a date (in days) or a timestamp (in
    /// microseconds).
    pub fn range(&self, column: &str) -> Option<(f64, f64)> {
        let column = self.columns.get(column)?;
        let unit = if let DataType::Decimal128(_, scale) = column.data_type {
            10f64.powi(scale.into())
        } else {
            1.0
        };
        let number = |value: Option<Value>| match value? {
            Value::Integer(integer) => Some(integer as f64 / unit),
            Value::Float(float) => Some(float),
            Value::Bytes(_) => None,
        };
        let all_bounds = self
            .parts
            .iter()
            .map(|(_, part)| part.file.column_bounds(column))
            .filter(|bounds| bounds.may_have_values);
        let ranges: Option<Vec<_>> =
            all_bounds.map(|bounds| number(bounds.min).zip(number(bounds.max))).collect();
        ranges?.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files", self.len())
    }
}
