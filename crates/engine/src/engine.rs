//! The engine of one run.

use std::sync::Arc;

use atoll_ir::Source;
use atoll_lake::Metrics;

use crate::exec::{Context, Machine};
use crate::source::{Bound, Changes};
use crate::{Cluster, Inputs, Result};

/// Plans may nest a thousand deep. The memory is only reserved, until a plan that deep comes.
const STACK_BYTES: usize = 256 << 20;

/// A runtime whose threads have the stacks that binding and running plans need.
pub fn runtime(threads: usize) -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads.max(1))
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

/// Make one for each run: it keeps the changes that it has read or written, for the other models that need them.
pub struct Engine {
    pub(crate) machine: Machine,
    pub(crate) changes: Arc<Changes>,
    pub(crate) spark: Option<Cluster>,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Self> {
        let machine = Machine::new(settings.threads, settings.memory_limit)?;
        Ok(Self { machine, changes: Arc::default(), spark: settings.spark })
    }

    /// For plans that read the pinned tables as they are.
    pub(crate) fn context(&self, inputs: &Inputs, metrics: Arc<Metrics>) -> Context {
        let sources = inputs.tables.iter().map(|(name, table)| (Source::Table(name.clone()), Bound::still(table)));
        Context {
            machine: self.machine.clone(),
            sources: sources.collect(),
            supplies: Default::default(),
            changes: self.changes.clone(),
            metrics,
            clock: [inputs.now; 2],
        }
    }
}
