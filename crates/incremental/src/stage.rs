//! Cuts a query above each operator that needs state: aggregates, windows, top-k, and what has no
//! delta rule.
//!
//! ```text
//! Filter total > 100                    stage 0:  Aggregate by cust: sum(n), count(n), count(*)
//!   Aggregate by cust: sum(n)      ⇒                Scan orders
//!     Scan orders                       stage 1:  Filter total > 100
//!                                                   Scan stage 0
//! ```
//!
//! Each piece but the last is stored as a hidden table, and the piece above reads it as one more
//! source.

use std::collections::HashSet;

use arrow::datatypes::DataType;
use atoll_ir::{Column, Moment, Node, Op, Query, Rel, Scalar, Scan, Source, View, prune};

use crate::changed::ChangedSources;
use crate::derive::Deriver;
use crate::obstacle::{Obstacle, Result};
use crate::rules::{merge_aggregate, merge_top_k, recompute};
use crate::versions::Purpose;

/// One stored table of a model.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Its position, by which [`Source::Stage`] names it. The last stage is the model's own table.
    pub index: usize,
    /// What it holds, in terms of tables and earlier stages.
    pub query: Rel,
    /// The table's columns, in order, with their names: all the columns of `query`.
    pub columns: Vec<(Column, String)>,
    /// The same for two stages just if they hold the same rows.
    pub fingerprint: String,
    pub(crate) rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Derives the change from its sources' changes, and reads nothing of its own.
    Stateless,
    MergeAggregate,
    /// The stages above need this many rows of each partition.
    MergeTopK(u64),
    RecomputeGroups,
    RecomputeAll,
}

/// How finely a stage reads the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClockUse {
    Date,
    Instant,
}

/// The stages of a query, each after those that it reads.
pub fn split(query: &Query) -> Vec<Stage> {
    let mut splitter = Splitter::default();
    let outputs = query.output_columns();
    let rest = prune(&query.rel.select(&outputs).transform(&mut |rel| splitter.cut(rel)), &outputs);
    let names = query.outputs.iter().map(|(name, _)| name.clone());
    let mut stages = splitter.stages;
    // The last hidden stage is the model's table itself if that shows all of its columns, and just
    // those.
    let (query, columns, rule) = match stages.last().and_then(|last| shown_columns(&rest, last)) {
        Some(columns) if let Some(last) = stages.pop() => (last.query, columns, last.rule),
        _ => (rest, outputs, Rule::Stateless),
    };
    stages.push(Stage::new(&stages, query, columns.into_iter().zip(names).collect(), rule));
    stages
}

fn shown_columns(rest: &Rel, last: &Stage) -> Option<Vec<Column>> {
    let (scan, shown) = match rest.node() {
        Node::Project { input, items } => {
            (input, items.iter().map(|(_, value)| value.as_column()).collect::<Option<Vec<_>>>()?)
        }
        _ => (rest, rest.columns().iter().collect()),
    };
    let Node::Scan(Scan { source: Source::Stage(index), columns, .. }) = scan.node() else {
        return None;
    };
    let stored = |shown: &&Column| {
        let (_, name) = columns.iter().find(|(column, _)| column == *shown)?;
        last.columns.iter().find(|(_, own)| own == name).map(|(column, _)| column.clone())
    };
    let shown = shown.iter().map(stored).collect::<Option<Vec<_>>>()?;
    let whole = shown.len() == last.columns.len()
        && shown.iter().collect::<HashSet<_>>().len() == shown.len();
    (*index == last.index && whole).then_some(shown)
}

#[derive(Default)]
struct Splitter {
    stages: Vec<Stage>,
}

impl Splitter {
    fn cut(&mut self, rel: Rel) -> Rel {
        let rule = match rel.node() {
            Node::Recursive(_) => return self.store(&rel, Rule::RecomputeAll),
            _ if rel.is_volatile() => Rule::RecomputeAll,
            Node::Aggregate(aggregate) if merge_aggregate::applies(aggregate) => {
                Rule::MergeAggregate
            }
            Node::TopK(top) if let Some(limit) = top.limit => {
                Rule::MergeTopK(limit.saturating_add(top.offset))
            }
            Node::Aggregate(_) | Node::Window(_) | Node::TopK(_) => Rule::RecomputeGroups,
            _ => return rel,
        };
        if rel
            .nodes()
            .iter()
            .any(|node| matches!(node.node(), Node::Scan(Scan { source: Source::LastRound, .. })))
        {
            return rel;
        }
        match (rel.node(), rule) {
            (Node::Aggregate(aggregate), Rule::MergeAggregate) => {
                self.store(&merge_aggregate::state(aggregate), rule).select(rel.columns())
            }
            (Node::TopK(top), Rule::MergeTopK(needed)) => {
                let kept = Some(merge_top_k::rows_to_store(top, needed));
                let stored =
                    self.store(&top.input.top_k(&top.partition, &top.order, 0, kept), rule);
                if kept == top.limit { stored } else { rel.with_inputs(&[stored]) }
            }
            _ => self.store(&rel, rule),
        }
    }

    /// Makes a stage of `query`, or finds an equal one, and returns a scan of it.
    fn store(&mut self, query: &Rel, rule: Rule) -> Rel {
        // A table needs a column, and `SELECT 1 FROM t LIMIT 3` reads none.
        let filler = query
            .columns()
            .is_empty()
            .then(|| (Column::new("row", DataType::Boolean), Scalar::boolean(true)));
        let stored = match (filler, query.node()) {
            (Some(filler), Node::TopK(top)) => query.with_inputs(&[top.input.extend([filler])]),
            (filler, _) => query.extend(filler),
        };
        let columns = stored
            .columns()
            .iter()
            .enumerate()
            .map(|(at, column)| (column.clone(), format!("c{at}")));
        let stage = Stage::new(&self.stages, stored.clone(), columns.collect(), rule);
        let known = self.stages.iter().position(|other| other.fingerprint == stage.fingerprint);
        let scan = stage.scan(known.unwrap_or(stage.index), Moment::After).select(query.columns());
        if known.is_none() {
            self.stages.push(stage);
        }
        scan
    }
}

impl Stage {
    fn new(earlier: &[Stage], query: Rel, columns: Vec<(Column, String)>, rule: Rule) -> Self {
        let index = earlier.len();
        let query = query.after_pass("cutting a stage");
        let stored: Vec<_> = columns.iter().map(|(column, _)| column.clone()).collect();
        // Two calls of `uuid()` that read alike are still two calls.
        let tag = match rule {
            Rule::RecomputeAll if query.is_volatile() => Some(index as u64),
            Rule::MergeTopK(needed) => Some(needed),
            _ => None,
        };
        let tag = tag.map(|tag| (Column::new("tag", DataType::Int64), Scalar::bigint(tag as i64)));
        let fingerprint = query
            .select(&stored)
            .extend(tag)
            .fingerprint(&|stage| earlier[stage].fingerprint.clone());
        Self { index, query, columns, fingerprint, rule }
    }

    fn scan(&self, index: usize, moment: Moment) -> Rel {
        Node::Scan(Scan {
            source: Source::Stage(index),
            view: View::At(moment),
            columns: self.columns.clone(),
        })
        .into()
    }

    /// The table's rows.
    pub fn rows(&self) -> Rel {
        self.query
            .select(&self.columns.iter().map(|(column, _)| column.clone()).collect::<Vec<_>>())
    }

    /// The table's change: its columns, then a weight. No row has both signs.
    /// The plan reads the stage's own rows as [`Moment::Before`].
    pub fn delta(&self, changed_sources: &ChangedSources) -> Result<Rel> {
        self.derive(changed_sources, Purpose::Refresh)
    }

    /// The same change by a slower plan, for when [`Self::delta`] has failed on its data. It merges
    /// no totals, since the sum of a change can overflow where neither total does, and it tests
    /// join conditions only on pairs that exist.
    pub fn cautious_delta(&self, changed_sources: &ChangedSources) -> Result<Rel> {
        self.derive(changed_sources, Purpose::Retry)
    }

    fn derive(&self, changed_sources: &ChangedSources, purpose: Purpose) -> Result<Rel> {
        let (op, stored) = (&self.query, self.scan(self.index, Moment::Before));
        let mut deriver = Deriver::new(changed_sources, purpose);
        if let Some(obstacle) = self.obstacle() {
            return Err(obstacle);
        }
        let input =
            deriver.versions(if self.rule == Rule::Stateless { op } else { op.inputs()[0] })?;
        let delta = match (self.rule, op.node()) {
            _ if input.delta.is_empty() => {
                return Ok(Rel::empty(&[stored.columns(), &[deriver.weight]].concat()));
            }
            (Rule::Stateless, _) => input.delta,
            (Rule::MergeAggregate, Node::Aggregate(aggregate)) if purpose == Purpose::Refresh => {
                merge_aggregate::delta(op, aggregate, &input, &stored)
            }
            (Rule::MergeTopK(needed), Node::TopK(top)) => {
                merge_top_k::delta(op, top, needed, &input, &stored)?
            }
            _ => recompute::delta(op, &input, Some(&stored)),
        };
        let plan =
            delta.consolidated().rel().select(&[stored.columns(), &[deriver.weight]].concat());
        Ok(plan.after_pass("deriving a stage's change"))
    }

    /// Why it is recomputed whenever a source changes, if it is.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.query.nodes().iter().rev().find_map(|rel| match rel.node() {
            Node::Recursive(recursive) => Some(Obstacle::Recursive(recursive.name.clone())),
            _ => rel.volatile_function().map(Obstacle::Volatile),
        })
    }

    /// The columns by which its rows are looked up, and so best sorted.
    pub fn keys(&self) -> Vec<String> {
        let name = |key| {
            self.columns.iter().find(|(column, _)| column == key).map(|(_, name)| name.clone())
        };
        recompute::keys(&self.query)
            .iter()
            .filter(|key| !key.data_type().is_nested())
            .filter_map(name)
            .collect()
    }

    pub fn clock_use(&self) -> Option<ClockUse> {
        let nodes = self.query.nodes();
        let readers =
            nodes.iter().flat_map(|rel| rel.scalars()).filter(|scalar| scalar.reads_clock());
        let is_date = |part: &Scalar| {
            part.op() == Some(Op::Cast)
                && part.data_type() == DataType::Date32
                && matches!(part.args(), [Scalar::Clock(_)])
        };
        let finer = |scalar: &Scalar| {
            scalar
                .replace(&mut |part| is_date(part).then(|| Scalar::null(&DataType::Date32)))
                .reads_clock()
        };
        readers.map(|scalar| if finer(scalar) { ClockUse::Instant } else { ClockUse::Date }).max()
    }
}
