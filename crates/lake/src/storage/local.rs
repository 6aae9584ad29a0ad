//! The calls of a [`Location`](super::Location) on a local disk.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;
use walkdir::WalkDir;

use super::Found;
use crate::{Error, Result};

const TEMPORARY_PREFIX: &str = ".atoll-";
/// Of a folder that has been removed, but whose files are still there.
const HIDDEN_PREFIX: &str = ".atoll-dropped-";

pub(super) fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX)
}

/// A `..` below the folder is refused wherever it leads, or the answer would tell which folders
/// exist outside.
pub(super) fn holds(folder: &Path, path: &Path) -> bool {
    let Some(real) = followed(folder) else { return false };
    let descends =
        |below: &Path| below.components().all(|part| matches!(part, Component::Normal(_)));
    [folder, &real].iter().any(|spelling| path.strip_prefix(spelling).is_ok_and(descends))
        && followed(path).is_some_and(|path| path.starts_with(&real))
}

/// A path without symbolic links, of which the end need not exist. None if a link leads nowhere.
pub(super) fn followed(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
}

pub(super) fn children(folder: &Path, wanted: fn(&str) -> bool) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        other => other.map_err(failed("list", folder))?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let name = entry.map_err(failed("list", folder))?.file_name();
        names.extend(name.into_string().ok().filter(|name| wanted(name)));
    }
    Ok(names)
}

pub(super) fn files(root: &Path) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    let is_listed = |entry: &walkdir::DirEntry| !is_temporary(&entry.file_name().to_string_lossy());
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_listed) {
        let (metadata, entry) = match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok(pair) => pair,
            Err(error) if error.io_error().is_some_and(is_absent) => continue,
            Err(error) => return Err(failed("list", root)(error.into())),
        };
        if metadata.is_file() {
            let names: Option<Vec<&str>> =
                entry.path().iter().skip(root.iter().count()).map(OsStr::to_str).collect();
            let names = names
                .ok_or_else(|| Error::corrupt(entry.path().display(), "its name is not UTF-8"))?;
            found.push((
                names.join("/"),
                metadata.len(),
                metadata.modified().map_err(failed("list", root))?.into(),
            ));
        }
    }
    Ok(found)
}

pub(super) fn get(path: &Path) -> Result<Bytes> {
    fs::read(path).map(Bytes::from).map_err(unreadable(path))
}

pub(super) fn get_ranges(path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    let mut file = File::open(path).map_err(unreadable(path))?;
    let size = file.metadata().map_err(unreadable(path))?.len();
    let mut read = |range: &Range<u64>| {
        let length = range.end.min(size).saturating_sub(range.start);
        let mut content = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(range.start))?;
        file.by_ref().take(length).read_to_end(&mut content)?;
        Ok(content.into())
    };
    ranges.iter().map(|range| read(range).map_err(unreadable(path))).collect()
}

pub(super) fn modified(path: &Path) -> Result<DateTime<Utc>> {
    fs::metadata(path)
        .and_then(|metadata| metadata.modified())
        .map(DateTime::from)
        .map_err(unreadable(path))
}

pub(super) fn size(path: &Path) -> Result<u64> {
    fs::metadata(path).map(|metadata| metadata.len()).map_err(unreadable(path))
}

pub(super) fn write(path: &Path, content: &[u8]) -> Result<()> {
    write_with_folders(path, content).map(drop).map_err(failed("write", path))
}

/// A file under a temporary name, beside the one that it is to get. Dropping it removes the
/// temporary name.
pub(super) struct Draft {
    path: PathBuf,
    temporary: PathBuf,
    /// How many folders had to be made for it.
    new_folders: usize,
}

impl Draft {
    pub(super) fn write(path: &Path, content: &[u8]) -> Result<Self> {
        let temporary = path.with_file_name(format!("{TEMPORARY_PREFIX}{}", Uuid::new_v4()));
        let mut draft = Self { path: path.to_owned(), temporary, new_folders: 0 };
        draft.new_folders =
            write_with_folders(&draft.temporary, content).map_err(failed("write", path))?;
        Ok(draft)
    }

    pub(super) fn temporary(&self) -> &Path {
        &self.temporary
    }

    pub(super) fn holders_of_new_folders(&self) -> impl Iterator<Item = &Path> {
        self.path.ancestors().skip(2).take(self.new_folders)
    }

    /// Gives it its name, in place of any file that has it.
    pub(super) fn rename(self) -> Result<()> {
        fs::rename(&self.temporary, &self.path).map_err(failed("write", &self.path))
    }

    /// Gives it its name, unless that is taken. Returns whether it did.
    pub(super) fn link(self) -> Result<bool> {
        match fs::hard_link(&self.temporary, &self.path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            other => other.map(|()| true).map_err(failed("write", &self.path)),
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Returns the number of folders that it made.
fn write_with_folders(path: &Path, content: &[u8]) -> io::Result<usize> {
    match (fs::write(path, content), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
            fs::create_dir_all(folder)?;
            fs::write(path, content).map(|()| missing)
        }
        (outcome, _) => outcome.map(|()| 0),
    }
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed("write", to))?;
    let explain = |error| {
        if is_absent(&error) {
            Error::missing(from.display())
        } else {
            failed("move to", to)(error)
        }
    };
    fs::rename(from, to).map_err(explain)
}

pub(super) fn delete(path: &Path) -> Result<()> {
    unless_absent(fs::remove_file(path)).map_err(failed("remove", path))
}

/// Gives a folder a name that no listing shows. Returns whether there was one.
pub(super) fn hide(folder: &Path) -> Result<bool> {
    match fs::rename(folder, folder.with_file_name(format!("{HIDDEN_PREFIX}{}", Uuid::new_v4()))) {
        Err(error) if is_absent(&error) => Ok(false),
        outcome => outcome.map(|()| true).map_err(failed("remove", folder)),
    }
}

/// Removes the folders that were hidden in `parent`, by this process or by one that was killed.
pub(super) fn remove_hidden(parent: &Path) -> Result<()> {
    for name in children(parent, |name| name.starts_with(HIDDEN_PREFIX))? {
        let path = parent.join(name);
        let removed =
            if path.is_file() { fs::remove_file(&path) } else { fs::remove_dir_all(&path) };
        unless_absent(removed).map_err(failed("remove", &path))?;
    }
    Ok(())
}

pub(super) fn remove_leftovers(folder: &Path) -> Result<()> {
    for name in children(folder, is_temporary)? {
        let path = folder.join(name);
        if modified(&path).is_ok_and(|time| Utc::now() - time > TimeDelta::hours(1)) {
            delete(&path)?;
        }
    }
    Ok(())
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error) })
}

pub(crate) fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        if is_absent(&error) { Error::missing(path.display()) } else { failed("read", path)(error) }
    }
}

pub(super) fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Storage {
        action,
        path: path.display().to_string(),
        reason: error.to_string(),
    }
}
