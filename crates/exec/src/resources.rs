//! The cores and the memory that plans may use, and the way into and out of DataFusion's operators.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use atoll_ir::{Column, Scalar};
use atoll_scalar::{compile, schema_of};
use datafusion_common::Result;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::memory_pool::FairSpillPool;
use datafusion_execution::runtime_env::RuntimeEnvBuilder;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_plan::repartition::RepartitionExec;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion_physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use futures::{StreamExt, stream};
use itertools::Itertools;

use crate::streams::{BatchStreams, Batches};

/// A sort needs room for a few batches of wide rows, however low the limit is.
const LEAST_SHARE_OF_A_THREAD: usize = 32 << 20;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

#[derive(Clone)]
pub struct Resources {
    pub threads: usize,
    /// The most bytes of one relation to hold in memory. A join of larger ones sorts them instead.
    pub max_held_bytes: usize,
    /// The bytes past which one sort or aggregate spills.
    share: Option<usize>,
    unbounded: Arc<TaskContext>,
}

impl Resources {
    pub fn new(threads: usize, memory_limit: Option<usize>) -> Result<Self> {
        let threads = threads.max(1);
        let share = memory_limit.map(|limit| (limit / 3).max(LEAST_SHARE_OF_A_THREAD * threads));
        // Each thread's sort sets memory aside before it starts, which must leave most of its share
        // free.
        let config = SessionConfig::new();
        let reserve = config
            .options()
            .execution
            .sort_spill_reservation_bytes
            .min(share.unwrap_or(usize::MAX) / 8 / threads);
        let unbounded = Arc::new(
            TaskContext::default()
                .with_session_config(config.with_sort_spill_reservation_bytes(reserve)),
        );
        Ok(Self {
            threads,
            max_held_bytes: memory_limit.map_or(usize::MAX, |limit| limit / 6),
            share,
            unbounded,
        })
    }

    /// Starts a plan whose results are these columns, by position.
    ///
    /// It gets a pool of its own: in a shared one, a sort that is yielding its rows starves the one
    /// that reads them.
    pub(crate) fn run(&self, plan: &Plan, columns: &[Column]) -> Result<BatchStreams> {
        let Some(share) = self.share else { return self.run_in_memory(plan, columns) };
        let runtime = RuntimeEnvBuilder::from_runtime_env(&self.unbounded.runtime_env());
        let runtime = runtime.with_memory_pool(Arc::new(FairSpillPool::new(share))).build_arc()?;
        let config = self.unbounded.session_config().clone();
        start(
            plan,
            columns,
            &Arc::new(TaskContext::default().with_session_config(config).with_runtime(runtime)),
        )
    }

    /// For joins, which cannot spill, and whose inputs are bounded by `max_held_bytes` or sorted
    /// already.
    pub(crate) fn run_in_memory(&self, plan: &Plan, columns: &[Column]) -> Result<BatchStreams> {
        start(plan, columns, &self.unbounded)
    }

    /// Moves rows with equal keys into the same partition, of one for each core.
    pub(crate) fn partition(
        &self,
        plan: Plan,
        keys: &[Scalar],
        columns: &[Column],
    ) -> Result<Plan> {
        let keys = keys.iter().map(|key| compile(key, columns)).try_collect()?;
        Ok(Arc::new(RepartitionExec::try_new(plan, Partitioning::Hash(keys, self.threads))?))
    }
}

fn start(plan: &Plan, columns: &[Column], context: &Arc<TaskContext>) -> Result<BatchStreams> {
    let partitions = 0..plan.output_partitioning().partition_count();
    let streams: Vec<_> =
        partitions.map(|partition| plan.execute(partition, context.clone())).try_collect()?;
    Ok(BatchStreams::adopt(columns, streams.into_iter().map(StreamExt::boxed)))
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
