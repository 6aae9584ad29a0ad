//! `atoll refresh --watch`

use std::time::Duration;

use atoll_pipeline::{News, Options, Project, Resident};
use chrono::Utc;
use tokio::sync::mpsc;

use super::{tell, text};
use crate::args::Shared;
use crate::exit::{Exit, Failure, Result};
use crate::{output, signal};

pub(super) async fn run(
    terms: Vec<String>,
    options: Options,
    interval: Duration,
    shared: &Shared,
) -> Result {
    let (root, vars, target) = (shared.root(), shared.vars.clone(), shared.target.clone());
    let resident = Resident {
        open: Box::new(move || Project::open_target(&root, &vars, target.as_deref())),
        watched: Some(terms),
        options,
        now: shared.now,
        interval,
        time_limit: Duration::MAX,
    };
    output::note("Watching for changes. Ctrl-C stops.");
    let (news, inbox) = mpsc::unbounded_channel();
    tokio::select! {
        biased;
        stopped = signal::stop() => stopped.map(|()| Exit::Done).map_err(Failure::of),
        ended = print(inbox, shared.json) => ended,
        never = resident.run(news) => match never {},
    }
}

/// Ends when no one reads the output any more.
async fn print(mut inbox: mpsc::UnboundedReceiver<News>, json: bool) -> Result {
    while let Some(news) = inbox.recv().await {
        match news {
            News::Reports { reports, .. } if reports.is_empty() => {}
            News::Reports { reports, .. } => {
                let lines = match json {
                    true => serde_json::json!({ "models": reports }).to_string(),
                    false => format!("\n{}\n{}", Utc::now().format("%F %TZ"), text(&reports)),
                };
                if !output::write(&format!("{lines}\n"))? {
                    break;
                }
                tell(&reports);
            }
            News::Mistake(problem) => output::note(Failure::from(problem)),
        }
    }
    Ok(Exit::Done)
}
