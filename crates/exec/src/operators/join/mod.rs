//! Joins two relations, of which one is held in memory while the other passes.
//!
//! | Module | Joins |
//! |---|---|
//! | `hashed` | on keys, each of which has few rows or no other condition to meet |
//! | `paired`, `candidates` | on ranges, on crowded keys, or on anything else |
//! | `on_disk` | where neither side can be held |

mod candidates;
mod conditions;
mod hashed;
mod on_disk;
mod paired;

use atoll_ir::{Column, Equality, JoinKind, Scalar, passed};
use datafusion_common::{Result, ScalarValue, internal_err};
use futures::StreamExt;
use itertools::Itertools;

use self::candidates::Bound;
pub(crate) use self::conditions::rows_per_key;
use self::conditions::{Conditions, is_crowded};
use self::on_disk::JoinOnDisk;
use crate::columns::reads_only;
use crate::resources::Resources;
use crate::streams::{BatchStreams, Gathered, RowBuffer};

/// Up to this many rows of a key are all tested against a bound, which is faster than a search.
const MOST_ROWS_TO_TEST: usize = 32;

/// A hash join cannot be stopped while it tests the pairs of one batch, so they must not be more
/// than this many for each row.
const MOST_PAIRS_OF_A_ROW: usize = 1024;

/// A join's inputs. Its conditions have the held side on their left.
struct Sides {
    kind: JoinKind,
    held: RowBuffer,
    passing: BatchStreams,
    holds_left: bool,
}

fn tests_existence(kind: &JoinKind) -> bool {
    matches!(kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_))
}

impl Conditions {
    /// Whether all that matters of the right side is which keys it has.
    fn asks_only_for_keys(&self, kind: &JoinKind, left: &[Column]) -> bool {
        tests_existence(kind) && self.rest.iter().all(|condition| reads_only(condition, left))
    }
}

impl Resources {
    pub(crate) async fn join(
        &self,
        kind: &JoinKind,
        mut left: Gathered,
        right: Gathered,
        all: &[Scalar],
        needed: &[Column],
    ) -> Result<BatchStreams> {
        let fits = |side: &Gathered| {
            side.is_empty()
                || side.held().is_some_and(|rows| self.can_work_on(rows.bytes(), rows.len()))
        };
        let on = Conditions::new(all, left.columns(), right.columns());
        let needs_one_row = on.keys.is_empty() && on.asks_only_for_keys(kind, left.columns());
        if !(needs_one_row || fits(&right)) {
            if let Gathered::Streaming(streams) = left {
                left = streams.gather(self.max_held_bytes).await?;
            }
            if !fits(&left) {
                let sides = [left, right].map(|side| side.streams(self.threads));
                let join = JoinOnDisk {
                    resources: self.clone(),
                    kind: kind.clone(),
                    columns: sides.each_ref().map(|side| side.columns.clone()),
                    conditions: all.to_vec(),
                    needed: needed.to_vec(),
                };
                return join.run(sides).await;
            }
        }
        self.join_in_memory(kind, left, right, all, needed).await
    }

    /// One side is held, or nothing is wanted of the right but whether it has a row.
    async fn join_in_memory(
        &self,
        kind: &JoinKind,
        left: Gathered,
        mut right: Gathered,
        all: &[Scalar],
        needed: &[Column],
    ) -> Result<BatchStreams> {
        let on = Conditions::new(all, left.columns(), right.columns());
        if on.asks_only_for_keys(kind, left.columns()) {
            right = self.without_repeats(right, left.held(), &on.keys).await?;
        }
        if right.is_empty() || (tests_existence(kind) && all.is_empty()) {
            return unmatched_or_all(kind, left.streams(self.threads), !right.is_empty(), needed);
        }
        let holds_left = match (left.held(), right.held()) {
            // A left row that passes need look no further than its first match.
            (_, Some(_)) if tests_existence(kind) && on.keys.is_empty() => false,
            (Some(left), Some(right)) => left.len() < right.len(),
            (left, _) => left.is_some(),
        };
        let (held, passing) = if holds_left { (left, right) } else { (right, left) };
        let Gathered::Held(held) = held else { return internal_err!("a join holds no side") };
        let passing = passing.streams(self.threads);
        let on = Conditions::new(all, &held.columns, &passing.columns);
        if *kind == JoinKind::Inner && held.len() == 1 && on.keys.is_empty() {
            return beside_one_row(passing, &held)?.filter(all)?.select(needed);
        }
        let sides = Sides { kind: kind.clone(), held, passing, holds_left };
        match sides.suit_hashing(&on)? {
            true => self.hash_join(sides, &on, needed),
            false => paired::join(sides, &on, needed),
        }
    }

    /// One row for each key is enough to tell that there is a match, and many on both sides would
    /// multiply.
    async fn without_repeats(
        &self,
        right: Gathered,
        left: Option<&RowBuffer>,
        keys: &[Equality],
    ) -> Result<Gathered> {
        if keys.is_empty() {
            let mut first = right.streams(1).at_most(1);
            first.streams =
                first.streams.into_iter().map(|batches| batches.take(1).boxed()).collect();
            let columns = first.columns.clone();
            return first
                .map(&columns, |batch| Ok(batch.slice(0, batch.num_rows().min(1))))
                .gather(usize::MAX)
                .await;
        }
        let repeats = match (right.held(), left) {
            (Some(rows), _) => {
                rows_per_key(rows, &keys.iter().map(Equality::mirrored).collect_vec())?
            }
            (None, Some(rows)) => rows_per_key(rows, keys)?,
            (None, None) => 1.0,
        };
        if repeats < 4.0 {
            return Ok(right);
        }
        let (columns, was_held) = (right.columns().to_vec(), right.held().is_some());
        let distinct = self.aggregate(right.streams(self.threads), &columns, &[]).await?;
        if was_held { distinct.gather(usize::MAX).await } else { Ok(Gathered::Streaming(distinct)) }
    }
}

impl Sides {
    fn suit_hashing(&self, on: &Conditions) -> Result<bool> {
        let (held, passing) = (&self.held.columns, &self.passing.columns);
        // A hash join would make a batch of copies of an array, however large.
        let has_arrays = held.iter().chain(passing).any(|column| column.data_type().is_nested());
        if on.keys.is_empty() || (has_arrays && !tests_existence(&self.kind)) {
            return Ok(false);
        }
        let has_bound = on.rest.iter().any(|rest| Bound::of(rest, held, passing).is_some());
        let most = if has_bound { MOST_ROWS_TO_TEST } else { MOST_PAIRS_OF_A_ROW };
        Ok(on.rest.is_empty() || !is_crowded(&self.held, &on.keys, most)?)
    }
}

/// Each row with the values of that one, as of a scalar subquery.
fn beside_one_row(rows: BatchStreams, one: &RowBuffer) -> Result<BatchStreams> {
    let mut items = passed(&rows.columns).collect_vec();
    for (column, values) in one.columns.iter().zip(one.batches[0].columns()) {
        items.push((column.clone(), Scalar::Literal(ScalarValue::try_from_array(values, 0)?)));
    }
    rows.project(items)
}

/// The result when every left row has a match, in a join that only asks whether it has, or when
/// none has.
fn unmatched_or_all(
    kind: &JoinKind,
    left: BatchStreams,
    matched: bool,
    needed: &[Column],
) -> Result<BatchStreams> {
    if matches!((kind, matched), (JoinKind::Inner | JoinKind::Semi, false) | (JoinKind::Anti, true))
    {
        return Ok(BatchStreams::empty(needed));
    }
    let value = |column: &Column| match kind {
        JoinKind::Mark(mark) if mark == column => Scalar::boolean(matched),
        _ if left.columns.contains(column) => column.scalar(),
        _ => Scalar::null(column.data_type()),
    };
    let items = needed.iter().map(|column| (column.clone(), value(column))).collect_vec();
    left.project(items)
}
