//! What the flows of a table have taken. It is committed together with their rows.

use std::collections::BTreeMap;

use arrow::datatypes::Fields;
use atoll_ingest::File;
use atoll_ir::{Dialect, SqlError};
use atoll_lake::Version;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    /// By name in lower case. A flow that is removed stays, so that it repeats nothing if it comes back.
    pub(super) flows: BTreeMap<String, Taken>,
    /// The table properties that the model declared.
    pub(super) properties: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Taken {
    /// The id and version of each table that is streamed, by name in lower case.
    pub(super) tables: BTreeMap<String, (String, Version)>,
    /// The size of each file and the time when it was modified, in milliseconds, by path.
    pub(super) files: BTreeMap<String, (u64, i64)>,
    /// The columns that have been inferred for each path, as SQL.
    columns: BTreeMap<String, String>,
}

pub(super) fn stamp(file: &File) -> (u64, i64) {
    (file.size, file.modified.timestamp_millis())
}

impl Progress {
    /// For each streamed table, the version that the slowest of these flows has reached.
    pub(super) fn sources<'a>(&self, flows: impl Iterator<Item = &'a str>) -> BTreeMap<String, (String, Version)> {
        let all = flows.filter_map(|name| self.flows.get(name)).flat_map(|taken| taken.tables.clone());
        all.sorted_by_key(|(_, (_, version))| std::cmp::Reverse(*version)).collect()
    }
}

impl Taken {
    pub(super) fn columns(&self, path: &str) -> Result<Option<Fields>, SqlError> {
        self.columns.get(path).map(|sql| crate::statement::columns(sql, Dialect::Spark)).transpose()
    }

    /// Whether any row has been taken from the path.
    pub(super) fn is_settled(&self, path: &str) -> bool {
        self.columns.contains_key(path)
    }

    pub(super) fn settle(&mut self, path: &str, columns: &Fields) {
        let column = |field: &arrow::datatypes::FieldRef| {
            let data_type = atoll_scalar::type_name(field.data_type(), Dialect::Spark);
            format!("`{}` {data_type}", field.name().replace('`', "``"))
        };
        self.columns.insert(path.into(), columns.iter().map(column).join(", "));
    }
}
