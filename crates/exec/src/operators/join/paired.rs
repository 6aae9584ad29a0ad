//! Joins by pairing each row that passes with its [candidates](super::candidates) among the held
//! rows, a bounded number of pairs at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{concat_batches, filter, take};
use arrow::datatypes::{FieldRef, SchemaRef, UInt32Type};
use atoll_ir::{Column, JoinKind, Scalar};
use atoll_scalar::{compile, schema_of};
use datafusion_common::Result;
use datafusion_physical_expr::PhysicalExpr;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::Sides;
use super::candidates::{Candidates, Span};
use super::conditions::Conditions;
use crate::batches::{Batches, batch_of, evaluate};
use crate::columns::among;
use crate::sizes::{BATCH_ROWS, most_copies};
use crate::streams::BatchStreams;

const HELD: usize = 0;
const PASSING: usize = 1;

/// Some rows of a batch of either side. A side that has none is NULL.
type Rows<'r> = [Option<(&'r RecordBatch, &'r UInt32Array)>; 2];

/// Columns of both sides, and how to gather them.
struct Shape {
    schema: SchemaRef,
    /// The side and the place of each. None for the mark.
    places: Vec<Option<(usize, usize)>>,
}

/// Which rows of one side are yielded by themselves.
#[derive(Clone, Copy, PartialEq)]
enum Alone {
    None,
    Matched,
    Unmatched,
    All,
}

struct Join {
    held: RecordBatch,
    candidates: Candidates,
    condition: Option<Arc<dyn PhysicalExpr>>,
    tested: Shape,
    result: Shape,
    yields_pairs: bool,
    alone: [Alone; 2],
    /// How many pairs a batch may have, as far as the held rows go.
    most_pairs: usize,
    /// Of each held row.
    is_matched: Vec<AtomicBool>,
    streams_left: AtomicUsize,
}

pub(super) fn join(sides: Sides, on: &Conditions, needed: &[Column]) -> Result<BatchStreams> {
    let Sides { kind, held, mut passing, holds_left } = sides;
    if passing.is_empty() {
        passing.streams.push(stream::empty().boxed());
    }
    let columns = [&held.columns[..], &passing.columns];
    let tested = among(&columns.concat(), &[], &on.all);
    let batch = concat_batches(&schema_of(&held.columns), &held.batches)?;
    let [of_left, of_right] = match kind {
        JoinKind::Inner => [Alone::None, Alone::None],
        JoinKind::Left | JoinKind::Anti => [Alone::Unmatched, Alone::None],
        JoinKind::Full => [Alone::Unmatched, Alone::Unmatched],
        JoinKind::Semi => [Alone::Matched, Alone::None],
        JoinKind::Mark(_) => [Alone::All, Alone::None],
    };
    let condition = (!on.all.is_empty()).then(|| compile(&Scalar::all(on.all.clone()), &tested));
    let join = Arc::new(Join {
        candidates: Candidates::new(&batch, &held.columns, &passing.columns, on)?,
        condition: condition.transpose()?,
        tested: Shape::new(&tested, columns),
        result: Shape::new(needed, columns),
        yields_pairs: matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full),
        alone: if holds_left { [of_left, of_right] } else { [of_right, of_left] },
        most_pairs: most_copies(batch.columns()),
        is_matched: (0..batch.num_rows()).map(|_| AtomicBool::new(false)).collect(),
        streams_left: passing.streams.len().into(),
        held: batch,
    });
    Ok(BatchStreams::adopt(needed, passing.streams.into_iter().map(|rows| join.clone().run(rows))))
}

impl Join {
    fn run(self: Arc<Self>, batches: Batches) -> Batches {
        let join = self.clone();
        let of_batch = move |batch: Result<RecordBatch>| Probe::new(join.clone(), batch?);
        // The last stream to end knows which of the held rows have a match.
        let at_the_end = async move {
            let is_last = self.streams_left.fetch_sub(1, Ordering::AcqRel) == 1;
            let rows =
                self.held.num_rows() * usize::from(is_last && self.alone[HELD] != Alone::None);
            stream::iter((0..rows).step_by(BATCH_ROWS)).map(move |start| {
                let is_matched = |row: usize| (row, self.is_matched[row].load(Ordering::Relaxed));
                self.alone(HELD, &self.held, (start..rows.min(start + BATCH_ROWS)).map(is_matched))
            })
        };
        let pairs = batches.map(of_batch).map_ok(stream::iter).try_flatten();
        pairs.chain(stream::once(at_the_end).flatten()).boxed()
    }

    /// Whether a passing row is done with at its first match. Then the rows take turns, with few
    /// candidates at first.
    fn needs_one_match(&self) -> bool {
        !self.yields_pairs && self.alone[HELD] == Alone::None
    }

    /// Those of these rows of one side, each with whether it has a match, that are yielded alone.
    fn alone(
        &self,
        side: usize,
        batch: &RecordBatch,
        rows: impl Iterator<Item = (usize, bool)>,
    ) -> Result<RecordBatch> {
        let is_yielded = |(_, is_matched): &(usize, bool)| match self.alone[side] {
            Alone::None => false,
            Alone::Matched => *is_matched,
            Alone::Unmatched => !is_matched,
            Alone::All => true,
        };
        let (rows, marks): (Vec<_>, Vec<_>) =
            rows.filter(is_yielded).map(|(row, is_matched)| (row as u32, is_matched)).unzip();
        let (rows, mut both) = (UInt32Array::from(rows), [None; 2]);
        both[side] = Some((batch, &rows));
        self.result.of(both, rows.len(), &marks)
    }
}

/// Yields what one batch of the passing side gives. Some of its batches are empty.
struct Probe {
    join: Arc<Join>,
    batch: RecordBatch,
    /// The rows that have candidates left, each with how many to take at its next turn.
    open: VecDeque<(u32, Span, usize)>,
    /// None once the rows that go alone have gone.
    is_matched: Option<Vec<bool>>,
    most_pairs: usize,
}

impl Probe {
    fn new(join: Arc<Join>, batch: RecordBatch) -> Result<Self> {
        let spans = (0..).zip(join.candidates.of(&batch)?);
        let turn = if join.needs_one_match() { 1 } else { usize::MAX };
        let open = spans.filter(|(_, span)| !span.places.is_empty());
        Ok(Self {
            open: open.map(|(row, span)| (row, span, turn)).collect(),
            is_matched: Some(vec![false; batch.num_rows()]),
            most_pairs: join.most_pairs.min(most_copies(batch.columns())),
            join,
            batch,
        })
    }

    fn next_pairs(&mut self, is_matched: &[bool]) -> [UInt32Array; 2] {
        let (mut held, mut passing) = (Vec::new(), Vec::new());
        while held.len() < self.most_pairs
            && let Some((row, mut span, turn)) = self.open.pop_front()
        {
            if self.join.needs_one_match() && is_matched[row as usize] {
                continue;
            }
            self.join.candidates.take(&mut span, turn.min(self.most_pairs - held.len()), &mut held);
            passing.resize(held.len(), row);
            match turn {
                _ if span.places.is_empty() => {}
                usize::MAX => self.open.push_front((row, span, turn)),
                _ => self.open.push_back((row, span, BATCH_ROWS.min(2 * turn))),
            }
        }
        [held.into(), passing.into()]
    }

    fn test(&self, mut pairs: [UInt32Array; 2], is_matched: &mut [bool]) -> Result<RecordBatch> {
        let join = &self.join;
        let of = |shape: &Shape, [held, passing]: &[UInt32Array; 2]| {
            shape.of([Some((&join.held, held)), Some((&self.batch, passing))], held.len(), &[])
        };
        if let Some(condition) = &join.condition {
            let verdict = evaluate(condition, &of(&join.tested, &pairs)?)?;
            for rows in &mut pairs {
                *rows = filter(rows, verdict.as_boolean())?.as_primitive::<UInt32Type>().clone();
            }
        }
        pairs[PASSING].values().iter().for_each(|&row| is_matched[row as usize] = true);
        if join.alone[HELD] != Alone::None {
            for &row in pairs[HELD].values() {
                join.is_matched[row as usize].store(true, Ordering::Relaxed);
            }
        }
        match join.yields_pairs {
            true => of(&join.result, &pairs),
            false => Ok(RecordBatch::new_empty(join.result.schema.clone())),
        }
    }
}

impl Iterator for Probe {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut is_matched = self.is_matched.take()?;
        if self.open.is_empty() {
            return Some(self.join.alone(PASSING, &self.batch, is_matched.into_iter().enumerate()));
        }
        let pairs = self.next_pairs(&is_matched);
        let batch = self.test(pairs, &mut is_matched);
        self.is_matched = Some(is_matched);
        Some(batch)
    }
}

impl Shape {
    fn new(columns: &[Column], sides: [&[Column]; 2]) -> Self {
        let place = |column: &Column| {
            let within = |side: usize| Some((side, sides[side].iter().position(|c| c == column)?));
            within(HELD).or_else(|| within(PASSING))
        };
        Self { schema: schema_of(columns), places: columns.iter().map(place).collect() }
    }

    fn of(&self, rows: Rows, count: usize, marks: &[bool]) -> Result<RecordBatch> {
        let array = |(place, field): (&Option<(usize, usize)>, &FieldRef)| match place
            .map(|(side, at)| (rows[side], at))
        {
            None => Ok(Arc::new(BooleanArray::from(marks.to_vec())) as ArrayRef),
            Some((None, _)) => Ok(new_null_array(field.data_type(), count)),
            Some((Some((batch, rows)), at)) => take(batch.column(at), rows, None),
        };
        let arrays = self.places.iter().zip(self.schema.fields()).map(array).try_collect()?;
        batch_of(&self.schema, arrays, count)
    }
}
