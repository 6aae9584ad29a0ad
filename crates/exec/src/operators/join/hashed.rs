//! Joins on keys with DataFusion's hash join.

use std::sync::Arc;

use atoll_ir::{Column, JoinKind, Scalar};
use atoll_memory::Promised;
use atoll_scalar::{compile, schema_of};
use datafusion_common::{JoinSide, JoinType, Result};
use datafusion_physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion_physical_plan::joins::{HashJoinExec, PartitionMode};
use itertools::Itertools;

use super::Sides;
use super::conditions::Conditions;
use crate::columns::among;
use crate::resources::{Plan, Resources, work_on};
use crate::streams::BatchStreams;

impl Resources {
    pub(super) fn hash_join(
        &self,
        Sides { kind, held, passing, holds_left }: Sides,
        on: &Conditions,
        needed: &[Column],
    ) -> Result<BatchStreams> {
        // The table is built when the first row is asked for, and other joins start before that.
        let table = Promised::new(work_on(held.bytes(), held.len()) / 2);
        let build = held.streams(1).map(&held.columns, move |batch| {
            let _until_all_is_read = &table;
            Ok(batch)
        });
        let (build, probe) = (with_a_column(build)?, with_a_column(passing)?);

        let join_type = if holds_left { join_type(&kind) } else { join_type(&kind).swap() };
        let yielded = yielded(&kind, &build.columns, &probe.columns, holds_left);
        let mut kept = among(&yielded, needed, []);
        if kept.is_empty() {
            kept.push(yielded[0].clone());
        }
        let projection = Some(
            kept.iter().filter_map(|column| yielded.iter().position(|own| own == column)).collect(),
        );
        let filter = filter(&on.rest, &build.columns, &probe.columns)?;
        let (of_build, of_probe) = on.compile_keys(&build.columns, &probe.columns)?;
        let keys = of_build.into_iter().zip(of_probe).collect();
        let (build, probe) = (build.into_plan()?, probe.into_plan()?);
        let mode = PartitionMode::CollectLeft;
        let plan: Plan = Arc::new(HashJoinExec::try_new(
            build, probe, keys, filter, &join_type, projection, mode, on.nulls, false,
        )?);
        self.run(&plan, &kept)?.select(needed)
    }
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
