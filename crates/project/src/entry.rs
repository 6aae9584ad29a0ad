//! What a name's folder may hold in place of a Delta table: a view, or a link to a table that lies
//! elsewhere. Stored functions are kept alike.
//!
//! Either is one small file, which is replaced whole. A Delta table in the same folder comes first,
//! so a table takes an entry's place with its first commit.

use std::collections::BTreeMap;

use atoll_ir::{SqlError, TableName};
use atoll_lake::{HIDDEN_FOLDER, Location};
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

/// Functions have names of their own, and so lie apart from the tables, each in one file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredFunction {
    /// All that followed its name in `CREATE FUNCTION`.
    pub definition: String,
    pub dialect: String,
}

impl StoredFunction {
    pub async fn read(warehouse: &Location, name: &TableName) -> Result<Option<Self>, SqlError> {
        read(&functions(warehouse), &function_file(name)).await
    }

    pub async fn write(&self, warehouse: &Location, name: &TableName) -> atoll_lake::Result<()> {
        functions(warehouse).write(&function_file(name), versioned(self).into()).await
    }

    /// Whether there is a file for it, however damaged.
    pub async fn exists(warehouse: &Location, name: &TableName) -> atoll_lake::Result<bool> {
        Ok(functions(warehouse).read(&function_file(name)).await?.is_some())
    }

    pub async fn remove(warehouse: &Location, name: &TableName) -> atoll_lake::Result<()> {
        functions(warehouse).remove(&function_file(name)).await
    }
}

fn functions(warehouse: &Location) -> Location {
    warehouse.join(HIDDEN_FOLDER).join("functions")
}

/// Any byte that a path might take for something else is spelled as `-` and two digits.
fn function_file(name: &TableName) -> String {
    let spelled = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'_' | b'.' => char::from(byte).to_string(),
        _ => format!("-{byte:02x}"),
    };
    name.key().trim_end_matches("()").bytes().map(spelled).collect::<String>() + ".json"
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
    let help = match name {
        ENTRY => "drop the table or view, and make it again",
        SCHEMA => "remove the file",
        _ => "drop the function, and make it again",
    };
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
