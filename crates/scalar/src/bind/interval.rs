//! Interval literals: `INTERVAL '1-6' YEAR TO MONTH`, `INTERVAL 3 DAYS` and
//! `INTERVAL '1 day 2 hours'`.

use arrow::datatypes::i256;
use datafusion_common::ScalarValue;
use recursive::recursive;
use sqlparser::ast::{self, BinaryOperator, Expr, UnaryOperator};

use crate::text::calendar::{DAY, HOUR, MINUTE, SECOND};
use crate::text::interval::Fields;
use crate::text::number::{self, Rounding};
use crate::{Result, Scalar, SqlError};

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Months(i64),
    Micros(i64),
}

const UNITS: [(&str, Unit); 9] = [
    ("year", Unit::Months(12)),
    ("month", Unit::Months(1)),
    ("week", Unit::Micros(7 * DAY)),
    ("day", Unit::Micros(DAY)),
    ("hour", Unit::Micros(HOUR)),
    ("minute", Unit::Micros(MINUTE)),
    ("second", Unit::Micros(SECOND)),
    ("millisecond", Unit::Micros(1000)),
    ("microsecond", Unit::Micros(1)),
];

pub(super) fn bind(interval: &ast::Interval) -> Result<Scalar> {
    let invalid = || SqlError::new(format!("`{interval}` is not a valid interval"));
    let amounts = amounts(interval).ok_or_else(|| {
        invalid().with_help(
            "an interval is a literal, such as INTERVAL '3' DAY; multiply it to use a column",
        )
    })?;
    let is_months = |(_, unit): &(i128, Unit)| matches!(unit, Unit::Months(_));
    let total: i128 = amounts.iter().map(|(amount, _)| amount).sum();
    let value = if amounts.iter().all(is_months) {
        total.try_into().ok().map(|months| ScalarValue::IntervalYearMonth(Some(months)))
    } else if amounts.iter().any(is_months) {
        return Err(invalid()
            .with_help("years and months cannot be mixed with days and times: add two intervals"));
    } else {
        total.try_into().ok().map(|micros| ScalarValue::DurationMicrosecond(Some(micros)))
    };
    value.map(Scalar::Literal).ok_or_else(|| invalid().with_help("it is too long"))
}

/// The fields of a literal's type: from its largest unit to its smallest.
pub(super) fn fields(interval: &ast::Interval) -> Option<Fields> {
    let of_unit = |(_, unit): (i128, Unit)| {
        let field = match unit {
            Unit::Micros(length) => Unit::Micros(length.clamp(SECOND, DAY)),
            months => months,
        };
        Fields::parse(UNITS.iter().find(|(_, own)| *own == field)?.0)
    };
    amounts(interval)?.into_iter().filter_map(of_unit).reduce(Fields::with)
}

/// Whether this is an interval literal with a unit below a day.
pub(super) fn has_time_of_day(expr: &Expr) -> bool {
    units(expr).into_iter().flatten().any(|unit| matches!(unit, Unit::Micros(..DAY)))
}

/// The units of an interval literal, which the parser makes a sum if it has several.
#[recursive]
fn units(expr: &Expr) -> Option<Vec<Unit>> {
    match expr {
        Expr::Interval(interval) => {
            Some(amounts(interval)?.into_iter().map(|(_, unit)| unit).collect())
        }
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => units(inner),
        Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } => {
            Some([units(right)?, units(left)?].concat())
        }
        _ => None,
    }
}

/// Each part, in months or microseconds, with the unit that it was written in.
fn amounts(interval: &ast::Interval) -> Option<Vec<(i128, Unit)>> {
    let (sign, text) = signed_text(&interval.value)?;
    let parts: Vec<(&str, Unit)>;
    let (sign, text) = match (&interval.last_field, text.trim()) {
        (Some(_), text) if text.starts_with('-') => (-sign, &text[1..]),
        (_, text) => (sign, text),
    };
    if let Some(first) = &interval.leading_field {
        let (first, last) =
            (position(&first.to_string())?, interval.last_field.as_ref().unwrap_or(first));
        let spanned = UNITS.get(first..=position(&last.to_string())?)?;
        let values: Vec<_> =
            if spanned.len() == 1 { vec![text] } else { text.split(['-', ' ', ':']).collect() };
        if values.len() != spanned.len() {
            return None;
        }
        parts = values.into_iter().zip(spanned.iter().map(|(_, unit)| *unit)).collect();
    } else {
        let words: Vec<_> = text
            .split_whitespace()
            .skip_while(|word| word.eq_ignore_ascii_case("interval"))
            .collect();
        parts = words
            .chunks(2)
            .map(|pair| Some((pair[0], UNITS[position(pair.get(1)?)?].1)))
            .collect::<Option<_>>()?;
    }
    let amounts = parts.into_iter().map(|(value, unit)| Some((sign * amount(value, unit)?, unit)));
    amounts.collect::<Option<Vec<_>>>().filter(|amounts| !amounts.is_empty())
}

fn signed_text(expr: &Expr) -> Option<(i128, String)> {
    match expr {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
            Some((1, digits.clone()))
        }
        Expr::Value(value) => Some((1, value.clone().into_string()?)),
        Expr::UnaryOp { op: UnaryOperator::Plus, expr } => signed_text(expr),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            signed_text(expr).map(|(sign, text)| (-sign, text))
        }
        _ => None,
    }
}

fn position(unit: &str) -> Option<usize> {
    let unit = unit.to_ascii_lowercase();
    UNITS.iter().position(|(name, _)| *name == unit.strip_suffix('s').unwrap_or(&unit))
}

/// Only seconds may have a fraction.
fn amount(value: &str, unit: Unit) -> Option<i128> {
    let (Unit::Months(size) | Unit::Micros(size)) = unit;
    let (units, scale) = number::parse_exact(value)
        .filter(|(_, scale)| *scale == 0 || unit == Unit::Micros(SECOND))?;
    let amount = number::shift(
        units.checked_mul(i256::from_i128(size.into()))?,
        -scale,
        Rounding::TowardZero,
    )?;
    i64::try_from(amount.to_i128()?).ok().map(i128::from)
}
