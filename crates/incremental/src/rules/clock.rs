//! The change of a filter on the clock, whose condition is `p` before and `p′` after.
//!
//!     Δσ(R) = σ[p](ΔR) + σ[p′ and not p](R′) − σ[p and not p′](R′)
//!
//! Both times are constants when the plan runs, so the last two terms read just the files between
//! the two bounds. Any other operator that reads the clock may change every row, and is recomputed.
//!
//! The first term tests a new row at the old time, which no recompute does. So the rule is first
//! applied to just the conditions that cannot fail. If the others could fail on a row at the wrong
//! time, their change is `σ[p′](R′) − σ[p](R)`.
//!
//! ```text
//! Filter day >= today - 7         + Filter day >= then - 7 over the change of orders
//!   Scan orders              ⇒    − Filter day >= then - 7, day < today - 7 over orders after
//!                                 + the same with the times swapped, should the clock go back
//! ```

use atoll_ir::{Column, Moment, Op, Scalar};

use super::phantom_pairs::fails_on_pairs;
use crate::delta::{Delta, Signs};
use crate::versions::Versions;

pub(crate) fn filter(conditions: &[Scalar], input: &Versions) -> Delta {
    let (risky, safe): (Vec<_>, Vec<_>) =
        conditions.iter().cloned().partition(|one| with_time_as_input(one).can_fail());
    let filtered = |conditions: &[Scalar], input: &Versions| {
        (
            input.before.filter(conditions.iter().map(earlier)),
            input.after.filter(conditions.to_vec()),
        )
    };
    let (before, after) = filtered(&safe, input);
    let passed = Versions { before, after, delta: between_bounds(&safe, input) };

    let failure_depends_on_time = match risky.as_slice() {
        [only] => fails_on_pairs(&with_time_as_input(only), &[&input.after]),
        several => several.iter().any(Scalar::reads_clock),
    };
    if passed.delta.is_empty() || !failure_depends_on_time {
        return between_bounds(&risky, &passed);
    }
    let (before, after) = filtered(&risky, &passed);
    Delta::replacing(&before, &after, &input.delta.weight)
}

/// With a column for each part that reads just the clock. If such a part fails, so does a
/// recompute.
fn with_time_as_input(scalar: &Scalar) -> Scalar {
    scalar.replace(&mut |part| {
        (part.reads_clock() && part.columns().is_empty())
            .then(|| Column::new("time", part.data_type()).scalar())
    })
}

fn between_bounds(conditions: &[Scalar], input: &Versions) -> Delta {
    if conditions.is_empty() {
        return input.delta.clone();
    }
    if !conditions.iter().any(Scalar::reads_clock) {
        return input.delta.safe_for(conditions).filter(conditions);
    }
    let (now, then) = (conditions.to_vec(), conditions.iter().map(earlier).collect::<Vec<_>>());
    // Stated one condition at a time, for pruning: some condition on the clock holds at one time
    // and not the other.
    let only = |holds: &[Scalar], fails: &[Scalar]| {
        let flips =
            holds.iter().zip(fails).filter(|(a, b)| a != b).map(|(_, condition)| untrue(condition));
        input.after.filter(holds.iter().cloned().chain([Scalar::either(flips)]))
    };
    let aged = Delta::replacing(&only(&then, &now), &only(&now, &then), &input.delta.weight);
    let changed = input.delta.safe_for(conditions).filter(&then);
    let signs = if changed.is_empty() { Signs::Real } else { Signs::Phantom };
    Delta { signs, ..aged.plus(changed) }
}

/// The expression as it was at the last refresh.
pub(crate) fn earlier(scalar: &Scalar) -> Scalar {
    scalar.replace(&mut |part| {
        matches!(part, Scalar::Clock(_)).then_some(Scalar::Clock(Moment::Before))
    })
}

/// False or NULL; for a comparison, in a form that statistics can prune by.
fn untrue(condition: &Scalar) -> Scalar {
    let opposite = match condition.op() {
        Some(Op::Lt) => Op::GtEq,
        Some(Op::LtEq) => Op::Gt,
        Some(Op::Gt) => Op::LtEq,
        Some(Op::GtEq) => Op::Lt,
        _ => return condition.clone().or_else(Scalar::boolean(false)).negated(),
    };
    let [a, b] = [0, 1].map(|at| condition.args()[at].clone());
    // An operand without the clock is not NULL, since the same condition holds at the other time.
    let unknown = [&a, &b]
        .into_iter()
        .filter(|operand| operand.reads_clock())
        .map(|operand| operand.clone().is_null());
    Scalar::either(unknown.chain([a.clone().compare(opposite, b.clone())]).collect::<Vec<_>>())
}
