//! What a catalog is asked, and what it answers.

use async_trait::async_trait;
use serde_json::Value as Json;

use crate::storage::lease::Grant;

pub(crate) type Reply<T> = Result<T, Refusal>;

/// The reason never holds a secret.
pub(crate) struct Refusal {
    /// The HTTP status, if there was an answer.
    pub status: Option<u16>,
    /// The catalog's name for the error. Empty if the answer was not in a catalog's form.
    pub code: String,
    pub reason: String,
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(reason: T) -> Self {
        Self { status: None, code: String::new(), reason: reason.into() }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub catalog: String,
    pub namespace: Vec<String>,
    pub table: String,
}

impl Name {
    pub(super) fn schema(&self) -> String {
        self.namespace.join(".")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Delta,
    Iceberg,
}

/// A table as a catalog has it.
pub(crate) struct Listed {
    pub format: Format,
    /// A Delta table's folder, or an Iceberg table's metadata file.
    pub location: String,
    /// The content of that file, if the catalog sent it along.
    pub metadata: Option<Json>,
    /// For a catalog-managed Delta table.
    pub commits: Option<Commits>,
    /// All of the answer, for the backend that got it.
    pub(super) answer: Json,
}

pub(crate) struct Commits {
    pub latest: i64,
    /// The version and the file's name of each that the log's folder may still lack.
    pub staged: Vec<(i64, String)>,
}

impl Listed {
    pub(super) fn new(format: Format, location: &str, answer: &Json) -> Self {
        Self {
            format,
            location: location.into(),
            metadata: None,
            commits: None,
            answer: answer.clone(),
        }
    }

    /// The same from commit to commit.
    pub(super) fn folder(&self) -> String {
        let parent = self.location.rsplit_once('/').filter(|_| self.format == Format::Iceberg);
        parent.map_or(&*self.location, |(folder, _)| folder).into()
    }
}

/// A Delta table, as a catalog is to show it.
pub(crate) struct DeltaTable {
    pub location: String,
    /// As a log has it, with each column's comment.
    pub schema: Json,
    pub partition_by: Vec<String>,
    pub comment: Option<String>,
}

/// The next metadata of an Iceberg table.
pub(crate) struct IcebergCommit<'a> {
    /// The table as it was found, with its metadata. That is null if its file is lost.
    pub base: Option<(&'a Listed, &'a Json)>,
    pub next: &'a Json,
    /// Where `next` has been written, unless the catalog [writes](Backend::writes_metadata) it.
    pub file: Option<String>,
}

/// A commit's file in the log's folder of staged commits.
pub(crate) struct StagedCommit<'a> {
    pub version: i64,
    pub timestamp: i64,
    pub name: &'a str,
    pub bytes: usize,
}

/// Every method may be repeated after a failure, whether or not that had its effect.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn find(&self, name: &Name, access: Access) -> Reply<Option<Listed>>;

    /// Takes the table out of the catalog, and leaves its files.
    async fn remove(&self, name: &Name) -> Reply<()>;

    /// Those in the name's namespace.
    async fn tables(&self, name: &Name) -> Reply<Vec<String>>;
    async fn schemas(&self, name: &Name) -> Reply<Vec<String>>;
    async fn create_schema(&self, name: &Name) -> Reply<()>;
    async fn drop_schema(&self, name: &Name) -> Reply<()>;

    /// Credentials for the table's files. Without `listed`, it looks the table up again.
    async fn lend(&self, _: &Name, _listed: Option<&Listed>, _: Access) -> Reply<Option<Grant>> {
        Ok(None)
    }

    /// Creates the table, or brings the one that is `listed` into line. False if another writer
    /// was quicker.
    async fn put_delta(&self, _: &Name, _listed: Option<&Listed>, _: &DeltaTable) -> Reply<bool> {
        Err("it takes no Delta tables".into())
    }

    fn writes_metadata(&self) -> bool {
        false
    }

    /// A compare-and-swap. False if the table is no longer as it was found.
    async fn commit_iceberg(&self, _: &Name, _: IcebergCommit<'_>) -> Reply<bool> {
        Err("it takes no Iceberg tables".into())
    }

    /// Asks for a commit of the catalog-managed table that has this id to be its next.
    async fn ratify(&self, _: &Name, _id: &str, _: StagedCommit<'_>) -> Reply<()> {
        Err("it manages no Delta tables".into())
    }

    /// Tells it that the log's folder has every commit up to this one.
    async fn note_published(&self, _: &Name, _id: &str, _version: i64) -> Reply<()> {
        Ok(())
    }
}
