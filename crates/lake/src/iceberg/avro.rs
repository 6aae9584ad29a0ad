//! Avro container files, as far as manifests need them: fields are known by their Iceberg ids, not
//! their names.

use std::collections::HashMap;
use std::io::Read;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, ResolvedSchema, UnionSchema};
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Codec, Reader, Schema, Writer};
use bytes::Bytes;
use serde_json::{Value as Json, json};

use crate::{Error, bounds};

/// A decoded value, which stays equal to itself when its column is widened. Dates and times are
/// integers, and strings are bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Datum {
    Null,
    Boolean(bool),
    Integer(i64),
    /// The bits of a double.
    Float(u64),
    /// Without its scale, which never changes.
    Decimal(i128),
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

const MAGIC: &[u8] = b"Obj\x01";

/// The bytes that end the header and every block.
const MARKER_LENGTH: usize = 16;

/// The records of a file, or why it cannot be read.
pub(super) fn read(file: &[u8]) -> Result<Vec<Datum>, String> {
    let damaged = |error: apache_avro::Error| format!("it is not a whole Avro file: {error}");
    let mut unread = file.strip_prefix(MAGIC).ok_or("it is not a whole Avro file")?;
    let header = header_with_plain_names(&mut unread).map_err(damaged)?;
    let reader = Reader::new(MAGIC.chain(&header[..]).chain(&mut unread)).map_err(damaged)?;
    let schema = reader.writer_schema().clone();
    let resolved = ResolvedSchema::new(&schema).map_err(damaged)?;
    let records =
        reader.map(|value| Ok(datum(value.map_err(damaged)?, &schema, resolved.get_names())));
    let records = records.collect::<Result<Vec<_>, String>>()?;

    // The reader takes a file that ends within a block's count, or any empty block, for the end.
    let (body, marker) = file.split_at(file.len().saturating_sub(MARKER_LENGTH));
    let ends_well = records.is_empty() || body.windows(MARKER_LENGTH).any(|bytes| bytes == marker);
    if unread.is_empty() && ends_well {
        Ok(records)
    } else {
        Err("it is not a whole Avro file".into())
    }
}

/// Reads a file's header, and gives it back with a schema that the Avro library accepts.
///
/// Iceberg's writers bend Avro's rules for names: a partition field may be called `région`, and the
/// type of two decimal fields may be defined twice. No name is of any use here, so they are
/// replaced.
fn header_with_plain_names(file: &mut &[u8]) -> Result<Vec<u8>, apache_avro::Error> {
    let of_header = Schema::map(Schema::Bytes).build();
    let mut header = GenericDatumReader::builder(&of_header).build()?.read_value(file)?;
    if let Value::Map(entries) = &mut header
        && let Some(Value::Bytes(text)) = entries.get_mut("avro.schema")
        && let Ok(mut schema) = serde_json::from_slice(text)
    {
        Renaming::default().apply(&mut schema);
        *text = schema.to_string().into_bytes();
    }
    GenericDatumWriter::builder(&of_header).build()?.write_value_to_vec(header)
}

/// Gives every field, and every use of a type of fixed length, a name of its own.
#[derive(Default)]
struct Renaming {
    /// The fixed types that have been defined, by their old names.
    fixed: HashMap<String, Json>,
    names_given: usize,
}

impl Renaming {
    fn apply(&mut self, schema: &mut Json) {
        if let Some(definition) = schema.as_str().and_then(|name| self.fixed.get(name)) {
            *schema = definition.clone();
        }
        if let Json::Array(variants) = schema {
            variants.iter_mut().for_each(|variant| self.apply(variant));
        } else if schema["type"] == "fixed" {
            self.fixed
                .extend(schema["name"].as_str().map(|name| (name.to_owned(), schema.clone())));
            schema["name"] = self.next_name();
        } else if let Some(items) = schema.get_mut("items") {
            self.apply(items);
        } else if let Some(Json::Array(fields)) = schema.get_mut("fields") {
            for field in fields.iter_mut().filter(|field| field.is_object()) {
                field["name"] = self.next_name();
                self.apply(&mut field["type"]);
            }
        }
    }

    fn next_name(&mut self) -> Json {
        self.names_given += 1;
        json!(format!("_{}", self.names_given))
    }
}

/// A file of records, which are given as JSON. Arrays in the schema are marked as maps, as Iceberg
/// keeps those.
pub(super) fn write(
    schema: &Json,
    about: &[(&str, String)],
    records: impl IntoIterator<Item = Json>,
) -> Result<Vec<u8>, Error> {
    let encode = || {
        let schema = with_maps(Schema::parse(schema.clone())?)?;
        let mut writer =
            Writer::with_codec(&schema, Vec::new(), Codec::Deflate(Default::default()))?;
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
            *union = UnionSchema::new(
                union.variants().iter().cloned().map(with_maps).collect::<Result<_, _>>()?,
            )?;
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
        (value, Schema::Ref { name }) if named.contains_key(name) => {
            datum(value, named[name], named)
        }
        (Value::Union(index, value), Schema::Union(union)) => {
            datum(*value, &union.variants()[index as usize], named)
        }
        (Value::Array(items), Schema::Array(array)) => {
            Datum::List(items.into_iter().map(|item| datum(item, &array.items, named)).collect())
        }
        (Value::Record(values), Schema::Record(record)) => {
            let fields =
                values.into_iter().zip(&record.fields).filter_map(|((_, value), field)| {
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
        Value::Int(number) | Value::Date(number) | Value::TimeMillis(number) => {
            Datum::Integer(number.into())
        }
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
        Value::Decimal(decimal) => {
            match Vec::try_from(decimal).ok().as_deref().and_then(bounds::Value::from_big_endian) {
                Some(bounds::Value::Integer(unscaled)) => Datum::Decimal(unscaled),
                _ => Datum::Other,
            }
        }
        _ => Datum::Other,
    }
}
