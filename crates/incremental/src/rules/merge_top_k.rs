//! The change of a stored top-k: merge the change into the stored rows, and refill the partitions
//! that run short.
//!
//! ```text
//! TopK 3 by cust         old = the stored rows of the customers in the change of orders
//!   Scan orders     ⇒    new = TopK 3 by cust over (old + the change), where that leaves 3 rows,
//!                              and elsewhere TopK 3 by cust over orders after
//!                        Δ   = new − old
//! ```
//!
//! What is stored of a partition is always its first rows: all of them, or at least k. So the
//! stored rows and the change together show every row up to the last stored one, the *edge*. If k
//! of those remain, they are the new first rows. Beyond the edge nothing is known, unless fewer
//! than k were stored, which means that there is no more.
//!
//! The same holds for a bound on `rank()`, with the rows that tie counting together, and for one on
//! `dense_rank()`, with those counting as one.

use arrow::datatypes::DataType::Int64;
use atoll_ir::AggregateFunction::Sum;
use atoll_ir::{Column, Frame, Op, Rel, Scalar, SortKey, TopK, Window, WindowFunction, passed};
use itertools::Itertools;

use super::recompute::Groups;
use crate::delta::{Delta, weighted};
use crate::obstacle::Result;
use crate::versions::Versions;

pub(crate) fn delta(
    op: &Rel,
    top: &TopK,
    needed: u64,
    input: &Versions,
    stored: &Rel,
) -> Result<Delta> {
    let (columns, partition, change) = (op.columns(), &top.partition, input.delta.consolidated());
    let weight = &change.weight;
    let old = Groups::of(&change.rel(), partition).rows_of(stored).select(columns);
    let first_of = |rows: Rel| op.with_inputs(&[rows.select(columns)]);
    if !change.removes() && top.limit == Some(needed) {
        let new =
            first_of(Rel::union(columns, [old.clone(), change.rel().repeat(weight.scalar())?]));
        return Ok(Delta::replacing(&old, &new, weight));
    }

    let tally = Tally::of(&old, &change, columns);
    let Merged { known, short } = tally.merged(partition, &top.order, needed);
    let merged = first_of(known.repeat(tally.copies.scalar())?);
    let new = Rel::union(columns, [merged, short.recompute(op, &input.after)]);
    Ok(Delta::replacing(&old, &new, weight))
}

/// The change of `op`, a filter on the column `rank` of `window`.
pub(crate) fn delta_of_ranks(
    op: &Rel,
    window: &Window,
    needed: u64,
    input: &Versions,
    stored: &Rel,
) -> Result<Delta> {
    let (columns, change) = (window.input.columns(), input.delta.consolidated());
    let Window { partition, order, calls, .. } = window;
    let old = Groups::of(&change.rel(), partition).rows_of(stored);
    let first_of = |rows: &Rel| {
        op.with_inputs(&[rows.select(columns).window(partition, order, calls.clone())])
    };

    let peers =
        partition.iter().chain(order.iter().map(|key| &key.column)).unique().cloned().collect_vec();
    let mut tally = Tally::of(&old.select(columns), &change, &peers);
    let is_bounded =
        |column: &Column| op.scalars().iter().any(|bound| bound.columns().contains(column));
    if calls
        .iter()
        .any(|(column, call)| call.function == WindowFunction::DenseRank && is_bounded(column))
    {
        tally = tally.counting_each_once(&peers);
    }
    let Merged { known, short } = tally.merged(partition, order, needed);
    let merged = Groups::of(&known, &peers).rows_of(&change.applied_to(&old)?);
    let new = Rel::union(op.columns(), [first_of(&merged), first_of(&short.rows_of(&input.after))]);
    Ok(Delta::replacing(&old, &new, &change.weight))
}

/// The stored rows and the change, with each value of some columns once.
struct Tally {
    rel: Rel,
    /// How many rows have the value now, and how many were stored.
    copies: Column,
    copies_stored: Column,
}

struct Merged {
    /// The tally up to the edge, of the partitions in which that is enough.
    known: Rel,
    /// The others, which must be read again.
    short: Groups,
}

impl Tally {
    fn of(old: &Rel, change: &Delta, by: &[Column]) -> Self {
        let [was_stored, copies, copies_stored] =
            ["was_stored", "copies", "copies_stored"].map(|name| Column::new(name, Int64));
        let weight = &change.weight;
        let tagged = [old.columns(), &[weight.clone(), was_stored.clone()]].concat();
        let both = [
            weighted(&weighted(old, weight, 1), &was_stored, 1),
            weighted(&change.rel(), &was_stored, 0),
        ];
        let sums = [(&copies, weight), (&copies_stored, &was_stored)]
            .map(|(sum, of)| (sum.clone(), Sum.of([of.scalar()])));
        Self { rel: Rel::union(&tagged, both).aggregate(by, sums.into()), copies, copies_stored }
    }

    fn counting_each_once(&self, by: &[Column]) -> Self {
        let [copies, copies_stored] = [&self.copies, &self.copies_stored].map(|count| {
            let any = count.scalar().compare(Op::Gt, Scalar::bigint(0));
            (count.fresh_copy(), any.choose(Scalar::bigint(1), Scalar::bigint(0)))
        });
        let rel = self.rel.project(passed(by).chain([copies.clone(), copies_stored.clone()]));
        Self { rel, copies: copies.0, copies_stored: copies_stored.0 }
    }

    fn merged(&self, partition: &[Column], order: &[SortKey], needed: u64) -> Merged {
        let [stored_from_here, all_stored, all_known] =
            ["stored_from_here", "all_stored", "all_known"].map(|name| Column::new(name, Int64));
        let stored_in = |result: &Column, frame| {
            (
                result.clone(),
                WindowFunction::Aggregate(Sum).of([self.copies_stored.scalar()], Some(frame)),
            )
        };
        let backwards: Vec<_> = order.iter().map(SortKey::reversed).collect();
        let counts = vec![
            stored_in(&stored_from_here, Frame::UP_TO_THIS_ROW),
            stored_in(&all_stored, Frame::WHOLE_PARTITION),
        ];
        let [zero, k] = [0, i64::try_from(needed).unwrap_or(i64::MAX)].map(Scalar::bigint);
        let complete = all_stored.scalar().compare(Op::Lt, k.clone());
        let within_edge = stored_from_here.scalar().compare(Op::Gt, zero);
        let known = self
            .rel
            .window(partition, &backwards, counts)
            .filter([Scalar::either([complete.clone(), within_edge])]);

        let totals = known.aggregate(
            &[partition, &[all_stored]].concat(),
            vec![(all_known.clone(), Sum.of([self.copies.scalar()]))],
        );
        let short = Groups::of(
            &totals.filter([complete.negated(), all_known.scalar().compare(Op::Lt, k)]),
            partition,
        );
        Merged { known: short.other_rows_of(&known), short }
    }
}
