//! `atoll serve`

use tokio::net::TcpListener;

use crate::args::Shared;
use crate::exit::{Exit, Failure, Result};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
}

pub(super) async fn run(Args { port, host }: Args, shared: &Shared) -> Result {
    shared.open()?;
    let unbound = |error| Failure::of(format!("cannot listen on {host}:{port}: {error}"));
    let listener = TcpListener::bind((host.as_str(), port)).await.map_err(unbound)?;
    output::note(format_args!("listening on http://{}", listener.local_addr().map_err(unbound)?));
    atoll_service::serve(listener, shared.root()).await.map_err(Failure::of)?;
    Ok(Exit::Done)
}
