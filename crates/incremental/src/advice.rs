//! Advice to the user on a query that is costly to maintain.

use serde::Serialize;

/// A cost, and a way to phrase the query that avoids it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Advice {
    pub cost: String,
    pub remedy: String,
}

impl Advice {
    pub(crate) fn new(cost: impl Into<String>, remedy: &str) -> Self {
        Self { cost: cost.into(), remedy: remedy.into() }
    }
}
