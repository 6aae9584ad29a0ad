//! `+`, `-`, `*` and `/` on numbers, dates and intervals. Overflow and division by zero are errors.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Decimal128Type, Float64Type, Int32Type, Int64Type, i256};

use super::vector::{binary, narrow, unary};
use super::{Args, Row, Value};
use crate::failure::{Failure, Outcome, fail};
use crate::text::calendar::{self, DAY};
use crate::text::number::{self, Rounding, power_of_ten};
use crate::types::{self, decimal, digits, scale_of};
use crate::{Call, Op, Scalar};

/// The operands as the kernels take them: decimals for a decimal result, otherwise numbers of the
/// result's type.
pub(crate) fn operands(call: &Call) -> Vec<Scalar> {
    let operand = |arg: &Scalar| match (&call.data_type, digits(&arg.data_type())) {
        (Decimal128(..), Some((precision, scale))) => arg.clone().cast(&decimal(precision, scale)),
        (result, _) if result.is_numeric() => arg.clone().cast(result),
        _ => arg.clone(),
    };
    call.args.iter().map(operand).collect()
}

pub(crate) fn can_fail(call: &Call) -> bool {
    let is_nonzero = |arg: &Scalar| {
        arg.constant().is_some_and(|value| value.units() != 0 || value.float() != 0.0)
    };
    if call.op == Op::Divide && !is_nonzero(&call.args[1]) {
        return true;
    }
    let shapes: Option<Vec<_>> = call.args.iter().map(|arg| digits(&arg.data_type())).collect();
    match (&call.data_type, shapes.as_deref()) {
        (Float32 | Float64, _) | (Decimal128(..), Some([_])) => false,
        (Decimal128(precision, scale), Some(&[(p1, s1), (p2, s2)])) => {
            let whole = match call.op {
                // Rounding can carry into one more digit.
                Op::Multiply => p1 - s1 + p2 - s2 + i32::from(i32::from(*scale) < s1 + s2),
                Op::Divide => p1 - s1 + s2 + i32::from(i32::from(*scale) < s1),
                _ => (p1 - s1).max(p2 - s2) + 1,
            };
            whole > i32::from(*precision) - i32::from(*scale)
        }
        _ => true,
    }
}

pub(super) fn run(op: Op, args: &Args) -> Outcome<ArrayRef> {
    shortcut(op, args).map_or_else(|| args.map_present(&|row| exact(op, row)), Ok)
}

pub(crate) fn shortcut(op: Op, args: &Args) -> Option<ArrayRef> {
    match (args.result, op) {
        (Int32, Op::Add) => binary::<Int32Type, Int32Type>(args, i32::overflowing_add),
        (Int32, Op::Subtract) => binary::<Int32Type, Int32Type>(args, i32::overflowing_sub),
        (Int32, Op::Multiply) => binary::<Int32Type, Int32Type>(args, i32::overflowing_mul),
        (Int32, Op::Negate) => unary::<Int32Type, Int32Type>(args, i32::overflowing_neg),
        (Int64, Op::Add) => binary::<Int64Type, Int64Type>(args, i64::overflowing_add),
        (Int64, Op::Subtract) => binary::<Int64Type, Int64Type>(args, i64::overflowing_sub),
        (Int64, Op::Multiply) => binary::<Int64Type, Int64Type>(args, i64::overflowing_mul),
        (Int64, Op::Negate) => unary::<Int64Type, Int64Type>(args, i64::overflowing_neg),
        (Float64, Op::Add) => binary::<Float64Type, Float64Type>(args, |x, y| (x + y, false)),
        (Float64, Op::Subtract) => binary::<Float64Type, Float64Type>(args, |x, y| (x - y, false)),
        (Float64, Op::Multiply) => binary::<Float64Type, Float64Type>(args, |x, y| (x * y, false)),
        (Float64, Op::Divide) => binary::<Float64Type, Float64Type>(args, |x, y| (x / y, y == 0.0)),
        (Float64, Op::Negate) => unary::<Float64Type, Float64Type>(args, |x| (-x, false)),
        (Decimal128(..), Op::Negate) => {
            unary::<Decimal128Type, Decimal128Type>(args, |x| (x.wrapping_neg(), false))
        }
        (Decimal128(..), _) => decimal_shortcut(op, args),
        _ => None,
    }
}

fn decimal_shortcut(op: Op, args: &Args) -> Option<ArrayRef> {
    type D = Decimal128Type;
    let ((precision, scale), (p1, s1), (p2, s2)) =
        (digits(args.result)?, digits(args.data_type(0))?, digits(args.data_type(1))?);
    let limit = power_of_ten(precision).unsigned_abs();
    let fitted = |units: i128, trouble: bool| (units, trouble | (units.unsigned_abs() >= limit));
    let factor = |places: i32| (0..=38).contains(&places).then(|| power_of_ten(places));
    match op {
        Op::Add | Op::Subtract => {
            let (f1, f2) =
                (factor(scale - s1)?, factor(scale - s2)? * if op == Op::Add { 1 } else { -1 });
            match (f1, f2) {
                // A sum that wraps around lands beyond 10³⁸, so the limit catches it.
                (1, 1) => binary::<D, D>(args, |x, y| fitted(x.wrapping_add(y), false)),
                (1, -1) => binary::<D, D>(args, |x, y| fitted(x.wrapping_sub(y), false)),
                _ => {
                    let (f1, f2) = (i64::try_from(f1).ok()?, i64::try_from(f2).ok()?);
                    binary::<D, D>(args, |x, y| {
                        let ((x, x_is_wide), (y, y_is_wide)) = (narrow(x), narrow(y));
                        fitted(x * i128::from(f1) + y * i128::from(f2), x_is_wide | y_is_wide)
                    })
                }
            }
        }
        Op::Multiply if scale == s1 + s2 && p1 + p2 <= precision => {
            binary::<D, D>(args, |x, y| (x.wrapping_mul(y), false))
        }
        Op::Multiply if scale == s1 + s2 => binary::<D, D>(args, |x, y| {
            let ((x, x_is_wide), (y, y_is_wide)) = (narrow(x), narrow(y));
            fitted(x * y, x_is_wide | y_is_wide)
        }),
        Op::Multiply => {
            let divisor = factor(s1 + s2 - scale)?;
            binary::<D, D>(args, |x, y| {
                x.checked_mul(y)
                    .map_or((0, true), |product| fitted(half_up(product, divisor), false))
            })
        }
        _ => {
            let factor = factor(scale + s2 - s1)?;
            binary::<D, D>(args, |x, y| match x.checked_mul(factor) {
                Some(dividend) if y != 0 && dividend != i128::MIN => {
                    fitted(half_up(dividend, y), false)
                }
                _ => (0, true),
            })
        }
    }
}

#[inline]
pub(super) fn half_up(dividend: i128, divisor: i128) -> i128 {
    let quotient = (dividend.unsigned_abs() + divisor.unsigned_abs() / 2) / divisor.unsigned_abs();
    if (dividend < 0) == (divisor < 0) {
        quotient as i128
    } else {
        (quotient as i128).wrapping_neg()
    }
}

/// The units as a value of an integer, decimal, date, timestamp or interval type, if it holds them.
pub(crate) fn fit(units: i128, data_type: &DataType) -> Option<Value<'static>> {
    if let Decimal128(precision, _) = data_type {
        return (units.unsigned_abs() < power_of_ten((*precision).into()).unsigned_abs())
            .then_some(Value::Decimal(units));
    }
    let limit = 1 << (data_type.primitive_width()? * 8 - 1);
    (-limit..limit).contains(&units).then_some(Value::Int(units as i64))
}

/// The operation on one row without NULLs.
pub(crate) fn exact(op: Op, row: &Row) -> Outcome<Value<'static>> {
    if op == Op::Divide {
        require_divisor(row)?;
    }
    if row.result.is_floating() {
        let (x, y) = (row.float(0), row.float(1));
        return Ok(Value::Float(match op {
            Op::Add => x + y,
            Op::Subtract => x - y,
            Op::Multiply => x * y,
            Op::Divide => x / y,
            _ => -x,
        }));
    }
    units(op, row).and_then(|units| fit(units, row.result)).ok_or_else(|| {
        overflow(
            &match op {
                Op::Add => format!("{} + {}", row.show(0), row.show(1)),
                Op::Subtract => format!("{} - {}", row.show(0), row.show(1)),
                Op::Multiply => format!("{} * {}", row.show(0), row.show(1)),
                Op::Divide => format!("{} / {}", row.show(0), row.show(1)),
                _ => format!("-({})", row.show(0)),
            },
            row.result,
        )
    })
}

pub(crate) fn overflow(what: &str, data_type: &DataType) -> Failure {
    Failure(format!("arithmetic overflow: {what} does not fit in {}", types::name(data_type)))
}

pub(crate) fn require_divisor(row: &Row) -> Outcome<()> {
    if row.value(1).units() == 0 && row.float(1) == 0.0 {
        fail!(
            "division by zero: cannot divide {} by 0; `try_divide` and `try_mod` give NULL instead",
            row.show(0)
        );
    }
    Ok(())
}

fn units(op: Op, row: &Row) -> Option<i128> {
    if op == Op::Negate {
        return Some(-row.value(0).units());
    }
    let sign = if op == Op::Subtract { -1 } else { 1 };
    match (row.data_type(0), row.data_type(1)) {
        (Date32, Interval(_)) => {
            calendar::add_months(row.int(0), sign * row.int(1)).map(i128::from)
        }
        (Timestamp(..), Interval(_)) => {
            calendar::add_months_to_timestamp(row.int(0), sign * row.int(1)).map(i128::from)
        }
        (Date32, Date32) => Some(i128::from(row.int(0) - row.int(1)) * i128::from(DAY)),
        (_, Float32 | Float64) => {
            let (length, factor) = (row.int(0) as f64, row.float(1));
            let scaled = if op == Op::Multiply { length * factor } else { length / factor };
            scaled.is_finite().then_some(scaled.round() as i128)
        }
        (left, right) => {
            let (x, y) =
                (i256::from_i128(row.value(0).units()), i256::from_i128(row.value(1).units()));
            let (s1, s2, scale) = (scale_of(left), scale_of(right), scale_of(row.result));
            let shift = |units, places| number::shift(units, places, Rounding::HalfUp);
            let result = match op {
                Op::Multiply => shift(x * y, scale - s1 - s2),
                Op::Divide => {
                    let places = scale + s2 - s1;
                    number::divide(
                        shift(x, places.max(0))?,
                        shift(y, (-places).max(0))?,
                        Rounding::HalfUp,
                    )
                }
                _ => {
                    let common = s1.max(s2);
                    let (x, y) = (shift(x, common - s1)?, shift(y, common - s2)?);
                    shift(if op == Op::Add { x + y } else { x - y }, scale - common)
                }
            };
            result?.to_i128()
        }
    }
}
