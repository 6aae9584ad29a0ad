//! The change of inner joins.
//!
//!     Δ(R ⋈ S) = R ⋈ ΔS + ΔR ⋈ S + ΔR ⋈ ΔS
//!              = R ⋈ ΔS + ΔR ⋈ S′
//!
//! Where the new S can be read, the second form covers ΔR ⋈ ΔS too, so n tables need n terms.
//! [`join_two`] is that formula, and [`versions`] folds it over a tree of joins.
//!
//! ```text
//! Join                 Union
//!   Scan orders   ⇒      Join (orders before, change of items)
//!   Scan items           Join (change of orders, items after)
//! ```

use atoll_ir::{Column, Equality, JoinKind, Op, Rel, Scalar, passed};
use itertools::Itertools;

use super::phantom_pairs::Schedule;
use crate::delta::{Delta, Signs};
use crate::versions::{Purpose, Versions};

/// The formula, for R = `left` and S = `right`.
fn join_two(left: &Versions, right: &Versions, on: &[Scalar], purpose: Purpose) -> Versions {
    let join = |left: &Rel, right: &Rel| left.join(JoinKind::Inner, right, on.to_vec());
    let mut terms = vec![join(&left.before, &right.delta.rel())];
    if purpose.reads_after() {
        terms.extend(left.delta.terms.iter().map(|term| join(term, &right.after)));
    } else {
        let left_change = left.delta.rel();
        terms.push(join(&left_change, &right.before));
        terms.push(product(&left_change, &right.delta, &join));
    }
    let signs = left.delta.signs.max(right.delta.signs);
    let columns = [left.after.columns(), right.after.columns()].concat();
    Versions {
        before: join(&left.before, &right.before),
        after: join(&left.after, &right.after),
        delta: Delta::new(&columns, &right.delta.weight, terms, signs),
    }
}

/// The join of all `parts`, adding one at a time, and testing each condition as soon as it can be.
pub(crate) fn versions(
    columns: &[Column],
    parts: &[Versions],
    conditions: &[Scalar],
    purpose: Purpose,
) -> Versions {
    let has_phantoms = has_phantom_pairs(parts);
    let Schedule { in_join: mut waiting, after_consolidating } = if has_phantoms {
        let sides = parts.iter().map(|part| &part.after).collect_vec();
        Schedule::sparing_phantoms(conditions, &sides, purpose)
    } else {
        Schedule::all_in_join(conditions)
    };
    let pair = changed_pair(parts, &waiting).filter(|_| purpose.reads_after());
    let order = pair.into_iter().flatten().chain(0..parts.len()).unique();
    let mut sides = order.map(|at| prepared(&parts[at], conditions, purpose)).collect_vec();

    let mut joined = sides.remove(0);
    for right in sides {
        if pair.is_some() && joined.delta.terms.len() > 1 {
            joined.delta = joined.delta.merged();
        }
        let both = joined.after.join(JoinKind::Inner, &right.after, []);
        let on = waiting.extract_if(.., |condition| both.covers(condition)).collect_vec();
        joined = join_two(&joined, &right, &on, purpose);
        if has_phantoms && !joined.delta.is_empty() {
            joined.delta.signs = Signs::Phantom;
        }
    }
    if !after_consolidating.is_empty() {
        joined.delta = joined.delta.consolidated().filter(&after_consolidating);
    }
    let finished = |rel: Rel| rel.filter(after_consolidating.clone()).select(columns);
    Versions { before: finished(joined.before), after: finished(joined.after), delta: joined.delta }
}

/// Whether one side may lose a row while another gains one. See `phantom_pairs.rs`.
fn has_phantom_pairs(parts: &[Versions]) -> bool {
    let changed = parts.iter().filter(|part| !part.delta.is_empty()).count();
    changed > 1 && parts.iter().any(|part| part.delta.removes())
}

/// Consolidating a side first drops the updates that changed nothing that the join keeps.
fn prepared(part: &Versions, conditions: &[Scalar], purpose: Purpose) -> Versions {
    let delta = if purpose.reads_after() {
        part.delta.consolidated()
    } else {
        part.delta.safe_for(conditions).merged()
    };
    Versions { delta, ..part.clone() }
}

/// The changed tables, if they are just two that join on a key, as orders and their items do. Their
/// terms are added up first, so that each other table is read once. With more, each term is better
/// off finding its own order.
fn changed_pair(parts: &[Versions], conditions: &[Scalar]) -> Option<[usize; 2]> {
    let pair @ [a, b] = parts.iter().positions(|part| !part.delta.is_empty()).collect_array()?;
    let equates = |condition| {
        Equality::between(condition, parts[a].after.columns(), parts[b].after.columns()).is_some()
    };
    conditions.iter().any(equates).then_some(pair)
}

/// The join of two changes, in which weights multiply.
fn product(left: &Rel, right: &Delta, join: &dyn Fn(&Rel, &Rel) -> Rel) -> Rel {
    let (weight, other, change) = (&right.weight, right.weight.fresh_copy(), right.rel());
    let renamed: Vec<_> = change
        .columns()
        .iter()
        .map(|c| if c == weight { other.clone() } else { c.clone() })
        .collect();
    let joined = join(left, &change.rename(&renamed));
    let kept: Vec<_> =
        joined.columns().iter().filter(|c| *c != weight && **c != other).cloned().collect();
    let product = Scalar::call(
        Op::Multiply,
        vec![weight.scalar(), other.scalar()],
        weight.data_type().clone(),
    );
    joined.project(passed(&kept).chain([(weight.clone(), product)]))
}
