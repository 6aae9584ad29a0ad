//! Reads a Parquet file. Its columns are typed already, and are converted only where nothing is
//! lost.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StringViewArray, StructArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, TimeUnit};
use arrow::util::display::array_value_to_string;
use atoll_types::datetime::Zone;
use atoll_types::{list_type, map_type};
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use parquet::arrow::ParquetRecordBatchStreamBuilder;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use tokio::runtime::Handle;

use crate::File;
use crate::batch::{Assembler, BATCH_ROWS, Reading};
use crate::build::{Builder, Fit};
use crate::columns::{Origin, pair, same_name, timestamp};
use crate::error::Fault;
use crate::records::Cell;

struct Input(File);

impl AsyncFileReader for Input {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        self.get_byte_ranges(vec![range]).map(|parts| Ok(parts?.pop().unwrap_or_default())).boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        async move {
            if ranges.iter().any(|range| range.start > range.end || range.end > self.0.size) {
                return Err(ParquetError::General("its footer points past its end".into()));
            }
            self.0
                .location
                .get_ranges(&ranges)
                .await
                .map_err(|error| ParquetError::External(error.into()))
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        let size = self.0.size;
        ParquetMetaDataReader::new()
            .load_and_finish(self, size)
            .map(|footer| footer.map(Arc::new))
            .boxed()
    }
}

fn corrupt(error: impl std::fmt::Display) -> Fault {
    Fault::new(format!("it is not a whole Parquet file: {error}"))
}

fn open(file: &File) -> Result<ParquetRecordBatchStreamBuilder<Input>, Fault> {
    // Without the writer's Arrow schema, a type comes in one form: no dictionaries, and no large
    // variants.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let opening = ParquetRecordBatchStreamBuilder::new_with_options(Input(file.clone()), options);
    Handle::current().block_on(opening).map_err(corrupt)
}

pub(crate) fn columns(file: &File) -> Result<Vec<(String, DataType)>, Fault> {
    open(file).map(|reader| columns_of(&reader))
}

fn columns_of(reader: &ParquetRecordBatchStreamBuilder<Input>) -> Vec<(String, DataType)> {
    let stored = reader.parquet_schema().root_schema().get_fields();
    let columns = reader.schema().fields().iter().zip(stored).map(|(field, stored)| {
        // Spark writes its instants as INT96, which names no zone.
        let is_instant = stored.is_primitive() && stored.get_physical_type() == Type::INT96;
        (field.name().clone(), if is_instant { timestamp() } else { sql_type(field.data_type()) })
    });
    columns.collect()
}

fn sql_type(stored: &DataType) -> DataType {
    use DataType::*;
    match stored {
        Null | Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Date32
        | Decimal128(..) => stored.clone(),
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        Binary | FixedSizeBinary(_) => Binary,
        Timestamp(_, Some(_)) => timestamp(),
        Timestamp(_, None) => Timestamp(TimeUnit::Microsecond, None),
        List(element) => list_type(sql_type(element.data_type())),
        Struct(fields) => Struct(
            fields.iter().map(|f| Field::new(f.name(), sql_type(f.data_type()), true)).collect(),
        ),
        Map(entries, _) if let [key, value] = pair(entries) => {
            map_type(sql_type(key.data_type()), sql_type(value.data_type()))
        }
        _ => Utf8View,
    }
}

pub(crate) fn read(file: &File, mut assembler: Assembler) -> Result<Reading, Fault> {
    let (reader, known) = (open(file)?, &assembler.shape.columns);
    let own = columns_of(&reader);
    let mut batches = reader.with_batch_size(BATCH_ROWS).build().map_err(corrupt)?;
    while let Some(batch) = Handle::current().block_on(batches.try_next()).map_err(corrupt)? {
        let rows = batch.num_rows();
        let mut values = Vec::new();
        for ((name, data_type), array) in own.iter().zip(batch.columns()) {
            values.push((name.as_str(), atoll_lake::conform(array, data_type).map_err(corrupt)?));
        }
        for (name, text) in
            assembler.partition().filter(|(name, _)| own.iter().all(|(n, _)| !same_name(n, name)))
        {
            values.push((name, Arc::new(StringViewArray::from(vec![text; rows]))));
        }

        let mut arrays: Vec<Option<ArrayRef>> = vec![None; known.all.len()];
        // Each column that has values to rescue: its name, its place if it has one, those values,
        // and which they are.
        let mut leftovers = Vec::new();
        for (name, array) in values {
            let Some(position) =
                known.position(name).filter(|&position| arrays[position].is_none())
            else {
                if assembler
                    .meet(name, !known.is_reserved(name) && known.position(name).is_none())?
                {
                    leftovers.push((name, None, vec![true; rows], array));
                }
                continue;
            };
            let column = &known.all[position];
            if let Some(field) = new_field(array.data_type(), &column.data_type)
                && assembler.meet(&format!("{name}.{field}"), known.gains_fields(column))?
            {
                leftovers.push((name, None, vec![true; rows], array.clone()));
            }
            let (converted, lost) = convert(
                &array,
                &column.data_type,
                (column.origin, assembler.shape.options.zone()),
            )?;
            arrays[position] = Some(converted);
            leftovers.extend(lost.contains(&true).then_some((name, Some(position), lost, array)));
        }
        for row in 0..rows {
            for (name, position, _, array) in
                leftovers.iter().filter(|(.., lost, a)| lost[row] && is_value(a, row))
            {
                let text = array_value_to_string(array, row).map_err(corrupt)?;
                match position {
                    Some(position) => assembler.misfit(*position, Cell::Text(&text))?,
                    None => assembler.rescue(name.to_string(), Cell::Text(&text))?,
                }
            }
            assembler.end_row(|| None)?;
        }
        let arrays = arrays.into_iter().zip(&known.all);
        let arrays = arrays.map(|(array, column)| {
            array.unwrap_or_else(|| new_null_array(&column.data_type, rows))
        });
        if assembler.send(arrays.collect())?.is_break() {
            break;
        }
    }
    Ok(assembler.reading)
}

fn is_value(array: &ArrayRef, row: usize) -> bool {
    array.is_valid(row) && !array.data_type().is_null()
}

/// A nested field that the stored type has and the wanted one lacks.
fn new_field(stored: &DataType, wanted: &DataType) -> Option<String> {
    match (stored, wanted) {
        (DataType::List(one), DataType::List(other))
        | (DataType::Map(one, _), DataType::Map(other, _)) => {
            new_field(one.data_type(), other.data_type())
        }
        (DataType::Struct(stored), DataType::Struct(wanted)) => stored.iter().find_map(|field| {
            match wanted.iter().find(|known| same_name(known.name(), field.name())) {
                Some(known) => new_field(field.data_type(), known.data_type()),
                None => Some(field.name().clone()),
            }
        }),
        _ => None,
    }
}

/// The values as another type, and which rows have a part that does not fit it and is NULL.
fn convert(
    array: &ArrayRef,
    to: &DataType,
    reading: (Origin, Zone),
) -> Result<(ArrayRef, Vec<bool>), Fault> {
    let (rows, nulls) = (array.len(), array.nulls().cloned());
    let any_in_each = |offsets: &OffsetBuffer<i32>, lost: &[bool]| -> Vec<bool> {
        offsets
            .windows(2)
            .map(|ends| lost[ends[0] as usize..ends[1] as usize].contains(&true))
            .collect()
    };
    Ok(match (array.data_type(), to) {
        (from, _) if keeps_all(from, to) => {
            (atoll_lake::conform(array, to).map_err(corrupt)?, vec![false; rows])
        }
        (DataType::Struct(stored), DataType::Struct(wanted)) => {
            let (mut children, mut lost) = (Vec::new(), vec![false; rows]);
            for field in wanted {
                let child = match stored.iter().position(|own| same_name(own.name(), field.name()))
                {
                    Some(position) => array.as_struct().column(position).clone(),
                    None => new_null_array(field.data_type(), rows),
                };
                let (child, lost_here) = convert(&child, field.data_type(), reading)?;
                lost.iter_mut().zip(lost_here).for_each(|(lost, here)| *lost |= here);
                children.push(child);
            }
            (
                Arc::new(StructArray::try_new(wanted.clone(), children, nulls).map_err(corrupt)?),
                lost,
            )
        }
        (DataType::List(_), DataType::List(element)) => {
            let (offsets, values) =
                (array.as_list::<i32>().offsets(), array.as_list::<i32>().values());
            let (values, lost) = convert(values, element.data_type(), reading)?;
            let list = ListArray::try_new(element.clone(), offsets.clone(), values, nulls)
                .map_err(corrupt)?;
            (Arc::new(list), any_in_each(offsets, &lost))
        }
        // A key cannot be NULL, so the keys must all fit.
        (DataType::Map(..), DataType::Map(entry, _))
            if let [key, _] = pair(entry)
                && !convert(array.as_map().keys(), key.data_type(), reading)?.1.contains(&true) =>
        {
            let (offsets, entries) =
                (array.as_map().offsets(), Arc::new(array.as_map().entries().clone()) as ArrayRef);
            let (entries, lost) = convert(&entries, entry.data_type(), reading)?;
            let map = MapArray::try_new(
                entry.clone(),
                offsets.clone(),
                entries.as_struct().clone(),
                nulls,
                false,
            );
            (Arc::new(map.map_err(corrupt)?), any_in_each(offsets, &lost))
        }
        _ => convert_as_text(array, to, reading)?,
    })
}

/// By way of text, so that what fits is the same as in any other format.
fn convert_as_text(
    array: &ArrayRef,
    to: &DataType,
    (origin, zone): (Origin, Zone),
) -> Result<(ArrayRef, Vec<bool>), Fault> {
    let text =
        (!array.data_type().is_nested()).then(|| cast(array, &DataType::Utf8View).ok()).flatten();
    let Some(text) = text else {
        return Ok((
            new_null_array(to, array.len()),
            (0..array.len()).map(|row| array.is_valid(row)).collect(),
        ));
    };
    // These values had a type, so nothing in their spelling calls for a second look.
    let mut builder = Builder::new(
        to,
        if origin == Origin::Fresh { Origin::Settled } else { origin },
        zone,
        &crate::Times::default(),
    )?;
    let lost = text.as_string_view().iter().enumerate().map(|(row, text)| match text {
        Some(text) => builder.push(Cell::Text(text)) != Fit::Whole,
        None => {
            builder.push_null();
            array.is_valid(row)
        }
    });
    let lost = lost.collect();
    Ok((builder.finish(), lost))
}

/// Whether every value of one type is a value of the other, apart from fields that the other lacks.
fn keeps_all(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Null, _)
        | (Float32 | Int8 | Int16 | Int32, Float64)
        | (Date32 | Timestamp(..), Timestamp(..)) => true,
        (Int8 | Int16 | Int32, Int8 | Int16 | Int32 | Int64) => {
            from.primitive_width() <= to.primitive_width()
        }
        (List(one), List(other)) | (Map(one, _), Map(other, _)) => {
            keeps_all(one.data_type(), other.data_type())
        }
        (Struct(stored), Struct(wanted)) => stored.iter().all(|field| {
            let known = wanted.iter().find(|known| same_name(known.name(), field.name()));
            known.is_none_or(|known| keeps_all(field.data_type(), known.data_type()))
        }),
        _ => from == to,
    }
}
