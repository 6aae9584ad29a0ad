//! The change of a linear recursion, whose rows are stored with the round that made them, their *level*.
//!
//!     R₀ = seed(T)            ΔR₀ = Δseed
//!     Rₖ₊₁ = step(Rₖ, T)      ΔRₖ₊₁ = step(Rₖ, T′) − step(Rₖ, T) + step(ΔRₖ, T′)
//!
//! The first two terms are the ordinary change of the step over the stored rows, and are found for
//! all levels at once. The last is itself a recursion, which takes the levels in order: a round moves
//! the lowest on by a step, and keeps the others waiting. So a row that is added and removed cancels
//! before it is followed, and a cycle that no longer hangs from the seed takes its rows with it.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use atoll_ir::{
    AggregateFunction, Column, Frame, JoinKind, Moment, Node, Op, Recursive, Rel, Scalar, Scan,
    Source, View, WindowFunction, passed,
};

use crate::delta::{Delta, Signs};

/// The recursion with a last column for the level. None unless its step treats each row of the last
/// round on its own.
pub(crate) fn with_levels(Recursive { name, seed, step }: &Recursive) -> Option<Rel> {
    let level = Column::new("level", DataType::Int32);
    let seed = seed.extend([(level.clone(), Scalar::int(0))]);
    let previous = level.fresh_copy();
    let round = last_round(&[step.columns(), std::slice::from_ref(&previous)].concat());
    let next = Scalar::call(Op::Add, vec![previous.scalar(), Scalar::int(1)], DataType::Int32);
    let step =
        carrying(step, &round, &[previous])?.project(passed(step.columns()).chain([(level, next)]));
    Some(Node::Recursive(Recursive { name: name.clone(), seed, step }).into())
}

/// The step over these rows, which are as a round's, in place of the last round.
pub(crate) fn step_over(recursive: &Recursive, rows: &Rel) -> Option<Rel> {
    carrying(&recursive.step, rows, &[])
}

/// `start` is the change of the seed, plus that of the step over the stored rows.
pub(crate) fn delta(recursive: &Recursive, start: &Delta) -> Option<Delta> {
    let (columns, weight) = (recursive.seed.columns(), &start.weight);
    let (level, is_due) = (columns.last()?, Column::new("is_due", DataType::Boolean));
    let weighted = [columns, std::slice::from_ref(weight)].concat();
    let as_round = |rows: &Rel| {
        let lowest = level.fresh_copy();
        let call = WindowFunction::Aggregate(AggregateFunction::Min)
            .of([level.scalar()], Some(Frame::WHOLE_PARTITION));
        let rows = rows.select(&weighted).consolidate(weight).window(
            &[],
            &[],
            vec![(lowest.clone(), call)],
        );
        rows.project(
            passed(&weighted)
                .chain([(is_due.clone(), level.scalar().compare(Op::Eq, lowest.scalar()))]),
        )
    };
    let seed = as_round(&start.rel());
    let round = last_round(seed.columns());
    let due = round.filter([is_due.scalar()]).select(&weighted);
    let moved = carrying(&recursive.step, &due, std::slice::from_ref(weight))?;
    let step = as_round(&Rel::union(&weighted, [moved, round.filter([is_due.scalar().negated()])]));
    let rounds = Rel::from(Node::Recursive(Recursive { name: recursive.name.clone(), seed, step }));
    Some(Delta::new(columns, weight, [rounds.filter([is_due.scalar()])], Signs::Consolidated))
}

fn last_round(columns: &[Column]) -> Rel {
    let columns = columns.iter().map(|column| (column.clone(), column.name().into())).collect();
    Node::Scan(Scan { source: Source::LastRound, view: View::At(Moment::After), columns }).into()
}

/// The step over `rows`, whose last columns, the `carried`, it passes on.
fn carrying(step: &Rel, rows: &Rel, carried: &[Column]) -> Option<Rel> {
    // Only the nodes that read the last round are in here.
    let mut done: HashMap<Rel, Rel> = HashMap::new();
    for rel in step.nodes() {
        let read: Vec<bool> =
            rel.inputs().into_iter().map(|input| done.contains_key(input)).collect();
        let inputs: Vec<Rel> = rel
            .inputs()
            .into_iter()
            .map(|input| done.get(input).unwrap_or(input).clone())
            .collect();
        let carrying = match (rel.node(), &read[..]) {
            (Node::Scan(scan), _) if scan.source == Source::LastRound => {
                rows.rename(&[rel.columns(), carried].concat())
            }
            _ if !read.contains(&true) => continue,
            (Node::Project { items, .. }, _) => {
                inputs[0].project(items.iter().cloned().chain(passed(carried)))
            }
            (Node::Filter { .. } | Node::Unnest(_), _) => rel.with_inputs(&inputs),
            (Node::Union { .. }, _) if !read.contains(&false) => {
                Rel::union(&[rel.columns(), carried].concat(), inputs)
            }
            (Node::Join(join), [true, false]) if join.kind != JoinKind::Full => {
                rel.with_inputs(&inputs)
            }
            (Node::Join(join), [false, true]) if join.kind == JoinKind::Inner => {
                rel.with_inputs(&inputs)
            }
            _ => return None,
        };
        done.insert(rel, carrying);
    }
    done.remove(step)
}
