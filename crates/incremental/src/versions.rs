//! What a delta rule is given, and what it gives back.

use atoll_ir::Rel;

use crate::delta::Delta;

/// A result before and after a change, and the change.
#[derive(Clone)]
pub(crate) struct Versions {
    pub(crate) before: Rel,
    pub(crate) after: Rel,
    pub(crate) delta: Delta,
}

/// What a delta plan is derived for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The quickest plan. On rare data it fails where a recompute would not.
    Refresh,
    /// The plan to run after that one has failed.
    Retry,
    /// A query for another engine, which gets no second try.
    Rewrite,
}

impl Purpose {
    /// Whether a source can be read as it is after the change. If not, that is worked out from the
    /// change.
    pub(crate) fn reads_after(self) -> bool {
        self != Self::Rewrite
    }
}
