//! Java's regular expressions, run by the `regex` crate. What that cannot match as Java does is an
//! error.

use std::iter::Peekable;
use std::str::Chars;

use regex::Regex;

use crate::failure::{Failure, Outcome, fail};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

pub(crate) struct JavaRegex {
    plain: Regex,
    /// Java's `$` also matches before a line end that finishes the text. This variant is for such a
    /// text.
    before_line_end: Option<Regex>,
}

impl JavaRegex {
    pub(crate) fn new(pattern: &str) -> Outcome<Self> {
        let compile = |translated: &str| {
            Regex::new(translated).map_err(|error| {
                let cause = error.to_string();
                let cause = cause.rsplit("error: ").next().unwrap_or_default();
                Failure(format!("cannot use the regular expression '{pattern}': {cause}"))
            })
        };
        let (plain, variant) = (translate(pattern, r"\z")?, translate(pattern, "(?Rm:$)")?);
        Ok(Self {
            before_line_end: (variant != plain).then(|| compile(&variant)).transpose()?,
            plain: compile(&plain)?,
        })
    }

    pub(crate) fn groups(&self) -> usize {
        self.plain.captures_len() - 1
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.before_line_end.is_some()
    }

    /// The expression that matches this text as Java would.
    pub(crate) fn on(&self, text: &str) -> Outcome<&Regex> {
        let lines = text.strip_suffix("\r\n").or_else(|| text.strip_suffix(['\n', '\r']));
        match (&self.before_line_end, lines) {
            (Some(variant), Some(lines))
                if !lines.contains(LINE_ENDS) || !variant.is_match(text) =>
            {
                Ok(variant)
            }
            (Some(_), Some(_)) => {
                fail!(
                    r"`$` cannot match a text of several lines that ends with a line end: use `\z`"
                )
            }
            _ => Ok(&self.plain),
        }
    }
}

/// The pattern for the `regex` crate, with `end` in place of `$`.
fn translate(pattern: &str, end: &str) -> Outcome<String> {
    let has_flag = |flag| {
        let mut groups = pattern.split("(?").skip(1);
        groups.any(|group| group.chars().take_while(char::is_ascii_alphabetic).any(|c| c == flag))
    };
    let (is_dotall, is_multiline) = (has_flag('s'), has_flag('m'));
    let (mut result, mut chars, mut class_depth) = (String::new(), pattern.chars().peekable(), 0);
    if is_multiline {
        result.push_str("(?R)");
    }
    while let Some(c) = chars.next() {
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
            ('*' | '+' | '?' | '}', 0) if chars.peek() == Some(&'+') => {
                fail!(
                    "cannot use the regular expression '{pattern}': possessive quantifiers are not supported"
                )
            }
            _ => result.push(c),
        }
    }
    Ok(result)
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

/// The captures of each match. Unlike the crate's own iterator, this finds an empty match right
/// after another match.
pub(crate) fn matches<'t>(
    regex: &Regex,
    text: &'t str,
) -> impl Iterator<Item = regex::Captures<'t>> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let captures = regex.captures_at(text, next?)?;
        let whole = captures.get_match();
        let step = if whole.is_empty() {
            text[whole.end()..].chars().next().map(char::len_utf8)
        } else {
            Some(0)
        };
        next = step.map(|step| whole.end() + step);
        Some(captures)
    })
}
