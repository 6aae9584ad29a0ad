//! URLs. Java takes one apart without tidying it, which the `url` crate would.
//!
//! Atoll and the targets find the parts by the same patterns, which keep to the syntax that all
//! their engines share.

use std::collections::HashMap;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::{Entry, def};
use crate::Scalar;
use crate::eval::{Row, Value};
use crate::failure::{Outcome, fail};

pub(super) fn entries() -> Vec<Entry> {
    let translated = |entry: Entry| {
        entry
            .duckdb_with(|args| extraction(args, "regexp_matches"))
            .trino_with(|args| extraction(args, "regexp_like"))
    };
    vec![
        translated(def("parse_url(string, string, string?) -> string").partial(part)),
        translated(def("try_parse_url(string, string, string?) -> string").lenient(part)),
        def("url_encode(string) -> string")
            .total(|row| form_urlencoded::byte_serialize(row.bytes(0)).collect::<String>().into()),
        def("url_decode(string) -> string").partial(decode),
        def("try_url_decode(string) -> string").lenient(decode),
    ]
}

/// Reads a form's value, in which `+` is a space. Unlike a browser, Spark refuses a `%` that starts
/// no escape.
fn decode(row: &Row) -> Outcome<Value<'static>> {
    let spaced = row.str(0).replace('+', " ");
    let is_escape = |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).nth(1).is_some();
    let has_only_whole_escapes = spaced.split('%').skip(1).all(is_escape);
    match percent_decode_str(&spaced).decode_utf8() {
        Ok(text) if has_only_whole_escapes => Ok(text.into_owned().into()),
        _ => fail!("{} is not URL-encoded UTF-8; `try_url_decode` gives NULL instead", row.show(0)),
    }
}

const ILLEGAL: &str = r#"[\p{Z}\p{Cc}"<>\\^`{|}]|%(?:[^0-9A-Fa-f]|.[^0-9A-Fa-f]|.?$)|^:|#.*#"#;
const SCHEME: &str = "[A-Za-z][A-Za-z0-9+.-]*";
const LABEL: &str = "[A-Za-z0-9]+(?:-+[A-Za-z0-9]+)*";

/// A part is the first group of `pattern`, unless the URL matches `unless`.
struct Part {
    pattern: Regex,
    unless: Regex,
}

static PARTS: LazyLock<Result<HashMap<&str, Part>, regex::Error>> = LazyLock::new(|| {
    let (start, host) =
        (format!("^(?:{SCHEME}:)?"), format!(r"\[[0-9A-Fa-f:.]+\]|{LABEL}(?:\.{LABEL})*\.?"));
    let after_host = "(?::[0-9]*)?(?:[/?#]|$)";
    // As in `mailto:someone`, which has only a protocol and a reference.
    let illegal_or_opaque = format!("{ILLEGAL}|^{SCHEME}:(?:[^/]|$)");
    let patterns = [
        ("PROTOCOL", format!("^({SCHEME}):")),
        ("REF", "#(.*)".into()),
        ("AUTHORITY", format!("{start}//([^/?#]+)")),
        ("USERINFO", format!("{start}//([^@/?#]*)@(?:{host}){after_host}")),
        ("HOST", format!("{start}//(?:[^@/?#]*@)?({host}){after_host}")),
        ("FILE", format!("{start}(?://[^/?#]*)?([^#]*)")),
        ("PATH", format!("{start}(?://[^/?#]*)?([^?#]*)")),
        ("QUERY", r"^[^?#]*\?([^#]*)".into()),
    ];
    let compile = |(name, pattern): (&'static str, String)| {
        let unless = if matches!(name, "PROTOCOL" | "REF") { ILLEGAL } else { &illegal_or_opaque };
        Ok((name, Part { pattern: Regex::new(&pattern)?, unless: Regex::new(unless)? }))
    };
    patterns.into_iter().map(compile).collect()
});

fn part<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    let (Ok(parts), url) = (&*PARTS, row.str(0)) else {
        fail!("the grammar of URLs does not compile")
    };
    if parts["PROTOCOL"].unless.is_match(url) {
        fail!("{} is not a valid URL; `try_parse_url` gives NULL instead", row.show(0));
    }
    let part = parts.get(row.str(1)).filter(|part| !part.unless.is_match(url));
    let found = part.and_then(|part| Some(part.pattern.captures(url)?.get(1)?.as_str()));
    let value = match row.optional(2) {
        None => found,
        Some(key) => found.filter(|_| row.str(1) == "QUERY").and_then(|query| {
            query.split('&').find_map(|pair| pair.strip_prefix(key.str())?.strip_prefix('='))
        }),
    };
    Ok(value.into())
}

/// `test` is the target's function that says whether a pattern matches.
fn extraction(args: &[Scalar], test: &str) -> Option<String> {
    let name = args[1].constant_str()?;
    let Part { pattern, unless } = PARTS.as_ref().ok()?.get(name.as_str())?;
    let pattern = match args.get(2) {
        None => pattern.to_string(),
        Some(key) => {
            let is_word = |key: &String| {
                key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
            };
            let key = key.constant_str().filter(|key| name == "QUERY" && is_word(key))?;
            format!(r"^[^?#]*\?(?:[^#]*?&)??{key}=([^&#]*)")
        }
    };
    let is_present = format!("NOT {test}($1, '{unless}') AND {test}($1, '{pattern}')");
    Some(format!("CASE WHEN {is_present} THEN regexp_extract($1, '{pattern}', 1) END"))
}
