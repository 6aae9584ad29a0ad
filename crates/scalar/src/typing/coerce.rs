//! Which types turn into which without being asked: Spark's ANSI type coercion.

use arrow::datatypes::DataType::{self, *};
use recursive::recursive;

use crate::types::{
    self, MAX_PRECISION, STRING, decimal, digits, entry_of, is_datetime, is_interval, name,
    parts_of,
};
use crate::{Result, Scalar, SqlError, list_type, map_type, struct_type};

/// Whether a string takes on the type of what it meets. It does for operators, and for few
/// functions.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strings {
    Promote,
    Keep,
}

/// The type that holds values of all these types, as for UNION, CASE and VALUES.
pub fn common_type(types: &[DataType]) -> Result<DataType> {
    types.iter().try_fold(Null, |so_far, next| {
        wider(&so_far, next, Strings::Promote).ok_or_else(|| {
            SqlError::new(format!("{} and {} have no common type", name(&so_far), name(next)))
                .with_help("cast one of them")
        })
    })
}

/// Casts the values to their common type.
pub(crate) fn unify(values: Vec<Scalar>) -> Result<(Vec<Scalar>, DataType)> {
    let data_type = common_type(&values.iter().map(Scalar::data_type).collect::<Vec<_>>())?;
    Ok((values.into_iter().map(|value| value.cast(&data_type)).collect(), data_type))
}

#[recursive]
pub(crate) fn wider(left: &DataType, right: &DataType, strings: Strings) -> Option<DataType> {
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if left.is_integer() && right.is_integer() => {
            if left.primitive_width() > right.primitive_width() { left } else { right }.clone()
        }
        _ if left.is_numeric() && right.is_numeric() => match (digits(left), digits(right)) {
            (Some((p1, s1)), Some((p2, s2))) => {
                // Past 38 digits the fraction gives way, never the whole part.
                let whole = (p1 - s1).max(p2 - s2);
                let scale = s1.max(s2).min(MAX_PRECISION - whole);
                decimal(whole + scale, scale)
            }
            _ => Float64,
        },
        (Date32, other @ Timestamp(..)) | (other @ Timestamp(..), Date32) => other.clone(),
        (Timestamp(..), Timestamp(..)) => types::timestamp(),
        (Utf8View, other) | (other, Utf8View) if strings == Strings::Promote => match other {
            _ if other.is_integer() => Int64,
            _ if other.is_numeric() => Float64,
            _ if !is_plain(other) => return None,
            _ => other.clone(),
        },
        (List(left), List(right)) => {
            list_type(wider(left.data_type(), right.data_type(), strings)?)
        }
        (Map(..), Map(..)) => {
            let ((k1, v1), (k2, v2)) = (entry_of(left)?, entry_of(right)?);
            map_type(wider(k1, k2, strings)?, wider(v1, v2, strings)?)
        }
        (Struct(left), Struct(right)) if left.len() == right.len() => {
            let fields = left.iter().zip(right).map(|(left, right)| {
                wider(left.data_type(), right.data_type(), strings)
                    .map(|data_type| (left.name(), data_type))
            });
            struct_type(fields.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

/// Whether a function that wants `to` accepts `from`.
#[recursive]
pub(crate) fn is_implicit(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (Null, _) => true,
        (List(_), List(_)) | (Map(..), Map(..)) => {
            parts_of(from).into_iter().zip(parts_of(to)).all(|(from, to)| is_implicit(from, to))
        }
        _ => {
            from == to
                || (from.is_numeric() && to.is_numeric())
                || (is_datetime(from) && is_datetime(to))
                || (*from == STRING && is_plain(to))
                || (*to == STRING && is_plain(from))
        }
    }
}

/// Whether it turns into a string, and a string into it, without being asked.
fn is_plain(data_type: &DataType) -> bool {
    !data_type.is_nested() && !is_interval(data_type) && *data_type != types::VARIANT
}

/// Whether the cast keeps every value distinct and in order.
pub(crate) fn is_lossless(from: &DataType, to: &DataType) -> bool {
    match (digits(from), digits(to)) {
        _ if from.is_integer() && to.is_integer() => from.primitive_width() <= to.primitive_width(),
        (Some((p1, s1)), Some((p2, s2))) if !to.is_integer() => s1 <= s2 && p1 - s1 <= p2 - s2,
        _ => {
            from == to
                || matches!(
                    (from, to),
                    (Int8 | Int16 | Int32 | Float32, Float64)
                        | (Date32 | Timestamp(..), Timestamp(..))
                )
        }
    }
}
