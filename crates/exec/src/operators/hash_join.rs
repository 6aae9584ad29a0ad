//! Joins two relations: by hashing the one that is in memory or, if neither is, by sorting both.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::compute::SortOptions;
use atoll_ir::{Column, Equality, JoinKind, Scalar, SortKey, passed};
use atoll_scalar::{comparable, compile, schema_of};
use datafusion_common::hash_utils::{RandomState, create_hashes};
use datafusion_common::{JoinSide, JoinType, NullEquality, Result};
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion_physical_plan::joins::{
    HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use futures::StreamExt;
use itertools::Itertools;

use crate::columns::{among, reads_only};
use crate::resources::{Plan, Resources};
use crate::streams::{BatchStreams, Gathered, RowBuffer};

/// A join's conditions, as keys and the rest.
struct Conditions {
    keys: Vec<Equality>,
    nulls: NullEquality,
    rest: Vec<Scalar>,
}

impl Conditions {
    fn new(all: &[Scalar], left: &[Column], right: &[Column]) -> Self {
        let (mut keys, mut rest) = (Vec::new(), Vec::new());
        for condition in all {
            match Equality::between(condition, left, right) {
                Some(key) if !key.left.data_type().is_null() => keys.push(key),
                _ => rest.push(condition.clone()),
            }
        }
        // All keys must treat NULL alike, so if one is null-safe, the others are also tested for
        // it.
        let null_safe = keys.iter().any(|key| key.null_safe);
        let plain = keys.iter().filter(|key| null_safe && !key.null_safe);
        let rest = plain.map(|key| key.left.clone().is_not_null()).chain(rest).collect();
        Self {
            keys,
            nulls: if null_safe {
                NullEquality::NullEqualsNull
            } else {
                NullEquality::NullEqualsNothing
            },
            rest,
        }
    }
}

impl Resources {
    pub(crate) async fn join(
        &self,
        kind: &JoinKind,
        left: Gathered,
        mut right: Gathered,
        all: &[Scalar],
        needed: &[Column],
    ) -> Result<BatchStreams> {
        let on = Conditions::new(all, left.columns(), right.columns());
        let tests_existence = matches!(kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_));
        if tests_existence && on.rest.iter().all(|condition| reads_only(condition, left.columns()))
        {
            right = self.without_repeats(right, left.held(), &on.keys).await?;
        }
        if right.is_empty() || (tests_existence && all.is_empty()) {
            return unmatched_or_all(kind, left.streams(self.threads), !right.is_empty(), needed);
        }
        let build_left = match (left.held(), right.held()) {
            (Some(left), Some(right)) => left.len() < right.len(),
            (None, None) if !on.keys.is_empty() => {
                return self.merge_join(
                    kind,
                    left.streams(self.threads),
                    right.streams(self.threads),
                    &on,
                    needed,
                );
            }
            (left, _) => left.is_some(),
        };
        let (build, probe) = if build_left { (left, right) } else { (right, left) };
        let (build, probe) = (
            with_a_column(build.streams(1).at_most(1))?,
            with_a_column(probe.streams(self.threads))?,
        );

        let join_type = if build_left { join_type(kind) } else { join_type(kind).swap() };
        let yielded = yielded(kind, &build.columns, &probe.columns, build_left);
        let mut kept = among(&yielded, needed, []);
        if kept.is_empty() {
            kept.push(yielded[0].clone());
        }
        let projection = Some(
            kept.iter().filter_map(|column| yielded.iter().position(|own| own == column)).collect(),
        );
        let filter = filter(&on.rest, &build.columns, &probe.columns)?;
        let keys = on.keys.iter().map(|key| {
            let (of_build, of_probe) =
                if build_left { (&key.left, &key.right) } else { (&key.right, &key.left) };
            Ok((
                compile(&comparable(of_build.clone()), &build.columns)?,
                compile(&comparable(of_probe.clone()), &probe.columns)?,
            ))
        });
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let (build, probe) = (build.into_plan()?, probe.into_plan()?);
        let plan: Plan = if keys.is_empty() {
            Arc::new(NestedLoopJoinExec::try_new(build, probe, filter, &join_type, projection)?)
        } else {
            let mode = PartitionMode::CollectLeft;
            Arc::new(HashJoinExec::try_new(
                build, probe, keys, filter, &join_type, projection, mode, on.nulls, false,
            )?)
        };
        self.run_in_memory(&plan, &kept)?.select(needed)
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

    fn merge_join(
        &self,
        kind: &JoinKind,
        left: BatchStreams,
        right: BatchStreams,
        on: &Conditions,
        needed: &[Column],
    ) -> Result<BatchStreams> {
        let sorted = |streams: BatchStreams,
                      keys: Vec<&Scalar>|
         -> Result<(BatchStreams, Vec<Column>)> {
            let items = keys
                .into_iter()
                .map(|key| (Column::new("key", key.data_type()), comparable(key.clone())))
                .collect_vec();
            let (keys, columns) =
                (items.iter().map(|(key, _)| key.clone()).collect_vec(), streams.columns.clone());
            let order = keys.iter().cloned().map(SortKey::ascending).collect_vec();
            Ok((
                self.sort_partitions(
                    streams.project(passed(&columns).chain(items))?,
                    &keys,
                    &order,
                )?,
                keys,
            ))
        };
        let (left, left_keys) = sorted(left, on.keys.iter().map(|key| &key.left).collect())?;
        let (right, right_keys) = sorted(right, on.keys.iter().map(|key| &key.right).collect())?;
        let keys = left_keys.iter().zip(&right_keys).map(|(a, b)| {
            Ok((compile(&a.scalar(), &left.columns)?, compile(&b.scalar(), &right.columns)?))
        });
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let (filter, yielded) = (
            filter(&on.rest, &left.columns, &right.columns)?,
            yielded(kind, &left.columns, &right.columns, true),
        );
        let options = vec![SortOptions::default(); keys.len()];
        let join = SortMergeJoinExec::try_new(
            left.into_plan()?,
            right.into_plan()?,
            keys,
            filter,
            join_type(kind),
            options,
            on.nulls,
        )?;
        self.run_in_memory(&(Arc::new(join) as Plan), &yielded)?.select(needed)
    }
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

/// DataFusion's joins lose count of rows that have no columns.
fn with_a_column(streams: BatchStreams) -> Result<BatchStreams> {
    if !streams.columns.is_empty() {
        return Ok(streams);
    }
    streams
        .project([(Column::new("row", arrow::datatypes::DataType::Boolean), Scalar::boolean(true))])
}

fn join_type(kind: &JoinKind) -> JoinType {
    match kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Left,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi => JoinType::LeftSemi,
        JoinKind::Anti => JoinType::LeftAnti,
        JoinKind::Mark(_) => JoinType::LeftMark,
    }
}

/// The columns of an operator whose inputs are `first` and `second`, where `left_is_first` or they
/// are swapped.
fn yielded(
    kind: &JoinKind,
    first: &[Column],
    second: &[Column],
    left_is_first: bool,
) -> Vec<Column> {
    let left = if left_is_first { first } else { second };
    match kind {
        JoinKind::Semi | JoinKind::Anti => left.to_vec(),
        JoinKind::Mark(mark) => [left, std::slice::from_ref(mark)].concat(),
        _ => [first, second].concat(),
    }
}

fn filter(
    conditions: &[Scalar],
    first: &[Column],
    second: &[Column],
) -> Result<Option<JoinFilter>> {
    if conditions.is_empty() {
        return Ok(None);
    }
    let (mut read, mut indices) = (Vec::new(), Vec::new());
    for (columns, side) in [(first, JoinSide::Left), (second, JoinSide::Right)] {
        // A filter that reads nothing still needs a column, to know how many rows there are.
        let used = among(
            columns,
            &first[..usize::from(conditions.iter().all(|c| c.columns().is_empty()))],
            conditions,
        );
        indices.extend(
            columns
                .iter()
                .positions(|column| used.contains(column))
                .map(|index| ColumnIndex { index, side }),
        );
        read.extend(used);
    }
    Ok(Some(JoinFilter::new(
        compile(&Scalar::all(conditions.iter().cloned()), &read)?,
        indices,
        schema_of(&read),
    )))
}

/// About how many of `rows` share a value of the equalities' left sides, judged by a sample.
pub(crate) fn rows_per_key(rows: &RowBuffer, keys: &[Equality]) -> Result<f64> {
    let sample = RowBuffer {
        columns: rows.columns.clone(),
        batches: rows.batches.iter().take(2).cloned().collect(),
    };
    let values: Vec<_> = keys.iter().map(|key| sample.values(&key.left)).try_collect()?;
    let mut distinct = HashSet::<u64, RandomState>::default();
    for (at, batch) in sample.batches.iter().enumerate() {
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(
            values.iter().map(|arrays| &arrays[at]),
            &RandomState::default(),
            &mut hashes,
        )?;
        distinct.extend(hashes);
    }
    let in_sample = sample.len() as f64 / distinct.len().max(1) as f64;
    // Many repeats in the sample mean that it has seen about all the values that there are.
    Ok(if in_sample > 16.0 { rows.len() as f64 / distinct.len() as f64 } else { in_sample })
}
