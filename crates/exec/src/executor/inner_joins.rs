//! Runs a tree of inner joins, in an order that is found as it goes.
//!
//! First the inputs are read, the change and then always the cheapest, each cut down by the keys of
//! those before it, and cutting them down in turn. Nothing is joined yet, so a bad guess cannot
//! blow up. Then the last input, which is not held, streams past the others, those that multiply
//! its rows least coming first.

use std::collections::HashMap;

use atoll_ir::{Column, Equality, JoinKind, Rel, Scalar};
use datafusion_common::Result;

use super::Executor;
use crate::columns::{among, reads_only};
use crate::operators::join::rows_per_key;
use crate::runtime_filter::{self, RuntimeFilter};
use crate::streams::{BatchStreams, Gathered};

/// An input that has lost this share of its rows passes the loss on.
const WORTH_PASSING_ON: f64 = 0.3;

struct Input {
    rel: Rel,
    read: Option<Gathered>,
    /// What it wants of each other input, by position, until it shrinks.
    wants: HashMap<usize, Vec<RuntimeFilter>>,
}

struct Joins {
    inputs: Vec<Input>,
    conditions: Vec<Scalar>,
}

impl Executor<'_> {
    pub(crate) async fn inner_joins(
        &self,
        rel: &Rel,
        needed: &[Column],
        filters: &[RuntimeFilter],
    ) -> Result<BatchStreams> {
        let (parts, conditions) = rel.reorderable_joins();
        let inputs =
            parts.into_iter().map(|rel| Input { rel, read: None, wants: HashMap::new() }).collect();
        let mut joins = Joins { inputs, conditions };
        let mut unread: Vec<_> = (0..joins.inputs.len()).collect();
        loop {
            let mut choices = Vec::new();
            let has_change = unread.iter().any(|&at| self.driven.contains(&joins.inputs[at].rel));
            for &at in &unread {
                let part = joins.inputs[at].rel.clone();
                if self.driven.contains(&part) == has_change {
                    let filters = [
                        runtime_filter::of(&part, filters),
                        self.worthwhile(&part, joins.wanted_of(at)?),
                    ]
                    .concat();
                    choices.push((self.estimate(&part, &filters).effort(), at, part, filters));
                }
            }
            let Some((_, at, part, filters)) =
                choices.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))
            else {
                break;
            };
            unread.retain(|&other| other != at);
            let streams = self
                .run(&part, &among(part.columns(), needed, &joins.conditions), &filters)
                .await?;
            // Of the last input, just enough is read to tell whether it is small.
            let read = streams
                .gather(if unread.is_empty() { 1 << 20 } else { self.resources().max_held_bytes })
                .await?;
            if read.is_empty() {
                return Ok(BatchStreams::empty(needed));
            }
            joins.inputs[at].read = Some(read);
            if !unread.is_empty() && !joins.pass_back(at, self.resources().threads).await? {
                return Ok(BatchStreams::empty(needed));
            }
        }
        self.join_all(joins, needed).await
    }

    /// Drops the large key sets that promise to remove little.
    pub(crate) fn worthwhile(
        &self,
        rel: &Rel,
        mut filters: Vec<RuntimeFilter>,
    ) -> Vec<RuntimeFilter> {
        filters.retain(|filter| {
            filter.keys.as_ref().is_none_or(|keys| keys.len() < 10_000)
                || self.estimate(rel, std::slice::from_ref(filter)).rows
                    < 0.8 * self.estimate(rel, &[]).rows
        });
        filters
    }

    async fn join_all(&self, joins: Joins, needed: &[Column]) -> Result<BatchStreams> {
        let Joins { inputs, mut conditions } = joins;
        let mut inputs: Vec<Gathered> = inputs.into_iter().filter_map(|input| input.read).collect();
        inputs.sort_by_key(|input| input.held().map_or(usize::MAX, |rows| rows.len()));
        let Some(first) = inputs.pop() else { return Ok(BatchStreams::empty(needed)) };
        let mut joined = first.streams(self.resources().threads);
        while !inputs.is_empty() {
            let mut best = (f64::INFINITY, 0);
            for (at, input) in inputs.iter().enumerate() {
                let equalities = equalities(&conditions, input.columns(), &joined.columns);
                let growth = match input.held() {
                    Some(rows) if equalities.is_empty() => {
                        rows.len() as f64 * if rows.len() > 1 { 1e9 } else { 1.0 }
                    }
                    Some(rows) if inputs.len() > 1 => rows_per_key(rows, &equalities)?,
                    _ => {
                        if equalities.is_empty() {
                            f64::MAX
                        } else {
                            1e6
                        }
                    }
                };
                // Among equals the first is the smallest, and so likely the most selective.
                if growth < 0.8 * best.0 {
                    best = (growth, at);
                }
            }
            let next = inputs.remove(best.1);
            let both = [&joined.columns, next.columns()].concat();
            let on = take_ready(&mut conditions, &joined.columns, next.columns());
            let kept = among(&both, needed, &conditions);
            joined = self
                .resources()
                .join(&JoinKind::Inner, Gathered::Streaming(joined), next, &on, &kept)
                .await?;
        }
        Ok(joined)
    }
}

impl Joins {
    /// What the inputs in memory want of this one.
    fn wanted_of(&mut self, target: usize) -> Result<Vec<RuntimeFilter>> {
        (0..self.inputs.len())
            .map(|by| self.filters_from(by, target))
            .collect::<Result<Vec<_>>>()
            .map(|all| all.concat())
    }

    fn filters_from(&mut self, by: usize, target: usize) -> Result<Vec<RuntimeFilter>> {
        let (input, other) = (&self.inputs[by], &self.inputs[target].rel);
        let Some(rows) = input.read.as_ref().and_then(Gathered::held).filter(|_| by != target)
        else {
            return Ok(Vec::new());
        };
        if !input.wants.contains_key(&target) {
            let wants = RuntimeFilter::for_join(rows, &self.conditions, other.columns())?;
            self.inputs[by].wants.insert(target, wants);
        }
        Ok(self.inputs[by].wants[&target].clone())
    }

    /// Cuts the inputs in memory down to what `from` can match. Returns whether all still have
    /// rows.
    async fn pass_back(&mut self, from: usize, threads: usize) -> Result<bool> {
        let mut shrunk = vec![from];
        while let Some(by) = shrunk.pop() {
            for target in 0..self.inputs.len() {
                let Some(rows) =
                    self.inputs[target].read.as_ref().and_then(Gathered::held).cloned()
                else {
                    continue;
                };
                let filters = self.filters_from(by, target)?;
                if filters.is_empty() {
                    continue;
                }
                let fewer = rows.streams(threads).keep(&filters)?.collect().await?;
                if fewer.is_empty() {
                    return Ok(false);
                }
                if (fewer.len() as f64) < (1.0 - WORTH_PASSING_ON) * rows.len() as f64 {
                    self.inputs[target].read = Some(Gathered::Held(fewer));
                    self.inputs[target].wants.clear();
                    shrunk.push(target);
                }
            }
        }
        Ok(true)
    }
}

/// Removes the conditions to test when two sides are joined. Unless it is a key, one that can fail
/// waits for all those before it, which may be its guards.
fn take_ready(conditions: &mut Vec<Scalar>, left: &[Column], right: &[Column]) -> Vec<Scalar> {
    let (both, mut none_waits) = ([left, right].concat(), true);
    let is_ready = |condition: &mut Scalar| {
        let may_overtake =
            !condition.can_fail() || Equality::between(condition, left, right).is_some();
        let is_ready = reads_only(condition, &both) && (none_waits || may_overtake);
        none_waits &= is_ready;
        is_ready
    };
    conditions.extract_if(.., is_ready).collect()
}

fn equalities(conditions: &[Scalar], left: &[Column], right: &[Column]) -> Vec<Equality> {
    conditions.iter().filter_map(|condition| Equality::between(condition, left, right)).collect()
}
