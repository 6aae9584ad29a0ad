//! What a name's folder may hold in place of a Delta table: a view, or a link to a table that lies
//! elsewhere. Stored functions, and the statements of models that no file defines, are kept alike.
//!
//! Either is one small file, which is replaced whole. A Delta table in the same folder comes first,
//! so a table takes an entry's place with its first commit.

use std::collections::BTreeMap;

use atoll_ir::{SqlError, TableName};
use atoll_lake::{HIDDEN_FOLDER, Location};
use atoll_statements::Namespace;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// No part of a name holds a dot, so these are never taken for tables.
pub const ENTRY: &str = "_atoll_entry.json";
pub const SCHEMA: &str = "_atoll_schema.json";

/// In a model's hidden folder.
const STATEMENT: &str = "statement.json";

const FORMAT: u64 = 1;

/// That of SQL whose names need a namespace, since a reader that passed over it would read other
/// tables.
const FORMAT_WITH_NAMESPACE: u64 = 2;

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
    #[serde(default, skip_serializing_if = "Namespace::is_empty")]
    pub namespace: Namespace,
}

/// Functions have names of their own, and so lie apart from the tables, each in one file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredFunction {
    /// All that followed its name in `CREATE FUNCTION`.
    pub definition: String,
    pub dialect: String,
    #[serde(default, skip_serializing_if = "Namespace::is_empty")]
    pub namespace: Namespace,
}

/// The statement that last built a materialized view or a streaming table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredModel {
    pub statement: String,
    pub dialect: String,
    #[serde(default, skip_serializing_if = "Namespace::is_empty")]
    pub namespace: Namespace,
    /// If the script had set one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

impl StoredModel {
    pub async fn read(table: &Location) -> Result<Option<Self>, SqlError> {
        read(&table.join(HIDDEN_FOLDER), STATEMENT).await
    }

    pub async fn write(&self, table: &Location) -> atoll_lake::Result<()> {
        table.join(HIDDEN_FOLDER).write(STATEMENT, versioned(self, &self.namespace).into()).await
    }

    pub async fn remove(table: &Location) -> atoll_lake::Result<()> {
        table.join(HIDDEN_FOLDER).remove(STATEMENT).await
    }

    /// Fails if a newer Atoll wrote it. One that is damaged may be replaced.
    pub async fn check_format(table: &Location) -> Result<(), SqlError> {
        let folder = table.join(HIDDEN_FOLDER);
        match folder.read(STATEMENT).await {
            Ok(Some(json)) => require_known_format(&json, &folder.join(STATEMENT)),
            _ => Ok(()),
        }
    }
}

impl StoredFunction {
    pub async fn read(warehouse: &Location, name: &TableName) -> Result<Option<Self>, SqlError> {
        read(&functions(warehouse), &function_file(name)).await
    }

    pub async fn write(&self, warehouse: &Location, name: &TableName) -> atoll_lake::Result<()> {
        functions(warehouse)
            .write(&function_file(name), versioned(self, &self.namespace).into())
            .await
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
        let json = match self {
            Self::View(view) => versioned(self, &view.namespace),
            Self::Link(_) => versioned(self, &Namespace::default()),
        };
        folder.write(ENTRY, json.into()).await
    }
}

/// Keeps a schema that has no tables, since an object store has no empty folders.
pub async fn mark_schema(folder: &Location) -> atoll_lake::Result<()> {
    folder.create(SCHEMA, versioned(Nothing {}, &Namespace::default()).into()).await.map(drop)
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
        STATEMENT => "run the statement again, or the dbt model",
        _ => "drop the function, and make it again",
    };
    let damaged = |error| SqlError::new(format!("{path} is damaged: {error}")).with_help(help);
    require_known_format(&json, &path)?;
    Ok(Some(serde_json::from_slice::<Versioned<T>>(&json).map_err(damaged)?.content))
}

fn require_known_format(json: &[u8], path: &Location) -> Result<(), SqlError> {
    let Ok(header) = serde_json::from_slice::<serde_json::Value>(json) else { return Ok(()) };
    let has_namespace = [&header, &header["view"]].iter().any(|part| part["namespace"].is_object());
    let known = if has_namespace { FORMAT_WITH_NAMESPACE } else { FORMAT };
    match header["format"].as_u64() {
        Some(found) if found > known => {
            let message =
                format!("{path} has format version {found}, and this Atoll reads up to {known}");
            Err(SqlError::new(message).with_help("upgrade Atoll"))
        }
        _ => Ok(()),
    }
}

fn versioned(content: impl Serialize, namespace: &Namespace) -> Vec<u8> {
    let format = if namespace.is_empty() { FORMAT } else { FORMAT_WITH_NAMESPACE };
    serde_json::to_vec_pretty(&Versioned { format, content }).expect("all keys are strings")
}
