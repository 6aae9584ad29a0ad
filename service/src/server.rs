//! Running and stopping.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::routes::router;

const TIME_TO_DRAIN: Duration = Duration::from_secs(10);

/// Serves until SIGINT or SIGTERM, then gives the requests in progress ten seconds to end.
pub async fn serve(listener: TcpListener, project_dir: PathBuf) -> io::Result<()> {
    let stop_requested = stop_requested()?;
    let (stop, stopping) = oneshot::channel::<()>();
    let server = axum::serve(listener, router(project_dir)).with_graceful_shutdown(async {
        let _ = stopping.await;
    });
    let deadline = async {
        stop_requested.await;
        tracing::info!("stopping");
        drop(stop);
        tokio::time::sleep(TIME_TO_DRAIN).await;
    };
    tokio::select! {
        ended = server => ended,
        () = deadline => Ok(()),
    }
}

#[cfg(unix)]
fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
