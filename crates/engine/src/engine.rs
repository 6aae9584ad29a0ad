//! The engine of one run.

use std::collections::HashMap;
use std::sync::Arc;

use atoll_exec::{ChangeCache, Clock, Context, PinnedSource, Resources};
use atoll_ir::Source;
use atoll_lake::{Indexes, Metrics, Snapshot};

use crate::state::stage_inputs::StageInputs;
use crate::state::stage_table::StageTable;
use crate::{Cluster, Inputs, Result, Upkeep};

/// Plans may nest a thousand deep. The memory is only reserved, until a plan that deep comes.
const STACK_BYTES: usize = 256 << 20;

/// The threads that wait for the disk or read files get those stacks too, and a limit on data
/// counts them. So they are no more than this, or than the cores.
const FEW_BLOCKING_THREADS: usize = 8;

/// A runtime whose threads have the stacks that binding and running plans need.
pub fn runtime(threads: usize) -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads.max(1))
        .max_blocking_threads(threads.max(FEW_BLOCKING_THREADS))
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
}

#[derive(Clone)]
pub struct Settings {
    pub threads: usize,
    /// In bytes. Past it, sorts, aggregates and joins spill to the temporary folder.
    pub memory_limit: Option<usize>,
    /// Where [`Engine::refresh`] runs, if not in this process.
    pub spark: Option<Cluster>,
}

/// Make one for each run: it keeps the changes that it has read or written, for the other models
/// that need them.
pub struct Engine {
    pub(crate) resources: Resources,
    pub(crate) changes: Arc<ChangeCache>,
    pub(crate) spark: Option<Cluster>,
    pub(crate) indexes: Option<Indexes>,
    pub(crate) upkeep: Upkeep,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Self> {
        let resources = Resources::new(settings.threads, settings.memory_limit);
        Ok(Self {
            resources,
            changes: Arc::default(),
            spark: settings.spark,
            indexes: None,
            upkeep: Upkeep::InLine,
        })
    }

    /// Has refreshes look keys up in these indexes, and build those that they miss.
    pub fn with_indexes(self, indexes: Indexes) -> Self {
        Self { indexes: Some(indexes), ..self }
    }

    pub fn with_upkeep(self, upkeep: Upkeep) -> Self {
        Self { upkeep, ..self }
    }

    pub fn upkeep(&self) -> Upkeep {
        self.upkeep
    }

    /// Says that the models of this run may read these columns of a table. Its rewritten files are
    /// then compared once, in all of them, and not once for each model.
    pub fn expect_reads(&self, table: &Snapshot, columns: Vec<String>) {
        self.changes.expect(table, columns);
    }

    /// For plans that read the pinned tables as they are.
    pub(crate) fn context(&self, inputs: &Inputs, metrics: Arc<Metrics>) -> Context {
        let sources = inputs
            .tables
            .iter()
            .map(|(name, table)| (Source::Table(name.clone()), PinnedSource::unchanged(table)));
        Context {
            resources: self.resources.clone(),
            sources: sources.collect(),
            scan_inputs: Default::default(),
            changes: self.changes.clone(),
            metrics,
            index_use: None,
            own_rows: None,
            scan_log: Default::default(),
            most_rows_reached: usize::MAX,
            clock: Clock { last_refresh: inputs.now, now: inputs.now },
        }
    }

    /// For the plans of a stage, with no source moved.
    pub(crate) fn context_of(
        &self,
        stored: &StageTable,
        pinned: &StageInputs,
        metrics: &Arc<Metrics>,
    ) -> Context {
        let own = stored
            .table
            .iter()
            .map(|table| (Source::Stage(stored.stage.index), PinnedSource::unchanged(table)));
        let sources = pinned
            .sources
            .iter()
            .map(|(source, table)| (source.clone(), PinnedSource::unchanged(table)))
            .chain(own);
        let last_refresh = stored.record.as_ref().map_or(pinned.now, |record| record.clock);
        let clock = Clock { last_refresh, now: pinned.now };
        let (resources, changes) = (self.resources.clone(), self.changes.clone());
        Context {
            resources,
            sources: sources.collect(),
            scan_inputs: HashMap::new(),
            changes,
            metrics: metrics.clone(),
            index_use: None,
            own_rows: None,
            scan_log: Default::default(),
            most_rows_reached: usize::MAX,
            clock,
        }
    }
}
