//! LIKE. Any other escape character is turned into a backslash when the call is bound.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use memchr::memmem::Finder;

use super::{Entry, constant_str, def};
use crate::eval::Args;
use crate::failure::{Failure, Outcome};
use crate::{Result, Scalar, SqlError, apply};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("like(string, string) -> boolean")
            .arrays(like)
            .shortcut(pieces_in_order)
            .safe_when(|args| {
                args[1]
                    .constant_str()
                    .is_some_and(|pattern| with_backslashes(&pattern, '\\').is_ok())
            })
            .spark("$1 LIKE $2")
            .both_with(|args| {
                let is_plain =
                    args[1].constant_str().is_some_and(|pattern| !pattern.contains('\\'));
                Some(if is_plain { "$1 LIKE $2" } else { r"$1 LIKE $2 ESCAPE '\'" }.into())
            }),
        def("like(string, string, string) -> boolean").builds(|args| escaped("like", args)),
        def("ilike(string, string) -> boolean").means("lower($1) LIKE lower($2)"),
        def("ilike(string, string, string) -> boolean").builds(|args| escaped("ilike", args)),
    ]
}

fn escaped(function: &str, mut args: Vec<Scalar>) -> Result<Scalar> {
    let escape = constant_str(&args.remove(2), "the escape character")?;
    let escape = escape
        .parse()
        .map_err(|_| SqlError::new(format!("the escape '{escape}' must be one character")))?;
    if escape != '\\' {
        let pattern = with_backslashes(&constant_str(&args[1], "a pattern with ESCAPE")?, escape);
        args[1] = Scalar::string(pattern.map_err(|failure| SqlError::new(failure.0))?);
    }
    apply(function, args)
}

fn with_backslashes(pattern: &str, escape: char) -> Outcome<String> {
    let (mut result, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        let invalid = || {
            Failure(format!(
                "in the pattern '{pattern}', {escape} must come before _, % or another {escape}"
            ))
        };
        let is_escaped = c == escape;
        let c = if is_escaped {
            chars.next().filter(|c| ['_', '%', escape].contains(c)).ok_or_else(invalid)?
        } else {
            c
        };
        if c == '\\' || (is_escaped && matches!(c, '_' | '%')) {
            result.push('\\');
        }
        result.push(c);
    }
    Ok(result)
}

fn like(args: &Args) -> Outcome<ArrayRef> {
    for pattern in args.args[1]
        .array
        .as_string_view()
        .iter()
        .flatten()
        .filter(|pattern| pattern.contains('\\'))
    {
        with_backslashes(pattern, '\\')?;
    }
    Ok(Arc::new(arrow::compute::like(&args.args[0], &args.args[1])?))
}

/// `%a%b%`, for which Arrow would use a regular expression.
fn pieces_in_order(args: &Args) -> Option<ArrayRef> {
    let pattern = args.constant(1)?;
    let inner = pattern
        .str()
        .strip_prefix('%')?
        .strip_suffix('%')
        .filter(|inner| !inner.contains(['_', '\\']))?;
    let pieces: Vec<_> = inner.split('%').map(Finder::new).collect();
    Some(Arc::new(BooleanArray::from_unary(args.args[0].array.as_string_view(), |text| {
        let find = |at: usize, piece: &Finder| {
            Some(at + piece.find(&text.as_bytes()[at..])? + piece.needle().len())
        };
        pieces.iter().try_fold(0, find).is_some()
    })))
}
