//! Literals other than intervals.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use sqlparser::ast::{self, Value};

use super::{data_type, unsupported};
use crate::text::number::{self, Rounding};
use crate::text::{self, datetime};
use crate::types::{self, MAX_PRECISION, TIMESTAMP_NTZ};
use crate::{Dialect, Result, Scalar, SqlError};

pub(super) fn value(value: &Value, dialect: Dialect) -> Result<Scalar> {
    match value {
        Value::Null => Ok(Scalar::Literal(ScalarValue::Null)),
        Value::Boolean(value) => Ok(Scalar::boolean(*value)),
        Value::Number(digits, is_long) => number(digits, *is_long),
        Value::HexStringLiteral(digits) => text::unhex(digits)
            .map(|bytes| Scalar::Literal(ScalarValue::Binary(Some(bytes))))
            .ok_or_else(|| SqlError::new(format!("X'{digits}' is not valid hexadecimal"))),
        Value::Placeholder(name) => Err(SqlError::new(format!("the parameter `{name}` has no value"))),
        other => {
            let text = other.clone().into_string();
            text.map(Scalar::string).ok_or_else(|| unsupported(&format!("in {dialect}, the literal {other}")))
        }
    }
}

/// A number, which may end in one of Spark's type suffixes.
pub(super) fn number(text: &str, is_long: bool) -> Result<Scalar> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = if is_long { "L".to_owned() } else { text[digits.len()..].to_ascii_uppercase() };
    let double = || digits.parse().ok().filter(|value: &f64| value.is_finite()).map(ScalarValue::from);
    let (int, long) = (|| digits.parse::<i32>().ok().map(Into::into), || digits.parse::<i64>().ok().map(Into::into));
    let value = match suffix.as_str() {
        "Y" => digits.parse::<i8>().ok().map(Into::into),
        "S" => digits.parse::<i16>().ok().map(Into::into),
        "L" => long(),
        "F" => digits.parse().ok().filter(|value: &f32| value.is_finite()).map(Into::into),
        "D" => double(),
        "BD" => decimal(digits),
        "" if digits.contains(['e', 'E']) => double(),
        "" => int().or_else(long).or_else(|| decimal(digits)),
        _ => None,
    };
    value.map(Scalar::Literal).ok_or_else(|| SqlError::new(format!("the number {text} is out of range for its type")))
}

fn decimal(text: &str) -> Option<ScalarValue> {
    let (units, scale) = number::parse_exact(text)?;
    let units = number::shift(units, (-scale).max(0), Rounding::HalfUp)?.to_i128()?;
    let precision = scale.max(units.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1);
    (precision <= MAX_PRECISION).then(|| ScalarValue::Decimal128(Some(units), precision as u8, scale.max(0) as i8))
}

/// `DATE '2024-01-31'` and the like.
pub(super) fn typed(typed: &ast::TypedString, dialect: Dialect) -> Result<Scalar> {
    let text = typed.value.clone().into_string().unwrap_or_default();
    let data_type = match data_type::bind_in(&typed.data_type, dialect)? {
        TIMESTAMP_NTZ if !dialect.is_spark_like() && matches!(datetime::parse_local(&text), Some((_, Some(_)))) => {
            types::timestamp()
        }
        other => other,
    };
    let literal = match data_type {
        DataType::Decimal128(..) => decimal(text.trim()).map(Scalar::Literal),
        _ => Some(Scalar::string(&text).cast(&data_type).fold()).filter(|folded| folded.as_literal().is_some()),
    };
    literal.ok_or_else(|| SqlError::new(format!("'{text}' is not a valid {}", typed.data_type)))
}
