//! The cores and the memory that plans may use, and the way into and out of DataFusion's operators.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use atoll_ir::Column;
use atoll_scalar::schema_of;
use datafusion_common::Result;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion_physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, stream};
use itertools::Itertools;

use crate::batches::Batches;
use crate::sizes::threshold;
use crate::streams::BatchStreams;

/// About what a hash table, or the frames of a window, take at their peak.
pub(crate) const BYTES_PER_ROW_OF_WORK: usize = 64;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

#[derive(Clone)]
pub struct Resources {
    pub threads: usize,
    /// The most bytes of one relation to hold in memory. A larger one is spilled.
    pub max_held_bytes: usize,
    task: Arc<TaskContext>,
}

/// What a join or a window takes besides these rows, which it also copies into one batch.
pub(crate) fn work_on(bytes: usize, rows: usize) -> usize {
    bytes + BYTES_PER_ROW_OF_WORK * rows
}

impl Resources {
    pub fn new(threads: usize, memory_limit: Option<usize>) -> Self {
        Self {
            threads: threads.max(1),
            max_held_bytes: threshold(memory_limit.map_or(usize::MAX, |limit| limit / 6)),
            task: Arc::default(),
        }
    }

    /// Whether there is room for [`work_on`] rows that are in memory.
    pub(crate) fn can_work_on(&self, bytes: usize, rows: usize) -> bool {
        let work = work_on(bytes, rows);
        bytes <= self.max_held_bytes
            && (work <= self.max_held_bytes / 4 || atoll_memory::has_room(work))
    }

    /// Starts a plan whose results are these columns, by position. It never spills, so what it
    /// holds must be bounded.
    pub(crate) fn run(&self, plan: &Plan, columns: &[Column]) -> Result<BatchStreams> {
        let partitions = 0..plan.output_partitioning().partition_count();
        let streams: Vec<_> =
            partitions.map(|partition| plan.execute(partition, self.task.clone())).try_collect()?;
        Ok(BatchStreams::adopt(columns, streams.into_iter().map(StreamExt::boxed)))
    }
}

impl BatchStreams {
    /// As the input of an operator, with a partition for each stream.
    pub(crate) fn into_plan(mut self) -> Result<Plan> {
        let schema = schema_of(&self.columns);
        if self.streams.is_empty() {
            self.streams.push(stream::empty().boxed());
        }
        let partition = |batches| {
            Arc::new(Once { schema: schema.clone(), batches: Mutex::new(Some(batches)) }) as _
        };
        let partitions = self.streams.into_iter().map(partition).collect();
        Ok(Arc::new(StreamingTableExec::try_new(
            schema.clone(),
            partitions,
            None,
            [],
            false,
            None,
        )?))
    }
}

struct Once {
    schema: SchemaRef,
    batches: Mutex<Option<Batches>>,
}

impl std::fmt::Debug for Once {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Once")
    }
}

impl PartitionStream for Once {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner).take();
        let again =
            || stream::iter([datafusion_common::internal_err!("a stream was read twice")]).boxed();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.unwrap_or_else(again)))
    }
}
