//! A table's past commits, and how long they and their files are kept.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::DeltaSnapshot;
use super::log::commit_name;
use super::state::Commit;
use crate::{Backlog, Error, HistoryEntry, Result, Version};

impl DeltaSnapshot {
    /// How long a removed data file is kept.
    pub(crate) fn file_retention(&self) -> TimeDelta {
        self.metadata
            .property("delta.deletedFileRetentionDuration")
            .map_or(TimeDelta::weeks(1), duration)
    }

    /// How long a commit is kept.
    pub(crate) fn log_retention(&self) -> TimeDelta {
        self.metadata.property("delta.logRetentionDuration").map_or(TimeDelta::days(30), duration)
    }
}

/// Parses the likes of `interval 1 week 2 days`. What cannot be understood means for ever, to be
/// safe.
fn duration(text: &str) -> TimeDelta {
    let text = text.to_lowercase();
    let words = text.trim().trim_start_matches("interval").split_whitespace().collect_vec();
    let term = |term: &[&str]| {
        let unit = match term.get(1)?.trim_end_matches('s') {
            "week" => TimeDelta::weeks(1),
            "day" => TimeDelta::days(1),
            "hour" => TimeDelta::hours(1),
            "minute" => TimeDelta::minutes(1),
            "second" => TimeDelta::seconds(1),
            "millisecond" => TimeDelta::milliseconds(1),
            _ => return None,
        };
        unit.checked_mul(term[0].parse().ok().filter(|count| *count >= 0)?)
    };
    words.chunks(2).map(term).reduce(|a, b| a?.checked_add(&b?)).flatten().unwrap_or(TimeDelta::MAX)
}

async fn time_of(table: &DeltaSnapshot, commit: &Commit) -> Result<DateTime<Utc>> {
    match commit.time() {
        Some(time) => Ok(time),
        None => table.log().folder.join(&commit_name(commit.version)).modified().await,
    }
}

pub(super) async fn entries(table: &DeltaSnapshot) -> Result<Vec<HistoryEntry>> {
    let listing = table.log().list().await?;
    let before = Version(table.state.version - listing.unbroken_up_to(table.state.version));
    let commits = table
        .commits_after(before)
        .await?
        .ok_or_else(|| Error::no_history(&table.description.location, before))?;

    let mut entries = Vec::new();
    for commit in commits.iter().rev() {
        let info = commit.info();
        let text = |value: &serde_json::Value| {
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        };
        let parameters = info.operation_parameters.as_object().into_iter().flatten();
        entries.push(HistoryEntry {
            version: Version(commit.version),
            timestamp: time_of(table, commit).await?,
            parameters: parameters.map(|(name, value)| (name.clone(), text(value))).collect(),
            operation: info.operation.unwrap_or_default(),
        });
    }
    Ok(entries)
}

pub(super) async fn backlog(table: &DeltaSnapshot, version: Version) -> Result<Backlog> {
    table.segment_of(version).await?;
    let commits = table
        .commits_after(version)
        .await?
        .ok_or_else(|| Error::no_history(&table.description.location, version))?;
    // Files that are removed before any data changes are not needed: a compaction holds the same
    // rows.
    let first_removal = commits
        .iter()
        .skip_while(|commit| !commit.changes_data())
        .find(|commit| !commit.removes.is_empty());
    let Some(first) = commits.first() else { return Ok(Backlog::default()) };
    let since = time_of(table, first).await?;
    let mut deadlines = vec![since.checked_add_signed(table.log_retention())];
    if let Some(commit) = first_removal {
        deadlines.push(time_of(table, commit).await?.checked_add_signed(table.file_retention()));
    }
    Ok(Backlog { since: Some(since), expires: deadlines.into_iter().flatten().min() })
}
