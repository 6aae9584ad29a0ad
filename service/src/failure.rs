//! Why a query gets no rewrite or translation.

use atoll_ir::SqlError;
use serde::{Serialize, Serializer};

/// Serialises as `{"error": {"message": …}}`, with the place and a hint where there are any.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    /// The query has no mistake, but what was asked for cannot be made of it.
    pub(crate) is_sound: bool,
    pub error: SqlError,
    /// The text that the error's span points into.
    pub field: Option<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    Query,
    Schema,
}

impl Failure {
    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self { is_sound: false, error: SqlError::new(message.to_string()), field: None }
    }

    /// A place in the error would be one in our own SQL.
    pub(crate) fn refused(error: SqlError) -> Self {
        Self { is_sound: true, error: SqlError { span: None, ..error }, field: None }
    }
}

impl Field {
    pub(crate) fn blame(self, error: SqlError) -> Failure {
        Failure { is_sound: false, error, field: Some(self) }
    }
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let start = self.error.span.map(|span| span.start);
        let mut error = serde_json::json!({
            "message": self.error.message,
            "field": self.field,
            "line": start.map(|at| at.line),
            "column": start.map(|at| at.column),
            "help": self.error.help,
        });
        if let Some(members) = error.as_object_mut() {
            members.retain(|_, value| !value.is_null());
        }
        serde_json::json!({ "error": error }).serialize(serializer)
    }
}
