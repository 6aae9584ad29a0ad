//! Committing to a catalog-managed table. The commit is written under a name of its own, the catalog
//! ratifies it or another, and it is then copied to its place in the log.

use bytes::Bytes;
use uuid::Uuid;

use crate::catalog::backend::{Commits, StagedCommit};
use crate::delta::DeltaSnapshot;
use crate::delta::log::{Log, Ratified, STAGED_FOLDER, commit_name};
use crate::format::Claim;
use crate::storage::SyncBatch;
use crate::{CatalogEntry, Error, Result};

/// The property in which such a table has the id that its catalog gave it.
const ID_PROPERTIES: [&str; 2] = ["io.unitycatalog.tableId", "ucTableId"];

impl CatalogEntry {
    /// Once it has won, `next` knows its own commit as ratified. An error means that the outcome is
    /// unknown.
    pub(crate) async fn ratify(
        &self,
        next: &mut DeltaSnapshot,
        content: Bytes,
        unsynced: SyncBatch,
    ) -> Result<Claim> {
        let (log, version) = (next.log(), next.state.version);
        let id =
            ID_PROPERTIES.iter().find_map(|name| next.metadata.property(name)).unwrap_or_default();
        let (folder, name) =
            (log.folder.join(STAGED_FOLDER), format!("{version:020}.{}.json", Uuid::new_v4()));
        let staged = folder.create_after(unsynced, &name, content.clone()).await;
        if let Err(error) = staged.and_then(|_| folder.sync_entries()) {
            return Ok(Claim::Failed(error));
        }
        let timestamp = next.description.committed_at.unwrap_or_default().timestamp_millis();
        let commit = StagedCommit { version, timestamp, name: &name, bytes: content.len() };
        if let Err(refusal) = self.backend().ratify(&self.name, id, commit).await {
            // The answer may have been lost, and a retry then finds the version taken by its own
            // first attempt.
            let now = self.find().await?.and_then(|listed| listed.commits);
            let Some(Commits { staged, .. }) = now.filter(|now| now.latest >= version) else {
                return Ok(Claim::Failed(self.failed("commit to")(refusal)));
            };
            let is_won = match staged.iter().find(|(own, _)| *own == version) {
                Some((_, winner)) => *winner == name,
                None => log.folder.join(&commit_name(version)).get().await? == content,
            };
            if !is_won {
                return Ok(Claim::Lost);
            }
        }
        let mut staged =
            log.ratified.as_ref().map(|before| before.staged.clone()).unwrap_or_default();
        staged.insert(version, name);
        match self.publish_commits(&log, id, (version, content)).await {
            Ok(()) => staged.clear(),
            Err(error) => {
                tracing::warn!(%error, "the commit is made, and the next writer will copy it into the log")
            }
        }
        next.segment.ratified = Some(Ratified { latest: version, staged }.into());
        Ok(Claim::Won)
    }

    /// Copies the commits up to the `last` into the log, in order. The catalog may then forget them.
    async fn publish_commits(&self, log: &Log, id: &str, last: (i64, Bytes)) -> Result<()> {
        let mut commits = Vec::new();
        for version in log.ratified.iter().flat_map(|ratified| ratified.staged.keys()) {
            commits.push((*version, log.file_of(*version).get().await?));
        }
        let newest = last.0;
        for (version, content) in commits.into_iter().chain([last]) {
            let name = commit_name(version);
            if !log.folder.create(&name, content.clone()).await?
                && log.folder.join(&name).get().await? != content
            {
                return Err(Error::corrupt(
                    log.folder.join(&name),
                    "it is not the commit that the catalog ratified",
                ));
            }
        }
        self.backend()
            .note_published(&self.name, id, newest)
            .await
            .map_err(self.failed("commit to"))
    }
}
