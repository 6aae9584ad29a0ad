//! Runs the flows that are due, and commits their rows with their progress.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use atoll_engine::{Batches, ScanInput, Strategy, StreamCheckpoint};
use atoll_ir::{Query, TableName};
use atoll_lake::{Definition, Snapshot, Transaction};
use futures::StreamExt;
use itertools::Itertools;

use super::feeds::scan_of;
use super::numbering::Numbering;
use super::progress::{Progress, stamp};
use super::{Intake, Loader, Spec, Target};
use crate::Tally;
use crate::expectation::Sieve;
use crate::failure::{Failure, Result};

const INCOMING: &str = "incoming";
pub(crate) const STORED: &str = "change_events";
pub(crate) const SNAPSHOT_VERSION: &str = "snapshot_version";

pub(crate) struct Loaded {
    pub(crate) snapshot: Snapshot,
    /// False if there was nothing to do.
    pub(crate) committed: bool,
    /// Whether any flow had something to read.
    pub(super) was_due: bool,
    pub(crate) rows_inserted: u64,
    pub(crate) rows_deleted: u64,
    pub(crate) expectations: Vec<Tally>,
    pub(crate) warnings: Vec<String>,
}

impl Loaded {
    pub(super) fn followed_by(mut self, next: Self) -> Self {
        for (all, more) in self.expectations.iter_mut().zip(&next.expectations) {
            all.passed_rows += more.passed_rows;
            all.failed_rows += more.failed_rows;
        }
        Self {
            committed: self.committed || next.committed,
            rows_inserted: self.rows_inserted + next.rows_inserted,
            warnings: self.warnings.into_iter().chain(next.warnings).unique().collect(),
            snapshot: next.snapshot,
            was_due: next.was_due,
            ..self
        }
    }
}

impl Loader<'_> {
    pub(super) async fn write(
        &mut self,
        specs: &[Spec<'_>],
        intakes: Vec<Intake>,
        target: Target<'_>,
    ) -> Result<Loaded> {
        let mut progress =
            Progress { properties: target.definition.properties.clone(), ..self.progress.clone() };
        if let Some(mut salvage) = self.broken_log.take() {
            salvage.mend().await?;
            self.current = salvage.table;
        }
        let altered = self.alteration(&target.definition);
        let (mut transaction, rows_deleted) = match (self.current.clone(), altered.clone()) {
            (Some(table), None) if !self.resets => (Transaction::update(&table)?, 0),
            // The last step reads the table, which must have its new columns by then.
            (Some(table), Some(definition)) if !self.resets && target.admit.is_some() => {
                let table = Transaction::alter(&table, definition)?
                    .commit("ADD COLUMNS", BTreeMap::new())
                    .await?;
                (Transaction::update(self.current.insert(table))?, 0)
            }
            (Some(table), Some(definition)) if !self.resets => {
                (Transaction::alter(&table, definition)?, 0)
            }
            (table, _) => {
                atoll_engine::mark_own(self.handle.location()).await?;
                let transaction = self.handle.replace(table.as_ref(), target.definition.clone())?;
                (transaction, table.map_or(0, |table| table.files().rows()))
            }
        };
        let sieve = Sieve::new(target.expectations);
        let numbering = Numbering::from(progress.identities);
        let rows_inserted = self
            .run(&intakes, &target, &sieve, &numbering, &mut transaction)
            .await
            .map_err(|failure| intakes.iter().find_map(Intake::cause).unwrap_or(failure))?;

        progress.identities = numbering.next();
        let (mut warnings, was_due) = (Vec::new(), intakes.iter().any(|intake| intake.is_due));
        for intake in intakes {
            let name = specs[intake.index].name.clone();
            progress.flows.insert(name, intake.finish(&mut warnings));
        }
        let is_idle = !self.is_fresh()
            && altered.is_none()
            && rows_inserted == 0
            && progress == self.progress;
        let snapshot = match self.current.clone().filter(|_| is_idle) {
            Some(table) => table,
            None => {
                let sources = progress
                    .sources(specs.iter().filter(|spec| !spec.once).map(|spec| spec.name.as_str()));
                let strategy = if self.is_fresh() { Strategy::Full } else { Strategy::Incremental };
                let (progress, parts) = progress.into_stored()?;
                self.checkpoint
                    .commit_with_parts(
                        self.handle.location(),
                        self.current.as_ref(),
                        transaction,
                        (&progress, parts),
                        sources,
                        strategy,
                    )
                    .await?
            }
        };
        if !is_idle {
            self.checkpoint.keep_up(&snapshot, self.runner.engine.upkeep()).await;
        }
        let expectations = if is_idle { Vec::new() } else { sieve.tallies(target.expectations) };
        Ok(Loaded {
            snapshot,
            committed: !is_idle,
            was_due,
            rows_inserted,
            rows_deleted,
            expectations,
            warnings,
        })
    }

    /// What the table is to become, if that differs from what it is. Properties that others have
    /// set stay.
    fn alteration(&self, wanted: &Definition) -> Option<Definition> {
        let table = self.current.as_ref()?;
        let is_same = table.schema().fields() == wanted.schema.fields()
            && table.layout() == wanted.layout
            && (self.checkpoint == StreamCheckpoint::Copy
                || self.progress.properties == wanted.properties);
        let mut properties = table.properties().clone();
        properties.retain(|name, _| !self.progress.properties.contains_key(name));
        properties.extend(wanted.properties.clone());
        (!is_same).then(|| Definition { properties, ..wanted.clone() })
    }

    async fn run(
        &self,
        intakes: &[Intake],
        target: &Target<'_>,
        sieve: &Sieve,
        numbering: &Numbering,
        into: &mut Transaction,
    ) -> Result<u64> {
        let (mut held_back, mut rows) = (Vec::new(), 0);
        for (at, (intake, query)) in
            intakes.iter().zip(&target.queries).enumerate().filter(|(_, (intake, _))| intake.is_due)
        {
            let streams = self
                .runner
                .rows(query, &intake.inputs, &intake.scan_inputs)
                .await?
                .into_iter()
                .map(|batches| {
                    let (sieve, schema) = (sieve.clone(), target.definition.schema.clone());
                    let numbering = numbering.clone();
                    let identities = target.identities.get(at).cloned().unwrap_or_default();
                    batches
                        .map(move |batch| {
                            numbering.fill(conform(&sieve.sift(&batch?)?, &schema)?, &identities)
                        })
                        .boxed()
                });
            match target.admit {
                Some(_) => held_back.extend(streams),
                None => rows += into.write(streams.collect()).await?,
            }
        }
        if let Some(admit) = target.admit.as_ref().filter(|_| !held_back.is_empty()) {
            rows += into
                .write(self.admitted(admit, held_back, intakes, &target.definition.schema).await?)
                .await?;
        }
        Ok(rows)
    }

    async fn admitted(
        &self,
        admit: &Query,
        rows: Vec<Batches>,
        intakes: &[Intake],
        schema: &SchemaRef,
    ) -> Result<Vec<Batches>> {
        let streamed = intakes.iter().flat_map(|intake| intake.scan_inputs.values());
        let snapshots = intakes.iter().filter(|intake| intake.version.is_some());
        let whole = snapshots
            .flat_map(|intake| intake.inputs.tables.values())
            .map(|table| table.files().rows());
        let estimate = streamed.map(ScanInput::estimated_rows).chain(whole).sum();
        let version = intakes.iter().find_map(|intake| intake.version.as_ref());
        let version = version.map(|row| conform(row, &schema.project(&[0])?.into())).transpose()?;
        let stored = match self.current.as_ref().filter(|_| !self.resets) {
            Some(table) => ScanInput::Files(table.files()),
            None => ScanInput::Streams { estimated_rows: 0, open: Arc::new(|_| Vec::new()) },
        };
        let scan_inputs = [(INCOMING, once(rows, estimate, schema.clone())), (STORED, stored)];
        let scan_inputs = scan_inputs
            .into_iter()
            .chain(version.map(|row| (SNAPSHOT_VERSION, scan_of(row))))
            .map(|(name, scan_input)| (TableName::new([name]), scan_input))
            .collect();
        self.runner.rows(admit, &self.runner.no_inputs(), &scan_inputs).await
    }
}

fn conform(batch: &RecordBatch, schema: &SchemaRef) -> atoll_lake::Result<RecordBatch> {
    let pairs = batch.columns().iter().zip(schema.fields());
    let columns =
        pairs.map(|(array, field)| atoll_lake::conform(array, field.data_type())).try_collect()?;
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

/// Streams that are already running, as a source that can be scanned once.
fn once(streams: Vec<Batches>, estimated_rows: u64, schema: SchemaRef) -> ScanInput {
    let streams = Mutex::new(Some(streams));
    let open = move |names: &[&str]| {
        let positions = names.iter().filter_map(|name| schema.index_of(name).ok()).collect_vec();
        let again = || {
            futures::stream::iter([Err(atoll_lake::Error::Invalid(
                "a stream was read twice".into(),
            ))])
            .boxed()
        };
        let streams = streams
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
            .unwrap_or_else(|| vec![again()]);
        let project = |batches: Batches| {
            let positions = positions.clone();
            batches.map(move |batch| Ok(batch?.project(&positions)?)).boxed()
        };
        streams.into_iter().map(project).collect()
    };
    ScanInput::Streams { estimated_rows, open: Arc::new(open) }
}

impl Intake {
    /// The error of a reader, of which the engine passes on only the words.
    fn cause(&self) -> Option<Failure> {
        let of_files = self.file_inputs.iter().find_map(|input| input.error.get());
        let of_topics = self.topics.iter().find_map(|unread| unread.failure());
        of_files.cloned().map(Failure::from).or(of_topics.cloned().map(Failure::from))
    }

    /// Its progress after it has run. A file without rows is not taken: it may yet be filled.
    fn finish(self, warnings: &mut Vec<String>) -> super::progress::Taken {
        let mut taken = self.next;
        for unread in self.topics {
            taken.kafka.get_or_insert_default().advance(unread.positions());
            warnings.extend(unread.warnings.clone());
        }
        for input in self.file_inputs {
            let readings = input.readings.take();
            let read =
                input.files.iter().filter_map(|file| Some((file, readings.get(&file.path)?)));
            let read = read.filter(|(_, reading)| reading.rows > 0).collect_vec();
            // A Parquet file gives columns even so, and a mirror must notice when it goes.
            let surveyed = input
                .files
                .iter()
                .filter(|file| taken.survey.as_ref().is_some_and(|s| s.depends_on(&file.path)));
            let files = read.iter().map(|(file, _)| *file).chain(surveyed);
            taken.files.extend(files.map(|file| (file.path.clone(), stamp(file))));
            warnings.extend(
                read.iter().find_map(|(_, reading)| Some(reading.doubt.as_ref()?.to_string())),
            );
            let path = &input.landing.path;
            if !read.is_empty() {
                taken.settle(path, &input.columns.data());
            } else if !taken.is_settled(path) {
                warnings.push(format!(
                    "no file at `{path}` has any rows yet, so it has only the columns that are declared"
                ));
            }
            let rescued: u64 = read.iter().map(|(_, reading)| reading.rescued_rows).sum();
            let first = read
                .iter()
                .find_map(|(file, reading)| Some((&file.path, reading.first_rescued.as_ref()?)));
            if let (Some((path, (line, column))), Some(into)) =
                (first, input.landing.options.rescue_column())
            {
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                let rows =
                    if rescued == 1 { "1 row has".into() } else { format!("{rescued} rows have") };
                warnings.push(format!(
                    "{rows} values that fit no column, and are only in `{into}`; first `{column}` at {path}{line}"
                ));
            }
        }
        taken
    }
}
