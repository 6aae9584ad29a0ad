//! Replaying commits into the state of a table.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde_json::value::RawValue;

use super::actions::{Action, CommitInfo, Metadata, Protocol, Remove, Txn};
use super::content::ContentId;
use super::file::{File, Key};
use crate::{Error, Location, Result};

/// The actions of one commit, or of a checkpoint.
#[derive(Default)]
pub(crate) struct Commit {
    pub version: i64,
    /// Tells this commit from another that is later written under the same name.
    pub checksum: u32,
    pub adds: Vec<Arc<File>>,
    pub removes: Vec<(Key, Remove)>,
    pub feed: Vec<Arc<File>>,
    pub sidecars: Vec<String>,
    metadata: Option<Arc<Metadata>>,
    protocol: Option<Arc<Protocol>>,
    transactions: Vec<Txn>,
    info: Option<Box<RawValue>>,
}

impl Commit {
    pub(crate) fn empty(version: i64) -> Self {
        Self { version, ..Self::default() }
    }

    pub(crate) fn parse(
        table: &Location,
        file: &Location,
        version: i64,
        json: &[u8],
    ) -> Result<Self> {
        let mut commit = Self { checksum: crc32fast::hash(json), ..Self::empty(version) };
        let lines = commit.extend_from_json(table, file, json)?;
        match commit.info().atoll_actions {
            Some(actions) if lines <= actions => Err(Error::corrupt(
                file,
                format!("it ends after {lines} of its {} lines", actions + 1),
            )),
            _ => Ok(commit),
        }
    }

    /// Returns the number of lines.
    pub(crate) fn extend_from_json(
        &mut self,
        table: &Location,
        file: &Location,
        json: &[u8],
    ) -> Result<usize> {
        let text = str::from_utf8(json).map_err(|error| Error::corrupt(file, error))?;
        if text.trim().is_empty() {
            return Err(Error::corrupt(file, "the file is empty"));
        }
        let mut lines = 0;
        for action in serde_json::Deserializer::from_str(text).into_iter() {
            self.push(table, action.map_err(|error| Error::corrupt(file, error))?)?;
            lines += 1;
        }
        Ok(lines)
    }

    pub(crate) fn push(&mut self, table: &Location, action: Action) -> Result<()> {
        let file = |add| File::new(table, add).map(Arc::new);
        self.adds.extend(action.add.map(file).transpose()?);
        self.feed.extend(action.cdc.map(file).transpose()?);
        if let Some(remove) = action.remove {
            self.removes.push((Key::new(table, &remove.path, &remove.deletion_vector)?, remove));
        }
        self.sidecars.extend(action.sidecar.map(|sidecar| sidecar.path));
        self.transactions.extend(action.txn);
        self.metadata = action.meta_data.map(Arc::new).or(self.metadata.take());
        self.protocol = action.protocol.map(Arc::new).or(self.protocol.take());
        self.info = action.commit_info.or(self.info.take());
        Ok(())
    }

    pub(crate) fn metadata(&self) -> Option<&Arc<Metadata>> {
        self.metadata.as_ref()
    }

    pub(crate) fn info(&self) -> CommitInfo {
        self.info
            .as_ref()
            .and_then(|info| serde_json::from_str(info.get()).ok())
            .unwrap_or_default()
    }

    pub(crate) fn time(&self) -> Option<DateTime<Utc>> {
        let info = self.info();
        DateTime::from_timestamp_millis(info.in_commit_timestamp.or(info.timestamp)?)
    }

    pub(crate) fn changes_data(&self) -> bool {
        self.adds.iter().any(|file| file.add.data_change)
            || self.removes.iter().any(|(_, remove)| remove.data_change)
    }
}

#[derive(Clone)]
pub(crate) struct State {
    pub version: i64,
    pub metadata: Option<Arc<Metadata>>,
    pub protocol: Option<Arc<Protocol>>,
    pub files: HashMap<Key, Arc<File>, ahash::RandomState>,
    /// Of `files`.
    pub content: ContentId,
    pub transactions: BTreeMap<String, Txn>,
    /// Removed files. Only upkeep wants them, so they are tracked only from a base that has them.
    pub tombstones: Option<HashMap<Key, Remove>>,
}

impl State {
    /// The state before the first commit.
    pub(crate) fn new(with_tombstones: bool) -> Self {
        Self {
            version: -1,
            metadata: None,
            protocol: None,
            files: HashMap::default(),
            content: ContentId::default(),
            transactions: BTreeMap::new(),
            tombstones: with_tombstones.then(HashMap::new),
        }
    }

    pub(crate) fn apply(&mut self, commit: &Commit) {
        self.apply_and_report(commit, |_, _| {});
    }

    /// Reports each file that really came (+1) or went (−1): a log may add a live file again, or
    /// remove a dead one.
    pub(crate) fn apply_and_report(
        &mut self,
        commit: &Commit,
        mut report: impl FnMut(&Arc<File>, i64),
    ) {
        self.version = commit.version;
        self.metadata = commit.metadata.clone().or(self.metadata.take());
        self.protocol = commit.protocol.clone().or(self.protocol.take());
        self.transactions
            .extend(commit.transactions.iter().map(|txn| (txn.app_id.clone(), txn.clone())));
        for (key, _) in &commit.removes {
            if let Some(file) = self.files.remove(key) {
                self.content.remove(&file.add);
                report(&file, -1);
            }
        }
        for file in &commit.adds {
            self.content.add(&file.add);
            match self.files.insert(file.key.clone(), file.clone()) {
                Some(replaced) => self.content.remove(&replaced.add),
                None => report(file, 1),
            }
        }
        if let Some(tombstones) = &mut self.tombstones {
            tombstones.extend(commit.removes.iter().cloned());
            for file in &commit.adds {
                tombstones.remove(&file.key);
            }
        }
    }

    /// Oldest first, and the same however the state was reached.
    pub(crate) fn files_in_order(&self) -> Vec<Arc<File>> {
        self.files
            .values()
            .sorted_by_key(|file| (file.add.modification_time, &file.key))
            .cloned()
            .collect()
    }
}
