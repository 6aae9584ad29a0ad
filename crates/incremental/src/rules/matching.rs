//! The change of a semi, anti or mark join: an operator `op` that asks, of each left row, whether
//! it has a match.
//!
//! Only the rows `A = R ⋉ ΔS` can get another answer, so
//!
//!     Δop(R, S) = op(ΔR + A, S′) − op(A, S)
//!
//! In `ΔR + A`, a removed row that ΔS matches cancels, so no removed row is ever paired with an
//! added one.
//!
//! ```text
//! Semi join               A = Semi join (customers before, change of orders)
//!   Scan customers   ⇒    + Semi join (change of customers + A, orders after)
//!   Scan orders           − Semi join (A, orders before)
//! ```

use atoll_ir::{JoinKind, Rel, Scalar};

use super::phantom_pairs::needs_real_pairs;
use crate::delta::{Delta, Signs, weighted};
use crate::versions::{Purpose, Versions};

/// The rows `A`.
pub(super) struct Affected {
    pub(super) rows: Rel,
    /// If not, it also has rows that meet only some of the conditions.
    is_exact: bool,
}

impl Affected {
    /// The change of `right` must be consolidated.
    pub(super) fn of(on: &[Scalar], left: &Versions, right: &Versions, purpose: Purpose) -> Self {
        let sides = [&left.after, &right.after];
        let is_safe = |condition: &&Scalar| !needs_real_pairs(condition, on, &sides, purpose);
        let safe: Vec<_> = on.iter().filter(is_safe).cloned().collect();
        let change = right.delta.rel().select(right.after.columns());
        Self {
            is_exact: safe.len() == on.len(),
            rows: left.before.join(JoinKind::Semi, &change, safe),
        }
    }
}

pub(crate) fn delta(
    kind: &JoinKind,
    conditions: &[Scalar],
    left: &Versions,
    right: &Versions,
    purpose: Purpose,
) -> Delta {
    if right.delta.is_empty() {
        let op = |rows: &Rel| rows.join(kind.clone(), &right.after, conditions.to_vec());
        return left.delta.safe_for(conditions).map(op(&left.after).columns(), op);
    }
    let right = Versions { delta: right.delta.consolidated(), ..right.clone() };
    delta_among(Affected::of(conditions, left, &right, purpose), kind, conditions, left, &right)
}

pub(super) fn delta_among(
    Affected { rows: affected, is_exact }: Affected,
    kind: &JoinKind,
    conditions: &[Scalar],
    left: &Versions,
    right: &Versions,
) -> Delta {
    let op = |rows: &Rel, against: &Rel| rows.join(kind.clone(), against, conditions.to_vec());
    let result = op(&left.after, &right.after);
    let (columns, weight, change) = (result.columns(), &left.delta.weight, &right.delta);
    let bare = |rows: Rel| rows.select(right.after.columns());

    let with_affected =
        Delta::new(left.after.columns(), weight, [weighted(&affected, weight, 1)], Signs::Positive);
    let (mut now, mut then) =
        (left.delta.clone().plus(with_affected).consolidated().rel(), affected);
    if *kind == JoinKind::Anti && is_exact {
        // A row that matches an added row has a match now, and one that matches a removed row had
        // one: no need to look.
        now = op(&now, &bare(change.added()));
        if change.removes() {
            then = op(&then, &bare(change.removed()));
        }
    }
    Delta::new(
        columns,
        weight,
        [op(&now, &right.after), weighted(&op(&then, &right.before), weight, -1)],
        Signs::Real,
    )
}
