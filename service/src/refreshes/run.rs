//! Starts a refresh, and follows it to its end.

use std::io;
use std::sync::{Arc, OnceLock};

use atoll_pipeline::{Options, Refreshed, RunLog};
use axum::http::StatusCode;
use chrono::SubsecRound;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::{REMEMBERED, Refresh, RefreshRequest, RefreshStatus, Tracked, repeated, time};
use crate::pool::Ticket;
use crate::refusal::{Refusal, Result};
use crate::service::Service;

impl Service {
    /// Returns once the refresh is stored, and also says whether it is new. Of requests that race
    /// with one key, only one starts it.
    pub(crate) async fn start(
        self: &Arc<Self>,
        key: Option<String>,
        request: RefreshRequest,
    ) -> Result<(Tracked, bool)> {
        let (tracked, ticket) = {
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
            let tracked = Tracked::new(key, false, refresh);
            all.insert(id, tracked.clone());
            (tracked, ticket)
        };
        self.launch(tracked.clone(), Ok(ticket)).await;
        Ok((tracked, true))
    }

    /// Takes over the refreshes of the last process, and runs those that it did not end. Each gets
    /// one more try, since it may be what ended the process.
    pub(crate) async fn resume(self: &Arc<Self>) -> io::Result<()> {
        let store = &self.refreshes.store;
        for mut tracked in store.load().await? {
            let refresh = tracked.now();
            let was_resumed = std::mem::replace(&mut tracked.is_resumed, true);
            self.refreshes.all().insert(refresh.id, tracked.clone());
            if refresh.ended_at.is_none() {
                let twice = "the service was stopped twice before this refresh ended";
                let ticket = match was_resumed {
                    true => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, twice)),
                    false => self.refreshing.ticket(),
                };
                self.launch(tracked, ticket).await;
            }
        }
        Ok(())
    }

    /// Returns once it is stored and in the queue. It goes on even if this is dropped.
    async fn launch(self: &Arc<Self>, tracked: Tracked, ticket: Result<Ticket>) {
        let ((stored, is_stored), service) = (oneshot::channel::<()>(), self.clone());
        self.telemetry.unfinished.inc();
        self.tasks.spawn(async move {
            service.refreshes.store.save(&tracked, tracked.now()).await;
            drop(stored);
            service.follow(tracked, ticket).await;
        });
        let _ = is_stored.await;
    }

    async fn follow(self: Arc<Self>, tracked: Tracked, ticket: Result<Ticket>) {
        let log = Arc::new(OnceLock::<RunLog>::new());
        let running =
            async { ticket?.run(self.clone().refresh(tracked.clone(), log.clone())).await };
        let ending = tokio::select! {
            biased;
            () = self.abandoning.cancelled() => return,
            ended = running => ended,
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
        if let Some(log) = log.get()
            && let Err(problem) = log.finish(&models).await
        {
            tracing::warn!("{}", problem.message);
        }
        self.telemetry.refresh_ended(&tracked.now().id, status, &models);
        let ended = Refresh { status, models, error, ended_at: Some(time()), ..tracked.now() };
        let store = &self.refreshes.store;
        store.save(&tracked, ended.clone()).await;
        self.telemetry.unfinished.dec();
        tracked.state.send_replace(ended);
        while let Some(id) = self.forget_oldest() {
            store.remove(&id).await;
        }
    }

    fn forget_oldest(&self) -> Option<String> {
        let mut all = self.refreshes.all();
        let oldest = all.values().position(|tracked| tracked.state.borrow().ended_at.is_some());
        let oldest = oldest.filter(|_| all.len() > REMEMBERED)?;
        all.shift_remove_index(oldest).map(|(id, _)| id)
    }

    /// None if its turn came too late.
    async fn refresh(
        self: Arc<Self>,
        tracked: Tracked,
        log: Arc<OnceLock<RunLog>>,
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
        let selection = self.select_to_run(&select).await?;
        let log = Some(log.get_or_init(|| RunLog::new(selection.project())).clone());
        Ok(Some(
            selection
                .refresh(&Options { strategy, full_refresh, now, observer, log, ..options })
                .await?,
        ))
    }
}
