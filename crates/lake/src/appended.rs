//! A table as a stream: the rows that its commits appended. Unlike a [`Change`](crate::Change),
//! nothing is netted.

use crate::{Files, Result, Snapshot, Version};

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
        match self.as_iceberg() {
            Some(iceberg) => iceberg.appended_since(version).await,
            None => self.writable()?.appended_since(version).await,
        }
    }
}
