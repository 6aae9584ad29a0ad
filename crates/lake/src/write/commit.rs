//! Committing: creating the next file of the log, if no one else has.
//!
//! Put-if-absent alone is not enough. A clean-up of the log frees old names, and so does dropping the table, so a
//! writer that slept could create its version and be seen by no one. Both take the previous commit away first, so the
//! commit stands only if that one is still the very file that the transaction started from.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use chrono::Utc;
use serde_json::json;
use uuid::Uuid;

use super::Transaction;
use crate::delta::Delta;
use crate::delta::actions::{Action, Add, Metadata, Txn};
use crate::delta::log::{Log, Segment, commit_name};
use crate::delta::state::{Commit, State};
use crate::{Error, ICEBERG_PROPERTY, Location, Result, Snapshot};

impl Transaction {
    /// Makes the next version, or fails with [`Error::Conflict`] if the table has moved on. `operation` and
    /// `parameters` are for the table's history.
    ///
    /// After any error, open the table again before repeating the work: if the store failed, or this process stalled
    /// at that very moment, the commit may have been made all the same.
    pub async fn commit(self, operation: &str, parameters: BTreeMap<String, String>) -> Result<Snapshot> {
        let staging = &self.writer.staging;
        let (log, name) = (Log::of(&staging.table), commit_name(staging.version));
        let conflict = || Error::Conflict { table: log.table.to_string(), version: self.version() };
        let was_append_only = self.base.as_ref().is_some_and(|base| base.metadata.enables("delta.appendOnly"));
        if was_append_only && self.changes_data && !self.replaced.is_empty() {
            return Err(Error::Invalid(format!("cannot remove rows from {}: `delta.appendOnly` is set", log.table)));
        }

        let content = self.to_json(operation, parameters);
        let commit = Arc::new(Commit::parse(&log.table, &log.folder.join(&name), staging.version, &content)?);
        let next = match &self.base {
            Some(base) => base.advance(commit)?,
            None => Delta::replay(&log.table, Segment { base: Arc::new(State::new(false)), commits: vec![commit] })?,
        };
        if !self.base_is_in_place(&log).await? {
            return Err(conflict());
        }

        // From here on the log may name the files, so they are removed only if it is certain that it does not.
        let files = staging.release();
        let created = log.folder.create(&name, content.clone()).await;
        if !matches!(created, Ok(true)) {
            // The answer may have been lost, and a retry then finds the name taken by its own first attempt.
            match log.folder.read(&name).await? {
                Some(found) if found == content => {}
                Some(_) => {
                    files.into_iter().for_each(Location::discard);
                    return Err(conflict());
                }
                None => return Err(created.err().unwrap_or_else(conflict)),
            }
        }
        // A checkpoint of this very version proves that the name was not a freed one.
        if !self.base_is_in_place(&log).await? && !log.list().await?.checkpoints().contains_key(&staging.version) {
            log.folder.remove(&name).await?;
            return Err(conflict());
        }
        let table = Snapshot::new(next);
        let asks = |metadata: &Metadata| metadata.enables(ICEBERG_PROPERTY);
        let has_stopped = self.base.as_ref().is_some_and(|base| asks(&base.metadata)) && !asks(&self.metadata);
        if let Err(error) = if has_stopped { table.unpublish().await } else { table.publish().await } {
            tracing::warn!(%error, "the commit is made, but the table's Iceberg metadata is behind");
        }
        Ok(table)
    }

    async fn base_is_in_place(&self, log: &Log) -> Result<bool> {
        match self.base.as_ref().and_then(|base| base.segment.commits.last()) {
            Some(last) => {
                let found = log.folder.read(&commit_name(last.version)).await?;
                Ok(found.is_some_and(|content| crc32fast::hash(&content) == last.checksum))
            }
            // There is no commit to look for, but a clean-up would have left a later checkpoint.
            None => {
                let newest = log.list().await?.checkpoints().into_keys().next_back();
                Ok(newest == self.base.as_ref().map(|base| base.state.version))
            }
        }
    }

    fn to_json(&self, operation: &str, parameters: BTreeMap<String, String>) -> Bytes {
        let now = Utc::now().timestamp_millis();
        let info = json!({"commitInfo": {
            "timestamp": now,
            "operation": operation,
            "operationParameters": parameters,
            "readVersion": self.base.as_ref().map(|base| base.state.version),
            "isolationLevel": "Serializable",
            "isBlindAppend": false,
            "engineInfo": concat!("Atoll/", env!("CARGO_PKG_VERSION")),
            "txnId": Uuid::new_v4(),
        }});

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
        if let Some(base) = &self.base {
            let removes = self.replaced.keys().map(|&number| base.live_files()[number].removal(now, self.changes_data));
            actions.extend(removes.map(|remove| Action { remove: Some(remove), ..Action::default() }));
        }
        for add in self.replaced.values().flat_map(|replacement| &replacement.files).chain(&self.added) {
            actions
                .push(Action { add: Some(Add { data_change: self.changes_data, ..add.clone() }), ..Action::default() });
        }

        let lines = actions.iter().map(|action| serde_json::to_string(action).expect("all keys are strings"));
        std::iter::once(info.to_string()).chain(lines).map(|line| line + "\n").collect::<String>().into()
    }
}
