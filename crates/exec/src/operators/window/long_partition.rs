//! Runs a window over a partition that does not fit in memory, a stretch of its rows at a time.
//!
//! A row is finished once all that it reads is in the stretch, and rows are dropped once no
//! unfinished one reads them. What a frame reads of the partition's start is carried along as a
//! total or a value, and a total of the whole partition is taken in a pass of its own.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Float64Type};
use atoll_ir::WindowFunction::*;
use atoll_ir::{AggregateCall, AggregateFunction, Column, FrameBound, WindowCall};
use atoll_scalar::{for_each_row, schema_of};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::Accumulator;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::Windowing;
use super::frames::{Layout, Outside, Run, frame_of};
use super::functions::{LISTS, Picker, compute};
use crate::batches::{Batches, batch_of, pieces};
use crate::operators::aggregate::Aggregator;
use crate::pace::paced;
use crate::resources::work_on;
use crate::sizes::{bytes_of, require};
use crate::spill::Spilled;

struct Stretch {
    windowing: Arc<Windowing>,
    /// One for each call.
    carried: Vec<Carried>,
    unread: Batches,
    held: RecordBatch,
    /// How many of those are finished.
    finished: usize,
    outside: Outside,
}

enum Carried {
    Nothing,
    /// The aggregate of all rows before this one of the stretch.
    Total(Total, usize),
    /// The result of all rows from here on.
    Value(ScalarValue),
}

struct Total {
    aggregator: Aggregator,
    accumulator: Box<dyn Accumulator>,
    /// For a sum of floats, which is taken row by row as in `running`.
    float_sum: Option<Option<f64>>,
}

pub(super) async fn results(windowing: Arc<Windowing>, rows: Spilled) -> Result<Batches> {
    let read = || paced(rows.segments());
    let mut carried = Vec::new();
    for (result, call) in &windowing.window.calls {
        carried.push(match Total::of(result, call, &windowing.own)? {
            None => Carried::Nothing,
            Some(mut total) if frame_of(call).end == FrameBound::Unbounded => {
                let (mut batches, mut kept) = (read(), 0);
                while let Some(batch) = batches.try_next().await? {
                    let arguments = total.aggregator.arguments(&batch)?;
                    total.add(&arguments, 0..batch.num_rows())?;
                    if total.aggregator.keeps_rows() {
                        kept += bytes_of(&batch);
                        require(kept, LISTS)?;
                    }
                }
                let value = total.value()?.to_array()?;
                Carried::Value(ScalarValue::try_from_array(&total.aggregator.finish(value)?, 0)?)
            }
            Some(total) => Carried::Total(total, 0),
        });
    }
    let stretch = Stretch {
        carried,
        unread: read(),
        held: RecordBatch::new_empty(schema_of(&windowing.own)),
        finished: 0,
        outside: Outside { after: rows.rows(), ..Outside::default() },
        windowing: windowing.clone(),
    };
    let next = |mut stretch: Stretch| async move {
        let is_done = stretch.outside.after == 0;
        let batch = if is_done { None } else { Some(stretch.advance().await?) };
        Result::<_>::Ok(batch.map(|batch| (pieces(batch), stretch)))
    };
    Ok(stream::try_unfold(stretch, next).try_flatten().boxed())
}

impl Stretch {
    /// At least doubles the stretch, so that a row is looked at only a few times.
    async fn read(&mut self) -> Result<()> {
        let (mut batches, mut rows) = (vec![self.held.clone()], 0);
        while rows <= self.held.num_rows()
            && let Some(batch) = self.unread.try_next().await?
        {
            rows += batch.num_rows();
            batches.push(batch);
        }
        self.outside.after -= rows;
        let work = work_on(batches.iter().map(bytes_of).sum(), self.held.num_rows() + rows);
        require(2 * work, "one frame of a window")?;
        self.held = concat_batches(&self.held.schema(), &batches)?;
        Ok(())
    }

    /// Reads on, and gives the rows that are then finished.
    async fn advance(&mut self) -> Result<RecordBatch> {
        self.read().await?;
        let (windowing, batch) = (self.windowing.clone(), self.held.clone());
        let (calls, rows) = (&windowing.window.calls, batch.num_rows());
        let mut layout = Layout::new(&batch, &windowing.own, &windowing.window)?;
        (layout.wanted.start, layout.outside) = (self.finished, self.outside);

        let mut keep_from = rows - 1;
        if self.outside.after > 0 {
            let of_calls = calls.iter().zip(&self.carried);
            let reads: Vec<_> =
                of_calls.map(|((_, call), carried)| reads(call, carried, &layout)).try_collect()?;
            // What reaches the last row may reach further. So the last row is never finished.
            let done = |reads: &Vec<Run>| reads.iter().take_while(|run| run.end < rows).count();
            let count = reads.iter().map(done).min().unwrap_or(rows - 1 - self.finished);
            layout.wanted.end = self.finished + count;
            keep_from = reads.iter().map(|reads| reads[count].start).fold(keep_from, usize::min);
        }
        let wanted = layout.wanted.clone();
        if wanted.is_empty() {
            return Ok(RecordBatch::new_empty(schema_of(&windowing.columns)));
        }
        let mut arrays = batch.slice(wanted.start, wanted.len()).columns().to_vec();
        for ((result, call), carried) in calls.iter().zip(&mut self.carried) {
            arrays.push(carried.results(result, call, &layout).await?);
            if let Carried::Total(_, added) = carried {
                keep_from = keep_from.min(*added);
            }
        }

        for carried in &mut self.carried {
            if let Carried::Total(_, added) = carried {
                *added -= keep_from;
            }
        }
        self.held = batch.slice(keep_from, rows - keep_from);
        (self.finished, self.outside) = (wanted.end - keep_from, layout.outside_from(keep_from));
        batch_of(&schema_of(&windowing.columns), arrays, wanted.len())
    }
}

/// For each wanted row, the rows that its result is made of, and itself.
fn reads(call: &WindowCall, carried: &Carried, layout: &Layout) -> Result<Vec<Run>> {
    let others: Vec<Run> = match (carried, call.function) {
        (Carried::Total(..), _) => {
            layout.frames_of(call)?.into_iter().map(|frame| frame.end..frame.end).collect()
        }
        (Carried::Nothing, Aggregate(_)) => layout.frames_of(call)?,
        (Carried::Nothing, CumeDist) => {
            layout.rows().map(|(row, _, peers)| row..peers.end).collect()
        }
        (Carried::Nothing, Lag | Lead | FirstValue | LastValue | NthValue) => {
            let picker = Picker::new(call, layout)?;
            let passed_over = |range: &Run| match (picker.pick(range), picker.from_the_back) {
                (Some(row), true) => row..range.end,
                (None, true) => picker.nth(range, 0, false).unwrap_or(range.end)..range.end,
                (pick, false) => range.start..pick.map_or(range.end, |row| row + 1),
            };
            picker.ranges.iter().map(passed_over).collect()
        }
        _ => layout.wanted.clone().map(|row| row..row).collect(),
    };
    let with_itself = |(row, run): (usize, Run)| run.start.min(row)..run.end.max(row + 1);
    Ok(layout.wanted.clone().zip(others).map(with_itself).collect())
}

impl Carried {
    async fn results(
        &mut self,
        result: &Column,
        call: &WindowCall,
        layout: &Layout<'_>,
    ) -> Result<ArrayRef> {
        match self {
            Self::Value(value) => for_each_row(value.clone().into(), layout.wanted.len()),
            Self::Total(total, added) => {
                let arguments = total.aggregator.arguments(layout.batch)?;
                let (mut values, mut bytes) = (Vec::new(), 0);
                for frame in layout.frames_of(call)? {
                    total.add(&arguments, std::mem::replace(added, frame.end)..frame.end)?;
                    let value = total.value()?;
                    if total.aggregator.keeps_rows() {
                        bytes += value.size();
                        require(2 * bytes, LISTS)?;
                        tokio::task::consume_budget().await;
                    }
                    values.push(value);
                }
                total.aggregator.finish(ScalarValue::iter_to_array(values)?)
            }
            Self::Nothing => {
                let results = compute(result, call, layout).await?;
                if matches!(call.function, FirstValue | NthValue)
                    && frame_of(call).start == FrameBound::Unbounded
                    && let picker = Picker::new(call, layout)?
                    && let Some(row) = picker.ranges.last().and_then(|range| picker.pick(range))
                {
                    *self = Self::Value(ScalarValue::try_from_array(&picker.values, row)?);
                }
                Ok(results)
            }
        }
    }
}

impl Total {
    /// None unless the call is an aggregate whose frames start where the partition does.
    fn of(result: &Column, call: &WindowCall, columns: &[Column]) -> Result<Option<Self>> {
        let (Aggregate(function), FrameBound::Unbounded) = (call.function, &frame_of(call).start)
        else {
            return Ok(None);
        };
        let sums_floats =
            function == AggregateFunction::Sum && call.args[0].data_type() == DataType::Float64;
        let call = AggregateCall { function, args: call.args.clone() };
        let aggregator = Aggregator::new(result, &call, columns)?;
        let accumulator = aggregator.expr.create_accumulator()?;
        Ok(Some(Self { aggregator, accumulator, float_sum: sums_floats.then_some(None) }))
    }

    fn add(&mut self, arguments: &[ArrayRef], rows: Run) -> Result<()> {
        let arguments = arguments.iter().map(|all| all.slice(rows.start, rows.len())).collect_vec();
        match &mut self.float_sum {
            _ if rows.is_empty() => {}
            Some(sum) => {
                for term in arguments[0].as_primitive::<Float64Type>().iter().flatten() {
                    *sum.get_or_insert(0.0) += term;
                }
            }
            None => self.accumulator.update_batch(&arguments)?,
        }
        Ok(())
    }

    fn value(&mut self) -> Result<ScalarValue> {
        self.float_sum
            .map_or_else(|| self.accumulator.evaluate(), |sum| Ok(ScalarValue::Float64(sum)))
    }
}
