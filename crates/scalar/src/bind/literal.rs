//! Literals other than intervals.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use sqlparser::ast::{self, Value};

use super::{bind_definition, data_type, unsupported};
use crate::text::number::{self, Rounding};
use crate::text::{self, datetime};
use crate::types::{self, MAX_PRECISION, TIMESTAMP_NTZ};
use crate::{Dialect, Result, Scalar, Session, SqlError};

pub(super) fn value(value: &Value, dialect: Dialect) -> Result<Scalar> {
    match value {
        Value::Null => Ok(Scalar::Literal(ScalarValue::Null)),
        Value::Boolean(value) => Ok(Scalar::boolean(*value)),
        Value::Number(text, _) if let Some(digits) = text.strip_suffix('S') => {
            Ok(Scalar::string(digits).cast(&DataType::Int16))
        }
        Value::Number(text, _) if let Some(digits) = text.strip_suffix('L') => {
            Ok(Scalar::string(digits).cast(&DataType::Int64))
        }
        Value::Number(digits, _) => number(digits),
        Value::HexStringLiteral(digits) => text::unhex(digits)
            .map(|bytes| Scalar::Literal(ScalarValue::Binary(Some(bytes))))
            .ok_or_else(|| SqlError::new(format!("X'{digits}' is not valid hexadecimal"))),
        Value::Placeholder(name) => {
            Err(SqlError::new(format!("the parameter `{name}` has no value")))
        }
        other => {
            let text = other.clone().into_string();
            text.map(Scalar::string)
                .ok_or_else(|| unsupported(&format!("in {dialect}, the literal {other}")))
        }
    }
}

/// A number without a type suffix.
pub(super) fn number(text: &str) -> Result<Scalar> {
    let value = if text.contains(['e', 'E']) {
        text.parse().ok().filter(|value: &f64| value.is_finite()).map(ScalarValue::from)
    } else {
        let integer = text
            .parse::<i32>()
            .map(ScalarValue::from)
            .or_else(|_| text.parse::<i64>().map(ScalarValue::from));
        integer.ok().or_else(|| decimal(text))
    };
    value.map(Scalar::Literal).ok_or_else(|| {
        SqlError::new(format!("the number {text} is too large or has more than 38 digits"))
    })
}

fn decimal(text: &str) -> Option<ScalarValue> {
    let (units, scale) = number::parse_exact(text)?;
    let units = number::shift(units, (-scale).max(0), Rounding::HalfUp)?.to_i128()?;
    let precision = scale.max(units.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1);
    (precision <= MAX_PRECISION)
        .then(|| ScalarValue::Decimal128(Some(units), precision as u8, scale.max(0) as i8))
}

/// `DATE '2024-01-31'` and the like.
pub(super) fn typed(typed: &ast::TypedString, session: &Session) -> Result<Scalar> {
    let (text, dialect) = (typed.value.clone().into_string().unwrap_or_default(), session.dialect);
    let zone = datetime::parse_local(&text).and_then(|(_, zone)| zone);
    if dialect == Dialect::Trino
        && zone.is_some_and(|zone| zone.to_local(0) != Some(0) || text.contains('/'))
    {
        return Err(unsupported(&format!(
            "in Trino SQL, a time zone other than UTC, as in '{text}',"
        )));
    }
    let data_type = match data_type::bind_in(&typed.data_type, dialect)?.to_arrow() {
        TIMESTAMP_NTZ if !dialect.is_spark_like() && zone.is_some() => types::timestamp(),
        other => other,
    };
    if let Some(meaning) = special_time(&text).filter(|_| types::is_datetime(&data_type)) {
        let sql = if data_type == types::timestamp() || meaning != EPOCH {
            meaning
        } else {
            "DATE '1970-01-01'"
        };
        return Ok(bind_definition(sql, &[])?.cast(&data_type));
    }
    let literal = match data_type {
        DataType::Decimal128(..) => decimal(text.trim()).map(Scalar::Literal),
        _ => Some(session.localize(&Scalar::string(&text).cast(&data_type))?.fold())
            .filter(|folded| folded.as_literal().is_some()),
    };
    literal.ok_or_else(|| SqlError::new(format!("'{text}' is not a valid {}", typed.data_type)))
}

const EPOCH: &str = "timestamp_micros(0)";

/// What a word means in place of a date or a time.
fn special_time(text: &str) -> Option<&'static str> {
    Some(match text.trim().to_lowercase().as_str() {
        "epoch" => EPOCH,
        "now" => "now()",
        "today" => "curdate()",
        "tomorrow" => "date_add(curdate(), 1)",
        "yesterday" => "date_sub(curdate(), 1)",
        _ => return None,
    })
}
