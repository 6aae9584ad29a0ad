//! The removal of commits that have expired, and of checkpoints that are not worth their size.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use crate::delta::DeltaSnapshot;
use crate::delta::log::Log;
use crate::{Error, Result, Version};

/// A reader may have just chosen one of the newest checkpoints.
const NEWEST_KEPT: usize = 3;

/// Which old versions must stay readable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// Those that `delta.deletedFileRetentionDuration` and `delta.logRetentionDuration` cover.
    TableProperties,
    /// This one and later ones: for a table whose every reader is known.
    Since(Version),
}

pub(super) fn is_older(time: DateTime<Utc>, age: TimeDelta) -> bool {
    Utc::now() - time >= age
}

/// Removes the log up to the newest checkpoint from which every version that must stay can be
/// replayed, and thins out the checkpoints after that.
pub(super) async fn expire_log(
    log: &Log,
    latest: &DeltaSnapshot,
    retention: Retention,
) -> Result<()> {
    log.folder.remove_leftovers()?;
    if latest
        .metadata
        .property("delta.enableExpiredLogCleanup")
        .is_some_and(|value| value.eq_ignore_ascii_case("false"))
    {
        return Ok(());
    }
    let listing = log.list().await?;
    let mut start = 0;
    for (version, names) in listing.checkpoints() {
        let is_old_enough = match retention {
            Retention::Since(oldest) => version <= oldest.0,
            Retention::TableProperties => match log.folder.join(names[0]).modified().await {
                Err(Error::FileMissing { .. }) => continue,
                modified => is_older(modified?, latest.log_retention()),
            },
        };
        if !is_old_enough {
            break;
        }
        start = version;
    }
    // Oldest first, one at a time: `commit` relies on that order to notice a name that was freed.
    for (_, _, name) in listing.entries().filter(|(version, ..)| *version < start).collect_vec() {
        log.folder.remove(name).await?;
    }
    // Each must be one that can be made again from the commits.
    let Some(newest) = listing.latest() else { return Ok(()) };
    let first = start.max(newest - listing.unbroken_up_to(newest));
    let checkpoints = listing.checkpoints().split_off(&first);
    for version in superfluous(&checkpoints.keys().copied().collect_vec()) {
        if let [name] = checkpoints[&version][..]
            && name.ends_with(".checkpoint.parquet")
        {
            log.folder.remove(name).await?;
        }
    }
    Ok(())
}

/// Each checkpoint lists every file that the table has or has lately had, so keeping all would make
/// the log grow with the square of its length. The older they are, the further apart those that
/// stay: any version can be had by replaying about as many commits as have followed it, or fewer.
fn superfluous(versions: &[i64]) -> Vec<i64> {
    let older = &versions[..versions.len().saturating_sub(NEWEST_KEPT)];
    let shares_a_stretch = |(before, version): &(&i64, &i64)| {
        let bits = ((versions[versions.len() - 1] - *version) / 4).max(1).ilog2();
        *before >> bits == *version >> bits
    };
    older.iter().tuple_windows().filter(shares_a_stretch).map(|(_, version)| *version).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_checkpoints_stay_and_every_version_is_near_one() {
        let mut kept = Vec::new();
        for newest in (10..=100_000).step_by(10) {
            kept.push(newest);
            let gone = superfluous(&kept);
            kept.retain(|version| !gone.contains(version));
        }
        assert!(kept.len() < 60, "{kept:?}");
        assert_eq!(kept[0], 10);
        for (before, next) in kept.iter().tuple_windows() {
            assert!(next - before <= (100_000 - next).max(10), "{kept:?}");
        }
    }
}
