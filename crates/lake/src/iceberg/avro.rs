//! Avro container files, as far as manifests need them: fields are known by their Iceberg ids, not their names.

use apache_avro::schema::{NamesRef, ResolvedSchema, UnionSchema};
use apache_avro::types::Value;
use apache_avro::{Codec, Reader, Schema, Writer};
use bytes::Bytes;
use serde_json::Value as Json;

use crate::Error;

/// A decoded value. Logical types keep their physical form, and strings are bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Datum {
    Null,
    Boolean(bool),
    Integer(i64),
    /// The bits of a double.
    Float(u64),
    Bytes(Bytes),
    List(Vec<Datum>),
    /// The fields that have an id.
    Record(Vec<(i32, Datum)>),
    /// Of a type that Iceberg does not write.
    Other,
}

impl Datum {
    pub(super) fn field(&self, id: i32) -> Option<&Datum> {
        let Self::Record(fields) = self else { return None };
        fields.iter().find(|(known, _)| *known == id).map(|(_, value)| value)
    }

    pub(super) fn integer(&self) -> Option<i64> {
        if let Self::Integer(integer) = self { Some(*integer) } else { None }
    }

    pub(super) fn bytes(&self) -> Option<&Bytes> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub(super) fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub(super) fn items(&self) -> &[Datum] {
        if let Self::List(items) = self { items } else { &[] }
    }
}

/// The bytes that end the header and every block.
const MARKER_LENGTH: usize = 16;

/// The records of a file, or why it cannot be read.
pub(super) fn read(file: &[u8]) -> Result<Vec<Datum>, String> {
    let damaged = |error: apache_avro::Error| format!("it is not a whole Avro file: {error}");
    let mut unread = file;
    let reader = Reader::new(&mut unread).map_err(damaged)?;
    let schema = reader.writer_schema().clone();
    let resolved = ResolvedSchema::new(&schema).map_err(damaged)?;
    let records = reader.map(|value| Ok(datum(value.map_err(damaged)?, &schema, resolved.get_names())));
    let records = records.collect::<Result<Vec<_>, String>>()?;

    // The reader takes a file that ends within a block's count, or any empty block, for the end.
    let (body, marker) = file.split_at(file.len().saturating_sub(MARKER_LENGTH));
    let ends_well = records.is_empty() || body.windows(MARKER_LENGTH).any(|bytes| bytes == marker);
    if unread.is_empty() && ends_well { Ok(records) } else { Err("it is not a whole Avro file".into()) }
}

/// A file of records, which are given as JSON. Arrays in the schema are marked as maps, as Iceberg keeps those.
pub(super) fn write(
    schema: &Json,
    about: &[(&str, String)],
    records: impl IntoIterator<Item = Json>,
) -> Result<Vec<u8>, Error> {
    let encode = || {
        let schema = with_maps(Schema::parse(schema.clone())?)?;
        let mut writer = Writer::with_codec(&schema, Vec::new(), Codec::Deflate(Default::default()))?;
        about.iter().try_for_each(|(key, value)| writer.add_user_metadata((*key).into(), value))?;
        for record in records {
            writer.append_value(Value::try_from(record)?.resolve(&schema)?)?;
        }
        writer.into_inner()
    };
    encode().map_err(|error| Error::External(error.into()))
}

/// The parser drops a logical type that it does not know.
fn with_maps(mut schema: Schema) -> Result<Schema, apache_avro::Error> {
    match &mut schema {
        Schema::Array(array) => drop(array.attributes.insert("logicalType".into(), "map".into())),
        Schema::Union(union) => {
            *union = UnionSchema::new(union.variants().iter().cloned().map(with_maps).collect::<Result<_, _>>()?)?;
        }
        Schema::Record(record) => {
            for field in &mut record.fields {
                field.schema = with_maps(field.schema.clone())?;
            }
        }
        _ => {}
    }
    Ok(schema)
}

fn datum(value: Value, schema: &Schema, named: &NamesRef) -> Datum {
    match (value, schema) {
        (value, Schema::Ref { name }) if named.contains_key(name) => datum(value, named[name], named),
        (Value::Union(index, value), Schema::Union(union)) => datum(*value, &union.variants()[index as usize], named),
        (Value::Array(items), Schema::Array(array)) => {
            Datum::List(items.into_iter().map(|item| datum(item, &array.items, named)).collect())
        }
        (Value::Record(values), Schema::Record(record)) => {
            let fields = values.into_iter().zip(&record.fields).filter_map(|((_, value), field)| {
                let id = field.custom_attributes.get("field-id")?.as_i64()?;
                Some((id as i32, datum(value, &field.schema, named)))
            });
            Datum::Record(fields.collect())
        }
        (value, _) => primitive(value),
    }
}

fn primitive(value: Value) -> Datum {
    match value {
        Value::Null => Datum::Null,
        Value::Boolean(flag) => Datum::Boolean(flag),
        Value::Int(number) | Value::Date(number) | Value::TimeMillis(number) => Datum::Integer(number.into()),
        Value::Long(number)
        | Value::TimeMicros(number)
        | Value::TimestampMillis(number)
        | Value::TimestampMicros(number)
        | Value::TimestampNanos(number)
        | Value::LocalTimestampMillis(number)
        | Value::LocalTimestampMicros(number)
        | Value::LocalTimestampNanos(number) => Datum::Integer(number),
        Value::Float(number) => Datum::Float(f64::from(number).to_bits()),
        Value::Double(number) => Datum::Float(number.to_bits()),
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => Datum::Bytes(bytes.into()),
        Value::String(text) => Datum::Bytes(text.into()),
        Value::Uuid(id) => Datum::Bytes(id.as_bytes().to_vec().into()),
        Value::Decimal(decimal) => Vec::try_from(decimal).map_or(Datum::Other, |bytes| Datum::Bytes(bytes.into())),
        _ => Datum::Other,
    }
}
