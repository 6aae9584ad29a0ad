//! Strings. Positions and lengths count characters, from 1.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, StringViewArray};

use super::{Entry, SAME, at_least, def};
use crate::Scalar;
use crate::eval::{Args, Row, Value};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("upper|ucase(string) -> string").total(|row| row.str(0).to_uppercase().into()).both(SAME),
        def("lower|lcase(string) -> string").total(|row| row.str(0).to_lowercase().into()).both(SAME),
        def("length|len|char_length|character_length(string) -> int")
            .total(|row| row.str(0).chars().count().into())
            .both(SAME),
        def("concat(string, string...) -> string")
            .total(|row| row.values().map(Value::str).collect::<String>().into())
            .both_with(|args| Some(joined(args, " || "))),
        def("substring|substr(string, int, int?) -> string")
            .total(|row| substring(row.str(0), row.int(1), length(row, 2)).into())
            .shortcut(substring_shortcut)
            .both_with(substring_in_target),
        def("repeat(string, int) -> string")
            .total(|row| row.str(0).repeat(row.int(1).max(0) as usize).into())
            .duckdb(SAME),
        def("replace(string, string, string?) -> string")
            .total(|row| row.str(0).replace(row.str(1), row.str(2)).into()),
    ]
}

/// The template that puts an operator between all the arguments.
pub(super) fn joined(args: &[Scalar], operator: &str) -> String {
    (1..=args.len()).map(|number| format!("${number}")).collect::<Vec<_>>().join(operator)
}

fn length(row: &Row, position: usize) -> i64 {
    row.optional(position).map_or(i32::MAX.into(), Value::int)
}

/// Which of `count` items `substring` keeps. A negative start counts from the end.
fn span(count: impl FnOnce() -> usize, start: i64, length: i64) -> Range<usize> {
    let first = if start < 0 { count() as i64 + start } else { (start - 1).max(0) };
    first.max(0) as usize..(first + length).max(first).max(0) as usize
}

fn substring(text: &str, start: i64, length: i64) -> &str {
    let kept = span(|| text.chars().count(), start, length);
    let skip = |text: &str, count: usize| match text.as_bytes().get(..count) {
        None => text.len(),
        Some(skipped) if skipped.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
    };
    let rest = &text[skip(text, kept.start)..];
    &rest[..skip(rest, kept.len())]
}

fn substring_shortcut(args: &Args) -> Option<ArrayRef> {
    let (start, length) = (args.constant(1)?.int(), args.constant(2)?.int());
    let texts = args.args[0].array.as_string_view().iter();
    Some(std::sync::Arc::new(texts.map(|text| Some(substring(text?, start, length))).collect::<StringViewArray>()))
}

fn substring_in_target(args: &[Scalar]) -> Option<String> {
    if at_least(args, 1, 1) && at_least(args, 2, 0) {
        return Some(SAME.into());
    }
    let first = "CASE WHEN $2 < 0 THEN length($1) + $2 + 1 WHEN $2 = 0 THEN 1 ELSE $2 END";
    let from = format!("CASE WHEN {first} < 1 THEN 1 ELSE {first} END");
    Some(match args.len() {
        2 => format!("substring($1, {from})"),
        _ => {
            format!("substring(substring($1, 1, CASE WHEN {first} + $3 < 1 THEN 0 ELSE {first} + $3 - 1 END), {from})")
        }
    })
}
