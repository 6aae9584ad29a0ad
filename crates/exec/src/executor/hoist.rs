//! Computes below an unnest what needs only the row that is being repeated.
//!
//! In `size(items) + item`, each element would otherwise get its own copy of the whole array. This
//! is not a part of normalising, which decides fingerprints.

use atoll_ir::{Column, Node, Op, Rel, Scalar, passed};

type Items = [(Column, Scalar)];

pub(super) fn hoisted(plan: &Rel) -> Rel {
    if !plan.nodes().iter().any(|rel| matches!(rel.node(), Node::Unnest(_))) {
        return plan.clone();
    }
    plan.transform(&mut |rel| out_of(&rel).unwrap_or(rel))
}

fn out_of(rel: &Rel) -> Option<Rel> {
    let input = match rel.node() {
        Node::Project { input, .. } | Node::Filter { input, .. } => input,
        Node::Aggregate(aggregate) => &aggregate.input,
        _ => return None,
    };
    let repeated = repeated_in(input)?;
    let is_worth_it = |part: &Scalar| {
        !part.data_type().is_nested()
            && part.columns().iter().any(|column| column.data_type().is_nested())
            && repeated.covers(part)
            && !(part.can_fail() || part.volatile().is_some())
            && !part.any(&mut |within| matches!(within.op(), Some(Op::Parameter(_))))
    };
    let mut items = Vec::new();
    let rewritten = rel.map_scalars(&mut |scalar| {
        scalar.replace(&mut |part| {
            let column = is_worth_it(part).then(|| Column::new("hoisted", part.data_type()))?;
            items.push((column.clone(), part.clone()));
            Some(column.scalar())
        })
    });
    (!items.is_empty()).then(|| rewritten.with_inputs(&[with(input, &items)]).select(rel.columns()))
}

/// The input of the unnest whose rows these are, filtered or projected.
fn repeated_in(rel: &Rel) -> Option<&Rel> {
    match rel.node() {
        Node::Unnest(unnest) => Some(&unnest.input),
        Node::Project { input, .. } | Node::Filter { input, .. } => repeated_in(input),
        _ => None,
    }
}

/// With these columns too, computed below that unnest.
fn with(rel: &Rel, more: &Items) -> Rel {
    match rel.node() {
        Node::Unnest(unnest) => rel.with_inputs(&[unnest.input.extend(more.to_vec())]),
        Node::Project { input, items } => {
            let columns: Vec<_> = more.iter().map(|(column, _)| column.clone()).collect();
            with(input, more).project(items.iter().cloned().chain(passed(&columns)))
        }
        _ => rel.with_inputs(&[with(rel.inputs()[0], more)]),
    }
}
