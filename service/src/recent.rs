//! Values that are kept in memory while there is room. Those that were used longest ago make way.

use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

/// What any entry is taken to cost, so that tiny ones are bounded too.
const OVERHEAD: usize = 256;

pub(crate) struct Recent<K, V> {
    room: usize,
    held: Mutex<Held<K, V>>,
}

struct Held<K, V> {
    entries: LruCache<K, (V, usize)>,
    bytes: usize,
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    pub(crate) fn new(bytes: usize) -> Self {
        Self { room: bytes, held: Mutex::new(Held { entries: LruCache::unbounded(), bytes: 0 }) }
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        self.held().entries.get(key).map(|(value, _)| value.clone())
    }

    pub(crate) fn insert(&self, key: K, value: V, bytes: usize) {
        let mut held = self.held();
        held.bytes += bytes + OVERHEAD;
        let mut gone = held.entries.put(key, (value, bytes + OVERHEAD));
        loop {
            held.bytes -= gone.map_or(0, |(_, bytes)| bytes);
            if held.bytes <= self.room || held.entries.len() == 1 {
                return;
            }
            gone = held.entries.pop_lru().map(|(_, entry)| entry);
        }
    }

    fn held(&self) -> MutexGuard<'_, Held<K, V>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
