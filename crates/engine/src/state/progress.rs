//! What a table was made from.
//!
//! A record is an immutable file under `_atoll/progress/`, with a rising number that is claimed by
//! put-if-absent. It counts once a commit's `txn` action names that number, so rows and progress
//! become visible together, and outlive the clean-up of the log.

use std::collections::BTreeMap;

use atoll_incremental::Choices;
use atoll_lake::{ContentId, HIDDEN_FOLDER, Location, Snapshot, TableHandle, Transaction, Version};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::profile::Profile;
use crate::cost::CostCalibration;
use crate::{Error, Result, Strategy};

pub(crate) const FORMAT: u64 = 1;

/// That of a record with a list of parts. A reader that passed over those, or over the positions in
/// Kafka that only such a record has, would take files and records again.
pub(crate) const FORMAT_WITH_PARTS: u64 = 2;

/// The names under which a table's log holds the number of its record.
pub(crate) const VIEW_APP_ID: &str = "atoll";
pub(crate) const STREAM_APP_ID: &str = "atoll.stream";
pub(crate) const COPY_APP_ID: &str = "atoll.copy";

/// A `txn` cannot be removed from a log, so one that no longer holds has this number, which no
/// record has.
pub(crate) const RELEASED: i64 = 0;

/// Older records are kept for a refresh that has just opened the table as it was.
const RECORDS_KEPT: i64 = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) format: u64,
    /// Tells this record from another run's claim of the same number.
    pub(crate) id: Uuid,
    /// The version that the commit makes.
    pub(crate) version: Version,
    /// What that version holds. Like the other optional fields, the first release did not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<ContentId>,
    pub(crate) fingerprint: String,
    /// What the model's stages were made with.
    #[serde(default, skip_serializing_if = "Choices::is_empty")]
    pub(crate) rewrites: Choices,
    /// The last [correction](Revision) that its writer had.
    #[serde(default)]
    pub(crate) revision: usize,
    pub(crate) refreshed_at: DateTime<Utc>,
    pub(crate) clock: DateTime<Utc>,
    pub(crate) strategy: Strategy,
    /// The tables that it stands on, directly or through its stages, by name in lower case.
    pub(crate) tables: BTreeMap<String, Pin>,
    /// The stages that it reads, by fingerprint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) stages: BTreeMap<String, Pin>,
    /// The table properties that the model declared.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) properties: BTreeMap<String, String>,
    #[serde(default, rename = "experience")]
    pub(crate) calibration: CostCalibration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) profile: Option<Profile>,
    /// What a [`StreamCheckpoint`](crate::Ledger) keeps for its caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<Box<serde_json::value::RawValue>>,
    /// The files beside the record that hold the rest of that state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) parts: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub(crate) id: String,
    pub(crate) version: Version,
    /// Tells the version from another that later gets its number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<ContentId>,
    /// The identity of each column that was read directly, by name in lower case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) columns: BTreeMap<String, String>,
}

/// Whether two sets of pins name the same versions and columns. One may lack the content, so that
/// is checked apart.
pub(crate) fn same_versions(left: &BTreeMap<String, Pin>, right: &BTreeMap<String, Pin>) -> bool {
    let same = |a: &Pin, b: &Pin| (&a.id, a.version, &a.columns) == (&b.id, b.version, &b.columns);
    left.keys().eq(right.keys()) && left.values().zip(right.values()).all(|(a, b)| same(a, b))
}

impl Pin {
    pub(crate) fn of(table: &Snapshot) -> Self {
        Self {
            id: table.id().into(),
            version: table.version(),
            content: table.content_id(),
            columns: BTreeMap::new(),
        }
    }

    /// Whether `table` is the one that was pinned, and its history no longer has what was read.
    pub(crate) async fn is_forked_in(&self, table: &Snapshot) -> Result<bool> {
        let Some(content) = self.content.filter(|_| self.id == table.id()) else {
            return Ok(false);
        };
        Ok(table.has_forked_from(self.version, content).await?)
    }
}

const FOLDER: &str = "progress";

pub(super) fn folder(table: &Location) -> Location {
    table.join(HIDDEN_FOLDER).join(FOLDER)
}

/// Starts to read the logs and records of a model's tables, on an object store.
pub fn open_ahead(model: &Location) {
    let table = TableHandle::at(model);
    table.open_ahead();
    table.open_hidden_ahead(FOLDER);
}

fn file_name(number: i64) -> String {
    format!("{number:020}.json")
}

const PART_SUFFIX: &str = ".part";

/// For a part of the record that follows `last`. It sorts with that, and has the content's
/// checksum.
pub(super) fn part_name(last: i64, content: &[u8]) -> String {
    format!("{:020}-{}{}", last + 1, Uuid::new_v4(), part_ending(content))
}

pub(super) fn part_ending(content: &[u8]) -> String {
    format!("-{:08x}{PART_SUFFIX}", crc32fast::hash(content))
}

fn is_part(name: &str) -> bool {
    name.ends_with(PART_SUFFIX)
}

impl Record {
    /// The record that the table's latest refresh committed, unless it is missing or damaged.
    pub(crate) async fn of(table: &Snapshot) -> Result<Option<Self>> {
        Self::named_by(table, VIEW_APP_ID).await
    }

    pub(crate) async fn named_by(table: &Snapshot, app_id: &str) -> Result<Option<Self>> {
        let Some(number) = table.transaction(app_id).filter(|number| *number != RELEASED) else {
            return Ok(None);
        };
        Self::read(&folder(table.location()), &file_name(number)).await
    }

    /// The one that was written last, whether or not it was committed. For when the log cannot
    /// tell.
    pub(crate) async fn latest(table: &Location) -> Result<Option<Self>> {
        let (folder, mut all) = (folder(table), Vec::new());
        for name in folder.children().await?.into_iter().filter(|name| !is_part(name)) {
            all.extend(Self::read(&folder, &name).await?);
        }
        Ok(all.into_iter().max_by_key(|record| record.refreshed_at))
    }

    /// False if the log has lost lines, or it and the record come from different copies of the
    /// table.
    pub(crate) async fn describes(&self, table: &Snapshot) -> Result<bool> {
        let Some(content) = self.content else { return Ok(true) };
        Ok(!table.has_forked_from(self.version, content).await?)
    }

    async fn read(folder: &Location, name: &str) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
            parts: Option<serde::de::IgnoredAny>,
        }
        let Some(content) = folder.read(name).await? else { return Ok(None) };
        match serde_json::from_slice::<Header>(&content) {
            Ok(Header { format, parts })
                if let known = if parts.is_some() { FORMAT_WITH_PARTS } else { FORMAT }
                    && format > known =>
            {
                Err(Error::NewerFormat {
                    path: folder.join(name).to_string(),
                    found: format,
                    known,
                })
            }
            _ => Ok(serde_json::from_slice(&content).ok()),
        }
    }

    /// Stores the record under the first free number after `last`, and returns that number. It
    /// reaches the disk with the files of `transaction`.
    pub(crate) async fn claim(
        &self,
        table: &Location,
        last: i64,
        transaction: &mut Transaction,
    ) -> Result<i64> {
        let content =
            serde_json::to_vec(self).map_err(|error| Error::Internal(error.to_string()))?;
        let (folder, mut number) = (folder(table).rebuildable(), last + 1);
        transaction.expect_commit();
        // A store that retries may report our own first attempt as someone else's file.
        while !folder.create(&file_name(number), content.clone().into()).await?
            && folder.read(&file_name(number)).await?.is_none_or(|found| found != content)
        {
            number += 1;
        }
        transaction.sync_with(&self::folder(table).join(&file_name(number)));
        Ok(number)
    }
}

/// Now and then, removes the records that lie well behind the one that was just committed, and
/// the parts that no other names.
pub(crate) async fn prune_records(table: &Location, last: i64, committed: i64) -> Result<()> {
    if last / RECORDS_KEPT != committed / RECORDS_KEPT {
        let (folder, oldest) = (folder(table), file_name(committed - RECORDS_KEPT));
        let (mut old, kept): (Vec<_>, Vec<_>) =
            folder.children().await?.into_iter().partition(|name| *name < oldest);
        if old.iter().any(|name| is_part(name)) {
            for name in kept.iter().filter(|name| !is_part(name)) {
                match Record::read(&folder, name).await? {
                    Some(record) => {
                        old.retain(|name| !record.parts.iter().flatten().any(|part| part == name))
                    }
                    None => old.retain(|name| !is_part(name)),
                }
            }
        }
        for name in old {
            folder.remove(&name).await?;
        }
    }
    Ok(())
}
