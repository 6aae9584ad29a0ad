//! Which files a path and its options name. No file is opened.

use std::io::{self, Read};
use std::path::Path;

use atoll_lake::{Accounts, Location};
use bytes::{Buf, Bytes};
use chrono::{DateTime, Utc};
use percent_encoding::percent_decode_str;
use regex::Regex;
use tokio::runtime::Handle;

use crate::columns::same_name;
use crate::error::Fault;
use crate::glob::glob;
use crate::options::Format;
use crate::{Error, Options, Result};

/// What programs call a file until they have finished writing it.
const UNFINISHED: [&str; 5] = [".tmp", ".part", ".filepart", ".crdownload", "._COPYING_"];

pub(crate) const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

const FIRST_READ: u64 = 512 << 10;
const LARGEST_READ: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub struct File {
    /// From the root if it lies within it, so that it stays the same when a project is moved.
    pub path: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
    pub(crate) location: Location,
    /// The `name=value` folders that it lies in, below the path.
    pub(crate) partition: Vec<(String, Option<String>)>,
}

/// The files at a path, which is relative to `root` and may have wildcards, in order of name.
pub(crate) async fn list(
    path: &str,
    root: &Path,
    accounts: &Accounts,
    options: &Options,
) -> Result<Vec<File>> {
    let failed = |error: atoll_lake::Error| Error::Listing(error.to_string());
    let (folder, _) = split(path);
    let pattern = matcher(path)?;

    let mut files = Vec::new();
    for found in accounts.locate(folder, root).map_err(failed)?.files().await.map_err(failed)? {
        let below = found.path.as_str();
        let file = File {
            path: spelling(&found.location, root),
            size: found.size,
            modified: found.modified,
            partition: partition(below, options),
            location: found.location,
        };
        let is_hidden = |name: &str| {
            name.starts_with(['.', '_']) && !name.contains('=') || name.starts_with("~$")
        };
        let is_named = match &pattern {
            Some(pattern) => pattern.is_match(below),
            None => options.recursive || !below.contains('/'),
        };
        if is_named
            && options.name_filter.as_ref().is_none_or(|filter| filter.is_match(file.name()))
            && !below.split('/').any(is_hidden)
            && !UNFINISHED.iter().any(|ending| below.ends_with(ending))
            && file.size > 0
        {
            files.push(file);
        }
    }
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

/// A place as [`File::path`] gives it.
pub(crate) fn spelling(location: &Location, root: &Path) -> String {
    let place = location.to_string();
    Path::new(&place)
        .strip_prefix(root)
        .map_or_else(|_| place.clone(), |path| path.display().to_string())
}

/// What a file's path below the listed folder must match, if `path` has wildcards.
pub(crate) fn matcher(path: &str) -> Result<Option<Regex>> {
    let (_, pattern) = split(path);
    let matcher = (!pattern.is_empty()).then(|| glob(pattern, "(/.*)?")).transpose();
    matcher.map_err(|wanted| Error::Listing(format!("`{path}` is not {wanted}")))
}

/// The folder or file that is listed, and the pattern that what lies below it must match, if there
/// is one.
pub(crate) fn split(path: &str) -> (&str, &str) {
    let path = path.trim_end_matches('/');
    match path.find(WILDCARDS) {
        Some(wildcard) => path.split_at(path[..wildcard].rfind('/').map_or(0, |slash| slash + 1)),
        None => (path, ""),
    }
}

fn partition(below: &str, options: &Options) -> Vec<(String, Option<String>)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = below.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
    let is_wanted = |name: &str| {
        options
            .partition_columns
            .as_ref()
            .is_none_or(|all| all.iter().any(|one| same_name(one, name)))
    };
    let pairs = folders
        .filter_map(|folder| folder.split_once('='))
        .filter(|(name, _)| !name.is_empty() && is_wanted(name));
    let value = |text| (!matches!(text, "" | "__HIVE_DEFAULT_PARTITION__")).then(|| decode(text));
    pairs.map(|(name, text)| (decode(name), value(text))).collect()
}

impl File {
    pub fn location(&self) -> &Location {
        &self.location
    }

    pub(crate) fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn format(&self, options: &Options) -> Result<Format, Fault> {
        let name = self.name().to_lowercase();
        options.format.map(Ok).unwrap_or_else(|| match name.trim_end_matches(".gz").rsplit('.').next() {
            Some("csv" | "tsv") => Ok(Format::Csv),
            Some("json" | "jsonl" | "ndjson") => Ok(Format::Json),
            Some("parquet") => Ok(Format::Parquet),
            _ => Err(Fault::new(
                "its name does not say what it holds; set `format`, or leave it out with `pathGlobFilter`",
            )),
        })
    }

    /// As many bytes as the listing showed, for a thread that may block.
    pub(crate) fn bytes(&self) -> impl Read + use<> {
        Content {
            location: self.location.clone(),
            fetched: 0,
            size: self.size,
            buffer: Bytes::new(),
        }
    }
}

struct Content {
    location: Location,
    fetched: u64,
    size: u64,
    buffer: Bytes,
}

impl Read for Content {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.buffer.is_empty() && self.fetched < self.size {
            // Reads grow, so that a sample is cheap and a whole file takes few requests.
            let range = self.fetched
                ..self.size.min(self.fetched + self.fetched.clamp(FIRST_READ, LARGEST_READ));
            self.fetched = range.end;
            let parts = Handle::current()
                .block_on(self.location.get_ranges(&[range]))
                .map_err(io::Error::other)?;
            self.buffer = parts.into_iter().next().unwrap_or_default();
        }
        (&mut self.buffer).reader().read(into)
    }
}
