//! The `_delta_log` folder: which checkpoint and commits make up a version.

pub(crate) mod checkpoint;
mod tail;
pub(crate) mod warm;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::actions::Metadata;
use super::state::{Commit, State};
use crate::storage::CONCURRENT_REQUESTS;
use crate::{Error, Location, Result};

pub const LOG_FOLDER: &str = "_delta_log";
pub(crate) const STAGED_FOLDER: &str = "_staged_commits";
pub(crate) const LAST_CHECKPOINT: &str = "_last_checkpoint";

#[derive(Deserialize, Serialize)]
pub(crate) struct LastCheckpoint {
    pub version: i64,
    #[serde(default)]
    pub size: u64,
}

/// A state, and the commits that follow it. The first commit may be the one that the state already
/// includes.
#[derive(Clone)]
pub(crate) struct Segment {
    pub base: Arc<State>,
    pub commits: Vec<Arc<Commit>>,
    pub ratified: Option<Arc<Ratified>>,
}

/// What the catalog of a catalog-managed table says of its log. It has the last word: a commit
/// counts once the catalog has ratified it, and is only then copied to its place in the folder.
pub(crate) struct Ratified {
    pub latest: i64,
    /// The names in [`STAGED_FOLDER`] of the commits that may not have been copied yet.
    pub staged: BTreeMap<i64, String>,
}

impl Segment {
    pub(crate) fn state(&self) -> State {
        let mut state = State::clone(&self.base);
        self.commits
            .iter()
            .filter(|commit| commit.version > self.base.version)
            .for_each(|commit| state.apply(commit));
        state
    }

    pub(crate) fn metadata(&self) -> Option<&Arc<Metadata>> {
        self.commits
            .iter()
            .rev()
            .find_map(|commit| commit.metadata())
            .or(self.base.metadata.as_ref())
    }
}

/// The names in a log folder, sorted, from some version on.
pub(crate) struct Listing(Vec<String>);

impl Listing {
    /// From sorted paths at any depth.
    pub(crate) fn of(mut paths: Vec<String>) -> Self {
        paths.retain(|path| !path.contains('/'));
        Self(paths)
    }

    /// As it will be once the commits are copied, and with nothing that is later than they are.
    fn into_ratified(self, ratified: Option<&Ratified>) -> Self {
        let Some(Ratified { latest, staged }) = ratified else { return self };
        let listed = self.entries().filter(|(version, ..)| version <= latest);
        let due = staged.keys().chain([latest]).map(|version| commit_name(*version));
        Self(listed.map(|(.., name)| name.to_owned()).chain(due).sorted().dedup().collect())
    }

    /// Each file that belongs to a version, with that version and the rest of its name.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = (i64, &str, &str)> {
        self.0.iter().filter_map(|name| {
            let (digits, kind) = name.split_at_checked(20)?;
            Some((digits.parse().ok().filter(|version| *version >= 0)?, kind, name.as_str()))
        })
    }

    /// The checkpoints whose parts are all there, by version.
    pub(crate) fn checkpoints(&self) -> BTreeMap<i64, Vec<&str>> {
        let mut complete = BTreeMap::new();
        let mut partial = BTreeMap::<(i64, &str), Vec<&str>>::new();
        for (version, kind, name) in self.entries() {
            let Some(rest) = kind.strip_prefix(".checkpoint.") else { continue };
            match rest.split('.').collect::<Vec<_>>()[..] {
                ["parquet"] | [_, "json" | "parquet"] => drop(complete.insert(version, vec![name])),
                [_, count, "parquet"] => {
                    let parts = partial.entry((version, count)).or_default();
                    parts.push(name);
                    if count.parse() == Ok(parts.len()) {
                        complete.insert(version, parts.clone());
                    }
                }
                _ => {}
            }
        }
        complete
    }

    fn commits(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.entries().filter(|(_, kind, _)| *kind == ".json").map(|(version, ..)| version)
    }

    pub(crate) fn latest(&self) -> Option<i64> {
        self.commits().next_back().max(self.checkpoints().keys().next_back().copied())
    }

    /// How many commits lead up to `version` without a gap, itself included.
    pub(crate) fn unbroken_up_to(&self, version: i64) -> i64 {
        let listed = self.commits().rev().skip_while(|listed| *listed > version);
        listed.zip((0..=version).rev()).take_while(|(listed, expected)| listed == expected).count()
            as i64
    }
}

pub(crate) struct Log {
    pub table: Location,
    pub folder: Location,
    pub ratified: Option<Arc<Ratified>>,
}

pub(crate) fn commit_name(version: i64) -> String {
    format!("{version:020}.json")
}

fn checkpoint_name(version: i64) -> String {
    format!("{version:020}.checkpoint.parquet")
}

impl Log {
    pub(crate) fn of(table: &Location) -> Self {
        Self { table: table.clone(), folder: table.join(LOG_FOLDER), ratified: None }
    }

    pub(crate) async fn list(&self) -> Result<Listing> {
        Ok(Listing(self.folder.children().await?).into_ratified(self.ratified.as_deref()))
    }

    /// The latest version, or `None` if there is no table.
    pub(crate) async fn latest(&self, with_tombstones: bool) -> Result<Option<Segment>> {
        if let Some(segment) = self.load_from_tail(None, with_tombstones).await? {
            return Ok(Some(segment));
        }
        let mut tried = None;
        loop {
            let listing = self.list().await?;
            let Some(version) = listing.latest() else { return Ok(None) };
            if let Some(segment) = self.load(&listing, version, with_tombstones).await? {
                return Ok(Some(segment));
            }
            // A clean-up may have taken files since they were listed. If nothing has moved, the log
            // is broken.
            if tried.as_ref() == Some(&listing.0) {
                let lost = version - listing.unbroken_up_to(version);
                let reason = format!(
                    "a commit before version {version} is missing (version {lost}), and no checkpoint covers it"
                );
                return Err(Error::corrupt(&self.folder, reason));
            }
            tried = Some(listing.0);
        }
    }

    /// `None` if the log does not reach `version`, or no longer does.
    pub(crate) async fn at(&self, version: i64) -> Result<Option<Segment>> {
        if let Some(segment) = self.load_from_tail(Some(version), false).await? {
            return Ok(Some(segment));
        }
        let listing = self.list().await?;
        if listing.latest() < Some(version) {
            Ok(None)
        } else {
            self.load(&listing, version, false).await
        }
    }

    /// That version or the latest, if the end of the log is enough for it and is whole.
    async fn load_from_tail(
        &self,
        version: Option<i64>,
        with_tombstones: bool,
    ) -> Result<Option<Segment>> {
        let Some(listing) = tail::list(&self.folder, version).await? else { return Ok(None) };
        self.load_listed(listing, version, with_tombstones).await
    }

    /// The same, from a listing that may be partial or old.
    pub(crate) async fn load_listed(
        &self,
        listing: Listing,
        version: Option<i64>,
        with_tombstones: bool,
    ) -> Result<Option<Segment>> {
        let listing = listing.into_ratified(self.ratified.as_deref());
        let wanted = listing.latest().map(|latest| (version.unwrap_or(latest), latest));
        let Some((version, _)) = wanted.filter(|(version, latest)| version <= latest) else {
            return Ok(None);
        };
        match self.load(&listing, version, with_tombstones).await {
            Err(Error::Corrupt { .. }) => Ok(None),
            loaded => loaded,
        }
    }

    async fn load(
        &self,
        listing: &Listing,
        version: i64,
        with_tombstones: bool,
    ) -> Result<Option<Segment>> {
        let newest = listing.checkpoints().range(..=version).next_back().map_or(-1, |(at, _)| *at);
        if with_tombstones || listing.latest() != Some(version) {
            return self.read(listing, newest, version, with_tombstones).await;
        }
        let latest = match self.load_warm(newest, version).await {
            None => self.read(listing, newest, version, false).await?,
            warm => warm,
        };
        Ok(latest.inspect(|latest| self.keep_warm(latest)))
    }

    /// `newest` is the last checkpoint that is listed up to that version.
    async fn read(
        &self,
        listing: &Listing,
        newest: i64,
        version: i64,
        with_tombstones: bool,
    ) -> Result<Option<Segment>> {
        // The version's own commit is read even if a checkpoint covers it, for its time and its
        // checksum.
        let after = |checkpoint: i64| self.commits((checkpoint + 1).min(version)..=version);
        let (base, commits) = futures::join!(
            self.newest_checkpoint(listing, version, with_tombstones),
            after(newest)
        );
        let (base, damage) = base?;
        let commits = match if base.version == newest { commits } else { after(base.version).await }
        {
            Ok(None) | Err(Error::Corrupt { .. }) if base.version == version => Vec::new(),
            Ok(None) => return damage.map_or(Ok(None), Err),
            commits => commits?.unwrap_or_default(),
        };
        Ok(Some(Segment { base: Arc::new(base), commits, ratified: self.ratified.clone() }))
    }

    /// The newest checkpoint that can be read, and the commits that follow it as far as the first
    /// that cannot.
    pub(crate) async fn readable_part(&self, listing: &Listing) -> Result<Segment> {
        let latest = listing.latest().unwrap_or(-1);
        let (base, _) = self.newest_checkpoint(listing, latest, false).await?;
        let mut commits = Vec::new();
        for version in base.version + 1..=latest {
            match self.commit(version).await {
                Err(error) if error.damaged_file().is_some() => break,
                commit => commits.push(commit?),
            }
        }
        Ok(Segment { base: Arc::new(base), commits, ratified: self.ratified.clone() })
    }

    /// The state at the newest readable checkpoint up to `version`, and the damage of any that was
    /// passed over.
    async fn newest_checkpoint(
        &self,
        listing: &Listing,
        version: i64,
        with_tombstones: bool,
    ) -> Result<(State, Option<Error>)> {
        let (mut state, mut damage) = (State::new(with_tombstones), None);
        for (&at, names) in listing.checkpoints().range(..=version).rev() {
            match checkpoint::read(self, at, names, with_tombstones).await {
                Ok(checkpoint) => {
                    state.apply(&checkpoint);
                    break;
                }
                // A checkpoint is only a short cut, so an older one or the commits themselves may
                // still do.
                Err(Error::FileMissing { .. }) => {}
                Err(error @ Error::Corrupt { .. }) => damage = damage.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        Ok((state, damage))
    }

    /// `None` if any is missing.
    pub(crate) async fn commits(
        &self,
        versions: RangeInclusive<i64>,
    ) -> Result<Option<Vec<Arc<Commit>>>> {
        let commits = stream::iter(versions)
            .map(|version| self.commit(version))
            .buffered(CONCURRENT_REQUESTS);
        match commits.boxed().try_collect().await {
            Err(Error::FileMissing { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn file_of(&self, version: i64) -> Location {
        match self.ratified.as_ref().and_then(|ratified| ratified.staged.get(&version)) {
            Some(name) => self.folder.join(STAGED_FOLDER).join(name),
            None => self.folder.join(&commit_name(version)),
        }
    }

    async fn commit(&self, version: i64) -> Result<Arc<Commit>> {
        let file = self.file_of(version);
        Commit::parse(&self.table, &file, version, &file.get().await?).map(Arc::new)
    }
}
