//! URLs. Java takes one apart without tidying it, which the `url` crate would.

use std::sync::LazyLock;

use datafusion_spark::function::url;
use regex::Regex;

use super::{Entry, def};
use crate::eval::{Outcome, Row, Value, fail};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("parse_url(string, string, string?) -> string").partial(part),
        def("try_parse_url(string, string, string?) -> string").lenient(part),
        def("url_encode(string) -> string").library(url::url_encode).safe(),
        def("url_decode(string) -> string").library(url::url_decode),
        def("try_url_decode(string) -> string").library(url::try_url_decode).safe(),
    ]
}

/// The parts of a URL, a character that it may not have, and an authority that names a host.
static GRAMMAR: LazyLock<Result<[Regex; 3], regex::Error>> = LazyLock::new(|| {
    Ok([
        Regex::new(concat!(
            r"^(?:(?<PROTOCOL>[A-Za-z][A-Za-z0-9+.-]*):)?(?://(?<AUTHORITY>[^/?#]+)?)?",
            r"(?<FILE>(?<PATH>[^?#]*)(?:\?(?<QUERY>[^#]*))?)(?:#(?<REF>[^#]*))?$",
        ))?,
        Regex::new(r#"[\s\p{Cc}"<>\\^`{|}]|%(?:[^[:xdigit:]]|.[^[:xdigit:]]|.?$)|^:"#)?,
        Regex::new(
            r"^(?:(?<USERINFO>[^@]*)@)?(?<HOST>\[[[:xdigit:]:.]+\]|(?:[[:alnum:]](?:[[:alnum:]-]*[[:alnum:]])?\.?)+)(?::[0-9]*)?$",
        )?,
    ])
});

fn part<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    let Ok([whole, illegal, server]) = &*GRAMMAR else { fail!("the grammar of URLs does not compile") };
    let Some(url) = whole.captures(row.str(0)).filter(|_| !illegal.is_match(row.str(0))) else {
        fail!("{} is not a valid URL; `try_parse_url` gives NULL instead", row.show(0));
    };
    let get = |name| url.name(name).map(|part| part.as_str());
    // As in `mailto:someone`.
    let is_opaque = get("PROTOCOL").is_some_and(|protocol| !row.str(0)[protocol.len()..].starts_with(":/"));
    let part = match (row.str(1), row.optional(2)) {
        (name @ ("PROTOCOL" | "REF"), None) => get(name),
        _ if is_opaque => None,
        (name @ ("HOST" | "USERINFO"), None) => {
            get("AUTHORITY").and_then(|text| Some(server.captures(text)?.name(name)?.as_str()))
        }
        (name, None) => get(name),
        ("QUERY", Some(key)) => get("QUERY")
            .and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix(key.str())?.strip_prefix('='))),
        _ => None,
    };
    Ok(part.into())
}
