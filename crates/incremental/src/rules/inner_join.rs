//! The change of inner joins.
//!
//!     Δ(R ⋈ S) = R ⋈ ΔS + ΔR ⋈ S + ΔR ⋈ ΔS
//!              = R ⋈ ΔS + ΔR ⋈ S′
//!
//! Where the new S can be read, the second form covers ΔR ⋈ ΔS too, so n tables need n terms.
//!
//! If one side loses a row while the other gains one, two terms pair those rows and cancel. A condition that could
//! fail on such a pair waits until they have.

use atoll_ir::{Column, Equality, JoinKind, Op, Rel, Scalar, passed};
use itertools::Itertools;

use crate::delta::{Delta, Signs};
use crate::derive::{Purpose, Versions};

pub(crate) fn versions(columns: &[Column], parts: &[Versions], conditions: &[Scalar], purpose: Purpose) -> Versions {
    let reads_after = purpose.reads_after();
    let changed = parts.iter().filter(|part| !part.delta.is_empty()).count();
    let phantoms = changed > 1 && parts.iter().any(|part| part.delta.removes());
    let sides: Vec<_> = parts.iter().map(|part| &part.after).collect();
    let is_late = |condition: &Scalar| phantoms && needs_real_pairs(condition, conditions, &sides, purpose);
    let mut waiting = conditions.iter().filter(|condition| !is_late(condition)).cloned().collect_vec();
    // A late condition repeats its guards, since an engine that runs this as SQL may move it back into the join.
    let guards =
        |guard: &Scalar, later: &Scalar| is_late(later) && guard.columns().iter().all(|c| later.columns().contains(c));
    let late =
        conditions.iter().enumerate().filter(|(at, guard)| conditions[*at..].iter().any(|later| guards(guard, later)));
    let late = late.map(|(_, condition)| condition.clone()).collect_vec();

    // Netting each side first drops the updates that changed nothing that the join keeps.
    let prepared = |part: &Versions| Versions {
        delta: if reads_after { part.delta.consolidated() } else { part.delta.safe_for(conditions).merged() },
        ..part.clone()
    };
    let pair = changed_pair(parts, &waiting).filter(|_| reads_after);
    let order = pair.into_iter().flatten().chain(0..parts.len()).unique().collect_vec();
    let mut joined = prepared(&parts[order[0]]);
    for right in order[1..].iter().map(|&at| prepared(&parts[at])) {
        if pair.is_some() && joined.delta.terms.len() > 1 {
            joined.delta = joined.delta.merged();
        }
        let both = joined.after.join(JoinKind::Inner, &right.after, []);
        let on: Vec<_> = waiting.extract_if(.., |condition| both.covers(condition)).collect();
        let join = |left: &Rel, right: &Rel| left.join(JoinKind::Inner, right, on.clone());

        let mut terms = vec![join(&joined.before, &right.delta.rel())];
        if reads_after {
            terms.extend(joined.delta.terms.iter().map(|term| join(term, &right.after)));
        } else {
            let left = joined.delta.rel();
            terms.extend([join(&left, &right.before), product(&left, &right.delta, &join)]);
        }
        let signs = if phantoms { Signs::Phantom } else { joined.delta.signs.max(right.delta.signs) };
        let delta = Delta::new(both.columns(), &right.delta.weight, terms, signs);
        joined =
            Versions { before: join(&joined.before, &right.before), after: join(&joined.after, &right.after), delta };
    }
    if !late.is_empty() {
        joined.delta = joined.delta.consolidated().filter(&late);
    }
    let [before, after] = [joined.before, joined.after].map(|rel| rel.filter(late.clone()).select(columns));
    Versions { before, after, delta: joined.delta }
}

/// The changed tables, if they are just two that join on a key, as orders and their items do. Their terms are added
/// up first, so that each other table is read once. With more, each term is better off finding its own order.
fn changed_pair(parts: &[Versions], conditions: &[Scalar]) -> Option<[usize; 2]> {
    let pair @ [a, b] = parts.iter().positions(|part| !part.delta.is_empty()).collect_array()?;
    let equates =
        |condition| Equality::between(condition, parts[a].after.columns(), parts[b].after.columns()).is_some();
    conditions.iter().any(equates).then_some(pair)
}

/// The join of two changes, in which weights multiply.
fn product(left: &Rel, right: &Delta, join: &dyn Fn(&Rel, &Rel) -> Rel) -> Rel {
    let (weight, other, change) = (&right.weight, right.weight.fresh_copy(), right.rel());
    let renamed: Vec<_> =
        change.columns().iter().map(|c| if c == weight { other.clone() } else { c.clone() }).collect();
    let joined = join(left, &change.rename(&renamed));
    let kept: Vec<_> = joined.columns().iter().filter(|c| *c != weight && **c != other).cloned().collect();
    let product = Scalar::call(Op::Multiply, vec![weight.scalar(), other.scalar()], weight.data_type().clone());
    joined.project(passed(&kept).chain([(weight.clone(), product)]))
}

/// Whether one of a join's conditions could fail on a pair of rows that never were in their tables together.
pub(crate) fn needs_real_pairs(condition: &Scalar, all: &[Scalar], sides: &[&Rel], purpose: Purpose) -> bool {
    let is_key_of = |side: &&Rel| {
        let others = condition.columns().into_iter().filter(|column| !side.columns().contains(column)).collect_vec();
        Equality::between(condition, side.columns(), &others).is_some()
    };
    // A key is computed on every row, but any other condition may count on seeing just the rows that found a match.
    // Few do, and `b.n < a.n + 7` should not have a refresh net all the pairs of each key, so that is left to a retry.
    let is_guarded = purpose != Purpose::Refresh && all.len() > 1 && !sides.iter().any(is_key_of);
    fails_on_pairs(condition, sides) || (is_guarded && condition.can_fail())
}

/// Whether a condition could fail on a pair of rows each of which is harmless alone.
pub(crate) fn fails_on_pairs(condition: &Scalar, sides: &[&Rel]) -> bool {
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
