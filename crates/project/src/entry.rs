//! What a name's folder may hold in place of a Delta table: a view, or a link to a table that lies
//! elsewhere.
//!
//! Either is one small file, which is replaced whole. A Delta table in the same folder comes first,
//! so a table takes an entry's place with its first commit.

use std::collections::BTreeMap;

use atoll_ir::SqlError;
use atoll_lake::Location;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// No part of a name holds a dot, so these are never taken for tables.
pub const ENTRY: &str = "_atoll_entry.json";
pub const SCHEMA: &str = "_atoll_schema.json";

const FORMAT: u64 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    View(StoredView),
    /// A path or a URL, as `LOCATION` gave it.
    Link(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredView {
    pub query: String,
    pub dialect: String,
    /// New names for the query's columns, if any.
    pub columns: Vec<String>,
    pub properties: BTreeMap<String, String>,
    /// By the column's name in lower case.
    pub comments: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u64,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
struct Nothing {}

impl Entry {
    pub async fn read(folder: &Location) -> Result<Option<Self>, SqlError> {
        read(folder, ENTRY).await
    }

    /// Whether the folder's entry is not even JSON with a format version.
    pub async fn is_damaged(folder: &Location) -> atoll_lake::Result<bool> {
        Ok(folder
            .read(ENTRY)
            .await?
            .is_some_and(|json| serde_json::from_slice::<Versioned<Nothing>>(&json).is_err()))
    }

    pub async fn write(&self, folder: &Location) -> atoll_lake::Result<()> {
        folder.write(ENTRY, versioned(self).into()).await
    }
}

/// Keeps a schema that has no tables, since an object store has no empty folders.
pub async fn mark_schema(folder: &Location) -> atoll_lake::Result<()> {
    folder.create(SCHEMA, versioned(Nothing {}).into()).await.map(drop)
}

/// Fails if the schema's mark is one that this Atoll does not understand.
pub async fn check_schema(folder: &Location) -> Result<(), SqlError> {
    read::<Nothing>(folder, SCHEMA).await.map(drop)
}

async fn read<T: DeserializeOwned>(folder: &Location, name: &str) -> Result<Option<T>, SqlError> {
    let Some(json) = folder.read(name).await.map_err(|error| SqlError::new(error.to_string()))?
    else {
        return Ok(None);
    };
    let path = folder.join(name);
    let help =
        if name == ENTRY { "drop the table or view, and make it again" } else { "remove the file" };
    let damaged = |error| SqlError::new(format!("{path} is damaged: {error}")).with_help(help);
    let found = serde_json::from_slice::<Versioned<Nothing>>(&json).map_err(damaged)?.format;
    if found > FORMAT {
        let message =
            format!("{path} has format version {found}, and this Atoll reads up to {FORMAT}");
        return Err(SqlError::new(message).with_help("upgrade Atoll"));
    }
    Ok(Some(serde_json::from_slice::<Versioned<T>>(&json).map_err(damaged)?.content))
}

fn versioned(content: impl Serialize) -> Vec<u8> {
    serde_json::to_vec_pretty(&Versioned { format: FORMAT, content }).expect("all keys are strings")
}
