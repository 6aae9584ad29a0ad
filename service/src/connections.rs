//! Takes connections up to a limit, and makes room for a new one by closing the one that has been
//! idle longest.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use indexmap::IndexMap;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;

use crate::routes::router;
use crate::service::Service;

/// Below the usual limit of 1,024 open files, so that refreshes have some left.
const MOST_CONNECTIONS: usize = 512;
/// It is also how long a connection may lie idle.
const TIME_FOR_HEADERS: Duration = Duration::from_secs(30);
/// How long a client may take none of its answer.
const TIME_TO_READ: Duration = Duration::from_secs(30);
const TIME_TO_RETRY: Duration = Duration::from_millis(100);

/// The connections for which no request is being worked on, the one that has waited longest first.
#[derive(Default)]
struct Idle(Mutex<IndexMap<u64, CancellationToken>>);

struct Connection {
    number: u64,
    closing: CancellationToken,
    idle: Arc<Idle>,
    _place: OwnedSemaphorePermit,
}

pub(crate) async fn accept(listener: TcpListener, service: &Arc<Service>) {
    let (router, places) = (router(service.clone()), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let idle = Arc::new(Idle::default());
    if let Ok(address) = listener.local_addr() {
        tracing::info!("listening on http://{address}/");
    }
    for number in 0.. {
        match listener.accept().await {
            Ok((stream, _)) => {
                let (closing, _place) = (CancellationToken::new(), idle.place_among(&places).await);
                let connection =
                    Arc::new(Connection { number, closing, idle: idle.clone(), _place });
                connection.rest();
                service.tasks.spawn(connection.talk(
                    stream,
                    router.clone(),
                    service.stopping.clone(),
                ));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot take a connection");
                tokio::time::sleep(TIME_TO_RETRY).await;
            }
        }
    }
}

impl Idle {
    fn all(&self) -> MutexGuard<'_, IndexMap<u64, CancellationToken>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn place_among(&self, places: &Arc<Semaphore>) -> OwnedSemaphorePermit {
        loop {
            if places.available_permits() == 0
                && let Some((_, longest)) = self.all().shift_remove_index(0)
            {
                longest.cancel();
            }
            let place = tokio::time::timeout(TIME_TO_RETRY, places.clone().acquire_owned());
            if let Ok(Ok(place)) = place.await {
                return place;
            }
        }
    }
}

impl Connection {
    fn rest(&self) {
        self.idle.all().insert(self.number, self.closing.clone());
    }

    fn work(&self) {
        self.idle.all().shift_remove(&self.number);
    }

    async fn talk(self: Arc<Self>, stream: TcpStream, router: Router, stopping: CancellationToken) {
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(TIME_TO_READ));
        let routes = TowerToHyperService::new(router);
        let answer = |request| {
            self.work();
            let (answer, own) = (routes.call(request), self.clone());
            async move {
                let answer = answer.await;
                own.rest();
                answer
            }
        };
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_FOR_HEADERS)
            .serve_connection(TokioIo::new(Box::pin(stream)), service_fn(answer));
        let mut connection = std::pin::pin!(connection);
        let ended = tokio::select! {
            ended = &mut connection => ended,
            () = self.closing.cancelled() => Ok(()),
            () = stopping.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%error, "a connection broke off");
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.work();
    }
}
