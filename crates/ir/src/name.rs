//! The names of tables.

use std::fmt;
use std::hash::{Hash, Hasher};

use atoll_scalar::{Result, SqlError};
use sqlparser::ast::{ObjectName, Spanned};

/// A dotted name. It keeps the spelling that it was given, and ignores letter case when compared.
#[derive(Clone, Debug)]
pub struct TableName(Vec<String>);

impl TableName {
    pub fn new<S: Into<String>>(parts: impl IntoIterator<Item = S>) -> Self {
        Self(parts.into_iter().map(Into::into).collect())
    }

    /// Splits `db.t` at its dots.
    pub fn dotted(text: &str) -> Self {
        Self::new(text.split('.'))
    }

    pub fn from_ast(name: &ObjectName) -> Result<Self> {
        let parts: Option<Vec<_>> = name.0.iter().map(|part| part.as_ident().map(|ident| &ident.value)).collect();
        parts.map(Self::new).ok_or_else(|| SqlError::new(format!("`{name}` is not a table name")).at(name.span()))
    }

    pub fn parts(&self) -> &[String] {
        &self.0
    }

    /// The form that is compared, and stored in records.
    pub fn key(&self) -> String {
        self.to_string().to_lowercase()
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

impl PartialEq for TableName {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for TableName {}

impl Hash for TableName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}
