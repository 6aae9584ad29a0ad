//! Typing of `+`, `-`, `*` and `/`, on numbers, dates and intervals.

use arrow::datatypes::DataType::{self, *};

use super::{Strings, wider};
use crate::eval::Value;
use crate::text::calendar::{DAY, SECOND};
use crate::types::{
    self, DAY_TIME, MAX_PRECISION, STRING, decimal, digits, is_datetime, is_interval, name,
};
use crate::{Op, Result, Scalar, SqlError, apply};

pub(crate) fn arithmetic(op: Op, left: Scalar, right: Scalar) -> Result<Scalar> {
    let (left_type, right_type) = (left.data_type(), right.data_type());
    let is_temporal = |data_type| is_datetime(data_type) || is_interval(data_type);
    let typed = if is_temporal(&left_type) || is_temporal(&right_type) {
        temporal(op, left, right)
    } else {
        promote(left, right).map(|(left, right)| {
            let data_type = result_type(op, &left.data_type(), &right.data_type());
            let operand =
                |scalar: Scalar| if data_type == Float64 { scalar.cast(&Float64) } else { scalar };
            Scalar::call(op, vec![operand(left), operand(right)], data_type)
        })
    };
    typed.ok_or_else(|| {
        let verb = match op {
            Op::Add => "add",
            Op::Subtract => "subtract",
            Op::Multiply => "multiply",
            _ => "divide",
        };
        SqlError::new(format!(
            "cannot {verb} values of types {} and {}",
            name(&left_type),
            name(&right_type)
        ))
    })
}

pub(crate) fn negate(value: Scalar) -> Scalar {
    let data_type = value.data_type();
    Scalar::call(Op::Negate, vec![value], data_type)
}

/// Two operands as numbers of one type, or as two decimals, which keep their own precision and
/// scale.
pub(crate) fn promote(left: Scalar, right: Scalar) -> Option<(Scalar, Scalar)> {
    let (left, right) = tighten_literals(left, right);
    let common = match wider(&left.data_type(), &right.data_type(), Strings::Promote)? {
        Null => Float64,
        common if common.is_numeric() => common,
        _ => return None,
    };
    let operand = |scalar: Scalar| match (&common, digits(&scalar.data_type())) {
        (Decimal128(..), Some((precision, scale))) => scalar.cast(&decimal(precision, scale)),
        _ => scalar.cast(&common),
    };
    Some((operand(left), operand(right)))
}

/// Beside a decimal, an integer literal counts with only the digits that it has.
pub(super) fn tighten_literals(left: Scalar, right: Scalar) -> (Scalar, Scalar) {
    let tighten = |scalar: Scalar, other: &Scalar| match scalar
        .as_literal()
        .and_then(Value::of_literal)
    {
        Some(Value::Int(value))
            if matches!(
                (scalar.data_type(), other.data_type()),
                (Int16 | Int32 | Int64, Decimal128(..))
            ) =>
        {
            scalar.cast(&decimal(value.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1, 0))
        }
        _ => scalar,
    };
    let tight_left = tighten(left.clone(), &right);
    (tight_left, tighten(right, &left))
}

/// The type of arithmetic on promoted operands.
pub(crate) fn result_type(op: Op, left: &DataType, right: &DataType) -> DataType {
    let (Decimal128(..), Some((p1, s1)), Some((p2, s2))) = (left, digits(left), digits(right))
    else {
        return if op == Op::Divide { Float64 } else { left.clone() };
    };
    let (whole, scale) = match op {
        Op::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Op::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        _ => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
    };
    // Past 38 digits the fraction gives way, but keeps six digits.
    decimal(whole + scale, scale.min((MAX_PRECISION - whole).max(6)))
}

/// The smallest field of a day-time interval's type, in microseconds, where the expression shows
/// it.
pub(crate) fn interval_unit(interval: &Scalar) -> Option<i64> {
    match (interval.op()?, interval.args().first()?.data_type()) {
        (Op::Subtract, Date32) => Some(DAY),
        (Op::Subtract, Timestamp(..)) | (Op::Multiply | Op::Divide, _) => Some(SECOND),
        _ => None,
    }
}

fn temporal(op: Op, left: Scalar, right: Scalar) -> Option<Scalar> {
    let call = |left, right, data_type: &DataType| {
        Some(Scalar::call(op, vec![left, right], data_type.clone()))
    };
    let (left_type, right_type) = (left.data_type(), right.data_type());
    let is_factor =
        |data_type: &DataType| data_type.is_numeric() || matches!(data_type, Null | Utf8View);
    match (op, &left_type, &right_type) {
        (Op::Multiply | Op::Divide, Interval(_) | Duration(_), factor) if is_factor(factor) => {
            call(left, if factor.is_numeric() { right } else { right.cast(&Float64) }, &left_type)
        }
        (Op::Multiply, factor, Interval(_) | Duration(_)) if is_factor(factor) => {
            temporal(op, right, left)
        }
        (Op::Multiply | Op::Divide, ..) => None,

        (_, Interval(_), Interval(_) | Null) | (_, Duration(_), Duration(_) | Null) => {
            call(left, right.cast(&left_type), &left_type)
        }
        (_, Null, Interval(_) | Duration(_)) => call(left.cast(&right_type), right, &right_type),
        (_, Date32, Int8 | Int16 | Int32 | Null) | (Op::Add, Date32, Utf8View) => {
            shift_days(op, left, right)
        }
        (_, Date32, Duration(_)) => match whole_days(&right) {
            Some(days) => shift_days(op, left, days),
            None => temporal(op, left.cast(&types::timestamp()), right),
        },
        (_, Date32, Interval(_)) | (_, Timestamp(..), Interval(_) | Duration(_)) => {
            call(left, right, &left_type)
        }
        (_, Utf8View, Duration(_)) => {
            Some(temporal(op, left.cast(&types::timestamp()), right)?.cast(&STRING))
        }
        (Op::Add, Timestamp(..), Null) => call(left, right.cast(&DAY_TIME), &left_type),
        (Op::Add, ..)
            if !is_datetime(&left_type) && (is_datetime(&right_type) || right_type == STRING) =>
        {
            temporal(op, right, left)
        }
        (Op::Subtract, ..) => {
            let common = wider(&left_type, &right_type, Strings::Promote).filter(is_datetime)?;
            call(left.cast(&common), right.cast(&common), &DAY_TIME)
        }
        _ => None,
    }
}

fn shift_days(op: Op, date: Scalar, days: Scalar) -> Option<Scalar> {
    apply(if op == Op::Add { "date_add" } else { "date_sub" }, vec![date, days]).ok()
}

/// The days in an interval of type INTERVAL DAY, the only kind that leaves a date a date.
fn whole_days(interval: &Scalar) -> Option<Scalar> {
    match interval_unit(interval) {
        Some(DAY) => apply("datediff", interval.args().to_vec()).ok(),
        None if !matches!(interval.op(), Some(Op::Function(_))) => {
            let micros = interval.constant_int().filter(|micros| micros % DAY == 0)?;
            Some(Scalar::int((micros / DAY) as i32))
        }
        _ => None,
    }
}
