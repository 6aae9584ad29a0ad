//! The syntax of `workflow.dag`.
//!
//!     # a comment
//!     target <- dependency dependency
//!
//! Commas may part names too. A name with any other sign in it goes in backticks.

use std::ops::Range;

use atoll_ir::SqlError;
use atoll_project::Mistake;

const ARROW: &str = "<-";
const FORM: &str = "write each line as `target <- dependency dependency`";

#[derive(Debug, PartialEq)]
pub(super) struct Name<'a> {
    pub(super) text: &'a str,
    pub(super) range: Range<usize>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Line<'a> {
    pub(super) target: Name<'a>,
    pub(super) dependencies: Vec<Name<'a>>,
}

enum Token<'a> {
    Name(Name<'a>),
    Arrow(Range<usize>),
}

pub(super) fn parse(text: &str) -> Result<Vec<Line<'_>>, Mistake> {
    let mistake = |message: &str, range| (SqlError::new(message).with_help(FORM), range);
    let (mut lines, mut offset, mut last_indent) = (Vec::new(), 0, usize::MAX);
    for line in text.split_inclusive('\n') {
        let mut tokens = tokens(line, offset)?.into_iter();
        offset += line.len();
        let target = match tokens.next() {
            None => continue,
            Some(Token::Name(target)) => target,
            Some(Token::Arrow(range)) => {
                return Err(mistake("there is no target before `<-`", range));
            }
        };
        let indent = line.len() - line.trim_start().len();
        match tokens.next() {
            Some(Token::Name(second)) => {
                return Err(mistake(
                    &format!("expected `<-` after `{}`", target.text),
                    second.range,
                ));
            }
            // Taken as a line of its own, a dependency would be lost without a word.
            None if indent > last_indent => {
                return Err(mistake("a line does not go on in the next", target.range));
            }
            _ => last_indent = indent,
        }
        let dependencies = tokens.map(|token| match token {
            Token::Name(name) => Ok(name),
            Token::Arrow(range) => Err(mistake("a line has only one `<-`", range)),
        });
        lines.push(Line { target, dependencies: dependencies.collect::<Result<_, _>>()? });
    }
    Ok(lines)
}

/// `offset` is where the line starts in its file.
fn tokens(line: &str, offset: usize) -> Result<Vec<Token<'_>>, Mistake> {
    let (mut tokens, mut rest) = (Vec::new(), line);
    loop {
        rest = rest.trim_start_matches(|letter: char| letter.is_whitespace() || letter == ',');
        let start = offset + line.len() - rest.len();
        let mistake = |message: String, length| {
            Err((SqlError::new(message).with_help(FORM), start..start + length))
        };
        let (text, length) = match rest.chars().next() {
            None | Some('#') => return Ok(tokens),
            _ if rest.starts_with(ARROW) => (None, ARROW.len()),
            _ if rest.starts_with("->") => {
                return mistake("the arrow points the wrong way".into(), 2);
            }
            Some('`') => match rest[1..].split_once('`') {
                Some((name, _)) => (Some(name), name.len() + 2),
                None => return mistake("this backtick is not closed".into(), 1),
            },
            Some(letter) if is_in_name(letter) => {
                let word = rest.split(|letter| !is_in_name(letter)).next().unwrap_or(rest);
                let word = if rest[word.len()..].starts_with('>') {
                    word.strip_suffix('-').unwrap_or(word)
                } else {
                    word
                };
                (Some(word), word.len())
            }
            Some(letter) if letter.is_ascii_graphic() => {
                return mistake(format!("unexpected `{letter}`"), 1);
            }
            Some(letter) => {
                return mistake(
                    format!("unexpected `{}`", letter.escape_debug()),
                    letter.len_utf8(),
                );
            }
        };
        let range = start..start + length;
        tokens.push(match text {
            Some(text) => Token::Name(Name { text, range }),
            None => Token::Arrow(range),
        });
        rest = &rest[length..];
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.' | '/')
}
