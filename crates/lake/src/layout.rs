//! What lies where in a table's folder.

/// How a table's rows are spread over its files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub partition_by: Vec<String>,
    /// The columns by which each file is sorted.
    pub cluster_by: Vec<String>,
}

/// Where Atoll keeps what it knows of a table, within the table's folder. VACUUM leaves a folder
/// alone if its name starts with an underscore.
pub const HIDDEN_FOLDER: &str = "_atoll";
