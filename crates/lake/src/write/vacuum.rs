//! Checkpoints, and the removal of data files and log entries that no one needs.
//!
//! A data file is removed only if the log says that it has expired, or its name proves it an orphan
//! (see `staging`). Anything else in the table's folder is someone else's, and stays.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use chrono::{DateTime, TimeDelta};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::log_expiry::{Retention, expire_log, is_older};
use super::staging::intended_version;
use super::{feed, kernel};
use crate::delta::actions::{DeletionVector, Remove, decode_path};
use crate::delta::log::checkpoint;
use crate::delta::{DeltaSnapshot, protocol, vector};
use crate::storage::{CONCURRENT_REQUESTS, SyncBatch};
use crate::{Error, FileEntry, Location, Result, Snapshot, Version};

const DEFAULT_CHECKPOINT_INTERVAL: i64 = 10;

/// This much garbage in a private table is not left until the next checkpoint.
const URGENT_BYTES: u64 = 64 << 20;

impl Snapshot {
    /// Every few versions, writes a checkpoint and removes what `retention` does not cover.
    /// Otherwise does no I/O.
    pub async fn checkpoint_and_vacuum(&self, retention: Retention) -> Result<()> {
        let table = self.writable()?;
        if !is_due(&table, retention) {
            return Ok(());
        }
        let Some(Survey { latest, tombstones, dead }) = Survey::of(&table, retention, None).await?
        else {
            return Ok(());
        };
        delete_behind(&latest, &dead).await?;
        if latest.segment.base.version < latest.state.version {
            checkpoint::write(&table.log(), &latest.state, tombstones).await?;
        }
        table.checkpointed.fetch_max(latest.state.version, Ordering::Relaxed);
        expire_log(&table.log(), &latest, retention).await
    }

    /// Every few versions, writes a checkpoint. Unlike [`Self::checkpoint_and_vacuum`] it removes
    /// nothing, so it suits anyone's table.
    pub async fn checkpoint(&self) -> Result<()> {
        let table = self.writable()?;
        if is_due(&table, Retention::TableProperties)
            && let Some(segment) = table.log().latest(true).await?
        {
            let latest = DeltaSnapshot::replay(self.location(), segment)?;
            protocol::check_editable(self.location(), &latest.protocol, &latest.metadata)?;
            if protocol::kernel_feature(&latest.protocol, &latest.metadata).is_some() {
                return kernel::checkpoint(&latest).await;
            }
            let tombstones =
                latest.state.tombstones.iter().flat_map(|all| all.values().cloned()).collect();
            if latest.segment.base.version < latest.state.version {
                checkpoint::write(&table.log(), &latest.state, tombstones).await?;
            }
        }
        Ok(())
    }

    /// Removes orphans, and the files that left the table more than `retain` ago (by default, the
    /// table's own retention). Returns their paths. A dry run only returns them.
    pub async fn vacuum(&self, retain: Option<TimeDelta>, dry_run: bool) -> Result<Vec<String>> {
        let survey = Survey::of(&*self.writable()?, Retention::TableProperties, retain).await?;
        let Some(Survey { latest, dead, .. }) = survey else { return Ok(Vec::new()) };
        if !dry_run {
            delete_behind(&latest, &dead).await?;
        }
        Ok(dead.iter().map(Location::to_string).sorted().collect())
    }
}

/// The table as it is now, and what can go.
struct Survey {
    latest: DeltaSnapshot,
    /// The removals whose files must stay.
    tombstones: Vec<Remove>,
    dead: Vec<Location>,
}

impl Survey {
    /// `None` if the table has been dropped.
    async fn of(
        table: &DeltaSnapshot,
        retention: Retention,
        retain: Option<TimeDelta>,
    ) -> Result<Option<Self>> {
        let location = &table.description.location;
        // Files are listed before the log is read, so that the log is at least as new as any of
        // them.
        let present = data_files(location, table.metadata.partition_columns.len()).await?;
        let Some(segment) = table.log().latest(true).await? else { return Ok(None) };
        let latest = DeltaSnapshot::replay(location, segment)?;
        if latest.metadata.id != table.metadata.id {
            return Ok(None);
        }
        protocol::check_writable(location, &latest.protocol, &latest.metadata)?;

        let retain = retain.unwrap_or_else(|| latest.file_retention());
        let removals = latest.state.tombstones.iter().flat_map(|all| all.values().cloned());
        let (tombstones, expired): (Vec<Remove>, Vec<Remove>) = removals.partition(|remove| {
            let removed = remove.deletion_timestamp.and_then(DateTime::from_timestamp_millis);
            retention == Retention::TableProperties
                && removed.is_none_or(|time| !is_older(time, retain))
        });
        let expired = locations(
            location,
            expired.iter().map(|remove| (&remove.path, &remove.deletion_vector)),
        )?;
        let needed = needed_files(&latest, retention, &tombstones).await?;
        let is_dead = |(name, file): &(String, Location)| {
            let is_settled =
                intended_version(name).is_some_and(|version| version <= latest.state.version);
            needed.as_ref().is_some_and(|needed| !needed.contains(file))
                && (is_settled || expired.contains(file))
        };
        let mut dead = present.into_iter().filter(is_dead).map(|(_, file)| file).collect_vec();
        dead.extend(expired_change_files(&latest, retain).await?);
        Ok(Some(Self { latest, tombstones, dead }))
    }
}

/// Removes files that `latest` no longer needs, once it is sure to survive a power failure.
async fn delete_behind(latest: &DeltaSnapshot, files: &[Location]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let mut unsynced = SyncBatch::default();
    latest.sync_foreign_commits(&mut unsynced);
    unsynced.wait().await?;
    // Another process may be between a commit and its sync.
    latest.log().folder.sync_entries()?;
    stream::iter(files.iter().map(Location::delete).collect_vec())
        .buffer_unordered(CONCURRENT_REQUESTS)
        .try_collect()
        .await
}

fn is_due(table: &DeltaSnapshot, retention: Retention) -> bool {
    let checkpointed = table.checkpointed.load(Ordering::Relaxed).max(0);
    let interval =
        table.metadata.property("delta.checkpointInterval").and_then(|count| count.parse().ok());
    let garbage = |oldest: Version| -> u64 {
        let commits = table
            .segment
            .commits
            .iter()
            .filter(|commit| (checkpointed + 1..=oldest.0).contains(&commit.version));
        // A file that only got another deletion vector is still there.
        let gone = commits.flat_map(|commit| {
            let is_back =
                |remove: &Remove| commit.adds.iter().any(|file| file.add.path == remove.path);
            commit.removes.iter().filter(move |(_, remove)| !is_back(remove))
        });
        gone.filter_map(|(_, remove)| remove.size).sum()
    };
    table.state.version - checkpointed >= interval.unwrap_or(DEFAULT_CHECKPOINT_INTERVAL).max(1)
        || matches!(retention, Retention::Since(oldest) if garbage(oldest) >= URGENT_BYTES)
}

/// The files in the table's folder and its partition folders, each with its name. Other folders may
/// be other tables.
async fn data_files(table: &Location, depth: usize) -> Result<Vec<(String, Location)>> {
    let (mut files, mut folders) = (Vec::new(), vec![table.clone()]);
    for _ in 0..=depth {
        let list =
            |folder: Location| async move { folder.children().await.map(|names| (folder, names)) };
        let listings = stream::iter(std::mem::take(&mut folders))
            .map(list)
            .buffer_unordered(CONCURRENT_REQUESTS);
        for (folder, names) in listings.boxed().try_collect::<Vec<_>>().await? {
            for name in names {
                let child = folder.join(&name);
                if name.contains('=') { folders.push(child) } else { files.push((name, child)) }
            }
        }
    }
    Ok(files)
}

/// The change files that Atoll wrote more than `retain` ago. No action of the log ever removes one.
async fn expired_change_files(latest: &DeltaSnapshot, retain: TimeDelta) -> Result<Vec<Location>> {
    if !protocol::features(&latest.protocol).contains("changeDataFeed") {
        return Ok(Vec::new());
    }
    let is_expired = |file: &FileEntry| {
        let version = file.path.rsplit('/').next().and_then(intended_version);
        version.is_some_and(|version| version <= latest.state.version)
            && is_older(file.modified, retain)
    };
    let files = latest.description.location.join(feed::FOLDER).files().await?;
    Ok(files.into_iter().filter(is_expired).map(|file| file.location).collect())
}

/// The data and deletion vector files of the versions that must stay, or `None` if the log can no
/// longer tell.
async fn needed_files(
    latest: &DeltaSnapshot,
    retention: Retention,
    recent: &[Remove],
) -> Result<Option<HashSet<Location>>> {
    let mut files = latest.state.files.values().cloned().collect_vec();
    if let Retention::Since(oldest) = retention
        && oldest.0 < latest.state.version
    {
        let segment = match latest.segment_of(oldest).await {
            Err(Error::HistoryUnavailable { .. }) => return Ok(None),
            other => other?,
        };
        let Some(commits) = latest.commits_after(oldest).await? else { return Ok(None) };
        files.extend(segment.state().files.into_values());
        files.extend(commits.iter().flat_map(|commit| commit.adds.iter().cloned()));
    }
    let added = files.iter().map(|file| (&file.add.path, &file.add.deletion_vector));
    let removed = recent.iter().map(|remove| (&remove.path, &remove.deletion_vector));
    locations(&latest.description.location, added.chain(removed)).map(Some)
}

fn locations<'a>(
    table: &Location,
    files: impl Iterator<Item = (&'a String, &'a Option<DeletionVector>)>,
) -> Result<HashSet<Location>> {
    let mut all = HashSet::new();
    for (path, deletes) in files {
        all.insert(table.resolve(&decode_path(path))?);
        if let Some(deletes) = deletes {
            all.extend(vector::location(table, deletes)?);
        }
    }
    Ok(all)
}
