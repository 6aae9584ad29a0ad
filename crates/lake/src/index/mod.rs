//! Indexes, by which scattered keys are looked up in a large data file that would otherwise be
//! scanned.
//!
//! An index belongs to one column of one data file. Data files never change, so an index is never
//! out of date: it is either there or not, and deleted rows are left out when it is read. There are
//! two kinds, and a lookup needs the first for its key and the second for each column that it
//! reads:
//!
//! - `keys` finds the rows that have a value;
//! - `values` is a copy of the column, from which single rows can be taken.
//!
//! A scan that would have gained by them says so to an [`IndexUse`], which builds them after the
//! refresh (`build`). They lie in a local folder ([`Indexes`]), which `budget` keeps within its
//! size.

mod budget;
mod build;
mod file;
pub(crate) mod keys;
pub(crate) mod names;
mod packed;
pub(crate) mod values;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};

pub use self::budget::IndexSize;
pub use self::build::{Allowance, TableVersions};
pub(crate) use self::file::IndexFile;
use self::names::{FileName, IndexKind};
use crate::Error;
use crate::column::Column;
use crate::files::DataFile;

/// The indexes of a warehouse.
#[derive(Clone, Debug)]
pub struct Indexes {
    folder: PathBuf,
    /// In bytes.
    budget: u64,
    /// Every lookup builds what it lacks at once, however small the file. This is for tests.
    pub(crate) is_eager: bool,
}

impl Indexes {
    /// Indexes in `folder` that take at most `budget` bytes. With 0 there are none.
    pub fn new(folder: PathBuf, budget: u64) -> Self {
        let is_eager = budget > 0 && std::env::var_os("ATOLL_FORCE_INDEXES").is_some();
        Self { folder: folder.join(format!("v{}", file::FORMAT)), budget, is_eager }
    }

    pub(crate) fn open(
        &self,
        file: &FileName,
        column: &Column,
        kind: IndexKind,
    ) -> Option<IndexFile> {
        IndexFile::open(&self.folder.join(file.of(column, kind)))
    }

    /// Removes an index that turned out to be damaged, so that it is read only once.
    pub(crate) fn discard(
        &self,
        file: &FileName,
        column: &Column,
        kind: IndexKind,
        reason: impl std::fmt::Display,
    ) -> Error {
        let path = self.folder.join(file.of(column, kind));
        let _ = std::fs::remove_file(&path);
        Error::corrupt(path.display(), reason)
    }
}

/// One refresh's use of the indexes, with those that it found missing.
pub struct IndexUse {
    pub(crate) indexes: Indexes,
    missed: Mutex<Vec<Arc<Miss>>>,
}

/// A lookup that had to scan a file.
pub(crate) struct Miss {
    pub(crate) file: Arc<dyn DataFile>,
    pub(crate) name: FileName,
    pub(crate) key: Column,
    /// All that it read, the key too.
    pub(crate) columns: Vec<Column>,
    /// The share of the rows that were expected to have one of its keys.
    pub(crate) share: f64,
    pub(crate) rows_in_file: u64,
    /// The rows that statistics could not rule out.
    pub(crate) rows_scanned: u64,
    pub(crate) rows_found: AtomicU64,
}

impl IndexUse {
    /// None if the budget allows no index.
    pub fn of(indexes: &Indexes) -> Option<Arc<Self>> {
        (indexes.budget > 0)
            .then(|| Arc::new(Self { indexes: indexes.clone(), missed: Mutex::default() }))
    }

    pub(crate) fn note(&self, miss: Arc<Miss>) {
        self.missed.lock().unwrap_or_else(PoisonError::into_inner).push(miss);
    }
}

fn io_failure(action: &'static str, path: &std::path::Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::Storage {
        action,
        path: path.display().to_string(),
        reason: error.to_string(),
    }
}
