//! Files as a source of a query.

use std::sync::{Arc, Once, OnceLock};
use std::task::Poll;

use arrow::datatypes::{Fields, Schema};
use atoll_engine::{Batches, ScanInput};
use atoll_ingest::{Columns, Depth, File, Landing, Readings};
use atoll_statements::Feed;
use futures::{StreamExt, TryStreamExt, stream};

use crate::failure::{Failure, Result};
use crate::runner::Runner;
use crate::tables::Table;

/// For choosing the side of a join to hold in memory.
const BYTES_PER_ROW: u64 = 50;

/// Some files of a path, with the columns that they are read into.
pub(crate) struct FileInput {
    pub(super) landing: Landing,
    pub(super) files: Vec<File>,
    pub(super) columns: Columns,
    pub(super) readings: Readings,
    /// The first error of a reader. The engine passes on only its words.
    pub(super) error: Arc<OnceLock<atoll_ingest::Error>>,
}

impl FileInput {
    pub(crate) async fn new(
        landing: Landing,
        files: Vec<File>,
        settled: Option<&Fields>,
        depth: Depth,
    ) -> Result<Self> {
        let columns = landing.columns(settled, &files, depth).await?;
        Ok(Self::with_columns(landing, files, columns))
    }

    pub(super) fn with_columns(landing: Landing, files: Vec<File>, columns: Columns) -> Self {
        Self { landing, files, columns, readings: Readings::default(), error: Arc::default() }
    }

    /// Fails if there is neither a file nor an option to say what the columns are.
    pub(crate) fn require_columns(&self) -> Result<()> {
        if self.columns.data().is_empty() {
            let failure = Failure::new(format!(
                "no file at `{}` has any rows, so its columns are unknown",
                self.landing.path
            ));
            return Err(failure.with_help(
                "check the path, which is relative to the project unless [paths] in atoll.toml maps it, or give a `schema`",
            ));
        }
        Ok(())
    }

    pub(crate) fn table(&self, feed: &Feed, with_metadata: bool) -> Table {
        let fields = self.columns.fields();
        let shown = &fields[..fields.len() - usize::from(!with_metadata)];
        Table {
            name: feed.name.clone(),
            schema: Arc::new(Schema::new(shown.to_vec())),
            snapshot: None,
        }
    }

    pub(crate) fn scan_input(&self, runner: &Runner) -> ScanInput {
        let estimated_rows = self.files.iter().map(|file| file.size / BYTES_PER_ROW + 1).sum();
        let (landing, files, columns) =
            (self.landing.clone(), self.files.clone(), self.columns.clone());
        let (readings, error) = (self.readings.clone(), self.error.clone());
        let (threads, metrics) = (runner.options.threads.get(), runner.metrics.clone());
        let open = move |names: &[&str]| {
            let streams =
                landing.read(&files, &columns, names, threads, &readings, &metrics).into_iter();
            let noting_errors = streams.map(|batches| {
                let first = error.clone();
                batches
                    .map_err(move |error| {
                        atoll_lake::Error::External(first.get_or_init(|| error).clone().into())
                    })
                    .boxed()
            });
            noting_errors.collect()
        };
        ScanInput::Streams { estimated_rows, open: Arc::new(open) }
    }

    /// For a query that has no report: it tells the observer of the first doubtful value.
    pub(super) fn supply_with_warning(&self, runner: &Runner) -> ScanInput {
        let scan_input = self.scan_input(runner);
        let ScanInput::Streams { estimated_rows, open } = scan_input else { return scan_input };
        let (readings, observer, once) =
            (self.readings.clone(), runner.options.observer.clone(), Once::new());
        let warn = Arc::new(move || {
            if let Some(doubt) = readings.take().into_values().find_map(|reading| reading.doubt) {
                once.call_once(|| observer.warned(&doubt.to_string()));
            }
        });
        let open = move |names: &[&str]| {
            let ending_in_warning = |batches: Batches| {
                let warn = warn.clone();
                let ending = stream::poll_fn(move |_| {
                    warn();
                    Poll::Ready(None)
                });
                batches.chain(ending).boxed()
            };
            open(names).into_iter().map(ending_in_warning).collect()
        };
        ScanInput::Streams { estimated_rows, open: Arc::new(open) }
    }
}
