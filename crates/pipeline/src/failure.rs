//! Why work on a model or a statement stopped, and whether trying again could help.

use atoll_ir::SqlError;

use crate::{Problem, Project};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

pub(crate) const START_OVER: &str =
    "refresh with --full-refresh, which empties the table and reads its streams from the start";

pub(crate) struct Failure {
    pub(crate) problem: Problem,
    pub(crate) remedy: Option<Remedy>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Remedy {
    /// Another writer got ahead.
    NewPins,
    /// Memory ran out.
    RunningAlone,
    /// A sample of some files did not show all their columns.
    WholeFiles,
    /// The rows that were copied from some files cannot stay under the columns of all of them.
    StartingOver,
    /// This file is at fault.
    LeavingOut(String),
    /// This file or folder of a table is missing or damaged.
    Repairing(String),
}

impl Failure {
    pub(crate) fn new(message: impl ToString) -> Self {
        Problem::new(message).into()
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { problem: self.problem.with_help(help), ..self }
    }

    /// As the user is to read it: damage comes with the way on for the table that it is in.
    pub(crate) fn told_in(self, project: &Project) -> Problem {
        let way_on = self
            .damaged_file()
            .filter(|_| self.problem.help.is_none())
            .and_then(|path| project.way_on(path));
        way_on.into_iter().fold(self.problem, Problem::with_help)
    }

    pub(crate) fn damaged_file(&self) -> Option<&str> {
        if let Some(Remedy::Repairing(path)) = &self.remedy { Some(path) } else { None }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, remedy: None }
    }
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        Problem::from(error).into()
    }
}

impl From<atoll_engine::Error> for Failure {
    fn from(error: atoll_engine::Error) -> Self {
        let remedy = match error {
            atoll_engine::Error::Raced => Some(Remedy::NewPins),
            atoll_engine::Error::OutOfMemory(_) => Some(Remedy::RunningAlone),
            _ => error.damaged_file().map(|path| Remedy::Repairing(path.into())),
        };
        Self { problem: Problem::new(error), remedy }
    }
}

impl From<atoll_lake::Error> for Failure {
    fn from(error: atoll_lake::Error) -> Self {
        atoll_engine::Error::from(error).into()
    }
}

impl From<atoll_ingest::Error> for Failure {
    fn from(error: atoll_ingest::Error) -> Self {
        let remedy = match &error {
            atoll_ingest::Error::Unforeseen { .. } => Some(Remedy::WholeFiles),
            atoll_ingest::Error::File { path, .. } => Some(Remedy::LeavingOut(path.clone())),
            atoll_ingest::Error::Listing(_) => None,
        };
        Self { problem: Problem::new(error), remedy }
    }
}

impl From<atoll_kafka::Error> for Failure {
    fn from(error: atoll_kafka::Error) -> Self {
        let way_on = match error {
            atoll_kafka::Error::Removed { .. } => {
                "to go on from the oldest record that is left, give failOnDataLoss => false"
            }
            atoll_kafka::Error::Replaced { .. } => {
                "to keep the rows, read it in a flow of a new name (CREATE FLOW), with the \
                 startingOffsets that you want"
            }
            _ => return Self::new(error),
        };
        Self::new(error).with_help(format!("{way_on}; or {START_OVER}"))
    }
}

/// How often work starts over because another writer got ahead of it.
pub(crate) const ROUNDS: u32 = 12;

/// Waits a random while, longer each round, so that racing writers fall out of step.
pub(crate) async fn back_off(round: u32) {
    tokio::time::sleep(std::time::Duration::from_millis(rand::random_range(0..10 << round.min(7))))
        .await;
}

/// Repeats work for as long as it loses races.
pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(work: impl Fn() -> F) -> Result<T> {
    for round in 1..ROUNDS {
        match work().await {
            Err(Failure { remedy: Some(Remedy::NewPins), .. }) => back_off(round).await,
            ending => return ending,
        }
    }
    work().await
}
