//! The number by which a version of a table is known.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A Delta version or an Iceberg snapshot id. The latter are in no order: ask
/// [`Snapshot::follows`](crate::Snapshot::follows).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub i64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
