//! Turns a subquery that reads columns of an outer plan into an ordinary join.
//!
//! ```text
//! for each row of c, EXISTS              Semi join on o.cust = c.id
//!   Filter o.cust = c.id, o.n > 9    ⇒     Scan c
//!     Scan o                               Filter o.n > 9
//!                                            Scan o
//! ```
//!
//! Most subqueries are tied to the outer row by conditions alone, which are *lifted* into the join;
//! an equality passes an aggregate, window or top-k by becoming one of its keys. Any other subquery
//! is evaluated once for each distinct value of the outer columns that it reads, its *domain*
//! (Neumann and Kemper, "Unnesting Arbitrary Queries"). That always works, but reads the outer plan
//! twice.

use std::collections::{HashMap, HashSet};

use atoll_scalar::{Column, Op, Result, Scalar, SqlError, comparable};
use itertools::Itertools;
use recursive::recursive;

use crate::{Aggregate, Equality, JoinKind, Node, Rel, inline, passed, same_values};

/// Joins each row of `outer` with `inner` as evaluated for that row. `kind` is any but `Full`.
pub(crate) fn dependent_join(
    outer: &Rel,
    kind: JoinKind,
    inner: &Rel,
    conditions: Vec<Scalar>,
) -> Result<Rel> {
    let correlation = Correlation::new(outer, inner);
    if correlation.columns.is_empty() {
        return Ok(outer.join(kind, inner, conditions));
    }
    let keeps_inner = matches!(kind, JoinKind::Inner | JoinKind::Left);
    match inner.node() {
        // A projection can wait until after the join, unless it would then compute on padding.
        Node::Project { input, items } if kind != JoinKind::Left && !inner.is_volatile() => {
            let conditions = conditions.iter().map(|condition| inline(condition, items)).collect();
            let joined = dependent_join(outer, kind, input, conditions)?;
            return Ok(if keeps_inner {
                joined.project(passed(outer.columns()).chain(items.clone()))
            } else {
                joined
            });
        }
        // LATERAL VIEW: the outer row is the generator's input.
        Node::Unnest(unnest) if kind == JoinKind::Inner => {
            return Ok(inner
                .with_inputs(&[dependent_join(outer, kind, &unnest.input, Vec::new())?])
                .filter(conditions));
        }
        Node::Aggregate(total) if total.keys.is_empty() && kind == JoinKind::Inner => {
            if let Some(joined) = correlation.join_total(outer, total) {
                return Ok(joined.filter(conditions));
            }
        }
        _ => {}
    }
    let (flat, ties) = match correlation.lift(inner) {
        Some(lifted) => lifted,
        None => {
            let values = correlation
                .columns
                .iter()
                .map(|column| (column.fresh_copy(), comparable(column.scalar())));
            let domain = outer.project(values);
            let domain = domain.aggregate(domain.columns(), Vec::new());
            (
                correlation.over_domain(inner, &domain)?,
                same_values(&correlation.columns, domain.columns()),
            )
        }
    };
    let joined = outer.join(kind, &flat, ties.into_iter().chain(conditions));
    Ok(if keeps_inner {
        joined.select(&[outer.columns(), inner.columns()].concat())
    } else {
        joined
    })
}

/// The columns that a plan reads and does not make.
pub(crate) fn free_columns(rel: &Rel) -> Vec<Column> {
    rel.nodes().iter().flat_map(own_free_columns).unique().collect()
}

fn own_free_columns(rel: &Rel) -> Vec<Column> {
    let inputs = rel.inputs();
    let read = rel.scalars().into_iter().flat_map(Scalar::columns);
    read.filter(|column| !inputs.iter().any(|input| input.columns().contains(column))).collect()
}

struct Correlation {
    /// The outer columns that the subquery reads.
    columns: Vec<Column>,
    /// Its nodes that read one, or have an input that does.
    dependent: HashSet<Rel>,
}

impl Correlation {
    fn new(outer: &Rel, inner: &Rel) -> Self {
        let columns: Vec<_> =
            free_columns(inner).into_iter().filter(|c| outer.columns().contains(c)).collect();
        let mut dependent = HashSet::new();
        for rel in inner.nodes() {
            if own_free_columns(&rel).iter().any(|column| columns.contains(column))
                || rel.inputs().into_iter().any(|input| dependent.contains(input))
            {
                dependent.insert(rel);
            }
        }
        Self { columns, dependent }
    }

    fn reads_outer(&self, scalar: &Scalar) -> bool {
        scalar.columns().iter().any(|column| self.columns.contains(column))
    }

    /// The plan without its correlation, and the conditions that pick one outer row's part of it.
    #[recursive]
    fn lift(&self, rel: &Rel) -> Option<(Rel, Vec<Scalar>)> {
        if !self.dependent.contains(rel) {
            return Some((rel.clone(), Vec::new()));
        }
        let split = |conditions: &[Scalar]| -> (Vec<_>, Vec<_>) {
            conditions.iter().cloned().partition(|condition| self.reads_outer(condition))
        };
        let (input, mut ties) = self.lift(rel.inputs().first()?)?;
        let lifted = match rel.node() {
            Node::Filter { conditions, .. } => {
                let (correlated, local) = split(conditions);
                ties.extend(correlated);
                input.filter(local)
            }
            Node::Join(join) if join.kind == JoinKind::Inner => {
                let (right, mut right_ties) = self.lift(&join.right)?;
                let right = kept_apart(&right, &join.right, &mut right_ties, &input);
                let input = kept_apart(&input, &join.left, &mut ties, &right);
                let (correlated, local) = split(&join.conditions);
                ties.extend(right_ties.into_iter().chain(correlated));
                input.join(JoinKind::Inner, &right, local)
            }
            _ if rel.scalars().into_iter().any(|scalar| self.reads_outer(scalar)) => return None,
            Node::Join(join)
                if join.kind != JoinKind::Full && !self.dependent.contains(&join.right) =>
            {
                rel.with_inputs(&[input, join.right.clone()])
            }
            Node::Unnest(_) => rel.with_inputs(&[input]),
            Node::Project { items, .. } => {
                let tied = ties.iter().flat_map(Scalar::columns).unique();
                let kept: Vec<_> = tied
                    .filter(|c| input.columns().contains(c) && !rel.columns().contains(c))
                    .collect();
                input.project(items.iter().cloned().chain(passed(&kept)))
            }
            Node::Aggregate(aggregate) if aggregate.keys.is_empty() => return None,
            Node::Aggregate(_) | Node::Window(_) | Node::TopK(_) => {
                let (input, keys) = self.tie_by_keys(&input, &mut ties)?;
                with_more_keys(rel, &input, &keys)
            }
            _ => return None,
        };
        Some((lifted, ties))
    }

    /// Gives each tie's inner side a column, if all ties are equalities.
    fn tie_by_keys(&self, input: &Rel, ties: &mut [Scalar]) -> Option<(Rel, Vec<Column>)> {
        let (mut input, mut keys) = (input.clone(), Vec::new());
        for tie in ties {
            if tie.columns().iter().all(|column| !input.columns().contains(column)) {
                continue;
            }
            let equality = Equality::between(tie, &self.columns, input.columns())?;
            let value = comparable(equality.right);
            let key = value.as_column().cloned().unwrap_or_else(|| {
                let key = Column::new("key", value.data_type());
                input = input.extend([(key.clone(), value.clone())]);
                key
            });
            *tie = equality
                .left
                .compare(if equality.null_safe { Op::NullSafeEq } else { Op::Eq }, key.scalar());
            keys.push(key);
        }
        Some((input, keys))
    }

    /// An aggregate without keys has a row for every outer row, also for those that nothing
    /// matches.
    fn join_total(&self, outer: &Rel, total: &Aggregate) -> Option<Rel> {
        let (input, mut ties) = self.lift(&total.input)?;
        let (input, keys) = self.tie_by_keys(&input, &mut ties)?;
        Some(totals_for_each(outer, total, &input, &keys, ties))
    }

    /// `rel` for every row of `domain`, whose columns stand for the outer ones and are added to the
    /// result.
    #[recursive]
    fn over_domain(&self, rel: &Rel, domain: &Rel) -> Result<Rel> {
        if !self.dependent.contains(rel) {
            return Ok(domain.join(JoinKind::Inner, rel, []));
        }
        let keys = domain.columns();
        let stand_ins: Vec<_> =
            self.columns.iter().cloned().zip(keys.iter().map(Column::scalar)).collect();
        let bound = rel.map_scalars(&mut |scalar| inline(scalar, &stand_ins));
        let all = [rel.columns(), keys].concat();
        Ok(match bound.node() {
            Node::Values { columns, rows } => Rel::union(
                &all,
                rows.iter().map(|row| domain.extend(columns.iter().cloned().zip(row.clone()))),
            ),
            Node::Project { input, items } => {
                self.over_domain(input, domain)?.project(items.iter().cloned().chain(passed(keys)))
            }
            Node::Union { inputs } => Rel::union(
                &all,
                inputs
                    .iter()
                    .map(|input| self.over_domain(input, domain))
                    .collect::<Result<Vec<_>>>()?,
            ),
            Node::Aggregate(total) if total.keys.is_empty() => {
                let twin = domain.fresh_copy();
                let input = self.over_domain(&total.input, &twin)?;
                totals_for_each(
                    domain,
                    total,
                    &input,
                    twin.columns(),
                    same_values(keys, twin.columns()),
                )
            }
            Node::Join(join)
                if join.kind != JoinKind::Full && !self.dependent.contains(&join.right) =>
            {
                bound.with_inputs(&[self.over_domain(&join.left, domain)?, join.right.clone()])
            }
            Node::Join(join) => {
                let twin = domain.fresh_copy();
                let (left, right) =
                    (self.over_domain(&join.left, domain)?, self.over_domain(&join.right, &twin)?);
                let conditions =
                    same_values(keys, twin.columns()).into_iter().chain(join.conditions.clone());
                let joined = left.join(join.kind.clone(), &right, conditions);
                if join.kind != JoinKind::Full {
                    return Ok(joined.select(&all));
                }
                let either = keys
                    .iter()
                    .zip(twin.columns())
                    .map(|(a, b)| (a.fresh_copy(), a.scalar().or_else(b.scalar())));
                joined.project(passed(rel.columns()).chain(either)).rename(&all)
            }
            Node::Recursive(recursive) => {
                return Err(SqlError::new(format!(
                    "the recursive query `{}` reads an outer column",
                    recursive.name
                )));
            }
            _ => with_more_keys(&bound, &self.over_domain(bound.inputs()[0], domain)?, keys),
        })
    }
}

/// Renames the columns that lifting has added to one side of a join, and that the `other` side has
/// too. Both may stem from one scan, as with `count(DISTINCT x)` beside `sum(y)`, and the ties of
/// each must hold for its own rows.
fn kept_apart(lifted: &Rel, original: &Rel, ties: &mut [Scalar], other: &Rel) -> Rel {
    let name = |column: &Column| {
        let clashes = !original.columns().contains(column) && other.columns().contains(column);
        if clashes { column.fresh_copy() } else { column.clone() }
    };
    let names = lifted.columns().iter().map(name).collect_vec();
    if names == lifted.columns() {
        return lifted.clone();
    }
    let renamed = lifted.columns().iter().cloned().zip(names.iter().map(Column::scalar));
    let renamed = renamed.collect_vec();
    ties.iter_mut().for_each(|tie| *tie = inline(tie, &renamed));
    lifted.rename(&names)
}

/// The operator over `input`, applied separately for each value of `keys`.
fn with_more_keys(rel: &Rel, input: &Rel, keys: &[Column]) -> Rel {
    let with = |own: &[Column]| keys.iter().chain(own).cloned().unique().collect::<Vec<_>>();
    match rel.node() {
        Node::Aggregate(aggregate) => {
            input.aggregate(&with(&aggregate.keys), aggregate.calls.clone())
        }
        Node::Window(window) => {
            input.window(&with(&window.partition), &window.order, window.calls.clone())
        }
        Node::TopK(top) => input.top_k(&with(&top.partition), &top.order, top.offset, top.limit),
        _ => rel.with_inputs(std::slice::from_ref(input)),
    }
}

/// Each row of `outer`, with the calls of `total` over its group of `input`, or their values on no
/// rows.
fn totals_for_each(
    outer: &Rel,
    total: &Aggregate,
    input: &Rel,
    keys: &[Column],
    ties: Vec<Scalar>,
) -> Rel {
    let found: HashMap<&Column, Column> =
        total.calls.iter().map(|(column, _)| (column, column.fresh_copy())).collect();
    let calls =
        total.calls.iter().map(|(column, call)| (found[column].clone(), call.clone())).collect();
    let grouped = input.aggregate(&keys.iter().cloned().unique().collect::<Vec<_>>(), calls);
    let values = total.calls.iter().map(|(column, call)| {
        let value = found[column].scalar();
        (
            column.clone(),
            call.function.on_no_rows(column.data_type()).into_iter().fold(value, Scalar::or_else),
        )
    });
    outer.join(JoinKind::Left, &grouped, ties).project(passed(outer.columns()).chain(values))
}
