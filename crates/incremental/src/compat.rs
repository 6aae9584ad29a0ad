//! Names that an earlier release exported, for programs that still use them.

#[deprecated = "renamed to `ChangeKind`"]
pub use crate::ChangeKind as Motion;

#[deprecated = "renamed to `ChangedSources`"]
pub type Movement = crate::ChangedSources;
