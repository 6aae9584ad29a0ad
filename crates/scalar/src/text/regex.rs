//! Java's regular expressions. The `regex` crate runs those that it can, in linear time, and
//! `fancy-regex` those that need backtracking. What neither can match as Java does is an error.

use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

use regex::Regex;

use crate::failure::{Failure, Outcome, fail};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const MOST_BACKTRACKS: usize = 1_000_000;

pub(crate) enum JavaRegex {
    Linear {
        plain: Regex,
        /// Java's `$` also matches before a line end that finishes the text. This variant is for
        /// such a text.
        before_line_end: Option<Regex>,
    },
    Backtracking(fancy_regex::Regex),
}

/// Where a match lies, and then each of its groups.
pub(crate) type Groups = [Option<Range<usize>>];

impl JavaRegex {
    pub(crate) fn new(pattern: &str) -> Outcome<Self> {
        let invalid = |cause: String| {
            let cause = cause.rsplit("error: ").next().unwrap_or_default();
            Failure(format!("cannot use the regular expression '{pattern}': {cause}"))
        };
        let (plain, backtracks) = translate(pattern, r"\z");
        if backtracks {
            let (exact, _) = translate(pattern, r"(?=(?:\r\n|[\n\r\x85\x{2028}\x{2029}])?\z)");
            let built =
                fancy_regex::RegexBuilder::new(&exact).backtrack_limit(MOST_BACKTRACKS).build();
            return built.map(Self::Backtracking).map_err(|error| invalid(error.to_string()));
        }
        let compile =
            |translated: &str| Regex::new(translated).map_err(|error| invalid(error.to_string()));
        let (variant, _) = translate(pattern, "(?Rm:$)");
        Ok(Self::Linear {
            before_line_end: (variant != plain).then(|| compile(&variant)).transpose()?,
            plain: compile(&plain)?,
        })
    }

    /// The number of the group with this name.
    pub(crate) fn group_named(&self, name: &str) -> Option<usize> {
        match self {
            Self::Linear { plain, .. } => plain.capture_names().position(|own| own == Some(name)),
            Self::Backtracking(regex) => regex.capture_names().position(|own| own == Some(name)),
        }
    }

    pub(crate) fn can_fail(&self) -> bool {
        !matches!(self, Self::Linear { before_line_end: None, .. })
    }

    pub(crate) fn is_match(&self, text: &str) -> Outcome<bool> {
        match self {
            Self::Linear { plain, before_line_end } => {
                Ok(for_text(plain, before_line_end, text)?.is_match(text))
            }
            Self::Backtracking(regex) => regex.is_match(text).map_err(too_slow),
        }
    }

    /// Visits each match for as long as `visit` gives true. Unlike the crates' own iterators, this
    /// finds an empty match right after another match. Without `wants_groups`, it may give none.
    pub(crate) fn each_match(
        &self,
        text: &str,
        wants_groups: bool,
        mut visit: impl FnMut(Range<usize>, &Groups) -> Outcome<bool>,
    ) -> Outcome<()> {
        let (mut groups, mut next) = (Vec::new(), Some(0));
        let linear = match self {
            Self::Linear { plain, before_line_end } => {
                Some(for_text(plain, before_line_end, text)?)
            }
            Self::Backtracking(_) => None,
        };
        let mut places = linear.filter(|_| wants_groups).map(Regex::capture_locations);
        while let Some(start) = next {
            groups.clear();
            let whole = match (self, linear, &mut places) {
                (_, Some(regex), None) => regex.find_at(text, start).map(|found| found.range()),
                (_, Some(regex), Some(places)) => {
                    let whole = regex.captures_read_at(places, text, start);
                    groups.extend(
                        (0..places.len()).map(|at| places.get(at).map(|(start, end)| start..end)),
                    );
                    whole.map(|found| found.range())
                }
                (Self::Backtracking(regex), ..) => {
                    let found = regex.captures_from_pos(text, start).map_err(too_slow)?;
                    groups.extend(
                        found
                            .iter()
                            .flat_map(|found| found.iter())
                            .map(|group| Some(group?.range())),
                    );
                    groups.first().cloned().flatten()
                }
                _ => None,
            };
            let Some(whole) = whole else { break };
            let step = if whole.is_empty() {
                text[whole.end..].chars().next().map(char::len_utf8)
            } else {
                Some(0)
            };
            next = step.map(|step| whole.end + step);
            if !visit(whole, &groups)? {
                break;
            }
        }
        Ok(())
    }
}

fn too_slow(_: fancy_regex::Error) -> Failure {
    Failure(format!(
        "a regular expression with look-around or back-references went past the limit of {MOST_BACKTRACKS} steps on one text"
    ))
}

/// The expression that matches this text as Java would.
fn for_text<'r>(
    plain: &'r Regex,
    before_line_end: &'r Option<Regex>,
    text: &str,
) -> Outcome<&'r Regex> {
    let Some(variant) = before_line_end else { return Ok(plain) };
    match text.strip_suffix("\r\n").or_else(|| text.strip_suffix(['\n', '\r'])) {
        Some(lines) if !lines.contains(LINE_ENDS) || !variant.is_match(text) => Ok(variant),
        Some(_) => {
            fail!(r"`$` cannot match a text of several lines that ends with a line end: use `\z`")
        }
        None => Ok(plain),
    }
}

/// The pattern for the crates, with `end` in place of `$`, and whether it needs backtracking.
fn translate(pattern: &str, end: &str) -> (String, bool) {
    let has_flag = |flag| {
        let mut groups = pattern.split("(?").skip(1);
        groups.any(|group| group.chars().take_while(char::is_ascii_alphabetic).any(|c| c == flag))
    };
    let (is_dotall, is_multiline) = (has_flag('s'), has_flag('m'));
    let (mut result, mut chars, mut class_depth) = (String::new(), pattern.chars().peekable(), 0);
    if is_multiline {
        result.push_str("(?R)");
    }
    let mut backtracks = false;
    while let Some(c) = chars.next() {
        let ahead: String = chars.clone().take(3).collect();
        backtracks |= class_depth == 0
            && match c {
                '(' => {
                    ["?=", "?!", "?<=", "?<!", "?>"].iter().any(|start| ahead.starts_with(start))
                }
                '\\' => ahead.starts_with(|next| matches!(next, '1'..='9' | 'k')),
                _ => "*+?}".contains(c) && ahead.starts_with('+'),
            };
        match (c, class_depth) {
            ('\\', _) => escape(&mut chars, &mut result, end),
            ('[', _) => {
                class_depth += 1;
                result.push(c);
                result.extend(chars.next_if_eq(&'^'));
                // `[[:alpha:]]` is no named class in Java, and a leading `]` is just a character.
                result.extend(
                    chars.next_if(|c| ":]".contains(*c)).map(|c| format!(r"\x{:02X}", c as u8)),
                );
            }
            (']', 1..) => {
                class_depth -= 1;
                result.push(c);
            }
            ('~', _) => result.push_str(r"\~"),
            ('.', 0) if !is_dotall => result.push_str(r"[^\n\r\x85\x{2028}\x{2029}]"),
            ('$', 0) if !is_multiline => result.push_str(end),
            _ => result.push(c),
        }
    }
    (result, backtracks)
}

/// Java's classes hold only ASCII, and any other character than a letter or digit stands for
/// itself.
fn escape(chars: &mut Peekable<Chars>, result: &mut String, end: &str) {
    let Some(c) = chars.next() else { return result.push('\\') };
    let mut class =
        |members: &str| result.extend(["[", if c.is_uppercase() { "^" } else { "" }, members, "]"]);
    match c {
        'd' | 'D' => class("0-9"),
        'w' | 'W' => class("0-9A-Za-z_"),
        's' | 'S' => class(r"\x20\t\n\x0B\f\r"),
        'h' | 'H' => class(r"\t\x{180E}\p{Zs}"),
        'v' | 'V' => class(r"\n\x0B\f\r\x85\x{2028}\x{2029}"),
        'p' | 'P' if chars.next_if_eq(&'{').is_some() => {
            let name: String = chars.take_while(|c| *c != '}').collect();
            let posix = [
                "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print",
                "Blank", "Cntrl", "XDigit", "Space",
            ];
            class(&if posix.contains(&name.as_str()) {
                format!("[:{}:]", name.to_lowercase())
            } else {
                format!(r"\p{{{name}}}")
            });
        }
        'Q' => {
            while let Some(c) =
                chars.next().filter(|c| *c != '\\' || chars.next_if_eq(&'E').is_none())
            {
                result.push_str(&regex::escape(&c.to_string()));
            }
        }
        'Z' => result.push_str(end),
        _ if c.is_ascii_alphanumeric() => result.extend(['\\', c]),
        _ => result.push_str(&format!(r"\x{{{:X}}}", c as u32)),
    }
}
