//! Intervals as their lengths, in microseconds or months. Aggregates work on those, so a sum can be
//! subtracted from.

use arrow::datatypes::DataType::{Duration, Interval};
use atoll_scalar::{Result, Scalar, apply};

pub(super) fn is_interval(value: &Scalar) -> bool {
    matches!(value.data_type(), Interval(_) | Duration(_))
}

pub(super) fn length(interval: &Scalar) -> Result<Scalar> {
    apply("_length", vec![interval.clone()])
}

/// An interval like `sample`, of a length that is cut to a whole number.
pub(super) fn of_length(number: Scalar, sample: &Scalar) -> Result<Scalar> {
    apply("_interval", vec![number.cast(&length(sample)?.data_type()), sample.clone()])
}

/// The same length in the finest fields of its kind, which is the type of a value between two
/// intervals.
pub(super) fn finest(interval: &Scalar) -> Result<Scalar> {
    apply("*", vec![interval.clone(), Scalar::int(1)])
}
