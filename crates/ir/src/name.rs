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

    /// Splits `db.t` at its dots, but not a path at its own.
    pub fn dotted(text: &str) -> Self {
        Some(Self::new(text.splitn(2, '.')))
            .filter(|name| name.path().is_some())
            .unwrap_or_else(|| Self::new(text.split('.')))
    }

    /// The path or URL in ``delta.`./path` `` or ``iceberg.`./path` ``. Its letter case counts.
    pub fn path(&self) -> Option<&str> {
        let [format, path] = self.parts() else { return None };
        (["delta", "iceberg"].iter().any(|known| format.eq_ignore_ascii_case(known))
            && path.contains('/'))
        .then_some(path)
    }

    pub fn from_ast(name: &ObjectName) -> Result<Self> {
        let parts: Option<Vec<_>> =
            name.0.iter().map(|part| part.as_ident().map(|ident| &ident.value)).collect();
        parts
            .map(Self::new)
            .ok_or_else(|| SqlError::new(format!("`{name}` is not a table name")).at(name.span()))
    }

    /// The name under which a catalog has the user's function of this name. No table has such a one.
    pub fn of_function(&self) -> Self {
        let mut parts = self.0.clone();
        parts.last_mut().into_iter().for_each(|last| last.push_str("()"));
        Self(parts)
    }

    pub fn is_of_function(&self) -> bool {
        self.0.last().is_some_and(|last| last.ends_with("()"))
    }

    pub fn parts(&self) -> &[String] {
        &self.0
    }

    /// The form that is compared, and stored in records.
    pub fn key(&self) -> String {
        match self.path() {
            Some(path) => format!("{}.{path}", self.0[0].to_lowercase()),
            None => self.to_string().to_lowercase(),
        }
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
