//! What a run may use, and how it is asked to work.

use std::num::NonZero;
use std::sync::Arc;

use atoll_engine::{Cluster, Engine, Remote, Settings, Strategy};
use atoll_lake::Metrics;
use chrono::{DateTime, Utc};
use sysinfo::System;

use crate::{EngineKind, NodeRun, Problem, Project, Refreshed, RunLog};

/// The default limit, as a share of the machine's memory. A peak may be half as much again.
const MEMORY_SHARE: f64 = 0.6;

/// Models run side by side only while each can count on this much. With less they would spill.
const MEMORY_FOR_A_MODEL: usize = 1536 << 20;

/// Where Spark's own clients look for the server's address.
const REMOTE_VARIABLE: &str = "SPARK_REMOTE";

#[derive(Clone)]
pub struct Options {
    pub threads: NonZero<usize>,
    /// In bytes. By default a share of the machine's, or its container's.
    pub memory_limit: Option<usize>,
    pub strategy: Strategy,
    /// Recomputes materialized views, and empties streaming tables so that they read their streams
    /// from the start.
    pub full_refresh: bool,
    /// How many models run side by side. By default, as many as the threads and the memory leave
    /// room for.
    pub jobs: Option<NonZero<usize>>,
    /// By default Spark if `remote` is given, and else what the project says.
    pub engine: Option<EngineKind>,
    /// Spark Connect's address. By default the project's, or `SPARK_REMOTE`.
    pub remote: Option<Remote>,
    /// The clock, for the whole run.
    pub now: DateTime<Utc>,
    pub observer: Arc<dyn Observer>,
    /// Where models are logged as they are done. The caller finishes it.
    pub log: Option<RunLog>,
}

/// Is told of work as it happens, from any thread.
pub trait Observer: Send + Sync {
    /// `metrics` go on rising until the model is finished.
    fn started(&self, _model: &str, _metrics: &Arc<Metrics>) {}
    fn finished(&self, _model: &str) {}
    /// A model is up to date. If the refresh starts over, it is told of again, with all that was
    /// done to it so far.
    fn refreshed(&self, _report: &Refreshed) {}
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
            engine: None,
            remote: None,
            now: Utc::now(),
            observer: Arc::new(()),
            log: None,
        }
    }
}

impl Options {
    /// Makes their memory limit that of the process, which all its runs then share. It holds where
    /// the allocator is [`atoll_memory::Counted`].
    pub fn limit_process(&self) -> Option<usize> {
        self.memory_limit.or_else(share_of_memory).inspect(|bytes| atoll_memory::set_limit(*bytes))
    }

    /// The Spark that the project's models are to be refreshed on, if any.
    pub(crate) fn cluster(&self, project: &Project) -> Result<Option<Cluster>, Problem> {
        let own = project.engine_config();
        if self.engine.or(self.remote.as_ref().map(|_| EngineKind::Spark)).unwrap_or(own.kind)
            != EngineKind::Spark
        {
            return Ok(None);
        }
        let remote =
            match (self.remote.as_ref().or(own.remote.as_ref()), std::env::var(REMOTE_VARIABLE)) {
                (Some(remote), _) => remote.clone(),
                (None, Ok(text)) => text
                    .parse()
                    .map_err(|error| Problem::new(format!("{REMOTE_VARIABLE}: {error}")))?,
                (None, Err(_)) => {
                    let help = format!(
                        "give --remote sc://host:port, `remote` in atoll.toml, or {REMOTE_VARIABLE}"
                    );
                    return Err(Problem::new("the engine is Spark, but its address is not known")
                        .with_help(help));
                }
            };
        Ok(Some(Cluster { remote, settings: own.settings.clone() }))
    }

    /// An engine, and how many models it should be given at once.
    pub(crate) fn engine(&self) -> Result<(Engine, usize), Problem> {
        self.engine_on(None)
    }

    pub(crate) fn engine_on(&self, spark: Option<Cluster>) -> Result<(Engine, usize), Problem> {
        let memory_limit = self.memory_limit.or_else(share_of_memory);
        let fit = memory_limit
            .filter(|_| spark.is_none())
            .map_or(usize::MAX, |bytes| bytes / MEMORY_FOR_A_MODEL);
        let settings = Settings { threads: self.threads.get(), memory_limit, spark };
        // Small refreshes mostly wait on storage, so there is room for more of them than there are
        // threads.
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
