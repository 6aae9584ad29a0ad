//! The aggregate functions whose stored value can follow a change, without its group's other rows.
//!
//! Each describes itself as a [`Mergeable`], and [`mergeable`] lists them. A function that is not
//! listed is still maintained: the groups that change are recomputed.

mod count;
mod exact_sum;
mod extreme;
mod runners_up;
mod sum;

use atoll_ir::{AggregateCall, AggregateFunction, Column, Op, Scalar};

pub(crate) use self::runners_up::{best_entry, runners_up_type};
use crate::advice::Advice;
use crate::delta::Delta;

/// How one call of an aggregate function is kept up to date.
///
/// The call's state lies in its own column of the stage's table, and in those of the calls that it
/// asks for with [`Self::extra_state`].
pub(crate) trait Mergeable {
    /// Other aggregates that must be stored beside it.
    fn extra_state(&self) -> Vec<(Column, AggregateCall)> {
        Vec::new()
    }

    /// How the change's rows are folded into the call's column.
    fn merge(&self, change: &Delta) -> Partial;

    /// What it cannot take back when rows are removed. `None` if [`Self::merge`] is always exact.
    fn retraction(&self, _change: &Delta) -> Option<Retraction> {
        None
    }

    /// The call's value, from the merged columns. `state` is every call that the stage stores.
    fn result(&self, state: &[(Column, AggregateCall)]) -> Scalar;

    /// Whether a row that is both added and removed leaves no trace, so that the change need not be
    /// consolidated first.
    fn cancels_exactly(&self) -> bool;

    /// What makes it costly to maintain, if anything does.
    fn advice(&self) -> Option<Advice> {
        None
    }
}

/// `function` over `args` for a group's changed rows, then `function` again with what is stored in
/// `column`, if anything is.
pub(crate) struct Partial {
    pub(crate) column: Column,
    pub(crate) function: AggregateFunction,
    pub(crate) args: Vec<Scalar>,
}

/// How to find the groups in which a removal has spoiled the merged value.
pub(crate) struct Retraction {
    /// What the test needs to know about the change. None of it is stored.
    pub(crate) partials: Vec<Partial>,
    /// True for a group that must be recomputed from its rows, and never NULL.
    pub(crate) must_recompute: Scalar,
}

/// The call that yields `column`, if its function can be merged.
pub(crate) fn mergeable(column: &Column, call: &AggregateCall) -> Option<Box<dyn Mergeable>> {
    use AggregateFunction::{Count, ExactSum, Greatest, Least, Max, Min, Sum};
    let (column, argument) = (column.clone(), call.args.first().cloned());
    Some(match call.function {
        Count => Box::new(count::Count { column, argument }),
        Sum => Box::new(sum::Sum { column, argument: argument? }),
        function @ (Min | Max) => {
            Box::new(extreme::Extreme { function, column, argument: argument? })
        }
        ExactSum => Box::new(exact_sum::ExactSum { column, factors: call.args.get(1..)?.to_vec() }),
        function @ (Least | Greatest) => Box::new(runners_up::RunnersUp {
            function,
            column,
            argument: call.args.get(1)?.clone(),
        }),
        _ => return None,
    })
}

/// True if the stored `count(args)` is above zero. `None` if there is no such count.
pub(crate) fn has_counted(state: &[(Column, AggregateCall)], args: &[Scalar]) -> Option<Scalar> {
    let count = AggregateFunction::Count.of(args.to_vec());
    let (column, _) = state.iter().find(|(_, call)| *call == count)?;
    Some(column.scalar().compare(Op::Gt, Scalar::bigint(0)))
}

/// A column for something that is known of `column` only during the merge, such as `lost_total`.
fn scratch_column(prefix: &str, column: &Column) -> Column {
    Column::new(format!("{prefix}_{}", column.name()), column.data_type().clone())
}

/// `value` where `test` holds, and NULL elsewhere.
pub(crate) fn only_if(test: Scalar, value: Scalar) -> Scalar {
    let null = Scalar::null(&value.data_type());
    test.choose(value, null)
}
