//! Strings. Positions and lengths count characters, from 1.

use std::iter::{once, repeat};
use std::sync::Arc;

use arrow::compute::kernels::comparison;
use arrow::datatypes::Int32Type;
use itertools::Itertools;

use super::string_kernels::{
    characters, concat, cut, find, join_present, measure, pad, recase, replace, reverse,
    split_part, substring,
};
use super::{Entry, SAME, at_least, def, joined, only_if, size};
use crate::eval::{Row, Value};
use crate::failure::{Outcome, fail};
use crate::types::STRING;
use crate::{Op, Result, Scalar, apply, list_type, typing};

pub(super) fn entries() -> Vec<Entry> {
    [measuring(), cutting(), building()].into_iter().flatten().collect()
}

fn measuring() -> Vec<Entry> {
    vec![
        def("length|len|char_length|character_length(string) -> int")
            .arrays(|args| measure(args, |text, _| characters(text))).safe()
            .both(SAME),
        def("octet_length(string) -> int")
            .arrays(|args| measure(args, |text, _| text.len())).safe()
            .duckdb("strlen($1)")
            .trino("length(to_utf8($1))"),
        def("bit_length(string) -> int").means("octet_length($1) * 8"),
        def("ascii(string) -> int")
            .total(|row| row.str(0).chars().next().map_or(0, |first| first as i64).into())
            .duckdb(SAME)
            .trino("CASE WHEN $1 = '' THEN 0 ELSE codepoint(CAST(substring($1, 1, 1) AS VARCHAR(1))) END"),
        def("contains(string, string) -> boolean")
            .arrays(|args| Ok(Arc::new(comparison::contains(&args.args[0], &args.args[1])?))).safe()
            .duckdb(SAME)
            .trino("strpos($1, $2) > 0"),
        def("startswith(string, string) -> boolean")
            .arrays(|args| Ok(Arc::new(comparison::starts_with(&args.args[0], &args.args[1])?))).safe()
            .both("starts_with($*)"),
        def("endswith(string, string) -> boolean")
            .arrays(|args| Ok(Arc::new(comparison::ends_with(&args.args[0], &args.args[1])?))).safe()
            .duckdb("ends_with($*)")
            .trino("starts_with(reverse($1), reverse($2))"),
        def("instr(string, string) -> int").arrays(|args| measure(args, |text, part| find(text, part).map_or(0, |at| characters(&text[..at]) + 1))).safe().both("strpos($*)"),
        def("locate|position(string, string) -> int").means("instr($2, $1)"),
        def("locate|position(string, string, int) -> int")
            .sees_nulls()
            .total(|row| match row.values().map(Value::is_null).collect_vec()[..] {
                [false, false, false] => locate(row.str(0), row.str(1), row.int(2)).into(),
                [.., true] => Value::Int(0),
                _ => Value::Null,
            })
            .both_with(|args| {
                let found = "strpos(substring($2, $3), $1)";
                let sql = format!("CASE WHEN {found} = 0 THEN 0 ELSE {found} + $3 - 1 END");
                only_if(at_least(args, 2, 1) && !args[0].constant_str()?.is_empty(), &sql)
            }),
        def("find_in_set(string, string) -> int")
            .total(|row| row.str(1).split(',').position(|item| item == row.str(0)).map_or(0, |index| index + 1).into())
            .duckdb("CASE WHEN $1 || $2 IS NOT NULL THEN coalesce(list_position(string_split($2, ','), $1), 0) END")
            .trino("array_position(split($2, ','), $1)"),
        def("levenshtein(string, string) -> int")
            .total(|row| strsim::levenshtein(row.str(0), row.str(1)).into())
            .trino("levenshtein_distance($*)"),
        def("levenshtein(string, string, int) -> int").means("CASE WHEN levenshtein($1, $2) > $3 THEN -1 WHEN $3 IS NOT NULL THEN levenshtein($1, $2) END"),
        def("soundex(string) -> string").total(|row| soundex(row.str(0)).into()),
    ]
}

fn cutting() -> Vec<Entry> {
    vec![
        def("substring|substr(string, int, int?) -> string")
            .arrays(|args| {
                let (texts, starts, lengths) = (
                    args.texts(0),
                    args.numbers::<Int32Type>(1),
                    args.numbers_or::<Int32Type>(2, i32::MAX),
                );
                args.to_slices(|row| {
                    Ok(substring(texts.at(row), starts.at(row).into(), lengths.at(row).into()))
                })
            })
            .safe()
            .both_with(substring_in_target),
        def("left(string, int) -> string").means("substring($1, 1, $2)"),
        def("right(string, int) -> string").means(
            "CASE WHEN $1 IS NULL THEN NULL WHEN $2 <= 0 THEN '' ELSE substring($1, -$2) END",
        ),
        def("trim|btrim(string) -> string")
            .arrays(|args| cut(args, |text| text.trim_matches(' ')))
            .safe()
            .both("trim($1, ' ')"),
        def("ltrim(string) -> string")
            .arrays(|args| cut(args, |text| text.trim_start_matches(' ')))
            .safe()
            .both("ltrim($1, ' ')"),
        def("rtrim(string) -> string")
            .arrays(|args| cut(args, |text| text.trim_end_matches(' ')))
            .safe()
            .both("rtrim($1, ' ')"),
        def("btrim(string, string) -> string")
            .total(|row| row.str(0).trim_matches(|c| row.str(1).contains(c)).into())
            .both("trim($*)"),
        def("trim(string, string) -> string").means("btrim($2, $1)"),
        def("ltrim(string, string) -> string")
            .total(|row| row.str(1).trim_start_matches(|c| row.str(0).contains(c)).into())
            .spark("trim(LEADING $1 FROM $2)")
            .both("ltrim($2, $1)"),
        def("rtrim(string, string) -> string")
            .total(|row| row.str(1).trim_end_matches(|c| row.str(0).contains(c)).into())
            .spark("trim(TRAILING $1 FROM $2)")
            .both("rtrim($2, $1)"),
        def("split_part(string, string, int) -> string")
            .arrays(split_part)
            .safe_when(|args| at_least(args, 2, 1))
            .both_with(|args| {
                let is_plain = at_least(args, 2, 1) && !args[1].constant_str()?.is_empty();
                only_if(is_plain, "CASE WHEN $1 IS NOT NULL THEN coalesce(split_part($*), '') END")
            }),
        def("substring_index(string, string, int) -> string")
            .total(|row| substring_index(row.str(0), row.str(1), row.int(2)).into())
            .duckdb_with(|args| {
                let range = if parts_kept(args)? > 0 { "[1:$3]" } else { "[$3:]" };
                Some(format!("array_to_string(string_split($1, $2){range}, $2)"))
            })
            .trino_with(|args| {
                let first = "slice(split($1, $2), 1, $3)";
                let parts = if parts_kept(args)? > 0 {
                    first
                } else {
                    "reverse(slice(reverse(split($1, $2)), 1, -$3))"
                };
                Some(format!("array_join({parts}, $2)"))
            }),
    ]
}

fn building() -> Vec<Entry> {
    vec![
        def("upper|ucase(string) -> string").arrays(|args| recase(args, str::make_ascii_uppercase, str::to_uppercase)).safe().both(SAME),
        def("lower|lcase(string) -> string").arrays(|args| recase(args, str::make_ascii_lowercase, str::to_lowercase)).safe().both(SAME),
        def("initcap(string) -> string")
            .total(|row| row.str(0).split(' ').map(capitalize).join(" ").into())
            .duckdb(
                "array_to_string(list_transform(string_split(lower($1), ' '), lambda _v: upper(_v[1]) || _v[2:]), ' ')",
            )
            .trino("regexp_replace(lower($1), '([^ ])([^ ]*)', _v -> upper(_v[1]) || _v[2])"),
        def("concat(string, string...) -> string")
            .arrays(concat).safe()
            .both_with(|args| joined(args, " || ")),
        def("concat_ws(string, string...) -> string")
.arrays(join_present).safe()
            .both_with(|args| only_if(args.len() > 1, SAME)),
        def("concat_ws(string, any...) -> string").builds(join_arrays),
        def("repeat(string, int) -> string")
            .partial(|row| Ok(row.str(0).repeat(row.int(1).max(0) as usize).into()))
            .sized(|row| size::times(size::of(row.value(0)), row.int(1)))
            .duckdb(SAME)
            .trino("CASE WHEN $1 IS NOT NULL THEN array_join(repeat($1, greatest($2, 0)), '') END"),
        def("space(int) -> string").means("repeat(' ', $1)"),
        def("reverse(string) -> string").arrays(reverse).safe().both(SAME),
        def("replace(string, string, string?) -> string")
            .arrays(replace)
            .safe()
            .duckdb_by(|args| if args.len() == 3 { SAME } else { "replace($*, '')" }.into())
            .trino_by(|args| {
                let is_plain = args.len() == 2 || args[1].constant_str().is_some_and(|search| !search.is_empty());
                if is_plain { SAME } else { "CASE WHEN $2 = '' AND $3 IS NOT NULL THEN $1 ELSE replace($*) END" }.into()
            }),
        def("translate(string, string, string) -> string")
            .total(|row| {
                let replace = |c| {
                    row.str(1).chars().position(|from| from == c).map_or(Some(c), |index| row.str(2).chars().nth(index))
                };
                row.str(0).chars().filter_map(replace).collect::<String>().into()
            })
            .both(SAME),
        def("overlay(string, string, int, int?) -> string")
            .total(|row| {
                let replaced = row
                    .optional(3)
                    .map(Value::int)
                    .filter(|length| *length >= 0)
                    .unwrap_or(row.str(1).chars().count() as i64);
                let after = substring(row.str(0), row.int(2) + replaced, i32::MAX.into());
                [substring(row.str(0), 1, row.int(2) - 1), row.str(1), after].concat().into()
            })
            .both_with(|args| {
                let replaced = if args.len() == 4 { "$4" } else { "length($2)" };
                let sql = format!("substring($1, 1, $3 - 1) || $2 || substring($1, $3 + {replaced})");
                only_if(at_least(args, 2, 1) && at_least(args, 3, 0), &sql)
            }),
        def("lpad(string, int, string?) -> string")
            .arrays(|args| pad(args, true)).safe()
            .sized(|row| size::times(1, row.int(1)))
            .both_with(pad_in_target),
        def("rpad(string, int, string?) -> string")
            .arrays(|args| pad(args, false)).safe()
            .sized(|row| size::times(1, row.int(1)))
            .both_with(pad_in_target),
        // As a CHAR is read. Unlike `rpad`, it cuts nothing off.
        def("_padded(string, int) -> string")
            .total(|row| (row.str(0).to_owned() + &" ".repeat((row.int(1).max(0) as usize).saturating_sub(characters(row.str(0))))).into())
            .sized(|row| size::times(1, row.int(1)))
            .spark("rpad($1, greatest(length($1), $2))")
            .duckdb("rpad($1, CAST(greatest(length($1), $2) AS INTEGER), ' ')")
            // Trino turns whatever meets a CHAR into a CHAR, and pads all to one length.
            .trino("rpad(CAST($1 AS VARCHAR), greatest(length($1), $2), ' ')"),
        def("chr|char(bigint) -> string")
            .total(|row| if row.int(0) < 0 { "".into() } else { char::from(row.int(0) as u8).to_string().into() })
            .both("CASE WHEN $1 < 0 THEN '' ELSE chr(CAST($1 % 256 AS INTEGER)) END"),
        def("elt(int, string, string...) -> string")
            .sees_nulls()
            .partial(nth_argument)
            .both_with(nth_argument_in_target),
        def("uuid() -> string")
            .total(|_| uuid::Uuid::new_v4().to_string().into())
            .volatile()
            .both("CAST(uuid() AS VARCHAR)"),
    ]
}

fn locate(needle: &str, text: &str, start: i64) -> i64 {
    let rest = substring(text, start, i32::MAX.into());
    match rest.find(needle) {
        _ if start < 1 => 0,
        _ if needle.is_empty() => 1,
        found => found.map_or(0, |offset| start + rest[..offset].chars().count() as i64),
    }
}

pub(super) fn length(row: &Row, position: usize) -> i64 {
    row.optional(position).map_or(i32::MAX.into(), Value::int)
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
            format!(
                "substring(substring($1, 1, CASE WHEN {first} + $3 < 1 THEN 0 ELSE {first} + $3 - 1 END), {from})"
            )
        }
    })
}

/// The count of a call of `substring_index` that splitting can answer: one character cannot overlap
/// itself.
fn parts_kept(args: &[Scalar]) -> Option<i64> {
    args[2]
        .constant_int()
        .filter(|count| *count != 0 && args[1].constant_str().is_some_and(|text| text.len() == 1))
}

/// Occurrences of the delimiter may overlap.
fn substring_index<'a>(text: &'a str, delimiter: &str, count: i64) -> &'a str {
    let mut found = text
        .char_indices()
        .map(|(offset, _)| offset)
        .filter(|offset| text[*offset..].starts_with(delimiter));
    match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => found.nth(count as usize - 1).map_or(text, |offset| &text[..offset]),
        _ => found
            .nth_back(-count as usize - 1)
            .map_or(text, |offset| &text[offset + delimiter.len()..]),
    }
}

pub(super) fn nth_argument<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    match usize::try_from(row.int(0)) {
        _ if row.value(0).is_null() => Ok(Value::Null),
        Ok(position @ 1..) if row.optional(position).is_some() => Ok(row.value(position).clone()),
        _ => fail!("the index {} is out of bounds for the arguments of `elt`", row.int(0)),
    }
}

pub(super) fn nth_argument_in_target(args: &[Scalar]) -> Option<String> {
    let branches =
        (1..args.len()).map(|index| format!("WHEN {index} THEN ${}", index + 1)).join(" ");
    Some(format!("CASE $1 {branches} END"))
}

fn capitalize(word: &str) -> String {
    let Some(first) = word.chars().next() else { return String::new() };
    // A letter that becomes two, as ß does, keeps only the first in capitals.
    let mut capitals = first.to_uppercase();
    let title = capitals.next().into_iter().chain(capitals.flat_map(char::to_lowercase));
    // The whole word is lowered, since a final Σ depends on the letter before it.
    title.chain(word.to_lowercase().chars().skip(first.to_lowercase().len())).collect()
}

/// `concat_ws` of strings and arrays of strings.
fn join_arrays(args: Vec<Scalar>) -> Result<Scalar> {
    let strings = list_type(STRING);
    if !args.iter().any(|arg| arg.data_type().is_nested()) {
        return apply(
            "concat_ws",
            args.into_iter().map(|arg| typing::cast(Op::Cast, arg, &STRING)).try_collect()?,
        );
    }
    let arrays = args[1..].iter().map(|arg| {
        let array = if arg.data_type().is_nested() {
            arg.clone()
        } else {
            apply("array", vec![arg.clone()])?
        };
        Ok(typing::cast(Op::Cast, array, &strings)?
            .or_else(apply("array", Vec::new())?.cast(&strings)))
    });
    apply("array_join", vec![apply("concat", arrays.collect::<Result<_>>()?)?, args[0].clone()])
}

fn pad_in_target(args: &[Scalar]) -> Option<String> {
    let template = if args.len() == 3 { SAME } else { "$0($*, ' ')" };
    only_if(
        at_least(args, 1, 0)
            && args
                .get(2)
                .is_none_or(|padding| padding.constant_str().is_some_and(|text| !text.is_empty())),
        template,
    )
}

/// A name's first letter, and three digits for the sounds that follow: `Robert` and `Rupert` are
/// both `R163`. Text that does not start with an English letter stays as it is.
fn soundex(name: &str) -> String {
    const SOUNDS: [&str; 6] = ["BFPV", "CGJKQSXZ", "DT", "L", "MN", "R"];
    let digit = |letter: char| {
        SOUNDS.iter().zip('1'..).find(|(alike, _)| alike.contains(letter)).map(|(_, digit)| digit)
    };

    let mut letters = name.chars().map(|letter| letter.to_ascii_uppercase());
    let Some(initial) = letters.next().filter(char::is_ascii_alphabetic) else {
        return name.to_owned();
    };
    // Neighbours that sound alike count once. A vowel between them parts them, but an H or a W does
    // not.
    let heard = once(initial).chain(letters.filter(|letter| !matches!(letter, 'H' | 'W')));
    let digits = heard.map(digit).dedup().skip(1).flatten();
    once(initial).chain(digits).chain(repeat('0')).take(4).collect()
}
