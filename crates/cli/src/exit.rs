//! How a command ends.

use atoll_pipeline::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    /// A model, a statement or a check failed.
    Failed = 1,
    /// The arguments or the project are wrong, and nothing was tried.
    Usage = 2,
    /// As a shell reports Ctrl-C.
    Interrupted = 130,
}

impl Exit {
    pub(crate) fn done_if(succeeded: bool) -> Self {
        if succeeded { Self::Done } else { Self::Failed }
    }
}

/// What stops a command as a whole.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) problem: Problem,
    pub(crate) exit: Exit,
}

pub(crate) type Result<T = Exit> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn of(message: impl ToString) -> Self {
        Problem::new(message).into()
    }

    pub(crate) fn usage(problem: Problem) -> Self {
        Self { problem, exit: Exit::Usage }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.problem.fmt(f)
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, exit: Exit::Failed }
    }
}
