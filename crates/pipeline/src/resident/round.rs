//! Refreshes some models from one pinning of their sources, and reports on each as it is done, so
//! that it can start again while slower ones go on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use atoll_engine::Upkeep;
use atoll_ir::TableName;
use atoll_project::entry::StoredModel;
use atoll_project::{Definition, File};
use chrono::{DateTime, SubsecRound, Utc};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::{Event, Resident};
use crate::walk::Start;
use crate::{Observer, Options, Problem, Project, Refreshed, Selection, Status};

pub(super) struct Round {
    pub(super) id: Uuid,
    pub(super) began: DateTime<Utc>,
    pub(super) models: Selection,
}

/// What a round has done to one model.
pub(super) struct Done {
    pub(super) model: TableName,
    pub(super) round: Uuid,
    pub(super) began: DateTime<Utc>,
    pub(super) report: Refreshed,
    /// The project whose event log is to have it.
    pub(super) log: Option<Project>,
}

struct Reporter {
    round: Round,
    /// By the names that reports have.
    names: HashMap<String, TableName>,
    told: Mutex<HashMap<String, Refreshed>>,
    events: UnboundedSender<Event>,
}

impl Round {
    /// Every model is reported on, however it ends.
    pub(super) async fn run(self, resident: Arc<Resident>, events: UnboundedSender<Event>) {
        if self.is_outdated().await {
            let _ = events.send(Event::Outdated(self.id));
            return;
        }
        let (models, now) = (self.models.clone(), resident.now.unwrap_or(self.began));
        let names = models.models().map(|model| (model.name.to_string(), model.name.clone()));
        let (names, told) = (names.collect(), Mutex::default());
        let reporter = Arc::new(Reporter { round: self, names, told, events });
        let (now, observer) = (now.trunc_subsecs(6), reporter.clone());
        let options = Options { now, observer, log: None, ..resident.options.clone() };
        let refreshing = AbortOnDropHandle::new(tokio::spawn(async move {
            let start = Start::refreshing(&models.project, &options, Upkeep::Behind)?;
            models.refresh_from(start, &options).await
        }));
        let limit = resident.time_limit;
        let ending = match tokio::time::timeout(limit, refreshing).await {
            Ok(Ok(ending)) => ending,
            Ok(Err(error)) => Err(Problem::new(format!("internal error: {error}"))),
            Err(_) => Err(Problem::new(format!("stopped at the time limit of {limit:?}"))),
        };
        match ending {
            Ok(reports) => {
                reports.into_iter().filter(|r| !r.succeeded()).for_each(|r| reporter.send(r))
            }
            Err(problem) => reporter.fail_the_rest(&problem),
        }
    }

    /// Whether an edit or a statement has dropped or replaced one of its models, which it would now
    /// bring back.
    async fn is_outdated(&self) -> bool {
        if self.models.has_stale_file() {
            return true;
        }
        for index in 0..self.models.models().count() {
            let Definition { location: Some(folder), body: Ok(_), file, .. } =
                self.models.model(index)
            else {
                continue;
            };
            let is_same = |now: StoredModel| File::of_text("", &now.statement).sql == file.sql;
            if StoredModel::read(folder).await.is_ok_and(|now| !now.is_some_and(is_same)) {
                return true;
            }
        }
        false
    }
}

impl Reporter {
    fn send(&self, report: Refreshed) {
        let Round { id, began, models } = &self.round;
        let (model, project) = (self.names[&report.name].clone(), &models.project);
        let log = project.keeps_event_log().then(|| project.clone());
        let done = Done { model, round: *id, began: *began, report, log };
        let _ = self.events.send(Event::Done(done.into()));
    }

    fn fail_the_rest(&self, problem: &Problem) {
        for name in self.names.keys().filter(|name| !self.told().contains_key(*name)) {
            self.send(Refreshed {
                status: Status::Failed,
                reason: Some(problem.message.clone()),
                error: Some(problem.clone()),
                ..Refreshed::unchanged(name.clone())
            });
        }
    }

    fn told(&self) -> MutexGuard<'_, HashMap<String, Refreshed>> {
        self.told.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Reporter {
    fn refreshed(&self, report: &Refreshed) {
        let earlier = self.told().insert(report.name.clone(), report.clone());
        let news = earlier.map_or_else(|| Some(report.clone()), |earlier| report.since(&earlier));
        news.into_iter().for_each(|report| self.send(report));
    }
}
