//! Hexadecimal, Base64 and hashes.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use itertools::Itertools;
use md5::Md5;
use recursive::recursive;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use twox_hash::XxHash64;

use super::{Entry, SAME, def, only_if};
use crate::eval::{Args, Row, Value};
use crate::failure::{Outcome, fail};
use crate::types::{self, parts_of};
use crate::{Result, Scalar, SqlError, text};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("hex(bigint) -> string")
            .total(|row| format!("{:X}", row.int(0)).into())
            .duckdb(SAME)
            .trino("regexp_replace(to_hex(to_big_endian_64($1)), '^0{1,15}')"),
        def("hex(binary) -> string").total(|row| text::hex(row.bytes(0)).into()).duckdb(SAME).trino("to_hex($1)"),
        def("hex(string) -> string").means("hex(CAST($1 AS BINARY))"),
        def("unhex(string) -> binary")
            .total(|row| text::unhex(row.str(0)).into())
            .duckdb("TRY(unhex($1))")
            .trino("TRY(from_hex(if(length($1) % 2 = 1, '0' || $1, $1)))"),
        def("base64(binary) -> string")
            .total(|row| {
                let encoded = STANDARD.encode(row.bytes(0));
                encoded.as_bytes().chunks(76).map(String::from_utf8_lossy).join("\r\n").into()
            })
            .duckdb(
                r"rtrim(regexp_replace(to_base64($1), '(.{76})', '\1' || chr(13) || chr(10), 'g'), chr(13) || chr(10))",
            )
            .trino("rtrim(regexp_replace(to_base64($1), '(.{76})', '$1' || chr(13) || chr(10)))"),
        def("unbase64(string) -> binary").partial(unbase64).both("from_base64($1)"),
        def("md5(binary) -> string")
            .arrays(digest::<Md5>).safe()
            .duckdb(SAME)
            .trino("lower(to_hex(md5($1)))"),
        def("sha1|sha(binary) -> string")
            .arrays(digest::<Sha1>).safe()
            .duckdb(SAME)
            .trino("lower(to_hex(sha1($1)))"),
        def("sha2(binary, int) -> string")
            .total(|row| sha2(row.bytes(0), row.int(1)).into())
            .shortcut(|args| (args.constant(1)?.int() == 256).then(|| digest::<Sha256>(args).ok())?)
            .duckdb_with(|args| only_if(args[1].constant_int()? == 256, "sha256($1)"))
            .trino_with(|args| {
                args[1]
                    .constant_int()
                    .filter(|bits| [256, 512].contains(bits))
                    .map(|bits| format!("lower(to_hex(sha{bits}($1)))"))
            }),
        def("crc32(binary) -> bigint").total(|row| i64::from(crc32fast::hash(row.bytes(0))).into()).trino(SAME),
        def("hash(any, any...) -> int")
            .typed(|args| hashable(args, DataType::Int32))
            .sees_nulls()
            .total(|row| hash_row(row, murmur)),
        def("xxhash64(any, any...) -> bigint")
            .typed(|args| hashable(args, DataType::Int64))
            .sees_nulls()
            .total(|row| hash_row(row, XxHash64::oneshot)),
    ]
}

/// Whatever is not in the alphabet is skipped, as in mail.
fn unbase64(row: &Row) -> Outcome<Value<'static>> {
    let digits =
        row.str(0).bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    match from_base64(&digits.collect_vec()) {
        Some(bytes) => Ok(bytes.into()),
        None => fail!("{} is not valid Base64", row.show(0)),
    }
}

pub(super) fn from_base64(digits: &[u8]) -> Option<Vec<u8>> {
    let config = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    GeneralPurpose::new(&base64::alphabet::STANDARD, config).decode(digits).ok()
}

fn digest<D: Digest>(args: &Args) -> Outcome<ArrayRef> {
    let values = args.column(0)?;
    let values = values.as_binary::<i32>();
    args.to_texts(|row, text| {
        let digits =
            D::digest(values.value(row)).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        text.extend(digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
        Ok(())
    })
}

/// A length of 0 stands for 256. One that SHA-2 does not have gives NULL.
fn sha2(bytes: &[u8], bits: i64) -> Option<String> {
    match bits {
        224 => Some(format!("{:x}", Sha224::digest(bytes))),
        0 | 256 => Some(format!("{:x}", Sha256::digest(bytes))),
        384 => Some(format!("{:x}", Sha384::digest(bytes))),
        512 => Some(format!("{:x}", Sha512::digest(bytes))),
        _ => None,
    }
}

fn hashable(args: &[Scalar], result: DataType) -> Result<DataType> {
    let is_refused = |part: &DataType| {
        types::is_map(part) || types::is_interval(part) || *part == types::VARIANT
    };
    if args.iter().any(|arg| types::contains(&arg.data_type(), is_refused)) {
        return Err(SqlError::new("maps, intervals and variants cannot be hashed"));
    }
    Ok(result)
}

type Hash = fn(u64, &[u8]) -> u64;

/// Spark's Murmur3, which treats the last few bytes unlike the published algorithm.
fn murmur(seed: u64, bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks::<4>();
    let words = words
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .chain(tail.iter().map(|byte| *byte as i8 as u32));
    let mixed = words.fold(seed as u32, |hash, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash ^ (hash >> 16)).into()
}

/// Each value's hash is the seed of the next.
fn hash_row(row: &Row, hash: Hash) -> Value<'static> {
    let values = row.values().enumerate();
    Value::Int(
        values.fold(42, |seed, (position, value)| {
            hash_value(value, row.data_type(position), seed, hash)
        }) as i64,
    )
}

#[recursive]
fn hash_value(value: &Value, data_type: &DataType, seed: u64, hash: Hash) -> u64 {
    let of_bytes = |bytes: &[u8]| hash(seed, bytes);
    match (value, data_type) {
        (Value::Null | Value::Map(_), _) => seed,
        (Value::Bool(value), _) => of_bytes(&i32::from(*value).to_le_bytes()),
        (Value::Int(value), _) if data_type.primitive_width() == Some(8) => {
            of_bytes(&value.to_le_bytes())
        }
        (Value::Int(value), _) => of_bytes(&(*value as i32).to_le_bytes()),
        (Value::Float(_), DataType::Float32) => {
            of_bytes(&(value.normalized().float() as f32).to_le_bytes())
        }
        (Value::Float(_), _) => of_bytes(&value.normalized().float().to_le_bytes()),
        (Value::Decimal(units), DataType::Decimal128(..=18, _)) => {
            of_bytes(&(*units as i64).to_le_bytes())
        }
        (Value::Decimal(units), _) => {
            let sign_bits = if *units < 0 { units.leading_ones() } else { units.leading_zeros() };
            of_bytes(&units.to_be_bytes()[(sign_bits as usize - 1) / 8..])
        }
        (Value::Str(_) | Value::Bytes(_), _) => of_bytes(value.bytes()),
        (Value::List(items), _) => items
            .iter()
            .zip(parts_of(data_type).into_iter().cycle())
            .fold(seed, |seed, (item, of)| hash_value(item, of, seed, hash)),
    }
}
