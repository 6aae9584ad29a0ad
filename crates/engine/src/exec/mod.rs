//! Runs plans, on DataFusion's physical operators.
//!
//! Planning and running are one step. A join first reads its smaller side, and only then plans the other, passing
//! down the keys that it found as a [`Wanted`]. Scans skip files, row groups and pages by them, and whatever is
//! joined with nothing is never opened. That is what makes a delta plan cost what its change costs.

mod accumulators;
mod aggregate;
mod cancel;
mod estimate;
mod firsts;
pub(crate) mod flow;
mod frames;
mod hash_join;
mod inner_joins;
mod join;
mod machine;
mod moments;
mod net;
mod order;
mod scan;
mod sort;
mod sums;
mod unnest;
mod wanted;
mod window;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use atoll_ir::{Column, JoinKind, Moment, Node, Recursive, Rel, Scalar, Source, View};
use atoll_lake::Metrics;
use atoll_scalar::schema_of;
use atoll_types::UTC;
use chrono::{DateTime, Utc};
use datafusion_common::{Result, ScalarValue, exec_err, internal_datafusion_err};
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use self::estimate::Estimate;
use self::flow::{Flow, Gathered, Rows};
pub(crate) use self::machine::Machine;
pub(crate) use self::scan::{FileScan, external};
pub(crate) use self::wanted::{Wanted, passes_down};
use crate::source::{Bound, Changes};

const MOST_ROUNDS: usize = 10_000;

/// What plans read.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) machine: Machine,
    pub(crate) sources: HashMap<Source, Bound>,
    /// What is read in place of a source.
    pub(crate) supplies: HashMap<Source, crate::Supply>,
    pub(crate) changes: Arc<Changes>,
    pub(crate) metrics: Arc<Metrics>,
    /// The clock at the last refresh, and now.
    pub(crate) clock: [DateTime<Utc>; 2],
}

impl Context {
    /// Starts a plan. Parts of it have run by the time that this returns.
    pub(crate) async fn run(&self, rel: &Rel) -> Result<Flow> {
        let rel = self.with_clock_set(rel);
        Executor::new(self, &rel, None).flow(&rel, rel.columns(), &[]).await
    }

    pub(crate) fn with_clock_set(&self, rel: &Rel) -> Rel {
        let mut time = |part: &Scalar| {
            let Scalar::Clock(moment) = part else { return None };
            let micros = self.clock[usize::from(*moment == Moment::After)].timestamp_micros();
            Some(Scalar::Literal(ScalarValue::TimestampMicrosecond(Some(micros), Some(UTC.into()))))
        };
        rel.transform(&mut |rel| {
            if !rel.scalars().into_iter().any(Scalar::reads_clock) {
                return rel;
            }
            rel.map_scalars(&mut |scalar| scalar.replace(&mut time).fold())
        })
    }

    fn source(&self, source: &Source) -> Result<&Bound> {
        self.sources.get(source).ok_or_else(|| internal_datafusion_err!("{source:?} was not pinned"))
    }
}

/// One run of one plan.
struct Executor<'c> {
    context: &'c Context,
    /// The nodes whose size follows from a change, and not from a table. They are run first.
    driven: HashSet<Rel>,
    /// The nodes that are computed once for several readers, with their rows once they have been.
    shared: Mutex<HashMap<Rel, Option<Rows>>>,
    estimates: Mutex<HashMap<Rel, Estimate>>,
    last_round: Option<Rows>,
}

impl<'c> Executor<'c> {
    fn new(context: &'c Context, root: &Rel, last_round: Option<Rows>) -> Self {
        let (driven, shared) = driven_and_shared(root);
        let shared = shared.into_iter().map(|rel| (rel, None)).collect();
        Self { context, driven, shared: Mutex::new(shared), estimates: Mutex::default(), last_round }
    }

    fn machine(&self) -> &Machine {
        &self.context.machine
    }

    fn is_shared(&self, rel: &Rel) -> bool {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner).contains_key(rel)
    }

    /// The `needed` columns of the rows of `rel` that are `wanted`.
    fn flow<'a>(&'a self, rel: &'a Rel, needed: &'a [Column], wanted: &'a [Wanted]) -> BoxFuture<'a, Result<Flow>> {
        async move {
            let shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner).get(rel).cloned();
            let rows = match shared {
                None => return self.compute(rel, needed, wanted).await?.select(needed),
                Some(Some(rows)) => rows,
                Some(None) => match self.compute(rel, rel.columns(), &[]).await?.select(rel.columns())? {
                    flow if rel.is_volatile() => flow.collect().await?,
                    flow => match flow.gather(self.machine().hold).await? {
                        Gathered::Held(rows) => rows,
                        // Too large to keep, so each reader computes it anew.
                        Gathered::Streaming(flow) => return flow.keep(wanted)?.select(needed),
                    },
                },
            };
            self.shared.lock().unwrap_or_else(PoisonError::into_inner).insert(rel.clone(), Some(rows.clone()));
            rows.flow(self.machine().threads).keep(wanted)?.select(needed)
        }
        .boxed()
    }

    async fn gather(&self, rel: &Rel, needed: &[Column], wanted: &[Wanted]) -> Result<Gathered> {
        self.flow(rel, needed, wanted).await?.gather(self.machine().hold).await
    }

    /// Like `flow`, but may yield more columns.
    async fn compute(&self, rel: &Rel, needed: &[Column], wanted: &[Wanted]) -> Result<Flow> {
        let machine = self.machine();
        let (below, here) = wanted::split(rel, wanted);
        let needed = &among(rel.columns(), needed, here.iter().map(|wanted| &wanted.value));
        let flow = match rel.node() {
            Node::Scan(scan) => self.scan(scan, needed, &[], &below).await?,
            Node::Filter { input, conditions } => match input.node() {
                Node::Scan(scan) if !self.is_shared(input) => self.scan(scan, needed, conditions, &below).await?,
                _ => self.flow(input, &among(input.columns(), needed, conditions), &below).await?.filter(conditions)?,
            },
            Node::Values { columns, rows } => values(columns, rows)?,
            Node::Project { input, items } => {
                let items: Vec<_> = items.iter().filter(|(column, _)| needed.contains(column)).cloned().collect();
                let read = among(input.columns(), &[], items.iter().map(|(_, value)| value));
                self.flow(input, &read, &below).await?.project(items)?
            }
            Node::Unnest(unnest) => {
                let read = among(unnest.input.columns(), needed, [&unnest.array]);
                unnest::unnest(self.flow(&unnest.input, &read, &below).await?, unnest, needed)?
            }
            Node::Join(join) if join.kind == JoinKind::Inner && !rel.is_volatile() => {
                self.inner_joins(rel, needed, &below).boxed().await?
            }
            Node::Join(join) => self.join(join, needed, &below).boxed().await?,
            Node::Union { inputs } => {
                let mut all = Flow::empty(needed);
                for input in inputs {
                    all.streams.extend(self.flow(input, needed, &below).await?.streams);
                }
                all.at_most(machine.threads)
            }
            Node::Aggregate(group) => {
                let calls: Vec<_> = group.calls.iter().filter(|(column, _)| needed.contains(column)).cloned().collect();
                let read = among(group.input.columns(), &group.keys, calls.iter().flat_map(|(_, call)| &call.args));
                machine.aggregate(self.flow(&group.input, &read, &below).await?, &group.keys, &calls).await?
            }
            Node::Window(window) => {
                machine.window(self.flow(&window.input, window.input.columns(), &below).await?, window)?
            }
            Node::TopK(top) => machine.top_k(self.flow(&top.input, rel.columns(), &below).await?, top).await?,
            // Rows that differ only in a column that is not needed must not cancel: their group did change.
            Node::Net { input, weight } => {
                machine.consolidate(self.gather(input, rel.columns(), &below).await?, weight).await?
            }
            Node::Recursive(recursive) => self.recursive(recursive).boxed().await?,
        };
        flow.keep(&here)
    }

    async fn recursive(&self, Recursive { name, seed, step }: &Recursive) -> Result<Flow> {
        let mut round = self.flow(seed, seed.columns(), &[]).await?.collect().await?;
        let mut all = round.clone();
        for _ in 0..MOST_ROUNDS {
            if round.is_empty() {
                return Ok(all.flow(self.machine().threads));
            }
            round =
                Executor::new(self.context, step, Some(round)).flow(step, seed.columns(), &[]).await?.collect().await?;
            all.batches.extend(round.batches.iter().cloned());
            if round.bytes().saturating_mul(2) > self.machine().hold {
                return exec_err!(
                    "the recursive query `{name}` grows past the memory limit; its rows may form a cycle"
                );
            }
        }
        exec_err!("the recursive query `{name}` has not ended after {MOST_ROUNDS} rounds; its rows may form a cycle")
    }
}

/// The nodes whose size follows from a change, and the nodes to compute once for several readers.
pub(crate) fn driven_and_shared(root: &Rel) -> (HashSet<Rel>, HashSet<Rel>) {
    let (nodes, mut driven) = (root.nodes(), HashSet::new());
    for rel in &nodes {
        let inputs: Vec<bool> = rel.inputs().into_iter().map(|input| driven.contains(input)).collect();
        let is_driven = match rel.node() {
            Node::Scan(scan) => !matches!(scan.view, View::At(_)) || scan.source == Source::LastRound,
            Node::Values { .. } | Node::Recursive(_) => false,
            Node::Join(join) if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) => inputs.contains(&true),
            Node::Join(join) if join.kind != JoinKind::Full => inputs[0],
            _ => !inputs.contains(&false),
        };
        driven.extend(is_driven.then(|| rel.clone()));
    }
    // A whole table is not shared: each reader wants other keys of it.
    let repeated = nodes.iter().flat_map(|rel| rel.inputs()).duplicates();
    let shared = repeated.filter(|rel| driven.contains(rel) || rel.is_volatile()).cloned().collect();
    (driven, shared)
}

fn values(columns: &[Column], rows: &[Vec<Scalar>]) -> Result<Flow> {
    let unit = Rows { columns: Vec::new(), batches: vec![flow::batch_of(&schema_of(&[]), Vec::new(), 1)?] };
    let batch = |row: &Vec<Scalar>| {
        let arrays = row.iter().map(|value| unit.values(value)).flatten_ok().try_collect()?;
        flow::batch_of(&schema_of(columns), arrays, 1)
    };
    let batches: Vec<_> = rows.iter().map(batch).try_collect()?;
    let merged =
        (!rows.is_empty()).then(|| arrow::compute::concat_batches(&schema_of(columns), &batches)).transpose()?;
    Ok(Rows { columns: columns.to_vec(), batches: merged.into_iter().collect() }.flow(1))
}

/// Those of `columns` that are `needed`, or that one of the expressions reads.
fn among<'s>(columns: &[Column], needed: &[Column], read: impl IntoIterator<Item = &'s Scalar>) -> Vec<Column> {
    let read: Vec<_> = read.into_iter().flat_map(Scalar::columns).collect();
    columns.iter().filter(|column| needed.contains(column) || read.contains(column)).cloned().collect()
}

fn reads_only(scalar: &Scalar, columns: &[Column]) -> bool {
    scalar.columns().iter().all(|column| columns.contains(column))
}
