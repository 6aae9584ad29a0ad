//! Reads JSON objects into a sink, whether they come one a line, spread over lines, or in an array.
//!
//! Values stay as their text until a column's type is known, so that no number is rounded on the way.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::Fault;
use crate::records::{Cell, Sink};
use crate::text::Text;

/// One level of a value.
pub(crate) enum Json<'a> {
    Null,
    /// A number, `true` or `false`.
    Bare(&'a str),
    String(Cow<'a, str>),
    Array(Vec<&'a RawValue>),
    Object(Members<'a>),
}

pub(crate) struct Members<'a>(pub(crate) Vec<(Cow<'a, str>, &'a RawValue)>);

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Json<'a> {
    /// Gives nothing for a string that is not Unicode, such as half of a surrogate pair.
    pub(crate) fn open(raw: &'a RawValue) -> Option<Self> {
        let text = raw.get();
        Some(match text.as_bytes().first()? {
            b'n' => Self::Null,
            b'"' => Self::String(serde_json::from_str::<Borrowed>(text).ok()?.0),
            b'[' => Self::Array(serde_json::from_str(text).ok()?),
            b'{' => Self::Object(serde_json::from_str(text).ok()?),
            _ => Self::Bare(text),
        })
    }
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
        while let Some((Borrowed(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

pub(crate) fn read(text: &mut Text, sink: &mut impl Sink) -> Result<(), Fault> {
    let mut in_array = false;
    loop {
        let rest = text.rest();
        let blank = rest.len() - rest.trim_start_matches([' ', '\t', '\r', '\n', ',', '\u{feff}']).len();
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
                let mut objects = serde_json::Deserializer::from_str(text.rest()).into_iter::<Members>();
                let line = || text.line(0);
                match objects.next() {
                    Some(Ok(members)) => {
                        let placed = |fault: Fault| fault.at(line());
                        put(members, sink).map_err(placed)?;
                        if sink.end_row(&line).map_err(placed)?.is_break() {
                            return Ok(());
                        }
                        let length = objects.byte_offset();
                        text.consume(length);
                    }
                    Some(Err(error)) if !error.is_eof() && !is_at_end(&error, text) => {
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
        if value.get() != "null" {
            sink.cell(slot, Cell::Json(value))?;
        }
    }
    Ok(())
}

/// A number that the window cuts short, as `1.` or `-`, is reported as malformed rather than as unfinished.
fn is_at_end(error: &serde_json::Error, text: &Text) -> bool {
    let line = text.rest().split('\n').enumerate().last();
    !text.ended() && line.is_some_and(|(index, line)| (index + 1, line.len()) <= (error.line(), error.column()))
}

fn cut_off() -> Fault {
    Fault::new("the JSON is not closed; the file seems to be cut off")
}

fn malformed(error: &serde_json::Error, first_line: u64) -> Fault {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Fault::new(format!("malformed JSON: {cause}")).at(first_line + error.line().saturating_sub(1) as u64)
}
