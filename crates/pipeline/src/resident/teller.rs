//! Writes reports to the event log and passes them on, some at a time, so that no refresh waits
//! for either. A failure or a warning that only repeats the last is told of once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;

use super::round::Done;
use crate::events::{REST, event};
use crate::{Problem, Refreshed, Status};

/// The reports of a small round all come within this time.
const LEAST_WAIT: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub enum News {
    Reports {
        /// In the order in which their models were done. A model may have several.
        reports: Vec<Refreshed>,
        /// The other models that were found up to date.
        unchanged: Vec<String>,
    },
    /// The project cannot be read, or the event log cannot be written.
    Mistake(Problem),
}

type Timed = (DateTime<Utc>, Done);

pub(super) struct Teller(UnboundedSender<Timed>);

impl Teller {
    pub(super) fn start(news: UnboundedSender<News>, tasks: &mut JoinSet<()>) -> Self {
        let (sender, inbox) = mpsc::unbounded_channel();
        tasks.spawn(pass_on(inbox, news));
        Self(sender)
    }

    pub(super) fn tell(&self, done: Done) {
        let _ = self.0.send((Utc::now(), done));
    }
}

async fn pass_on(mut inbox: UnboundedReceiver<Timed>, news: UnboundedSender<News>) {
    let (mut gists, mut wait) = (HashMap::new(), LEAST_WAIT);
    while let Some(first) = inbox.recv().await {
        tokio::time::sleep(wait).await;
        let (start, mut events, mut log) = (Instant::now(), Vec::new(), None);
        let (mut reports, mut unchanged) = (Vec::new(), Vec::new());
        let others = std::iter::from_fn(|| inbox.try_recv().ok());
        for (time, Done { round, report, log: own, .. }) in [first].into_iter().chain(others) {
            let gist = (report.reason.clone(), report.warnings.clone());
            let is_new = gists.insert(report.name.clone(), gist.clone()) != Some(gist);
            match report.status {
                Status::Unchanged if is_new && !report.warnings.is_empty() => reports.push(report),
                Status::Unchanged => unchanged.push(report.name),
                Status::Failed | Status::Skipped if !is_new => {}
                _ => {
                    events.push(event(round, time, &report));
                    reports.push(report);
                    log = own;
                }
            }
        }
        if let Some(project) = log
            && let Err(problem) = project.append_events(&events).await
        {
            let _ = news.send(News::Mistake(problem));
        }
        let _ = news.send(News::Reports { reports, unchanged });
        wait = (start.elapsed() * REST).clamp(LEAST_WAIT, LONGEST_WAIT);
    }
}
