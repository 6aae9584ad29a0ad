//! Appends what is new in some streams to a table, exactly once: the rows and the progress are one
//! commit.
//!
//! Streaming tables, the events of `APPLY CHANGES`, the files under a materialized view and
//! `COPY INTO` are all loaded here. `intake` plans each flow, the caller's [`Shape`] fits their
//! results to one table, and `write` runs it.

mod feeds;
mod file_lists;
mod files;
mod intake;
mod kafka;
mod mirror;
mod numbering;
mod progress;
pub(crate) mod schema;
mod snapshots;
mod spec;
mod waiting;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::SchemaRef;
use atoll_engine::{Kind, StreamCheckpoint};
use atoll_ingest::Depth;
use atoll_ir::Query;
use atoll_lake::{ContentId, Definition, Salvage, Snapshot, TableHandle, Version};
use atoll_statements::{Expectation, Identity};

use self::progress::{Progress, Taken};
use crate::Problem;
use crate::failure::{Failure, Remedy, Result};
use crate::runner::Runner;
use crate::tables::Tables;

pub(crate) use self::feeds::{provide, supply, travel};
pub(crate) use self::files::FileInput;
pub(crate) use self::intake::Intake;
pub(crate) use self::spec::{SnapshotSpec, Spec};
pub(crate) use self::waiting::Waiting;
pub(crate) use self::write::{Loaded, SNAPSHOT_VERSION, STORED};

pub(crate) struct Loader<'a> {
    runner: &'a Runner,
    tables: &'a Tables,
    handle: TableHandle,
    checkpoint: StreamCheckpoint,
    pub(crate) current: Option<Snapshot>,
    /// A damaged log, which is mended only once there are rows to commit. Until then there is no
    /// `current`.
    broken_log: Option<Salvage>,
    progress: Progress,
    /// Whether the table's rows go, and its streams start over.
    resets: bool,
    /// Whether files that were taken are taken again.
    retakes: bool,
    /// Whether the table is to hold just what its files do.
    is_mirror: bool,
}

/// Where a load starts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// Where the last one ended.
    Resume,
    /// The same, but files that were taken are taken again.
    Retake,
    /// From no rows, whatever state the table is in.
    Over,
}

impl Start {
    pub(crate) fn over_if(resets: bool) -> Self {
        if resets { Self::Over } else { Self::Resume }
    }
}

/// Fits the flows to the table's columns, if it has any yet.
pub(crate) type Shape<'a> =
    dyn Fn(&[Intake], Option<SchemaRef>) -> Result<Target<'a>, Problem> + Sync + 'a;

pub(crate) struct Target<'a> {
    pub(crate) definition: Definition,
    /// For each intake, the table's columns and then a flag for each expectation.
    pub(crate) queries: Vec<Query>,
    /// For each intake that has any, the columns that are numbered as its rows are written.
    pub(crate) identities: Vec<Vec<(String, Identity)>>,
    pub(crate) expectations: &'a [Expectation],
    /// A last step over the rows of all flows together, which reads them as `incoming` and the
    /// table as [`STORED`].
    pub(crate) admit: Option<Query>,
}

/// What one try at reading files has learnt for the next.
struct Attempt {
    depth: Depth,
    may_leave_out: bool,
    /// Corrupt files, with what is wrong.
    left_out: BTreeMap<String, String>,
    /// Files whose size has changed since they were taken.
    altered: BTreeSet<String>,
}

impl Attempt {
    fn new(depth: Depth) -> Self {
        Self { depth, may_leave_out: false, left_out: BTreeMap::new(), altered: BTreeSet::new() }
    }
}

impl<'a> Loader<'a> {
    /// Fails if the table is damaged, unless it starts over.
    pub(crate) async fn open(
        runner: &'a Runner,
        tables: &'a Tables,
        found: Salvage,
        checkpoint: StreamCheckpoint,
        start: Start,
    ) -> Result<Self> {
        let handle = found.handle().clone();
        let (current, broken_log) = if start == Start::Over && found.damage.is_some() {
            // A record of a newer format is refused, although none is needed.
            Kind::of_salvage(&found).await?;
            (None, Some(found))
        } else {
            (found.undamaged()?, None)
        };
        let progress = match &current {
            Some(table) => Progress::of(table, checkpoint, start).await?,
            None => Progress::default(),
        };
        let (resets, retakes) = (start == Start::Over, start == Start::Retake);
        Ok(Self {
            runner,
            tables,
            handle,
            checkpoint,
            current,
            broken_log,
            progress,
            resets,
            retakes,
            is_mirror: false,
        })
    }

    /// What a streamed table held at a version that a flow has reached, if that is known.
    pub(crate) fn content_of(&self, table: &str, version: Version) -> Option<ContentId> {
        let has_reached = |taken: &&Taken| {
            taken.tables.get(table).is_some_and(|(_, reached)| *reached == version)
        };
        self.progress
            .flows
            .values()
            .filter(has_reached)
            .find_map(|taken| taken.contents.get(table).copied())
    }

    /// Whether the table starts from no rows.
    pub(crate) fn is_fresh(&self) -> bool {
        self.resets || self.current.is_none()
    }

    fn is_done(&self, spec: &Spec) -> bool {
        let has_ended =
            |taken: &Taken| taken.snapshot.as_ref().is_none_or(|applied| applied.is_last);
        spec.once && self.progress.flows.get(&spec.name).is_some_and(has_ended)
    }

    /// Gives the failure back, unless another try can do better.
    fn learn(&mut self, attempt: &mut Attempt, failure: Failure) -> Result<()> {
        match failure.remedy {
            Some(Remedy::WholeFiles) if attempt.depth == Depth::Sample => {
                attempt.depth = Depth::Whole
            }
            Some(Remedy::StartingOver) if !self.resets => self.start_over(),
            Some(Remedy::LeavingOut(path))
                if attempt.may_leave_out && !attempt.left_out.contains_key(&path) =>
            {
                attempt.left_out.insert(path, failure.problem.message);
            }
            _ => return Err(failure),
        }
        Ok(())
    }

    /// What a load would run. It writes nothing.
    pub(crate) async fn plan<'s>(
        &mut self,
        specs: &[Spec<'_>],
        shape: &Shape<'s>,
    ) -> Result<(Vec<Intake>, Target<'s>)> {
        let mut attempt = Attempt::new(Depth::Sample);
        loop {
            match self.try_plan(specs, shape, &mut attempt).await {
                Err(failure) => self.learn(&mut attempt, failure)?,
                planned => return planned,
            }
        }
    }

    async fn try_plan<'s>(
        &self,
        specs: &[Spec<'_>],
        shape: &Shape<'s>,
        attempt: &mut Attempt,
    ) -> Result<(Vec<Intake>, Target<'s>)> {
        let mut intakes = Vec::new();
        for (index, spec) in specs.iter().enumerate().filter(|(_, spec)| !self.is_done(spec)) {
            intakes.push(self.intake(index, spec, attempt).await?);
        }
        let target =
            shape(&intakes, self.current.as_ref().filter(|_| !self.resets).map(Snapshot::schema))?;
        Ok((intakes, target))
    }

    /// Takes all that is new: in one commit, but for snapshots with versions, which have one each.
    pub(crate) async fn load(&mut self, specs: &[Spec<'_>], shape: &Shape<'_>) -> Result<Loaded> {
        let is_versioned =
            |spec: &Spec| matches!(spec.snapshots, Some(SnapshotSpec::Versioned { .. }));
        let mut loaded = self.load_once(specs, shape).await?;
        while loaded.was_due && specs.iter().any(is_versioned) {
            self.progress = Progress::of(&loaded.snapshot, self.checkpoint, Start::Resume).await?;
            (self.current, self.resets) = (Some(loaded.snapshot.clone()), false);
            loaded = loaded.followed_by(self.load_once(specs, shape).await?);
        }
        Ok(loaded)
    }

    /// On any error the table's rows and progress are as they were.
    async fn load_once(&mut self, specs: &[Spec<'_>], shape: &Shape<'_>) -> Result<Loaded> {
        let mut attempt = Attempt::new(Depth::Sample);
        loop {
            let loaded = match self.try_plan(specs, shape, &mut attempt).await {
                Ok((intakes, target)) => self.write(specs, intakes, target).await,
                Err(failure) => Err(failure),
            };
            match loaded {
                Err(failure) => self.learn(&mut attempt, failure)?,
                Ok(mut loaded) => {
                    loaded.warnings.extend(
                        attempt.left_out.into_values().map(|why| format!("left for later: {why}")),
                    );
                    loaded.warnings.extend(attempt.altered.into_iter().map(|path| {
                        format!(
                            "{path} has changed since it was taken, and is not read again without `allowOverwrites`"
                        )
                    }));
                    return Ok(loaded);
                }
            }
        }
    }
}
