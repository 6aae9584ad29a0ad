//! A job that is a program. It runs in the project's folder, and whatever it starts is stopped with
//! it.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use atoll_project::Command;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{self, Child};
use tokio_util::sync::CancellationToken;

use crate::Problem;

/// Between asking a program to stop and killing it.
const GRACE: Duration = Duration::from_secs(5);

/// How long output is awaited after the program has ended. Something that it left running may hold
/// the pipes open.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Output is handed on in pieces of at most this many bytes, even if it has no line breaks.
const LONGEST_LINE: u64 = 16 << 10;

/// Hands each line of output to `print`.
pub(super) async fn run(
    command: &Command,
    folder: &Path,
    print: &(dyn Fn(&str) + Sync),
    stop: &CancellationToken,
) -> Result<(), Problem> {
    let mut child = start(command, folder)?;
    let complaint = Mutex::new(String::new());
    let complain = |line: &str| {
        print(line);
        if !line.trim().is_empty() {
            *complaint.lock().unwrap_or_else(PoisonError::into_inner) =
                format!(": {}", line.trim());
        }
    };
    let status = {
        let output = futures::future::join(
            forward(child.stdout.take(), print),
            forward(child.stderr.take(), &complain),
        );
        let mut output = std::pin::pin!(output);
        let mut ending = std::pin::pin!(end(&mut child, stop));
        tokio::select! {
            _ = &mut output => ending.await,
            status = &mut ending => {
                let _ = tokio::time::timeout(LAST_WORDS, output).await;
                status
            }
        }
    };
    let status =
        status.map_err(|error| Problem::new(format!("cannot wait for the command: {error}")))?;
    let complaint = complaint.into_inner().unwrap_or_else(PoisonError::into_inner);
    if status.success() {
        Ok(())
    } else {
        Err(Problem::new(format!("the command ended with {status}{complaint}")))
    }
}

fn start(command: &Command, folder: &Path) -> Result<Child, Problem> {
    let shell = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
    let words: Vec<&str> = match command {
        Command::Line(line) => vec![shell[0], shell[1], line],
        Command::Words(words) => words.iter().map(String::as_str).collect(),
    };
    let (name, arguments) = (words[0], &words[1..]);
    let mut program =
        process::Command::new(if name.contains('/') { folder.join(name) } else { name.into() });
    program.args(arguments).current_dir(folder).kill_on_drop(true);
    program.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(unix)]
    program.process_group(0);
    program.spawn().map_err(|error| Problem::new(format!("cannot start `{name}`: {error}")))
}

async fn end(
    child: &mut Child,
    stop: &CancellationToken,
) -> std::io::Result<std::process::ExitStatus> {
    if let Some(status) = stop.run_until_cancelled(child.wait()).await {
        return status;
    }
    #[cfg(unix)]
    if let Some(group) =
        child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?))
    {
        use rustix::process::{Signal, kill_process_group};
        // Either fails only if the group is gone.
        let _ = kill_process_group(group, Signal::TERM);
        let _ = tokio::time::timeout(GRACE, child.wait()).await;
        let _ = kill_process_group(group, Signal::KILL);
    }
    let _ = child.start_kill();
    child.wait().await
}

async fn forward(pipe: Option<impl AsyncRead + Unpin>, print: &(dyn Fn(&str) + Sync)) {
    let Some(mut pipe) = pipe.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut pipe)
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut line)
        .await
        .is_ok_and(|length| length > 0)
    {
        print(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']));
        line.clear();
    }
}
