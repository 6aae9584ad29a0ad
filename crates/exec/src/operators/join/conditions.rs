//! A join's conditions, as keys and the rest, and how many rows share a key.

use std::collections::HashSet;
use std::sync::Arc;

use atoll_ir::{Column, Equality, Scalar};
use atoll_scalar::{comparable, compile};
use datafusion_common::hash_utils::RandomState;
use datafusion_common::{NullEquality, Result};
use datafusion_physical_expr::PhysicalExpr;
use itertools::Itertools;

use crate::split::hashes_of;
use crate::streams::RowBuffer;

pub(super) type Expr = Arc<dyn PhysicalExpr>;

pub(super) struct Conditions {
    pub(super) keys: Vec<Equality>,
    pub(super) nulls: NullEquality,
    pub(super) rest: Vec<Scalar>,
    /// As they were written, but with the keys first.
    pub(super) all: Vec<Scalar>,
}

impl Conditions {
    pub(super) fn new(all: &[Scalar], left: &[Column], right: &[Column]) -> Self {
        let (mut keys, mut of_keys, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for condition in all {
            match Equality::between(condition, left, right) {
                Some(key) if !key.left.data_type().is_null() => {
                    keys.push(key);
                    of_keys.push(condition.clone());
                }
                _ => rest.push(condition.clone()),
            }
        }
        let all = [of_keys, rest.clone()].concat();
        // All keys must treat NULL alike, so if one is null-safe, the others are also tested for
        // it.
        let null_safe = keys.iter().any(|key| key.null_safe);
        let plain = keys.iter().filter(|key| null_safe && !key.null_safe);
        let rest = plain.map(|key| key.left.clone().is_not_null()).chain(rest).collect();
        let nulls =
            if null_safe { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
        Self { keys, nulls, rest, all }
    }

    /// The keys of either side, whose rows have these columns, such that equal ones hash alike.
    pub(super) fn compile_keys(
        &self,
        left: &[Column],
        right: &[Column],
    ) -> Result<(Vec<Expr>, Vec<Expr>)> {
        let side = |value: &Scalar, columns| compile(&comparable(value.clone()), columns);
        self.keys.iter().map(|key| Ok((side(&key.left, left)?, side(&key.right, right)?))).collect()
    }
}

/// The hash of each row's values of the equalities' left sides.
fn key_hashes(rows: &RowBuffer, keys: &[Equality]) -> Result<Vec<u64>> {
    let values: Vec<_> = keys.iter().map(|key| rows.values(&key.left)).try_collect()?;
    let of_batch = |at: usize| {
        let keys = values.iter().map(|arrays| arrays[at].clone()).collect_vec();
        hashes_of(&keys, rows.batches[at].num_rows())
    };
    (0..rows.batches.len()).map(of_batch).flatten_ok().collect()
}

/// About how many of `rows` share a value of the equalities' left sides, judged by a sample.
pub(crate) fn rows_per_key(rows: &RowBuffer, keys: &[Equality]) -> Result<f64> {
    let sample = RowBuffer {
        columns: rows.columns.clone(),
        batches: rows.batches.iter().take(2).cloned().collect(),
    };
    let distinct: HashSet<u64, RandomState> = key_hashes(&sample, keys)?.into_iter().collect();
    let in_sample = sample.len() as f64 / distinct.len().max(1) as f64;
    // Many repeats in the sample mean that it has seen about all the values that there are.
    Ok(if in_sample > 16.0 { rows.len() as f64 / distinct.len() as f64 } else { in_sample })
}

/// True if any of those values has over `most` rows, and perhaps if some have nearly as many.
pub(super) fn is_crowded(rows: &RowBuffer, keys: &[Equality], most: usize) -> Result<bool> {
    if rows.len() <= most {
        return Ok(false);
    }
    let mut counts = vec![0u32; (8 * rows.len() / most).next_power_of_two()];
    let mask = counts.len() - 1;
    for hash in key_hashes(rows, keys)? {
        counts[hash as usize & mask] += 1;
    }
    Ok(counts.into_iter().any(|count| count as usize > most))
}
