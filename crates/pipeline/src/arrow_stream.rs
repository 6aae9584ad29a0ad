//! A result in Arrow's streaming format, in the types that every reader of Arrow has.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef};
use arrow::ipc::writer::StreamWriter;
use atoll_types::datetime::Zone;
use atoll_types::variant::VARIANT;
use itertools::Itertools;

use crate::Problem;

pub struct ArrowStream<W: Write> {
    writer: StreamWriter<W>,
    schema: SchemaRef,
}

impl<W: Write> ArrowStream<W> {
    /// A VARIANT column becomes JSON text.
    pub fn new(schema: &Schema, sink: W) -> Result<Self, Problem> {
        let column = |field: &FieldRef| match field.data_type() {
            &VARIANT => Field::new(field.name(), DataType::Utf8, true),
            _ => plain(field),
        };
        let schema = Arc::new(Schema::new(schema.fields().iter().map(column).collect::<Fields>()));
        Ok(Self { writer: StreamWriter::try_new(sink, &schema).map_err(Problem::new)?, schema })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<(), Problem> {
        let column = |(array, field): (&ArrayRef, &FieldRef)| match array.data_type() {
            &VARIANT => {
                let json = |value| atoll_scalar::variant_json(value, Zone::UTC);
                let values = array.as_binary::<i64>().iter().map(|value| value.map(json));
                Ok(Arc::new(values.collect::<StringArray>()) as ArrayRef)
            }
            _ => arrow::compute::cast(array, field.data_type()),
        };
        let columns = batch.columns().iter().zip(self.schema.fields()).map(column).try_collect();
        columns
            .and_then(|columns| RecordBatch::try_new(self.schema.clone(), columns))
            .and_then(|batch| self.writer.write(&batch))
            .map_err(Problem::new)
    }

    pub fn sink(&mut self) -> &mut W {
        self.writer.get_mut()
    }

    pub fn finish(self) -> Result<W, Problem> {
        self.writer.into_inner().map_err(Problem::new)
    }
}

fn plain(field: &FieldRef) -> Field {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::Interval(_) => DataType::Interval(IntervalUnit::MonthDayNano),
        DataType::List(item) => DataType::List(plain(item).into()),
        DataType::Map(entries, sorted) => DataType::Map(plain(entries).into(), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(plain).collect()),
        other => other.clone(),
    };
    Field::new(field.name(), data_type, field.is_nullable())
}
