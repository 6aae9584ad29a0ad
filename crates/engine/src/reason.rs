//! Why a stage is recomputed.

use atoll_incremental::Obstacle;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    #[error("first build")]
    FirstBuild,
    #[error("its query changed")]
    Edited,
    /// Its query may be as it was, but not its table's clauses or the columns that it reads.
    #[error("{0}")]
    Redefined(String),
    #[error("its hidden state was lost")]
    StateLost,
    #[error("a full refresh was asked for")]
    Requested,
    #[error("its refresh policy is FULL")]
    Policy,
    #[error("{0}")]
    Operator(Obstacle),
    #[error("the change is so large that recomputing is cheaper")]
    Cheaper,
    #[error("another writer changed its table")]
    Tampered,
    #[error("the record of its last refresh is missing")]
    ProgressLost,
    #[error("`{0}` was dropped and made again")]
    SourceReplaced(String),
    #[error("`{column}` of `{table}` is no longer the column that it was")]
    ColumnReplaced { table: String, column: String },
    #[error("the history of `{0}` no longer reaches back to the last refresh")]
    HistoryExpired(String),
    #[error("{0} was vacuumed before its change was read")]
    Vacuumed(String),
    #[error("the change could not be computed: {0}")]
    ChangeFailed(String),
    #[error("this version of Atoll corrects {0}")]
    Corrected(String),
    #[error("its stored state was damaged: {0}")]
    Damaged(String),
    #[error(
        "the history of `{0}` was rewritten since the last refresh, as when a copy is put back"
    )]
    HistoryForked(String),
    #[error("the change could not be read: {0}")]
    ChangeUnreadable(String),
}

impl Reason {
    /// Whether there is nothing to start from, so that even a refresh that must be incremental may
    /// recompute.
    pub(crate) fn is_fresh_start(&self) -> bool {
        matches!(
            self,
            Self::FirstBuild
                | Self::Edited
                | Self::Redefined(_)
                | Self::Corrected(_)
                | Self::StateLost
                | Self::Damaged(_)
        )
    }

    /// For a file of a source's change that is missing or damaged.
    pub(crate) fn unreadable(error: atoll_lake::Error) -> Self {
        match error {
            atoll_lake::Error::FileMissing { path } => Self::Vacuumed(path),
            error => Self::ChangeUnreadable(error.to_string()),
        }
    }
}
