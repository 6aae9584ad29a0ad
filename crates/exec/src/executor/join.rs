//! Runs an outer, semi, anti or mark join: reads one side, and passes its keys to the other where
//! the kind allows.

use atoll_ir::{Column, Join, JoinKind, Rel};
use datafusion_common::Result;

use super::Executor;
use crate::columns::among;
use crate::runtime_filter::{self, RuntimeFilter};
use crate::streams::{BatchStreams, Gathered};

impl Executor<'_> {
    /// `filters` concerns the left side.
    pub(crate) async fn join(
        &self,
        join: &Join,
        needed: &[Column],
        filters: &[RuntimeFilter],
    ) -> Result<BatchStreams> {
        let Join { kind, left, right, conditions } = join;
        let [of_left, of_right] =
            [left, right].map(|side| among(side.columns(), needed, conditions));
        let passed_on = |read: &Gathered, target: &Rel| {
            let Some(rows) = read.held() else { return Ok(Vec::new()) };
            RuntimeFilter::for_join(rows, conditions, target.columns())
                .map(|keys| self.worthwhile(target, keys))
        };
        let of_right_keys = runtime_filter::across(join, filters);
        let left_first = match (self.driven.contains(left), self.driven.contains(right)) {
            (true, true) => *kind != JoinKind::Semi,
            (false, false) => {
                let (left, right) =
                    (self.estimate(left, filters), self.estimate(right, &of_right_keys));
                // Only the left side's keys can prune the other, unless this is a semi join.
                if *kind == JoinKind::Semi {
                    left.effort() < right.effort()
                } else {
                    left.rows < right.rows || left.rows < 10_000.0
                }
            }
            (is_driven, _) => is_driven,
        };
        let (left, right) = if left_first {
            let left = self.gather(left, &of_left, filters).await?;
            if left.is_empty() && *kind != JoinKind::Full {
                return Ok(BatchStreams::empty(needed));
            }
            let keys = if *kind == JoinKind::Full { Vec::new() } else { passed_on(&left, right)? };
            let right = self.run(right, &of_right, &keys).await?;
            let small =
                if left.held().is_some() { 1 << 16 } else { self.resources().max_held_bytes };
            (left, right.gather(small).await?)
        } else {
            let right = self.gather(right, &of_right, &of_right_keys).await?;
            if right.is_empty() && *kind == JoinKind::Semi {
                return Ok(BatchStreams::empty(needed));
            }
            let keys = if *kind == JoinKind::Semi { passed_on(&right, left)? } else { Vec::new() };
            (
                Gathered::Streaming(self.run(left, &of_left, &[filters, &keys].concat()).await?),
                right,
            )
        };
        self.resources().join(kind, left, right, conditions, needed).await
    }
}
