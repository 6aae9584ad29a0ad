//! A Parquet file's metadata, read once.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use atoll_types::SqlType;
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder};
use parquet::schema::types::ColumnDescPtr;
use tokio::sync::OnceCell;

use crate::{Error, Location, Metrics, Result};

/// How much of a file's end is read first. It holds most footers, and a small file whole.
pub(crate) const TAIL_BYTES: u64 = 64 * 1024;

pub(crate) struct ParquetFile {
    pub location: Location,
    pub size: u64,
    footer: OnceCell<Arc<Footer>>,
    indexed: OnceCell<Arc<Footer>>,
}

pub(crate) struct Footer {
    pub(crate) arrow: ArrowReaderMetadata,
    /// The whole file, if it came with the footer.
    pub(crate) content: Option<Bytes>,
}

impl ParquetFile {
    pub(crate) fn new(location: Location, size: u64) -> Self {
        Self { location, size, footer: OnceCell::new(), indexed: OnceCell::new() }
    }

    /// The same file, whose footer is then held only as long as that is.
    pub(crate) fn unread(&self) -> Self {
        Self::new(self.location.clone(), self.size)
    }

    /// The number of rows, deleted or not, if the footer has been read.
    pub(crate) fn known_rows(&self) -> Option<u64> {
        self.footer.get().map(|footer| footer.rows())
    }

    pub(crate) async fn footer(&self, metrics: &Metrics) -> Result<Arc<Footer>> {
        let load = async || {
            let range = self.size.saturating_sub(TAIL_BYTES)..self.size;
            let tail = self.location.get_ranges(std::slice::from_ref(&range)).await?.remove(0);
            metrics.count_bytes(tail.len());
            let content = (range.start == 0).then(|| tail.clone());
            let decoder = ParquetMetaDataPushDecoder::try_new(self.size).map_err(self.corrupt())?;
            let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Skip);
            decoder.push_range(range, tail).map_err(self.corrupt())?;
            self.decode(decoder, content, metrics).await
        };
        self.footer.get_or_try_init(load).await.cloned()
    }

    pub(crate) async fn footer_with_page_index(&self, metrics: &Metrics) -> Result<Arc<Footer>> {
        let load = async || {
            let footer = self.footer(metrics).await?;
            let decoder = ParquetMetaDataPushDecoder::try_new_with_metadata(
                self.size,
                footer.parquet().clone(),
            );
            let mut decoder =
                decoder.map_err(self.corrupt())?.with_page_index_policy(PageIndexPolicy::Optional);
            if let Some(content) = &footer.content {
                decoder.push_range(0..self.size, content.clone()).map_err(self.corrupt())?;
            }
            self.decode(decoder, footer.content.clone(), metrics).await
        };
        self.indexed.get_or_try_init(load).await.cloned()
    }

    async fn decode(
        &self,
        mut decoder: ParquetMetaDataPushDecoder,
        content: Option<Bytes>,
        metrics: &Metrics,
    ) -> Result<Arc<Footer>> {
        loop {
            match decoder.try_decode().map_err(self.corrupt())? {
                DecodeResult::Data(metadata) => {
                    return Ok(Arc::new(Footer {
                        arrow: for_arrow(metadata).map_err(self.corrupt())?,
                        content,
                    }));
                }
                DecodeResult::NeedsData(ranges) => {
                    let parts = self.location.get_ranges(&ranges).await?;
                    metrics.count_bytes(parts.iter().map(Bytes::len).sum());
                    decoder.push_ranges(ranges, parts).map_err(self.corrupt())?;
                }
                DecodeResult::Finished => {
                    return Err(Error::corrupt(&self.location, "the file has no footer"));
                }
            }
        }
    }

    fn corrupt(&self) -> impl Fn(ParquetError) -> Error {
        |error| Error::corrupt(&self.location, error)
    }
}

impl Footer {
    pub(crate) fn parquet(&self) -> &ParquetMetaData {
        self.arrow.metadata()
    }

    pub(crate) fn fields(&self) -> &Fields {
        self.arrow.schema().fields()
    }

    pub(crate) fn rows(&self) -> u64 {
        self.parquet().row_groups().iter().map(|group| group.num_rows() as u64).sum()
    }
}

/// Ignores any Arrow schema that the writer left, and asks for the types that need no conversion
/// afterwards.
pub(crate) fn for_arrow(metadata: ParquetMetaData) -> Result<ArrowReaderMetadata, ParquetError> {
    let stored = metadata.file_metadata().schema_descr_ptr();
    let mut leaves = stored.columns().iter();
    let natural = parquet_to_arrow_schema(&stored, None)?;
    let fields: Fields =
        natural.fields().iter().map(|field| preferred(field, &mut leaves)).collect();
    ArrowReaderMetadata::try_new(
        Arc::new(metadata),
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))),
    )
}

fn preferred(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| preferred(field, leaves)).collect())
        }
        DataType::List(element) => DataType::List(preferred(element, leaves)),
        DataType::Map(pair, sorted) => DataType::Map(preferred(pair, leaves), *sorted),
        leaf => match (leaf, leaves.next().map(|column| column.physical_type())) {
            (DataType::Utf8, _) => DataType::Utf8View,
            // As nanoseconds, the default, years outside 1677 to 2262 would wrap around.
            (_, Some(Type::INT96)) => SqlType::Timestamp.to_arrow(),
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
