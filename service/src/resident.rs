//! Keeps the schedules and lags that models state, for as long as the service runs.

use std::sync::Arc;

use atoll_pipeline::{News, Resident};
use tokio::sync::mpsc;

use crate::service::Service;

impl Service {
    /// Ends when the service stops.
    pub(crate) async fn keep_fresh(self: Arc<Self>) {
        let (settings, service) = (&self.settings, self.clone());
        let resident = Resident {
            open: Box::new(move || Ok(service.settings.open_project()?.confined())),
            watched: None,
            options: settings.options.clone(),
            now: settings.now,
            interval: settings.interval,
            time_limit: settings.time_limit,
        };
        let (news, mut inbox) = mpsc::unbounded_channel();
        let listening = async {
            while let Some(news) = inbox.recv().await {
                match news {
                    News::Reports { reports, unchanged } => {
                        reports.iter().for_each(|report| self.telemetry.model_ended(None, report));
                        unchanged.iter().for_each(|model| self.telemetry.is_up_to_date(model));
                    }
                    News::Mistake(problem) => tracing::warn!("{}", problem.message),
                }
            }
        };
        tokio::select! {
            () = self.stopping.cancelled() => {}
            () = listening => {}
            never = resident.run(news) => match never {},
        }
    }
}
