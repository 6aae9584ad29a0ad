//! Avro container files, as far as manifests need them: fields are known by their Iceberg ids, not their names.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value as Json;

/// A decoded value. Logical types keep their physical form, and strings are bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Datum {
    Null,
    Boolean(bool),
    Integer(i64),
    /// The bits of a double.
    Float(u64),
    Bytes(Bytes),
    /// An array, or a map's keys and values in turn.
    List(Vec<Datum>),
    /// The fields that have an id.
    Record(Vec<(i32, Datum)>),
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

enum Type {
    Null,
    Boolean,
    Integer,
    Float,
    Double,
    Bytes,
    Fixed(usize),
    Array(Arc<Type>),
    Map(Arc<Type>),
    Union(Vec<Arc<Type>>),
    Record(Vec<(Option<i32>, Arc<Type>)>),
}

/// The records of a file, or why it cannot be read.
pub(super) fn read(mut file: Bytes) -> Result<Vec<Datum>, String> {
    let damaged = || "it is not a whole Avro file".to_owned();
    take(&mut file, 4).filter(|magic| magic[..] == *b"Obj\x01").ok_or_else(damaged)?;
    let header = decode(&Type::Map(Arc::new(Type::Bytes)), &mut file).ok_or_else(damaged)?;
    let setting = |name| header.items().chunks(2).find(|pair| pair[0].text() == Some(name))?[1].text();
    let schema = setting("avro.schema").and_then(|json| serde_json::from_str(json).ok());
    let schema = schema.and_then(|json| parse(&json, &mut HashMap::new())).ok_or("its Avro schema is malformed")?;
    let marker = take(&mut file, 16).ok_or_else(damaged)?;

    let mut records = Vec::new();
    while !file.is_empty() {
        let (count, block) = integer(&mut file).zip(bytes(&mut file)).ok_or_else(damaged)?;
        take(&mut file, 16).filter(|end| *end == marker).ok_or_else(damaged)?;
        let mut block = decompress(setting("avro.codec").unwrap_or("null"), block)?;
        for _ in 0..plausible(count, &block).ok_or_else(damaged)? {
            records.push(decode(&schema, &mut block).ok_or_else(damaged)?);
        }
    }
    Ok(records)
}

fn decompress(codec: &str, block: Bytes) -> Result<Bytes, String> {
    let mut content = Vec::new();
    let outcome = match codec {
        "null" => return Ok(block),
        "deflate" => flate2::read::DeflateDecoder::new(&block[..]).read_to_end(&mut content).map(|_| content),
        "zstandard" => zstd::decode_all(&block[..]),
        // The last four bytes are a checksum.
        "snappy" => {
            snap::raw::Decoder::new().decompress_vec(&block[..block.len().saturating_sub(4)]).map_err(Into::into)
        }
        other => return Err(format!("the Avro codec `{other}` is not supported")),
    };
    outcome.map(Bytes::from).map_err(|error| error.to_string())
}

fn parse(json: &Json, named: &mut HashMap<String, Arc<Type>>) -> Option<Arc<Type>> {
    if let Some(choices) = json.as_array() {
        return Some(Arc::new(Type::Union(choices.iter().map(|choice| parse(choice, named)).collect::<Option<_>>()?)));
    }
    let parsed = Arc::new(match json.as_str().or(json["type"].as_str())? {
        "null" => Type::Null,
        "boolean" => Type::Boolean,
        "int" | "long" | "enum" => Type::Integer,
        "float" => Type::Float,
        "double" => Type::Double,
        "bytes" | "string" => Type::Bytes,
        "fixed" => Type::Fixed(json["size"].as_u64()? as usize),
        "array" => Type::Array(parse(&json["items"], named)?),
        "map" => Type::Map(parse(&json["values"], named)?),
        "record" => {
            let field =
                |field: &Json| Some((field["field-id"].as_i64().map(|id| id as i32), parse(&field["type"], named)?));
            Type::Record(json["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?)
        }
        name => return named.get(name.rsplit('.').next()?).cloned(),
    });
    named.extend(
        json["name"].as_str().and_then(|name| name.rsplit('.').next()).map(|name| (name.into(), parsed.clone())),
    );
    Some(parsed)
}

fn decode(of: &Type, input: &mut Bytes) -> Option<Datum> {
    Some(match of {
        Type::Null => Datum::Null,
        Type::Boolean => Datum::Boolean(take(input, 1)?[0] != 0),
        Type::Integer => Datum::Integer(integer(input)?),
        Type::Float => Datum::Float(f64::from(f32::from_le_bytes(take(input, 4)?[..].try_into().ok()?)).to_bits()),
        Type::Double => Datum::Float(u64::from_le_bytes(take(input, 8)?[..].try_into().ok()?)),
        Type::Bytes => Datum::Bytes(bytes(input)?),
        Type::Fixed(size) => Datum::Bytes(take(input, *size)?),
        Type::Union(choices) => decode(choices.get(usize::try_from(integer(input)?).ok()?)?, input)?,
        Type::Record(fields) => {
            let mut values = Vec::with_capacity(fields.len());
            for (id, of) in fields {
                values.extend(id.zip(Some(decode(of, input)?)));
            }
            Datum::Record(values)
        }
        Type::Array(item) | Type::Map(item) => {
            let mut items = Vec::new();
            loop {
                let count = integer(input)?;
                match count {
                    0 => break Datum::List(items),
                    // A negative count is followed by the size of the block.
                    ..0 => drop(integer(input)?),
                    _ => {}
                }
                for _ in 0..plausible(count.checked_abs()?, input)? {
                    if let Type::Map(_) = of {
                        items.push(Datum::Bytes(bytes(input)?));
                    }
                    items.push(decode(item, input)?);
                }
            }
        }
    })
}

/// No item of a manifest is empty, so a count above the bytes that are left is damage.
fn plausible(count: i64, input: &Bytes) -> Option<usize> {
    usize::try_from(count).ok().filter(|count| *count <= input.len())
}

fn take(input: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= input.len()).then(|| input.split_to(length))
}

fn bytes(input: &mut Bytes) -> Option<Bytes> {
    let length = integer(input)?.try_into().ok()?;
    take(input, length)
}

/// A zig-zag integer of seven bits a byte.
fn integer(input: &mut Bytes) -> Option<i64> {
    let length = input.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let bits = input[..length].iter().rev().fold(0u64, |high, byte| high << 7 | u64::from(byte & 0x7F));
    bytes::Buf::advance(input, length);
    Some((bits >> 1) as i64 ^ -((bits & 1) as i64))
}
