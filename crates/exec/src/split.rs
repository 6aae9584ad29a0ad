//! Splits rows by the hash of their keys, among cores or among the parts of a spill.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::SchemaRef;
use datafusion_common::Result;
use datafusion_common::hash_utils::{RandomState, create_hashes};
use datafusion_physical_expr::PhysicalExpr;
use futures::future::try_join;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio::sync::mpsc;

use crate::batches::{Batches, batch_of, coalesced, evaluate};
use crate::streams::on_own_tasks;

/// So many pieces wait for a core, and then those who send them do.
const PIECES_WAITING: usize = 8;

#[derive(Clone)]
pub(crate) struct Split {
    pub(crate) keys: Vec<Arc<dyn PhysicalExpr>>,
    pub(crate) parts: usize,
    /// Rows that share a part at one level are spread again at any other.
    pub(crate) level: u8,
}

pub(crate) fn hashes_of(keys: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    let mut hashes = vec![0; rows];
    create_hashes(keys, &RandomState::default(), &mut hashes)?;
    Ok(hashes)
}

impl Split {
    /// Each part that gets rows, with those in their order.
    pub(crate) fn of(&self, batch: &RecordBatch) -> Result<Vec<(usize, RecordBatch)>> {
        if self.parts == 1 {
            return Ok(vec![(0, batch.clone())]);
        }
        let keys: Vec<_> = self.keys.iter().map(|key| evaluate(key, batch)).try_collect()?;
        let room = || Vec::with_capacity(2 * batch.num_rows() / self.parts);
        let mut rows = std::iter::repeat_with(room).take(self.parts).collect_vec();
        for (row, hash) in (0..).zip(hashes_of(&keys, batch.num_rows())?) {
            let mixed = RandomState::default().hash_one((hash, u64::from(self.level))) >> 32;
            rows[((mixed * self.parts as u64) >> 32) as usize].push(row);
        }
        let piece = |(part, rows): (usize, Vec<u32>)| {
            let rows = UInt32Array::from(rows);
            let arrays = take_arrays(batch.columns(), &rows, None)?;
            Ok((part, batch_of(&batch.schema(), arrays, rows.len())?))
        };
        rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()).map(piece).collect()
    }

    /// Runs `consume` on each part of the rows, side by side. It must read its part to the end.
    pub(crate) async fn exchange<T, F>(
        self,
        streams: Vec<Batches>,
        schema: &SchemaRef,
        consume: impl Fn(Batches) -> F,
    ) -> Result<Vec<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..self.parts).map(|_| mpsc::channel(PIECES_WAITING)).unzip();
        let send = move |mut batches: Batches| {
            let (split, senders) = (self.clone(), senders.clone());
            async move {
                while let Some(batch) = batches.try_next().await? {
                    for (part, piece) in split.of(&batch)? {
                        // A consumer that has gone has failed, and says why.
                        let _ = senders[part].send(Ok(piece)).await;
                    }
                }
                Ok(())
            }
        };
        let receive = |mut pieces: mpsc::Receiver<_>| {
            let pieces = stream::poll_fn(move |context| pieces.poll_recv(context));
            consume(coalesced(schema.clone(), pieces.boxed()))
        };
        let sending = on_own_tasks(streams.into_iter().map(send).collect());
        let receiving = on_own_tasks(receivers.into_iter().map(receive).collect());
        Ok(try_join(sending, receiving).await?.1)
    }
}
