//! Runs window functions over sorted rows, many whole partitions at a time.
//!
//! DataFusion's window operators slide a frame by subtracting the rows that leave it, which a float
//! sum does not survive, and they have a cost for each partition. Here, as in Spark, a frame whose
//! start moves is aggregated anew.

mod frames;
mod functions;
mod long_partition;
mod running;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{concat, concat_batches};
use atoll_ir::{Column, SortKey, Window, total_order};
use atoll_scalar::schema_of;
use datafusion_common::Result;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use self::frames::{Layout, runs};
use crate::batches::{Batches, batch_of};
use crate::resources::Resources;
use crate::sizes::bytes_of;
use crate::spill::{Spill, Spilled};
use crate::streams::BatchStreams;

/// A window over rows with the columns `own`.
struct Windowing {
    window: Window,
    own: Vec<Column>,
    /// Those, and then the calls' results.
    columns: Vec<Column>,
}

enum Piece {
    /// Whole partitions.
    Held(RecordBatch),
    /// One that does not fit in memory.
    Long(Spilled),
}

/// Cuts sorted batches anew, so that no partition is split.
struct Cutter {
    resources: Resources,
    keys: Vec<usize>,
    /// The keys of the partition that is open, and its rows so far.
    last: Option<Vec<ArrayRef>>,
    held: Vec<RecordBatch>,
    bytes: usize,
    rows: usize,
    spill: Option<Spill>,
}

impl Resources {
    pub(crate) async fn window(
        &self,
        input: BatchStreams,
        window: &Window,
    ) -> Result<BatchStreams> {
        let own = input.columns.clone();
        let columns =
            own.iter().chain(window.calls.iter().map(|(column, _)| column)).cloned().collect_vec();
        let partition = window.partition.iter().cloned().map(SortKey::ascending);
        let order =
            partition.chain(total_order(&window.order, &window.partition, &own)).collect_vec();
        let sorted = self.sort_partitions(input, &order, window.partition.len()).await?;
        let keys = own.iter().positions(|column| window.partition.contains(column)).collect_vec();
        let windowing = Arc::new(Windowing { window: window.clone(), own, columns });
        let results = |batches: Batches| {
            let (mut cutter, windowing) = (Cutter::new(self, &keys), windowing.clone());
            let ended = batches.map_ok(Some).chain(stream::iter([Ok(None)]));
            let pieces = ended.map(move |batch| cutter.cut(batch?));
            let pieces = pieces.map_ok(|pieces| stream::iter(pieces).map(Ok)).try_flatten();
            pieces.and_then(move |piece| windowing.clone().of(piece)).try_flatten().boxed()
        };
        Ok(BatchStreams::adopt(&windowing.columns, sorted.streams.into_iter().map(results)))
    }
}

impl Windowing {
    async fn of(self: Arc<Self>, piece: Piece) -> Result<Batches> {
        let batch = match piece {
            Piece::Held(batch) => batch,
            Piece::Long(rows) => return long_partition::results(self, rows).await,
        };
        let layout = Layout::new(&batch, &self.own, &self.window)?;
        let mut arrays = batch.columns().to_vec();
        for (column, call) in &self.window.calls {
            arrays.push(functions::compute(column, call, &layout).await?);
        }
        batch_of(&schema_of(&self.columns), arrays, batch.num_rows()).map(crate::batches::pieces)
    }
}

impl Cutter {
    fn new(resources: &Resources, keys: &[usize]) -> Self {
        let (resources, keys) = (resources.clone(), keys.to_vec());
        Self { resources, keys, last: None, held: Vec::new(), bytes: 0, rows: 0, spill: None }
    }

    /// The pieces that this batch, or the end, completes.
    fn cut(&mut self, batch: Option<RecordBatch>) -> Result<Vec<Piece>> {
        let Some(batch) = batch else { return self.close(None) };
        let (rows, keys) = (batch.num_rows(), batch.project(&self.keys)?);
        let partitions = runs(keys.columns(), rows)?;
        let (Some(first), Some(last)) =
            (partitions.first().filter(|_| rows > 0), partitions.last())
        else {
            return Ok(Vec::new());
        };
        let goes_on = match self.last.replace(keys.slice(rows - 1, 1).columns().to_vec()) {
            None => false,
            Some(open) => {
                let pairs = open.iter().zip(keys.columns());
                let both = pairs.map(|(open, next)| concat(&[open, &next.slice(0, 1)]));
                runs(&both.collect::<Result<Vec<_>, _>>()?, 2)?.len() == 1
            }
        };
        let head = if goes_on { first.end } else { 0 };
        self.extend(batch.slice(0, head))?;
        if head == rows {
            return Ok(Vec::new());
        }
        let pieces = self.close(Some(batch.slice(head, last.start - head)))?;
        self.extend(batch.slice(last.start, last.len()))?;
        Ok(pieces)
    }

    fn extend(&mut self, batch: RecordBatch) -> Result<()> {
        (self.bytes, self.rows) = (self.bytes + bytes_of(&batch), self.rows + batch.num_rows());
        self.held.push(batch);
        if self.spill.is_none() && !self.resources.can_work_on(self.bytes, self.rows) {
            self.spill = Some(Spill::whole()?);
        }
        let Some(spill) = &mut self.spill else { return Ok(()) };
        self.held.drain(..).try_for_each(|batch| spill.push(&batch))
    }

    /// The open partition, and then these whole ones.
    fn close(&mut self, more: Option<RecordBatch>) -> Result<Vec<Piece>> {
        (self.bytes, self.rows) = (0, 0);
        let long = self.spill.take().map(|mut spill| spill.take_parts()).transpose()?;
        let held =
            self.held.drain(..).chain(more).filter(|batch| batch.num_rows() > 0).collect_vec();
        let held = held.first().map(|first| concat_batches(&first.schema(), &held)).transpose()?;
        Ok(long.into_iter().flatten().map(Piece::Long).chain(held.map(Piece::Held)).collect())
    }
}
