//! Aggregates of intervals. Each works on their lengths, in microseconds or months, so a sum can be subtracted from.

use arrow::datatypes::DataType::{Decimal128, Duration, Interval};
use atoll_scalar::{Op, Result, Scalar, apply};

use super::aggregate::Lowering;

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

/// The same length in the finest fields of its kind, which is the type of a value between two intervals.
pub(super) fn finest(interval: &Scalar) -> Result<Scalar> {
    apply("*", vec![interval.clone(), Scalar::int(1)])
}

impl Lowering<'_> {
    pub(super) fn interval_sum(&mut self, interval: &Scalar) -> Result<Scalar> {
        of_length(self.total_length(interval)?, interval)
    }

    /// Rounded half up. As in Spark, the sum must itself be an interval.
    pub(super) fn interval_average(&mut self, interval: &Scalar) -> Result<Scalar> {
        let (total, count) = (self.total_length(interval)?, self.count(Some(length(interval)?)));
        let whole = Decimal128(20, 0);
        let mean = Scalar::call(Op::Divide, vec![total.cast(&whole), count.cast(&whole)], whole);
        of_length(mean, &finest(interval)?)
    }

    /// It is summed with digits to spare, so that only the total can overflow.
    fn total_length(&mut self, interval: &Scalar) -> Result<Scalar> {
        let length = length(interval)?;
        let narrowing = if self.call.name.starts_with("try_") { Op::TryCast } else { Op::Cast };
        Ok(Scalar::call(narrowing, vec![self.sum(length.clone().cast(&Decimal128(20, 0)))], length.data_type()))
    }
}
