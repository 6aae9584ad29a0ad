//! Keeps state only for the keys that a selective side of a join can match.
//!
//! ```text
//! Join on p.id = a.part                   Join on p.id = a.part
//!   Filter brand = 'B' (Scan p)     ⇒       Filter brand = 'B' (Scan p)
//!   Aggregate a by part                     Aggregate a by part
//!     Scan items                              Semi join (Scan items, Filter brand = 'B' (Scan p))
//! ```
//!
//! Every change of such an aggregate is then looked up in the other tables of the join. If one of
//! those is large and has that key scattered, its few rows that can match are stored as well.

use arrow::datatypes::DataType::Int64;
use atoll_ir::AggregateFunction::Count;
use atoll_ir::{Column, Equality, Join, JoinKind, Node, Op, Rel, Scalar, Scan, Source, inline};
use recursive::recursive;

use super::{Chooser, Runs};
use crate::Facts;

/// A filter that keeps more of its table than this saves too little to pay for another lookup.
const LARGEST_SHARE: f64 = 0.05;

/// The values that a filter over a scan leaves in one of its columns.
#[derive(Clone)]
struct Domain {
    filter: Rel,
    column: Column,
}

pub(super) fn rewrite(rel: &Rel, chooser: &mut Chooser) -> Option<Rel> {
    let Node::Join(join @ Join { kind, left, right, .. }) = rel.node() else { return None };
    if *kind == JoinKind::Full || rel.is_volatile() {
        return None;
    }
    for (on_left, on_right) in equated_columns(join) {
        if let Some([left, right]) = narrow(left, &on_left, right, &on_right, chooser) {
            return Some(rel.with_inputs(&[left, right]));
        }
        if *kind == JoinKind::Inner
            && let Some([right, left]) = narrow(right, &on_right, left, &on_left, chooser)
        {
            return Some(rel.with_inputs(&[left, right]));
        }
    }
    None
}

/// Both sides, once the groups of `grouped` are narrowed to the keys that `selective` can have.
fn narrow(
    selective: &Rel,
    own_key: &Column,
    grouped: &Rel,
    key: &Column,
    chooser: &mut Chooser,
) -> Option<[Rel; 2]> {
    let domain = domain_of(selective, own_key)?;
    let is_selective = |facts: &Facts| facts.share(&domain.filter) <= LARGEST_SHARE;
    let narrowed = below_aggregate(grouped, key, &mut |input, key| {
        let matching = domain.rows_of(input, key);
        let pays = |facts: &Facts| facts.is_large(input) && is_selective(facts);
        chooser.takes("matching-groups", &matching, Runs::Anywhere, pays).then_some(matching)
    })?;

    let selective = with_rows_stored(selective, &domain, chooser).unwrap_or(selective.clone());
    Some([selective, narrowed])
}

/// `rel`, in which the table that is joined with the domain gives way to its stored matching rows.
#[recursive]
fn with_rows_stored(rel: &Rel, domain: &Domain, chooser: &mut Chooser) -> Option<Rel> {
    let join = match rel.node() {
        _ if rel.is_volatile() => return None,
        Node::Project { input, .. } | Node::Filter { input, .. } => {
            return Some(rel.with_inputs(&[with_rows_stored(input, domain, chooser)?]));
        }
        Node::Join(join) if join.kind == JoinKind::Inner => join,
        _ => return None,
    };
    let mut stored = |side: &Rel, key: &Column| {
        let matching = stored_apart(&domain.rows_of(side, key)).filter(|_| is_table(side))?;
        let pays = |facts: &Facts| facts.is_large(side) && facts.is_scattered(side, key);
        chooser.takes("matching-rows", &matching, Runs::Anywhere, pays).then_some(matching)
    };
    let sides = equated_columns(join).into_iter().find_map(|(a, b)| {
        if a == domain.column {
            Some([join.left.clone(), stored(&join.right, &b)?])
        } else if b == domain.column {
            Some([stored(&join.left, &a)?, join.right.clone()])
        } else {
            None
        }
    });
    Some(rel.with_inputs(&sides?))
}

impl Domain {
    fn rows_of(&self, rel: &Rel, key: &Column) -> Rel {
        let values = self.filter.select(std::slice::from_ref(&self.column)).fresh_copy();
        rel.join(
            JoinKind::Semi,
            &values,
            [key.scalar().compare(Op::Eq, values.columns()[0].scalar())],
        )
    }
}

/// The pairs of a left and a right column that a join's rows have equal, and not NULL.
fn equated_columns(join: &Join) -> Vec<(Column, Column)> {
    let pair = |condition: &Scalar| {
        let equality = Equality::between(condition, join.left.columns(), join.right.columns())
            .filter(|equality| !equality.null_safe)?;
        Some((equality.left.as_column()?.clone(), equality.right.as_column()?.clone()))
    };
    join.conditions.iter().filter_map(pair).collect()
}

/// A filtered table that has every value of this column.
#[recursive]
fn domain_of(rel: &Rel, column: &Column) -> Option<Domain> {
    match rel.node() {
        Node::Filter { input, conditions }
            if matches!(input.node(), Node::Scan(Scan { source: Source::Table(_), .. })) =>
        {
            let is_steady = !rel.is_volatile() && !conditions.iter().any(Scalar::reads_clock);
            is_steady.then(|| Domain { filter: rel.clone(), column: column.clone() })
        }
        Node::Filter { input, .. } => domain_of(input, column),
        Node::Project { input, items } => {
            domain_of(input, inline(&column.scalar(), items).as_column()?)
        }
        Node::Join(join @ Join { kind: JoinKind::Inner | JoinKind::Semi, left, right, .. }) => {
            let is_left = left.columns().contains(column);
            let (own, other) = if is_left { (left, right) } else { (right, left) };
            let mut pairs = equated_columns(join)
                .into_iter()
                .map(|(a, b)| if is_left { (a, b) } else { (b, a) });
            let through_equality = pairs
                .find(|(own, _)| own == column)
                .and_then(|(_, equal)| domain_of(other, &equal));
            through_equality.or_else(|| domain_of(own, column))
        }
        _ => None,
    }
}

/// `rel`, with another input for the aggregate that has `column` as a key.
#[recursive]
fn below_aggregate(
    rel: &Rel,
    column: &Column,
    replace: &mut dyn FnMut(&Rel, &Column) -> Option<Rel>,
) -> Option<Rel> {
    let input = match rel.node() {
        _ if rel.is_volatile() => return None,
        Node::Aggregate(aggregate) if aggregate.keys.contains(column) => {
            replace(&aggregate.input, column)?
        }
        Node::Filter { input, .. } => below_aggregate(input, column, replace)?,
        Node::Project { input, items } => {
            below_aggregate(input, inline(&column.scalar(), items).as_column()?, replace)?
        }
        _ => return None,
    };
    Some(rel.with_inputs(&[input]))
}

fn is_table(rel: &Rel) -> bool {
    rel.nodes().iter().all(|node| {
        matches!(node.node(), Node::Scan(_) | Node::Filter { .. } | Node::Project { .. })
    })
}

/// The same rows by way of a stage, which holds each once with its count. As keys, floats and
/// nested values might not come back as they were.
fn stored_apart(rel: &Rel) -> Option<Rel> {
    if rel
        .columns()
        .iter()
        .any(|column| column.data_type().is_nested() || column.data_type().is_floating())
    {
        return None;
    }
    let copies = Column::new("copies", Int64);
    let counted = rel.aggregate(rel.columns(), vec![(copies.clone(), Count.of([]))]);
    Some(counted.repeat(copies.scalar()).ok()?.select(rel.columns()))
}
