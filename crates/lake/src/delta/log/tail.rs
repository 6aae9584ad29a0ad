//! The end of a log, from the checkpoint that `_last_checkpoint` names.
//!
//! A month of commits, one a minute, is 43,000 names. An object store can start a listing at any of
//! them. A disk cannot, so there the names are guessed, and each is looked up.

use std::path::Path;

use super::{LAST_CHECKPOINT, LastCheckpoint, Listing, checkpoint_name, commit_name};
use crate::{Location, Result};

/// A disk lists this many names in about the time that guessing takes.
const SHORT_LOG: i64 = 500;

/// Guessing goes on this far past the last commit found, so that a lost one is not taken for the
/// end. Writers make a checkpoint every 10 or 100 commits.
const LOOK_AHEAD: i64 = 100;

/// `None` if there is no such checkpoint, if it is later than `version`, or if listing the whole
/// folder is as quick.
pub(super) async fn list(folder: &Location, version: Option<i64>) -> Result<Option<Listing>> {
    let hint = folder.read(LAST_CHECKPOINT).await?;
    let hint = hint.and_then(|hint| serde_json::from_slice::<LastCheckpoint>(&hint).ok());
    let Some(LastCheckpoint { version: start, .. }) = hint else { return Ok(None) };
    if version.is_some_and(|version| version < start) {
        return Ok(None);
    }
    let names = match folder.local_path() {
        Some(_) if start < SHORT_LOG => None,
        Some(path) => guess(path, start),
        None => Some(folder.files_after(&format!("{start:020}")).await?),
    };
    Ok(names.map(Listing).filter(|listing| listing.checkpoints().contains_key(&start)))
}

/// `None` unless the commits from `start` on are few and have no gap. A clean-up removes the oldest
/// first, so if the commit of `start` is there after the others were found, it has taken none.
fn guess(folder: &Path, start: i64) -> Option<Vec<String>> {
    let exists = |name: &String| folder.join(name).try_exists().ok();
    let mut names = vec![checkpoint_name(start)];
    let mut next = start;
    while exists(&commit_name(next))? {
        names.push(commit_name(next));
        next = next.checked_add(1).filter(|next| next - start < SHORT_LOG)?;
    }
    let is_end = (next..=next.checked_add(LOOK_AHEAD)?)
        .all(|later| exists(&commit_name(later)) == Some(false));
    (is_end && exists(&commit_name(start))? && exists(&names[0])?).then_some(names)
}
