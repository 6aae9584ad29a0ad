//! What an index's file is called: `<folder>-<data file>-<column>.<kind>`, each part a hash.
//!
//! The name alone ties an index to its data, so it covers all that could make the same path hold
//! other values.

use std::time::UNIX_EPOCH;

use twox_hash::XxHash64;

use crate::column::Column;
use crate::files::DataFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum IndexKind {
    Keys,
    Values,
    /// An empty file that says that a lookup has missed the index of these keys before.
    Missed,
}

/// The start of the names of all indexes of one data file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileName(String);

/// The hexadecimal digits that stand for a data file's folder.
const FOLDER_DIGITS: usize = 16;

impl FileName {
    /// None if the file is local and cannot be looked at.
    pub(crate) fn new(file: &dyn DataFile) -> Option<Self> {
        let (location, size) = (&file.parquet().location, file.parquet().size);
        let on_disk = match location.local_path() {
            Some(path) => {
                path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos()
            }
            None => 0,
        };
        let folder = location.parent().map(|folder| folder.to_string()).unwrap_or_default();
        let identity = format!("{location}\n{size}\n{}\n{on_disk}", file.write_stamp());
        Some(Self(format!("{}-{}{}", hash(0, &folder), hash(0, &identity), hash(1, &identity))))
    }

    /// Of the data file that the index with this name belongs to.
    pub(super) fn in_name(index: &str) -> Option<Self> {
        index
            .rsplit_once('-')
            .filter(|(start, _)| start.len() > FOLDER_DIGITS)
            .map(|(start, _)| Self(start.into()))
    }

    /// The same for all data files of one folder.
    pub(super) fn folder(&self) -> &[u8] {
        &self.0.as_bytes()[..FOLDER_DIGITS]
    }

    pub(super) fn of(&self, column: &Column, kind: IndexKind) -> String {
        let extension = match kind {
            IndexKind::Keys => "keys",
            IndexKind::Values => "values",
            IndexKind::Missed => "missed",
        };
        let identity =
            format!("{}\n{:?}\n{}", column.identity(), column.mapped_names, column.data_type);
        format!("{}-{}.{extension}", self.0, hash(0, &identity))
    }
}

fn hash(seed: u64, text: &str) -> String {
    format!("{:016x}", XxHash64::oneshot(seed, text.as_bytes()))
}
