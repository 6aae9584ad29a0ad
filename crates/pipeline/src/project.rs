//! A project that can be run. Each command adds its method in its own module.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::Path;

use atoll_ir::{Dialect, TableName};
use atoll_lake::Location;
use atoll_project::{Definition, ParsedProject, Problem};

/// A folder with `atoll.toml` and `models/`, both optional. Cheap to clone.
#[derive(Clone)]
pub struct Project {
    pub(crate) parsed: ParsedProject,
}

impl Project {
    /// Reads a project, as [`ParsedProject::open`] does.
    pub fn open(root: &Path, vars: &[(String, String)]) -> Result<Self, Problem> {
        Self::open_target(root, vars, None)
    }

    /// The same, under one of the targets in `atoll.toml`; by default its `default_target`.
    pub fn open_target(
        root: &Path,
        vars: &[(String, String)],
        target: Option<&str>,
    ) -> Result<Self, Problem> {
        Ok(Self { parsed: ParsedProject::open(root, vars, target)? })
    }

    /// The same models, to be built in another warehouse from other sources.
    pub fn relocated(&self, warehouse: Location, tables: HashMap<TableName, Location>) -> Self {
        Self { parsed: self.parsed.relocated(warehouse, tables) }
    }

    /// The same project for SQL from a stranger, which may name nothing outside its sources and its
    /// warehouse.
    pub fn confined(self) -> Self {
        Self { parsed: self.parsed.confined() }
    }

    pub(crate) fn with(&self, more: impl IntoIterator<Item = Definition>) -> Self {
        Self { parsed: self.parsed.with(more) }
    }

    pub(crate) fn in_zone(&self, time_zone: Option<atoll_types::datetime::Zone>) -> Self {
        Self { parsed: self.parsed.in_zone(time_zone) }
    }

    pub fn dialect(&self) -> Dialect {
        self.parsed.dialect()
    }

    /// The path and the rendered text of the file that defines a model.
    pub fn file_of(&self, name: &str) -> Option<(&str, &str)> {
        let file = &self.definitions().get(&self.meant_by(name))?.file;
        Some((&file.path, &file.sql))
    }

    /// The query of a materialized view, as it is written.
    pub fn query_of(&self, name: &str) -> Option<&sqlparser::ast::Query> {
        match &self.definitions().get(&self.meant_by(name))?.body {
            Ok(atoll_statements::Body::Materialized { query, .. }) => Some(query),
            _ => None,
        }
    }
}

impl Deref for Project {
    type Target = ParsedProject;

    fn deref(&self) -> &ParsedProject {
        &self.parsed
    }
}
