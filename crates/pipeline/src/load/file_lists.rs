//! Stores the files that have been taken, at a cost that follows the new ones.
//!
//! The latest are in the progress record. Once they are many they move to a list, which is a part
//! of the state that is written once. Lists are merged when they are about as long, so there are
//! few, and a file is written again only a few times in its life.

use std::collections::BTreeMap;
use std::sync::Arc;

use atoll_engine::StatePart;

/// A record holds up to this many.
const MOST_IN_A_RECORD: usize = 200;

/// The size of each file and the time when it was modified, in milliseconds, by path.
pub(super) type Stamps = BTreeMap<String, (u64, i64)>;

/// By the flow's name.
type OfFlows = BTreeMap<String, Stamps>;

/// The oldest first. A later entry for a file replaces an earlier.
#[derive(Clone, Default)]
pub(super) struct FileLists(Vec<Arc<(StatePart, OfFlows)>>);

fn count(files: &OfFlows) -> usize {
    files.values().map(Stamps::len).sum()
}

impl FileLists {
    pub(super) fn parse(parts: Vec<StatePart>) -> Option<Self> {
        let parse = |part: StatePart| {
            let files = serde_json::from_slice(part.content()).ok()?;
            Some(Arc::new((part, files)))
        };
        parts.into_iter().map(parse).collect::<Option<_>>().map(Self)
    }

    /// The files of a flow that are listed, and these later ones.
    pub(super) fn with(&self, flow: &str, later: Stamps) -> Stamps {
        let listed = self.0.iter().filter_map(|list| list.1.get(flow)).flatten();
        listed.map(|(path, stamp)| (path.clone(), *stamp)).chain(later).collect()
    }

    /// Of all the files that are taken: those for the record, and the lists that hold the rest.
    pub(super) fn store(
        &self,
        mut files: OfFlows,
    ) -> serde_json::Result<(OfFlows, Vec<StatePart>)> {
        for (flow, own) in &mut files {
            let lists: Vec<_> = self.0.iter().rev().filter_map(|list| list.1.get(flow)).collect();
            own.retain(|path, stamp| lists.iter().find_map(|list| list.get(path)) != Some(stamp));
        }
        let (mut lists, mut new) = (self.0.clone(), None);
        if count(&files) > MOST_IN_A_RECORD {
            while let Some(last) = lists.pop_if(|last| count(&last.1) < 2 * count(&files)) {
                for (flow, earlier) in &last.1 {
                    let own = files.entry(flow.clone()).or_default();
                    *own = earlier.clone().into_iter().chain(std::mem::take(own)).collect();
                }
            }
            new = Some(StatePart::new(serde_json::to_vec(&std::mem::take(&mut files))?));
        }
        Ok((files, lists.iter().map(|list| list.0.clone()).chain(new).collect()))
    }
}
