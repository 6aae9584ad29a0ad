//! The change of a stored window: recompute the rows that the change can reach.
//!
//! ```text
//! stored rows, in order:   … │ context │ reached │ first … last changed │ reached │ context │ …
//!                                      └─────── recomputed, and replaced ──────────┘
//! ```
//!
//! The stored rows hold the window's whole input, so no source is read. A changed row reaches those
//! that have it in their frame. They in turn need their own frames, the *context*, which is read
//! and not replaced. A running call, such as a total or a rank, reaches to the partition's end, and
//! goes on from the results that its context has stored (`resume`).
//!
//! All these bounds are values of the first sort key, so rows that tie in it stay together. Where a
//! call looks at the whole partition, or partitions are small, the bounds are left out.

mod reach;
mod resume;

use atoll_ir::{Column, JoinKind, Op, Rel, Scalar, SortKey, Window, same_values};

use self::reach::{Distance, Reach};
use super::recompute::Groups;
use crate::delta::Delta;
use crate::obstacle::Result;
use crate::versions::Versions;

pub(crate) fn can_narrow(window: &Window) -> bool {
    Reach::of(window).is_some()
}

/// Whether a change reaches all later rows of its partition.
pub(crate) fn runs_on(window: &Window) -> bool {
    Reach::of(window).is_some_and(|reach| reach.is_running)
}

pub(crate) fn whole_partitions(
    op: &Rel,
    window: &Window,
    input: &Versions,
    stored: &Rel,
) -> Result<Delta> {
    let change = input.delta.consolidated();
    let old = Groups::of(&change.rel(), &window.partition).rows_of(stored);
    let new = op.with_inputs(&[change.applied_to(&old)?.select(window.input.columns())]);
    Ok(Delta::replacing(&old, &new, &change.weight))
}

pub(crate) fn reached_rows(
    op: &Rel,
    window: &Window,
    input: &Versions,
    stored: &Rel,
) -> Result<Delta> {
    let Some(reach) = Reach::of(window) else { return whole_partitions(op, window, input, stored) };
    let change = input.delta.consolidated();
    let back =
        Direction { stored, partition: &window.partition, outwards: window.order[0].reversed() };
    let forth = Direction { outwards: window.order[0].clone(), ..back.clone() };

    // A row that looks forward is reached by a change after it.
    let start = back.widened(&back.outermost(&change.rel()), &reach.forward)?;
    let context_start = back.widened(&start, &reach.back)?;
    let mut slice = back.within(stored, &context_start);
    let mut end = None;
    if !reach.is_running {
        let last_reached = forth.widened(&forth.outermost(&change.rel()), &reach.back)?;
        slice = forth.within(&slice, &forth.widened(&last_reached, &reach.forward)?);
        end = Some(last_reached);
    }
    let from_start = back.within(&slice, &start);
    let old = end.as_ref().map_or(from_start.clone(), |end| forth.within(&from_start, end));
    let after_end = end.map(|end| forth.beyond(&from_start, &end));
    let context =
        Rel::union(stored.columns(), [back.beyond(&slice, &start)].into_iter().chain(after_end));

    let rows = change.applied_to(&old)?.select(window.input.columns());
    let new = resume::window_over(window, &rows, &context).select(op.columns());
    Ok(Delta::replacing(&old, &new, &change.weight))
}

/// Moves away from the changed rows, towards one end of each partition.
///
/// A *bound* is a relation with one row for each changed partition: its keys, and a value of the
/// first sort key.
#[derive(Clone)]
struct Direction<'w> {
    stored: &'w Rel,
    partition: &'w [Column],
    /// The first sort key, so that rows further out sort later.
    outwards: SortKey,
}

impl Direction<'_> {
    fn bound_columns(&self) -> Vec<Column> {
        [self.partition, std::slice::from_ref(&self.outwards.column)].concat()
    }

    fn outermost(&self, rows: &Rel) -> Rel {
        rows.select(&self.bound_columns()).top_k(
            self.partition,
            &[self.outwards.reversed()],
            0,
            Some(1),
        )
    }

    fn widened(&self, bound: &Rel, by: &Distance) -> Result<Rel> {
        let (columns, key) = (self.bound_columns(), &self.outwards.column);
        let mut candidates = vec![bound.clone()];
        if by.rows > 0 {
            let nearest = self.beyond(&self.stored.select(&columns), bound);
            candidates.push(nearest.top_k(
                self.partition,
                std::slice::from_ref(&self.outwards),
                0,
                Some(by.rows),
            ));
        }
        for offset in &by.offsets {
            let sign = if self.outwards.descending { "-" } else { "+" };
            let moved = atoll_scalar::apply(sign, vec![key.scalar(), offset.clone()])?;
            let moved = (key.fresh_copy(), moved.cast(key.data_type()));
            candidates.push(
                bound.project(atoll_ir::passed(self.partition).chain([moved])).rename(&columns),
            );
        }
        Ok(if candidates.len() == 1 {
            bound.clone()
        } else {
            self.outermost(&Rel::union(&columns, candidates))
        })
    }

    /// The rows that lie further out than their partition's bound.
    fn beyond(&self, rows: &Rel, bound: &Rel) -> Rel {
        self.compared(rows, bound, |key, bound| sorts_before(&self.outwards, bound, key, Op::Lt))
    }

    /// The other rows of the partitions that have a bound.
    fn within(&self, rows: &Rel, bound: &Rel) -> Rel {
        self.compared(rows, bound, |key, bound| sorts_before(&self.outwards, key, bound, Op::LtEq))
    }

    fn compared(&self, rows: &Rel, bound: &Rel, test: impl Fn(Scalar, Scalar) -> Scalar) -> Rel {
        let bound = bound.fresh_copy();
        let (keys, value) = bound.columns().split_at(self.partition.len());
        let test = test(self.outwards.column.scalar(), value[0].scalar());
        rows.join(
            JoinKind::Semi,
            &bound,
            same_values(self.partition, keys).into_iter().chain([test]),
        )
    }
}

/// `a < b` or `a <= b` in the order of `key`, with NULL where that puts it.
fn sorts_before(key: &SortKey, a: Scalar, b: Scalar, op: Op) -> Scalar {
    let (low, high) = if key.descending { (b.clone(), a.clone()) } else { (a.clone(), b.clone()) };
    let (outer, inner) = if key.nulls_first { (a, b) } else { (b, a) };
    let by_null = Scalar::all(
        [outer.is_null()].into_iter().chain((op == Op::Lt).then(|| inner.is_not_null())),
    );
    Scalar::either([low.compare(op, high), by_null])
}
