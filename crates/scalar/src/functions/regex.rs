//! Regular expressions, in Java's syntax.

use std::rc::Rc;

use arrow::datatypes::DataType;
use regex::Captures;

use super::maps::make_map;
use super::{Entry, SAME, at_least, def, only_if};
use crate::dialect::quote_string;
use crate::eval::{Row, Value};
use crate::failure::{Outcome, fail};
use crate::text::regex::{JavaRegex, matches};
use crate::text::{Cache, cached};
use crate::types::STRING;
use crate::{Dialect, Result, Scalar, SqlError, list_type};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("rlike|regexp|regexp_like(string, string) -> boolean")
            .typed(|args| checked(args, DataType::Boolean))
            .partial(|row| Ok(compiled(row.str(1))?.on(row.str(0))?.is_match(row.str(0)).into()))
            .safe_when(is_safe)
            .spark("$1 RLIKE $2")
            .duckdb_with(|args| only_if(suits_duckdb(&args[1])?, "regexp_matches($*)"))
            .trino("regexp_like($*)"),
        def("regexp_extract(string, string, int?) -> string")
            .typed(|args| checked(args, STRING))
            .partial(|row| Ok(groups(row, 1)?.pop().unwrap_or_default().into()))
            .duckdb_with(|args| {
                only_if(suits_duckdb(&args[1])?, &format!("regexp_extract($1, $2, {})", group_of(args)?))
            })
            .trino_with(|args| {
                Some(format!(
                    "CASE WHEN $1 || $2 IS NOT NULL THEN coalesce(regexp_extract($1, $2, {}), '') END",
                    group_of(args)?
                ))
            }),
        def("regexp_extract_all(string, string, int?) -> array<string>")
            .typed(|args| checked(args, list_type(STRING)))
            .partial(|row| Ok(groups(row, usize::MAX)?.into_iter().collect()))
            .duckdb_with(|args| {
                let all = format!("regexp_extract_all($1, $2, {})", group_of(args)?);
                only_if(suits_duckdb(&args[1])?, &format!("list_transform({all}, lambda _v: coalesce(_v, ''))"))
            })
            .trino_with(|args| {
                Some(format!("transform(regexp_extract_all($1, $2, {}), _v -> coalesce(_v, ''))", group_of(args)?))
            }),
        def("regexp_substr(string, string) -> string").means("nullif(regexp_extract($1, $2, 0), '')"),
        def("regexp_count(string, string) -> int").means("size(regexp_extract_all($1, $2, 0))"),
        def("regexp_instr(string, string) -> int").partial(|row| {
            let found = compiled(row.str(1))?.on(row.str(0))?.find(row.str(0));
            Ok(found.map_or(0, |found| row.str(0)[..found.start()].encode_utf16().count() + 1).into())
        }),
        def("regexp_replace(string, string, string) -> string")
            .typed(|args| checked(args, STRING))
            .partial(replace)
            .safe_when(|args| is_safe(args) && args[2].constant_str().is_some_and(|text| !text.contains(['$', '\\'])))
            .duckdb_with(|args| {
                let replacement = args[2].constant_str().filter(|text| !text.contains('\\') && !text.contains("${"))?;
                let replacement = quote_string(&replacement.replace('$', "\\"), Dialect::DuckDb);
                only_if(
                    suits_duckdb(&args[1])? && !matches_nothing(&args[1])?,
                    &format!("regexp_replace($1, $2, {replacement}, 'g')"),
                )
            })
            .trino(SAME),
        def("split(string, string, int?) -> array<string>")
            .typed(|args| checked(args, list_type(STRING)))
            .partial(|row| Ok(split(row.str(0), row.str(1), row.int(2))?.into_iter().collect()))
            .safe_when(is_safe)
            .duckdb_with(|args| match split_limit(args)? {
                0 => only_if(suits_duckdb(&args[1])? && !matches_nothing(&args[1])?, "regexp_split_to_array($1, $2)"),
                limit => {
                    let between = plain_text(&args[1], Dialect::DuckDb)?;
                    let parts = format!("string_split($1, {between})");
                    let cut = format!("list_append({parts}[:$3 - 1], array_to_string({parts}[$3:], {between}))");
                    Some(format!("CASE WHEN len({parts}) > {limit} THEN {cut} ELSE {parts} END"))
                }
            })
            .trino_with(|args| match split_limit(args)? {
                0 => only_if(!matches_nothing(&args[1])?, "regexp_split($1, $2)"),
                limit => Some(format!("split($1, {}, {limit})", plain_text(&args[1], Dialect::Trino)?)),
            }),
        def("str_to_map(string, string?, string?) -> map<string,string>")
            .partial(|row| {
                let (between_pairs, within_pair) =
                    (row.optional(1).map_or(",", Value::str), row.optional(2).map_or(":", Value::str));
                let entries = split(row.str(0), between_pairs, 0)?.into_iter().map(|pair| {
                    split(pair, within_pair, 2)
                        .map(|parts| (parts.first().copied().into(), parts.get(1).copied().into()))
                });
                make_map(entries.collect::<Outcome<Vec<_>>>()?, row.result)
            })
            .duckdb_with(|args| map_of_pairs(args, Dialect::DuckDb))
            .trino_with(|args| map_of_pairs(args, Dialect::Trino)),
    ]
}

/// The one text that a constant pattern matches, as a literal.
fn plain_text(pattern: &Scalar, dialect: Dialect) -> Option<String> {
    let (pattern, mut text) = (pattern.constant_str()?, String::new());
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        text.push(match letter {
            '\\' => letters.next().filter(char::is_ascii_punctuation)?,
            _ if r".[]{}()*+?^$|".contains(letter) => return None,
            _ => letter,
        });
    }
    (!text.is_empty()).then(|| quote_string(&text, dialect))
}

/// 0 if there is none.
fn split_limit(args: &[Scalar]) -> Option<i64> {
    Some(args.get(2).map_or(Some(0), Scalar::constant_int)?.max(0))
}

fn map_of_pairs(args: &[Scalar], dialect: Dialect) -> Option<String> {
    let delimiter =
        |at, default| plain_text(args.get(at).unwrap_or(&Scalar::string(default)), dialect);
    let (between, within) = (delimiter(1, ",")?, delimiter(2, ":")?);
    let at = format!("nullif(strpos(_v, {within}), 0)");
    let entry = format!("row(split_part(_v, {within}, 1), substring(_v, {at} + length({within})))");
    Some(match dialect {
        Dialect::DuckDb => format!(
            "map_from_entries(list_transform(string_split($1, {between}), lambda _v: {entry}))"
        ),
        _ => format!("map_from_entries(transform(split($1, {between}), _v -> {entry}))"),
    })
}

fn compiled(pattern: &str) -> Outcome<Rc<JavaRegex>> {
    thread_local!(static RECENT: Cache<JavaRegex> = Cache::default());
    cached(&RECENT, pattern, JavaRegex::new)
}

/// Reports a bad constant pattern when the query is bound.
fn checked(args: &[Scalar], result: DataType) -> Result<DataType> {
    let pattern = args[1].constant_str().map(|pattern| compiled(&pattern)).transpose();
    pattern.map(|_| result).map_err(|failure| SqlError::new(failure.0))
}

fn is_safe(args: &[Scalar]) -> bool {
    args[1]
        .constant_str()
        .and_then(|pattern| compiled(&pattern).ok())
        .is_some_and(|regex| !regex.can_fail())
}

/// Whether a constant pattern matches the empty string. Engines differ on where such matches lie.
fn matches_nothing(pattern: &Scalar) -> Option<bool> {
    Some(compiled(&pattern.constant_str()?).ok()?.on("").ok()?.is_match(""))
}

/// Whether a constant pattern keeps to the syntax that Java and RE2 share.
fn suits_duckdb(pattern: &Scalar) -> Option<bool> {
    let pattern = pattern.constant_str()?;
    Some(
        ![r"\p", r"\P", r"\h", r"\H", r"\v", r"\V", r"\Z", r"\u", "&&", "[[", "(?x"]
            .iter()
            .any(|own| pattern.contains(own)),
    )
}

fn group_of(args: &[Scalar]) -> Option<i64> {
    at_least(args, 2, 0).then(|| args.get(2).map_or(Some(1), Scalar::constant_int))?
}

/// The wanted group of each of the first matches.
fn groups<'a>(row: &Row<'a>, most: usize) -> Outcome<Vec<&'a str>> {
    let (regex, group) = (compiled(row.str(1))?, row.optional(2).map_or(1, Value::int));
    let text_of = |captures: Captures<'a>| match usize::try_from(group) {
        Ok(group) if group <= regex.groups() => {
            Ok(captures.get(group).map_or("", |found| found.as_str()))
        }
        _ => fail!("the regular expression {} has no group {group}", row.show(1)),
    };
    matches(regex.on(row.str(0))?, row.str(0)).take(most).map(text_of).collect()
}

fn replace<'a>(row: &Row<'a>) -> Outcome<Value<'a>> {
    let (text, regex) = (row.str(0), compiled(row.str(1))?);
    let (mut result, mut copied) = (String::new(), 0);
    for captures in matches(regex.on(text)?, text) {
        result.push_str(&text[copied..captures.get_match().start()]);
        if expand(row.str(2), &captures, &mut result).is_none() {
            fail!(
                r"the replacement {} names a group that the pattern lacks; write \$ for a dollar sign",
                row.show(2)
            );
        }
        super::size::check_text("regexp_replace", result.len())?;
        copied = captures.get_match().end();
    }
    Ok((result + &text[copied..]).into())
}

/// Appends a replacement, in which `$1` and `${name}` are groups and a backslash quotes.
fn expand(replacement: &str, captures: &Captures, result: &mut String) -> Option<()> {
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        let group = match c {
            '$' if chars.next_if_eq(&'{').is_some() => {
                captures.name(&chars.by_ref().take_while(|c| *c != '}').collect::<String>())
            }
            '$' => {
                let longer = |group: usize, digit: &char| {
                    Some(group * 10 + digit.to_digit(10)? as usize)
                        .filter(|group| *group < captures.len())
                };
                let mut group = longer(0, &chars.next()?)?;
                while let Some(next) = chars.peek().and_then(|digit| longer(group, digit)) {
                    (group, _) = (next, chars.next());
                }
                captures.get(group)
            }
            _ => {
                result.push(if c == '\\' { chars.next()? } else { c });
                continue;
            }
        };
        result.extend(group.map(|found| found.as_str()));
    }
    Some(())
}

/// At most `limit` parts, if that is positive.
fn split<'a>(text: &'a str, pattern: &str, limit: i64) -> Outcome<Vec<&'a str>> {
    let regex = compiled(pattern)?;
    let cuts = matches(regex.on(text)?, text).map(|captures| captures.get_match().range());
    let cuts = cuts.filter(|cut| cut.end > 0 && (!pattern.is_empty() || cut.end < text.len()));
    let (mut parts, mut start) = (Vec::new(), 0);
    for cut in cuts.take(usize::try_from(limit - 1).unwrap_or(usize::MAX)) {
        parts.push(&text[start..cut.start]);
        start = cut.end;
    }
    parts.push(&text[start..]);
    Ok(parts)
}
