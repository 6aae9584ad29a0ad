//! What a run may use, and how it is asked to work.

use std::num::NonZero;
use std::sync::Arc;

use atoll_engine::{Engine, Settings, Strategy};
use atoll_lake::Metrics;
use chrono::{DateTime, Utc};
use sysinfo::System;

use crate::{NodeRun, Problem};

/// The share of the machine's memory that plans may hold. The rest is for the buffers that they do not count.
const MEMORY_SHARE: f64 = 0.6;

/// Models run side by side only while each can count on this much. A join's hash table cannot spill.
const MEMORY_FOR_A_MODEL: usize = 1536 << 20;

#[derive(Clone)]
pub struct Options {
    pub threads: NonZero<usize>,
    /// In bytes. By default a share of the machine's, or its container's.
    pub memory_limit: Option<usize>,
    pub strategy: Strategy,
    /// Recomputes materialized views, and empties streaming tables so that they read their streams from the start.
    pub full_refresh: bool,
    /// How many models run side by side. By default, as many as the threads and the memory leave room for.
    pub jobs: Option<NonZero<usize>>,
    /// The clock, for the whole run.
    pub now: DateTime<Utc>,
    pub observer: Arc<dyn Observer>,
}

/// Is told of work as it happens, from any thread.
pub trait Observer: Send + Sync {
    /// `metrics` go on rising until the model is finished.
    fn started(&self, _model: &str, _metrics: &Arc<Metrics>) {}
    fn finished(&self, _model: &str) {}
    /// A statement has succeeded, but not without cause for a look.
    fn warned(&self, _warning: &str) {}
    /// A job of a workflow has written a line.
    fn printed(&self, _job: &str, _line: &str) {}
    /// A node of a workflow has succeeded or failed.
    fn ran(&self, _node: &NodeRun) {}
}

impl Observer for () {}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            memory_limit: None,
            strategy: Strategy::Auto,
            full_refresh: false,
            jobs: None,
            now: Utc::now(),
            observer: Arc::new(()),
        }
    }
}

impl Options {
    /// An engine, and how many models it should be given at once.
    pub(crate) fn engine(&self) -> Result<(Engine, usize), Problem> {
        let memory_limit = self.memory_limit.or_else(share_of_memory);
        let settings = Settings { threads: self.threads.get(), memory_limit, progress: None };
        let fit = memory_limit.map_or(usize::MAX, |bytes| bytes / MEMORY_FOR_A_MODEL);
        // Small refreshes mostly wait on storage, so there is room for more of them than there are threads.
        let jobs = self.jobs.map_or(fit.clamp(1, 2 * self.threads.get()), NonZero::get);
        Ok((Engine::new(settings).map_err(Problem::new)?, jobs))
    }
}

fn share_of_memory() -> Option<usize> {
    let mut system = System::new();
    system.refresh_memory();
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0)?;
    let bytes = system.cgroup_limits().map_or(machine, |limits| limits.total_memory.min(machine));
    Some((bytes as f64 * MEMORY_SHARE) as usize)
}
