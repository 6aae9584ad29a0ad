//! CAST and TRY_CAST.

pub(crate) mod variant;

use std::borrow::Cow;

use arrow::array::{ArrayRef, ArrowPrimitiveType, new_null_array};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType as Micros, i256,
};
use itertools::Itertools;
use recursive::recursive;

use super::arithmetic::{fit, half_up};
use super::vector::{narrow, unary};
use super::{Args, Row, Value};
use crate::failure::{Outcome, fail};
use crate::text::calendar::{self, DAY, SECOND};
use crate::text::datetime::Zone;
use crate::text::number::{self, Rounding, power_of_ten};
use crate::text::{self, datetime};
use crate::types::{self, VARIANT, digits, is_datetime, is_interval, parts_of, scale_of};
use crate::typing::is_lossless;

/// Whether Spark has this cast in ANSI mode.
#[recursive]
pub(crate) fn exists(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Null, _) => true,
        (&VARIANT, _) | (_, &VARIANT) => false,
        (_, Utf8View) => !types::contains(from, is_interval),
        (Utf8View, _) => !to.is_nested() && !to.is_null() && !is_interval(to),
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
            let (from, to) = (parts_of(from), parts_of(to));
            from.len() == to.len() && from.into_iter().zip(to).all(|(from, to)| exists(from, to))
        }
        (Boolean | Timestamp(_, Some(_)), number) | (number, Boolean | Timestamp(_, Some(_)))
            if number.is_numeric() =>
        {
            true
        }
        _ => (from.is_numeric() && to.is_numeric()) || (is_datetime(from) && is_datetime(to)),
    }
}

/// A date beyond the year 294,247 has no timestamp, which is too far-fetched to plan for.
#[recursive]
pub(crate) fn can_fail(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (Null, _) | (_, Utf8View | Binary) | (Timestamp(..), Date32 | Int64) => false,
        (Utf8View, _) => true,
        (_, Float32 | Float64 | Boolean) | (Boolean, Int8 | Int16 | Int32 | Int64) => false,
        (Int64, Decimal128(precision, scale)) => i32::from(*precision) - i32::from(*scale) < 19,
        _ if from.is_nested() => {
            parts_of(from).into_iter().zip(parts_of(to)).any(|(from, to)| can_fail(from, to))
        }
        _ => match (digits(from), to) {
            (Some((p1, s1)), Decimal128(p2, s2)) if p1 - s1 < i32::from(*p2) - i32::from(*s2) => {
                false
            }
            _ => !is_lossless(from, to),
        },
    }
}

pub(super) fn run(args: &Args, is_try: bool) -> Outcome<ArrayRef> {
    shortcut(args).map_or_else(
        || args.map(&|row| convert(row.value(0), row.data_type(0), row.result, is_try)),
        Ok,
    )
}

pub(crate) fn shortcut(args: &Args) -> Option<ArrayRef> {
    type D = Decimal128Type;
    let (from, to) = (args.data_type(0), args.result);
    match (from, to) {
        (Null, _) => Some(new_null_array(to, args.rows)),
        (Int8 | Int16 | Int32 | Int64 | Float32, Float64) => {
            arrow::compute::cast(&args.column(0).ok()?, to).ok()
        }
        (Int8 | Int16 | Int32, Int32 | Int64) => {
            arrow::compute::cast(&args.column(0).ok()?, to).ok()
        }
        (Int8 | Int16 | Int32 | Int64, Utf8View) => {
            arrow::compute::cast(&args.column(0).ok()?, to).ok()
        }
        (Utf8View, Binary) => arrow::compute::cast(&args.column(0).ok()?, to).ok(),
        (Utf8View, Int32) => read::<Int32Type>(args, |text| text.parse().ok()),
        (Utf8View, Int64) => read::<Int64Type>(args, |text| text.parse().ok()),
        (Utf8View, Float64) => read::<Float64Type>(args, number::parse_float),
        (Utf8View, Date32) => {
            read::<Date32Type>(args, |text| datetime::parse_date(text)?.try_into().ok())
        }
        (Utf8View, Timestamp(_, Some(_))) => {
            read::<Micros>(args, |text| datetime::parse_timestamp(text, Zone::UTC))
        }
        (Int64, Int32) => {
            unary::<Int64Type, Int32Type>(args, |x| (x as i32, i32::try_from(x).is_err()))
        }
        (Timestamp(..), Timestamp(..)) => unary::<Micros, Micros>(args, |micros| (micros, false)),
        (Timestamp(..), Date32) => {
            unary::<Micros, Date32Type>(args, |micros| (micros.div_euclid(DAY) as i32, false))
        }
        (Date32, Timestamp(..)) => {
            unary::<Date32Type, Micros>(args, |days| i64::from(days).overflowing_mul(DAY))
        }
        (Decimal128(_, scale), Float64) => unary::<D, Float64Type>(args, |units| {
            (number::decimal_to_double(units, (*scale).into()), false)
        }),
        (Int32 | Int64 | Decimal128(..), Decimal128(precision, scale)) => {
            let limit = power_of_ten((*precision).into()).unsigned_abs();
            let fitted =
                |units: i128, trouble: bool| (units, trouble | (units.unsigned_abs() >= limit));
            let places = i32::from(*scale) - scale_of(from);
            let factor = i64::try_from(power_of_ten(places.abs())).ok()?;
            match (from, places) {
                (Int32, _) => unary::<Int32Type, D>(args, |x| {
                    fitted(i128::from(x) * i128::from(factor), false)
                }),
                (Int64, _) => unary::<Int64Type, D>(args, |x| {
                    fitted(i128::from(x) * i128::from(factor), false)
                }),
                (_, 0) => unary::<D, D>(args, |units| fitted(units, false)),
                (_, 1..) => unary::<D, D>(args, |units| {
                    fitted(narrow(units).0 * i128::from(factor), narrow(units).1)
                }),
                _ => unary::<D, D>(args, |units| fitted(half_up(units, factor.into()), false)),
            }
        }
        _ => None,
    }
}

/// Gives up on the batch at the first text that it cannot read.
fn read<T: ArrowPrimitiveType>(
    args: &Args,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let texts = args.texts(0);
    let value = |row| parse(texts.at(row)).map(Some).ok_or(());
    args.to_optional_numbers::<T, ()>(value).ok()
}

/// Casts one value. With `is_try`, each part that cannot be cast becomes NULL.
#[recursive]
pub(crate) fn convert<'a>(
    value: &'a Value<'a>,
    from: &DataType,
    to: &DataType,
    is_try: bool,
) -> Outcome<Value<'a>> {
    let part =
        |value, index: usize| convert(value, parts_of(from)[index], parts_of(to)[index], is_try);
    Ok(match (value, to) {
        _ if value.is_null() || from == to => value.clone(),
        (_, Utf8View) => to_text(value, from).into(),
        (Value::List(items), List(_)) => items.iter().map(|item| part(item, 0)).try_collect()?,
        (Value::List(fields), _) => {
            fields.iter().enumerate().map(|(index, field)| part(field, index)).try_collect()?
        }
        (Value::Map(entries), _) => {
            let entry =
                |(key, value): &'a (Value, Value)| Outcome::Ok((part(key, 0)?, part(value, 1)?));
            let entries: Vec<_> = entries.iter().map(entry).try_collect()?;
            if entries.iter().any(|(key, _)| key.is_null()) {
                Value::Null
            } else {
                Value::Map(entries)
            }
        }
        _ => match convert_plain(value, from, to) {
            Some(converted) => converted,
            None if is_try => Value::Null,
            None => fail!(
                "cannot cast {} to {}: it is {}; `try_cast` gives NULL instead",
                show(value, from),
                types::name(to),
                if *from == Utf8View { "malformed or out of range" } else { "out of range" }
            ),
        },
    })
}

fn convert_plain<'a>(value: &'a Value<'a>, from: &DataType, to: &DataType) -> Option<Value<'a>> {
    match (value, from, to) {
        (Value::Str(text), ..) => parse(text, to),
        (Value::Bool(value), ..) => from_exact(i256::from_i128((*value).into()), 0, to),
        (Value::Float(value), ..) => from_float(*value, to),
        (Value::Int(days), Date32, _) => calendar::at(*days, 0).map(Value::Int),
        (Value::Int(micros), Timestamp(..), Date32) => Some(micros.div_euclid(DAY).into()),
        (Value::Int(micros), Timestamp(..), Timestamp(..)) => Some((*micros).into()),
        (Value::Int(micros), Timestamp(..), Int8 | Int16 | Int32 | Int64) => {
            fit(micros.div_euclid(SECOND).into(), to)
        }
        (Value::Int(micros), Timestamp(..), _) => from_float(*micros as f64 / 1e6, to),
        (Value::Int(micros), Duration(_), _) => {
            from_exact(i256::from_i128((*micros).into()), 6, to)
        }
        (Value::Int(seconds), _, Timestamp(..)) => Some(seconds.saturating_mul(SECOND).into()),
        _ => from_exact(i256::from_i128(value.units()), scale_of(from), to),
    }
}

/// A decimal number as a value of another type.
pub(crate) fn from_exact(units: i256, scale: i32, to: &DataType) -> Option<Value<'static>> {
    let rescaled = |to_scale: i32, rounding| {
        fit(number::shift(units, to_scale - scale, rounding)?.to_i128()?, to)
    };
    match to {
        Boolean => Some((units != i256::ZERO).into()),
        Float64 => Some(number::decimal_to_double(units.to_i128()?, scale).into()),
        Float32 => {
            format!("{units}e{}", -scale).parse().ok().map(|value: f32| Value::Float(value.into()))
        }
        Decimal128(_, to_scale) => rescaled((*to_scale).into(), Rounding::HalfUp),
        Timestamp(..) => rescaled(6, Rounding::TowardZero),
        _ => rescaled(0, Rounding::TowardZero),
    }
}

fn from_float(value: f64, to: &DataType) -> Option<Value<'static>> {
    match to {
        Boolean => Some((value != 0.0).into()),
        Float32 | Float64 => Some(value.into()),
        Decimal128(..) if !value.is_finite() => Some(Value::Null),
        Decimal128(..) => {
            number::exact_of_float(value).and_then(|(units, scale)| from_exact(units, scale, to))
        }
        Timestamp(..) => from_float(value * 1e6, &Int64),
        // The largest BIGINT rounds up to 2⁶³ as a double, so Spark lets that value pass.
        Int64 => (value.abs() <= i64::MAX as f64).then_some(Value::Int(value as i64)),
        _ => value.is_finite().then(|| fit(value as i128, to))?,
    }
}

/// Reads text as a value of a type that is not nested.
pub(crate) fn parse<'a>(text: &'a str, to: &DataType) -> Option<Value<'a>> {
    let trimmed = text::trim(text);
    match to {
        Utf8View => Some(text.into()),
        Binary => Some(text.as_bytes().into()),
        Boolean => match trimmed.to_ascii_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "1" => Some(true.into()),
            "f" | "false" | "n" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        Int8 | Int16 | Int32 | Int64 => fit(trimmed.parse::<i64>().ok()?.into(), to),
        Float32 => number::parse_float(text).map(|value: f32| Value::Float(value.into())),
        Float64 => number::parse_float(text).map(Value::Float),
        Decimal128(..) => {
            number::parse_exact(trimmed).and_then(|(units, scale)| from_exact(units, scale, to))
        }
        Date32 => datetime::parse_date(text).map(Value::Int),
        Timestamp(_, Some(_)) => datetime::parse_timestamp(text, Zone::UTC).map(Value::Int),
        Timestamp(_, None) => datetime::parse_local(text).map(|(local, _)| Value::Int(local)),
        _ => None,
    }
}

#[recursive]
pub(crate) fn to_text<'a>(value: &'a Value, data_type: &DataType) -> Cow<'a, str> {
    let part = |value, index: usize| to_text(value, parts_of(data_type)[index]);
    Cow::Owned(match (value, data_type) {
        (Value::Str(text), _) => return Cow::Borrowed(text),
        (Value::Bytes(bytes), &VARIANT) => variant::variant_json(bytes, Zone::UTC),
        (Value::Bytes(bytes), _) => return String::from_utf8_lossy(bytes),
        (Value::Null, _) => "null".into(),
        (Value::Bool(value), _) => value.to_string(),
        (Value::Int(days), Date32) => datetime::format_date(*days),
        (Value::Int(micros), Timestamp(..)) => datetime::format_timestamp(*micros),
        (Value::Int(micros), Duration(_)) => {
            let (sign, days) = (if *micros < 0 { "-" } else { "" }, (micros / DAY).abs());
            format!(
                "INTERVAL '{sign}{days} {}' DAY TO SECOND",
                datetime::format_time((micros % DAY).abs())
            )
        }
        (Value::Int(months), Interval(_)) => {
            let sign = if *months < 0 { "-" } else { "" };
            format!("INTERVAL '{sign}{}-{}' YEAR TO MONTH", months.abs() / 12, months.abs() % 12)
        }
        (Value::Int(value), _) => value.to_string(),
        (Value::Float(value), _) => number::format_float(*value, *data_type == Float32),
        (Value::Decimal(units), _) => number::format_decimal(*units, scale_of(data_type)),
        (Value::List(items), List(_)) => {
            format!("[{}]", items.iter().map(|item| part(item, 0)).join(", "))
        }
        (Value::List(fields), _) => {
            format!(
                "{{{}}}",
                fields.iter().enumerate().map(|(index, field)| part(field, index)).join(", ")
            )
        }
        (Value::Map(entries), _) => {
            let mut entries = entries
                .iter()
                .map(|(key, value)| format!("{} -> {}", part(key, 0), part(value, 1)));
            format!("{{{}}}", entries.join(", "))
        }
    })
}

/// A value as a message quotes it.
pub(crate) fn show(value: &Value, data_type: &DataType) -> String {
    const LONGEST: usize = 200;
    let text = to_text(value, data_type);
    let short = text
        .char_indices()
        .nth(LONGEST)
        .map_or_else(|| text.to_string(), |(end, _)| format!("{}…", &text[..end]));
    if *data_type == Utf8View { format!("'{short}'") } else { short }
}

impl Row<'_> {
    /// An argument as a message quotes it.
    pub(crate) fn show(&self, position: usize) -> String {
        show(self.value(position), self.data_type(position))
    }
}
