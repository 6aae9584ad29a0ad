//! Keeps models fresh for as long as the process lives: for `atoll serve`, those that state a
//! [`Timing`](atoll_statements::Timing), and for `--watch` all that are selected.
//!
//! A refresh that finds nothing to do is cheap and writes nothing, so there is no other way of
//! looking for changes: a model is simply refreshed when its time has come. All that must last is
//! in the tables, and a new process learns from them where the last one was.
//!
//! | Module | Job |
//! |---|---|
//! | `survey` | reads the project, again and again |
//! | `commits` | hears of commits on a local disk, so that they need not wait for a look |
//! | `agenda` | which models are due, and when the next will be |
//! | `round` | refreshes some models, and reports on each as it is done |
//! | `teller` | logs those reports, and passes them on |

mod agenda;
mod commits;
mod round;
mod survey;
mod teller;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use atoll_ir::TableName;
use chrono::{DateTime, Utc};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use uuid::Uuid;

use self::agenda::Agenda;
use self::round::{Done, Round};
use self::survey::Survey;
pub use self::teller::News;
use self::teller::Teller;
use crate::{Options, Problem, Project, Selection};

pub struct Resident {
    /// Reads the project as it is now.
    pub open: Box<dyn Fn() -> Result<Project, Problem> + Send + Sync>,
    /// The terms of a selection. Those of its models that state no timing are then refreshed on
    /// update. Without one, only the models that state a timing are kept.
    pub watched: Option<Vec<String>>,
    pub options: Options,
    /// Fixes the clock that queries see.
    pub now: Option<DateTime<Utc>>,
    /// Between two looks at the project, and at the sources of a model that is refreshed on update.
    pub interval: Duration,
    /// For one refresh.
    pub time_limit: Duration,
}

enum Event {
    /// None if the project cannot be read.
    Surveyed(Option<Survey>),
    /// A source of these models has a new commit.
    Committed(Vec<TableName>),
    Done(Box<Done>),
    /// This round has done nothing, since its models are no longer as they were surveyed.
    Outdated(Uuid),
}

impl Resident {
    /// Dropping it stops the refreshes that are under way. Each commit is atomic, so that loses
    /// nothing.
    pub async fn run(self, news: mpsc::UnboundedSender<News>) -> Infallible {
        atoll_lake::stay_warm();
        let (resident, mut tasks) = (Arc::new(self), JoinSet::new());
        let (events, mut inbox) = mpsc::unbounded_channel();
        let edited = Arc::new(Notify::new());
        tasks.spawn(survey::repeat(resident.clone(), edited.clone(), events.clone(), news.clone()));
        let teller = Teller::start(news, &mut tasks);
        let (mut agenda, mut all) = (Agenda::new(resident.interval), None::<Selection>);
        let mut arrived = Vec::new();
        loop {
            let now = Utc::now();
            if let Some(all) = &all
                && let Some((id, names)) = agenda.start(now)
            {
                let round = Round { id, began: now, models: all.among(&names) };
                tasks.spawn(round.run(resident.clone(), events.clone()));
            }
            let arriving = inbox.recv_many(&mut arrived, usize::MAX);
            let _ = tokio::time::timeout(agenda.time_to_next(now), arriving).await;
            let now = Utc::now();
            for event in arrived.drain(..) {
                match event {
                    Event::Surveyed(None) => all = None,
                    Event::Surveyed(Some(Survey { selection, plans })) => {
                        agenda.replan(plans);
                        all = Some(selection);
                    }
                    Event::Committed(models) => agenda.stir(&models, now),
                    Event::Outdated(round) => {
                        agenda.release(round, now);
                        all = None;
                        edited.notify_one();
                    }
                    Event::Done(done) => {
                        agenda.note(&done, now);
                        teller.tell(*done);
                    }
                }
            }
            while tasks.try_join_next().is_some() {}
        }
    }
}
