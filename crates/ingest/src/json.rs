//! Reads JSON objects into a sink, whether they come one a line, spread over lines, or in an array.
//!
//! Values stay as their text until a column's type is known, so that no number is rounded on the
//! way.
//!
//! Python and Spark write NaN and the infinities bare, which JSON forbids. Text that has them is
//! parsed with digits in their place, and its values are then cut from the text as it was.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::Fault;
use crate::records::{Cell, Sink};
use crate::text::Text;

const NOT_FINITE: [&str; 6] = ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"];

/// One level of a value.
pub(crate) enum Json<'a> {
    Null,
    /// A number, `true` or `false`; or, in a CSV field, any other text.
    Bare(&'a str),
    String(Cow<'a, str>),
    Array(Vec<&'a str>),
    Object(Members<'a>),
}

pub(crate) struct Members<'a>(pub(crate) Vec<(Cow<'a, str>, &'a str)>);

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Json<'a> {
    /// Gives nothing for a string that is not Unicode, such as half of a surrogate pair.
    pub(crate) fn open(text: &'a str) -> Option<Self> {
        Some(match text.as_bytes().first()? {
            b'n' if text == "null" => Self::Null,
            b'"' => Self::String(serde_json::from_str::<Borrowed>(text).ok()?.0),
            b'[' => Self::Array(items(text)?),
            b'{' => {
                Self::Object(first_object(text).ok().filter(|(_, length)| *length == text.len())?.0)
            }
            _ => Self::Bare(text),
        })
    }
}

fn items(text: &str) -> Option<Vec<&str>> {
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        return Some(items.into_iter().map(RawValue::get).collect());
    }
    let masked = masked(text).filter(|masked| masked.len() == text.len())?;
    let items: Vec<&RawValue> = serde_json::from_str(&masked).ok()?;
    Some(items.into_iter().map(|item| unmasked(item.get(), &masked, text)).collect())
}

/// The object that some text starts with, and its length.
fn first_object(text: &str) -> serde_json::Result<(Members<'_>, usize)> {
    fn strictly(text: &str) -> serde_json::Result<(Members<'_>, usize)> {
        let mut objects = serde_json::Deserializer::from_str(text).into_iter();
        let members = objects.next().unwrap_or_else(|| serde_json::from_str(text))?;
        Ok((members, objects.byte_offset()))
    }
    strictly(text).or_else(|error| {
        let Some(masked) = masked(text) else { return Err(error) };
        let (members, length) = strictly(&masked)?;
        let own = |(name, value): (Cow<str>, &str)| {
            (Cow::Owned(name.into_owned()), unmasked(value, &masked, text))
        };
        Ok((Members(members.0.into_iter().map(own).collect()), length))
    })
}

/// The first array or object of some text with digits in place of each bare NaN or infinity, if it
/// has any.
fn masked(text: &str) -> Option<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"?|[\[\]{}]|[-+.0-9A-Za-z]+"#)
            .expect("the pattern is valid")
    });
    let (mut masked, mut depth) = (String::new(), 0);
    let mut end = text.len();
    for token in TOKEN.find_iter(text) {
        // The window may end within the word.
        let may_be_cut = token.end() == text.len();
        let is_meant = |word: &&str| {
            *word == token.as_str() || (may_be_cut && word.starts_with(token.as_str()))
        };
        match token.as_str() {
            "[" | "{" => depth += 1,
            "]" | "}" => depth -= 1,
            _ if NOT_FINITE.iter().any(is_meant) => {
                masked += &text[masked.len()..token.start()];
                masked += &"1".repeat(token.len());
            }
            _ => {}
        }
        if depth <= 0 {
            end = token.end();
            break;
        }
    }
    (!masked.is_empty()).then(|| format!("{masked}{}", &text[masked.len()..end]))
}

/// What stands in `text` where `part` does in `masked`.
fn unmasked<'a>(part: &str, masked: &str, text: &'a str) -> &'a str {
    let start = part.as_ptr().addr() - masked.as_ptr().addr();
    &text[start..start + part.len()]
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Borrowed(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

/// With a `variant_column`, each record goes into that whole.
pub(crate) fn read(
    text: &mut Text,
    variant_column: Option<&str>,
    sink: &mut impl Sink,
) -> Result<(), Fault> {
    let mut in_array = false;
    loop {
        let rest = text.rest();
        let blank =
            rest.len() - rest.trim_start_matches([' ', '\t', '\r', '\n', ',', '\u{feff}']).len();
        text.consume(blank);
        match text.rest().as_bytes().first() {
            None if !text.ended() => text.extend()?,
            None if in_array => return Err(cut_off().at(text.line(0))),
            None => return Ok(()),
            Some(&bracket) if bracket == if in_array { b']' } else { b'[' } => {
                in_array = !in_array;
                text.consume(1);
            }
            Some(_) => {
                let line = || text.line(0);
                match first_object(text.rest()) {
                    Ok((members, length)) => {
                        let placed = |fault: Fault| fault.at(line());
                        let whole = variant_column
                            .map(|name| Members(vec![(name.into(), &text.rest()[..length])]));
                        put(whole.unwrap_or(members), sink).map_err(placed)?;
                        if sink.end_row(&line).map_err(placed)?.is_break() {
                            return Ok(());
                        }
                        text.consume(length);
                    }
                    Err(error) if !error.is_eof() && !is_at_end(&error, text) => {
                        return Err(malformed(&error, line()));
                    }
                    _ if text.ended() => return Err(cut_off().at(line())),
                    _ => text.extend()?,
                }
            }
        }
    }
}

fn put(members: Members, sink: &mut impl Sink) -> Result<(), Fault> {
    for (name, value) in members.0 {
        let slot = sink.slot(&name)?;
        if value != "null" {
            sink.cell(slot, Cell::Json(value))?;
        }
    }
    Ok(())
}

/// A number that the window cuts short, as `1.` or `-`, is reported as malformed rather than as
/// unfinished.
fn is_at_end(error: &serde_json::Error, text: &Text) -> bool {
    let line = text.rest().split('\n').enumerate().last();
    !text.ended()
        && line
            .is_some_and(|(index, line)| (index + 1, line.len()) <= (error.line(), error.column()))
}

fn cut_off() -> Fault {
    Fault::new("the JSON is not closed; the file seems to be cut off")
}

fn malformed(error: &serde_json::Error, first_line: u64) -> Fault {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Fault::new(format!("malformed JSON: {cause}"))
        .at(first_line + error.line().saturating_sub(1) as u64)
}
