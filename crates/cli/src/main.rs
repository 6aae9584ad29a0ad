//! The `atoll` binary: it reads arguments, calls `atoll_pipeline` or `atoll_service`, and prints.
//!
//! `args` holds what all commands share, `commands` has a file for each, `output` lays out what
//! they print, and `bench` times one strategy against the other.

mod args;
mod bench;
mod commands;
mod exit;
mod log;
mod output;
mod progress;
mod scaffold;
mod signal;

use std::io::Write;

use atoll_memory::Counted;
use clap::Parser;
use mimalloc::MiMalloc;

use crate::args::Shared;
use crate::commands::Command;
use crate::exit::{Exit, Failure};

/// Keeps the results of SELECTs up to date as Delta tables, by computing only what changed.
#[derive(Parser)]
#[command(name = "atoll", version, after_help = "Start with `atoll demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[global_allocator]
static ALLOCATOR: Counted<MiMalloc> = Counted(MiMalloc);

fn main() {
    let mut cli = Cli::parse();
    cli.shared.limit_memory();
    log::start(&cli.command);
    let json = cli.shared.json;
    let runtime = atoll_engine::runtime(cli.shared.threads().get());
    let ended = match &runtime {
        // Spawned, since only the runtime's own threads have stacks deep enough for any query.
        Ok(runtime) => runtime
            .block_on(runtime.spawn(commands::run(cli.command, cli.shared)))
            .unwrap_or_else(|error| Err(Failure::of(format!("internal error: {error}")))),
        Err(error) => Err(Failure::of(format!("cannot start threads: {error}"))),
    };
    let exit: Exit = ended.unwrap_or_else(|failure| output::report(failure, json));
    leave(exit)
}

/// Leaves at once. Joining threads, and the allocator's own tidying at exit, would only add to the
/// time of a small refresh.
fn leave(exit: Exit) -> ! {
    let _ = std::io::stdout().flush();
    // SAFETY: it takes no pointer, and nothing is left that an exit handler would have to save.
    #[expect(unsafe_code)]
    unsafe {
        libc::_exit(exit as i32)
    }
}
