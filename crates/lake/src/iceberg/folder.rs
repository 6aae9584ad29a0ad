//! A table's `metadata/` folder: which of its files is the current one, where no catalog says so.

use itertools::Itertools;
use uuid::Uuid;

use crate::{Error, Location, Result};

pub(crate) const FOLDER: &str = "metadata";
pub(super) const HINT: &str = "version-hint.text";

const ENDINGS: [&str; 3] = [".gz.metadata.json", ".metadata.json.gz", ".metadata.json"];

/// A metadata file's name without its ending. None for any other file.
pub(super) fn stem(name: &str) -> Option<&str> {
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))
}

/// The number that a name starts with, as in `v7.metadata.json` and `00007-….metadata.json`.
pub(super) fn number(name: &str) -> Option<u64> {
    // A Hadoop table's commit is written under a bare UUID and then renamed, so such a file is one
    // that never was.
    if stem(name).is_some_and(|stem| Uuid::try_parse(stem).is_ok()) {
        return None;
    }
    name.trim_start_matches('v').split(['-', '.']).next()?.parse().ok()
}

pub(super) struct MetadataFiles {
    folder: Location,
    names: Vec<String>,
    has_hint: bool,
}

impl MetadataFiles {
    pub(super) async fn list(table: &Location) -> Result<Self> {
        let folder = table.join(FOLDER);
        let mut names = folder.children().await?;
        let has_hint = names.iter().any(|name| name == HINT);
        names.retain(|name| stem(name).is_some());
        Ok(Self { folder, names, has_hint })
    }

    /// The file that the hint leads to, or else the one with the highest number. None if there is
    /// no table.
    pub(super) async fn current(&self) -> Result<Option<Location>> {
        if self.has_hint
            && let Some(hint) = self.folder.read(HINT).await?
            && let Some(name) =
                self.hinted(String::from_utf8_lossy(&hint).trim_start_matches('\u{FEFF}').trim())
        {
            return Ok(Some(self.folder.join(name)));
        }
        // A catalog that takes over a Hadoop table names its files in its own way, and counts from
        // 0 again.
        let numbered = self.names.iter().filter(|name| number(name).is_some());
        let has_one_series = numbered.map(|name| name.starts_with('v')).all_equal();
        match self.highest()? {
            None if self.names.is_empty() => Ok(None),
            Some((_, file)) if has_one_series => Ok(Some(file)),
            _ => Err(self.ambiguous()),
        }
    }

    /// The file with the highest number, and that number.
    pub(super) fn highest(&self) -> Result<Option<(u64, Location)>> {
        let by_number =
            self.names.iter().filter_map(|name| Some((number(name)?, name))).into_group_map();
        let Some(highest) = by_number.keys().max() else { return Ok(None) };
        // Two first files are two tables, and two last ones are a race whose winner only the
        // catalog knows.
        if [highest, &0]
            .iter()
            .any(|number| by_number.get(number).is_some_and(|names| names.len() > 1))
        {
            return Err(self.ambiguous());
        }
        Ok(Some((*highest, self.folder.join(by_number[highest][0]))))
    }

    /// A hint is a version, or a file's name with or without its ending. None if it leads to no
    /// file.
    fn hinted(&self, hint: &str) -> Option<&String> {
        let with_stem = |wanted: &str| self.names.iter().find(|name| stem(name) == Some(wanted));
        let Ok(version) = hint.parse::<u32>().map(u64::from) else {
            return with_stem(stem(hint).unwrap_or(hint));
        };
        // A Hadoop table's hint is written after the commit, so it may be behind by some.
        let from_there = (version..).map_while(|version| with_stem(&format!("v{version}")));
        from_there.last().or_else(|| {
            self.names.iter().filter(|name| number(name) == Some(version)).exactly_one().ok()
        })
    }

    fn ambiguous(&self) -> Error {
        Error::Invalid(format!(
            "cannot tell which metadata file in {} is current; name the table through its catalog, or name the file",
            self.folder
        ))
    }
}
