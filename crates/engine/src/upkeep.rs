//! Work that follows a commit, and whose failure must not fail the refresh.

/// The refresh is committed by now, and the next one will try again.
pub(crate) fn upkeep<E: std::fmt::Display>(result: Result<(), E>) {
    if let Err(error) = result {
        tracing::warn!(%error, "upkeep was left unfinished");
    }
}
