//! Finds the few rows next to a bound in a large table, without reading all that lie past it.
//!
//! The plan is a top-k over a semi join, such as the last row before a change. It is run on a
//! narrow range of the sort key, which statistics can prune by, and then on wider ones until each
//! partition has its k rows.

use arrow::datatypes::DataType;
use atoll_ir::{Column, Equality, Join, JoinKind, Node, Op, Rel, Scalar, SortKey, TopK};
use datafusion_common::{Result, ScalarValue};

use super::Executor;
use super::estimate::number;
use crate::runtime_filter::{RuntimeFilter, extreme};
use crate::sizes::BATCH_ROWS;
use crate::streams::RowBuffer;

/// Each range is this much wider than the last, so the tries that fail cost a fraction of the one
/// that does not.
const GROWTH: f64 = 16.0;

impl Executor<'_> {
    /// None if the plan is no such search, or no narrow range has enough rows.
    pub(super) async fn nearest(
        &self,
        rel: &Rel,
        top: &TopK,
        filters: &[RuntimeFilter],
    ) -> Result<Option<RowBuffer>> {
        let (
            Node::Join(join @ Join { kind: JoinKind::Semi, left, right, .. }),
            Some(key),
            Some(limit),
            0,
        ) = (top.input.node(), top.order.first(), top.limit, top.offset)
        else {
            return Ok(None);
        };
        let (Some(bound), Some((least, greatest))) =
            (bound_on(&key.column, join), self.range_of(left, &key.column))
        else {
            return Ok(None);
        };
        // Then there are no more partitions than the right side has rows.
        let is_equated = |column: &Column| {
            join.conditions.iter().any(|condition| {
                Equality::between(condition, left.columns(), right.columns())
                    .is_some_and(|equality| equality.left == column.scalar())
            })
        };
        let rows = self.estimate(left, &[]).rows;
        if !self.driven.contains(right)
            || !top.partition.iter().all(is_equated)
            || rows < GROWTH * BATCH_ROWS as f64
        {
            return Ok(None);
        }
        let bounds = self.run(right, right.columns(), &[]).await?.collect().await?;
        let Some(start) = extreme(&bounds, &bound, !key.descending)?.as_literal().and_then(number)
        else {
            return Ok(None);
        };
        let partitions = if top.partition.is_empty() { 1 } else { bounds.len() as u64 };
        let enough = partitions.saturating_mul(limit);

        let mut share = (BATCH_ROWS as u64).max(enough.saturating_mul(GROWTH as u64)) as f64 / rows;
        while share < 0.5 {
            let width = share * (greatest - least);
            let Some(range) =
                up_to(key, if key.descending { start - width } else { start + width })
            else {
                break;
            };
            let narrowed = [filters, &[RuntimeFilter::meeting(range)]].concat();
            let input = self.run(&top.input, rel.columns(), &narrowed).await?;
            let found = self.resources().top_k(input, top).await?.collect().await?;
            if found.len() as u64 == enough {
                return Ok(Some(found));
            }
            share *= GROWTH;
        }
        Ok(None)
    }

    /// By the statistics of the one table that a plan reads.
    fn range_of(&self, rel: &Rel, column: &Column) -> Option<(f64, f64)> {
        match rel.node() {
            Node::Scan(scan) => {
                let (_, name) = scan.columns.iter().find(|(own, _)| own == column)?;
                self.files(&scan.source, &scan.view).ok()?.range(name)
            }
            Node::Project { input, .. } | Node::Filter { input, .. } => {
                self.range_of(input, column)
            }
            _ => None,
        }
    }
}

/// The column of the right side that a join's conditions compare `key` with.
fn bound_on(key: &Column, join: &Join) -> Option<Scalar> {
    let mut parts = join.conditions.iter().flat_map(Scalar::disjuncts);
    parts.find_map(|part| match (part.op()?, part.args()) {
        (Op::Lt | Op::LtEq | Op::Gt | Op::GtEq, [own, bound] | [bound, own])
            if own.as_column() == Some(key) && join.right.covers(bound) =>
        {
            Some(bound.clone())
        }
        _ => None,
    })
}

/// The rows that sort no later than about `value`.
fn up_to(key: &SortKey, value: f64) -> Option<Scalar> {
    let data_type = key.column.data_type();
    let number = match data_type {
        DataType::Date32 => ScalarValue::Int32(Some(value as i32)),
        DataType::Timestamp(..) => ScalarValue::Int64(Some(value as i64)),
        _ => ScalarValue::Float64(Some(value)),
    };
    let limit = Scalar::Literal(number.cast_to(data_type).ok()?);
    let within =
        key.column.scalar().compare(if key.descending { Op::GtEq } else { Op::LtEq }, limit);
    Some(Scalar::either(
        [within].into_iter().chain(key.nulls_first.then(|| key.column.scalar().is_null())),
    ))
}
