//! Text as bytes: character sets, and `to_binary`.

use arrow::datatypes::DataType::{self, Binary};
use itertools::Itertools;

use super::binary::from_base64;
use super::{Entry, constant_str, def, only_if};
use crate::eval::{Row, Value};
use crate::failure::{Failure, Outcome};
use crate::types::STRING;
use crate::{Result, Scalar, SqlError, apply, text};

const CHARACTER_SETS: [&str; 7] =
    ["UTF-8", "UTF-16", "UTF-16BE", "UTF-16LE", "UTF-32", "ISO-8859-1", "US-ASCII"];
const BYTE_ORDER_MARK: char = '\u{feff}';

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("encode(string, string) -> binary").builds(|args| match character_set(&args[1])? {
            "UTF-8" => Ok(args[0].clone().cast(&Binary)),
            _ => apply("_encode", args),
        }),
        def("_encode(string, string) -> binary")
            .partial(|row| {
                let bytes = encode(row.str(0), &row.str(1).to_uppercase());
                bytes.map(Value::from).ok_or_else(|| {
                    Failure(format!("{} cannot be written in {}", row.show(0), row.str(1)))
                })
            })
            .spark("encode($*)"),
        def("decode(binary, string) -> string")
            .typed(|args| character_set(&args[1]).map(|_| STRING))
            .partial(|row| {
                let name = row.str(1).to_uppercase();
                let invalid =
                    || Failure(format!("X'{}' is not valid {name}", text::hex(row.bytes(0))));
                decode(row.bytes(0), &name).map(Value::from).ok_or_else(invalid)
            })
            .duckdb_with(|args| only_if(character_set(&args[1]).ok()? == "UTF-8", "decode($1)"))
            .trino_with(|args| only_if(character_set(&args[1]).ok()? == "UTF-8", "from_utf8($1)")),
        def("to_binary(string, string?) -> binary").typed(require_format).partial(to_binary),
        def("try_to_binary(string, string?) -> binary").lenient(to_binary),
        def("_utf8(binary) -> string")
            .total(|row| str::from_utf8(row.bytes(0)).ok().into())
            .spark("try_validate_utf8(CAST($1 AS STRING))"),
        def("is_valid_utf8(binary) -> boolean")
            .means("CASE WHEN $1 IS NOT NULL THEN _utf8($1) IS NOT NULL END"),
        def("try_validate_utf8(binary) -> string").means("_utf8($1)"),
        def("validate_utf8(binary) -> string").means("decode($1, 'UTF-8')"),
        def("make_valid_utf8(binary) -> string").means("CAST($1 AS STRING)"),
        // A string of Atoll's is always valid.
        def("is_valid_utf8(string) -> boolean").means("CASE WHEN $1 IS NOT NULL THEN TRUE END"),
        def("validate_utf8|try_validate_utf8|make_valid_utf8(string) -> string").means("$1"),
    ]
}

fn character_set(arg: &Scalar) -> Result<&'static str> {
    let name = constant_str(arg, "the character set")?;
    CHARACTER_SETS.into_iter().find(|known| known.eq_ignore_ascii_case(&name)).ok_or_else(|| {
        SqlError::new(format!("the character set '{name}' is not supported"))
            .with_help(format!("these are: {}", CHARACTER_SETS.join(", ")))
    })
}

fn encode(text: &str, character_set: &str) -> Option<Vec<u8>> {
    match character_set {
        "UTF-16" if !text.is_empty() => encode(&format!("{BYTE_ORDER_MARK}{text}"), "UTF-16BE"),
        "UTF-16" | "UTF-16BE" => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        "UTF-16LE" => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        "UTF-32" => Some(text.chars().flat_map(|letter| u32::from(letter).to_be_bytes()).collect()),
        "US-ASCII" if !text.is_ascii() => None,
        _ => text.chars().map(|letter| letter.try_into().ok()).collect(),
    }
}

fn decode(bytes: &[u8], character_set: &str) -> Option<String> {
    let utf16 = |bytes: &[u8], read: fn([u8; 2]) -> u16| {
        let (units, []) = bytes.as_chunks() else { return None };
        String::from_utf16(&units.iter().copied().map(read).collect_vec()).ok()
    };
    let utf32 = |bytes: &[u8], read: fn([u8; 4]) -> u32| {
        let (units, []) = bytes.as_chunks() else { return None };
        units.iter().copied().map(read).map(char::from_u32).collect()
    };
    match (character_set, bytes) {
        ("UTF-8", _) => str::from_utf8(bytes).ok().map(String::from),
        ("UTF-16", [0xFF, 0xFE, rest @ ..]) | ("UTF-16LE", rest) => utf16(rest, u16::from_le_bytes),
        ("UTF-16", [0xFE, 0xFF, rest @ ..] | rest) | ("UTF-16BE", rest) => {
            utf16(rest, u16::from_be_bytes)
        }
        ("UTF-32", [0xFF, 0xFE, 0, 0, rest @ ..]) => utf32(rest, u32::from_le_bytes),
        ("UTF-32", [0, 0, 0xFE, 0xFF, rest @ ..] | rest) => utf32(rest, u32::from_be_bytes),
        ("US-ASCII", _) if !bytes.is_ascii() => None,
        _ => Some(bytes.iter().copied().map(char::from).collect()),
    }
}

fn require_format(args: &[Scalar]) -> Result<DataType> {
    let is_known = |format: Value| {
        format.is_null()
            || ["hex", "base64", "utf-8", "utf8"].contains(&&*format.str().to_lowercase())
    };
    if args.get(1).is_none_or(|format| format.constant().is_some_and(is_known)) {
        return Ok(Binary);
    }
    Err(SqlError::new("the format of `to_binary` must be the constant 'hex', 'base64' or 'utf-8'"))
}

fn to_binary<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    let format = row.optional(1).map_or("hex", Value::str).to_lowercase();
    let bytes = match &*format {
        "hex" => text::unhex(row.str(0)),
        "utf-8" | "utf8" => return Ok(row.bytes(0).into()),
        "base64" => {
            let digits = row.str(0).replace(char::is_whitespace, "");
            let is_padded_well = row
                .str(0)
                .split_once('=')
                .is_none_or(|(_, rest)| digits.len().is_multiple_of(4) && matches!(rest, "" | "="));
            from_base64(digits.as_bytes()).filter(|_| is_padded_well)
        }
        _ => None,
    };
    bytes.map(Value::from).ok_or_else(|| {
        Failure(format!(
            "{} is not valid {format}; `try_to_binary` gives NULL instead",
            row.show(0)
        ))
    })
}
