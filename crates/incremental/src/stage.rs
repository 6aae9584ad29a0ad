//! One stored table of a model, and the plan of its change.

use arrow::datatypes::DataType;
use atoll_ir::{Column, Moment, Node, Op, Rel, Scalar, Scan, Source, View};
use atoll_types::datetime::Zone;

use crate::changed::ChangedSources;
use crate::delta::Delta;
use crate::derive::Deriver;
use crate::obstacle::{Obstacle, Result};
use crate::rewrites::Choices;
use crate::rules::{merge_aggregate, merge_top_k, recompute, recursion, window};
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
    /// Of a filter over a window. They need the rows up to this rank.
    MergeRanks(u64),
    /// Of a recursion whose last column is the level.
    FollowRecursion,
    RecomputeGroups,
    /// Of a window, from its stored rows.
    RecomputePartitions,
    RecomputeReached,
    RecomputeAll,
}

/// How finely a stage reads the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockUse {
    /// In UTC.
    Date,
    DateIn(Zone),
    Instant,
}

/// The coarser comes first, and zones go by their names.
impl Ord for ClockUse {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let key = |clock: &Self| match clock {
            Self::Date => (0, None),
            Self::DateIn(zone) => (1, Some(zone.to_string())),
            Self::Instant => (2, None),
        };
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for ClockUse {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Stage {
    pub(crate) fn new(
        earlier: &[Stage],
        query: Rel,
        columns: Vec<(Column, String)>,
        rule: Rule,
        choices: &Choices,
    ) -> Self {
        let index = earlier.len();
        let query = query.after_pass("cutting a stage");
        let stored: Vec<_> = columns.iter().map(|(column, _)| column.clone()).collect();
        // Two calls of `uuid()` that read alike are still two calls.
        let tag = match rule {
            Rule::RecomputeAll if query.is_volatile() => Some(index as u64),
            Rule::MergeTopK(needed) | Rule::MergeRanks(needed) => Some(needed),
            _ => None,
        };
        let tag = tag.map(|tag| (Column::new("tag", DataType::Int64), Scalar::bigint(tag as i64)));
        let fingerprint = choices
            .as_hashed(&query.select(&stored).extend(tag))
            .fingerprint(&|stage| earlier[stage].fingerprint.clone());
        Self { index, query, columns, fingerprint, rule }
    }

    pub(crate) fn scan(&self, index: usize, moment: Moment) -> Rel {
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
        if let (Rule::FollowRecursion, Node::Recursive(recursive)) = (self.rule, op.node()) {
            let not_linear = || Obstacle::Recursive(recursive.name.clone());
            let step = recursion::step_over(recursive, &stored.select(op.columns()))
                .ok_or_else(not_linear)?;
            let start =
                deriver.versions(&recursive.seed)?.delta.plus(deriver.versions(&step)?.delta);
            let delta = match purpose {
                _ if start.is_empty() => start,
                Purpose::Refresh => recursion::delta(recursive, &start).ok_or_else(not_linear)?,
                _ => Delta::replacing(&stored, op, &deriver.weight).consolidated(),
            };
            let plan = delta.rel().select(&[stored.columns(), &[deriver.weight]].concat());
            return Ok(plan.after_pass("deriving a recursion's change"));
        }
        let input = deriver.versions(match self.rule {
            Rule::Stateless => op,
            Rule::MergeRanks(_) => op.inputs()[0].inputs()[0],
            _ => op.inputs()[0],
        })?;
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
            (Rule::MergeRanks(needed), Node::Filter { input: ranked, .. })
                if let Node::Window(window) = ranked.node() =>
            {
                merge_top_k::delta_of_ranks(op, window, needed, &input, &stored)?
            }
            (Rule::RecomputeReached, Node::Window(window)) if purpose == Purpose::Refresh => {
                window::reached_rows(op, window, &input, &stored)?
            }
            (_, Node::Window(window)) => window::whole_partitions(op, window, &input, &stored)?,
            _ => recompute::delta(op, &input, Some(&stored)),
        };
        let plan =
            delta.consolidated().rel().select(&[stored.columns(), &[deriver.weight]].concat());
        Ok(plan.after_pass("deriving a stage's change"))
    }

    /// Why it is recomputed whenever a source changes, if it is.
    pub fn obstacle(&self) -> Option<Obstacle> {
        self.query.nodes().iter().rev().find_map(|rel| match rel.node() {
            Node::Recursive(recursive) if self.rule != Rule::FollowRecursion => {
                Some(Obstacle::Recursive(recursive.name.clone()))
            }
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
            .filter(|key| !atoll_types::has_parts(key.data_type()))
            .filter_map(name)
            .collect()
    }

    /// Whether another engine can compute it, and its change.
    pub fn is_portable(&self) -> bool {
        self.rule != Rule::FollowRecursion && self.query.nodes().iter().all(|rel| {
            let has_own_aggregate = matches!(rel.node(), Node::Aggregate(aggregate) if aggregate.calls.iter().any(|(_, call)| !call.function.is_portable()));
            let is_stored = matches!(rel.node(), Node::Scan(_)) || *rel == self.query;
            let has_variant = is_stored && rel.columns().iter().any(|column| atoll_scalar::holds_variant(column.data_type()));
            !has_own_aggregate && !has_variant && !rel.scalars().into_iter().any(atoll_scalar::reads_state)
        })
    }

    pub fn clock_use(&self) -> Option<ClockUse> {
        let nodes = self.query.nodes();
        let readers =
            nodes.iter().flat_map(|rel| rel.scalars()).filter(|scalar| scalar.reads_clock());
        let mut zones = Vec::new();
        let mut without_date = |part: &Scalar| {
            let is_date = part.op() == Some(Op::Cast) && part.data_type() == DataType::Date32;
            zones.push(atoll_scalar::zone_of_clock(part.args().first().filter(|_| is_date)?)?);
            Some(Scalar::null(&DataType::Date32))
        };
        let is_finer = { readers }.any(|scalar| scalar.replace(&mut without_date).reads_clock());
        zones.dedup();
        match zones[..] {
            [] if !is_finer => None,
            [Zone::UTC] if !is_finer => Some(ClockUse::Date),
            [zone] if !is_finer => Some(ClockUse::DateIn(zone)),
            _ => Some(ClockUse::Instant),
        }
    }
}
