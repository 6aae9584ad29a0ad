//! A table as a plan reads it: pinned at one version, with its change since an earlier one.

use atoll_incremental::ChangeKind;
use atoll_ir::Source;
use atoll_lake::{Change, Files, Snapshot, Version};

#[derive(Clone)]
pub struct PinnedSource {
    pub after: Files,
    pub change: Change,
    pub(crate) span: VersionSpan,
}

/// A table's id, and two of its versions.
pub type VersionSpan = (String, Version, Version);

impl PinnedSource {
    pub fn unchanged(table: &Snapshot) -> Self {
        Self::new(table, table.version(), Change::none(table.files()))
    }

    pub fn new(table: &Snapshot, since: Version, change: Change) -> Self {
        Self { after: table.files(), change, span: (table.id().into(), since, table.version()) }
    }

    pub fn span(&self) -> &VersionSpan {
        &self.span
    }

    pub fn change_kind(&self) -> Option<ChangeKind> {
        (!self.change.is_empty()).then_some(if self.change.removed.is_empty() {
            ChangeKind::Appended
        } else {
            ChangeKind::Changed
        })
    }

    pub fn rows_in_change(&self) -> usize {
        (self.change.added.rows() + self.change.removed.rows()) as usize
    }
}

/// As `explain` calls it.
pub(crate) fn name_of(source: &Source) -> String {
    match source {
        Source::Table(name) => name.to_string(),
        Source::Stage(index) => format!("stage {}", index + 1),
        Source::LastRound => "the last round".into(),
    }
}
