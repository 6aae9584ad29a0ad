//! Joins two relations of which neither fits in memory.
//!
//! Both are spilled in parts by their keys, and each pair of parts is joined by itself. A pair that
//! is still too large is split again. If that no longer helps, because its rows share a key or
//! there is none, its right side is read anew for each block of its left.

use std::sync::{Arc, Mutex, PoisonError};

use atoll_ir::{Column, JoinKind, Scalar};
use datafusion_common::Result;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::conditions::Conditions;
use super::unmatched_or_all;
use crate::batches::Batches;
use crate::columns::among;
use crate::resources::{BYTES_PER_ROW_OF_WORK, Resources};
use crate::sizes::threshold;
use crate::spill::{PARTS, Spill, Spilled};
use crate::split::Split;
use crate::streams::{BatchStreams, Gathered};

/// Less than this is held, however low the limit.
const LEAST_HELD: usize = 4 << 20;

#[derive(Clone)]
pub(super) struct JoinOnDisk {
    pub(super) resources: Resources,
    pub(super) kind: JoinKind,
    /// Of the left side and the right.
    pub(super) columns: [Vec<Column>; 2],
    pub(super) conditions: Vec<Scalar>,
    pub(super) needed: Vec<Column>,
}

/// What it takes to hold these rows and look them up.
fn weight(rows: &Spilled) -> usize {
    rows.bytes() + BYTES_PER_ROW_OF_WORK * rows.rows() / 2
}

impl JoinOnDisk {
    pub(super) async fn run(self, sides: [BatchStreams; 2]) -> Result<BatchStreams> {
        let pairs = Arc::new(Mutex::new(self.split(sides, 1).await?));
        let join = Arc::new(self);
        let worker = |_| {
            let (join, pairs) = (join.clone(), pairs.clone());
            let next = move || pairs.lock().unwrap_or_else(PoisonError::into_inner).pop();
            let each = move |pair| join.clone().pair(pair, 1, usize::MAX);
            stream::iter(std::iter::from_fn(next)).then(each).try_flatten().boxed()
        };
        Ok(BatchStreams::adopt(&join.needed, (0..join.resources.threads).map(worker)))
    }

    async fn split(
        &self,
        [left, right]: [BatchStreams; 2],
        level: u8,
    ) -> Result<Vec<[Spilled; 2]>> {
        let on = Conditions::new(&self.conditions, &left.columns, &right.columns);
        let (of_left, of_right) = on.compile_keys(&left.columns, &right.columns)?;
        let parts = if on.keys.is_empty() { 1 } else { PARTS };
        let lefts = Spill::all(left.streams, Split { keys: of_left, parts, level }).await?;
        let rights = Spill::all(right.streams, Split { keys: of_right, parts, level }).await?;
        let may_yield = |(left, right): &(Spilled, Spilled)| {
            left.rows() > 0 || (self.kind == JoinKind::Full && right.rows() > 0)
        };
        Ok(lefts.into_iter().zip(rights).filter(may_yield).map(Into::into).collect())
    }

    fn most_held(&self) -> usize {
        (self.resources.max_held_bytes / self.resources.threads).max(threshold(LEAST_HELD))
    }

    /// `before` is the weight of the lighter side of the pair that this one was split from.
    fn pair(
        self: Arc<Self>,
        pair: [Spilled; 2],
        level: u8,
        before: usize,
    ) -> BoxFuture<'static, Result<Batches>> {
        async move {
            let lighter = usize::from(weight(&pair[1]) <= weight(&pair[0]));
            let least = weight(&pair[lighter]);
            if least <= self.most_held() {
                return self.holding(lighter, &pair).await;
            }
            if least > before / 2 {
                return Ok(self.in_blocks(pair));
            }
            let sides = [0, 1].map(|side| pair[side].streams(&self.columns[side]));
            let pairs = self.split(sides, level + 1).await?;
            let each = move |pair| self.clone().pair(pair, level + 1, least);
            Ok(stream::iter(pairs).then(each).try_flatten().boxed())
        }
        .boxed()
    }

    async fn holding(&self, side: usize, pair: &[Spilled; 2]) -> Result<Batches> {
        let read = |side: usize| pair[side].streams(&self.columns[side]);
        let mut sides =
            [Gathered::Held(read(side).collect().await?), Gathered::Streaming(read(1 - side))];
        sides.rotate_left(side);
        let [left, right] = sides;
        let joined =
            self.resources.join_in_memory(&self.kind, left, right, &self.conditions, &self.needed);
        Ok(stream::iter(joined.await?.streams).flatten().boxed())
    }

    /// What becomes of a left row depends on no other, unless this is a full join.
    fn in_blocks(self: Arc<Self>, [left, right]: [Spilled; 2]) -> Batches {
        if self.kind != JoinKind::Full {
            let blocks = left.blocks(weight(&left).div_ceil(self.most_held()));
            let each = move |block| {
                let (join, pair) = (self.clone(), [block, right.clone()]);
                async move { join.holding(0, &pair).await }
            };
            return stream::iter(blocks).then(each).try_flatten().boxed();
        }
        let left_join = Arc::new(Self { kind: JoinKind::Left, ..Self::clone(&self) });
        let [of_left, of_right] = self.columns.clone();
        let kept = among(&of_right, &self.needed, []);
        let (columns, needed) = ([of_right, of_left], kept.clone());
        let anti = Arc::new(Self { kind: JoinKind::Anti, columns, needed, ..Self::clone(&self) });
        let unmatched = BatchStreams::adopt(&kept, [anti.in_blocks([right.clone(), left.clone()])]);
        let padded = unmatched_or_all(&self.kind, unmatched, false, &self.needed);
        let padded = stream::iter([padded]).map_ok(|rows| stream::iter(rows.streams).flatten());
        left_join.in_blocks([left, right]).chain(padded.try_flatten()).boxed()
    }
}
