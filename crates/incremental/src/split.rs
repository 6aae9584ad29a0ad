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
use atoll_ir::{Column, Moment, Node, Op, Query, Rel, Scalar, Scan, Source, prune};

use crate::rewrites::partitions::Partitions;
use crate::rewrites::{self, Choices};
use crate::rules::{merge_aggregate, recursion, window};
use crate::stage::{Rule, Stage};

/// The stages of a query with no rewrite chosen.
pub fn split(query: &Query) -> Vec<Stage> {
    split_with(query, &Choices::default())
}

/// The stages of a query, each after those that it reads.
pub fn split_with(query: &Query, choices: &Choices) -> Vec<Stage> {
    let (plan, partitions) = rewrites::apply(query, choices);
    let mut splitter = Splitter { stages: Vec::new(), partitions, choices };
    let outputs = query.output_columns();
    let rest = prune(&plan.transform(&mut |rel| splitter.cut(rel)), &outputs);
    let names = query.outputs.iter().map(|(name, _)| name.clone());
    let mut stages = splitter.stages;
    // The last hidden stage is the model's table itself if that shows all of its columns, and just
    // those.
    let (query, columns, rule) = match stages.last().and_then(|last| shown_columns(&rest, last)) {
        Some(columns) if let Some(last) = stages.pop() => (last.query, columns, last.rule),
        _ => (rest, outputs, Rule::Stateless),
    };
    stages.push(Stage::new(
        &stages,
        query,
        columns.into_iter().zip(names).collect(),
        rule,
        choices,
    ));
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

struct Splitter<'c> {
    choices: &'c Choices,
    partitions: Partitions,
    stages: Vec<Stage>,
}

impl Splitter<'_> {
    fn cut(&mut self, rel: Rel) -> Rel {
        let rule = match rel.node() {
            Node::Recursive(recursive)
                if self.choices.keep_levels()
                    && let Some(levelled) = recursion::with_levels(recursive) =>
            {
                return self.store(&levelled, Rule::FollowRecursion).select(rel.columns());
            }
            Node::Recursive(_) => return self.store(&rel, Rule::RecomputeAll),
            _ if rel.is_volatile() => Rule::RecomputeAll,
            Node::Aggregate(aggregate) if merge_aggregate::applies(aggregate) => {
                Rule::MergeAggregate
            }
            Node::TopK(top) if let Some(limit) = top.limit => {
                Rule::MergeTopK(limit.saturating_add(top.offset))
            }
            Node::Window(window)
                if window::can_narrow(window) && !self.partitions.are_small(window) =>
            {
                Rule::RecomputeReached
            }
            Node::Window(_) => Rule::RecomputePartitions,
            Node::Aggregate(_) | Node::TopK(_) => Rule::RecomputeGroups,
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
                let kept = Some(self.partitions.rows_to_store(top, needed));
                let stored =
                    self.store(&top.input.top_k(&top.partition, &top.order, 0, kept), rule);
                if kept == top.limit { stored } else { rel.with_inputs(&[stored]) }
            }
            (Node::Window(window), _)
                if let Some((rank, first)) = self.partitions.first_ranks(window) =>
            {
                let most = Scalar::int(first.stored.try_into().unwrap_or(i32::MAX));
                self.store(
                    &rel.filter([rank.scalar().compare(Op::LtEq, most)]),
                    Rule::MergeRanks(first.needed),
                )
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
        let stage = Stage::new(&self.stages, stored.clone(), columns.collect(), rule, self.choices);
        let known = self.stages.iter().position(|other| other.fingerprint == stage.fingerprint);
        let scan = stage.scan(known.unwrap_or(stage.index), Moment::After).select(query.columns());
        if known.is_none() {
            self.stages.push(stage);
        }
        scan
    }
}
