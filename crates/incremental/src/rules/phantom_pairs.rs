//! Keeps join conditions that can fail away from pairs of rows that never existed together.
//!
//! If R loses the row `r` while S gains `s`, the terms `R ⋈ ΔS` and `ΔR ⋈ S′` both pair `r` with
//! `s`, with opposite signs. The pair cancels, but a condition such as `r.a / (r.b - s.b) > 1`
//! could fail on it first, where no recompute would. Such a condition is tested after
//! consolidating.

use atoll_ir::{Equality, Op, Rel, Scalar};
use itertools::Itertools;

use crate::versions::Purpose;

/// A join's conditions, by when they may be tested.
pub(super) struct Schedule {
    pub(super) in_join: Vec<Scalar>,
    pub(super) after_consolidating: Vec<Scalar>,
}

impl Schedule {
    /// For a change that pairs only rows that existed together.
    pub(super) fn all_in_join(conditions: &[Scalar]) -> Self {
        Self { in_join: conditions.to_vec(), after_consolidating: Vec::new() }
    }

    pub(super) fn sparing_phantoms(
        conditions: &[Scalar],
        sides: &[&Rel],
        purpose: Purpose,
    ) -> Self {
        let is_late = |condition: &Scalar| needs_real_pairs(condition, conditions, sides, purpose);
        let mut schedule = Self::all_in_join(&[]);
        for (at, condition) in conditions.iter().enumerate() {
            if !is_late(condition) {
                schedule.in_join.push(condition.clone());
            }
            // A late condition repeats its guards, since an engine that runs this as SQL may move
            // it back into the join.
            let is_guarded = |later: &Scalar| {
                condition.columns().iter().all(|column| later.columns().contains(column))
            };
            if conditions[at..].iter().any(|later| is_late(later) && is_guarded(later)) {
                schedule.after_consolidating.push(condition.clone());
            }
        }
        schedule
    }
}

/// Whether one of a join's conditions could fail on a pair of rows that never were in their tables
/// together.
pub(super) fn needs_real_pairs(
    condition: &Scalar,
    all: &[Scalar],
    sides: &[&Rel],
    purpose: Purpose,
) -> bool {
    let is_key_of = |side: &&Rel| {
        let others = condition
            .columns()
            .into_iter()
            .filter(|column| !side.columns().contains(column))
            .collect_vec();
        Equality::between(condition, side.columns(), &others).is_some()
    };
    // A key is computed on every row, but any other condition may count on seeing just the rows
    // that found a match. Few do, and `b.n < a.n + 7` should not have a refresh consolidate all the
    // pairs of each key, so that is left to a retry.
    let is_guarded = purpose != Purpose::Refresh && all.len() > 1 && !sides.iter().any(is_key_of);
    fails_on_pairs(condition, sides) || (is_guarded && condition.can_fail())
}

/// Whether a condition could fail on a pair of rows each of which is harmless alone.
pub(super) fn fails_on_pairs(condition: &Scalar, sides: &[&Rel]) -> bool {
    use Op::*;
    if !condition.can_fail() || sides.iter().any(|side| side.covers(condition)) {
        return false;
    }
    match condition.op() {
        Some(Eq | NotEq | Lt | LtEq | Gt | GtEq | NullSafeEq | In | Not) => {
            condition.args().iter().any(|arg| fails_on_pairs(arg, sides))
        }
        _ => true,
    }
}
