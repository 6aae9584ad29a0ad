//! Starting and stopping.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

use crate::Settings;
use crate::connections::accept;
use crate::service::Service;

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
    if settings.read_token.is_some() && settings.token.is_none() {
        let message = "a token that can only read needs one beside it that allows everything";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    let threads = settings.options.threads.get();
    let (planning, computing) =
        (atoll_engine::runtime(2 * threads)?, atoll_engine::runtime(threads)?);
    let service = Arc::new(Service::new(settings, planning.handle(), computing.handle()));

    let serving = async {
        service.resume().await?;
        service.tasks.spawn_on(service.clone().keep_fresh(), computing.handle());
        accept(listener, &service).await;
        Ok(())
    };
    let served = tokio::select! {
        biased;
        () = stop => Ok(()),
        served = serving => served,
    };
    tracing::info!("stopping");
    service.stopping.cancel();
    service.tasks.close();
    if tokio::time::timeout(TIME_TO_DRAIN, service.tasks.wait()).await.is_err() {
        // Each commit is atomic, so the next refresh goes on from wherever this leaves the tables.
        tracing::warn!("stopped with work in progress");
    }
    service.abandoning.cancel();
    planning.shutdown_background();
    computing.shutdown_background();
    served
}
