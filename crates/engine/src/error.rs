//! Why a model could not be refreshed.

use arrow::error::ArrowError;
use datafusion_common::DataFusionError;

use crate::Reason;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Pin every source again, and run again.
    #[error("another refresh of this model keeps getting ahead of this one")]
    Raced,

    #[error("it cannot be refreshed incrementally: {0}")]
    NotIncremental(Reason),

    #[error(
        "{0} holds a table or files that Atoll did not create, and will not overwrite; rename the model or move them"
    )]
    NotOurs(String),

    #[error("{path} has format version {found}, and this Atoll reads up to {known}; upgrade Atoll")]
    NewerFormat { path: String, found: u64, known: u64 },

    #[error("{table} has no whole version to go back to: {damage}")]
    NoWholeVersion { table: String, damage: String },

    #[error("version {version} of {table} is not whole: {damage}")]
    NotWhole { table: String, version: atoll_lake::Version, damage: String },

    /// The model's definition cannot be stored as a table.
    #[error("{0}")]
    Definition(String),

    /// The query fails on its data.
    #[error("{0}")]
    Query(String),

    #[error("not enough memory: {0}; raise --memory-limit")]
    OutOfMemory(String),

    /// Spark could not be reached, or a job failed for another reason than its data.
    #[error("{0}")]
    Spark(String),

    #[error(transparent)]
    Lake(atoll_lake::Error),

    #[error("internal error: {0}")]
    Internal(String),
}

impl From<atoll_lake::Error> for Error {
    fn from(error: atoll_lake::Error) -> Self {
        match error {
            atoll_lake::Error::Conflict { .. } => Self::Raced,
            atoll_lake::Error::External(_) | atoll_lake::Error::Arrow(_) => Self::innermost(&error),
            error => Self::Lake(error),
        }
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::innermost(&error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::innermost(&error)
    }
}

impl Error {
    /// The file that is missing or unreadable, if that is what went wrong.
    pub fn damaged_file(&self) -> Option<&str> {
        if let Self::Lake(error) = self { error.damaged_file() } else { None }
    }

    /// An error crosses between the lake and the operators any number of times, and is wrapped at
    /// each crossing.
    fn innermost(error: &(dyn std::error::Error + 'static)) -> Self {
        use atoll_lake::Error as Lake;
        if let Some(error) = error.downcast_ref::<Lake>() {
            return match error {
                Lake::External(inner) => Self::innermost(inner.as_ref()),
                Lake::Arrow(inner) => Self::innermost(inner),
                Lake::FileMissing { path } => Self::Lake(Lake::FileMissing { path: path.clone() }),
                Lake::Corrupt { path, reason } => {
                    Self::Lake(Lake::Corrupt { path: path.clone(), reason: reason.clone() })
                }
                other => Self::Lake(Lake::Invalid(other.to_string())),
            };
        }
        if error.is::<atoll_memory::Exhausted>() {
            return Self::OutOfMemory(error.to_string());
        }
        if error.is::<atoll_exec::ReachesTooFar>() {
            return Self::NotIncremental(Reason::Cheaper);
        }
        match (
            error.downcast_ref::<DataFusionError>(),
            error.downcast_ref::<ArrowError>(),
            error.source(),
        ) {
            (Some(DataFusionError::Execution(message)), ..) => Self::Query(message.clone()),
            (.., Some(inner)) => Self::innermost(inner),
            (_, Some(arrow), _) => Self::Query(arrow.to_string()),
            (Some(other), ..) => Self::Internal(other.message().into()),
            _ => Self::Query(error.to_string()),
        }
    }
}
