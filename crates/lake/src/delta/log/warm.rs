//! What a resident process keeps of the logs that it has read: for each table, the segment of its
//! latest version. The files in that hold their statistics, footers and deletion vectors, and a
//! small one its content.
//!
//! Nothing is taken on trust. Each opening lists the log as a first one does, and goes on from a
//! segment only if its last commit is still the very file that was read.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use lru::LruCache;

use super::{Log, Segment};
use crate::Location;
use crate::delta::state::Commit;

const MOST_TABLES: NonZero<usize> = NonZero::new(4096).unwrap();

/// Past this many new commits, a checkpoint is the shorter way.
const MOST_NEW_COMMITS: i64 = 100;

type Segments = LruCache<Location, Segment>;

static KEPT: OnceLock<Mutex<Segments>> = OnceLock::new();

/// Has this process keep what it reads of Delta tables, while it uses under a quarter of its
/// memory limit.
pub fn stay_warm() {
    KEPT.get_or_init(|| LruCache::sparse(MOST_TABLES).into());
}

fn kept() -> Option<MutexGuard<'static, Segments>> {
    let mut kept = KEPT.get()?.lock().unwrap_or_else(PoisonError::into_inner);
    if !atoll_memory::has_room(atoll_memory::limit() / 4 * 3) {
        kept.clear();
    }
    Some(kept)
}

impl Log {
    pub(super) fn keep_warm(&self, latest: &Segment) {
        if let Some(mut kept) = kept().filter(|_| self.ratified.is_none()) {
            // The old key may have other credentials.
            kept.pop(&self.table);
            kept.put(self.table.clone(), latest.clone());
        }
    }

    /// The segment of `version`, whose newest checkpoint is `checkpoint`, if the one that was kept
    /// leads to it. Any error is left for a first opening to meet.
    pub(super) async fn load_warm(&self, checkpoint: i64, version: i64) -> Option<Segment> {
        let mut segment = {
            let mut kept = kept().filter(|_| self.ratified.is_none())?;
            let (place, segment) = kept.get_key_value(&self.table)?;
            place.is_reached_like(&self.table).then(|| segment.clone())?
        };
        let last = segment.commits.last()?.clone();
        if checkpoint < segment.base.version
            || !(0..=MOST_NEW_COMMITS).contains(&(version - last.version))
        {
            return None;
        }
        let file = self.file_of(last.version);
        let (content, new) = futures::join!(file.get(), self.commits(last.version + 1..=version));
        if crc32fast::hash(&content.ok()?) != last.checksum {
            return None;
        }
        let mut new = new.ok()??;
        keep_footers(&segment, &mut new);
        segment.commits.extend(new);
        if checkpoint > segment.base.version {
            segment.start_at(checkpoint, version);
        }
        Some(segment)
    }
}

impl Segment {
    /// Makes it what a first opening of `version` would find, given that checkpoint.
    fn start_at(&mut self, checkpoint: i64, version: i64) {
        let mut covered = self.clone();
        covered.commits.retain(|commit| commit.version <= checkpoint);
        self.base = covered.state().into();
        self.commits.retain(|commit| commit.version > checkpoint || commit.version == version);
    }
}

/// A file that loses rows is added again, with a deletion vector, and its footer is as it was.
fn keep_footers(known: &Segment, new: &mut [Arc<Commit>]) {
    let added = new.iter_mut().filter_map(Arc::get_mut).flat_map(|commit| &mut commit.adds);
    let mut again = added.filter(|file| file.add.deletion_vector.is_some()).peekable();
    if again.peek().is_some() {
        let state = known.state();
        let by_path: HashMap<_, _> =
            state.files.values().map(|file| (&file.add.path, file)).collect();
        for file in again.filter_map(Arc::get_mut) {
            if let Some(earlier) = by_path.get(&file.add.path) {
                file.share_footer(earlier);
            }
        }
    }
}
