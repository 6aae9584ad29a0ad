//! Turns a plan over sources into a plan over files, running parts of it on the way.
//!
//! Spark would compute a shared part once for each reader, and cannot tell that a join which starts
//! from the change is small. So such parts are stored, as the embedded engine holds them in memory.
//! What is known of their keys then travels down the other side of a join as a [`KeyRanges`], and
//! whatever proves empty is dropped before Spark sees it.

use std::collections::{HashMap, HashSet};

use atoll_exec::{Context, FileScan, Sharing, passes_down};
use atoll_ir::{Column, Join, JoinKind, Moment, Node, Op, Rel, Scalar, Scan, Source, View, passed};
use atoll_lake::Files;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use recursive::recursive;

use super::ranges::Ranges;
use super::{Applied, Spark};
use crate::Result;

/// Only the rows whose `value` is in the ranges, and among the keys, are wanted.
#[derive(Clone)]
pub(super) struct KeyRanges {
    pub(super) value: Scalar,
    pub(super) ranges: Option<Ranges>,
    /// A small plan of one column, and the equality to test it by.
    pub(super) keys: Option<(Rel, Op)>,
}

pub(super) struct Planner<'p> {
    pub(super) spark: &'p mut Spark,
    context: &'p Context,
    /// The nodes whose size follows from a change, and not from a table.
    pub(super) driven: HashSet<Rel>,
    shared: HashSet<Rel>,
    done: HashMap<Rel, Rel>,
}

impl<'p> Planner<'p> {
    pub(super) fn new(spark: &'p mut Spark, context: &'p Context, root: &Rel) -> Self {
        let Sharing { driven, shared } = Sharing::of(root);
        Self { spark, context, driven, shared, done: HashMap::new() }
    }

    pub(super) async fn run(spark: &mut Spark, context: &Context, rel: &Rel) -> Result<Rel> {
        let rel = context.with_clock_set(rel);
        Planner::new(spark, context, &rel).plan(&rel, &[]).await
    }

    /// The rows of `rel` that are `wanted`, with the same columns.
    pub(super) fn plan<'a>(
        &'a mut self,
        rel: &'a Rel,
        wanted: &'a [KeyRanges],
    ) -> BoxFuture<'a, Result<Rel>> {
        async move {
            if !wanted.is_empty() && !self.shared.contains(rel) {
                return self.compute(rel, wanted).await;
            }
            if !self.done.contains_key(rel) {
                let planned = match self.shared.contains(rel) {
                    true => self.share(rel).await?,
                    false => self.compute(rel, &[]).await?,
                };
                self.done.insert(rel.clone(), planned);
            }
            Ok(keep(&self.done[rel], wanted))
        }
        .boxed()
    }

    /// The rows of `rel`, in a form that is cheap to read again.
    async fn share(&mut self, rel: &Rel) -> Result<Rel> {
        let Some(located) = own_rows_with(&self.spark.position, rel, self.context) else {
            let planned = self.compute(rel, &[]).await?;
            return if is_plain(&planned) { Ok(planned) } else { self.spark.store(&planned).await };
        };
        // Once stored, a position is a value like any other.
        let columns = [rel.columns(), &[self.spark.position.fresh_copy()]].concat();
        let planned = self.compute(&located, &[]).await?.rename(&columns);
        let stored = self.spark.store(&planned).await?;
        self.spark.own_rows = Some(stored.clone());
        Ok(stored.select(rel.columns()))
    }

    async fn compute(&mut self, rel: &Rel, wanted: &[KeyRanges]) -> Result<Rel> {
        let (below, here) = split(rel, wanted);
        let planned = match rel.node() {
            Node::Scan(scan @ Scan { view: View::Change(weight), .. }) => {
                keep(&self.change(rel, scan, weight), &below)
            }
            _ if let Some((scan, conditions)) = filtered_scan(rel) => {
                let files = self.files(scan, conditions, &below);
                keep(
                    &self.spark.scan(files, scan.columns.clone()).filter(conditions.to_vec()),
                    &below,
                )
            }
            Node::Join(join) if join.kind == JoinKind::Inner && !rel.is_volatile() => {
                self.inner_joins(rel, &below).boxed().await?
            }
            Node::Join(join) => self.join(rel, join, &below).boxed().await?,
            Node::Net { input, weight } => {
                let input = self.plan(input, &below).await?;
                self.spark.consolidate(&input, weight)
            }
            // No part of a round can be run ahead of the recursion.
            Node::Recursive(_) => rel.transform(&mut |part| match part.node() {
                Node::Scan(scan) if scan.source != Source::LastRound => {
                    let files = self.files(scan, &[], &[]);
                    self.spark.scan(files, scan.columns.clone())
                }
                _ => part,
            }),
            _ => self.over_inputs(rel, &below).await?,
        };
        Ok(keep(&planned.select(rel.columns()), &here))
    }

    /// The operator as it is, over its planned inputs.
    pub(super) async fn over_inputs(&mut self, rel: &Rel, wanted: &[KeyRanges]) -> Result<Rel> {
        let mut inputs = Vec::new();
        for input in rel.inputs() {
            inputs.push(self.plan(input, &concerning(input, wanted)).await?);
        }
        Ok(rel.with_inputs(&inputs))
    }

    /// The files of a scan that may hold a row which meets the conditions and is wanted.
    pub(super) fn files(&self, scan: &Scan, conditions: &[Scalar], wanted: &[KeyRanges]) -> Files {
        let source = &self.context.sources[&scan.source];
        let files = match scan.view {
            View::At(Moment::After) => &source.after,
            View::At(Moment::Before) => &source.change.before,
            View::Appended | View::Change(_) => &source.change.added,
        };
        let conditions = conditions.iter().cloned().chain(in_ranges(wanted)).collect_vec();
        files.prune(
            &FileScan { files, columns: &scan.columns, conditions: &conditions, filters: &[] }
                .predicate(),
        )
    }

    /// The rows of the files that a plan would read.
    #[recursive]
    pub(super) fn rows_to_read(&self, rel: &Rel, wanted: &[KeyRanges]) -> u64 {
        let (below, _) = split(rel, wanted);
        match filtered_scan(rel) {
            _ if self.driven.contains(rel) => 0,
            Some((scan, conditions)) => self.files(scan, conditions, &below).rows(),
            None => rel
                .inputs()
                .into_iter()
                .map(|input| self.rows_to_read(input, &concerning(input, &below)))
                .sum(),
        }
    }

    fn change(&mut self, rel: &Rel, scan: &Scan, weight: &Column) -> Rel {
        let (source, spark) = (&self.context.sources[&scan.source], &mut *self.spark);
        if let Some(consolidated) = spark.consolidated.get(rel) {
            return consolidated.clone();
        }
        // A hidden table's columns have the names that stored rows have.
        if let Some(Applied { files, columns }) = spark.applied.get(source.span()).cloned() {
            let read = scan
                .columns
                .iter()
                .cloned()
                .chain([(weight.clone(), format!("c{columns}"))])
                .collect();
            let change = spark.scan(files, read);
            return if scan.columns.len() == columns {
                change
            } else {
                spark.consolidate(&change, weight)
            };
        }
        let sides =
            [(&source.change.added, 1), (&source.change.removed, -1)].map(|(files, sign)| {
                let rows = spark.scan(files.clone(), scan.columns.clone());
                rows.project(passed(rows.columns()).chain([(weight.clone(), Scalar::bigint(sign))]))
            });
        spark.consolidate(&Rel::union(rel.columns(), sides), weight)
    }
}

impl Spark {
    /// The least and the greatest weight of a planned change, as far as statistics tell.
    pub(super) fn weights(&self, change: &Rel, weight: &Column) -> (f64, f64) {
        self.ranges(change, &weight.scalar())
            .and_then(|ranges| ranges.limits())
            .unwrap_or((f64::MIN, f64::MAX))
    }

    /// A change that only adds has nothing to cancel.
    fn consolidate(&self, change: &Rel, weight: &Column) -> Rel {
        if self.weights(change, weight).0 > 0.0 {
            change.clone()
        } else {
            change.consolidate(weight)
        }
    }
}

/// If `rel` looks up whole rows of the table that is to change: the same, with their `position`.
fn own_rows_with(position: &Column, rel: &Rel, context: &Context) -> Option<Rel> {
    let Node::Join(Join { kind: JoinKind::Semi, left, right, .. }) = rel.node() else {
        return None;
    };
    let Node::Scan(scan @ Scan { view: View::At(_), .. }) = left.node() else { return None };
    let files = &context.sources.get(&scan.source)?.after;
    let is_whole = context.own_rows.as_ref()?.are_read_by(scan, files);
    let is_flat = left.columns().iter().all(|column| !column.data_type().is_nested());

    let columns = scan.columns.iter().cloned().chain([(position.clone(), String::new())]).collect();
    let left = Node::Scan(Scan { columns, ..scan.clone() }).into();
    (is_whole && is_flat).then(|| rel.with_inputs(&[left, right.clone()]))
}

/// A scan of a table's rows, with the conditions on it.
pub(super) fn filtered_scan(rel: &Rel) -> Option<(&Scan, &[Scalar])> {
    let (input, conditions) = match rel.node() {
        Node::Filter { input, conditions } if !rel.is_volatile() => (input, &conditions[..]),
        _ => (rel, &[][..]),
    };
    let Node::Scan(scan) = input.node() else { return None };
    (!matches!(scan.view, View::Change(_)) && scan.source != Source::LastRound)
        .then_some((scan, conditions))
}

/// Whether it only reads files. Then reading it twice is cheap, and Spark knows how large it is.
pub(super) fn is_plain(rel: &Rel) -> bool {
    rel.nodes().iter().all(|rel| {
        let is_narrow =
            matches!(rel.node(), Node::Filter { .. } | Node::Project { .. } | Node::Union { .. });
        (is_narrow || rel.inputs().is_empty()) && !rel.is_volatile()
    })
}

/// What an operator can pass to its inputs, in their terms, and what it must apply to its own
/// result.
fn split(rel: &Rel, wanted: &[KeyRanges]) -> (Vec<KeyRanges>, Vec<KeyRanges>) {
    wanted.iter().partition_map(|wanted| match passes_down(rel, &wanted.value) {
        Some(value) => itertools::Either::Left(KeyRanges { value, ..wanted.clone() }),
        None => itertools::Either::Right(wanted.clone()),
    })
}

pub(super) fn concerning(input: &Rel, wanted: &[KeyRanges]) -> Vec<KeyRanges> {
    wanted.iter().filter(|wanted| input.covers(&wanted.value)).cloned().collect()
}

fn in_ranges(wanted: &[KeyRanges]) -> impl Iterator<Item = Scalar> {
    wanted.iter().filter_map(|wanted| Some(wanted.ranges.as_ref()?.holding(&wanted.value)))
}

fn keep(rows: &Rel, wanted: &[KeyRanges]) -> Rel {
    wanted.iter().fold(rows.filter(in_ranges(wanted)), |rows, wanted| match &wanted.keys {
        Some((keys, op)) => {
            let keys = keys.fresh_copy();
            rows.join(
                JoinKind::Semi,
                &keys,
                [wanted.value.clone().compare(*op, keys.columns()[0].scalar())],
            )
        }
        None => rows,
    })
}
