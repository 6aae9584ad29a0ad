//! Names that an earlier release exported, for programs that still use them.

#[deprecated = "renamed to `ResultSet`"]
pub type Rows = crate::ResultSet;

#[deprecated = "renamed to `ModelStatus`"]
pub type Standing = crate::ModelStatus;

#[deprecated = "renamed to `SourceStatus`"]
pub type SourceStanding = crate::SourceStatus;
