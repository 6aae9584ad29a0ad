//! Which files a path could name, whether or not they are still there, and what another path would
//! call them.

use std::path::{Path, PathBuf};

use atoll_lake::Accounts;
use regex::Regex;

use crate::listing::{WILDCARDS, matcher, spelling, split};
use crate::{Error, Result};

pub struct Reach {
    /// The folder or file that is listed, as [`File::path`](crate::File::path) spells it.
    folder: String,
    /// The same with `..` and links resolved.
    real_folder: PathBuf,
    pattern: Option<Regex>,
    prefix: String,
}

impl Reach {
    pub(crate) fn new(path: &str, root: &Path, accounts: &Accounts) -> Result<Self> {
        let (folder, pattern) = split(path);
        let location =
            accounts.locate(folder, root).map_err(|error| Error::Listing(error.to_string()))?;
        let (place, folder) = (PathBuf::from(location.to_string()), spelling(&location, root));
        let prefix = join(&folder, pattern.split(WILDCARDS).next().unwrap_or_default());
        Ok(Self {
            folder,
            real_folder: place.canonicalize().unwrap_or(place),
            pattern: matcher(path)?,
            prefix,
        })
    }

    /// What the paths of all its files start with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The path that this gives to a file of `other`, if both name that file.
    pub fn respell(&self, file: &str, other: &Self) -> Option<String> {
        let below_other =
            Path::new(file).strip_prefix(&other.folder).ok().filter(|below| other.names(below))?;
        let real = other.real_folder.join(below_other);
        let below = real.strip_prefix(&self.real_folder).ok().filter(|below| self.names(below))?;
        Some(join(&self.folder, &below.to_string_lossy()))
    }

    fn names(&self, below: &Path) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&below.to_string_lossy()))
    }
}

fn join(folder: &str, below: &str) -> String {
    match (folder, below) {
        ("", only) | (only, "") => only.into(),
        _ => format!("{}/{below}", folder.trim_end_matches('/')),
    }
}
