//! Folders and files, on a local disk or an object store.
//!
//! Local files are read and written on the calling thread: most are small, and a hop to a blocking
//! thread would cost more than the call. This module names and reads them, `write` changes them,
//! and `sync` makes the changes last. `account`, `profile`, `lease` and `connect` find a store's
//! credentials, and `ahead` shortens the wait for it.

mod account;
mod ahead;
mod connect;
pub(crate) mod lease;
mod local;
mod profile;
mod remote;
mod sync;
mod write;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use object_store::ObjectStore;
use percent_encoding::percent_decode_str;
use url::Url;

pub(crate) use self::account::Account;
pub use self::account::Accounts;
pub use self::ahead::ReadAhead;
use self::ahead::Shelf;
use self::lease::{Grant, Lease};
pub(crate) use self::local::unreadable;
pub(crate) use self::remote::without_secrets;
use self::remote::{Bucket, Remote};
pub(crate) use self::sync::SyncBatch;
use crate::{Error, Result};

/// How many requests to have in flight when many files are wanted at once.
pub(crate) const CONCURRENT_REQUESTS: usize = 32;

const TOO_SHORT: &str = "the file is shorter than expected";

/// A file's path, size and time.
type Found = (String, u64, DateTime<Utc>);

/// A folder, or a file in one.
#[derive(Clone)]
pub struct Location {
    place: Place,
    /// Of what is written here or below.
    durability: Durability,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Durability {
    /// A write that has returned survives a power failure.
    Synced,
    /// A power failure may leave it missing, empty or short. Its reader must notice that, and do
    /// without it.
    Rebuildable,
}

impl From<Place> for Location {
    fn from(place: Place) -> Self {
        Self { place, durability: Durability::Synced }
    }
}

#[derive(Clone, PartialEq, Eq)]
enum Place {
    Local(PathBuf),
    Remote(Remote),
}

/// A file that [`Location::files`] found.
#[derive(Clone, Debug)]
pub struct FileEntry {
    /// From the folder that was listed, with `/` between the names. Empty if that was this file
    /// itself.
    pub path: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
    pub location: Location,
}

impl Location {
    /// Understands a path, which is relative to `base`, and `file:`, `s3:`, `az:`, `abfss:` and
    /// `gs:` URLs.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        Self::parse_as(text, base, &Account::default())
    }

    pub(crate) fn parse_as(text: &str, base: &Path, account: &Account) -> Result<Self> {
        match split_scheme(text) {
            None => Ok(Self::local(&base.join(text))),
            Some(("file", _)) => Url::parse(text)
                .ok()
                .and_then(|url| url.to_file_path().ok())
                .map(|path| Self::local(&path))
                .ok_or_else(|| Error::Invalid(format!("`{text}` is not the URL of a local path"))),
            Some((scheme, rest)) => {
                Ok(Place::Remote(Remote::parse(scheme, rest, |root| account.bucket(root))?).into())
            }
        }
    }

    /// A place in an object store that a catalog has lent credentials for.
    pub(crate) fn leased(
        url: &str,
        account: &Account,
        first: &Grant,
        lease: Lease,
    ) -> Result<Self> {
        let (scheme, rest) = split_scheme(url).unwrap_or_default();
        let connect = |root: &str| account.leased_bucket(root, first, lease);
        Ok(Place::Remote(Remote::parse(scheme, rest, connect)?).into())
    }

    /// Whether a path or a URL is one of an object store.
    pub(crate) fn is_remote(text: &str) -> bool {
        split_scheme(text).is_some_and(|(scheme, _)| scheme != "file")
    }

    /// As Iceberg's metadata and catalogs spell it, with no escapes.
    pub(crate) fn url(&self) -> String {
        if self.local_path().is_some() { format!("file://{self}") } else { self.to_string() }
    }

    /// Whether that is this place, as some catalog spells it.
    pub(crate) fn is_at(&self, url: &str) -> bool {
        let plain = |url: &str| match split_scheme(url) {
            Some(("file", rest)) => format!("/{}", rest.trim_matches('/')),
            Some((scheme, rest)) => {
                format!("{}:/{}", canonical(scheme), rest.trim_matches('/'))
            }
            None => url.trim_end_matches('/').into(),
        };
        let own = plain(&self.url());
        own == plain(url) || own == plain(&percent_decode_str(url).decode_utf8_lossy())
    }

    /// Whether the two are read and written through the same credentials, and synced alike.
    pub(crate) fn is_reached_like(&self, other: &Self) -> bool {
        let is_same_client = match (&self.place, &other.place) {
            (Place::Remote(own), Place::Remote(other)) => own.shares_client_with(other),
            _ => true,
        };
        is_same_client && self.durability == other.durability
    }

    /// This folder for a library that takes a store, and a URL whose path is one in that store.
    pub(crate) fn in_store(&self) -> Result<(Arc<dyn ObjectStore>, Url)> {
        let found = match &self.place {
            Place::Local(path) => Url::from_directory_path(path).ok().map(|url| {
                (Arc::new(object_store::local::LocalFileSystem::new()) as Arc<dyn ObjectStore>, url)
            }),
            Place::Remote(remote) => remote.in_store(),
        };
        found.ok_or_else(|| Error::Invalid(format!("{self} cannot be written as a URL")))
    }

    /// The folder at `url`'s path in a store of the caller's own, through which every call then
    /// goes.
    pub fn with_store(store: Arc<dyn ObjectStore>, url: Url) -> Self {
        let root = format!("{}://{}", url.scheme(), url.host_str().unwrap_or_default());
        Self::from(Place::Remote(Remote::root(Bucket::new(store, &root, Account::default()))))
            .descend(&percent_decode_str(url.path()).decode_utf8_lossy())
    }

    fn local(path: &Path) -> Self {
        Place::Local(
            std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components().collect(),
        )
        .into()
    }

    /// The same place, for state whose damage is detected and repaired. Writes to it do not wait
    /// for the disk.
    pub fn rebuildable(self) -> Self {
        Self { durability: Durability::Rebuildable, ..self }
    }

    /// The file or folder of this name, directly inside. Whatever would lead elsewhere is escaped.
    pub fn join(&self, segment: &str) -> Self {
        let segment = match segment {
            "" => "%".to_owned(),
            "." | ".." => segment.replace('.', "%2E"),
            _ => segment
                .replace('/', "%2F")
                .replace('\0', "%00")
                .replace(std::path::MAIN_SEPARATOR, "%5C"),
        };
        let place = match &self.place {
            Place::Local(path) => Place::Local(path.join(segment)),
            Place::Remote(remote) => Place::Remote(remote.join(&segment)),
        };
        Self { place, durability: self.durability }
    }

    /// None at the top of a disk or a bucket.
    pub fn parent(&self) -> Option<Self> {
        match &self.place {
            Place::Local(path) => path.parent().map(Self::local),
            Place::Remote(remote) => remote.parent().map(|parent| Place::Remote(parent).into()),
        }
    }

    /// Whether `other` is this folder or lies in it, both as it is written and once symbolic links
    /// are followed.
    pub fn holds(&self, other: &Self) -> bool {
        match (&self.place, &other.place) {
            (Place::Local(folder), Place::Local(path)) => local::holds(folder, path),
            (Place::Remote(folder), Place::Remote(remote)) => folder.holds(remote),
            _ => false,
        }
    }

    /// Whether the file that an [`Error`] names lies in this folder.
    pub fn contains_path(&self, path: &str) -> bool {
        Path::new(path).starts_with(self.to_string())
    }

    /// The file that a table's metadata names, by a path from this folder or by a URL whose escapes
    /// are undone.
    pub(crate) fn resolve(&self, path: &str) -> Result<Self> {
        let (scheme, rest) = match split_scheme(path) {
            Some(parts) => parts,
            None if path.starts_with('/') => ("file", path),
            None => return Ok(self.descend(path)),
        };
        let (host, key) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        match &self.place {
            Place::Remote(remote) if remote.is_on(scheme, host) => {
                Ok(Self::from(Place::Remote(remote.top())).descend(key))
            }
            _ if scheme == "file" => Ok(Self::local(&Path::new("/").join(key))),
            Place::Remote(remote) => Self::parse_as(path, Path::new(""), remote.account()),
            Place::Local(_) => Self::parse(path, Path::new("")),
        }
    }

    pub(crate) fn descend(&self, path: &str) -> Self {
        path.split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .fold(self.clone(), |folder, part| folder.join(part))
    }

    pub fn local_path(&self) -> Option<&Path> {
        match &self.place {
            Place::Local(path) => Some(path),
            Place::Remote(_) => None,
        }
    }

    /// The names of the files and folders directly inside, sorted. Empty if the folder is missing.
    pub async fn children(&self) -> Result<Vec<String>> {
        let mut names = match &self.place {
            Place::Local(path) => local::children(path, |name| !local::is_temporary(name))?,
            Place::Remote(remote) => remote.children().await?,
        };
        names.sort_unstable();
        Ok(names)
    }

    /// Every file at any depth, sorted by path; or this one, if it is a file. Follows symbolic
    /// links.
    pub async fn files(&self) -> Result<Vec<FileEntry>> {
        let found = match &self.place {
            Place::Local(path) => local::files(path)?,
            Place::Remote(remote) => remote.files().await?,
        };
        let entry = |(path, size, modified): Found| FileEntry {
            location: self.descend(&path),
            path,
            size,
            modified,
        };
        Ok(found.into_iter().sorted().map(entry).collect())
    }

    /// Like [`Self::children`], but sure to hold only the files whose names sort after `start`.
    pub(crate) async fn files_after(&self, start: &str) -> Result<Vec<String>> {
        match &self.place {
            Place::Local(_) => self.children().await,
            Place::Remote(remote) => remote.files_after(start).await,
        }
    }

    /// The paths of the files at any depth in an object store's folder, sorted, if one request
    /// lists them all.
    pub(crate) async fn few_files(&self) -> Result<Option<Vec<String>>> {
        match &self.place {
            Place::Local(_) => Ok(None),
            Place::Remote(remote) => remote.few_files().await,
        }
    }

    /// The content of the file `name`, or `None` if there is no such file.
    pub async fn read(&self, name: &str) -> Result<Option<Bytes>> {
        match self.join(name).get().await {
            Err(Error::FileMissing { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The same place, spelled without `..` or symbolic links as far as it exists.
    pub fn resolved(&self) -> Self {
        self.local_path()
            .and_then(local::followed)
            .map_or_else(|| self.clone(), |path| Self::local(&path))
    }

    pub(crate) async fn get(&self) -> Result<Bytes> {
        match &self.place {
            Place::Local(path) => local::get(path),
            Place::Remote(remote) => match self.take_ahead().await {
                Some(content) => Ok(content),
                None => remote.get().await,
            },
        }
    }

    /// Parts of this file, fetched concurrently.
    pub async fn get_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let parts = match &self.place {
            Place::Local(path) => local::get_ranges(path, ranges)?,
            Place::Remote(remote) => remote.get_ranges(ranges).await?,
        };
        if parts
            .iter()
            .zip(ranges)
            .any(|(part, range)| range.start + part.len() as u64 != range.end)
        {
            return Err(Error::corrupt(self, TOO_SHORT));
        }
        Ok(parts)
    }

    pub(crate) async fn modified(&self) -> Result<DateTime<Utc>> {
        match &self.place {
            Place::Local(path) => local::modified(path),
            Place::Remote(remote) => remote.modified().await,
        }
    }

    /// Fails if this is a local file that is missing, or shorter than `bytes`.
    pub(crate) fn require_local_size(&self, bytes: u64) -> Result<()> {
        match self.local_path().map(local::size).transpose()? {
            Some(size) if size < bytes => Err(Error::corrupt(self, TOO_SHORT)),
            _ => Ok(()),
        }
    }
}

fn canonical(scheme: &str) -> &str {
    match scheme {
        "s3a" | "s3n" => "s3",
        "abfs" => "abfss",
        "azure" => "az",
        other => other,
    }
}

/// A URL's scheme and what follows the colon. Hadoop writes `file:/a`, so one slash is enough.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    (scheme.len() > 1
        && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && rest.starts_with('/'))
    .then_some((scheme, rest))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Local(path) => path.display().fmt(f),
            Place::Remote(remote) => remote.fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl Eq for Location {}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.to_string().hash(state);
    }
}
