//! How the names of tables and columns are written and compared.

use atoll_ir::TableName;

/// The warehouse's name as a catalog.
pub const WAREHOUSE: &str = "atoll";

/// What Databricks and Spark call the catalog of the names that have none.
pub const DEFAULT_CATALOGS: [&str; 2] = ["hive_metastore", "spark_catalog"];

pub fn is_default_catalog(name: &str) -> bool {
    DEFAULT_CATALOGS.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// The name without the `live.` that older pipelines put before their own tables, or the `atoll.`
/// of a tool that puts a catalog before every schema.
pub fn plain(name: &TableName) -> TableName {
    match name.parts() {
        [first, rest @ ..] if first.eq_ignore_ascii_case("live") && !rest.is_empty() => {
            TableName::new(rest)
        }
        [first, rest @ ..] if first.eq_ignore_ascii_case(WAREHOUSE) && rest.len() == 2 => {
            TableName::new(rest)
        }
        _ => name.clone(),
    }
}

pub fn same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}
