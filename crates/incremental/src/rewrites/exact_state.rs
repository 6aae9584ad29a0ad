//! Gives an aggregate state from which a removed row can be taken out again.
//!
//! ```text
//! Aggregate by k:                  Project _exact_value(s), _covar_samp(n, s, s, q), most[0].value
//!   sum(x), var_samp(x),     ⇒       Aggregate by k: s = exactsum(x), q = exactsum(x, x),
//!   max(y)                                           n = count(x), most = greatest(y)
//! ```
//!
//! Floats are summed without rounding. That always pays. Runners-up for `MIN` and `MAX` pay in
//! large groups: a small one is read again in no time, and would be stored whole.

use arrow::datatypes::DataType::{Binary, Float64, Int64};
use atoll_ir::AggregateFunction::{self, *};
use atoll_ir::{Aggregate, AggregateCall, Column, Node, Op, Rel, Scalar, passed};
use atoll_scalar::{apply, holds_float, holds_map};

use super::{Chooser, Runs};
use crate::aggregates::{best_entry, only_if, runners_up_type};

pub(super) fn rewrite(rel: &Rel, chooser: &mut Chooser) -> Option<Rel> {
    let Node::Aggregate(Aggregate { input, keys, calls }) = rel.node() else { return None };
    let can_merge = |function| {
        matches!(function, Count | Sum | Min | Max | VarSamp | VarPop | CovarSamp | CovarPop)
    };
    if !calls.iter().all(|(_, call)| can_merge(call.function)) {
        return None;
    }
    let is_exact = calls.iter().any(needs_exact_sums)
        && chooser.takes("exact-sums", rel, Runs::OnlyInAtoll, |_| true);
    let keeps_runners_up = calls.iter().any(can_have_runners_up)
        && chooser.takes("runners-up", rel, Runs::OnlyInAtoll, |facts| {
            facts.has_large_groups(input, keys)
        });
    if !is_exact && !keeps_runners_up {
        return None;
    }

    let mut state = State::default();
    let mut results = Vec::new();
    for pair @ (column, call) in calls {
        let result = if is_exact && needs_exact_sums(pair) {
            state.exact_result(column, call)?
        } else if keeps_runners_up && can_have_runners_up(pair) {
            let function = if call.function == Min { Least } else { Greatest };
            let name = format!("runners_up_{}", column.name());
            let stored = Column::new(name, runners_up_type(column.data_type()));
            let entry = best_entry(state.store(stored, weighted(function, &call.args)))?;
            Scalar::call(Op::Field(0), vec![entry], column.data_type().clone())
        } else {
            state.store(column.fresh_copy(), call.clone())
        };
        results.push((column.clone(), result));
    }
    let stored = input.extend(state.arguments).aggregate(keys, state.calls);
    Some(stored.project(passed(keys).chain(results)))
}

fn needs_exact_sums((column, call): &(Column, AggregateCall)) -> bool {
    column.data_type() == &Float64 && !matches!(call.function, Min | Max)
}

/// Not where two values can be equal and yet differ, as -0.0 and 0.0 do within a struct.
fn can_have_runners_up((column, call): &(Column, AggregateCall)) -> bool {
    let data_type = column.data_type();
    let is_ambiguous = data_type.is_nested() && (holds_float(data_type) || holds_map(data_type));
    matches!(call.function, Min | Max) && !is_ambiguous && !data_type.is_null()
}

/// The call in which each row counts once.
fn weighted(function: AggregateFunction, args: &[Scalar]) -> AggregateCall {
    function.of([Scalar::bigint(1)].into_iter().chain(args.iter().cloned()))
}

/// What the new aggregate computes.
#[derive(Default)]
struct State {
    arguments: Vec<(Column, Scalar)>,
    calls: Vec<(Column, AggregateCall)>,
}

impl State {
    /// The value of a call, which is stored in `column` unless it is stored already.
    fn store(&mut self, column: Column, call: AggregateCall) -> Scalar {
        if let Some((known, _)) = self.calls.iter().find(|(_, known)| *known == call) {
            return known.scalar();
        }
        self.calls.push((column.clone(), call));
        column.scalar()
    }

    fn exact_result(&mut self, column: &Column, call: &AggregateCall) -> Option<Scalar> {
        let (x, y) = match call.args.as_slice() {
            [x, y] => (self.where_present(x, y), self.where_present(y, x)),
            args => (args.first()?.clone(), args.first()?.clone()),
        };
        let rows = self
            .store(Column::new(format!("count_{}", column.name()), Int64), Count.of([x.clone()]));
        let mut sum = |factors: &[Scalar]| {
            self.store(
                Column::new(format!("exact_{}", column.name()), Binary),
                weighted(ExactSum, factors),
            )
        };
        let of_x = sum(std::slice::from_ref(&x));
        if call.function == Sum {
            let value = apply("_exact_value", vec![of_x]).ok()?;
            return Some(only_if(rows.compare(Op::Gt, Scalar::bigint(0)), value));
        }
        let args = vec![rows, of_x, sum(std::slice::from_ref(&y)), sum(&[x, y])];
        let is_sample = matches!(call.function, VarSamp | CovarSamp);
        apply(if is_sample { "_covar_samp" } else { "_covar_pop" }, args).ok()
    }

    /// A column that has `value` on the rows where `other` is not NULL.
    fn where_present(&mut self, value: &Scalar, other: &Scalar) -> Scalar {
        let column = Column::new("paired", Float64);
        self.arguments.push((column.clone(), only_if(other.clone().is_not_null(), value.clone())));
        column.scalar()
    }
}
