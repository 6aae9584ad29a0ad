//! What can go wrong, and where.

use std::fmt::Display;

use arrow::error::ArrowError;
use itertools::Itertools;

use crate::Version;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A lost compare-and-swap. Open the table again and look at what it holds now.
    #[error("another writer changed {table} before version {version} could be committed")]
    Conflict { table: String, version: Version },

    /// The store failed in the middle of a commit, so repeating the work could do it twice.
    #[error(
        "version {version} of {table} may have been committed; look at its history before you try again: {reason}"
    )]
    CommitUnconfirmed { table: String, version: Version, reason: String },

    #[error("the file {path} is missing; it may have been vacuumed")]
    FileMissing { path: String },

    #[error("the history of {table} does not hold version {version}; it may have expired")]
    HistoryUnavailable { table: String, version: Version },

    #[error("{table} uses {feature}, which Atoll does not support")]
    Unsupported { table: String, feature: String },

    /// A file that is not what its format says it must be.
    #[error("cannot read {path}: {reason}")]
    Corrupt { path: String, reason: String },

    /// The disk, the object store or the catalog failed or refused.
    #[error("cannot {action} {path}: {reason}")]
    Storage { action: &'static str, path: String, reason: String },

    /// A request that cannot be met as it stands.
    #[error("{0}")]
    Invalid(String),

    #[error(transparent)]
    Arrow(#[from] ArrowError),

    /// The caller's own error, on its way through a stream of batches.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

/// An error's message, and then those of its causes.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).join(": ")
}

impl Error {
    /// The file that is missing or unreadable, if that is what went wrong.
    pub fn damaged_file(&self) -> Option<&str> {
        match self {
            Self::FileMissing { path } | Self::Corrupt { path, .. } => Some(path),
            _ => None,
        }
    }

    pub(crate) fn conflict(table: impl Display, version: Version) -> Self {
        Self::Conflict { table: table.to_string(), version }
    }

    pub(crate) fn corrupt(path: impl Display, reason: impl Display) -> Self {
        Self::Corrupt { path: path.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn unsupported(table: impl Display, feature: impl Display) -> Self {
        Self::Unsupported { table: table.to_string(), feature: feature.to_string() }
    }

    pub(crate) fn missing(path: impl Display) -> Self {
        Self::FileMissing { path: path.to_string() }
    }

    pub(crate) fn no_history(table: impl Display, version: Version) -> Self {
        Self::HistoryUnavailable { table: table.to_string(), version }
    }
}
