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

use super::{inner_join, matching};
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
    let unmatched =
        |side, other| matching::delta(&JoinKind::Anti, on, side, other, purpose).padded(columns);
    let matched = inner_join::versions(columns, &[left.clone(), right.clone()], on, purpose).delta;
    let left_join = matched.plus(unmatched(&left, &right));
    if join.kind == JoinKind::Full { left_join.plus(unmatched(&right, &left)) } else { left_join }
}
