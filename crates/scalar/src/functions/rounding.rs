//! Rounding. A float is rounded as the shortest decimal that denotes it, so `round(2.675D, 2)` is
//! 2.68.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, i256};

use super::{Entry, at_least, constant_int, def};
use crate::eval::arithmetic::overflow;
use crate::eval::cast::{self, from_exact};
use crate::eval::vector::unary;
use crate::eval::{Args, Row, Value};
use crate::failure::Outcome;
use crate::text::number::{self, Rounding};
use crate::types::{MAX_PRECISION, decimal, digits, scale_of};
use crate::{Result, Scalar, apply};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("round(numeric, int?)")
            .typed(rounded_type)
            .partial(|row| round(row, Rounding::HalfUp))
            .shortcut(|args| round_decimals(args).or_else(|| round_doubles(args)))
            .safe_when(|args| at_least(args, 1, 0))
            .both_with(round_in_target),
        def("bround(numeric, int?)")
            .typed(rounded_type)
            .partial(|row| round(row, Rounding::HalfEven))
            .safe_when(|args| at_least(args, 1, 0)),
        def("ceil|ceiling(numeric)")
            .typed(whole_type)
            .partial(|row| whole(row, Rounding::Ceiling))
            .shortcut(|args| whole_shortcut(args, -1))
            .safe()
            .both_with(whole_in_target),
        def("floor(numeric)")
            .typed(whole_type)
            .partial(|row| whole(row, Rounding::Floor))
            .shortcut(|args| whole_shortcut(args, 1))
            .safe()
            .both_with(whole_in_target),
        def("ceil|ceiling(decimal, int)")
            .typed(rounded_type)
            .partial(|row| round(row, Rounding::Ceiling)),
        def("floor(decimal, int)").typed(rounded_type).partial(|row| round(row, Rounding::Floor)),
        def("ceil|ceiling(numeric, int)").builds(|args| apply("ceil", as_decimal(args))),
        def("floor(numeric, int)").builds(|args| apply("floor", as_decimal(args))),
        def("rint(double) -> double")
            .total(|row| row.float(0).round_ties_even().into())
            .duckdb("round_even($1, 0)"),
    ]
}

pub(super) fn as_decimal(mut args: Vec<Scalar>) -> Vec<Scalar> {
    let from = args[0].data_type();
    let (precision, scale) =
        digits(&from).unwrap_or(if from == DataType::Float32 { (14, 7) } else { (30, 15) });
    args[0] = args[0].clone().cast(&decimal(precision, scale));
    args
}

fn rounded_type(args: &[Scalar]) -> Result<DataType> {
    let places = args.get(1).filter(|places| !places.fold().is_null_literal());
    let places =
        places.map_or(Ok(0), |places| constant_int(places, "the number of decimal places"))?;
    let places = places.clamp(-1000, 1000) as i32;
    let data_type = args[0].data_type();
    let Some((precision, scale)) = digits(&data_type).filter(|_| data_type.is_decimal()) else {
        return Ok(data_type);
    };
    let whole = precision - scale + 1;
    Ok(if places < 0 {
        decimal(whole.max(1 - places), 0)
    } else {
        decimal((whole + scale.min(places)).min(MAX_PRECISION), scale.min(places))
    })
}

fn whole_type(args: &[Scalar]) -> Result<DataType> {
    match args[0].data_type() {
        same @ DataType::Decimal128(_, 0) => Ok(same),
        DataType::Decimal128(..) => rounded_type(args),
        _ => Ok(DataType::Int64),
    }
}

fn whole(row: &Row, rounding: Rounding) -> Outcome<Value<'static>> {
    match row.value(0) {
        Value::Float(value) => {
            Ok(Value::Int(
                if rounding == Rounding::Floor { value.floor() } else { value.ceil() } as i64
            ))
        }
        _ => round(row, rounding),
    }
}

/// Unless it rounds to tens or more, this is just the cast to the result's type.
fn round_decimals(args: &Args) -> Option<ArrayRef> {
    let places = if args.args.len() == 1 { 0 } else { args.constant(1)?.int() };
    (places >= 0 && args.result.is_decimal()).then(|| cast::shortcut(args))?
}

/// Only a double that lies near a tie, or is large, needs its decimal digits.
fn round_doubles(args: &Args) -> Option<ArrayRef> {
    let places = if args.args.len() == 1 { 0 } else { args.constant(1)?.int() };
    let places = i32::try_from(places)
        .ok()
        .filter(|places| (0..=15).contains(places) && *args.result == DataType::Float64)?;
    let (values, factor) = (args.numbers::<Float64Type>(0), number::power_of_ten(places) as f64);
    let rounded = |x: f64| {
        let nearest = (x * factor + 0.5_f64.copysign(x)) as i64 as f64;
        if nearest.abs() < 1e9 && (x * factor - nearest).abs() < 0.499_999 {
            return Some(nearest / factor);
        }
        let Some((units, scale)) = number::exact_of_float(x) else { return Some(x) };
        let units = number::shift(units, places.min(scale) - scale, Rounding::HalfUp)?;
        from_exact(units, places.min(scale), args.result).map(|value| value.float())
    };
    args.to_optional_numbers::<Float64Type, _>(|row| rounded(values.at(row)).map(Some).ok_or(()))
        .ok()
}

/// The floor if `sign` is 1, and the ceiling if it is -1.
fn whole_shortcut(args: &Args, sign: i64) -> Option<ArrayRef> {
    let of_double = |x: f64| {
        let cut = x as i64;
        let is_past = (cut as f64 - x) * sign as f64 > 0.0;
        (if is_past { cut.saturating_sub(sign) } else { cut }, false)
    };
    let unit = i64::try_from(number::power_of_ten(scale_of(args.data_type(0)))).ok()?;
    let of_decimal = |units: i128| {
        let floor = (units as i64).wrapping_mul(sign).div_euclid(unit);
        (floor.wrapping_mul(sign).into(), units.unsigned_abs() > i64::MAX as u128)
    };
    unary::<Float64Type, Int64Type>(args, of_double)
        .or_else(|| unary::<Decimal128Type, Decimal128Type>(args, of_decimal))
}

fn round(row: &Row, rounding: Rounding) -> Outcome<Value<'static>> {
    let exact = match row.value(0) {
        Value::Float(value) => number::exact_of_float(*value),
        exact => Some((i256::from_i128(exact.units()), scale_of(row.data_type(0)))),
    };
    let Some((units, scale)) = exact else { return Ok(row.float(0).into()) };
    let places = row.int(1).clamp(-1000, scale.into()) as i32;
    let rounded = number::shift(units, places - scale, rounding)
        .and_then(|units| from_exact(units, places, row.result));
    rounded.ok_or_else(|| overflow(&format!("{} rounded", row.show(0)), row.result))
}

/// The targets round a double in binary, which differs at ties. So a double of ordinary size goes
/// through a decimal.
fn round_in_target(args: &[Scalar]) -> Option<String> {
    let places = args.get(1).map_or(Some(0), Scalar::constant_int)?;
    match args[0].data_type() {
        DataType::Float64 if places == 0 => Some("round($1)".into()),
        DataType::Float64 if (-10..=10).contains(&places) => Some(format!(
            "CASE WHEN abs($1) < 1e16 THEN CAST(round(CAST(CAST($1 AS VARCHAR) AS DECIMAL(38,20)), {places}) AS DOUBLE) \
             ELSE round($1, {places}) END"
        )),
        DataType::Float32 | DataType::Float64 => None,
        _ => Some("CAST(round($*) AS $T)".into()),
    }
}

fn whole_in_target(args: &[Scalar]) -> Option<String> {
    Some(
        if args[0].data_type().is_integer() { "CAST($1 AS BIGINT)" } else { "CAST($0($1) AS $T)" }
            .into(),
    )
}
