//! Where the partitions, the peers and the frames of a window lie among sorted rows.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch, make_comparator};
use arrow::compute::{SortOptions, partition};
use arrow::datatypes::DataType;
use atoll_ir::{Column, Frame, FrameBound, Scalar, SortKey, Window, WindowCall};
use atoll_scalar::{apply, common_type, comparable, compile};
use datafusion_common::{DataFusionError, Result, ScalarValue};
use itertools::Itertools;

use crate::batches::evaluate;

/// Consecutive rows: a partition, a row's peers, or a frame.
pub(crate) type Run = Range<usize>;

/// The rest of a partition of which only a stretch is in memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outside {
    /// Numbers of rows.
    pub(crate) before: usize,
    pub(crate) after: usize,
    pub(crate) before_first_peers: usize,
    /// The runs of peers before that of the first row.
    pub(crate) peers_before: usize,
}

pub(crate) struct Layout<'b> {
    pub(crate) batch: &'b RecordBatch,
    pub(crate) columns: &'b [Column],
    /// The rows whose results are asked for.
    pub(crate) wanted: Run,
    pub(crate) outside: Outside,
    order: &'b [SortKey],
    partitions: Vec<Range<usize>>,
    /// The runs of rows that tie in the window's order. None crosses a partition.
    peers: Vec<Range<usize>>,
}

/// The runs of equal rows.
pub(crate) fn runs(keys: &[ArrayRef], rows: usize) -> Result<Vec<Range<usize>>> {
    let keys = keys.iter().filter(|key| !key.data_type().is_null()).cloned().collect_vec();
    Ok(if keys.is_empty() {
        std::iter::once(0..rows).collect()
    } else {
        partition(&keys)?.ranges()
    })
}

pub(crate) fn frame_of(call: &WindowCall) -> &Frame {
    call.frame.as_ref().unwrap_or(&Frame::WHOLE_PARTITION)
}

impl<'b> Layout<'b> {
    pub(crate) fn new(
        batch: &'b RecordBatch,
        columns: &'b [Column],
        window: &'b Window,
    ) -> Result<Self> {
        let runs_of = |is_key: &dyn Fn(&Column) -> bool| {
            runs(
                &columns.iter().positions(is_key).map(|at| batch.column(at).clone()).collect_vec(),
                batch.num_rows(),
            )
        };
        let partitions = runs_of(&|column| window.partition.contains(column))?;
        let peers = runs_of(&|column| {
            window.partition.contains(column)
                || window.order.iter().any(|key| key.column == *column)
        })?;
        let (wanted, outside) = (0..batch.num_rows(), Outside::default());
        Ok(Self { batch, columns, wanted, outside, order: &window.order, partitions, peers })
    }

    /// Each wanted row, with its partition and its peers.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (usize, &Range<usize>, &Range<usize>)> {
        fn spread(runs: &[Range<usize>]) -> impl Iterator<Item = &Range<usize>> {
            runs.iter().flat_map(|run| std::iter::repeat_n(run, run.len()))
        }
        spread(&self.partitions)
            .zip(spread(&self.peers))
            .enumerate()
            .take(self.wanted.end)
            .skip(self.wanted.start)
            .map(|(row, (part, peers))| (row, part, peers))
    }

    pub(crate) fn peers_before(&self, row: usize) -> usize {
        self.peers.partition_point(|peers| peers.start < row)
    }

    /// What would lie outside if the batch, which holds one partition, began at this row.
    pub(crate) fn outside_from(&self, row: usize) -> Outside {
        let (outside, run) = (self.outside, self.peers_before(row + 1) - 1);
        Outside {
            before: outside.before + row,
            before_first_peers: match run {
                0 => outside.before_first_peers,
                _ => outside.before + self.peers[run].start,
            },
            peers_before: outside.peers_before + run,
            ..outside
        }
    }

    pub(crate) fn frames_of(&self, call: &WindowCall) -> Result<Vec<Run>> {
        let frame = frame_of(call);
        let (starts, ends) = (
            self.edges(&frame.start, frame.by_rows, false)?,
            self.edges(&frame.end, frame.by_rows, true)?,
        );
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }

    /// For each row, the first row of its frame or, if `is_end`, the first after it.
    fn edges(&self, bound: &FrameBound, by_rows: bool, is_end: bool) -> Result<Vec<usize>> {
        let side = |range: &Range<usize>| if is_end { range.end } else { range.start };
        let (offset, follows) = match bound {
            FrameBound::Unbounded => {
                return Ok(self.rows().map(|(_, part, _)| side(part)).collect());
            }
            FrameBound::CurrentRow if by_rows => {
                return Ok(self.rows().map(|(row, ..)| row + usize::from(is_end)).collect());
            }
            FrameBound::CurrentRow => {
                return Ok(self.rows().map(|(_, _, peers)| side(peers)).collect());
            }
            FrameBound::Preceding(offset) => (offset, false),
            FrameBound::Following(offset) => (offset, true),
        };
        if let (true, Scalar::Literal(ScalarValue::Int64(Some(offset)))) = (by_rows, offset) {
            let offset = if follows { *offset } else { -offset } as isize;
            let edge = |row: usize| (row + usize::from(is_end)).saturating_add_signed(offset);
            return Ok(self
                .rows()
                .map(|(row, part, _)| edge(row).clamp(part.start, part.end))
                .collect());
        }
        let key = &self.order[0];
        let [keys, limits] = self.shifted(key, offset, follows != key.descending)?;
        let compare = make_comparator(
            &keys,
            &limits,
            SortOptions { descending: key.descending, nulls_first: key.nulls_first },
        )?;
        // Edges only move forward within a partition.
        let mut edge = 0;
        let edges = self.rows().map(|(row, part, _)| {
            edge = edge.max(part.start);
            while edge < part.end
                && (compare(edge, row).is_lt() || (is_end && compare(edge, row).is_eq()))
            {
                edge += 1;
            }
            edge
        });
        Ok(edges.collect())
    }

    /// The sort key, and the key moved by the offset, in one type that is wide enough for both.
    fn shifted(&self, key: &SortKey, offset: &Scalar, adds: bool) -> Result<[ArrayRef; 2]> {
        let typing = |error: atoll_ir::SqlError| DataFusionError::Execution(error.message);
        let value = key.column.scalar();
        let value = if value.data_type().is_integer() {
            value.cast(&DataType::Decimal128(20, 0))
        } else {
            value
        };
        let moved = apply(if adds { "+" } else { "-" }, vec![value.clone(), offset.clone()])
            .map_err(typing)?;
        let common = common_type(&[value.data_type(), moved.data_type()]).map_err(typing)?;
        let [value, moved] = [value, moved].map(|side| {
            evaluate(&compile(&comparable(side.cast(&common)), self.columns)?, self.batch)
        });
        Ok([value?, moved?])
    }
}
