//! Regular expressions, in Java's syntax.

use std::rc::Rc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Int32Type};

use super::maps::make_map;
use super::{Entry, SAME, at_least, def, only_if};
use crate::dialect::quote_string;
use crate::eval::{Args, Value};
use crate::failure::{Outcome, fail};
use crate::text::regex::{Groups, JavaRegex};
use crate::text::{Cache, cached};
use crate::types::STRING;
use crate::{Dialect, Result, Scalar, SqlError, list_type};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("rlike|regexp|regexp_like(string, string) -> boolean")
            .typed(|args| checked(args, DataType::Boolean))
            .arrays(|args| {
                let (texts, patterns) = (args.texts(0), args.texts(1));
                args.to_tests(|row| compiled(patterns.at(row))?.is_match(texts.at(row)))
            })
            .safe_when(is_safe)
            .spark("$1 RLIKE $2")
            .duckdb_with(|args| only_if(suits_duckdb(&args[1])?, "regexp_matches($*)"))
            .trino("regexp_like($*)"),
        def("regexp_extract(string, string, int?) -> string")
            .typed(|args| checked(args, STRING))
            .arrays(|args| {
                let (texts, patterns, numbers) = (args.texts(0), args.texts(1), args.numbers_or::<Int32Type>(2, 1));
                args.to_slices(|row| {
                    let mut first = "";
                    each_group(texts.at(row), patterns.at(row), numbers.at(row).into(), |found| {
                        first = found;
                        false
                    })?;
                    Ok(first)
                })
            })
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
            .partial(|row| {
                let mut all = Vec::new();
                each_group(row.str(0), row.str(1), row.optional(2).map_or(1, Value::int), |found| {
                    all.push(found.into());
                    true
                })?;
                Ok(Value::List(all))
            })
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
            let mut position = 0;
            compiled(row.str(1))?.each_match(row.str(0), false, |found, _| {
                position = row.str(0)[..found.start].encode_utf16().count() + 1;
                Ok(false)
            })?;
            Ok(position.into())
        }),
        def("regexp_replace(string, string, string) -> string")
            .typed(|args| checked(args, STRING))
            .arrays(replace)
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
        def("regexp_replace(string, string, string, int) -> string")
            .typed(|args| match args[3].constant() {
                Some(Value::Null | Value::Int(1..)) => checked(args, STRING),
                _ => Err(SqlError::new("the position of `regexp_replace` must be a constant of 1 or more")),
            })
            .arrays(replace),
        def("split(string, string, int?) -> array<string>")
            .typed(|args| checked(args, list_type(STRING)))
            .arrays(|args| {
                let (texts, patterns, limits) = (args.texts(0), args.texts(1), args.numbers::<Int32Type>(2));
                args.to_lists_of_slices(|row| split(texts.at(row), patterns.at(row), limits.at(row).into()))
            })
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

/// Whether a constant pattern may match an empty string. Engines differ on where such matches lie.
fn matches_nothing(pattern: &Scalar) -> Option<bool> {
    let regex = compiled(&pattern.constant_str()?).ok()?;
    Some(matches!(*regex, JavaRegex::Backtracking(_)) || regex.is_match("").ok()?)
}

/// Whether a constant pattern keeps to the syntax that Java and RE2 share.
fn suits_duckdb(pattern: &Scalar) -> Option<bool> {
    let pattern = pattern.constant_str()?;
    Some(
        matches!(*compiled(&pattern).ok()?, JavaRegex::Linear { .. })
            && ![r"\p", r"\P", r"\h", r"\H", r"\v", r"\V", r"\Z", r"\u", "&&", "[[", "(?x"]
                .iter()
                .any(|own| pattern.contains(own)),
    )
}

fn group_of(args: &[Scalar]) -> Option<i64> {
    at_least(args, 2, 0).then(|| args.get(2).map_or(Some(1), Scalar::constant_int))?
}

/// Visits one group of each match, for as long as `visit` gives true.
fn each_group<'t>(
    text: &'t str,
    pattern: &str,
    group: i64,
    mut visit: impl FnMut(&'t str) -> bool,
) -> Outcome<()> {
    compiled(pattern)?.each_match(text, group != 0, |whole, groups| {
        let found = match usize::try_from(group).ok().and_then(|group| groups.get(group)) {
            _ if group == 0 => whole,
            Some(found) => found.clone().unwrap_or_default(),
            None => fail!("the regular expression '{pattern}' has no group {group}"),
        };
        Ok(visit(&text[found]))
    })
}

fn replace(args: &Args) -> Outcome<ArrayRef> {
    let (texts, patterns, replacements) = (args.texts(0), args.texts(1), args.texts(2));
    let positions = args.numbers_or::<Int32Type>(3, 1);
    args.to_texts(|row, result| {
        let (regex, replacement) = (compiled(patterns.at(row))?, replacements.at(row));
        let Some((kept, text)) = split_at(texts.at(row), positions.at(row)) else {
            result.push_str(texts.at(row));
            return Ok(());
        };
        result.push_str(kept);
        let (mut copied, mut checked) = (0, 0);
        regex.each_match(text, replacement.contains('$'), |found, groups| {
            result.push_str(&text[std::mem::replace(&mut copied, found.end)..found.start]);
            if expand(replacement, &regex, text, groups, result).is_none() {
                fail!(r"the replacement '{replacement}' names a group that the pattern lacks; write \$ for a dollar sign");
            }
            if result.len() > 2 * checked + (1 << 16) {
                checked = result.len();
                super::size::check_text("regexp_replace", 2 * checked)?;
            }
            Ok(true)
        })?;
        result.push_str(&text[copied..]);
        Ok(())
    })
}

/// The text before a position, which Java counts in UTF-16, and the rest. None past its end.
fn split_at(text: &str, position: i32) -> Option<(&str, &str)> {
    if position <= 1 {
        return Some(("", text));
    }
    let mut units = 1;
    let mut starts = text.char_indices().map(|(at, letter)| {
        units += letter.len_utf16();
        (at, units - letter.len_utf16())
    });
    starts.find(|(_, own)| *own >= position as usize).map(|(at, _)| text.split_at(at))
}

/// Appends a replacement, in which `$1` and `${name}` are groups and a backslash quotes.
fn expand(
    replacement: &str,
    regex: &JavaRegex,
    text: &str,
    groups: &Groups,
    result: &mut String,
) -> Option<()> {
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        let group = match c {
            '$' if chars.next_if_eq(&'{').is_some() => {
                regex.group_named(&chars.by_ref().take_while(|c| *c != '}').collect::<String>())?
            }
            '$' => {
                let longer = |group: usize, digit: &char| {
                    Some(group * 10 + digit.to_digit(10)? as usize)
                        .filter(|group| *group < groups.len())
                };
                let mut group = longer(0, &chars.next()?)?;
                while let Some(next) = chars.peek().and_then(|digit| longer(group, digit)) {
                    (group, _) = (next, chars.next());
                }
                group
            }
            _ => {
                result.push(if c == '\\' { chars.next()? } else { c });
                continue;
            }
        };
        result.push_str(&text[groups[group].clone().unwrap_or_default()]);
    }
    Some(())
}

/// At most `limit` parts, if that is positive.
fn split<'a>(text: &'a str, pattern: &str, limit: i64) -> Outcome<Vec<&'a str>> {
    let most_cuts = usize::try_from(limit - 1).unwrap_or(usize::MAX);
    let (mut parts, mut start) = (Vec::new(), 0);
    compiled(pattern)?.each_match(text, false, |cut, _| {
        if parts.len() < most_cuts && cut.end > 0 && (!pattern.is_empty() || cut.end < text.len()) {
            parts.push(&text[std::mem::replace(&mut start, cut.end)..cut.start]);
        }
        Ok(parts.len() < most_cuts)
    })?;
    parts.push(&text[start..]);
    Ok(parts)
}
