//! Iceberg metadata that a catalog makes the current one, by a compare-and-swap.

use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::is_in_folder;
use super::next::{FOLDER_PROPERTY, Last, expire};
use crate::catalog::backend::{IcebergCommit, Listed};
use crate::{CatalogEntry, Location, Result, Snapshot};

/// In the table's folder. Delta's VACUUM skips it for its underscore.
const FOLDER: &str = "_iceberg";

/// Listing the folder is a request of its own, so it is not done for every commit.
const COMMITS_BETWEEN_CLEAN_UPS: u64 = 10;

/// Whether a catalog's metadata file, whose content it may have sent, is of the table in `folder`.
pub(crate) fn is_of(folder: &Location, file: &str, metadata: Option<&Json>) -> bool {
    match metadata {
        Some(metadata) => {
            metadata["properties"][FOLDER_PROPERTY].as_str().is_some_and(|url| folder.is_at(url))
        }
        None => file.rsplit_once('/').is_some_and(|(parent, _)| folder.join(FOLDER).is_at(parent)),
    }
}

impl Snapshot {
    /// One attempt to have the catalog show this version. False if another writer was quicker.
    /// `described` is the table's Delta schema, with its comments.
    pub(crate) async fn publish_in(
        &self,
        entry: &CatalogEntry,
        listed: Option<Listed>,
        described: &Json,
    ) -> Result<bool> {
        let (delta, folder, backend) =
            (self.writable()?, self.location().join(FOLDER), entry.backend());
        let last = match &listed {
            None => Last::default(),
            Some(Listed { location, metadata, .. }) => {
                let name = location.rsplit('/').next().unwrap_or_default();
                let content = match metadata {
                    Some(metadata) => metadata.to_string().into(),
                    None => folder.read(name).await?.unwrap_or_default(),
                };
                Last::parse(self.location(), &folder.join(name), &content)?
            }
        };
        let (shape, old) = (last.shape_of(&delta, described)?, &last.json);
        let is_overtaken = last.shown_version(self) > Some(self.version());
        if (is_overtaken || old["current-schema-id"] == shape.schema["schema-id"])
            && last.shows(self).await?
        {
            return Ok(true);
        }

        let number = old["last-sequence-number"].as_u64().unwrap_or(0) + 1;
        let mut next = last.next(self, &shape, &folder, number).await?;
        // What others have noted on the table stays, but for a comment that is gone.
        for (name, value) in old["properties"].as_object().into_iter().flatten() {
            if next["properties"].get(name).is_none() && name != "comment" {
                next["properties"][name] = value.clone();
            }
        }
        // The catalog's own files would pass for those that `publish` writes.
        if is_in_folder(&delta.metadata) {
            next["properties"]["write.metadata.path"] = json!(folder.url());
        }
        let file = (!backend.writes_metadata())
            .then(|| folder.join(&format!("v{number}-{}.metadata.json", Uuid::new_v4())));
        if let Some(file) = &file {
            file.put(next.to_string().into()).await?;
        }
        let commit = IcebergCommit {
            base: listed.as_ref().map(|listed| (listed, old)),
            next: &next,
            file: file.map(|file| file.url()),
        };
        let is_done =
            backend.commit_iceberg(&entry.name, commit).await.map_err(entry.failed("commit to"))?;
        if is_done && number.is_multiple_of(COMMITS_BETWEEN_CLEAN_UPS) {
            expire(&folder, number, &next).await?;
        }
        Ok(is_done)
    }
}
