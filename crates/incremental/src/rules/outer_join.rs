//! The change of an outer join, which is an inner join plus the unmatched rows, padded with NULLs.
//!
//!     Δ(R ⟕ S) = Δ(R ⋈ S) + pad(Δ(R ▷ S))
//!     Δ(R ⟗ S) = Δ(R ⟕ S) + pad(Δ(S ▷ R))
//!
//! ```text
//! Left join               Union
//!   Scan customers   ⇒      the change of Join (customers, orders)
//!   Scan orders             the change of Anti join (customers, orders), padded with NULLs
//! ```

use atoll_ir::{Column, Join, JoinKind};

use super::inner_join;
use super::matching::{self, Affected};
use crate::delta::Delta;
use crate::versions::{Purpose, Versions};

pub(crate) fn delta(
    columns: &[Column],
    join: &Join,
    left: &Versions,
    right: &Versions,
    purpose: Purpose,
) -> Delta {
    let on = &join.conditions;
    if join.kind == JoinKind::Left && right.delta.is_empty() {
        return left
            .delta
            .safe_for(on)
            .map(columns, |change| change.join(JoinKind::Left, &right.after, on.clone()));
    }
    // Both parts read both changes, which are computed once.
    let [left, right] =
        [left, right].map(|side| Versions { delta: side.delta.consolidated(), ..side.clone() });
    let affected = Affected::of(on, &left, &right, purpose);
    // The inner join needs no other rows of the old left side, and so does not look them up again.
    let reached = if purpose.reads_after() { &affected.rows } else { &left.before };
    let sides = [Versions { before: reached.clone(), ..left.clone() }, right.clone()];
    let matched = inner_join::versions(columns, &sides, on, purpose).delta;

    let unmatched = matching::delta_among(affected, &JoinKind::Anti, on, &left, &right);
    let left_join = matched.plus(unmatched.padded(columns));
    if join.kind == JoinKind::Left {
        return left_join;
    }
    left_join.plus(matching::delta(&JoinKind::Anti, on, &right, &left, purpose).padded(columns))
}
