//! The window functions, over sorted rows that are in memory.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int32Array, RecordBatch, UInt32Array};
use arrow::compute::take;
use atoll_ir::WindowFunction::*;
use atoll_ir::{AggregateCall, Column, Scalar, WindowCall};
use atoll_scalar::compile;
use datafusion_common::{Result, ScalarValue, internal_err};
use itertools::Itertools;

use super::frames::{Layout, Outside, Run};
use super::running::over_frames;
use crate::batches::evaluate;
use crate::operators::aggregate::Aggregator;
use crate::pace::Pace;
use crate::sizes::require;

/// Taking an accumulator's value costs about as much as adding so many rows to it.
const STEPS_OF_A_VALUE: usize = 64;

pub(super) const LISTS: &str = "the result of an aggregate over a window";

/// A value for each wanted row.
pub(super) async fn compute(
    result: &Column,
    call: &WindowCall,
    layout: &Layout<'_>,
) -> Result<ArrayRef> {
    match call.function {
        Aggregate(function) => {
            let frames = layout.frames_of(call)?;
            let values = first_argument(call, layout)?;
            if call.args.len() < 2
                && let Some(totals) =
                    over_frames(function, &values, result.data_type(), &frames).await
            {
                return Ok(totals);
            }
            let call = AggregateCall { function, args: call.args.clone() };
            aggregate(&Aggregator::new(result, &call, layout.columns)?, layout.batch, &frames).await
        }
        Lag | Lead | FirstValue | LastValue | NthValue => {
            let picker = Picker::new(call, layout)?;
            let picks = picker.ranges.iter().map(|range| picker.pick(range).map(|row| row as u32));
            Ok(take(&picker.values, &picks.collect::<UInt32Array>(), None)?)
        }
        _ => of_position(call, layout),
    }
}

pub(super) fn first_argument(call: &WindowCall, layout: &Layout) -> Result<ArrayRef> {
    let first = call.args.first().cloned().unwrap_or(Scalar::boolean(true));
    evaluate(&compile(&first, layout.columns)?, layout.batch)
}

fn literal(call: &WindowCall, at: usize) -> usize {
    match call.args.get(at) {
        Some(Scalar::Literal(ScalarValue::Int64(Some(count)))) => {
            usize::try_from(*count).unwrap_or(0)
        }
        _ => 0,
    }
}

/// The functions that only say where a row lies in its partition.
fn of_position(call: &WindowCall, layout: &Layout) -> Result<ArrayRef> {
    let integers = |value: &dyn Fn(usize, &Run, &Run) -> usize| -> Result<ArrayRef> {
        Ok(Arc::new(Int32Array::from_iter_values(
            layout.rows().map(|(row, part, peers)| value(row, part, peers) as i32),
        )))
    };
    let fractions = |value: &dyn Fn(&Run, &Run) -> (usize, usize)| -> Result<ArrayRef> {
        let each = layout.rows().map(|(_, part, peers)| value(part, peers));
        Ok(Arc::new(Float64Array::from_iter_values(
            each.map(|(above, below)| above as f64 / below.max(1) as f64),
        )))
    };
    let Outside { before, after, before_first_peers, peers_before } = layout.outside;
    let place = |row: usize, part: &Run| before + row - part.start;
    let length = |part: &Run| before + part.len() + after;
    let ahead = |part: &Run, peers: &Run| {
        if peers.start == 0 { before_first_peers } else { place(peers.start, part) }
    };
    match call.function {
        RowNumber => integers(&|row, part, _| place(row, part) + 1),
        Rank => integers(&|_, part, peers| ahead(part, peers) + 1),
        DenseRank => integers(&|_, part, peers| {
            peers_before + layout.peers_before(peers.start) - layout.peers_before(part.start) + 1
        }),
        PercentRank => fractions(&|part, peers| (ahead(part, peers), length(part) - 1)),
        CumeDist => fractions(&|part, peers| (place(peers.end, part), length(part))),
        Ntile => integers(&|row, part, _| bucket(place(row, part), length(part), literal(call, 0))),
        other => internal_err!("{other:?} is not a position"),
    }
}

/// The functions that take the n-th row, from the front or from the back, of a range of rows.
pub(super) struct Picker {
    pub(super) values: ArrayRef,
    /// One for each wanted row.
    pub(super) ranges: Vec<Run>,
    pub(super) from_the_back: bool,
    /// The rows that count, unless all do.
    counted: Option<Vec<usize>>,
    skip: usize,
}

impl Picker {
    pub(super) fn new(call: &WindowCall, layout: &Layout) -> Result<Self> {
        let values = first_argument(call, layout)?;
        let nulls = values.logical_nulls().filter(|_| call.ignore_nulls);
        let ranges = match call.function {
            Lag => layout.rows().map(|(row, part, _)| part.start..row).collect(),
            Lead => layout.rows().map(|(row, part, _)| row + 1..part.end).collect(),
            _ => layout.frames_of(call)?,
        };
        Ok(Self {
            values,
            ranges,
            from_the_back: matches!(call.function, Lag | LastValue),
            counted: nulls.map(|nulls| nulls.valid_indices().collect()),
            skip: literal(call, 1).saturating_sub(1),
        })
    }

    pub(super) fn pick(&self, range: &Run) -> Option<usize> {
        self.nth(range, self.skip, self.from_the_back)
    }

    pub(super) fn nth(&self, range: &Run, skip: usize, from_the_back: bool) -> Option<usize> {
        let mut places = self.counted.as_ref().map_or(range.clone(), |counted| {
            let place = |edge: usize| counted.partition_point(|&row| row < edge);
            place(range.start)..place(range.end)
        });
        let at = if from_the_back { places.nth_back(skip) } else { places.nth(skip) }?;
        Some(self.counted.as_ref().map_or(at, |counted| counted[at]))
    }
}

/// The first buckets get one row more, where the rows do not divide evenly.
fn bucket(row: usize, rows: usize, buckets: usize) -> usize {
    let (size, larger) = (rows / buckets.max(1), rows % buckets.max(1));
    match row.checked_sub(larger * (size + 1)) {
        None => row / (size + 1) + 1,
        Some(later) => larger + later / size.max(1) + 1,
    }
}

async fn aggregate(
    aggregator: &Aggregator,
    batch: &RecordBatch,
    frames: &[Run],
) -> Result<ArrayRef> {
    let (args, mut pace, mut bytes) = (aggregator.arguments(batch)?, Pace::new(), 0);
    let (mut values, mut places) = (Vec::new(), Vec::with_capacity(frames.len()));
    let (mut accumulator, mut covered) = (aggregator.expr.create_accumulator()?, 0..0);
    for frame in frames {
        if values.is_empty() || *frame != covered {
            if frame.start != covered.start || frame.end < covered.end {
                (accumulator, covered) =
                    (aggregator.expr.create_accumulator()?, frame.start..frame.start);
            }
            pace.spend(STEPS_OF_A_VALUE + frame.end - covered.end).await;
            if frame.end > covered.end {
                accumulator.update_batch(
                    &args
                        .iter()
                        .map(|arg| arg.slice(covered.end, frame.end - covered.end))
                        .collect_vec(),
                )?;
            }
            let value = accumulator.evaluate()?;
            if aggregator.keeps_rows() {
                bytes += value.size();
                require(2 * bytes, LISTS)?;
                pace.spend(frame.len()).await;
            }
            values.push(value);
            covered = frame.clone();
        }
        places.push(values.len() as u32 - 1);
    }
    let values = aggregator.finish(ScalarValue::iter_to_array(values)?)?;
    require(values.get_array_memory_size() / values.len() * places.len(), LISTS)?;
    Ok(take(&values, &UInt32Array::from(places), None)?)
}
