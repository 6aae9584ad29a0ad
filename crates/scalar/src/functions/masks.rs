//! Hiding and checking personal data.

use std::sync::LazyLock;

use regex::RegexSet;

use super::{Entry, def};
use crate::eval::{Row, Value};
use crate::types::STRING;
use crate::{Result, Scalar, SqlError};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("mask(string, string?, string?, string?, string?) -> string")
            .typed(|args| args[1..].iter().try_for_each(require_character).map(|()| STRING))
            .sees_nulls()
            .total(mask),
        def("luhn_check(string) -> boolean").total(|row| passes_luhn(row.str(0)).into()),
    ]
}

fn require_character(arg: &Scalar) -> Result<()> {
    match arg.constant() {
        Some(value) if value.is_null() || value.str().chars().count() == 1 => Ok(()),
        _ => Err(SqlError::new(
            "`mask` takes a text, and then constants that are one character or NULL",
        )),
    }
}

/// Replaces capitals, small letters, digits and the rest, each by its argument. NULL keeps them.
fn mask<'a>(row: &Row<'a>) -> Value<'a> {
    static KINDS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new([r"\p{Lu}", r"\p{Ll}", r"\p{Nd}"]).expect("they are valid"));
    let usual = [Some('X'), Some('x'), Some('n'), None];
    let masked = |letter: char| {
        let kind = match letter {
            'A'..='Z' => 0,
            'a'..='z' => 1,
            '0'..='9' => 2,
            _ if letter.is_ascii() => 3,
            _ => KINDS.matches(letter.encode_utf8(&mut [0; 4])).iter().next().unwrap_or(3),
        };
        row.optional(kind + 1)
            .map_or(usual[kind], |given| given.str().chars().next())
            .unwrap_or(letter)
    };
    (!row.value(0).is_null()).then(|| row.str(0).chars().map(masked).collect::<String>()).into()
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().zip([1, 2].into_iter().cycle());
    let products = digits.map(|(digit, factor)| Some(u64::from(digit.to_digit(10)? * factor)));
    let sum: Option<u64> = products.map(|product| Some(product? / 10 + product? % 10)).sum();
    !number.is_empty() && sum.is_some_and(|sum| sum % 10 == 0)
}
