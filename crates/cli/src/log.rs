//! The log, on standard error. Only the service keeps one unasked; `ATOLL_LOG` sets what any
//! command logs.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use crate::commands::Command;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    /// An object a line
    Json,
}

pub(crate) fn start(command: &Command) {
    let (asked, is_terminal) =
        (EnvFilter::try_from_env("ATOLL_LOG").ok(), std::io::stderr().is_terminal());
    let (filter, format) = match (command, asked) {
        (Command::Serve(args), asked) => (
            asked.unwrap_or_else(|| EnvFilter::new("atoll=info")),
            args.log_format.unwrap_or(if is_terminal { Format::Text } else { Format::Json }),
        ),
        (_, Some(filter)) => (filter, Format::Text),
        (_, None) => return,
    };
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(is_terminal)
        .with_writer(std::io::stderr);
    match format {
        Format::Text => log.init(),
        Format::Json => log.json().flatten_event(true).init(),
    }
}
