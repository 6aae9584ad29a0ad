//! A progress bar on standard error, shown only on a terminal and only once work has taken a while.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use atoll_lake::Metrics;
use atoll_pipeline::{Observer, Options};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use crate::output::units;

const QUIET_AT_FIRST: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// Draws until it is dropped, and then clears its line.
pub(crate) struct Progress(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

#[derive(Default)]
struct Board(Mutex<State>);

#[derive(Default)]
struct State {
    running: Vec<(String, Arc<Metrics>)>,
    finished: u64,
}

impl Progress {
    /// Follows the run that `options` are then given to, which has this many models.
    pub(crate) fn follow(options: &mut Options, models: usize) -> Self {
        let board = Arc::new(Board::default());
        options.observer = board.clone();
        if !std::io::stderr().is_terminal() {
            return Self(None);
        }
        let (stop, stopped) = mpsc::channel();
        // A thread of its own, since the runtime's are all busy just when there is progress to
        // show.
        let painter = thread::Builder::new().spawn(move || paint(&board, models as u64, &stopped));
        Self(painter.ok().map(|painter| (stop, painter)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, painter)) = self.0.take() {
            drop(stop);
            let _ = painter.join();
        }
    }
}

fn paint(board: &Board, models: u64, stopped: &mpsc::Receiver<()>) {
    let start = Instant::now();
    let goes_on_for = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !goes_on_for(QUIET_AT_FIRST) {
        return;
    }
    let layout = if models > 1 {
        "{bar:20} {pos}/{len} {elapsed} {wide_msg}"
    } else {
        "{spinner} {elapsed} {wide_msg}"
    };
    let style =
        ProgressStyle::with_template(layout).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(models).with_style(style).with_elapsed(start.elapsed());
    while goes_on_for(TICK) {
        let state = board.state();
        let describe = |(model, metrics): &(String, Arc<Metrics>)| {
            format!(
                "{model}: {} rows, {}",
                units::count(metrics.rows_scanned()),
                units::bytes(metrics.bytes_read())
            )
        };
        bar.set_position(state.finished.min(models));
        bar.set_message(state.running.iter().map(describe).join(" · "));
        bar.tick();
    }
    bar.finish_and_clear();
}

impl Board {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Board {
    fn started(&self, model: &str, metrics: &Arc<Metrics>) {
        self.state().running.push((model.into(), metrics.clone()));
    }

    fn warned(&self, warning: &str) {
        crate::output::note(format_args!("warning: {warning}"));
    }

    fn finished(&self, model: &str) {
        let mut state = self.state();
        state.running.retain(|(name, _)| name != model);
        state.finished += 1;
    }
}
