//! Tight loops over arrays of numbers, for the shortcuts.
//!
//! A step returns its result and whether it is in trouble: an overflow, a zero divisor, a value too
//! wide for it. The loops neither branch on that nor on NULL. After any trouble they give up, and
//! leave the batch to the kernel that works a row at a time, which finds the exact answer or words
//! the error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::buffer::NullBuffer;

use super::Args;

/// Maps the first argument.
#[inline]
pub(crate) fn unary<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    args: &Args,
    step: impl Fn(I::Native) -> (O::Native, bool),
) -> Option<ArrayRef> {
    let input =
        args.args[0].array.as_primitive_opt::<I>().filter(|input| input.len() == args.rows)?;
    let values = input.values();
    let (results, trouble) = collect(values.iter().map(|value| step(*value)));
    finish::<O>(
        args,
        results,
        input.nulls().cloned(),
        trouble.then_some(&|row| step(values[row]).1),
    )
}

/// Maps the first two arguments.
#[inline]
pub(crate) fn binary<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    args: &Args,
    step: impl Fn(I::Native, I::Native) -> (O::Native, bool),
) -> Option<ArrayRef> {
    let (left, right) =
        (args.args[0].array.as_primitive_opt::<I>()?, args.args[1].array.as_primitive_opt::<I>()?);
    let (xs, ys) = (left.values(), right.values());
    let ((results, trouble), nulls) = if xs.len() == ys.len() {
        (
            collect(xs.iter().zip(ys).map(|(x, y)| step(*x, *y))),
            NullBuffer::union(left.nulls(), right.nulls()),
        )
    } else if xs.len() == 1 {
        let x = left.is_valid(0).then_some(xs[0])?;
        (collect(ys.iter().map(|y| step(x, *y))), right.nulls().cloned())
    } else {
        let y = right.is_valid(0).then_some(ys[0])?;
        (collect(xs.iter().map(|x| step(*x, y))), left.nulls().cloned())
    };
    let troubles = |row: usize| step(xs[row.min(xs.len() - 1)], ys[row.min(ys.len() - 1)]).1;
    finish::<O>(args, results, nulls, trouble.then_some(&troubles))
}

#[inline]
fn collect<T: Copy + Default>(steps: impl ExactSizeIterator<Item = (T, bool)>) -> (Vec<T>, bool) {
    let (mut results, mut any_trouble) = (vec![T::default(); steps.len()], false);
    for (slot, (result, trouble)) in results.iter_mut().zip(steps) {
        *slot = result;
        any_trouble |= trouble;
    }
    (results, any_trouble)
}

fn finish<O: ArrowPrimitiveType>(
    args: &Args,
    results: Vec<O::Native>,
    nulls: Option<NullBuffer>,
    trouble: Option<&dyn Fn(usize) -> bool>,
) -> Option<ArrayRef> {
    // Trouble with what lies under a NULL does not count.
    if let Some(troubles) = trouble
        && nulls.as_ref()?.valid_indices().any(troubles)
    {
        return None;
    }
    Some(Arc::new(
        PrimitiveArray::<O>::new(results.into(), nulls).with_data_type(args.result.clone()),
    ))
}

/// A decimal's units as 64 bits, which multiply in one instruction, and whether they do not fit.
#[inline]
pub(super) fn narrow(units: i128) -> (i128, bool) {
    let narrow = i128::from(units as i64);
    (narrow, narrow != units)
}
