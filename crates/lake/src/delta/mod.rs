//! Delta Lake tables.
//!
//! `log` finds a version's checkpoint and commits, and `state` replays them. `change` walks the
//! commits between two versions. The other modules each know one part of the protocol.

pub(crate) mod actions;
mod appended;
mod cells;
mod change;
pub(crate) mod content;
pub(crate) mod file;
mod history;
pub(crate) mod log;
pub(crate) mod partition;
pub(crate) mod protocol;
pub(crate) mod rules;
pub(crate) mod schema;
pub(crate) mod state;
pub(crate) mod stats;
pub(crate) mod vector;

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;

use self::actions::{Metadata, Protocol};
use self::file::File;
use self::log::{Listing, Log, Ratified, Segment};
use self::state::{Commit, State};
use crate::files::Part;
use crate::format::{Description, TableFormat};
use crate::{Backlog, Change, Error, Files, HistoryEntry, Location, Result, Version};

/// One version of a Delta table.
pub(crate) struct DeltaSnapshot {
    pub description: Description,
    pub metadata: Arc<Metadata>,
    pub protocol: Arc<Protocol>,
    pub state: State,
    /// What `state` was replayed from, kept so that recent versions need no more reading.
    pub segment: Segment,
    /// The newest checkpoint known, shared with the versions that are committed on top of this one.
    pub checkpointed: Arc<AtomicI64>,
    live: OnceLock<(Vec<Arc<File>>, Files)>,
    /// The last version before `segment` that was read, since a reader asks about its pin more than
    /// once.
    earlier: Mutex<Option<(Version, Segment)>>,
}

impl DeltaSnapshot {
    pub(crate) async fn open(location: &Location) -> Result<Option<Self>> {
        match location.take_ahead::<Option<Segment>>().await.flatten() {
            Some(segment) => Self::replay(location, segment).map(Some),
            None => Self::open_ratified(location, None).await,
        }
    }

    pub(crate) async fn open_ratified(
        location: &Location,
        ratified: Option<Arc<Ratified>>,
    ) -> Result<Option<Self>> {
        let latest = Log { ratified, ..Log::of(location) }.latest(false).await?;
        latest.map(|segment| Self::replay(location, segment)).transpose()
    }

    /// Starts on what [`Self::open`] will read.
    pub(crate) fn open_ahead(location: &Location, listing: Option<Listing>) {
        let log = Log::of(location);
        location.start_ahead(async move {
            match listing {
                Some(listing) => log.load_listed(listing, None, false).await,
                None => log.latest(false).await,
            }
        });
    }

    pub(crate) fn replay(location: &Location, segment: Segment) -> Result<Self> {
        let state = segment.state();
        let checkpointed = Arc::new(AtomicI64::new(segment.base.version));
        Self::new(location, state, segment, checkpointed)
    }

    /// The version that `commit` makes of this one.
    pub(crate) fn advance(&self, commit: Arc<Commit>) -> Result<Self> {
        let mut segment = self.segment.clone();
        // A process that commits for ever should not remember for ever.
        if self.checkpointed.load(Ordering::Relaxed) > segment.base.version {
            (segment.base, segment.commits) = (Arc::new(self.state.clone()), Vec::new());
        }
        let mut state = self.state.clone();
        state.apply(&commit);
        segment.commits.push(commit);
        Self::new(&self.description.location, state, segment, self.checkpointed.clone())
    }

    fn new(
        location: &Location,
        state: State,
        segment: Segment,
        checkpointed: Arc<AtomicI64>,
    ) -> Result<Self> {
        let (Some(metadata), Some(protocol)) = (state.metadata.clone(), state.protocol.clone())
        else {
            return Err(Error::corrupt(location, "the log holds no metadata or no protocol"));
        };
        protocol::check_readable(location, &protocol, &metadata, segment.ratified.is_some())?;
        let description = Description {
            location: location.clone(),
            id: metadata.id.clone(),
            version: Version(state.version),
            committed_at: segment.commits.last().and_then(|commit| commit.time()),
            properties: metadata.configuration.clone(),
            columns: schema::columns(location, &metadata)?,
            layout: metadata.layout(),
        };
        let (live, earlier) = Default::default();
        Ok(Self { description, metadata, protocol, state, segment, checkpointed, live, earlier })
    }

    pub(crate) fn log(&self) -> Log {
        Log { ratified: self.segment.ratified.clone(), ..Log::of(&self.description.location) }
    }

    /// The live files, in the order that numbers them in positions.
    pub(crate) fn live_files(&self) -> &[Arc<File>] {
        &self.live().0
    }

    fn live(&self) -> &(Vec<Arc<File>>, Files) {
        self.live.get_or_init(|| {
            let files = self.state.files_in_order();
            let all = self.files_of(&files);
            (files, all)
        })
    }

    pub(crate) fn files_of(&self, files: &[Arc<File>]) -> Files {
        Files::new(
            self.description.columns.clone(),
            files.iter().map(|file| Part::whole(file.clone())),
        )
    }

    /// The commits that lead from `version` to this one, or `None` if one is gone or damaged.
    pub(crate) async fn commits_after(&self, version: Version) -> Result<Option<Vec<Arc<Commit>>>> {
        let at_hand = &self.segment.commits;
        let last_to_read = at_hand.first().map_or(self.state.version, |commit| commit.version - 1);
        let older = unless_damaged(self.log().commits(version.0 + 1..=last_to_read).await)?;
        let Some(mut commits) = older else { return Ok(None) };
        commits.extend(at_hand.iter().filter(|commit| commit.version > version.0).cloned());
        Ok(Some(commits))
    }

    /// The checkpoint and commits of another version of this table.
    pub(crate) async fn segment_of(&self, version: Version) -> Result<Segment> {
        let missing = || Error::no_history(&self.description.location, version);
        if version.0 < 0 {
            return Err(missing());
        }
        if (self.segment.base.version..=self.state.version).contains(&version.0) {
            let commits = self
                .segment
                .commits
                .iter()
                .filter(|commit| commit.version <= version.0)
                .cloned()
                .collect();
            let (base, ratified) = (self.segment.base.clone(), self.segment.ratified.clone());
            return Ok(Segment { base, commits, ratified });
        }
        let earlier = || self.earlier.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, segment)) = earlier().as_ref().filter(|(known, _)| *known == version) {
            return Ok(segment.clone());
        }
        // The folder may hold another table by now.
        let is_this_table = |segment: &Segment| {
            segment.metadata().is_some_and(|found| found.id == self.metadata.id)
        };
        let segment = unless_damaged(self.log().at(version.0).await)?
            .filter(is_this_table)
            .ok_or_else(missing)?;
        *earlier() = Some((version, segment.clone()));
        Ok(segment)
    }
}

/// History that is damaged is as good as expired: the version at hand does not stand on it.
fn unless_damaged<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    if let Err(Error::Corrupt { .. }) = read { Ok(None) } else { read }
}

#[async_trait]
impl TableFormat for DeltaSnapshot {
    fn description(&self) -> &Description {
        &self.description
    }

    fn files(&self) -> Files {
        self.live().1.clone()
    }

    async fn at(&self, version: Version) -> Result<Arc<dyn TableFormat>> {
        Ok(Arc::new(Self::replay(&self.description.location, self.segment_of(version).await?)?))
    }

    async fn follows(&self, version: Version) -> Result<bool> {
        Ok((0..=self.state.version).contains(&version.0))
    }

    async fn change_since(&self, version: Version) -> Result<Change> {
        change::since(self, version).await
    }

    async fn history(&self) -> Result<Vec<HistoryEntry>> {
        history::entries(self).await
    }

    async fn backlog(&self, version: Version) -> Result<Backlog> {
        history::backlog(self, version).await
    }
}
