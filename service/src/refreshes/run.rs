//! Starts a refresh, and follows it to its end.

use std::sync::{Arc, OnceLock};

use atoll_pipeline::{Options, Project, Refreshed};
use chrono::SubsecRound;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{REMEMBERED, Refresh, RefreshRequest, RefreshStatus, Tracked, repeated, time};
use crate::pool::Ticket;
use crate::refusal::Result;
use crate::service::Service;

impl Service {
    /// Also says whether the refresh is new. Of requests that race with one key, only one starts
    /// it.
    pub(crate) fn start(
        self: &Arc<Self>,
        key: Option<String>,
        request: RefreshRequest,
    ) -> Result<(Tracked, bool)> {
        let mut all = self.refreshes.all();
        if let Some(tracked) = repeated(&all, key.as_deref(), &request)? {
            return Ok((tracked, false));
        }
        let (ticket, id) = (self.refreshing.ticket()?, Uuid::new_v4().to_string());
        let refresh = Refresh {
            id: id.clone(),
            status: RefreshStatus::Queued,
            request,
            created_at: time(),
            started_at: None,
            ended_at: None,
            models: Vec::new(),
            error: None,
        };
        let tracked =
            Tracked { key, state: watch::Sender::new(refresh), cancel: CancellationToken::new() };
        if all.len() >= REMEMBERED
            && let Some(oldest) =
                all.values().position(|tracked| tracked.state.borrow().ended_at.is_some())
        {
            all.shift_remove_index(oldest);
        }
        all.insert(id, tracked.clone());
        self.telemetry.unfinished.inc();
        self.tasks.spawn(self.clone().follow(tracked.clone(), ticket));
        Ok((tracked, true))
    }

    async fn follow(self: Arc<Self>, tracked: Tracked, ticket: Ticket) {
        let opened = Arc::new(OnceLock::<Project>::new());
        let ending = tokio::select! {
            biased;
            ended = ticket.run(self.clone().refresh(tracked.clone(), opened.clone())) => ended,
            () = tracked.cancel.cancelled() => Ok(None),
        };
        let (status, models, error) = match ending {
            Ok(Some(models)) if models.iter().all(Refreshed::succeeded) => {
                (RefreshStatus::Succeeded, models, None)
            }
            Ok(Some(models)) => (RefreshStatus::Failed, models, None),
            Ok(None) => (RefreshStatus::Cancelled, tracked.now().models, None),
            Err(refusal) => (RefreshStatus::Failed, tracked.now().models, Some(*refusal.error)),
        };
        // What was committed is logged, however the refresh has ended.
        if let Some(project) = opened.get()
            && let Err(problem) = project.log_events(&models).await
        {
            tracing::warn!("{}", problem.message);
        }
        self.telemetry.refresh_ended(&tracked.now().id, status, &models);
        self.telemetry.unfinished.dec();
        tracked.state.send_modify(|refresh| {
            (refresh.status, refresh.models, refresh.error, refresh.ended_at) =
                (status, models, error, Some(time()));
        });
    }

    /// None if its turn came too late.
    async fn refresh(
        self: Arc<Self>,
        tracked: Tracked,
        opened: Arc<OnceLock<Project>>,
    ) -> Result<Option<Vec<Refreshed>>> {
        let begin = |refresh: &mut Refresh| {
            let is_wanted = !tracked.cancel.is_cancelled() && !self.stopping.is_cancelled();
            if is_wanted {
                (refresh.status, refresh.started_at) = (RefreshStatus::Running, Some(time()));
            }
            is_wanted
        };
        if !tracked.state.send_if_modified(begin) {
            return Ok(None);
        }
        let (RefreshRequest { select, strategy, full_refresh, now }, options) =
            (tracked.now().request, self.options());
        let (now, observer) = (now.unwrap_or(options.now).trunc_subsecs(6), Arc::new(tracked));
        let project = self.project()?;
        let selection = opened.get_or_init(|| project).select(&select)?;
        Ok(Some(
            selection
                .refresh(&Options { strategy, full_refresh, now, observer, ..options })
                .await?,
        ))
    }
}
