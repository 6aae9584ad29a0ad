//! Work that follows a commit, and whose failure must not fail the refresh.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use atoll_lake::Location;
use futures::future::BoxFuture;

use crate::Result;

/// After tidying, a model rests this many times as long as that took.
const REST: u32 = 200;

/// Meanwhile its commits pile up, which every reader that starts must replay.
const LONGEST_REST: Duration = Duration::from_secs(60);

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

    /// For a model's checkpoints and clean-ups. They take longer the more of its past it keeps, and
    /// so behind they are spaced out, to stay a small share of the process's time.
    pub(crate) async fn tidy(self, model: &Location, work: BoxFuture<'static, Result<()>>) {
        let with_rest = async move {
            let (start, done) = (Instant::now(), work.await);
            if self == Self::Behind {
                tokio::time::sleep((start.elapsed() * REST).min(LONGEST_REST)).await;
            }
            done
        };
        self.run(model, Box::pin(with_rest)).await
    }
}

/// The refresh is committed by now, and the next one will try again.
pub(crate) fn upkeep<E: std::fmt::Display>(result: Result<(), E>) {
    if let Err(error) = result {
        tracing::warn!(%error, "upkeep was left unfinished");
    }
}
