//! Functions that read a stage's stored state. No query can name them, and no other engine has
//! them.

use super::{Entry, def};
use crate::eval::{Row, Value};
use crate::failure::{Outcome, fail};
use crate::{ExactSum, Of, Op, Scalar};

/// The bits of a float that `_coarse` clears. That leaves 256 values between a number and its
/// double, so one of them stands for about 0.3% of a smooth distribution.
const FINE_BITS: u64 = (1 << 44) - 1;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("_exact_value(binary) -> double")
            .partial(|row| Ok(exact_sum(row, 0)?.value().into()))
            .safe(),
        def("_covar_pop(bigint, binary, binary, binary) -> double")
            .partial(|row| covariance(Of::Population, row))
            .safe(),
        def("_covar_samp(bigint, binary, binary, binary) -> double")
            .partial(|row| covariance(Of::Sample, row))
            .safe(),
        // It never puts two values in the wrong order, and leaves its own results as they are.
        def("_coarse(double) -> double")
            .total(|row| (f64::from_bits(row.float(0).to_bits() & !FINE_BITS) + 0.0).into()),
    ]
}

fn exact_sum(row: &Row, position: usize) -> Outcome<ExactSum> {
    let mut sum = ExactSum::default();
    match sum.add_written(row.bytes(position)) {
        Some(()) => Ok(sum),
        None => fail!("the stored state of a sum is cut short"),
    }
}

/// Of the number of rows, Σx, Σy and Σxy.
fn covariance(of: Of, row: &Row) -> Outcome<Value<'static>> {
    let rows = u64::try_from(row.int(0)).unwrap_or(0);
    Ok(ExactSum::covariance(
        of,
        rows,
        &exact_sum(row, 1)?,
        &exact_sum(row, 2)?,
        &exact_sum(row, 3)?,
    )
    .into())
}

/// Whether an expression calls one of these.
pub fn reads_state(scalar: &Scalar) -> bool {
    const NAMES: [&str; 4] = ["_exact_value", "_covar_pop", "_covar_samp", "_coarse"];
    scalar.any(&mut |part| matches!(part.op(), Some(Op::Function(function)) if NAMES.contains(&function.name())))
}
