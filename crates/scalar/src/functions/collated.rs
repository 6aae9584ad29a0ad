//! The functions in terms of which [`collation`](crate::collation) rewrites what compares strings.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;

use super::{Entry, def};
use crate::eval::{Row, Value};
use crate::failure::{Outcome, fail};
use crate::types::STRING;
use crate::{Scalar, SqlError};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("collate(string, string) -> string").builds(|args| match args[1].constant_str() {
            Some(name) => args[0].clone().collate(&name),
            None => Err(SqlError::new("the name of a collation must be a constant string")),
        }),
        def("_collate(any, string) -> same").arrays(|args| args.column(0)).safe().huge(),
        def("_collation(any, string) -> same").arrays(|args| args.column(0)).safe().huge(),
        def("_folded(string) -> string")
            .arrays(|args| {
                let texts = args.texts(0);
                args.to_texts(|row, text| {
                    fold_into(texts.at(row), text);
                    Ok(())
                })
            })
            .safe()
            .spark("replace(lower($1), 'ς', 'σ')")
            .both("replace(lower($1), 'ς', 'σ')"),
        // These take the name of a function, a collation, and then that function's arguments.
        def("_collated_test(string, string, string, string) -> boolean")
            .total(|row| test(row).into())
            .spark_with(in_spark),
        def("_collated_position(string, string, string, string, int?) -> int")
            .total(|row| position(row).into())
            .spark_with(in_spark),
        def("_collated_text(string, string, string, string, any?) -> string")
            .partial(text)
            .spark_with(|args| Some(format!("collate({}, 'UTF8_BINARY')", in_spark(args)?))),
        // An array and its keys; then other keys, and whether an item's key must be among those.
        def("_first_of_each(array<E>, array<E>, array<E>?, boolean?) -> same")
            .total(|row| {
                let (others, mut seen) = (BTreeSet::from_iter(row.list(2)), BTreeSet::new());
                let is_wanted = |key: &Value| others.contains(key) == row.value(3).is_true();
                let items = row.list(0).iter().zip(row.list(1));
                items
                    .filter(|(_, key)| is_wanted(key) && seen.insert(*key))
                    .map(|(item, _)| item.clone())
                    .collect()
            })
            .only_here(),
    ]
}

fn in_spark(args: &[Scalar]) -> Option<String> {
    let argument = |at: usize| match args[at].data_type() {
        STRING => format!("collate(${}, $2)", at + 1),
        _ => format!("${}", at + 1),
    };
    Some(format!("{}({})", args[0].constant_str()?, (2..args.len()).map(argument).join(", ")))
}

/// In small letters, whatever surrounds it.
fn fold(letter: char) -> impl Iterator<Item = char> {
    if letter == 'ς' { 'σ' } else { letter }.to_lowercase()
}

fn fold_into(text: &str, folded: &mut String) {
    if text.is_ascii() {
        folded.push_str(text);
        folded.make_ascii_lowercase();
    } else {
        folded.extend(text.chars().flat_map(fold));
    }
}

#[derive(Clone, Copy)]
struct Collation {
    ignores_case: bool,
    ignores_padding: bool,
}

impl Collation {
    fn of(row: &Row) -> Self {
        Self {
            ignores_case: row.str(1).contains("LCASE"),
            ignores_padding: row.str(1).ends_with("RTRIM"),
        }
    }

    fn unpadded(self, text: &str) -> &str {
        if self.ignores_padding { text.trim_end_matches(' ') } else { text }
    }

    /// The length of the start of the text that equals the pattern. That is whole characters, though
    /// one capital may match two small letters.
    fn matched(self, text: &str, pattern: &str) -> Option<usize> {
        if !self.ignores_case {
            return text.starts_with(pattern).then_some(pattern.len());
        }
        let (mut wanted, mut rest) = (pattern.chars().flat_map(fold).peekable(), text.chars());
        while wanted.peek().is_some() {
            fold(rest.next()?).all(|letter| wanted.next() == Some(letter)).then_some(())?;
        }
        Some(text.len() - rest.as_str().len())
    }

    /// Every match, in order of their starts. They may overlap.
    fn matches(self, text: &str, pattern: &str) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
        starts.filter_map(move |at| Some(at..at + self.matched(&text[at..], pattern)?))
    }

    fn split<'t>(self, text: &'t str, separator: &str) -> Vec<&'t str> {
        let (mut parts, mut start) = (Vec::new(), 0);
        for found in self.matches(text, separator).filter(|found| !found.is_empty()) {
            if found.start >= start {
                parts.push(&text[start..found.start]);
                start = found.end;
            }
        }
        parts.push(&text[start..]);
        parts
    }

    /// Which of the letters the text starts with, and how much of the text that is.
    fn leading(self, text: &str, letters: &str) -> Option<(usize, usize)> {
        let length = |letter: char| self.matched(text, letter.encode_utf8(&mut [0; 4]));
        let found =
            letters.chars().enumerate().filter_map(|(at, letter)| Some((at, length(letter)?)));
        found.min_by_key(|(_, length)| std::cmp::Reverse(*length))
    }

    fn trim_start<'t>(self, mut text: &'t str, letters: &str) -> &'t str {
        while let Some((_, length)) = self.leading(text, letters) {
            text = &text[length..];
        }
        text
    }

    /// Padding that the collation ignores is kept, and what lies before it is trimmed.
    fn trim_end(self, text: &str, letters: &str) -> String {
        let mut kept = if letters.contains(' ') { text } else { self.unpadded(text) };
        let padding = &text[kept.len()..];
        let last = |text: &str| {
            let is_letter = |at: &usize| {
                self.leading(&text[*at..], letters)
                    .is_some_and(|(_, length)| at + length == text.len())
            };
            text.char_indices().rev().take(2).map(|(at, _)| at).filter(is_letter).min()
        };
        while let Some(end) = last(kept) {
            kept = &kept[..end];
        }
        [kept, padding].concat()
    }
}

fn test(row: &Row) -> bool {
    let collation = Collation::of(row);
    let [text, pattern] = [2, 3].map(|at| collation.unpadded(row.str(at)));
    match row.str(0) {
        "startswith" => collation.matched(text, pattern).is_some(),
        "endswith" => collation.matches(text, pattern).rev().any(|found| found.end == text.len()),
        _ => collation.matches(text, pattern).next().is_some(),
    }
}

fn position(row: &Row) -> usize {
    let collation = Collation::of(row);
    let (text, pattern, first) = match row.str(0) {
        "instr" => (row.str(2), row.str(3), 1),
        "locate" => (row.str(3), row.str(2), row.int(4)),
        _ => {
            let wanted = collation.unpadded(row.str(2));
            let mut items = row.str(3).split(',').map(|item| collation.unpadded(item));
            return items
                .position(|item| collation.matched(item, wanted) == Some(item.len()))
                .map_or(0, |at| at + 1);
        }
    };
    let pattern = collation.unpadded(pattern);
    let mut positions =
        collation.matches(text, pattern).map(|found| text[..found.start].chars().count() + 1);
    match first {
        ..1 => 0,
        _ if pattern.is_empty() => 1,
        _ => positions.find(|at| *at as i64 >= first).unwrap_or(0),
    }
}

fn text<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    let (collation, first, second) = (Collation::of(row), row.str(2), row.str(3));
    let nth = (row.int(4).unsigned_abs() as usize).saturating_sub(1);
    Ok(match (row.str(0), row.int(4)) {
        ("ltrim", _) => collation.trim_start(second, first).into(),
        ("rtrim", _) => collation.trim_end(second, first).into(),
        ("btrim", _) => collation.trim_end(collation.trim_start(first, second), second).into(),
        ("replace", _) => {
            let parts = collation.split(first, second);
            super::size::check_text("replace", parts.len().saturating_mul(row.str(4).len()))?;
            parts.join(row.str(4)).into()
        }
        ("translate", _) => {
            let (mut rest, mut result) = (first, String::new());
            while let Some(letter) = rest.chars().next() {
                let found = collation.leading(rest, second);
                result.extend(found.map_or(Some(letter), |(at, _)| row.str(4).chars().nth(at)));
                rest = &rest[found.map_or(letter.len_utf8(), |(_, length)| length)..];
            }
            result.into()
        }
        ("split_part", 0) => {
            fail!("the part 0 is invalid: the first part is 1, and the last is -1")
        }
        ("split_part", count) => {
            let mut parts = collation.split(first, collation.unpadded(second)).into_iter();
            if count > 0 { parts.nth(nth) } else { parts.nth_back(nth) }.unwrap_or_default().into()
        }
        (_, count) => {
            let delimiter = collation.unpadded(second);
            let mut found = collation.matches(first, delimiter);
            match count {
                _ if count == 0 || delimiter.is_empty() => "",
                1.. => found.nth(nth).map_or(first, |found| &first[..found.start]),
                _ => found.nth_back(nth).map_or(first, |found| &first[found.end..]),
            }
            .into()
        }
    })
}
