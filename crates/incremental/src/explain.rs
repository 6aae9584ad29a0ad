//! What a stage keeps, and what makes it costly to maintain, in the user's terms.

use atoll_ir::{
    AggregateCall, AggregateFunction, Column, Equality, JoinKind, Node, Query, Rel, Scalar, Source,
};
use itertools::Itertools;

use crate::advice::Advice;
use crate::aggregates::mergeable;
use crate::obstacle::Obstacle;
use crate::rules::{recompute, window};
use crate::stage::{Rule, Stage};
use crate::users_names::UsersNames;

impl Stage {
    /// What its table holds, and how that is kept up to date.
    pub fn summary(&self) -> String {
        self.summary_with(&|key| key.name().into())
    }

    /// The same, with its keys named as they are in the query that it is a stage of.
    pub fn summary_in(&self, query: &Query) -> String {
        let names = UsersNames::of(query, &self.query);
        self.summary_with(&|key| names.of_column(key))
    }

    fn summary_with(&self, name: &dyn Fn(&Column) -> String) -> String {
        let per = match recompute::keys(&self.query) {
            [] => String::new(),
            keys => format!(" per ({})", keys.iter().map(name).join(", ")),
        };
        match (self.rule, self.query.node()) {
            (Rule::MergeAggregate, _) => format!("one row of totals{per}, merged with the change"),
            (Rule::MergeTopK(_), Node::TopK(top)) if top.limit == Some(1) => {
                format!("the first row{per}, merged with the change")
            }
            (Rule::MergeTopK(_), Node::TopK(top)) => {
                format!(
                    "up to {} first rows{per}, merged with the change",
                    top.limit.unwrap_or_default()
                )
            }
            (Rule::RecomputeGroups, Node::Aggregate(_)) => {
                format!("one row{per}; groups that change are recomputed")
            }
            (Rule::MergeRanks(_), _) => {
                format!("the rows of the first ranks{per}, merged with the change")
            }
            (Rule::RecomputeReached, _) => {
                "every row of its input; those that a change can reach are recomputed".into()
            }
            (Rule::RecomputeGroups | Rule::RecomputePartitions, _) => {
                format!("every row of its input; partitions{per} that change are recomputed")
            }
            (Rule::FollowRecursion, _) => "every row of the recursion with its depth; a change is followed from level to level".into(),
            (Rule::RecomputeAll, _) => "its result, recomputed when a source changes".into(),
            _ => "the result, updated by the change".into(),
        }
    }

    pub fn advice(&self) -> Vec<Advice> {
        let own = match self.obstacle() {
            Some(obstacle @ Obstacle::Volatile(_)) => Some(Advice::new(
                format!("{obstacle}, so its stage is recomputed and all of its rows change"),
                "derive the value from the row, for example as a hash of its key",
            )),
            Some(obstacle) => Some(Advice::new(
                format!("{obstacle}, so its stage is recomputed"),
                "a full refresh on the embedded engine makes it incremental, if its step reads the last round once and does not aggregate it",
            )),
            None => self.cost_of_rule(),
        };
        let nodes = self.query.nodes();
        let all = own.into_iter().chain(nodes.iter().filter_map(cost_of_operator));
        all.unique().collect()
    }

    fn cost_of_rule(&self) -> Option<Advice> {
        let whole = recompute::keys(&self.query).is_empty();
        match (self.rule, self.query.node()) {
            (Rule::RecomputeReached, Node::Window(window)) if whole && window::runs_on(window) => {
                Some(Advice::new(
                    "a running window without PARTITION BY is recomputed from the first changed row to its end",
                    "add PARTITION BY, unless changes come only near the end of its order",
                ))
            }
            (Rule::RecomputePartitions, _) if whole => Some(Advice::new(
                "this window, which has no PARTITION BY, is recomputed over its whole input on any change",
                "add PARTITION BY, or aggregate first so that the input is small",
            )),
            (Rule::RecomputeGroups, Node::TopK(_)) => Some(Advice::new(
                "OFFSET without LIMIT is recomputed over its whole input on any change",
                "add a LIMIT",
            )),
            (Rule::RecomputeGroups, Node::Aggregate(aggregate))
                if !aggregate.calls.iter().all(is_of_counts) =>
            {
                Some(Advice::new(
                    format!(
                        "one of its aggregates cannot be merged, so any change reads {} again",
                        if whole { "the whole input" } else { "all rows of its groups" }
                    ),
                    "group by a key that the source is clustered by, such as a day",
                ))
            }
            (Rule::MergeAggregate, Node::Aggregate(aggregate)) => {
                aggregate.calls.iter().find_map(|(column, call)| mergeable(column, call)?.advice())
            }
            _ => None,
        }
    }
}

fn cost_of_operator(rel: &Rel) -> Option<Advice> {
    let reads_table =
        |rel: &Rel| rel.sources().iter().any(|source| matches!(source, Source::Table(_)));
    match rel.node() {
        Node::Filter { .. } => None,
        _ if rel.scalars().into_iter().any(Scalar::reads_clock) => Some(Advice::new(
            "a value computed from the clock changes every row whenever the clock moves",
            "use the clock only in WHERE, or apply it when the table is read",
        )),
        Node::Join(join) if !join.left.sources().is_empty() && !join.right.sources().is_empty() => {
            let keyed = |condition| {
                Equality::between(condition, join.left.columns(), join.right.columns()).is_some()
            };
            if join.conditions.iter().any(keyed) {
                None
            } else if join.kind == JoinKind::Inner
                && reads_table(&join.left) != reads_table(&join.right)
            {
                Some(Advice::new(
                    "every row is paired with a total, so all of them are read again when that total changes",
                    "relate each row to the total of its own group, or round the total so that it changes seldom",
                ))
            } else {
                (reads_table(&join.left) || reads_table(&join.right)).then(|| {
                    Advice::new(
                        "a join without an equality compares each changed row with the whole other side",
                        "add an equality, for example on a day or a bucket that both sides share",
                    )
                })
            }
        }
        _ => None,
    }
}

/// Whether a call reads counts of values, and not rows.
fn is_of_counts((_, call): &(Column, AggregateCall)) -> bool {
    call.function == AggregateFunction::Percentile && call.args.len() == 3
}
