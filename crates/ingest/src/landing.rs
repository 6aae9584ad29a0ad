//! A folder that files land in: listing it, inferring its columns, and reading many files side by
//! side.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Fields, Schema};
use atoll_lake::Metrics;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::batch::{Assembler, Batcher, Outlet, Reading, Shape};
use crate::error::Fault;
use crate::infer::{Inference, of_text};
use crate::options::Format;
use crate::records::Sink;
use crate::survey::Finding;
use crate::text::Text;
use crate::{Columns, Depth, File, Options, Reach, Result, Survey, csv, json, listing, parquet};

/// Files that a sample looks into. A later one with a surprise costs a second pass, and no more.
const SAMPLED_FILES: usize = 64;
const INFERRED_AT_ONCE: usize = 4;

#[derive(Clone, Debug)]
pub struct Landing {
    /// A folder, a file or a pattern.
    pub path: String,
    /// What a relative path starts from.
    pub root: PathBuf,
    pub options: Options,
    pub accounts: atoll_lake::Accounts,
}

/// What came of each file that has been read to its end, by its path.
#[derive(Clone, Default)]
pub struct Readings(Arc<Mutex<BTreeMap<String, Reading>>>);

impl Readings {
    pub fn take(&self) -> BTreeMap<String, Reading> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Landing {
    /// What is listed: the path, up to the part that has its first wildcard.
    pub fn folder(&self) -> &str {
        listing::split(&self.path).0
    }

    pub fn is_pattern(&self) -> bool {
        !listing::split(&self.path).1.is_empty()
    }

    /// The files that are there now, in order of name. Hidden, unfinished and empty ones are left
    /// out.
    pub async fn list(&self) -> Result<Vec<File>> {
        listing::list(&self.path, &self.root, &self.accounts, &self.options).await
    }

    /// The files that a path from the same root could name.
    pub fn reach(&self, path: &str) -> Result<Reach> {
        Reach::new(path, &self.root, &self.accounts)
    }

    /// The columns to read `files` into. `settled` is the [`Columns::data`] of the last run, if
    /// there was one.
    pub async fn columns(
        &self,
        settled: Option<&Fields>,
        files: &[File],
        depth: Depth,
    ) -> Result<Columns> {
        let known = Columns::known(&self.options, settled, depth);
        let most = if depth == Depth::Sample { SAMPLED_FILES } else { usize::MAX };
        Ok(self.look_into(&files[..files.len().min(most)], &known, &Survey::default()).await?.1)
    }

    /// Adds files to a survey. The columns are those that [`Self::columns`] gives for all the files
    /// at once and whole, provided that the new survey [continues](Survey::continues) the earlier
    /// one.
    pub async fn survey(&self, earlier: &Survey, files: &[File]) -> Result<(Survey, Columns)> {
        self.look_into(files, &Columns::known(&self.options, None, Depth::Whole), earlier).await
    }

    async fn look_into(
        &self,
        files: &[File],
        known: &Columns,
        earlier: &Survey,
    ) -> Result<(Survey, Columns)> {
        let mut files = if known.open { files } else { &[] };
        let (mut survey, mut columns) = (Survey::default(), known.clone());
        let inspect = |file: File, known: &Arc<(Options, Columns)>| {
            let known = known.clone();
            on_own_thread(file, move |file| {
                Ok((file.path.clone(), infer(file, &known.0, &known.1)?))
            })
        };

        // The first file that has rows goes alone, so that its names help to find the headers of
        // the others.
        let mut shared = Arc::new((self.options.clone(), known.clone()));
        while let [file, others @ ..] = files
            && survey.first().is_none()
            && earlier.first().is_none_or(|(first, _)| file.path < *first)
        {
            let (path, finding) = inspect(file.clone(), &shared).await?;
            survey.push(path, finding, &mut columns);
            files = others;
        }
        if let Some((_, first)) = survey.first().or(earlier.first()) {
            Arc::make_mut(&mut shared).1.absorb(first.columns());
        }
        let inspecting = stream::iter(files.to_vec()).map(move |file| inspect(file, &shared));
        let mut findings = inspecting.buffered(INFERRED_AT_ONCE).boxed();
        while let Some((path, finding)) = findings.try_next().await? {
            survey.push(path, finding, &mut columns);
        }
        Ok(survey.merge(earlier, known))
    }

    /// Reads each file once, on up to `threads` streams. `wanted` are names of [`Columns::fields`].
    pub fn read(
        &self,
        files: &[File],
        columns: &Columns,
        wanted: &[&str],
        threads: usize,
        readings: &Readings,
        metrics: &Arc<Metrics>,
    ) -> Vec<BoxStream<'static, Result<RecordBatch>>> {
        let fields = columns.fields();
        let projection: Vec<_> =
            wanted.iter().filter_map(|name| Some(fields.find(name)?.0)).collect();
        let schema = Arc::new(Schema::new(
            projection.iter().map(|&at| fields[at].clone()).collect::<Fields>(),
        ));
        let (options, columns, metrics) = (self.options.clone(), columns.clone(), metrics.clone());
        let shape = Arc::new(Shape { options, columns, projection, schema, metrics });
        let queue = Arc::new(Mutex::new(VecDeque::from(files.to_vec())));
        let stream = |_| {
            let (shape, queue, readings) = (shape.clone(), queue.clone(), readings.clone());
            let next = move || queue.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
            stream::iter(std::iter::from_fn(next))
                .flat_map(move |file| batches(file, &shape, &readings))
                .boxed()
        };
        (0..threads.min(files.len()).max(1)).map(stream).collect()
    }
}

/// A file's batches, made on another thread a little ahead of their reader.
fn batches(
    file: File,
    shape: &Arc<Shape>,
    readings: &Readings,
) -> BoxStream<'static, Result<RecordBatch>> {
    let (sender, mut receiver) = mpsc::channel(2);
    let (shape, readings) = (shape.clone(), readings.clone());
    let ending = on_own_thread(file, move |file| {
        let mut outlet = |batch| {
            sender.blocking_send(batch).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        let reading = read(file, &shape, &mut outlet)?;
        shape.metrics.count(&file.location, file.size, 0);
        if !sender.is_closed() {
            readings
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(file.path.clone(), reading);
        }
        Ok(())
    });
    let failure =
        stream::once(ending).filter_map(|ending| std::future::ready(ending.err().map(Err)));
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(failure).boxed()
}

/// Starts at once. A decoder that panics on a corrupt file fails that file alone.
fn on_own_thread<T: Send + 'static>(
    file: File,
    work: impl FnOnce(&File) -> Result<T, Fault> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let path = file.path.clone();
    let task = spawn_blocking(move || work(&file));
    async move {
        task.await
            .unwrap_or_else(|error| Err(Fault::new(error)))
            .map_err(|fault| fault.in_file(&path))
    }
}

fn infer(file: &File, options: &Options, known: &Columns) -> Result<Finding, Fault> {
    let format = file.format(options)?;
    let mut found = match format {
        Format::Parquet => parquet::columns(file)?,
        format => {
            let mut inference = Inference::new(known, options);
            read_text(file, format, options, known, &mut inference)?;
            inference.finish()
        }
    };
    let type_of = |text| if options.infer_types { of_text(text) } else { DataType::Utf8View };
    if !found.is_empty() {
        let folders = file.partition.iter();
        found.extend(
            folders.map(|(name, text)| {
                (name.clone(), text.as_deref().map_or(DataType::Null, type_of))
            }),
        );
    }
    Ok(Finding::new(found, format == Format::Csv))
}

fn read(file: &File, shape: &Shape, outlet: Outlet) -> Result<Reading, Fault> {
    let assembler = Assembler::new(shape, file, outlet);
    match file.format(&shape.options)? {
        Format::Csv | Format::Parquet if shape.options.variant_column.is_some() => {
            Err(Fault::new("`singleVariantColumn` is for JSON, and this file is not JSON"))
        }
        Format::Parquet => parquet::read(file, assembler),
        format => {
            let mut batcher = Batcher::new(assembler)?;
            read_text(file, format, &shape.options, &shape.columns, &mut batcher)?;
            batcher.finish()
        }
    }
}

fn read_text(
    file: &File,
    format: Format,
    options: &Options,
    known: &Columns,
    sink: &mut impl Sink,
) -> Result<(), Fault> {
    let mut text = Text::open(file.bytes(), options.encoding)?;
    if format == Format::Csv {
        csv::read(&mut text, &options.csv, known, sink)
    } else {
        json::read(&mut text, options.variant_column.as_deref(), sink)
    }
}
