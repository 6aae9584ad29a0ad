//! Refreshes that outlive the request which starts them. They run one at a time, in the order of
//! their requests.

mod run;
mod store;

use std::sync::{Mutex, MutexGuard, PoisonError};

use atoll_engine::Strategy;
use atoll_pipeline::{Observer, Project, Refreshed};
use axum::http::StatusCode;
use chrono::{DateTime, SubsecRound, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use self::store::Store;
use crate::refusal::{Cause, Refusal, Result};

/// Past this many the oldest is forgotten, and its key with it.
const REMEMBERED: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub(crate) struct RefreshRequest {
    /// `name`, `+name` or `name+`. By default, every model.
    pub(crate) select: Vec<String>,
    /// `auto`, `incremental` or `full`.
    #[schema(value_type = String)]
    strategy: Strategy,
    /// Recomputes materialized views, and empties streaming tables.
    full_refresh: bool,
    /// Fixes the clock.
    #[schema(value_type = Option<String>, format = DateTime)]
    now: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Refresh {
    pub(crate) id: String,
    pub(crate) status: RefreshStatus,
    request: RefreshRequest,
    #[schema(value_type = String, format = DateTime)]
    created_at: DateTime<Utc>,
    #[schema(value_type = Option<String>, format = DateTime)]
    started_at: Option<DateTime<Utc>>,
    #[schema(value_type = Option<String>, format = DateTime)]
    ended_at: Option<DateTime<Utc>>,
    /// The models that are up to date so far or, once it has run to its end, all of them.
    models: Vec<Refreshed>,
    /// What stopped the refresh as a whole. A model's own error is in its report.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RefreshStatus {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone)]
pub(crate) struct Tracked {
    key: Option<String>,
    /// An earlier process of the service was to run it.
    is_resumed: bool,
    state: watch::Sender<Refresh>,
    pub(crate) cancel: CancellationToken,
}

pub(crate) struct Refreshes {
    /// By id, the oldest first.
    known: Mutex<IndexMap<String, Tracked>>,
    store: Store,
}

impl Tracked {
    fn new(key: Option<String>, is_resumed: bool, refresh: Refresh) -> Self {
        Self {
            key,
            is_resumed,
            state: watch::Sender::new(refresh),
            cancel: CancellationToken::new(),
        }
    }

    pub(crate) fn now(&self) -> Refresh {
        self.state.borrow().clone()
    }

    pub(crate) async fn ended(&self) {
        let _ = self.state.subscribe().wait_for(|refresh| refresh.ended_at.is_some()).await;
    }
}

impl Observer for Tracked {
    fn refreshed(&self, report: &Refreshed) {
        self.state.send_if_modified(|refresh| {
            if refresh.ended_at.is_none() {
                refresh.models.retain(|model| model.name != report.name);
                refresh.models.push(report.clone());
            }
            // Those who wait, wait for the end.
            false
        });
    }
}

impl Refreshes {
    pub(crate) fn of(project: Option<&Project>) -> Self {
        Self { known: Mutex::default(), store: Store::of(project) }
    }

    pub(crate) fn get(&self, id: &str) -> Result<Tracked> {
        let unknown = || format!("no such refresh: the service knows the last {REMEMBERED}");
        self.all().get(id).cloned().ok_or_else(|| Refusal::not_found(unknown()))
    }

    /// The newest first.
    pub(crate) fn latest(&self, most: usize) -> Vec<Refresh> {
        self.all().values().rev().take(most).map(Tracked::now).collect()
    }

    /// The refresh that an earlier request with this key has started.
    pub(crate) fn repeated(
        &self,
        key: Option<&str>,
        request: &RefreshRequest,
    ) -> Result<Option<Tracked>> {
        repeated(&self.all(), key, request)
    }

    fn all(&self) -> MutexGuard<'_, IndexMap<String, Tracked>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn repeated(
    all: &IndexMap<String, Tracked>,
    key: Option<&str>,
    request: &RefreshRequest,
) -> Result<Option<Tracked>> {
    match all.values().find(|tracked| key.is_some() && tracked.key.as_deref() == key) {
        Some(tracked) if tracked.state.borrow().request != *request => Err(Refusal::new(
            StatusCode::CONFLICT,
            "this Idempotency-Key was used for another request",
        )),
        found => Ok(found.cloned()),
    }
}

fn time() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(3)
}
