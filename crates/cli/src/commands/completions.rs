//! `atoll completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::exit::{Exit, Result};
use crate::{Cli, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub(super) fn run(Args { shell }: Args) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "atoll", &mut script);
    output::write(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Done)
}
