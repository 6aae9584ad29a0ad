//! Counts and sums over the frames of a window, without an accumulator for each frame.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use atoll_ir::AggregateFunction;
use itertools::Itertools;

use crate::pace::Pace;

/// None for any other function, and for a sum that comes near overflowing.
pub(crate) async fn over_frames(
    function: AggregateFunction,
    values: &ArrayRef,
    result: &DataType,
    frames: &[Range<usize>],
) -> Option<ArrayRef> {
    if !matches!(function, AggregateFunction::Count | AggregateFunction::Sum) {
        return None;
    }
    let nulls = values.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    let present = nulls.and_then(|nulls| totals_before(nulls.iter().map(i128::from)));
    let count = |frame: &Range<usize>| {
        present
            .as_ref()
            .map_or(frame.len() as i64, |before| (before[frame.end] - before[frame.start]) as i64)
    };
    if function == AggregateFunction::Count {
        return Some(Arc::new(Int64Array::from_iter_values(frames.iter().map(count))));
    }
    let nulls = Some(frames.iter().map(|frame| count(frame) > 0).collect());
    let exact = |before: Vec<i128>| {
        frames.iter().map(move |frame| before[frame.end].checked_sub(before[frame.start]))
    };
    Some(match result {
        DataType::Float64 => Arc::new(Float64Array::new(
            float_sums(values.as_primitive_opt::<Float64Type>()?, frames).await.into(),
            nulls,
        )),
        DataType::Int64 => {
            let terms =
                values.as_primitive_opt::<Int64Type>()?.iter().map(|term| term.unwrap_or(0).into());
            let sums = exact(totals_before(terms)?)
                .map(|sum| i64::try_from(sum?).ok())
                .collect::<Option<Vec<_>>>()?;
            Arc::new(Int64Array::new(sums.into(), nulls))
        }
        DataType::Decimal128(precision, _) => {
            let terms =
                values.as_primitive_opt::<Decimal128Type>()?.iter().map(|term| term.unwrap_or(0));
            let sums = Decimal128Array::new(
                exact(totals_before(terms)?).collect::<Option<Vec<_>>>()?.into(),
                nulls,
            );
            sums.validate_decimal_precision(*precision).ok()?;
            Arc::new(sums.with_data_type(result.clone()))
        }
        _ => return None,
    })
}

/// The sum of the terms before each place, and last of all of them.
fn totals_before(terms: impl Iterator<Item = i128>) -> Option<Vec<i128>> {
    let mut totals = Vec::with_capacity(terms.size_hint().0 + 1);
    let mut total = 0i128;
    totals.push(total);
    for term in terms {
        total = total.checked_add(term)?;
        totals.push(total);
    }
    Some(totals)
}

/// As in Spark, each frame is added up from its first row to its last. So a running total can go on
/// from any row's, and gives what it would have from the start.
async fn float_sums(values: &Float64Array, frames: &[Range<usize>]) -> Vec<f64> {
    let terms = values.iter().map(|term| term.unwrap_or(0.0)).collect_vec();
    let (mut sum, mut covered) = (0.0, 0..0);
    let (mut sums, mut pace) = (Vec::with_capacity(frames.len()), Pace::new());
    for frame in frames {
        if frame.start != covered.start || frame.end < covered.end {
            (sum, covered) = (0.0, frame.start..frame.start);
            pace.spend(frame.len()).await;
        }
        sum = terms[covered.end..frame.end].iter().fold(sum, |sum, term| sum + term);
        covered = frame.clone();
        sums.push(sum);
    }
    sums
}
