//! Encoding one Parquet file so that it is quick to write and good to prune.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Fields, Float32Type, Float64Type, Schema, SchemaRef};
use arrow::error::ArrowError;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;

use crate::bounds::Value;
use crate::column::{Column, Columns};
use crate::delta::stats::Stats;
use crate::scan::{BATCH_ROWS, chunk_bounds};
use crate::sort::{SortKeys, rows_of};

const ROW_GROUP_ROWS: usize = 16 * BATCH_ROWS;

pub(super) struct Encoder {
    /// The table's columns that a file holds, by index, and as the file holds them.
    stored: Vec<usize>,
    columns: Vec<Column>,
    schema: SchemaRef,
    /// Indices into `columns`.
    sort_key: Vec<usize>,
    /// Statistics go by the table's types, which `columns` hides for intervals.
    logical: Arc<Columns>,
}

impl Encoder {
    pub(super) fn new(table: &Arc<Columns>, stored: Vec<usize>, cluster_by: &[String]) -> Self {
        let columns = stored.iter().map(|&index| physical(&table.all[index])).collect_vec();
        let schema = Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Fields>()));
        let sort_key = (cluster_by.iter().filter_map(|name| table.position(name)))
            .filter_map(|index| stored.iter().position(|&other| other == index))
            .filter(|&index| !columns[index].data_type.is_nested())
            .collect();
        Self { stored, columns, schema, sort_key, logical: table.clone() }
    }

    /// `batches` have the table's schema, and at least one row.
    pub(super) fn encode(&self, batches: Vec<RecordBatch>) -> Result<(Vec<u8>, Stats), ArrowError> {
        let physical = |batch: RecordBatch| {
            let arrays = self
                .columns
                .iter()
                .zip(&self.stored)
                .map(|(column, &index)| column.conform(batch.column(index)));
            RecordBatch::try_new(self.schema.clone(), arrays.try_collect()?)
        };
        let batches = self.sort(batches.into_iter().map(physical).try_collect()?)?;
        let options = ArrowWriterOptions::new()
            .with_properties(self.properties(&batches))
            .with_skip_arrow_metadata(true);
        let mut content = Vec::new();
        let mut writer =
            ArrowWriter::try_new_with_options(&mut content, self.schema.clone(), options)?;
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        let footer = writer.close()?;
        Ok((content, self.stats(&batches, &footer)))
    }

    fn sort(&self, batches: Vec<RecordBatch>) -> Result<Vec<RecordBatch>, ArrowError> {
        if self.sort_key.is_empty() {
            return Ok(batches);
        }
        let key = |&index: &usize| {
            (
                batches.iter().map(|batch| batch.column(index).clone()).collect(),
                SortOptions::default(),
            )
        };
        let order =
            SortKeys::new(&self.sort_key.iter().map(key).collect_vec())?.sort(0..=u128::MAX)?;
        if order.is_sorted() { Ok(batches) } else { rows_of(batches, order).collect() }
    }

    fn properties(&self, batches: &[RecordBatch]) -> WriterProperties {
        let mut properties = WriterProperties::builder()
            .set_created_by(concat!("atoll version ", env!("CARGO_PKG_VERSION")).into())
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_data_page_row_count_limit(BATCH_ROWS)
            .set_write_batch_size(BATCH_ROWS)
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false);
        for (index, column) in self.columns.iter().enumerate() {
            let path = ColumnPath::new(vec![column.name.clone()]);
            properties = match column.data_type {
                // Bit-packed differences are both smaller and faster than compressed plain
                // integers.
                DataType::Int8
                | DataType::Int16
                | DataType::Int32
                | DataType::Int64
                | DataType::Date32
                | DataType::Timestamp(..)
                | DataType::Decimal128(..=18, _) => properties
                    .set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED)
                    .set_column_compression(path, Compression::UNCOMPRESSED),
                DataType::Utf8View => {
                    properties.set_column_dictionary_enabled(path, repeats(batches, index))
                }
                _ => properties,
            };
        }
        properties.build()
    }

    fn stats(&self, batches: &[RecordBatch], footer: &ParquetMetaData) -> Stats {
        let mut stats = Stats::default();
        stats.num_records = Some(footer.file_metadata().num_rows() as u64);
        let schema = footer.file_metadata().schema_descr();
        for (leaf, index) in
            (0..schema.num_columns()).map(|leaf| (leaf, schema.get_column_root_idx(leaf)))
        {
            let column = &self.logical.all[self.stored[index]];
            if column.data_type.is_nested() || column.data_type.is_null() {
                continue;
            }
            let arrays = || batches.iter().map(|batch| batch.column(index));
            let all_bounds = footer
                .row_groups()
                .iter()
                .map(|group| chunk_bounds(group.column(leaf), &column.data_type));
            let bounds = all_bounds
                .filter(|bounds| bounds.may_have_values)
                .map(|bounds| bounds.min.zip(bounds.max))
                .reduce(union);
            // NaN is the greatest float, and Parquet's bounds leave it out.
            let bounds = bounds.flatten().filter(|_| !arrays().any(has_nan));
            stats.record(column, arrays().map(|array| array.null_count()).sum(), bounds);
        }
        stats
    }
}

/// A column as files hold it. Like Spark, this stores an interval as a count of months or
/// microseconds.
fn physical(column: &Column) -> Column {
    let name = &column.name;
    match (&column.data_type, &column.children[..]) {
        (DataType::Interval(_), _) => Column::new(name, DataType::Int32),
        (DataType::Duration(_), _) => Column::new(name, DataType::Int64),
        (DataType::Struct(_), fields) => {
            Column::structure(name, fields.iter().map(physical).collect())
        }
        (DataType::List(_), [element]) => Column::list(name, physical(element)),
        (DataType::Map(..), [key, value]) => Column::map(name, physical(key), physical(value)),
        _ => column.clone(),
    }
}

/// Whether a dictionary would pay for a column of strings, judged by a sample.
fn repeats(batches: &[RecordBatch], index: usize) -> bool {
    let sample = batches
        .iter()
        .flat_map(|batch| batch.column(index).as_string_view())
        .flatten()
        .take(1024)
        .collect_vec();
    sample.len() >= 64
        && sample.iter().collect::<HashSet<_, ahash::RandomState>>().len() < sample.len() / 2
}

pub(super) fn union(
    a: Option<(Value, Value)>,
    b: Option<(Value, Value)>,
) -> Option<(Value, Value)> {
    let (a, b) = a.zip(b)?;
    Some((if a.0 < b.0 { a.0 } else { b.0 }, if a.1 > b.1 { a.1 } else { b.1 }))
}

fn has_nan(array: &ArrayRef) -> bool {
    match array.data_type() {
        DataType::Float32 => {
            array.as_primitive::<Float32Type>().values().iter().any(|float| float.is_nan())
        }
        DataType::Float64 => {
            array.as_primitive::<Float64Type>().values().iter().any(|float| float.is_nan())
        }
        _ => false,
    }
}
