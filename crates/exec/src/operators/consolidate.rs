//! Nets a change: adds up the weights of equal rows, and drops those that come to zero.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use atoll_ir::{AggregateFunction, Column, Op, Scalar, passed};
use datafusion_common::Result;
use datafusion_common::hash_utils::RandomState;
use itertools::Itertools;

use crate::resources::Resources;
use crate::streams::{BatchStreams, Gathered, RowBuffer, batch_of};

/// A larger change is netted by an aggregate, which uses all cores and can spill, but loses the
/// rows' order.
const MOST_ROWS_IN_PLACE: usize = 500_000;

impl Resources {
    /// The netted change from one bag of rows to another with the same columns.
    pub async fn difference(
        &self,
        old: Gathered,
        new: Gathered,
        weight: &Column,
    ) -> Result<BatchStreams> {
        let fits = old.held().is_some() && new.held().is_some();
        let both = self.signed(old, new, weight).await?;
        self.consolidate(
            if fits { both.gather(usize::MAX).await? } else { Gathered::Streaming(both) },
            weight,
        )
        .await
    }

    /// That change before it is netted, though mostly without the rows that are on both sides.
    pub(crate) async fn signed(
        &self,
        old: Gathered,
        new: Gathered,
        weight: &Column,
    ) -> Result<BatchStreams> {
        let sides = match (old, new) {
            (Gathered::Held(old), Gathered::Held(new)) => {
                self.cancel([old, new]).await?.map(Gathered::Held)
            }
            (old, new) => [old, new],
        };
        let columns = sides[1].columns().to_vec();
        let mut both =
            BatchStreams::empty(&[columns.as_slice(), std::slice::from_ref(weight)].concat());
        for (side, sign) in sides.into_iter().zip([-1, 1]) {
            let weighted = passed(&columns).chain([(weight.clone(), Scalar::bigint(sign))]);
            both.streams.extend(side.streams(self.threads).project(weighted)?.streams);
        }
        Ok(both.at_most(self.threads))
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
            {
                return Ok(in_place(rows, at)?.streams(self.threads));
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

/// Gives each row's total to its first copy, so that what is written stays as well clustered as
/// what was read.
fn in_place(rows: &RowBuffer, weight: usize) -> Result<RowBuffer> {
    let others = (0..rows.columns.len()).filter(|at| *at != weight).collect_vec();
    let converter = RowConverter::new(
        others.iter().map(|&at| SortField::new(rows.columns[at].data_type().clone())).collect(),
    )?;
    let encode = |batch: &RecordBatch| converter.convert_columns(batch.project(&others)?.columns());
    let encoded: Vec<_> = rows.batches.iter().map(encode).try_collect()?;

    let mut firsts = HashMap::with_capacity_and_hasher(rows.len(), RandomState::default());
    let mut totals = vec![0; rows.len()];
    let weights = rows
        .batches
        .iter()
        .flat_map(|batch| batch.column(weight).as_primitive::<Int64Type>().values());
    for (at, (row, weight)) in encoded.iter().flatten().zip(weights).enumerate() {
        totals[*firsts.entry(row.data()).or_insert(at)] += weight;
    }

    let (mut totals, mut batches) = (totals.into_iter(), Vec::new());
    for batch in &rows.batches {
        let (totals, mut arrays) = (
            Int64Array::from_iter_values(totals.by_ref().take(batch.num_rows())),
            batch.columns().to_vec(),
        );
        let kept = BooleanArray::from_unary(&totals, |total| total != 0);
        arrays[weight] = Arc::new(totals);
        let kept =
            filter_record_batch(&batch_of(&batch.schema(), arrays, batch.num_rows())?, &kept)?;
        batches.extend((kept.num_rows() > 0).then_some(kept));
    }
    Ok(RowBuffer { columns: rows.columns.clone(), batches })
}
