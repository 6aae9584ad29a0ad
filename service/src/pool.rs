//! Work is done on threads apart from those that serve, a few pieces at once, with a short queue
//! and a time limit.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use crate::refusal::{Refusal, Result};

pub(crate) struct Pool {
    /// What its pieces of work are called.
    name: &'static str,
    runtime: Handle,
    running: Arc<Semaphore>,
    /// For those that run and those that wait.
    places: Arc<Semaphore>,
    time_limit: Duration,
}

/// A place in a pool's queue.
pub(crate) struct Ticket {
    place: OwnedSemaphorePermit,
    runtime: Handle,
    running: Arc<Semaphore>,
    time_limit: Duration,
}

impl Pool {
    pub(crate) fn new(
        name: &'static str,
        runtime: &Handle,
        at_once: usize,
        queue: usize,
        limit: Duration,
    ) -> Self {
        let (running, places) =
            (Semaphore::new(at_once).into(), Semaphore::new(at_once + queue).into());
        Self { name, runtime: runtime.clone(), running, places, time_limit: limit }
    }

    /// Take it before reading a request's body, so that the bodies in memory are bounded too.
    pub(crate) fn ticket(&self) -> Result<Ticket> {
        let full = |_| {
            Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("too many {} are waiting", self.name),
            )
        };
        let place = self.places.clone().try_acquire_owned().map_err(full)?;
        Ok(Ticket {
            place,
            runtime: self.runtime.clone(),
            running: self.running.clone(),
            time_limit: self.time_limit,
        })
    }
}

impl Ticket {
    /// The time limit counts from when its turn comes. Dropping this stops the work.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let turn = self.running.acquire_owned().await.map_err(Refusal::internal)?;
        // Work that does not yield goes on after it is given up, and must keep its place until it
        // ends.
        let held = (turn, self.place);
        let task = AbortOnDropHandle::new(self.runtime.spawn(async move {
            let _held = held;
            work.await
        }));
        match tokio::time::timeout(self.time_limit, task).await {
            Ok(ended) => ended.map_err(Refusal::internal)?,
            Err(_) => Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("stopped at the time limit of {:?}", self.time_limit),
            )),
        }
    }
}
