//! The change between two versions of a Delta table, from its commits and, where that is cheaper,
//! its change feed.

use std::sync::Arc;

use futures::future::try_join_all;

use super::DeltaSnapshot;
use super::actions::CommitInfo;
use super::file::File;
use super::state::Commit;
use crate::change::Tally;
use crate::files::{DataFile, Part, PartRows};
use crate::format::TableFormat;
use crate::{Change, Error, Metrics, Result, Version};

const ADDED: &[&str] = &["insert", "update_postimage"];
const REMOVED: &[&str] = &["delete", "update_preimage"];

pub(super) async fn since(table: &DeltaSnapshot, version: Version) -> Result<Change> {
    let missing = || Error::no_history(&table.description.location, version);
    if version.0 > table.state.version {
        return Err(missing());
    }
    let mut state = table.segment_of(version).await?.state();
    let mut commits = table.commits_after(version).await?.ok_or_else(missing)?;

    let first_change =
        commits.iter().position(|commit| commit.changes_data()).unwrap_or(commits.len());
    commits.drain(..first_change).for_each(|commit| state.apply(&commit));
    if commits.is_empty() && state.content == table.state.content {
        return Ok(Change::none(table.files()));
    }
    let old_state = state.clone();

    // The change twice over: by files alone, and by feeds together with the files of the other
    // commits.
    let (mut by_files, mut beside_feeds, mut with_feeds) =
        (Tally::default(), Tally::default(), Vec::new());
    for commit in commits {
        if !commit.changes_data() {
            state.apply(&commit);
            continue;
        }
        let mut moved: Vec<(Arc<File>, i64)> = Vec::new();
        state.apply_and_report(&commit, |file, weight| moved.push((file.clone(), weight)));
        let is_smaller = bytes(commit.feed.iter()) < bytes(moved.iter().map(|(file, _)| file));
        let use_feed = !commit.feed.is_empty() && is_smaller && feed_is_sound(&commit).await?;
        for (file, weight) in moved {
            by_files.count(file.clone(), weight);
            if !use_feed {
                beside_feeds.count(file, weight);
            }
        }
        with_feeds.extend(use_feed.then_some(commit));
    }

    // The table may have been read from a checkpoint. Commits that do not lead to the same files
    // have lost lines.
    if state.content != table.state.content {
        return Err(missing());
    }

    let before = by_files
        .undo(&table.files())
        .unwrap_or_else(|| table.files_of(&old_state.files_in_order()));
    let feed_bytes = bytes(with_feeds.iter().flat_map(|commit| &commit.feed));
    if feed_bytes + beside_feeds.bytes() >= by_files.bytes() {
        return Ok(by_files.sides().await?.into_change(&table.description.columns, before));
    }
    let mut sides = beside_feeds.sides().await?;
    for commit in with_feeds {
        let parts = |types| {
            commit
                .feed
                .iter()
                .map(move |file| Part { file: file.clone(), rows: PartRows::Feed(types) })
        };
        sides.removed.extend(parts(REMOVED));
        if commit.info().operation.as_deref() != Some("DELETE") {
            sides.added.extend(parts(ADDED));
        }
    }
    Ok(sides.into_change(&table.description.columns, before))
}

fn bytes<'a>(files: impl Iterator<Item = &'a Arc<File>>) -> u64 {
    files.map(|file| file.add.size).sum()
}

/// Whether a commit's feed is still there and can be believed. It is never needed, so any doubt
/// means no.
async fn feed_is_sound(commit: &Commit) -> Result<bool> {
    let info = commit.info();
    let writer = info.engine_info.as_deref().unwrap_or_default();
    let expected_rows = match writer {
        _ if ["Apache-Spark", "Databricks", "Atoll/"]
            .iter()
            .any(|trusted| writer.starts_with(trusted)) =>
        {
            None
        }
        // It finds the feed by set difference, and so loses rows that equal others.
        _ if writer.starts_with("delta-rs") && rows_by_metrics(&info).is_some() => {
            rows_by_metrics(&info)
        }
        _ => return Ok(false),
    };
    let metrics = Metrics::default();
    let footers: Vec<_> = commit.feed.iter().map(|file| file.parquet().footer(&metrics)).collect();
    match try_join_all(footers).await {
        Ok(footers) => Ok(expected_rows
            .is_none_or(|rows| rows == footers.iter().map(|footer| footer.rows()).sum::<u64>())),
        Err(Error::FileMissing { .. } | Error::Corrupt { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

/// How many rows the feed of a commit by delta-rs should hold.
fn rows_by_metrics(info: &CommitInfo) -> Option<u64> {
    let metric = |name: &str| info.operation_metrics[name].as_u64();
    match info.operation.as_deref()? {
        "DELETE" => metric("num_deleted_rows"),
        "UPDATE" => metric("num_updated_rows")?.checked_mul(2),
        "MERGE" => (metric("num_target_rows_updated")?.checked_mul(2)?)
            .checked_add(metric("num_target_rows_inserted")?)?
            .checked_add(metric("num_target_rows_deleted")?),
        _ => None,
    }
}
