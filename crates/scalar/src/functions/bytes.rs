//! The functions on strings that Spark also has for BINARY, where positions and lengths count
//! bytes.

use itertools::Itertools;
use memchr::memmem;

use super::string_kernels::span;
use super::strings::{length, nth_argument, nth_argument_in_target};
use super::{Entry, SAME, at_least, def, joined, only_if, size};
use crate::Scalar;
use crate::eval::{Row, Value};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("length|len|char_length|character_length|octet_length(binary) -> int")
            .total(|row| row.bytes(0).len().into())
            .duckdb("octet_length($1)")
            .trino(SAME),
        def("bit_length(binary) -> int").means("octet_length($1) * 8"),
        def("contains(binary, binary) -> boolean")
            .total(|row| memmem::find(row.bytes(0), row.bytes(1)).is_some().into())
            .duckdb("regexp_matches(hex($1), '^(..)*' || hex($2))")
            .trino("regexp_like(to_hex($1), '^(..)*' || to_hex($2))"),
        def("startswith(binary, binary) -> boolean")
            .total(|row| row.bytes(0).starts_with(row.bytes(1)).into())
            .duckdb("starts_with(hex($1), hex($2))")
            .trino("starts_with(to_hex($1), to_hex($2))"),
        def("endswith(binary, binary) -> boolean")
            .total(|row| row.bytes(0).ends_with(row.bytes(1)).into())
            .duckdb("ends_with(hex($1), hex($2))")
            .trino("starts_with(to_hex(reverse($1)), to_hex(reverse($2)))"),
        def("substring|substr(binary, int, int?) -> binary")
            .total(|row| substring(row.bytes(0), row.int(1), length(row, 2)).into())
            .duckdb_with(|args| {
                let digits = if args.len() == 3 { "$2 * 2 - 1, $3 * 2" } else { "$2 * 2 - 1" };
                only_if(goes_forward(args), &format!("unhex(substring(hex($1), {digits}))"))
            })
            .trino_with(|args| only_if(goes_forward(args), "substr($*)")),
        def("left(binary, int) -> binary").means("substring($1, 1, $2)"),
        def("concat(binary, binary...) -> binary")
            .total(|row| row.values().flat_map(Value::bytes).copied().collect_vec().into())
            .both_with(|args| joined(args, " || ")),
        def("overlay(binary, binary, int, int?) -> binary").total(|row| {
            let (bytes, placed, position) = (row.bytes(0), row.bytes(1), row.int(2));
            let replaced = row.optional(3).map(Value::int).filter(|length| *length >= 0);
            let after = substring(bytes, position + replaced.unwrap_or(placed.len() as i64), i32::MAX.into());
            [substring(bytes, 1, position - 1), placed, after].concat().into()
        }),
        def("lpad(binary, int, binary?) -> binary")
            .total(|row| [&padding(row), substring(row.bytes(0), 1, row.int(1))].concat().into())
            .sized(|row| size::times(1, row.int(1)))
            .trino_with(pad_in_trino),
        def("rpad(binary, int, binary?) -> binary")
            .total(|row| [substring(row.bytes(0), 1, row.int(1)), &padding(row)].concat().into())
            .sized(|row| size::times(1, row.int(1)))
            .trino_with(pad_in_trino),
        def("elt(int, binary, binary...) -> binary")
            .sees_nulls()
            .partial(nth_argument)
            .both_with(nth_argument_in_target),
        // For `listagg`, whose array is never empty and holds no NULL.
        def("_join_bytes(array<binary>, binary) -> binary")
            .total(|row| row.list(0).iter().map(Value::bytes).collect_vec().join(row.bytes(1)).into())
            .spark("aggregate(slice($1, 2, size($1)), get($1, 0), (_s, _v) -> concat(_s, $2, _v))")
            .duckdb("list_reduce($1, lambda _s, _v: _s || $2 || _v)")
            .trino("reduce(slice($1, 2, cardinality($1)), element_at($1, 1), (_s, _v) -> _s || $2 || _v, _s -> _s)"),
    ]
}

fn substring(bytes: &[u8], start: i64, length: i64) -> &[u8] {
    let kept = span(|| bytes.len(), start, length);
    &bytes[kept.start.min(bytes.len())..kept.end.min(bytes.len())]
}

fn goes_forward(args: &[Scalar]) -> bool {
    at_least(args, 1, 1) && at_least(args, 2, 0)
}

/// What brings the value up to the length.
fn padding(row: &Row) -> Vec<u8> {
    let missing = (row.int(1).max(0) as usize).saturating_sub(row.bytes(0).len());
    row.optional(2).map_or(&[0][..], Value::bytes).iter().copied().cycle().take(missing).collect()
}

fn pad_in_trino(args: &[Scalar]) -> Option<String> {
    let has_padding = args
        .get(2)
        .is_none_or(|padding| padding.constant().is_some_and(|pad| !pad.bytes().is_empty()));
    only_if(
        at_least(args, 1, 0) && has_padding,
        if args.len() == 3 { SAME } else { "$0($*, X'00')" },
    )
}
