//! What follows from a condition.

use atoll_scalar::{Op, Scalar};
use datafusion_common::ScalarValue;

use crate::{Column, Rel};

/// Splits `(a AND b) OR (a AND c)` into `a` and `b OR c`, since `a` may be a join's only equality.
pub(super) fn factor(condition: &Scalar) -> Vec<Scalar> {
    let branches: Vec<Vec<Scalar>> = condition.disjuncts().iter().map(Scalar::conjuncts).collect();
    let [first, others @ ..] = branches.as_slice() else { return vec![condition.clone()] };
    // A part that can fail may be guarded by those before it, so it moves only if they all do.
    let mut common = Vec::new();
    for part in first {
        let leads = |branch: &Vec<Scalar>| {
            branch.iter().take_while(|other| *other != part).all(|o| common.contains(o))
        };
        if others.iter().all(|branch| branch.contains(part))
            && (!part.can_fail() || branches.iter().all(leads))
        {
            common.push(part.clone());
        }
    }
    if others.is_empty() || common.is_empty() || condition.volatile().is_some() {
        return vec![condition.clone()];
    }
    let rest = |branch: &Vec<Scalar>| {
        Scalar::all(branch.iter().filter(|part| !common.contains(part)).cloned())
    };
    let rest = Scalar::either(branches.iter().map(rest)).fold();
    common.into_iter().chain(rest.conjuncts()).collect()
}

/// What an OR over several tables demands of one: `(a.x = 1 AND b.y = 2) OR a.x = 3` needs
/// `a.x = 1 OR a.x = 3`.
pub(super) fn implied_for(condition: &Scalar, input: &Rel) -> Option<Scalar> {
    if condition.op() != Some(Op::Or) || input.covers(condition) || condition.reads_clock() {
        return None;
    }
    let local = |branch: Scalar| {
        let parts: Vec<_> =
            branch.conjuncts().into_iter().filter(|p| input.covers(p) && !p.can_fail()).collect();
        (!parts.is_empty()).then(|| Scalar::all(parts))
    };
    condition.disjuncts().into_iter().map(local).collect::<Option<Vec<_>>>().map(Scalar::either)
}

/// Whether the condition cannot be true on a row in which all these columns are NULL.
pub(super) fn rejects_nulls(condition: &Scalar, columns: &[Column]) -> bool {
    match condition.op() {
        Some(Op::And) => condition.args().iter().any(|arg| rejects_nulls(arg, columns)),
        Some(Op::Or) => condition.args().iter().all(|arg| rejects_nulls(arg, columns)),
        Some(Op::IsNotNull) => is_null_with(&condition.args()[0], columns),
        _ => is_null_with(condition, columns),
    }
}

fn is_null_with(scalar: &Scalar, columns: &[Column]) -> bool {
    use Op::*;
    match scalar.op() {
        None => scalar.as_column().is_some_and(|column| columns.contains(column)),
        Some(In) => is_null_with(&scalar.args()[0], columns),
        Some(
            Eq | NotEq | Lt | LtEq | Gt | GtEq | Not | Cast | TryCast | Add | Subtract | Multiply
            | Divide | Negate,
        ) => scalar.args().iter().any(|arg| is_null_with(arg, columns)),
        Some(_) => false,
    }
}

/// The bound that a condition puts on a row number, and whether it says no more than that.
pub fn highest_rank(condition: &Scalar, rank: &Column) -> Option<(u64, bool)> {
    let (op, value) = match (condition.op()?, condition.args()) {
        (op, [Scalar::Column(column), Scalar::Literal(value)]) if column == rank => (op, value),
        (Op::GtEq, [Scalar::Literal(value), Scalar::Column(column)]) if column == rank => {
            (Op::LtEq, value)
        }
        (Op::Eq, [Scalar::Literal(value), Scalar::Column(column)]) if column == rank => {
            (Op::Eq, value)
        }
        _ => return None,
    };
    let ScalarValue::Int32(Some(value)) = value else { return None };
    let value = u64::try_from(*value).ok()?;
    match op {
        Op::Eq => Some((value, value == 1)),
        Op::LtEq => Some((value, true)),
        Op::Lt => Some((value.saturating_sub(1), true)),
        _ => None,
    }
}
