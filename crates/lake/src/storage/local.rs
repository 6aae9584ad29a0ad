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

pub(super) fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX)
}

/// A `..` below the folder is refused wherever it leads, or the answer would tell which folders exist outside.
pub(super) fn holds(folder: &Path, path: &Path) -> bool {
    let Some(real) = followed(folder) else { return false };
    let descends = |below: &Path| below.components().all(|part| matches!(part, Component::Normal(_)));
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
    for entry in WalkDir::new(root).follow_links(true) {
        let (metadata, entry) = match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok(pair) => pair,
            Err(error) if error.io_error().is_some_and(is_absent) => continue,
            Err(error) => return Err(failed("list", root)(error.into())),
        };
        if metadata.is_file() && !is_temporary(&entry.file_name().to_string_lossy()) {
            let names: Option<Vec<&str>> = entry.path().iter().skip(root.iter().count()).map(OsStr::to_str).collect();
            let names = names.ok_or_else(|| Error::corrupt(entry.path().display(), "its name is not UTF-8"))?;
            found.push((names.join("/"), metadata.len(), metadata.modified().map_err(failed("list", root))?.into()));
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
    fs::metadata(path).and_then(|metadata| metadata.modified()).map(DateTime::from).map_err(unreadable(path))
}

pub(super) fn write(path: &Path, content: &[u8]) -> Result<()> {
    write_with_folders(path, content).map_err(failed("write", path))
}

pub(super) fn put(path: &Path, content: &[u8]) -> Result<()> {
    publish(path, content, |from| fs::rename(from, path)).map_err(failed("write", path))
}

pub(super) fn create(path: &Path, content: &[u8]) -> Result<bool> {
    // Unlike a rename, a link fails if the name is taken.
    let link = |from: &Path| match fs::hard_link(from, path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|()| true),
    };
    publish(path, content, link).map_err(failed("write", path))
}

/// Writes `content` beside `path`, and lets `name` give it its name.
fn publish<T>(path: &Path, content: &[u8], name: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let temporary: PathBuf = path.with_file_name(format!("{TEMPORARY_PREFIX}{}", Uuid::new_v4()));
    let outcome = write_with_folders(&temporary, content).and_then(|()| name(&temporary));
    let _ = fs::remove_file(&temporary);
    outcome
}

fn write_with_folders(path: &Path, content: &[u8]) -> io::Result<()> {
    match (fs::write(path, content), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            fs::write(path, content)
        }
        (outcome, _) => outcome,
    }
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed("write", to))?;
    let explain = |error| if is_absent(&error) { Error::missing(from.display()) } else { failed("move to", to)(error) };
    fs::rename(from, to).map_err(explain)
}

pub(super) fn delete(path: &Path) -> Result<()> {
    unless_absent(fs::remove_file(path)).map_err(failed("remove", path))
}

pub(super) fn remove_all(folder: &Path) -> Result<()> {
    unless_absent(fs::remove_dir_all(folder)).map_err(failed("remove", folder))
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

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error) })
}

pub(crate) fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| if is_absent(&error) { Error::missing(path.display()) } else { failed("read", path)(error) }
}

fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Storage { action, path: path.display().to_string(), reason: error.to_string() }
}
