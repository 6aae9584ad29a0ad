//! Walks a plan, and starts its operators.
//!
//! Planning and running are one step. A join first reads its smaller side, and only then plans the
//! other, passing down the keys that it found as a [`RuntimeFilter`]. Scans skip files, row groups
//! and pages by them, and whatever is joined with nothing is never opened. That is what makes a
//! delta plan cost what its change costs.

mod estimate;
mod hoist;
mod inner_joins;
mod join;
mod nearest;
mod scan;

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use atoll_ir::{Column, JoinKind, Node, Recursive, Rel};
use datafusion_common::{DataFusionError, Result, exec_err};
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::columns::among;
use crate::context::{Context, ReachesTooFar};
use crate::executor::estimate::Estimate;
use crate::operators::unnest;
use crate::resources::Resources;
use crate::runtime_filter::{self, RuntimeFilter};
use crate::sharing::Sharing;
use crate::sizes::{BATCH_BYTES, require};
use crate::streams::{BatchStreams, Gathered, RowBuffer, values};

const MOST_ROUNDS: usize = 10_000;

impl Context {
    /// Starts a plan. Parts of it have run by the time that this returns.
    pub async fn run(&self, rel: &Rel) -> Result<BatchStreams> {
        let rel = hoist::hoisted(&self.with_clock_set(rel));
        Executor::new(self, &rel, None).run(&rel, rel.columns(), &[]).await
    }
}

/// One run of one plan.
struct Executor<'c> {
    context: &'c Context,
    /// The nodes whose size follows from a change, and not from a table. They are run first.
    driven: HashSet<Rel>,
    /// The nodes that are computed once for several readers, with their rows once they have been.
    shared: Mutex<HashMap<Rel, Option<RowBuffer>>>,
    estimates: Mutex<HashMap<Rel, Estimate>>,
    last_round: Option<RowBuffer>,
}

impl<'c> Executor<'c> {
    fn new(context: &'c Context, root: &Rel, last_round: Option<RowBuffer>) -> Self {
        let Sharing { driven, shared } = Sharing::of(root);
        let shared = shared.into_iter().map(|rel| (rel, None)).collect();
        Self {
            context,
            driven,
            shared: Mutex::new(shared),
            estimates: Mutex::default(),
            last_round,
        }
    }

    fn resources(&self) -> &Resources {
        &self.context.resources
    }

    fn is_shared(&self, rel: &Rel) -> bool {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner).contains_key(rel)
    }

    /// The `needed` columns of the rows of `rel` that pass the `filters`.
    fn run<'a>(
        &'a self,
        rel: &'a Rel,
        needed: &'a [Column],
        filters: &'a [RuntimeFilter],
    ) -> BoxFuture<'a, Result<BatchStreams>> {
        async move {
            let shared =
                self.shared.lock().unwrap_or_else(PoisonError::into_inner).get(rel).cloned();
            let rows = match shared {
                None => return self.compute(rel, needed, filters).await?.select(needed),
                Some(Some(rows)) => rows,
                Some(None) => {
                    match self.compute(rel, rel.columns(), &[]).await?.select(rel.columns())? {
                        streams if rel.is_volatile() => streams.collect().await?,
                        streams => match streams.gather(self.resources().max_held_bytes).await? {
                            Gathered::Held(rows) if rows.len() > self.context.most_rows_reached => {
                                return Err(DataFusionError::External(ReachesTooFar.into()));
                            }
                            Gathered::Held(rows) => rows,
                            // Too large to keep, so each reader computes it anew.
                            Gathered::Streaming(streams) => {
                                return streams.keep(filters)?.select(needed);
                            }
                        },
                    }
                }
            };
            self.shared
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(rel.clone(), Some(rows.clone()));
            rows.streams(self.resources().threads).keep(filters)?.select(needed)
        }
        .boxed()
    }

    async fn gather(
        &self,
        rel: &Rel,
        needed: &[Column],
        filters: &[RuntimeFilter],
    ) -> Result<Gathered> {
        self.run(rel, needed, filters).await?.gather(self.resources().max_held_bytes).await
    }

    /// Like `run`, but may yield more columns.
    async fn compute(
        &self,
        rel: &Rel,
        needed: &[Column],
        filters: &[RuntimeFilter],
    ) -> Result<BatchStreams> {
        let resources = self.resources();
        let (below, here) = runtime_filter::split(rel, filters);
        let needed = &among(rel.columns(), needed, here.iter().map(|filter| &filter.value));
        let streams = match rel.node() {
            Node::Scan(scan) => self.scan(scan, needed, &[], &below).await?,
            Node::Filter { input, conditions } => match input.node() {
                Node::Scan(scan) if !self.is_shared(input) => {
                    self.scan(scan, needed, conditions, &below).await?
                }
                _ => self
                    .run(input, &among(input.columns(), needed, conditions), &below)
                    .await?
                    .filter(conditions)?,
            },
            Node::Values { columns, rows } => values(columns, rows)?,
            Node::Project { input, items } => {
                let items: Vec<_> =
                    items.iter().filter(|(column, _)| needed.contains(column)).cloned().collect();
                let read = among(input.columns(), &[], items.iter().map(|(_, value)| value));
                self.run(input, &read, &below).await?.project(items)?
            }
            Node::Unnest(unnest)
                if let Some(copies) =
                    unnest.copies().filter(|_| !needed.contains(&unnest.element)) =>
            {
                let read = among(unnest.input.columns(), needed, [&unnest.array]);
                self.run(&unnest.input, &read, &below).await?.repeat(copies, needed)?
            }
            Node::Unnest(unnest) => {
                let read = among(unnest.input.columns(), needed, [&unnest.array]);
                unnest::unnest(self.run(&unnest.input, &read, &below).await?, unnest, needed)?
            }
            Node::Join(join) if join.kind == JoinKind::Inner && !rel.is_volatile() => {
                self.inner_joins(rel, needed, &below).boxed().await?
            }
            Node::Join(join) => self.join(join, needed, &below).boxed().await?,
            Node::Union { inputs } => {
                let mut all = BatchStreams::empty(needed);
                for input in inputs {
                    all.streams.extend(self.run(input, needed, &below).await?.streams);
                }
                all.at_most(resources.threads)
            }
            Node::Aggregate(group) => {
                let calls: Vec<_> = group
                    .calls
                    .iter()
                    .filter(|(column, _)| needed.contains(column))
                    .cloned()
                    .collect();
                let read = among(
                    group.input.columns(),
                    &group.keys,
                    calls.iter().flat_map(|(_, call)| &call.args),
                );
                resources
                    .aggregate(self.run(&group.input, &read, &below).await?, &group.keys, &calls)
                    .await?
            }
            Node::Window(window) => {
                resources
                    .window(self.run(&window.input, window.input.columns(), &below).await?, window)
                    .await?
            }
            Node::TopK(top) if let Some(rows) = self.nearest(rel, top, &below).boxed().await? => {
                rows.streams(resources.threads)
            }
            Node::TopK(top) => {
                resources.top_k(self.run(&top.input, rel.columns(), &below).await?, top).await?
            }
            // Rows that differ only in a column that is not needed must not cancel: their group did
            // change.
            Node::Net { input, weight } => {
                resources
                    .consolidate(self.gather(input, rel.columns(), &below).await?, weight)
                    .await?
            }
            Node::Recursive(recursive) => self.recursive(recursive).boxed().await?,
        };
        streams.keep(&here)
    }

    async fn recursive(&self, Recursive { name, seed, step }: &Recursive) -> Result<BatchStreams> {
        let mut round = self.run(seed, seed.columns(), &[]).await?.collect().await?;
        let (mut all, mut bytes) = (round.clone(), 0);
        for _ in 0..MOST_ROUNDS {
            if round.is_empty() {
                return Ok(all.streams(self.resources().threads));
            }
            round = Executor::new(self.context, step, Some(round))
                .run(step, seed.columns(), &[])
                .await?
                .collect()
                .await?;
            all.batches.extend(round.batches.iter().cloned());
            bytes += round.bytes();
            require(bytes.min(BATCH_BYTES), format_args!("the recursive query `{name}`"))?;
            tokio::task::yield_now().await;
            if round.bytes().saturating_mul(2) > self.resources().max_held_bytes.max(BATCH_BYTES) {
                return exec_err!(
                    "the recursive query `{name}` grows past the memory limit; its rows may form a cycle"
                );
            }
        }
        exec_err!(
            "the recursive query `{name}` has not ended after {MOST_ROUNDS} rounds; its rows may form a cycle"
        )
    }
}
