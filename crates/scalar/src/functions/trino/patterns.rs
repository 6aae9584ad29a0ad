//! Trino's two notations for date patterns, each as a pattern of Java's.

use itertools::Itertools;

use crate::functions::constant_str;
use crate::functions::formats::FIELDS;
use crate::{Result, Scalar, SqlError};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Writing,
    Reading,
}

enum Piece {
    /// In Java's letters.
    Field(String),
    Text(char),
}

/// A constant such as `%Y-%m-%d`.
pub(super) fn mysql(pattern: &Scalar, purpose: Purpose) -> Result<Scalar> {
    let text = constant_str(pattern, "the pattern")?;
    java(&mysql_pieces(&text).map_err(|part| unsupported(&part, &text))?, purpose, &text)
}

/// The error is the part that has no equal.
fn mysql_pieces(text: &str) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut chars) = (Vec::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|_| c == '%') {
            None | Some('%') => pieces.push(Piece::Text(c)),
            Some('T') => pieces.extend(mysql_pieces("%H:%i:%s")?),
            Some('r') => pieces.extend(mysql_pieces("%h:%i:%s %p")?),
            Some('S') => pieces.extend(mysql_pieces("%s")?),
            Some('I') => pieces.extend(mysql_pieces("%h")?),
            Some(letter) => {
                let field = FIELDS.iter().find(|(.., trino)| trino.chars().eq([letter]));
                pieces.push(Piece::Field(field.ok_or_else(|| format!("%{letter}"))?.0.into()));
            }
        }
    }
    Ok(pieces)
}

/// A constant of Joda's, which looks like Java's but gives some of its letters another meaning.
pub(super) fn joda(pattern: &Scalar, purpose: Purpose) -> Result<Scalar> {
    let text = constant_str(pattern, "the pattern")?;
    let (mut pieces, mut chars, mut is_quoted) = (Vec::new(), text.chars().peekable(), false);
    while let Some(c) = chars.next() {
        match c {
            '\'' if chars.next_if_eq(&c).is_some() => pieces.push(Piece::Text(c)),
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted || !c.is_ascii_alphabetic() => pieces.push(Piece::Text(c)),
            _ => {
                let field: String =
                    [c].into_iter().chain(chars.peeking_take_while(|next| *next == c)).collect();
                if !("yYMdDEHhmsa".contains(c) || field == "SSS") {
                    return Err(unsupported(&field, &text));
                }
                pieces.push(Piece::Field(field.replace('Y', "y")));
            }
        }
    }
    java(&pieces, purpose, &text)
}

fn java(pieces: &[Piece], purpose: Purpose, written: &str) -> Result<Scalar> {
    let mut java = String::new();
    for run in pieces.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        let (fields, text): (Vec<_>, String) = run.iter().partition_map(|piece| match piece {
            Piece::Field(field) => itertools::Either::Left(field.as_str()),
            Piece::Text(c) => itertools::Either::Right(*c),
        });
        if purpose == Purpose::Reading && fields.contains(&"yy") {
            return Err(SqlError::new(format!(
                "reading a year of two digits, as in '{written}', is not supported"
            )));
        }
        // Java would take two fields of one letter for a longer one.
        if fields.iter().tuple_windows().any(|(a, b)| a[..1] == b[..1]) {
            return Err(SqlError::new(format!(
                "the pattern '{written}' has one field twice with nothing between"
            )));
        }
        let escaped = text.replace('\'', "''");
        java += &match fields[..] {
            [] if text.chars().all(|c| " -/:.,%'".contains(c)) => escaped,
            [] => format!("'{escaped}'"),
            // Trino reads `5` as well as `05`.
            [alone] if purpose == Purpose::Reading && alone.len() == 2 => alone[..1].into(),
            _ => fields.concat(),
        };
    }
    Ok(Scalar::string(java))
}

fn unsupported(part: &str, pattern: &str) -> SqlError {
    SqlError::new(format!("`{part}` in the pattern '{pattern}' is not supported"))
}
