//! What identifies a version of a table, apart from its number.
//!
//! A number alone is not enough: when a folder is put back from a copy, or loses its last commits,
//! later commits use the same numbers again for other rows. The hash of a commit's file would not
//! outlive the clean-up of the log. The set of live files does, since a checkpoint lists it too,
//! and it decides the rows.

use std::fmt;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::actions::{Add, decode_path};

/// A hash of the files that make up a version of a Delta table. It is stored, as 16 hexadecimal
/// digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ContentId(u64);

impl ContentId {
    /// The hashes of the files are summed, so that their order does not matter and one can be taken
    /// out again.
    pub(crate) fn add(&mut self, file: &Add) {
        self.0 = self.0.wrapping_add(hash(file));
    }

    pub(crate) fn remove(&mut self, file: &Add) {
        self.0 = self.0.wrapping_sub(hash(file));
    }
}

/// Of only what every writer copies unchanged from a commit to a checkpoint, and what stays when
/// the table is moved.
fn hash(file: &Add) -> u64 {
    let path = decode_path(&file.path);
    let name = path.rsplit('/').next().unwrap_or_default();
    let of_file = XxHash64::oneshot(file.size, name.as_bytes());
    file.deletion_vector.as_ref().map_or(of_file, |vector| {
        XxHash64::oneshot(
            of_file.wrapping_add(vector.cardinality),
            vector.path_or_inline_dv.as_bytes(),
        )
    })
}

impl fmt::Display for ContentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<ContentId> for String {
    fn from(id: ContentId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ContentId {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Self)
    }
}
