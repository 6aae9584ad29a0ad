//! Work that follows a commit, and whose failure must not fail the refresh.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use futures::future::BoxFuture;

use crate::Result;

/// The subjects of the work that is going on behind.
static UNDER_WAY: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// When checkpoints, clean-ups and indexes are done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upkeep {
    /// Before the refresh returns.
    InLine,
    /// Beside whatever comes next. For a process that goes on running.
    Behind,
}

impl Upkeep {
    /// For work that commits nothing, and so is in no refresh's way.
    ///
    /// Until it is done, each next refresh finds the same work due. So while some is going on behind,
    /// any more on that `subject` is dropped.
    pub(crate) async fn run(self, subject: impl ToString, work: BoxFuture<'static, Result<()>>) {
        let under_way = || UNDER_WAY.lock().unwrap_or_else(PoisonError::into_inner);
        let subject = subject.to_string();
        if self == Self::InLine {
            upkeep(work.await);
        } else if under_way().insert(subject.clone()) {
            tokio::spawn(async move {
                upkeep(tokio::spawn(work).await.map(upkeep));
                under_way().remove(&subject);
            });
        }
    }
}

/// The refresh is committed by now, and the next one will try again.
pub(crate) fn upkeep<E: std::fmt::Display>(result: Result<(), E>) {
    if let Err(error) = result {
        tracing::warn!(%error, "upkeep was left unfinished");
    }
}
