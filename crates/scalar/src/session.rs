//! The settings on which the meaning of SQL text depends.

use crate::Dialect;

/// What the binder needs to know beside the text and the tables.
///
/// Whatever a user can set that changes what a query means belongs here, so that it reaches every
/// expression by one route.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Session {
    pub dialect: Dialect,
}

impl Session {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect }
    }

    /// The same settings, for text that was written in another dialect, as a view may be.
    pub fn in_dialect(&self, dialect: Dialect) -> Self {
        let mut session = self.clone();
        session.dialect = dialect;
        session
    }
}
