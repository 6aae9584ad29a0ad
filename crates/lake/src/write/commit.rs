//! Committing: creating the next file of the log, if no one else has.
//!
//! Put-if-absent alone is not enough. A clean-up of the log frees old names, and so does dropping
//! the table, so a writer that slept could create its version and be seen by no one. Both take the
//! previous commit away first, so the commit stands only if that one is still the very file that
//! the transaction started from.
//!
//! On a disk a commit waits twice: for its content and all that it names or stands on, and then for
//! its own name. So after a power failure it is either absent or whole, and once it has returned it
//! is there.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use chrono::Utc;

use super::Transaction;
use crate::delta::DeltaSnapshot;
use crate::delta::actions::{Action, Add, CommitInfo, Txn};
use crate::delta::log::{Log, Segment, commit_name};
use crate::delta::state::{Commit, State};
use crate::files::DataFile;
use crate::format::Claim;
use crate::iceberg::publish::is_in_folder;
use crate::storage::SyncBatch;
use crate::{Error, Location, Result, Snapshot};

impl Transaction {
    /// Makes the next version, or fails with [`Error::Conflict`] if the table has moved on.
    /// `operation` and `parameters` are for the table's history.
    ///
    /// After [`Error::CommitUnconfirmed`] the version may have been made all the same. After any
    /// other error it was not.
    pub async fn commit(
        mut self,
        operation: &str,
        parameters: BTreeMap<String, String>,
    ) -> Result<Snapshot> {
        let (looking, staging) = (self.looking.take(), &self.writer.staging);
        let (log, name) = (Log::of(&staging.table), commit_name(staging.version));
        let conflict = || Error::conflict(&log.table, self.version());
        let was_append_only =
            self.base.as_ref().is_some_and(|base| base.metadata.enables("delta.appendOnly"));
        if was_append_only
            && self.changes_data
            && !self.replaced.is_empty()
            && operation != "RESTORE"
        {
            return Err(Error::Invalid(format!(
                "cannot remove rows from {}: `delta.appendOnly` is set",
                log.table
            )));
        }

        if self.has_feed() {
            staging.finish_uploads().await?;
        }
        let content = match self.base.as_ref().filter(|_| self.needs_kernel()) {
            Some(base) => self.drafted_by_kernel(base, operation).await?,
            None => self.to_json(operation, &parameters, self.write_change_files().await?),
        };
        let commit = Arc::new(Commit::parse(
            &log.table,
            &log.folder.join(&name),
            staging.version,
            &content,
        )?);
        let mut next = match &self.base {
            Some(base) => base.advance(commit)?,
            None => DeltaSnapshot::replay(
                &log.table,
                Segment {
                    base: Arc::new(State::new(false)),
                    commits: vec![commit],
                    ratified: None,
                },
            )?,
        };
        let is_next = async {
            match looking {
                Some(started) => started.await.map_err(|error| Error::External(error.into()))?,
                None => is_next(self.base.clone(), staging.table.clone()).await,
            }
        };
        let (is_next, ()) = futures::try_join!(is_next, staging.finish_uploads())?;
        if !is_next {
            return Err(conflict());
        }
        let mut unsynced = staging.take_unsynced();
        match &self.base {
            Some(base) => base.sync_foreign_commits(&mut unsynced),
            None => unsynced.add_path_to(&log.table),
        }

        // From here on the log may name the files, so they are removed only if it is certain that
        // it does not.
        let files = staging.release();
        let unconfirmed = |error: Error| Error::CommitUnconfirmed {
            table: log.table.to_string(),
            version: self.version(),
            reason: error.to_string(),
        };
        match self.handle.claim_version(&mut next, content, unsynced).await.map_err(unconfirmed)? {
            Claim::Won => {}
            Claim::Lost => {
                files.into_iter().for_each(Location::discard);
                return Err(conflict());
            }
            Claim::Failed(error) => return Err(error),
        }
        match self.took_a_freed_name(&log).await {
            Ok(false) => {}
            Ok(true) => {
                log.folder.remove(&name).await.map_err(unconfirmed)?;
                return Err(conflict());
            }
            // The base was in place a moment ago and the commit is made, so an error would only
            // invite a second one.
            Err(error) => {
                tracing::warn!(%error, "the commit is made, but the log could not be read again")
            }
        }
        log.folder.sync_entries().map_err(unconfirmed)?;

        let table = self.handle.snapshot(next);
        let has_stopped = self.base.as_ref().is_some_and(|base| is_in_folder(&base.metadata))
            && !is_in_folder(&self.metadata);
        if let Err(error) =
            if has_stopped { table.unpublish().await } else { table.publish().await }
        {
            tracing::warn!(%error, "the commit is made, but the table's Iceberg metadata is behind");
        }
        Ok(table)
    }

    /// Saves the second look at the log, for a table whose rows may be lost. A writer that stalls
    /// in its last request may then believe in a commit that no reader finds.
    pub fn allow_loss(&mut self) {
        self.may_be_lost = true;
    }

    async fn took_a_freed_name(&self, log: &Log) -> Result<bool> {
        if self.may_be_lost {
            return Ok(false);
        }
        // A checkpoint of this very version proves that it did not.
        Ok(!base_is_in_place(self.base.as_deref(), log).await?
            && !log.list().await?.checkpoints().contains_key(&self.version().0))
    }

    /// Says that the commit comes next. On an object store, its look at the log then overlaps with
    /// what the caller writes meanwhile.
    pub fn expect_commit(&mut self) {
        let table = self.handle.location();
        if table.local_path().is_none() {
            self.looking = Some(tokio::spawn(is_next(self.base.clone(), table.clone())));
        }
    }

    fn to_json(
        &self,
        operation: &str,
        parameters: &BTreeMap<String, String>,
        change_files: Vec<Add>,
    ) -> Bytes {
        let now = Utc::now().timestamp_millis();
        let mut actions = Vec::new();
        if self.base.as_ref().is_none_or(|base| *base.protocol != self.protocol) {
            actions.push(Action { protocol: Some(self.protocol.clone()), ..Action::default() });
        }
        if self.base.as_ref().is_none_or(|base| *base.metadata != self.metadata) {
            actions.push(Action { meta_data: Some(self.metadata.clone()), ..Action::default() });
        }
        for (app_id, &version) in &self.transactions {
            // With no time on it, `delta.setTransactionRetentionDuration` would expire it at once.
            let txn = Txn { app_id: app_id.clone(), version, last_updated: Some(now) };
            actions.push(Action { txn: Some(txn), ..Action::default() });
        }
        let removes = self.removed_files().map(|file| file.removal(now, self.changes_data));
        actions.extend(removes.map(|remove| Action { remove: Some(remove), ..Action::default() }));
        for add in self.added_files() {
            actions.push(Action {
                add: Some(Add { data_change: self.changes_data, ..add.clone() }),
                ..Action::default()
            });
        }
        actions.extend(
            change_files.into_iter().map(|file| Action { cdc: Some(file), ..Action::default() }),
        );

        let read_version = self.base.as_ref().map(|base| base.state.version);
        let info = CommitInfo::line(operation, parameters, read_version, actions.len());
        let lines = actions
            .iter()
            .map(|action| serde_json::to_string(action).expect("all keys are strings"));
        std::iter::once(info).chain(lines).map(|line| line + "\n").collect::<String>().into()
    }
}

/// Whether a commit on top of `base` can go into the table's log.
async fn is_next(base: Option<Arc<DeltaSnapshot>>, table: Location) -> Result<bool> {
    let log = Log::of(&table);
    let is_free = async {
        match &base {
            Some(base) => base_is_in_place(Some(base), &log).await,
            // A log that has lost its first commit is not a free place.
            None => Ok(log.list().await?.latest().is_none()),
        }
    };
    Ok(futures::try_join!(is_free, log.folder.require_conditional_put())?.0)
}

async fn base_is_in_place(base: Option<&DeltaSnapshot>, log: &Log) -> Result<bool> {
    match base.map(|base| (&base.segment.ratified, base.segment.commits.last())) {
        // A catalog never frees a version's number.
        Some((Some(_), _)) => Ok(true),
        Some((_, Some(last))) => {
            let found = log.folder.read(&commit_name(last.version)).await?;
            Ok(found.is_some_and(|content| crc32fast::hash(&content) == last.checksum))
        }
        // There is no commit to look for, but a clean-up would have left a later checkpoint.
        _ => {
            let newest = log.list().await?.checkpoints().into_keys().next_back();
            Ok(newest == base.map(|base| base.state.version))
        }
    }
}

impl DeltaSnapshot {
    /// Other writers may not sync. Their commits since Atoll's last must be safe before anything
    /// stands on them, and before the files that they replaced are removed.
    pub(super) fn sync_foreign_commits(&self, batch: &mut SyncBatch) {
        let (log, commits) = (self.log(), self.segment.commits.iter().rev());
        for commit in commits.take_while(|commit| commit.info().atoll_actions.is_none()) {
            batch.add(&log.file_of(commit.version), &log.table);
            commit.adds.iter().for_each(|file| batch.add(&file.parquet().location, &log.table));
        }
    }
}
