//! JSON as Spark reads it, which `serde_json` would refuse: strings may be in single quotes, a key
//! may come twice, numbers keep all their digits, and whatever follows the first value is ignored.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use recursive::recursive;

use super::datetime::Cursor;
use super::number::format_float;

const MOST_NESTING: usize = 1000;
pub(crate) const NOT_FINITE: [&str; 6] =
    ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"];

pub(crate) enum Json<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    Str(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        value(&mut Cursor(text), 0, &[])
    }

    /// With the words for numbers that are not finite.
    pub(crate) fn parse_with_nan(text: &'a str) -> Option<Self> {
        value(&mut Cursor(text), 0, &NOT_FINITE)
    }

    /// A string's own text, or any other value as JSON.
    pub(crate) fn unquoted(&self) -> Cow<'a, str> {
        if let Self::Str(text) = self { text.clone() } else { self.to_string().into() }
    }
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl fmt::Display for Json<'_> {
    #[recursive]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(text) if NOT_FINITE.contains(text) => f.write_str(&quote(text)),
            Self::Number(text) if text.contains(['.', 'e', 'E']) => {
                f.write_str(&format_float(text.parse().unwrap_or(f64::NAN), false))
            }
            Self::Number(text) => f.write_str(if *text == "-0" { "0" } else { text }),
            Self::Str(text) => f.write_str(&quote(text)),
            Self::Array(items) => write!(f, "[{}]", items.iter().format(",")),
            Self::Object(fields) => {
                write!(
                    f,
                    "{{{}}}",
                    fields.iter().map(|(key, value)| format!("{}:{value}", quote(key))).format(",")
                )
            }
        }
    }
}

fn token(text: &mut Cursor, expected: &str) -> bool {
    text.0 = text.0.trim_start_matches([' ', '\t', '\n', '\r']);
    text.eat(expected)
}

#[recursive]
fn value<'a>(text: &mut Cursor<'a>, depth: usize, numbers: &[&str]) -> Option<Json<'a>> {
    if depth > MOST_NESTING {
        None
    } else if token(text, "[") {
        items(text, "]", |text| value(text, depth + 1, numbers)).map(Json::Array)
    } else if text.eat("{") {
        items(text, "}", |text| {
            Some((string(text)?, token(text, ":").then(|| value(text, depth + 1, numbers))??))
        })
        .map(Json::Object)
    } else if text.0.starts_with(['"', '\'']) {
        string(text).map(Json::Str)
    } else {
        let word = &text.0[..text
            .0
            .find(|c: char| !c.is_alphanumeric() && !"+-.".contains(c))
            .unwrap_or(text.0.len())];
        text.eat(word);
        match word {
            "null" => Some(Json::Null),
            "true" | "false" => Some(Json::Bool(word == "true")),
            _ if numbers.contains(&word) => Some(Json::Number(word)),
            _ => {
                serde_json::from_str::<serde::de::IgnoredAny>(word).ok().map(|_| Json::Number(word))
            }
        }
    }
}

fn items<'a, T>(
    text: &mut Cursor<'a>,
    end: &str,
    item: impl Fn(&mut Cursor<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    let mut items = Vec::new();
    while !token(text, end) {
        (items.is_empty() || text.eat(",")).then_some(())?;
        items.push(item(text)?);
    }
    Some(items)
}

fn string<'a>(text: &mut Cursor<'a>) -> Option<Cow<'a, str>> {
    let quote = if token(text, "\"") { b'"' } else { text.eat("'").then_some(b'\'')? };
    let mut is_escaped = false;
    let end = text.0.bytes().position(|byte| {
        let is_end = byte == quote && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    })?;
    let raw = &text.0[..end];
    text.0 = &text.0[end + 1..];
    if raw.contains('\\') { unescape(raw).map(Cow::Owned) } else { Some(raw.into()) }
}

fn unescape(raw: &str) -> Option<String> {
    let (mut units, mut chars) = (Vec::new(), raw.chars());
    while let Some(c) = chars.next() {
        let c = match if c == '\\' { chars.next() } else { None } {
            None => c,
            Some('u') => {
                units.push(
                    u16::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16).ok()?,
                );
                continue;
            }
            Some(same @ ('"' | '\'' | '\\' | '/')) => same,
            Some(letter) => ['\u{8}', '\u{c}', '\n', '\r', '\t']["bfnrt".find(letter)?],
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&units))
}
