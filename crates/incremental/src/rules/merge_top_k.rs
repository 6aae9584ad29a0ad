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
//! A top-k of a whole table stores some rows to spare, so that a refill, which reads its whole
//! input, is rare.

use arrow::datatypes::DataType::Int64;
use atoll_ir::AggregateFunction::Sum;
use atoll_ir::{Column, Frame, Op, Rel, Scalar, SortKey, TopK, WindowFunction};

use super::recompute::Groups;
use crate::delta::{Delta, weighted};
use crate::obstacle::Result;
use crate::versions::Versions;

/// How many rows of each partition to store, so that the first `needed` are at hand.
pub(crate) fn rows_to_store(top: &TopK, needed: u64) -> u64 {
    if top.partition.is_empty() { needed.saturating_mul(2).saturating_add(32) } else { needed }
}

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

    // Each distinct row once, with its copies now and the copies that were stored.
    let [was_stored, copies, copies_stored, stored_from_here, all_stored, all_known] =
        ["was_stored", "copies", "copies_stored", "stored_from_here", "all_stored", "all_known"]
            .map(|name| Column::new(name, Int64));
    let tagged = [columns, &[weight.clone(), was_stored.clone()]].concat();
    let both = [
        weighted(&weighted(&old, weight, 1), &was_stored, 1),
        weighted(&change.rel(), &was_stored, 0),
    ];
    let sums = [(&copies, weight), (&copies_stored, &was_stored)]
        .map(|(sum, of)| (sum.clone(), Sum.of([of.scalar()])));
    let rows = Rel::union(&tagged, both).aggregate(columns, sums.into());

    let sum = |result: &Column, of: &Column, frame| {
        (result.clone(), WindowFunction::Aggregate(Sum).of([of.scalar()], Some(frame)))
    };
    let backwards: Vec<_> = top.order.iter().map(SortKey::reversed).collect();
    let counts = vec![
        sum(&stored_from_here, &copies_stored, Frame::UP_TO_THIS_ROW),
        sum(&all_stored, &copies_stored, Frame::WHOLE_PARTITION),
    ];
    let [zero, k] = [0, i64::try_from(needed).unwrap_or(i64::MAX)].map(Scalar::bigint);
    let complete = all_stored.scalar().compare(Op::Lt, k.clone());
    let within_edge = stored_from_here.scalar().compare(Op::Gt, zero.clone());
    let known = rows
        .window(partition, &backwards, counts)
        .filter([Scalar::either([complete.clone(), within_edge])]);

    let totals = known.aggregate(
        &[partition.as_slice(), &[all_stored]].concat(),
        vec![(all_known.clone(), Sum.of([copies.scalar()]))],
    );
    let short = Groups::of(
        &totals.filter([complete.negated(), all_known.scalar().compare(Op::Lt, k)]),
        partition,
    );
    let merged = first_of(short.other_rows_of(&known).repeat(copies.scalar())?);
    Ok(Delta::replacing(
        &old,
        &Rel::union(columns, [merged, short.recompute(op, &input.after)]),
        weight,
    ))
}
