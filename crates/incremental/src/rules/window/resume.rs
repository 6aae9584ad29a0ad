//! Computes a window for some rows of a partition, beside stored rows that stand for the rest.
//!
//! A bounded frame just finds its rows among them. A running call takes up their stored results:
//!
//! | Call | Goes on by |
//! |---|---|
//! | `row_number`, `rank`, `dense_rank` | adding what the first stored row has, less 1 |
//! | `sum`, `count` | summing from the last stored row's result |
//! | `min`, `max`, `first_value`, … | taking each stored row's result as its argument |

use arrow::datatypes::DataType::{Boolean, Int32};
use atoll_ir::AggregateFunction::{Count, Min, Sum};
use atoll_ir::WindowFunction::{Aggregate, DenseRank, Rank, RowNumber};
use atoll_ir::{Column, Frame, Op, Rel, Scalar, SortKey, Window, WindowCall, passed, total_order};
use itertools::Itertools;

use super::reach::is_running;
use crate::aggregates::only_if;

/// `rows` have the window's input columns, and `context` its results too.
pub(super) fn window_over(window: &Window, rows: &Rel, context: &Rel) -> Rel {
    let own = window.input.columns();
    let is_new = Column::new("is_new", Boolean);
    let mut context = context.clone();
    // The further columns of both kinds of rows. They come last, so that they break no tie
    // otherwise.
    let mut of_new = vec![(is_new.clone(), Scalar::boolean(true))];
    let mut of_context = vec![(is_new.clone(), Scalar::boolean(false))];
    let (mut calls, mut results) = (Vec::new(), Vec::new());

    for (column, call) in &window.calls {
        let (local, carried) = (column.fresh_copy(), column.fresh_copy());
        let mut carry = |if_new: Scalar, if_stored: Scalar| {
            of_new.push((carried.clone(), if_new));
            of_context.push((carried.clone(), if_stored));
        };
        let mut result = local.scalar();
        let resumed = match call.function {
            _ if !is_running(call) => call.clone(),
            RowNumber | Rank | DenseRank => {
                carry(Scalar::null(&Int32), column.scalar());
                let first = column.fresh_copy();
                calls.push((
                    first.clone(),
                    Aggregate(Min).of([carried.scalar()], Some(Frame::WHOLE_PARTITION)),
                ));
                let before =
                    Scalar::call(Op::Subtract, vec![first.scalar(), Scalar::int(1)], Int32);
                result = Scalar::call(Op::Add, vec![result, before.or_else(Scalar::int(0))], Int32);
                call.clone()
            }
            Aggregate(Sum | Count) => {
                let term = term_of(call).cast(column.data_type());
                let is_last;
                (context, is_last) = mark_last(window, &context, column, &term);
                carry(term, only_if(is_last, column.scalar()));
                Aggregate(Sum).of([carried.scalar()], call.frame.clone())
            }
            _ => {
                carry(call.args[0].clone(), column.scalar());
                WindowCall { args: vec![carried.scalar()], ..call.clone() }
            }
        };
        calls.push((local, resumed));
        results.push((column.clone(), result));
    }
    let new = rows.extend(of_new);
    let all =
        Rel::union(new.columns(), [new.clone(), context.project(passed(own).chain(of_context))]);
    let computed = all.window(&window.partition, &window.order, calls);
    computed.filter([is_new.scalar()]).project(passed(own).chain(results))
}

/// What a row adds to a sum or a count.
fn term_of(call: &WindowCall) -> Scalar {
    match (call.function, call.args.first().cloned()) {
        (Aggregate(Sum), Some(value)) => value,
        (_, Some(value)) => value.is_null().choose(Scalar::bigint(0), Scalar::bigint(1)),
        (_, None) => Scalar::bigint(1),
    }
}

/// The context with more columns, and the test for the last row of each partition.
///
/// Equal rows differ only in their `total`, which rises from one to the next if their `term` is
/// positive.
fn mark_last(window: &Window, context: &Rel, total: &Column, term: &Scalar) -> (Rel, Scalar) {
    let data_type = total.data_type();
    let falls = term.clone().compare(Op::Lt, Scalar::bigint(0).cast(data_type));
    let negated = Scalar::call(Op::Negate, vec![total.scalar()], data_type.clone());
    let rising = total.fresh_copy();
    let order = total_order(&window.order, &window.partition, window.input.columns());
    let backwards = order
        .iter()
        .chain([&SortKey::ascending(rising.clone())])
        .map(SortKey::reversed)
        .collect_vec();

    let from_end = Column::new("from_end", Int32);
    let numbered = context.extend([(rising, falls.choose(negated, total.scalar()))]).window(
        &window.partition,
        &backwards,
        vec![(from_end.clone(), RowNumber.of([], None))],
    );
    (numbered, from_end.scalar().compare(Op::Eq, Scalar::int(1)))
}
