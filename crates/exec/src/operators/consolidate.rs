//! Nets a change: adds up the weights of equal rows, and drops those that come to zero.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use atoll_ir::{AggregateFunction, Column, Op, Scalar, passed};
use datafusion_common::Result;
use itertools::Itertools;

use super::weights::Weights;
use crate::resources::Resources;
use crate::split::hashes_of;
use crate::streams::{BatchStreams, Gathered, RowBuffer};

/// A larger change is netted by an aggregate, which uses all cores and can spill, but loses the
/// rows' order.
const MOST_ROWS_IN_PLACE: usize = 2_000_000;

/// The netted size of a larger change is estimated from about this many rows.
const SAMPLE_ROWS: usize = 100_000;

impl Resources {
    /// The netted change from one bag of rows to another with the same columns.
    pub async fn difference(
        &self,
        old: BatchStreams,
        new: BatchStreams,
        weight: &Column,
    ) -> Result<BatchStreams> {
        let both = self.signed(old, new, weight).await?;
        self.consolidate(both.gather(self.max_held_bytes).await?, weight).await
    }

    /// That change before it is netted, though mostly without the rows that are on both sides.
    pub(crate) async fn signed(
        &self,
        old: BatchStreams,
        new: BatchStreams,
        weight: &Column,
    ) -> Result<BatchStreams> {
        let columns = new.columns.clone();
        let mut both =
            BatchStreams::empty(&[columns.as_slice(), std::slice::from_ref(weight)].concat());
        for (side, sign) in self.cancel([old, new]).await?.into_iter().zip([-1, 1]) {
            let weighted = passed(&columns).chain([(weight.clone(), Scalar::bigint(sign))]);
            both.streams.extend(side.project(weighted)?.streams);
        }
        Ok(both.at_most(self.threads))
    }

    /// About how many rows a change has once it is netted. Its last column is the `weight`.
    pub(crate) async fn netted_size(&self, change: &RowBuffer, weight: &Column) -> Result<usize> {
        let (one_in, width) = (change.len().div_ceil(SAMPLE_ROWS).max(1), change.columns.len() - 1);
        // Equal rows have one hash, and so are in the sample together.
        let is_sampled = move |batch: &RecordBatch| {
            let hashes = hashes_of(&batch.columns()[..width], batch.num_rows())?;
            let sampled = hashes.into_iter().map(|hash| hash <= u64::MAX / one_in as u64);
            Ok(Arc::new(BooleanArray::new(sampled.collect(), None)) as _)
        };
        let sample = change.streams(self.threads).retain(is_sampled).gather(usize::MAX).await?;
        Ok(self.consolidate(sample, weight).await?.collect().await?.len() * one_in)
    }

    pub(crate) async fn consolidate(
        &self,
        change: Gathered,
        weight: &Column,
    ) -> Result<BatchStreams> {
        let all = change.columns().to_vec();
        let keys = all.iter().filter(|column| *column != weight).cloned().collect_vec();
        let is_not_zero = |weight: &Column| [weight.scalar().compare(Op::NotEq, Scalar::bigint(0))];
        if let Some(rows) = change.held() {
            let weights = rows.values(&weight.scalar())?;
            let weights =
                weights.iter().flat_map(|array| array.as_primitive::<Int64Type>().values());
            if weights.map(|weight| weight.signum()).all_equal() {
                return rows.streams(self.threads).filter(&is_not_zero(weight));
            }
            if let Some(at) = all.iter().position(|column| column == weight)
                && rows.len() <= MOST_ROWS_IN_PLACE
                && !keys.is_empty()
                && self.can_work_on(rows.bytes(), rows.len())
            {
                return Ok(Weights::of(rows, at)?.into_rows()?.streams(self.threads));
            }
        }
        let total = weight.fresh_copy();
        let sum = [(total.clone(), AggregateFunction::Sum.of([weight.scalar()]))];
        let sums = self.aggregate(change.streams(self.threads), &keys, &sum).await?;
        let value =
            |column: &Column| if column == weight { total.scalar() } else { column.scalar() };
        sums.filter(&is_not_zero(&total))?
            .project(all.iter().map(|column| (column.clone(), value(column))))
    }
}
