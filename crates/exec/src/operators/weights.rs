//! The total weight of each different row of a change that is in memory.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion_common::Result;
use datafusion_common::hash_utils::RandomState;
use hashbrown::HashTable;
use itertools::Itertools;

use crate::batches::batch_of;
use crate::streams::RowBuffer;

/// Two rows are equal if they have the same bits. The first copy of each holds the total, so that
/// what is written stays as well clustered as what was read.
pub struct Weights {
    change: RowBuffer,
    /// The place of the weight among the columns.
    weight: usize,
    converter: RowConverter,
    rows: Rows,
    /// The numbers of the first copies.
    firsts: HashTable<u32>,
    totals: Vec<i64>,
}

impl Weights {
    /// `change` has fewer than 2³² rows, and some other column than the `weight`.
    pub fn of(change: &RowBuffer, weight: usize) -> Result<Self> {
        let others = (0..change.columns.len()).filter(|at| *at != weight).collect_vec();
        let field = |&at: &usize| SortField::new(change.columns[at].data_type().clone());
        let converter = RowConverter::new(others.iter().map(field).collect())?;
        let mut rows = converter.empty_rows(change.len(), change.bytes());
        let mut firsts = HashTable::with_capacity(change.len());
        let mut totals = vec![0; change.len()];
        for batch in &change.batches {
            let start = rows.num_rows();
            converter.append(&mut rows, batch.project(&others)?.columns())?;
            let row = |number: &u32| rows.row(*number as usize).data();
            // Hashing apart lets the processor wait for several places of the table at once.
            let hashes = (start..rows.num_rows()).map(|at| hash(rows.row(at).data())).collect_vec();
            let weights = batch.column(weight).as_primitive::<Int64Type>().values();
            for ((number, own_hash), weight) in (start as u32..).zip(hashes).zip(weights) {
                let is_same = |first: &u32| row(first) == row(&number);
                let first = firsts.entry(own_hash, is_same, |first| hash(row(first)));
                totals[*first.or_insert(number).get() as usize] += weight;
            }
        }
        Ok(Self { change: change.clone(), weight, converter, rows, firsts, totals })
    }

    /// Calls `found` with the place of each of these rows that the change has too, and its total.
    pub fn find(
        &mut self,
        columns: &[ArrayRef],
        mut found: impl FnMut(usize, &mut i64),
    ) -> Result<()> {
        let wanted = self.converter.convert_columns(columns)?;
        let hashes = wanted.iter().map(|row| hash(row.data())).collect_vec();
        for (at, hash) in hashes.into_iter().enumerate() {
            let is_same = |first: &u32| self.rows.row(*first as usize) == wanted.row(at);
            if let Some(&first) = self.firsts.find(hash, is_same) {
                found(at, &mut self.totals[first as usize]);
            }
        }
        Ok(())
    }

    /// The rows whose total is not zero, with that as their weight.
    pub fn into_rows(self) -> Result<RowBuffer> {
        let (mut totals, mut batches) = (self.totals.into_iter(), Vec::new());
        for batch in &self.change.batches {
            let totals = Int64Array::from_iter_values(totals.by_ref().take(batch.num_rows()));
            let is_kept = BooleanArray::from_unary(&totals, |total| total != 0);
            let mut arrays = batch.columns().to_vec();
            arrays[self.weight] = Arc::new(totals);
            let all = batch_of(&batch.schema(), arrays, batch.num_rows())?;
            let kept = filter_record_batch(&all, &is_kept)?;
            batches.extend((kept.num_rows() > 0).then_some(kept));
        }
        Ok(RowBuffer { columns: self.change.columns, batches })
    }
}

fn hash(row: &[u8]) -> u64 {
    RandomState::default().hash_one(row)
}
