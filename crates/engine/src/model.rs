//! What the engine is asked to keep up to date, and from what.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use atoll_incremental::Policy;
use atoll_ir::{Column, Query, TableName};
use atoll_lake::{
    CATALOG_PROPERTY, Layout, Location, Snapshot, TableHandle, allows_deletion_vectors,
};
use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

pub(crate) const DELETION_VECTORS: &str = "delta.enableDeletionVectors";

#[derive(Clone, Debug)]
pub struct Model {
    pub name: TableName,
    pub location: Location,
    pub query: Query,
    pub layout: Layout,
    pub properties: BTreeMap<String, String>,
    /// Whether its table gets them unless its own properties say otherwise.
    pub deletion_vectors: bool,
    pub policy: Policy,
    /// Then a recompute writes just the difference, where that fits in memory, so that they get a
    /// small change.
    pub has_dependants: bool,
    /// Whether it may take the place of what its folder holds. A table there keeps its id and
    /// history.
    pub takes_over: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    #[default]
    Auto,
    Incremental,
    Full,
}

/// What a run has pinned.
#[derive(Clone)]
pub struct Inputs {
    pub tables: HashMap<TableName, Snapshot>,
    pub now: DateTime<Utc>,
}

impl Model {
    pub fn table(&self) -> TableHandle {
        TableHandle::at(&self.location)
    }

    /// Its properties, with those that the project adds.
    pub(crate) fn table_properties(&self) -> BTreeMap<String, String> {
        let mut properties = self.properties.clone();
        if self.deletion_vectors && self.could_have_deletion_vectors() {
            properties.insert(DELETION_VECTORS.into(), "true".into());
        }
        properties
    }

    /// Those whose edit is an edit of the model.
    pub(crate) fn declared_properties(&self) -> BTreeMap<String, String> {
        let mut properties = self.properties.clone();
        properties.remove(CATALOG_PROPERTY);
        properties
    }

    /// Whether it leaves that open.
    pub(crate) fn could_have_deletion_vectors(&self) -> bool {
        allows_deletion_vectors(&self.properties)
            && !self.properties.keys().any(|name| name.eq_ignore_ascii_case(DELETION_VECTORS))
    }

    pub(crate) fn policy_under(&self, strategy: Strategy) -> Policy {
        match strategy {
            Strategy::Auto => self.policy,
            Strategy::Incremental => Policy::IncrementalStrict,
            Strategy::Full => Policy::Full,
        }
    }
}

/// The columns of the table that holds a query's result.
pub fn result_schema(query: &Query) -> Result<SchemaRef> {
    if let Some((name, _)) =
        query.outputs.iter().duplicates_by(|(name, _)| name.to_lowercase()).next()
    {
        return Err(Error::Definition(format!(
            "the result has two columns named `{name}`; give one another name with AS"
        )));
    }
    Ok(named_schema(query.outputs.iter().map(|(name, column)| (column, name))))
}

pub(crate) fn named_schema<'c>(
    columns: impl Iterator<Item = (&'c Column, &'c String)>,
) -> SchemaRef {
    Arc::new(Schema::new(columns.map(|(column, name)| column.field(name)).collect_vec()))
}
