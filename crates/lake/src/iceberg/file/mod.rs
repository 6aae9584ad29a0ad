//! A data file together with the delete files that apply to it.

pub(super) mod deletes;

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, new_null_array,
};
use arrow::datatypes::DataType;
use async_trait::async_trait;
use itertools::Itertools;
use roaring::RoaringTreemap;
use tokio::sync::OnceCell;

use super::Source;
use super::avro::Datum;
use super::manifest::{Content, Entry};
use crate::bounds::ColumnBounds;
use crate::column::Column;
use crate::files::DataFile;
use crate::parquet_file::ParquetFile;
use crate::{Error, Result};

/// Where format version 1 gives partition fields no ids, they count up from this.
const FIRST_PARTITION_FIELD_ID: i32 = 1000;

pub(super) struct File {
    pub source: Arc<Source>,
    pub entry: Arc<Entry>,
    pub deletes: Vec<Arc<Entry>>,
    deletes_id: String,
    deleted: OnceCell<Arc<RoaringTreemap>>,
}

impl File {
    pub(super) fn new(
        source: &Arc<Source>,
        entry: &Arc<Entry>,
        deletes: Vec<Arc<Entry>>,
    ) -> Arc<Self> {
        let deletes_id = deletes.iter().map(|delete| &delete.path).sorted().join("\n");
        Arc::new(Self {
            source: source.clone(),
            entry: entry.clone(),
            deletes,
            deletes_id,
            deleted: OnceCell::new(),
        })
    }

    /// The column's value, if the file's partition is that very value.
    fn partition_value(&self, column: &Column) -> Option<Result<ArrayRef>> {
        let (default_id, field) = (FIRST_PARTITION_FIELD_ID..)
            .zip(self.source.metadata.partition_fields(self.entry.spec_id))
            .find(|(_, field)| field.transform == "identity" && field.source_id == column.id)?;
        let stored: ArrayRef = match (
            self.entry.partition.field(field.field_id.unwrap_or(default_id))?,
            &column.data_type,
        ) {
            (Datum::Null, data_type) => new_null_array(data_type, 1),
            (Datum::Boolean(flag), _) => Arc::new(BooleanArray::from(vec![*flag])),
            (Datum::Integer(integer), _) => Arc::new(Int64Array::from(vec![*integer])),
            (Datum::Float(bits), _) => Arc::new(Float64Array::from(vec![f64::from_bits(*bits)])),
            (Datum::Decimal(unscaled), DataType::Decimal128(..)) => Arc::new(
                Decimal128Array::from(vec![*unscaled]).with_data_type(column.data_type.clone()),
            ),
            (Datum::Bytes(bytes), _) => Arc::new(BinaryArray::from_iter_values([bytes])),
            (Datum::Decimal(_) | Datum::List(_) | Datum::Record(_) | Datum::Other, _) => {
                return None;
            }
        };
        Some(column.conform(&stored).map_err(|error| {
            Error::corrupt(
                &self.entry.file.location,
                format!("its partition value for `{}`: {error}", column.name),
            )
        }))
    }
}

#[async_trait]
impl DataFile for File {
    fn parquet(&self) -> &ParquetFile {
        &self.entry.file
    }

    fn write_stamp(&self) -> i64 {
        self.entry.sequence
    }

    fn deletes_id(&self) -> &str {
        &self.deletes_id
    }

    fn live_rows(&self) -> Option<u64> {
        match &self.deletes[..] {
            [only] if matches!(only.content, Content::Vector(..)) => {
                self.entry.rows.checked_sub(only.rows)
            }
            // Other deletes may overlap, or be for other files.
            _ => Some(self.entry.rows),
        }
    }

    async fn deleted(&self) -> Result<Arc<RoaringTreemap>> {
        self.deleted
            .get_or_try_init(|| async { deletes::rows(self).await.map(Arc::new) })
            .await
            .cloned()
    }

    fn column_bounds(&self, column: &Column) -> ColumnBounds {
        let Some(id) = column.id.filter(|id| {
            !atoll_types::has_parts(&column.data_type)
                && column.foreign_type.is_none()
                && !self.source.uuids.contains(id)
        }) else {
            return ColumnBounds::UNKNOWN;
        };
        let bounds = self.entry.column_bounds(id, &column.data_type);
        match self.entry.bounds(id) {
            [None, None] => self
                .partition_value(column)
                .and_then(Result::ok)
                .map_or(bounds, |value| ColumnBounds::constant(&value)),
            _ => bounds,
        }
    }

    fn constant(&self, column: &Column, is_in_file: bool) -> Result<Option<ArrayRef>> {
        if is_in_file || column.id.is_none() {
            Ok(None)
        } else {
            self.partition_value(column).transpose()
        }
    }
}
