//! `USE`: the catalog and the schema that a name stands in when it gives none.
//!
//! Names are made whole as they are parsed, so nothing after that knows of a current schema.

use std::collections::HashSet;
use std::sync::Arc;

use atoll_ir::TableName;
use serde::{Deserialize, Serialize};

use crate::names::{WAREHOUSE, is_default_catalog};
use crate::plain;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Namespace {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    catalog: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
}

/// All that decides what a name stands for.
#[derive(Clone, Default)]
pub struct Scope {
    pub namespace: Namespace,
    /// The names that are in no schema: those of temporary views and functions, and of the sources
    /// that a project lists.
    pub global: Arc<HashSet<TableName>>,
}

impl Namespace {
    pub fn new(catalog: Option<String>, schema: Option<String>) -> Self {
        let is_the_warehouse =
            |name: &String| name.eq_ignore_ascii_case(WAREHOUSE) || is_default_catalog(name);
        Self { catalog: catalog.filter(|name| !is_the_warehouse(name)), schema }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn catalog(&self) -> Option<TableName> {
        self.catalog.as_ref().map(|name| TableName::new([name]))
    }

    pub(crate) fn with_schema(&self, schema: String) -> Self {
        Self { schema: Some(schema), ..self.clone() }
    }

    /// The whole name of a schema.
    pub(crate) fn of_schema(&self, name: &TableName) -> TableName {
        match name.parts() {
            [own] => TableName::new(self.catalog.iter().chain([own])),
            [catalog, own] if catalog.eq_ignore_ascii_case(WAREHOUSE) => TableName::new([own]),
            _ => name.clone(),
        }
    }
}

impl Scope {
    /// The whole name of a table, a view or a function.
    pub fn whole(&self, written: &TableName) -> TableName {
        self.completed(written).unwrap_or_else(|| plain(written))
    }

    /// None if it stands as it is written.
    pub(crate) fn completed(&self, written: &TableName) -> Option<TableName> {
        let (Namespace { catalog, schema }, name) = (&self.namespace, plain(written));
        let is_whole = written.parts()[0].eq_ignore_ascii_case(WAREHOUSE) && name.parts().len() > 1;
        if self.namespace.is_empty()
            || is_whole
            || name.path().is_some()
            || self.global.contains(&name)
        {
            return None;
        }
        match name.parts() {
            [own] => {
                let schema = schema.as_deref().unwrap_or("default");
                Some(TableName::new(catalog.as_deref().into_iter().chain([schema, own])))
            }
            [schema, own] => Some(TableName::new([catalog.as_ref()?, schema, own])),
            _ => None,
        }
    }

    pub fn with_global(&self, names: impl IntoIterator<Item = TableName>) -> Self {
        let global = self.global.iter().cloned().chain(names).collect::<HashSet<_>>().into();
        Self { global, ..self.clone() }
    }

    pub fn within(&self, namespace: Namespace) -> Self {
        Self { namespace, ..self.clone() }
    }
}
