//! Strings that were BINARY, and may not be UTF-8.
//!
//! A string of Spark's holds any bytes, so `md5(concat_ws('|', id, name))` hashes the very bytes of
//! a BINARY `id`. A string of Arrow's is UTF-8, and a cast turns every other byte into U+FFFD,
//! which would give many ids one hash.
//!
//! So where an expression reads the bytes of such a string, or searches one for another, its casts
//! become `_raw_text`. That writes each stray byte as a character of its own, from the end of
//! Unicode's last private plane, and `_raw_bytes` turns those back.

use arrow::datatypes::DataType::{self, Binary};
use recursive::recursive;

use super::{Entry, apply, def};
use crate::types::{STRING, element_of};
use crate::{Op, Result, Scalar};

/// The character that stands for the byte 0.
const FIRST_STAND_IN: u32 = 0x10_FF00;

/// The functions whose result is made of the bytes of their arguments. Spark decodes those of any
/// other, with loss.
const KEEP_BYTES: &str = "array array_join btrim concat concat_ws elt lpad ltrim overlay repeat replace reverse rpad \
    rtrim substring substring_index trim";
/// Those that look for one argument in another.
const SEARCH: &str = "btrim contains endswith find_in_set instr locate ltrim replace rtrim startswith substring_index";
/// Those that give for a string what they give for its bytes.
const READ_BYTES: &str = "hash octet_length xxhash64";

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("_raw_text(binary) -> string")
            .total(|row| raw_text(row.bytes(0)).into())
            .spark("CAST($1 AS STRING)")
            .duckdb("decode($1)")
            .trino("from_utf8($1)"),
        def("_raw_text(array<binary>) -> array<string>")
            .total(|row| {
                row.list(0)
                    .iter()
                    .map(|item| (!item.is_null()).then(|| raw_text(item.bytes())))
                    .collect()
            })
            .spark("CAST($1 AS $T)"),
        def("_raw_bytes(string) -> binary")
            .total(|row| raw_bytes(row.str(0)).into())
            .spark("CAST($1 AS BINARY)")
            .duckdb("encode($1)")
            .trino("to_utf8($1)"),
    ]
}

fn raw_text(bytes: &[u8]) -> String {
    let stand_in = |byte: u8| char::from_u32(FIRST_STAND_IN + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if u32::from(character) < FIRST_STAND_IN {
                text.push(character);
            } else {
                text.extend(character.encode_utf8(&mut [0; 4]).bytes().filter_map(stand_in));
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(stand_in));
    }
    text
}

fn raw_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).checked_sub(FIRST_STAND_IN) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// The expression, which must not be folded yet, with no byte lost where that would show.
pub(crate) fn keep_bytes(scalar: Scalar) -> Result<Scalar> {
    if scalar.any(&mut is_cast_to_text) { rewrite(&scalar) } else { Ok(scalar) }
}

#[recursive]
fn rewrite(scalar: &Scalar) -> Result<Scalar> {
    let Scalar::Call(call) = scalar else { return Ok(scalar.clone()) };
    let args = call.args.iter().map(rewrite).collect::<Result<Vec<_>>>()?;
    let with = |args| Scalar::call(call.op, args, call.data_type.clone());
    let bytes_of = |text: &Scalar| apply("_raw_bytes", vec![raw(text)?]);
    let is_read = |arg: &Scalar| arg.data_type() == STRING && was_binary(arg);
    let from_binary = args.iter().filter(|arg| is_read(arg)).count();
    let is_search = is_among(call.op, SEARCH)
        || matches!(call.op, Op::Eq | Op::NotEq | Op::NullSafeEq | Op::In);
    match call.op {
        Op::Cast if call.data_type == Binary && from_binary > 0 => bytes_of(&args[0]),
        Op::Function(function) if is_among(call.op, READ_BYTES) && from_binary > 0 => {
            let args =
                args.iter().map(|arg| if is_read(arg) { bytes_of(arg) } else { Ok(arg.clone()) });
            apply(function.name(), args.collect::<Result<_>>()?)
        }
        _ if is_search && from_binary > 1 && call.data_type == STRING => {
            Ok(bytes_of(&with(args))?.cast(&STRING))
        }
        _ if is_search && from_binary > 1 => Ok(with(args.iter().map(raw).collect::<Result<_>>()?)),
        _ => Ok(with(args)),
    }
}

fn is_among(op: Op, names: &str) -> bool {
    matches!(op, Op::Function(function) if names.split(' ').any(|name| name == function.name()))
}

/// Whether it has this type, or is an array of it.
fn holds(scalar: &Scalar, wanted: &DataType) -> bool {
    let data_type = scalar.data_type();
    element_of(&data_type).unwrap_or(&data_type) == wanted
}

/// Whether it casts BINARY to STRING, with or without loss.
pub(crate) fn is_cast_to_text(scalar: &Scalar) -> bool {
    let is_cast = scalar.op().is_some_and(|op| op == Op::Cast || is_among(op, "_raw_text"));
    is_cast && holds(scalar, &STRING) && holds(&scalar.args()[0], &Binary)
}

fn keeps_bytes(scalar: &Scalar) -> bool {
    let keeps = |op| matches!(op, Op::Case | Op::Coalesce) || is_among(op, KEEP_BYTES);
    scalar.op().is_some_and(keeps) && holds(scalar, &STRING)
}

/// Whether it is a string that holds bytes of a BINARY value.
#[recursive]
fn was_binary(scalar: &Scalar) -> bool {
    is_cast_to_text(scalar) || (keeps_bytes(scalar) && scalar.args().iter().any(was_binary))
}

/// The same string, with stand-ins for its stray bytes.
#[recursive]
fn raw(text: &Scalar) -> Result<Scalar> {
    match text.op() {
        _ if is_cast_to_text(text) => apply("_raw_text", text.args().to_vec()),
        Some(op) if keeps_bytes(text) => Ok(Scalar::call(
            op,
            text.args().iter().map(raw).collect::<Result<_>>()?,
            text.data_type(),
        )),
        _ => Ok(text.clone()),
    }
}
