//! Plans a join from its small side, so that the large one is pruned and never shuffled whole.

use atoll_ir::{Column, Equality, Join, JoinKind, Op, Rel, Scalar};
use itertools::Itertools;

use super::plan::{KeyRanges, Planner, concerning, filtered_scan, is_plain};
use crate::Result;

/// So many equalities are enough to prune by, and the first few to test each row by.
const RANGED_KEYS: usize = 4;
const EXACT_KEYS: usize = 2;

/// Keys that are not this many times fewer than the rows to read would remove too few of them.
const WORTH_SENDING: u64 = 4;

/// A table that is this many times a small one is worth a job that finds the ranges of the keys.
const WORTH_MEASURING: u64 = 20;

impl Planner<'_> {
    /// Whether a side has few rows: because it starts from a change, or because only a few keys are
    /// wanted of it.
    fn leads(&self, side: &Rel, wanted: &[KeyRanges]) -> bool {
        self.driven.contains(side)
            || wanted.iter().any(|wanted| wanted.keys.is_some() && side.covers(&wanted.value))
    }

    /// Any join but an inner one. What is `wanted` concerns its left side.
    pub(super) async fn join(
        &mut self,
        rel: &Rel,
        join: &Join,
        wanted: &[KeyRanges],
    ) -> Result<Rel> {
        let Join { kind, left, right, conditions } = join;
        if *kind == JoinKind::Semi && self.driven.contains(right) && !self.driven.contains(left) {
            let right = self.plan(right, &[]).await?;
            let (right, left) = self.narrowed(right, left, wanted, conditions, true).await?;
            return Ok(rel.with_inputs(&[left, right]));
        }
        if *kind == JoinKind::Full || !self.leads(left, wanted) {
            return self.over_inputs(rel, wanted).await;
        }
        let left = self.plan(left, wanted).await?;
        // Spark can broadcast only the right side of these joins, so that is what must be made
        // small.
        let (left, right) = self.narrowed(left, right, &[], conditions, false).await?;
        Ok(rel.with_inputs(&[left, right]))
    }

    /// Starts at the change, and takes next whichever input adds the fewest rows for each row so
    /// far.
    pub(super) async fn inner_joins(&mut self, rel: &Rel, wanted: &[KeyRanges]) -> Result<Rel> {
        let (mut parts, mut conditions) = rel.reorderable_joins();
        let driven = parts.iter().position(|part| self.driven.contains(part));
        let Some(first) = driven.or_else(|| parts.iter().position(|part| self.leads(part, wanted)))
        else {
            return self.over_inputs(rel, wanted).await;
        };
        let first = parts.remove(first);
        let mut joined = self.plan(&first, &concerning(&first, wanted)).await?;
        let rank = |planner: &Self, joined: &Rel, part: &Rel, conditions: &[Scalar]| {
            let matches = equalities(joined, part, conditions)
                .iter()
                .map(|e| planner.matches(part, &e.right))
                .min();
            (matches.unwrap_or(u64::MAX), planner.rows_to_read(part, &[]))
        };
        while let Some(next) =
            parts.iter().position_min_by_key(|part| rank(self, &joined, part, &conditions))
        {
            let part = parts.remove(next);
            let both = joined.join(JoinKind::Inner, &part, []);
            let on = conditions.extract_if(.., |condition| both.covers(condition)).collect_vec();
            let (small, part) =
                self.narrowed(joined, &part, &concerning(&part, wanted), &on, true).await?;
            joined = small.join(JoinKind::Inner, &part, on);
        }
        Ok(joined)
    }

    /// About how many rows of a table share one value of its key; 1 if statistics cannot tell.
    fn matches(&self, part: &Rel, key: &Scalar) -> u64 {
        let of_scan = |rel: &Rel| {
            let (scan, _) = filtered_scan(rel)?;
            let (_, name) =
                scan.columns.iter().find(|(column, _)| Some(column) == key.as_column())?;
            let files = self.files(scan, &[], &[]);
            files
                .range(name)
                .map(|(low, high)| (files.rows() as f64 / (high - low + 1.0)).round() as u64)
        };
        part.nodes().iter().find_map(of_scan).unwrap_or(1).max(1)
    }

    /// Both sides of a join, given the `small` one as planned. Of the `other`, just what can match
    /// is read.
    ///
    /// `is_broadcast` says whether the join can send the small side to each task, and so sift a
    /// plain scan by itself.
    pub(super) async fn narrowed(
        &mut self,
        mut small: Rel,
        other: &Rel,
        inherited: &[KeyRanges],
        conditions: &[Scalar],
        is_broadcast: bool,
    ) -> Result<(Rel, Rel)> {
        let mut keys = equalities(&small, other, conditions);
        keys.retain(|key| {
            !key.left.can_fail() && !key.right.can_fail() && !self.driven.contains(other)
        });
        keys.truncate(RANGED_KEYS);
        let by_statistics = |planner: &Self, small: &Rel| {
            let one = |key: &Equality| {
                let ranges = planner.spark.ranges(small, &key.left);
                let ranges = ranges
                    .map(|ranges| if key.null_safe { ranges } else { ranges.without_nulls() });
                KeyRanges { value: key.right.clone(), ranges, keys: None }
            };
            keys.iter().map(one).chain(inherited.iter().cloned()).collect_vec()
        };
        let (mut wanted, few) = (by_statistics(self, &small), self.spark.small_table_rows);
        if self.rows_to_read(other, &wanted) > few && !is_plain(&small) {
            small = self.spark.store(&small).await?;
            wanted = by_statistics(self, &small);
        }
        if small.is_empty() {
            return Ok((small, Rel::empty(other.columns())));
        }
        let is_worth = |planner: &Self, wanted: &[KeyRanges], times: u64| {
            let least =
                few.saturating_mul(times).max(planner.spark.rows_read(&small) * WORTH_SENDING);
            planner.rows_to_read(other, wanted) > least
        };
        if is_worth(self, &wanted, WORTH_MEASURING)
            && let Some((key, wanted)) =
                keys.iter().zip(&mut wanted).find(|(_, wanted)| wanted.ranges.is_some())
            && let Some(known) = wanted.ranges.take()
        {
            wanted.ranges = Some(self.spark.measure(&small, &key.left, known).await?);
        }
        if is_worth(self, &wanted, 1) && !(is_broadcast && is_plain(other)) {
            for (key, wanted) in keys.iter().zip(&mut wanted).take(EXACT_KEYS) {
                let values =
                    small.project([(Column::new("key", key.left.data_type()), key.left.clone())]);
                wanted.keys = Some((values, if key.null_safe { Op::NullSafeEq } else { Op::Eq }));
            }
        }
        wanted.retain(|wanted| wanted.ranges.is_some() || wanted.keys.is_some());
        Ok((small, self.plan(other, &wanted).await?))
    }
}

fn equalities(left: &Rel, right: &Rel, conditions: &[Scalar]) -> Vec<Equality> {
    conditions
        .iter()
        .filter_map(|condition| Equality::between(condition, left.columns(), right.columns()))
        .collect()
}
