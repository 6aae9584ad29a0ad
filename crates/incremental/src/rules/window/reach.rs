//! How far from a row the calls of a window look.

use atoll_ir::AggregateFunction::{BitAnd, BitOr, Count, Max, Min, Sum};
use atoll_ir::WindowFunction::*;
use atoll_ir::{Frame, FrameBound, Scalar, Window, WindowCall};
use datafusion_common::ScalarValue;

#[derive(Default)]
pub(super) struct Reach {
    pub(super) back: Distance,
    pub(super) forward: Distance,
    /// Whether a call depends on all earlier rows, through its result for the last of them.
    pub(super) is_running: bool,
}

/// The furthest of a number of rows and some differences in the sort key.
#[derive(Default)]
pub(super) struct Distance {
    pub(super) rows: u64,
    pub(super) offsets: Vec<Scalar>,
}

impl Reach {
    /// None if a change anywhere in a partition may change all of it.
    pub(super) fn of(window: &Window) -> Option<Self> {
        let key = &window.order.first()?.column;
        if key.data_type().is_nested()
            || key.data_type().is_null()
            || window.partition.contains(key)
        {
            return None;
        }
        let mut reach = Self::default();
        for (_, call) in &window.calls {
            match (call.function, &call.frame) {
                _ if is_running(call) => {
                    reach.is_running = true;
                    reach.back.rows = reach.back.rows.max(1);
                }
                (Lag, _) if !call.ignore_nulls => reach.back.add_rows(call.args.get(1)?)?,
                (Lead, _) if !call.ignore_nulls => reach.forward.add_rows(call.args.get(1)?)?,
                (_, Some(frame)) => [&frame.start, &frame.end]
                    .into_iter()
                    .try_for_each(|bound| reach.add(bound, frame))?,
                _ => return None,
            }
        }
        // A float's offset would be rounded, and that of months is not undone by its opposite.
        let mut offsets =
            reach.back.offsets.iter().chain(&reach.forward.offsets).map(Scalar::data_type);
        let is_inexact = offsets.any(|offset| {
            offset.is_floating() || matches!(offset, arrow::datatypes::DataType::Interval(_))
        });
        (!is_inexact).then_some(reach)
    }

    fn add(&mut self, bound: &FrameBound, frame: &Frame) -> Option<()> {
        let (distance, offset) = match bound {
            FrameBound::Unbounded => return None,
            FrameBound::CurrentRow => return Some(()),
            FrameBound::Preceding(offset) => (&mut self.back, offset),
            FrameBound::Following(offset) => (&mut self.forward, offset),
        };
        if frame.by_rows {
            return distance.add_rows(offset);
        }
        distance.offsets.push(offset.clone());
        Some(())
    }
}

impl Distance {
    fn add_rows(&mut self, rows: &Scalar) -> Option<()> {
        let ScalarValue::Int64(Some(rows)) = rows.as_literal()? else { return None };
        self.rows = self.rows.max(u64::try_from(*rows).ok()?);
        Some(())
    }
}

pub(super) fn is_running(call: &WindowCall) -> bool {
    let is_up_to_here = matches!(
        call.frame,
        Some(Frame { start: FrameBound::Unbounded, end: FrameBound::CurrentRow, .. })
    );
    match call.function {
        RowNumber | Rank | DenseRank => true,
        Aggregate(Count) => is_up_to_here && call.args.len() < 2,
        Aggregate(Sum | Min | Max | BitAnd | BitOr) | FirstValue | LastValue => is_up_to_here,
        _ => false,
    }
}
