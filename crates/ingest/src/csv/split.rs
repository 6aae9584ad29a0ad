//! Cuts CSV text into records. It is strict about quotes, since a lenient reader silently joins
//! rows.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr2, memchr3};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Syntax {
    /// Not empty.
    pub(super) separator: String,
    pub(super) quote: Option<u8>,
    /// Besides doubling, which always escapes a quote.
    pub(super) escape: Option<u8>,
    pub(super) comment: Option<char>,
}

pub(super) struct Field {
    range: Range<usize>,
    /// Whether it is quoted and holds escapes or carriage returns.
    encoded: bool,
}

pub(super) enum Split {
    /// A record of this many bytes, with its line ending. A comment is a record without fields.
    Record(usize),
    /// The text ends before the record does, or there is none.
    Short,
    Malformed {
        offset: usize,
        why: &'static str,
    },
}

const OPEN_QUOTE: &str = "a quote is never closed; if the file is whole, and quotes mean nothing in it, set `quote => ''`";
const AFTER_QUOTE: &str = "text follows a closing quote; set `escape` to what escapes a quote, `sep` to what parts \
                           the fields, or `quote => ''` if quotes mean nothing";

impl Syntax {
    /// Finds the fields of the first record. `ended` says that no text follows.
    pub(super) fn split(&self, text: &str, ended: bool, fields: &mut Vec<Field>) -> Split {
        fields.clear();
        let (bytes, separator) = (text.as_bytes(), self.separator.as_bytes());
        if bytes.is_empty() {
            return Split::Short;
        }
        if self.comment.is_some_and(|comment| text.starts_with(comment)) {
            return end_of_line(bytes, memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()), ended);
        }
        let mut at = 0;
        loop {
            // `a, "b, c"` is common enough, and no one means its quotes as text.
            let padding = |from: usize| {
                bytes[from..].iter().take_while(|&&b| b == b' ' && separator != b" ").count()
            };
            let opening = at + padding(at);
            if let Some(quote) = self.quote.filter(|quote| bytes.get(opening) == Some(quote)) {
                let Some(field) = self.quoted(bytes, opening + 1, quote) else {
                    return if ended {
                        Split::Malformed { offset: opening, why: OPEN_QUOTE }
                    } else {
                        Split::Short
                    };
                };
                at = field.range.end + 1;
                at += padding(at);
                fields.push(field);
            } else {
                let end = self.end_of_bare(bytes, at);
                fields.push(Field { range: at..end, encoded: false });
                at = end;
            }
            match bytes.get(at) {
                None | Some(b'\n' | b'\r') => return end_of_line(bytes, at, ended),
                Some(&byte) if self.separates(byte, bytes, at) => at += separator.len(),
                Some(_) if !ended && bytes.len() - at < separator.len() => return Split::Short,
                Some(_) => return Split::Malformed { offset: at, why: AFTER_QUOTE },
            }
        }
    }

    /// A field's text, without its quotes and escapes. Line breaks within it become `\n`, however
    /// the file was saved.
    pub(super) fn value<'a>(&self, text: &'a str, field: &Field) -> Cow<'a, str> {
        let raw = &text[field.range.clone()];
        if !field.encoded {
            return raw.into();
        }
        let is_special = |letter: char| {
            [self.quote, self.escape].contains(&Some(letter as u8)) && letter.is_ascii()
        };
        let (mut value, mut letters) = (String::with_capacity(raw.len()), raw.chars().peekable());
        while let Some(letter) = letters.next() {
            let stands_for_next = |&next: &char| {
                (is_special(letter) && is_special(next)) || (letter, next) == ('\r', '\n')
            };
            value.push(letters.next_if(stands_for_next).unwrap_or(letter));
        }
        value.into()
    }

    fn separates(&self, byte: u8, bytes: &[u8], at: usize) -> bool {
        match self.separator.as_bytes() {
            [only] => byte == *only,
            longer => bytes[at..].starts_with(longer),
        }
    }

    fn end_of_bare(&self, bytes: &[u8], mut at: usize) -> usize {
        while let Some(offset) = memchr3(self.separator.as_bytes()[0], b'\n', b'\r', &bytes[at..]) {
            at += offset;
            if matches!(bytes[at], b'\n' | b'\r') || self.separates(bytes[at], bytes, at) {
                return at;
            }
            at += 1;
        }
        bytes.len()
    }

    /// The field that starts just after an opening quote, if it is closed.
    fn quoted(&self, bytes: &[u8], start: usize, quote: u8) -> Option<Field> {
        let (mut at, mut encoded) = (start, false);
        loop {
            at += memchr3(quote, self.escape.unwrap_or(quote), b'\r', bytes.get(at..)?)?;
            if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
                return Some(Field { range: start..at, encoded });
            }
            encoded = true;
            at += if bytes[at] == b'\r' { 1 } else { 2 };
        }
    }
}

fn end_of_line(bytes: &[u8], at: usize, ended: bool) -> Split {
    match bytes[at..] {
        [] | [b'\r'] if !ended => Split::Short,
        [] => Split::Record(at),
        [b'\r', b'\n', ..] => Split::Record(at + 2),
        _ => Split::Record(at + 1),
    }
}
