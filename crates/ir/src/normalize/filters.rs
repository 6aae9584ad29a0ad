//! Moves conditions towards the scans, and orders joins so that each has a condition.
//!
//! ```text
//! Filter o.cust = c.id, c.land = 'NZ'      Join on o.cust = c.id
//!   Join                               ⇒     Scan o
//!     Scan o                                 Filter c.land = 'NZ'
//!     Scan c                                   Scan c
//! ```
//!
//! A condition that reaches a scan prunes files, and one that gets below an aggregate shrinks its
//! stored state. As in Spark, conditions keep their order, so one may guard the next, and one that
//! can fail may pass a join.

use std::collections::HashMap;

use atoll_scalar::{Column, Scalar};
use datafusion_common::ScalarValue;
use recursive::recursive;

use super::conditions::{factor, highest_rank, implied_for, rejects_nulls};
use crate::build::LARGEST_INLINED;
use crate::{Equality, Join, JoinKind, Node, Rel, Window, WindowFunction, inline};

pub(super) fn push_down(rel: &Rel) -> Rel {
    Pusher::default().push(rel, Vec::new())
}

#[derive(Default)]
struct Pusher {
    done: HashMap<(Rel, Vec<Scalar>), Rel>,
}

impl Pusher {
    /// The rows of `rel` that meet the conditions. Columns may come in another order.
    #[recursive]
    fn push(&mut self, rel: &Rel, conditions: Vec<Scalar>) -> Rel {
        // All readers of a node that is not deterministic must go on sharing it, whole.
        if !conditions.is_empty() && (rel.is_volatile() || matches!(rel.node(), Node::Recursive(_)))
        {
            return self.push(rel, Vec::new()).filter(conditions);
        }
        let key = (rel.clone(), conditions);
        if !self.done.contains_key(&key) {
            let pushed = self.pass(rel, key.1.clone());
            self.done.insert(key.clone(), pushed);
        }
        self.done[&key].clone()
    }

    fn pass(&mut self, rel: &Rel, mut conditions: Vec<Scalar>) -> Rel {
        // The clock stays above stored state, which it would otherwise keep changing.
        let on_keys = |keys: &[Column], condition: &Scalar| {
            !keys.is_empty()
                && !condition.reads_clock()
                && condition.columns().iter().all(|c| keys.contains(c))
        };
        let below = match rel.node() {
            _ if rel.is_volatile() => Vec::new(),
            Node::Filter { input, conditions: own } => {
                return self.push(input, own.iter().flat_map(factor).chain(conditions).collect());
            }
            Node::Join(join) => return self.join(rel, join, conditions),
            Node::Project { items, .. } => {
                let small = |condition: &Scalar| {
                    inline(condition, items).size() <= condition.size().max(LARGEST_INLINED)
                };
                take(&mut conditions, small)
                    .iter()
                    .flat_map(|c| inline(c, items).fold().conjuncts())
                    .collect()
            }
            Node::Union { .. } => std::mem::take(&mut conditions),
            Node::Unnest(unnest) => {
                take(&mut conditions, |condition| unnest.input.covers(condition))
            }
            Node::Aggregate(aggregate) => {
                take(&mut conditions, |condition| on_keys(&aggregate.keys, condition))
            }
            Node::TopK(top) => {
                take(&mut conditions, |condition| on_keys(&top.partition, condition))
            }
            Node::Window(window) => {
                let below =
                    take(&mut conditions, |condition| on_keys(&window.partition, condition));
                return numbered_rows(window, self.push(&window.input, below), conditions);
            }
            _ => Vec::new(),
        };
        let inputs: Vec<_> =
            rel.inputs().into_iter().map(|input| self.push(input, below.clone())).collect();
        rel.with_inputs(&inputs).filter(conditions)
    }

    fn join(&mut self, rel: &Rel, join: &Join, mut above: Vec<Scalar>) -> Rel {
        let Join { left, right, .. } = join;
        let needs =
            |side: &Rel| above.iter().any(|condition| rejects_nulls(condition, side.columns()));
        let narrower = match join.kind {
            JoinKind::Inner => return self.inner_joins(rel, above),
            JoinKind::Left if needs(right) => Some((left, JoinKind::Inner, right)),
            JoinKind::Full if needs(left) => Some((left, JoinKind::Left, right)),
            JoinKind::Full if needs(right) => Some((right, JoinKind::Left, left)),
            _ => None,
        };
        if let Some((left, kind, right)) = narrower {
            return self.push(&left.join(kind, right, join.conditions.clone()), above);
        }
        let mut own: Vec<_> = join.conditions.iter().flat_map(factor).collect();
        let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
        if join.kind == JoinKind::Semi {
            to_left = take(&mut own, |condition| left.covers(condition));
        }
        if join.kind != JoinKind::Full {
            // A semi or anti join may guard a condition above it, and often is the cheaper of the
            // two.
            let guards = matches!(join.kind, JoinKind::Semi | JoinKind::Anti);
            to_left.extend(take(&mut above, |condition| {
                left.covers(condition) && !(guards && condition.can_fail())
            }));
            to_right = take(&mut own, |condition| right.covers(condition));
        }
        self.push(left, to_left)
            .join(join.kind.clone(), &self.push(right, to_right), own)
            .filter(above)
    }

    fn inner_joins(&mut self, rel: &Rel, above: Vec<Scalar>) -> Rel {
        let (inputs, own) = rel.inner_join_parts();
        let mut conditions: Vec<_> = own.iter().flat_map(factor).chain(above).collect();
        let mut waiting = Vec::new();
        for input in &inputs {
            let mut local = take(&mut conditions, |condition| input.covers(condition));
            local.extend(conditions.iter().filter_map(|condition| implied_for(condition, input)));
            waiting.push(self.push(input, local));
        }
        let mut joined = waiting.remove(0);
        while !waiting.is_empty() {
            let equated = |input: &Rel| {
                conditions
                    .iter()
                    .any(|c| Equality::between(c, joined.columns(), input.columns()).is_some())
            };
            let next = waiting.remove(waiting.iter().position(equated).unwrap_or(0));
            let both = joined.join(JoinKind::Inner, &next, []);
            let ready = take(&mut conditions, |condition| {
                both.covers(condition) && !condition.reads_clock()
            });
            joined = joined.join(JoinKind::Inner, &next, ready);
        }
        joined.filter(conditions)
    }
}

/// Removes and returns the conditions that may move. One that can fail does not overtake an earlier
/// one over the same columns, which may be its guard.
fn take(conditions: &mut Vec<Scalar>, mut movable: impl FnMut(&Scalar) -> bool) -> Vec<Scalar> {
    let (mut moved, mut kept) = (Vec::new(), Vec::<Scalar>::new());
    for condition in conditions.drain(..) {
        let guarded = || {
            let columns = condition.columns();
            condition.can_fail()
                && kept.iter().any(|earlier| earlier.columns().iter().all(|c| columns.contains(c)))
        };
        if movable(&condition) && !guarded() { moved.push(condition) } else { kept.push(condition) }
    }
    *conditions = kept;
    moved
}

/// A bound on `row_number()` makes the window a top-k, which stores only the rows that it keeps.
fn numbered_rows(window: &Window, mut input: Rel, mut conditions: Vec<Scalar>) -> Rel {
    if let [(rank, call)] = window.calls.as_slice()
        && call.function == WindowFunction::RowNumber
        && let Some((at, (limit, exact))) = conditions
            .iter()
            .enumerate()
            .find_map(|(at, condition)| Some((at, highest_rank(condition, rank)?)))
    {
        if exact {
            conditions.remove(at);
        }
        input = input.top_k(&window.partition, &window.order, 0, Some(limit));
        if limit == 1 {
            return input
                .extend([(rank.clone(), Scalar::Literal(ScalarValue::Int32(Some(1))))])
                .filter(conditions);
        }
    }
    input.window(&window.partition, &window.order, window.calls.clone()).filter(conditions)
}
