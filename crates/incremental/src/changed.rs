//! What has changed since the last refresh, as far as a delta plan depends on it.

use std::collections::HashMap;

use atoll_ir::Source;

/// How a source changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Appended,
    Changed,
}

/// What changed. The terms of a source that is not named are left out of a delta plan.
#[derive(Clone, Debug, Default)]
pub struct ChangedSources {
    pub sources: HashMap<Source, ChangeKind>,
    pub clock: bool,
}
