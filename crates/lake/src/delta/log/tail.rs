//! The end of a log, from the checkpoint that `_last_checkpoint` names.
//!
//! A month of commits, one a minute, is 43,000 names. An object store can start a listing at any of
//! them. A disk cannot, so there the names are guessed, and each is looked up.

use std::path::Path;
use std::pin::pin;

use futures::future::{Either, select};

use super::{LAST_CHECKPOINT, LastCheckpoint, Listing, checkpoint_name, commit_name};
use crate::{Location, Result};

/// A disk lists this many names in about the time that guessing takes, and a store in one request.
const SHORT_LOG: i64 = 500;

/// Guessing goes on this far past the last commit found, so that a lost one is not taken for the
/// end. Writers make a checkpoint every 10 or 100 commits.
const LOOK_AHEAD: i64 = 100;

/// Enough of the log for `version`, or for the latest. `None` if it takes a listing of the whole
/// folder.
pub(super) async fn list(folder: &Location, version: Option<i64>) -> Result<Option<Listing>> {
    let hinted = async {
        let hint = folder.read(LAST_CHECKPOINT).await?;
        let hint = hint.and_then(|hint| serde_json::from_slice::<LastCheckpoint>(&hint).ok());
        let start = hint.map(|hint| hint.version);
        Result::<_>::Ok(start.filter(|start| version.is_none_or(|version| *start <= version)))
    };
    let (start, names) = if let Some(path) = folder.local_path() {
        let Some(start) = hinted.await?.filter(|start| *start >= SHORT_LOG) else {
            return Ok(None);
        };
        (start, guess(path, start))
    } else {
        // A short log is listed whole while the hint is on its way.
        let (start, whole) = match select(pin!(hinted), pin!(folder.few_files())).await {
            Either::Left((Ok(Some(start @ SHORT_LOG..)), _)) => (Some(start), None),
            Either::Left((start, whole)) => (start?, whole.await?),
            Either::Right((Ok(Some(whole)), _)) => (None, Some(whole)),
            Either::Right((whole, start)) => (start.await?, whole?),
        };
        match (start, whole) {
            (_, Some(whole)) => return Ok(Some(Listing::of(whole))),
            (Some(start), _) => (start, Some(folder.files_after(&format!("{start:020}")).await?)),
            _ => return Ok(None),
        }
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
