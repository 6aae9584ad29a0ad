//! A table as a stream: the rows that its commits appended. Unlike a [`Change`](crate::Change),
//! nothing is netted.

use crate::{Error, Files, Result, Snapshot, Version};

pub struct Appended {
    /// What the commits that only added rows added, whether or not it is still in the table.
    pub files: Files,
    /// The first commit that updated or deleted rows. None of those has a part in `files`.
    pub first_change: Option<Version>,
    /// One of `files` that has left the table and has been vacuumed, so that its rows cannot be
    /// read.
    pub vacuumed: Option<String>,
}

impl Snapshot {
    /// What was appended after `version`.
    pub async fn appended_since(&self, version: Version) -> Result<Appended> {
        if let Ok(delta) = self.writable() {
            return delta.appended_since(version).await;
        }
        let change = self.change_since(version).await?;
        if !change.removed.is_empty() {
            return Err(Error::unsupported(
                self.location(),
                "updates or deletes in an Iceberg table read as a stream",
            ));
        }
        Ok(Appended { files: change.added, first_change: None, vacuumed: None })
    }
}
