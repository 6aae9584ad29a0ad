//! The one memory limit of a process, which all its statements and refreshes share.
//!
//! The allocator ([`Counted`]) says how much is in use, so nothing escapes the count. Whatever
//! holds rows asks as it grows:
//!
//! | In use | Then |
//! |---|---|
//! | over half the limit | memory [`is_short`], and all that can spill does |
//! | over the limit | there is no [room](has_room) for a hash table, and a join goes to the disk |
//! | over 1.25 times the limit and 64 MB | what cannot spill is [refused](require) |

mod count;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use self::count::Counted;

/// Less than this is never refused: it would fail a small statement for the sake of a large one.
const LEAST_REFUSED: usize = 1 << 20;

/// For what any process needs, however low its limit.
const ALLOWANCE: usize = 64 << 20;

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

#[derive(Debug, thiserror::Error)]
#[error("{what} does not fit in the memory limit of {} MB", limit >> 20)]
pub struct Exhausted {
    what: String,
    limit: usize,
}

/// In bytes. Until this is called there is none.
pub fn set_limit(bytes: usize) {
    LIMIT.store(bytes, Ordering::Relaxed);
}

pub fn limit() -> usize {
    LIMIT.load(Ordering::Relaxed)
}

pub fn is_short() -> bool {
    count::in_use() > limit() / 2
}

pub fn has_room(bytes: usize) -> bool {
    count::in_use().saturating_add(bytes) <= limit()
}

/// Fails unless these bytes can be had as well. `what` would take them, and cannot spill.
pub fn require(bytes: usize, what: impl std::fmt::Display) -> Result<(), Exhausted> {
    let limit = limit();
    let ceiling = limit.saturating_add(limit / 4 + ALLOWANCE);
    if bytes < LEAST_REFUSED || count::in_use().saturating_add(bytes) <= ceiling {
        return Ok(());
    }
    Err(Exhausted { what: what.to_string(), limit })
}

/// Bytes that will soon be allocated, and count as in use until this is dropped.
pub struct Promised(isize);

impl Promised {
    pub fn new(bytes: usize) -> Self {
        count::add(bytes as isize);
        Self(bytes as isize)
    }
}

impl Drop for Promised {
    fn drop(&mut self) {
        count::add(-self.0);
    }
}
