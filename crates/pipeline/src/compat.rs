//! Names that an earlier release exported, for programs that still use them.

#[deprecated = "renamed to `ResultSet`"]
pub type Rows = crate::ResultSet;
