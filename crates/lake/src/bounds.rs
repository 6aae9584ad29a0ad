//! What statistics say about one column of a file, a row group or a page.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, IntervalUnit, IntervalYearMonthType, TimeUnit,
    TimestampMicrosecondType,
};

/// A value in the form in which it sorts. Booleans, dates, timestamps and unscaled decimals are
/// integers.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(crate) enum Value {
    Integer(i128),
    /// Good for estimates only: writers leave NaN out of their bounds.
    Float(f64),
    Bytes(Vec<u8>),
}

/// Runs `$body` with `$values` bound to the values of an array of any integer-like type, or else
/// gives `$other`.
macro_rules! with_integers {
    ($array:expr, $values:ident => $body:expr, _ => $other:expr) => {
        with_integers!($array, $values, $body, $other,
            DataType::Int8 => Int8Type, DataType::Int16 => Int16Type, DataType::Int32 => Int32Type,
            DataType::Int64 => Int64Type, DataType::Date32 => Date32Type, DataType::Decimal128(..) => Decimal128Type,
            DataType::Timestamp(TimeUnit::Microsecond, _) => TimestampMicrosecondType,
            DataType::Duration(TimeUnit::Microsecond) => DurationMicrosecondType,
            DataType::Interval(IntervalUnit::YearMonth) => IntervalYearMonthType)
    };
    ($array:expr, $values:ident, $body:expr, $other:expr, $($pattern:pat => $type:ty),*) => {
        match $array.data_type() {
            $($pattern => {
                let $values = &$array.as_primitive::<$type>().values()[..];
                $body
            })*
            _ => $other,
        }
    };
}
pub(crate) use with_integers;

impl Value {
    /// The first value of an array, unless it is NULL or of a type that has no order here.
    pub(crate) fn first_of(array: &dyn Array) -> Option<Self> {
        if array.is_empty() || array.is_null(0) {
            return None;
        }
        Some(match array.data_type() {
            DataType::Boolean => Self::Integer(array.as_boolean().value(0).into()),
            DataType::Float32 => Self::Float(array.as_primitive::<Float32Type>().value(0).into()),
            DataType::Float64 => Self::Float(array.as_primitive::<Float64Type>().value(0)),
            DataType::Utf8View => Self::Bytes(array.as_string_view().value(0).into()),
            DataType::Binary => Self::Bytes(array.as_binary::<i32>().value(0).into()),
            _ => with_integers!(array, values => Self::Integer(widen(values[0])), _ => return None),
        })
    }

    /// A big-endian two's complement integer, as decimals are stored.
    pub(crate) fn from_big_endian(bytes: &[u8]) -> Option<Self> {
        let sign = -i128::from(*bytes.first()? >> 7);
        (bytes.len() <= 16).then(|| {
            Self::Integer(bytes.iter().fold(sign, |high, &byte| high << 8 | i128::from(byte)))
        })
    }
}

pub(crate) fn widen(integer: impl Into<i128>) -> i128 {
    integer.into()
}

/// Bounds that hold for every value, but that no value need reach.
#[derive(Clone, Debug)]
pub(crate) struct ColumnBounds {
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub may_have_nulls: bool,
    pub may_have_values: bool,
}

impl ColumnBounds {
    pub(crate) const UNKNOWN: Self =
        Self { min: None, max: None, may_have_nulls: true, may_have_values: true };
    pub(crate) const ALL_NULL: Self =
        Self { min: None, max: None, may_have_nulls: true, may_have_values: false };

    pub(crate) fn new(
        min: Option<Value>,
        max: Option<Value>,
        nulls: Option<u64>,
        rows: Option<u64>,
    ) -> Self {
        Self {
            min,
            max,
            may_have_nulls: nulls != Some(0),
            may_have_values: nulls.is_none() || nulls != rows,
        }
    }

    /// The bounds of these texts with any number of spaces after each.
    pub(crate) fn padded(&self) -> Self {
        let Some(Value::Bytes(max)) = &self.max else { return self.clone() };
        // A padded text passes the maximum only if it starts as that does, up to a byte that is no
        // more than a space.
        let start = max.iter().copied().take_while(|&byte| byte > b' ');
        Self { max: Some(Value::Bytes(start.chain([0xFF]).collect())), ..self.clone() }
    }

    /// The bounds of rows that all hold the one value in `array`.
    pub(crate) fn constant(array: &dyn Array) -> Self {
        let value = Value::first_of(array);
        Self::new(value.clone(), value, Some(array.logical_null_count() as u64), Some(1))
    }
}
