//! Intervals as text: `1-6`, `3 04:05:06.5`, and `INTERVAL '3' DAY`. How one is read and written
//! depends on the fields of its type.

use std::fmt;

use arrow::datatypes::DataType;

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::datetime::{Cursor, fraction};
use crate::types::{DAY_TIME, YEAR_MONTH};

/// Each field's name, its length in months or microseconds, and what stands before it in a text.
const FIELDS: [(&str, i64, &str); 6] = [
    ("YEAR", 12, ""),
    ("MONTH", 1, "-"),
    ("DAY", DAY, ""),
    ("HOUR", HOUR, " "),
    ("MINUTE", MINUTE, ":"),
    ("SECOND", SECOND, ":"),
];

/// The first and the last field of an interval's type, as in `DAY TO MINUTE`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Fields {
    first: usize,
    last: usize,
}

impl fmt::Display for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(FIELDS[self.first].0)?;
        if self.first == self.last { Ok(()) } else { write!(f, " TO {}", FIELDS[self.last].0) }
    }
}

impl Fields {
    pub(crate) const DAYS: Self = Self { first: 2, last: 2 };

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.to_uppercase();
        let (first, last) = text.split_once(" TO ").unwrap_or((&text, &text));
        let position = |name| FIELDS.iter().position(|(own, ..)| *own == name);
        let (first, last) = (position(first)?, position(last)?);
        (first <= last && (first < 2) == (last < 2)).then_some(Self { first, last })
    }

    /// All the fields that an interval of this type can have.
    pub(crate) fn all(data_type: &DataType) -> Self {
        if *data_type == YEAR_MONTH {
            Self { first: 0, last: 1 }
        } else {
            Self { first: 2, last: 5 }
        }
    }

    /// Those of a sum.
    pub(crate) fn with(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub(crate) fn data_type(self) -> DataType {
        if self.first < 2 { YEAR_MONTH } else { DAY_TIME }
    }

    /// The length of the last field, in months or microseconds.
    pub(crate) fn unit(self) -> i64 {
        FIELDS[self.last].1
    }

    pub(crate) fn write(self, length: i64) -> String {
        let (mut text, mut rest) = (String::new(), length.unsigned_abs());
        for (at, (_, unit, before)) in
            FIELDS.iter().enumerate().take(self.last + 1).skip(self.first)
        {
            let (count, width) = (rest / *unit as u64, if at > 2 { 2 } else { 1 });
            text += &format!("{}{count:0width$}", if at > self.first { before } else { "" });
            rest %= *unit as u64;
        }
        if self.unit() == SECOND && rest > 0 {
            text += format!(".{rest:06}").trim_end_matches('0');
        }
        format!("INTERVAL '{}{text}' {self}", if length < 0 { "-" } else { "" })
    }

    /// Reads the fields alone, or a whole literal that has just these.
    pub(crate) fn read(self, text: &str) -> Option<i128> {
        let text = super::trim(text).to_uppercase();
        let Some(literal) = text.strip_prefix("INTERVAL") else { return self.read_fields(&text) };
        let mut literal = Cursor(literal.trim_start());
        let sign = literal.sign();
        let (fields, named) = literal.0.strip_prefix('\'')?.split_once('\'')?;
        let named = Self::parse(&named.split_whitespace().collect::<Vec<_>>().join(" "))?;
        Some(i128::from(sign) * self.read_fields(fields).filter(|_| named == self)?)
    }

    fn read_fields(self, text: &str) -> Option<i128> {
        let (mut text, mut length) = (Cursor(text), 0);
        let sign = text.sign();
        for at in self.first..=self.last {
            let (_, unit, before) = FIELDS[at];
            let count = if at == self.first {
                text.number(1, 18)?
            } else {
                let count = text.eat(before).then(|| text.number(1, 2))??;
                Some(count).filter(|count| count * unit < FIELDS[at - 1].1)?
            };
            length += i128::from(count) * i128::from(unit);
        }
        if self.unit() == SECOND && text.eat(".") {
            length +=
                i128::from(fraction(Some(text.digits(9)).filter(|digits| !digits.is_empty())?));
        }
        text.0.is_empty().then_some(i128::from(sign) * length)
    }
}
