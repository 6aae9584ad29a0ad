//! What all requests share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use atoll_pipeline::{Options, Problem, Project, Selection};
use chrono::{DateTime, SubsecRound, Utc};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::known::Declared;
use crate::pool::Pool;
use crate::recent::Recent;
use crate::refreshes::Refreshes;
use crate::refusal::Result;
use crate::telemetry::Telemetry;

const TIME_TO_PLAN: Duration = Duration::from_secs(60);
/// Each holds a connection, and some must be left for others.
const MOST_WAITING_POLLS: usize = 128;
const PICTURE_BYTES: usize = 64 << 20;

pub struct Settings {
    pub project: PathBuf,
    /// They override those of `atoll.toml`.
    pub vars: Vec<(String, String)>,
    /// One of those in `atoll.toml`; by default its `default_target`.
    pub target: Option<String>,
    /// For refreshes and statements. Their clock is that of each request, unless `now` fixes it.
    pub options: Options,
    pub now: Option<DateTime<Utc>>,
    /// What requests must bear. Without one, the service listens on loopback only.
    pub token: Option<String>,
    /// One that lets a request read and rewrite, and change nothing.
    pub read_token: Option<String>,
    /// For a refresh or a statement.
    pub time_limit: Duration,
    /// Between two looks at the project, and at the sources of a model that is refreshed on update.
    pub interval: Duration,
}

impl Settings {
    pub(crate) fn open_project(&self) -> std::result::Result<Project, Problem> {
        Project::open_target(&self.project, &self.vars, self.target.as_deref())
    }
}

pub(crate) struct Service {
    pub(crate) settings: Settings,
    /// For what reads no table's rows.
    pub(crate) planning: Pool,
    pub(crate) statements: Pool,
    pub(crate) refreshing: Pool,
    pub(crate) refreshes: Refreshes,
    pub(crate) declared: Declared,
    pub(crate) pictures: Recent<Uuid, Arc<str>>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) stopping: CancellationToken,
    /// The time to stop is up, and what still runs is left to the next start.
    pub(crate) abandoning: CancellationToken,
    /// For the requests that wait for the end of a refresh.
    pub(crate) polls: Semaphore,
    /// The connections and refreshes that a stop waits for.
    pub(crate) tasks: TaskTracker,
}

impl Service {
    /// Planning has threads of its own, so that it is not held up by those that compute.
    pub(crate) fn new(settings: Settings, planning: &Handle, computing: &Handle) -> Self {
        let (threads, time_limit) = (settings.options.threads.get(), settings.time_limit);
        let project = settings.open_project().ok();
        Self {
            planning: Pool::new("requests", planning, 2 * threads, 256, TIME_TO_PLAN),
            statements: Pool::new("statements", computing, threads.max(4), 32, time_limit),
            refreshing: Pool::new("refreshes", computing, 1, 64, time_limit),
            refreshes: Refreshes::of(project.as_ref()),
            declared: Declared::default(),
            pictures: Recent::new(PICTURE_BYTES),
            telemetry: Arc::default(),
            stopping: CancellationToken::new(),
            abandoning: CancellationToken::new(),
            polls: Semaphore::new(MOST_WAITING_POLLS),
            tasks: TaskTracker::new(),
            settings,
        }
    }

    /// The project is read anew each time, so that edits are seen.
    pub(crate) fn project(&self) -> Result<Project> {
        Ok(self.settings.open_project()?.confined())
    }

    /// With the models that statements made, as dbt's are. What those read widens no bounds.
    pub(crate) async fn project_to_show(&self, terms: &[String]) -> Result<Project> {
        Ok(self.project()?.with_models_to_show(terms).await?)
    }

    pub(crate) async fn select_to_run(&self, terms: &[String]) -> Result<Selection> {
        Ok(self.project()?.with_models_to_run(terms).await?.select(terms)?)
    }

    /// A request that brings its own schema is answered even if the project cannot be read.
    pub(crate) fn project_unless(&self, schema: Option<&str>) -> Result<Option<Project>> {
        schema.is_none().then(|| self.project()).transpose()
    }

    pub(crate) fn options(&self) -> Options {
        let now = self.settings.now.unwrap_or_else(Utc::now).trunc_subsecs(6);
        Options { now, ..self.settings.options.clone() }
    }
}
