//! `atoll serve`

use std::io::ErrorKind;
use std::time::Duration;

use atoll_pipeline::{Patience, Problem};
use atoll_service::Settings;
use tokio::net::TcpListener;

use crate::args::{Shared, interval};
use crate::exit::{Exit, Failure, Result};
use crate::log::Format;
use crate::signal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The address to listen on. Any but loopback needs a token
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// What requests must bear. Prefer the variable, since other users can see a process's
    /// arguments
    #[arg(long, env = "ATOLL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A second token, with which requests can only read and rewrite
    #[arg(long, env = "ATOLL_READ_TOKEN", hide_env_values = true)]
    read_token: Option<String>,
    /// Stop a refresh or a statement that takes longer
    #[arg(long, value_name = "TIME", default_value = "12h", value_parser = Patience::limit)]
    timeout: Duration,
    /// How long to wait between two looks at the project, and at the sources of the models with
    /// TRIGGER ON UPDATE
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = interval)]
    interval: Duration,
    /// How to write the log, on standard error [default: text on a terminal, else json]
    #[arg(long, value_enum, ignore_case = true, value_name = "FORMAT")]
    pub(crate) log_format: Option<Format>,
}

fn checked(token: Option<String>) -> Result<Option<String>> {
    let token = token.map(|token| token.trim().to_owned());
    if token
        .as_ref()
        .is_some_and(|token| token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        return Err(Failure::usage(Problem::new(
            "a token is one or more ASCII letters, digits or signs",
        )));
    }
    Ok(token)
}

pub(super) async fn run(
    Args { port, host, token, read_token, timeout, interval, .. }: Args,
    shared: &Shared,
) -> Result {
    shared.open()?;
    let (token, read_token) = (checked(token)?, checked(read_token)?);
    if token.is_some() && token == read_token {
        return Err(Failure::usage(Problem::new("the two tokens must differ")));
    }
    let unbound = |error| Failure::of(format!("cannot listen on {host}:{port}: {error}"));
    let listener = TcpListener::bind((host.as_str(), port)).await.map_err(unbound)?;
    let (project, vars, options) = (shared.root(), shared.vars.clone(), shared.options());
    let settings = Settings {
        project,
        vars,
        target: shared.target.clone(),
        options,
        now: shared.now,
        token,
        read_token,
        time_limit: timeout,
        interval,
    };
    let stop = async {
        if signal::stop().await.is_err() {
            std::future::pending::<()>().await;
        }
    };
    match atoll_service::serve(listener, settings, stop).await {
        Ok(()) => Ok(Exit::Done),
        Err(error) if error.kind() == ErrorKind::InvalidInput => Err(Failure::usage(
            Problem::new(error).with_help("set ATOLL_TOKEN to a long random text"),
        )),
        Err(error) => Err(Failure::of(error)),
    }
}
