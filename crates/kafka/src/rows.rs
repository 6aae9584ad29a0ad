//! Records as batches, in the columns that Spark gives them.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, Int32Builder, Int64Builder, ListArray, RecordBatch, StringViewBuilder,
    StructArray, TimestampMicrosecondBuilder,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use arrow::error::ArrowError;
use atoll_types::SqlType;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Timestamp};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

pub(crate) fn schema(with_headers: bool) -> SchemaRef {
    let plain = [
        ("key", SqlType::Binary),
        ("value", SqlType::Binary),
        ("topic", SqlType::String),
        ("partition", SqlType::Int),
        ("offset", SqlType::BigInt),
        ("timestamp", SqlType::Timestamp),
        ("timestampType", SqlType::Int),
    ];
    let headers = with_headers.then(|| Field::new("headers", DataType::List(header()), true));
    Schema::new(plain.into_iter().map(field).chain(headers).collect::<Fields>()).into()
}

fn field((name, sql_type): (&str, SqlType)) -> Field {
    Field::new(name, sql_type.to_arrow(), true)
}

fn header_fields() -> Fields {
    [("key", SqlType::String), ("value", SqlType::Binary)].map(field).into_iter().collect()
}

fn header() -> Arc<Field> {
    Field::new("element", DataType::Struct(header_fields()), true).into()
}

#[derive(Default)]
pub(crate) struct Rows {
    keys: BinaryBuilder,
    values: BinaryBuilder,
    topics: StringViewBuilder,
    partitions: Int32Builder,
    offsets: Int64Builder,
    times: TimestampMicrosecondBuilder,
    time_types: Int32Builder,
    header_keys: StringViewBuilder,
    header_values: BinaryBuilder,
    header_counts: Vec<usize>,
    bytes: usize,
}

impl Rows {
    pub(crate) fn push(&mut self, record: &BorrowedMessage, with_headers: bool) {
        self.keys.append_option(record.key());
        self.values.append_option(record.payload());
        self.topics.append_value(record.topic());
        self.partitions.append_value(record.partition());
        self.offsets.append_value(record.offset());
        let time = record.timestamp();
        self.times.append_option(time.to_millis().and_then(|millis| millis.checked_mul(1000)));
        self.time_types.append_value(match time {
            Timestamp::NotAvailable => -1,
            Timestamp::CreateTime(_) => 0,
            Timestamp::LogAppendTime(_) => 1,
        });
        let headers = with_headers.then(|| record.headers()).flatten();
        for header in headers.into_iter().flat_map(Headers::iter) {
            self.header_keys.append_value(header.key);
            self.header_values.append_option(header.value);
            self.bytes += header.value.map_or(0, <[u8]>::len);
        }
        self.header_counts.push(headers.map_or(0, Headers::count));
        self.bytes += record.key_len() + record.payload_len();
    }

    pub(crate) fn is_full(&self) -> bool {
        self.header_counts.len() >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.header_counts.is_empty()
    }

    /// With all columns. As in Spark, a record without headers has NULL for them.
    pub(crate) fn finish(mut self) -> Result<RecordBatch, ArrowError> {
        let entries: Vec<ArrayRef> =
            vec![Arc::new(self.header_keys.finish()), Arc::new(self.header_values.finish())];
        let headers = ListArray::try_new(
            header(),
            OffsetBuffer::from_lengths(self.header_counts.iter().copied()),
            Arc::new(StructArray::try_new(header_fields(), entries, None)?),
            Some(self.header_counts.iter().map(|count| *count > 0).collect()),
        )?;
        let columns: Vec<ArrayRef> = vec![
            Arc::new(self.keys.finish()),
            Arc::new(self.values.finish()),
            Arc::new(self.topics.finish()),
            Arc::new(self.partitions.finish()),
            Arc::new(self.offsets.finish()),
            Arc::new(self.times.finish().with_data_type(SqlType::Timestamp.to_arrow())),
            Arc::new(self.time_types.finish()),
            Arc::new(headers),
        ];
        RecordBatch::try_new(schema(true), columns)
    }
}
