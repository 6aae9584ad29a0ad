//! A plan's fingerprint, by which a stored table is known to hold the plan's rows.
//!
//! This is a stored format: if a plan's hash changes, every table that holds it is rebuilt. So each
//! operator has an explicit spelling that no rename and no rewording of EXPLAIN can reach, and
//! `fixtures/fingerprints.txt` has a golden hash for each.
//!
//! The hash of an operator is the first 12 bytes of a SHA-256, in hexadecimal, over:
//!
//! 1. for each input, its hash and its columns, which are called `c`, `c#2`, `c#3`, … in order;
//! 2. the operator as `spelling` writes it, as in `Filter Gt(c#2,10:INT):BOOLEAN`;
//! 3. the types of its own columns.
//!
//! Every function, cast and operator also has a revision, which is 0 until one of the `corrections`
//! changes its values. A revision above 0 is part of the spelling (`lpad@3(…)`), so stored state
//! never mixes two meanings.

mod corrections;
mod revision;
mod spelling;
mod tags;

use std::collections::HashMap;

use atoll_scalar::stable::type_tag;
use itertools::Itertools;
use sha2::{Digest, Sha256};

pub use self::revision::Revision;
use self::spelling::Spelling;
use crate::Rel;

const HASH_BYTES: usize = 12;

impl Rel {
    /// A digest of all that decides the plan's rows, and of nothing else: not of labels, spelling
    /// or sharing. `stage` gives the fingerprint of an earlier stage.
    pub fn fingerprint(&self, stage: &dyn Fn(usize) -> String) -> String {
        let mut hashes: HashMap<Rel, String> = HashMap::new();
        for rel in self.nodes() {
            let (mut spelling, mut hasher) = (Spelling::new(stage), Sha256::new());
            for input in rel.inputs() {
                hasher.update(&hashes[input]);
                hasher.update(spelling.columns(input.columns()));
            }
            hasher.update(spelling.operator(&rel));
            hasher
                .update(rel.columns().iter().map(|column| type_tag(column.data_type())).join(","));
            let hash =
                hasher.finalize()[..HASH_BYTES].iter().map(|byte| format!("{byte:02x}")).collect();
            hashes.insert(rel, hash);
        }
        hashes[self].clone()
    }
}
