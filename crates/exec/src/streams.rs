//! Rows in motion, as streams that run side by side, and rows at rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;
use atoll_ir::{Column, Scalar, passed};
use atoll_scalar::{compile, schema_of};
use datafusion_common::{DataFusionError, Result};
use datafusion_common_runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt, future, stream};
use itertools::Itertools;

use crate::batches::{Batches, batch_of, evaluate, in_small_steps};
use crate::pace::paced;
use crate::sizes::{BATCH_BYTES, BATCH_ROWS, bytes_of, is_too_much, require};

/// Fewer rows than this are not worth a second core.
const ROWS_PER_STREAM: usize = 4 * BATCH_ROWS;

/// A relation that can be read once. With no streams it is known to be empty.
pub struct BatchStreams {
    pub columns: Vec<Column>,
    pub streams: Vec<Batches>,
}

/// A relation in memory. Cheap to clone.
#[derive(Clone)]
pub struct RowBuffer {
    pub columns: Vec<Column>,
    /// None is empty. Their fields may have other names than the columns.
    pub batches: Vec<RecordBatch>,
}

/// A relation that was read into memory, unless it proved too large.
pub enum Gathered {
    Held(RowBuffer),
    Streaming(BatchStreams),
}

impl BatchStreams {
    pub(crate) fn empty(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), streams: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    /// Takes streams whose batches have these columns by position.
    pub(crate) fn adopt(columns: &[Column], streams: impl IntoIterator<Item = Batches>) -> Self {
        let (streams, schema) = (
            Self { columns: Vec::new(), streams: streams.into_iter().map(paced).collect() },
            schema_of(columns),
        );
        streams.map(columns, move |batch| {
            batch_of(&schema, batch.columns().to_vec(), batch.num_rows())
        })
    }

    pub(crate) fn map(
        self,
        columns: &[Column],
        step: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Self {
        let step = Arc::new(step);
        let map = |batches: Batches| {
            let step = step.clone();
            batches
                .map(move |batch| step(batch?))
                .try_filter(|batch| future::ready(batch.num_rows() > 0))
                .boxed()
        };
        Self { columns: columns.to_vec(), streams: self.streams.into_iter().map(map).collect() }
    }

    pub fn project(self, items: impl IntoIterator<Item = (Column, Scalar)>) -> Result<Self> {
        let (columns, values): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        if self.is_empty() {
            return Ok(Self::empty(&columns));
        }
        if columns == self.columns
            && values.iter().map(Scalar::as_column).eq(columns.iter().map(Some))
        {
            return Ok(self);
        }
        let makes_arrays = |value: &Scalar| {
            value.as_column().is_none()
                && matches!(value.data_type(), DataType::List(_) | DataType::Map(..))
        };
        let may_be_large = values.iter().any(makes_arrays);
        let values: Vec<_> =
            values.iter().map(|value| compile(value, &self.columns)).try_collect()?;
        let schema = schema_of(&columns);
        let step = move |batch: RecordBatch| {
            let arrays = values.iter().map(|value| evaluate(value, &batch)).try_collect()?;
            batch_of(&schema, arrays, batch.num_rows())
        };
        if !may_be_large {
            return Ok(self.map(&columns, step));
        }
        let step = Arc::new(step);
        Ok(Self::adopt(
            &columns,
            self.streams.into_iter().map(|rows| in_small_steps(rows, step.clone())),
        ))
    }

    pub fn select(self, columns: &[Column]) -> Result<Self> {
        self.project(passed(columns))
    }

    /// Keeps the rows for which `test` gives true.
    pub(crate) fn retain(
        self,
        test: impl Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let columns = self.columns.clone();
        self.map(&columns, move |batch| {
            Ok(filter_record_batch(&batch, test(&batch)?.as_boolean())?)
        })
    }

    /// A condition that can fail sees only the rows that passed all that cannot, and those before
    /// it.
    pub fn filter(self, conditions: &[Scalar]) -> Result<Self> {
        if self.is_empty() {
            return Ok(self);
        }
        let (risky, safe): (Vec<_>, Vec<_>) = conditions.iter().cloned().partition(is_risky);
        (!safe.is_empty()).then(|| Scalar::all(safe)).into_iter().chain(risky).try_fold(
            self,
            |streams, condition| {
                let condition = compile(&condition, &streams.columns)?;
                Ok(streams.retain(move |batch| evaluate(&condition, batch)))
            },
        )
    }

    /// Interleaves streams until there are no more than `count`.
    pub fn at_most(self, count: usize) -> Self {
        if self.streams.len() <= count {
            return self;
        }
        let groups = self
            .streams
            .into_iter()
            .enumerate()
            .into_group_map_by(|(at, _)| at % count)
            .into_values();
        let streams = groups
            .map(|group| stream::select_all(group.into_iter().map(|(_, batches)| batches)).boxed());
        Self { columns: self.columns, streams: streams.collect() }
    }

    /// Reads all streams side by side until they end, or have yielded more than `most_bytes`
    /// together; or less, while memory is short.
    pub async fn take_up_to(&mut self, most_bytes: usize) -> Result<RowBuffer> {
        let total = Arc::new(AtomicUsize::new(0));
        let read = |mut batches: Batches| {
            let total = total.clone();
            async move {
                let mut held = Vec::new();
                while let bytes = total.load(Ordering::Relaxed)
                    && !is_too_much(bytes, most_bytes)
                {
                    if most_bytes == usize::MAX {
                        require(bytes.min(BATCH_BYTES), "a result that must be held whole")?;
                    }
                    let Some(batch) = batches.try_next().await? else { return Ok((held, None)) };
                    total.fetch_add(bytes_of(&batch), Ordering::Relaxed);
                    held.extend((batch.num_rows() > 0).then_some(batch));
                }
                Ok((held, Some(batches)))
            }
        };
        let read = on_own_tasks(self.streams.drain(..).map(read).collect()).await?;
        let (held, rest): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        self.streams.extend(rest.into_iter().flatten());
        Ok(RowBuffer { columns: self.columns.clone(), batches: held.concat() })
    }

    pub async fn gather(self, most_bytes: usize) -> Result<Gathered> {
        Ok(self.peek(most_bytes).await?.1)
    }

    /// Like [`Self::gather`], and also gives the rows that it has read.
    pub(crate) async fn peek(mut self, most_bytes: usize) -> Result<(RowBuffer, Gathered)> {
        let rows = self.take_up_to(most_bytes).await?;
        if self.is_empty() {
            return Ok((rows.clone(), Gathered::Held(rows)));
        }
        let mut taken = rows.streams(self.streams.len()).streams.into_iter();
        let streams = self
            .streams
            .into_iter()
            .map(|rest| stream::iter(taken.next()).flatten().chain(rest).boxed());
        Ok((rows, Gathered::Streaming(Self { columns: self.columns, streams: streams.collect() })))
    }

    pub async fn collect(mut self) -> Result<RowBuffer> {
        self.take_up_to(usize::MAX).await
    }
}

impl RowBuffer {
    pub fn len(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.batches.iter().map(bytes_of).sum()
    }

    /// As up to `threads` streams, each of consecutive batches.
    pub fn streams(&self, threads: usize) -> BatchStreams {
        let streams = (self.len() / ROWS_PER_STREAM).clamp(1, threads);
        let chunks = self.batches.chunks(self.batches.len().div_ceil(streams).max(1));
        BatchStreams::adopt(
            &self.columns,
            chunks.map(|chunk| stream::iter(chunk.to_vec()).map(Ok).boxed()),
        )
    }

    /// An expression's values, a batch at a time.
    pub(crate) fn values(&self, value: &Scalar) -> Result<Vec<ArrayRef>> {
        let value = compile(value, &self.columns)?;
        self.batches.iter().map(|batch| evaluate(&value, batch)).collect()
    }
}

impl Gathered {
    pub fn columns(&self) -> &[Column] {
        match self {
            Self::Held(rows) => &rows.columns,
            Self::Streaming(streams) => &streams.columns,
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Held(rows) => rows.is_empty(),
            Self::Streaming(streams) => streams.is_empty(),
        }
    }

    pub fn held(&self) -> Option<&RowBuffer> {
        if let Self::Held(rows) = self { Some(rows) } else { None }
    }

    pub fn streams(self, threads: usize) -> BatchStreams {
        match self {
            Self::Held(rows) => rows.streams(threads),
            Self::Streaming(streams) => streams,
        }
    }
}

/// Whether it matters which rows a condition is tested on.
pub(crate) fn is_risky(condition: &Scalar) -> bool {
    condition.can_fail() || condition.volatile().is_some()
}

/// Runs them side by side, unless there is just one. All stop if one fails, or this is dropped.
pub(crate) async fn on_own_tasks<T: Send + 'static>(
    all: Vec<impl Future<Output = Result<T>> + Send + 'static>,
) -> Result<Vec<T>> {
    if all.len() == 1 {
        return future::try_join_all(all).await;
    }
    let joined = |task: SpawnedTask<Result<T>>| async move {
        task.join_unwind().await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
    };
    future::try_join_all(all.into_iter().map(SpawnedTask::spawn).map(joined).collect_vec()).await
}

/// An error of the lake, on its way through DataFusion's operators.
pub(crate) fn external(error: atoll_lake::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Rows of constants.
pub(crate) fn values(columns: &[Column], rows: &[Vec<Scalar>]) -> Result<BatchStreams> {
    let unit =
        RowBuffer { columns: Vec::new(), batches: vec![batch_of(&schema_of(&[]), Vec::new(), 1)?] };
    let batch = |row: &Vec<Scalar>| {
        let arrays = row.iter().map(|value| unit.values(value)).flatten_ok().try_collect()?;
        batch_of(&schema_of(columns), arrays, 1)
    };
    let merged = |rows: &[Vec<Scalar>]| {
        let batches: Vec<_> = rows.iter().map(batch).try_collect()?;
        Result::<_>::Ok(arrow::compute::concat_batches(&schema_of(columns), &batches)?)
    };
    // Until they are merged, each value takes a few hundred bytes.
    let batches =
        rows.chunks(BATCH_ROWS.div_ceil(columns.len().max(1))).map(merged).try_collect()?;
    Ok(RowBuffer { columns: columns.to_vec(), batches }.streams(1))
}
