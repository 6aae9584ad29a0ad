//! Encoding one Parquet file so that it is quick to write and good to prune.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Fields, Float32Type, Float64Type, Schema, SchemaRef};
use arrow::error::ArrowError;
use atoll_types::variant::VARIANT;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type};

use crate::bounds::Value;
use crate::column::{Column, Columns};
use crate::delta::stats::Stats;
use crate::label::Label;
use crate::scan::{BATCH_ROWS, chunk_bounds};
use crate::sort::{SortKeys, rows_of};
use crate::variant;

const ROW_GROUP_ROWS: usize = 16 * BATCH_ROWS;

pub(super) struct Encoder {
    /// The table's columns that a file holds, by index, and as the file holds them.
    stored: Vec<usize>,
    columns: Vec<Column>,
    schema: SchemaRef,
    /// The same under the names and ids that the file's footer gives them.
    labelled: SchemaRef,
    /// Indices into `columns`.
    sort_key: Vec<usize>,
    /// Statistics go by the table's types, which `columns` hides for intervals.
    logical: Arc<Columns>,
}

/// A file in memory that lacks only its footer.
pub(super) struct OpenFile {
    writer: SerializedFileWriter<Vec<u8>>,
    /// For each of its columns.
    nulls: Vec<usize>,
    has_nan: Vec<bool>,
}

impl OpenFile {
    pub(super) fn bytes(&self) -> usize {
        self.writer.bytes_written()
    }
}

impl Encoder {
    /// `labels` are those of the table's first columns, if files do not simply use their names.
    pub(super) fn new(
        table: &Arc<Columns>,
        labels: &[Label],
        stored: Vec<usize>,
        cluster_by: &[String],
    ) -> Self {
        let by_name = |column: &Column| Column::of(&column.name, &column.data_type);
        let columns =
            stored.iter().map(|&index| physical(&by_name(&table.all[index]))).collect_vec();
        let schema = Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Fields>()));
        let labelled = columns.iter().zip(&stored).map(|(column, &index)| {
            labels.get(index).map_or(column.field(), |label| label.put_on(&column.field()))
        });
        let labelled = Arc::new(Schema::new(labelled.collect::<Fields>()));
        let sort_key = (cluster_by.iter().filter_map(|name| table.position(name)))
            .filter_map(|index| stored.iter().position(|&other| other == index))
            .filter(|&index| !columns[index].data_type.is_nested())
            .collect();
        Self { stored, columns, schema, labelled, sort_key, logical: table.clone() }
    }

    /// Adds rows to a file, or starts one with them. `batches` have the table's schema, and at
    /// least one row.
    pub(super) fn append(
        &self,
        file: Option<OpenFile>,
        batches: Vec<RecordBatch>,
    ) -> Result<OpenFile, ArrowError> {
        let physical = |batch: RecordBatch| {
            let arrays = self
                .columns
                .iter()
                .zip(&self.stored)
                .map(|(column, &index)| column.conform(batch.column(index)));
            RecordBatch::try_new(self.schema.clone(), arrays.try_collect()?)
        };
        let batches = self.sort(batches.into_iter().map(physical).try_collect()?)?;
        let mut file = file.map_or_else(|| self.start(&batches), Ok)?;
        let (mut group, mut room) = (Vec::new(), ROW_GROUP_ROWS);
        for mut batch in batches {
            for (index, array) in batch.columns().iter().enumerate() {
                file.nulls[index] += array.null_count();
                file.has_nan[index] |= has_nan(array);
            }
            while batch.num_rows() >= room {
                group.push(batch.slice(0, room));
                (batch, room) = (batch.slice(room, batch.num_rows() - room), ROW_GROUP_ROWS);
                self.write_row_group(&mut file.writer, &std::mem::take(&mut group))?;
            }
            room -= batch.num_rows();
            group.extend((batch.num_rows() > 0).then_some(batch));
        }
        if !group.is_empty() {
            self.write_row_group(&mut file.writer, &group)?;
        }
        Ok(file)
    }

    pub(super) fn close(&self, mut file: OpenFile) -> Result<(Vec<u8>, Stats), ArrowError> {
        let footer = file.writer.finish()?;
        Ok((std::mem::take(file.writer.inner_mut()), self.stats(&file, &footer)))
    }

    fn start(&self, sample: &[RecordBatch]) -> Result<OpenFile, ParquetError> {
        let options = ArrowWriterOptions::new()
            .with_properties(self.properties(sample))
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), self.labelled.clone(), options)?;
        let (writer, width) = (writer.into_serialized_writer()?.0, self.columns.len());
        Ok(OpenFile { writer, nulls: vec![0; width], has_nan: vec![false; width] })
    }

    /// One column after another, since the encoder of each may take a megabyte however few the
    /// rows.
    fn write_row_group(
        &self,
        file: &mut SerializedFileWriter<Vec<u8>>,
        batches: &[RecordBatch],
    ) -> Result<(), ParquetError> {
        let (root, properties) = (file.schema_descr().root_schema_ptr(), file.properties().clone());
        let mut group = file.next_row_group()?;
        for (index, field) in self.schema.fields().iter().enumerate() {
            // Encoders are to be had only for all columns of a file, so this is one of a single
            // column.
            let alone = Type::group_type_builder(root.name())
                .with_fields(vec![root.get_fields()[index].clone()]);
            let alone =
                SerializedFileWriter::new(io::sink(), alone.build()?.into(), properties.clone())?;
            let factory =
                ArrowRowGroupWriterFactory::new(&alone, Schema::new([field.clone()]).into());
            let mut encoders = factory.create_column_writers(0)?;
            for batch in batches {
                let leaves = compute_leaves(field, batch.column(index))?;
                encoders
                    .iter_mut()
                    .zip(&leaves)
                    .try_for_each(|(encoder, leaf)| encoder.write(leaf))?;
            }
            for encoder in encoders {
                encoder.close()?.append_to_row_group(&mut group)?;
            }
        }
        group.close().map(drop)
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
            .set_data_page_row_count_limit(BATCH_ROWS)
            .set_write_batch_size(BATCH_ROWS)
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false);
        for (index, column) in self.columns.iter().enumerate() {
            let path = ColumnPath::new(vec![self.labelled.field(index).name().clone()]);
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

    fn stats(&self, file: &OpenFile, footer: &ParquetMetaData) -> Stats {
        let mut stats = Stats::default();
        stats.num_records = Some(footer.file_metadata().num_rows() as u64);
        let schema = footer.file_metadata().schema_descr();
        for (leaf, index) in
            (0..schema.num_columns()).map(|leaf| (leaf, schema.get_column_root_idx(leaf)))
        {
            let column = &self.logical.all[self.stored[index]];
            if atoll_types::has_parts(&column.data_type) || column.data_type.is_null() {
                continue;
            }
            let all_bounds = footer
                .row_groups()
                .iter()
                .map(|group| chunk_bounds(group.column(leaf), &column.data_type));
            let bounds = all_bounds
                .filter(|bounds| bounds.may_have_values)
                .map(|bounds| bounds.min.zip(bounds.max))
                .reduce(union);
            // NaN is the greatest float, and Parquet's bounds leave it out.
            let bounds = bounds.flatten().filter(|_| !file.has_nan[index]);
            stats.record(column, file.nulls[index], bounds);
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
        (&VARIANT, _) => Column::new(name, variant::stored_type()),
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
