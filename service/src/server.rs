//! Connections, and stopping.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::Settings;
use crate::routes::router;
use crate::service::Service;

/// Below the usual limit of 1,024 open files, so that refreshes have some left.
const MOST_CONNECTIONS: usize = 512;
/// It is also how long a connection may lie idle.
const TIME_FOR_HEADERS: Duration = Duration::from_secs(30);
const TIME_TO_DRAIN: Duration = Duration::from_secs(10);

/// Serves until `stop` ends, then gives the requests and the refresh in progress ten seconds.
pub async fn serve(
    listener: TcpListener,
    settings: Settings,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let address = listener.local_addr()?;
    if settings.token.is_none() && !address.ip().to_canonical().is_loopback() {
        let message = format!("a token is needed to listen on {address}, which others can reach");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let threads = settings.options.threads.get();
    let (planning, computing) =
        (atoll_engine::runtime(2 * threads)?, atoll_engine::runtime(threads)?);
    let service = Arc::new(Service::new(settings, planning.handle(), computing.handle()));

    tokio::select! {
        biased;
        () = stop => tracing::info!("stopping"),
        () = accept(listener, &service) => {}
    }
    service.stopping.cancel();
    service.tasks.close();
    if tokio::time::timeout(TIME_TO_DRAIN, service.tasks.wait()).await.is_err() {
        // Each commit is atomic, so the next refresh goes on from wherever this leaves the tables.
        tracing::warn!("stopped with work in progress");
    }
    planning.shutdown_background();
    computing.shutdown_background();
    Ok(())
}

async fn accept(listener: TcpListener, service: &Arc<Service>) {
    let (router, places) = (router(service.clone()), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    if let Ok(address) = listener.local_addr() {
        tracing::info!("listening on http://{address}/");
    }
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let talk = talk(stream, router.clone(), service.stopping.clone());
                service.tasks.spawn(async move {
                    talk.await;
                    drop(place);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot take a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn talk(stream: TcpStream, router: Router, stopping: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(TIME_FOR_HEADERS)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    let ended = tokio::select! {
        ended = &mut connection => ended,
        () = stopping.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "a connection broke off");
    }
}
