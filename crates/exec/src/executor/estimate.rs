//! Rough sizes from the tables' statistics, to decide which side of a join to read first.

use std::sync::PoisonError;

use arrow::datatypes::DataType;
use atoll_ir::{Equality, JoinKind, Node, Op, Rel, Scalar, Scan, View};
use datafusion_common::ScalarValue;
use recursive::recursive;

use super::Executor;
use crate::file_scan::{FileScan, comparison};
use crate::runtime_filter::{self, RuntimeFilter};

/// The share of rows that an equality is taken to keep where nothing is known, and the share for
/// any other condition.
const EQUAL: f64 = 0.1;
const UNKNOWN: f64 = 0.4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub(crate) rows: f64,
    /// The rows that must be looked at to find them.
    pub(crate) scanned: f64,
    /// The share that conditions and keys leave, which carries over to whatever it is joined with.
    kept: f64,
}

impl Estimate {
    fn exactly(rows: usize) -> Self {
        Self { rows: rows as f64, scanned: 0.0, kept: 1.0 }
    }

    fn times(self, share: f64) -> Self {
        Self { rows: self.rows * share, kept: self.kept * share, ..self }
    }

    /// The effort of reading it into memory. A row that is kept costs much more than one that is
    /// passed over.
    pub(crate) fn effort(&self) -> f64 {
        self.scanned + 20.0 * self.rows
    }
}

impl Executor<'_> {
    #[recursive]
    pub(crate) fn estimate(&self, rel: &Rel, filters: &[RuntimeFilter]) -> Estimate {
        if !filters.is_empty() && !self.driven.contains(rel) {
            return self.work_out(rel, filters);
        }
        if let Some(Some(rows)) =
            self.shared.lock().unwrap_or_else(PoisonError::into_inner).get(rel)
        {
            return Estimate::exactly(rows.len());
        }
        let known = self.estimates.lock().unwrap_or_else(PoisonError::into_inner).get(rel).copied();
        let estimate = known.unwrap_or_else(|| self.work_out(rel, &[]));
        self.estimates.lock().unwrap_or_else(PoisonError::into_inner).insert(rel.clone(), estimate);
        estimate
    }

    fn work_out(&self, rel: &Rel, filters: &[RuntimeFilter]) -> Estimate {
        let (below, _) = runtime_filter::split(rel, filters);
        let of = |input: &Rel| self.estimate(input, &runtime_filter::of(input, &below));
        match rel.node() {
            Node::Scan(scan) => self.of_scan(scan, &[], &below),
            Node::Filter { input, conditions } => match input.node() {
                Node::Scan(scan) => self.of_scan(scan, conditions, &below),
                _ => of(input).times(UNKNOWN),
            },
            Node::Values { rows, .. } => Estimate::exactly(rows.len()),
            Node::Join(join) => {
                let (left, right) = (of(&join.left), of(&join.right));
                let keyed = join.conditions.iter().any(|c| {
                    Equality::between(c, join.left.columns(), join.right.columns()).is_some()
                });
                let (rows, kept) = match join.kind {
                    JoinKind::Inner if keyed => (
                        (left.rows * right.kept).max(right.rows * left.kept),
                        left.kept * right.kept,
                    ),
                    JoinKind::Inner => (left.rows * right.rows, left.kept),
                    JoinKind::Semi => (left.rows * right.kept, left.kept * right.kept),
                    JoinKind::Left => (left.rows.max(right.rows * left.kept), left.kept),
                    JoinKind::Full => (left.rows + right.rows, 1.0),
                    JoinKind::Anti | JoinKind::Mark(_) => (left.rows, left.kept),
                };
                // The keys of the side that is cut down more will prune the other.
                let scanned =
                    (left.scanned + right.scanned * left.kept.sqrt()).min(match join.kind {
                        JoinKind::Inner | JoinKind::Semi => {
                            right.scanned + left.scanned * right.kept.sqrt()
                        }
                        _ => f64::INFINITY,
                    });
                Estimate { rows, scanned, kept }
            }
            Node::Aggregate(aggregate) if aggregate.keys.is_empty() => {
                Estimate { rows: 1.0, kept: 1.0, ..of(&aggregate.input) }
            }
            Node::TopK(top) if let (Some(limit), true) = (top.limit, top.partition.is_empty()) => {
                let input = of(&top.input);
                input.times((limit as f64 / input.rows.max(1.0)).min(1.0))
            }
            _ => {
                let add = |a: Estimate, b: Estimate| Estimate {
                    rows: a.rows + b.rows,
                    scanned: a.scanned + b.scanned,
                    kept: a.kept.max(b.kept),
                };
                rel.inputs().into_iter().map(of).reduce(add).unwrap_or(Estimate::exactly(0))
            }
        }
    }

    fn of_scan(&self, scan: &Scan, conditions: &[Scalar], filters: &[RuntimeFilter]) -> Estimate {
        if let Some(supply) = self.context.scan_inputs.get(&scan.source) {
            let share = if conditions.is_empty() { 1.0 } else { UNKNOWN };
            return Estimate::exactly(supply.estimated_rows() as usize).times(share);
        }
        let (Ok(all), Ok(files)) = (
            self.files(&scan.source, &View::At(atoll_ir::Moment::After)),
            self.files(&scan.source, &scan.view),
        ) else {
            return Estimate::exactly(self.last_round.as_ref().map_or(0, |rows| rows.len()));
        };
        let read = FileScan { files, columns: &scan.columns, conditions, filters };
        let files = files.prune(&read.predicate());
        let read = FileScan { files: &files, ..read };
        let shares = filters.iter().map(|filter| read.share_wanted(filter));
        let scanned = files.rows() as f64;
        let rows = scanned
            * read.selectivity(&Scalar::all(conditions.iter().cloned()))
            * shares.product::<f64>();
        Estimate { rows, scanned, kept: (rows / all.rows().max(1) as f64).min(1.0) }
    }
}

impl FileScan<'_> {
    fn range(&self, value: &Scalar) -> Option<(f64, f64)> {
        self.files.range(&self.name(value)?)
    }

    /// At most how many values an integer or a date has.
    pub(crate) fn distinct_values(&self, value: &Scalar) -> Option<f64> {
        let (low, high) = self
            .range(value)
            .filter(|_| value.data_type().is_integer() || value.data_type() == DataType::Date32)?;
        Some((high - low + 1.0).min(self.files.rows() as f64).max(1.0))
    }

    pub(crate) fn share_wanted(&self, filter: &RuntimeFilter) -> f64 {
        let Some(keys) = &filter.keys else { return self.selectivity(&filter.value) };
        let keys = keys.len() as f64;
        let values = self
            .distinct_values(&filter.value)
            .unwrap_or_else(|| (keys / UNKNOWN).max((self.files.rows() as f64).sqrt()));
        (keys / values.max(1.0)).min(1.0)
    }

    pub(crate) fn selectivity(&self, condition: &Scalar) -> f64 {
        let equal = |value| self.distinct_values(value).map_or(EQUAL, f64::recip);
        match (comparison(condition), condition.op(), condition.args()) {
            (Some((value, Op::Eq | Op::NullSafeEq, _)), ..) => equal(value),
            (Some(_), ..) => self.share_within(std::slice::from_ref(condition)),
            (_, Some(Op::And), parts) => {
                let is_bound = |part: &&Scalar| {
                    comparison(part)
                        .is_some_and(|(_, op, _)| !matches!(op, Op::Eq | Op::NullSafeEq))
                };
                let bounds = itertools::Itertools::into_group_map_by(
                    parts.iter().filter(is_bound).cloned(),
                    Scalar::columns,
                );
                let others =
                    parts.iter().filter(|part| !is_bound(part)).map(|part| self.selectivity(part));
                bounds.values().map(|bounds| self.share_within(bounds)).chain(others).product()
            }
            (_, Some(Op::Or), parts) => {
                parts.iter().map(|part| self.selectivity(part)).sum::<f64>().min(1.0)
            }
            (_, Some(Op::Not), [inner]) => 1.0 - self.selectivity(inner),
            (_, Some(Op::In), [value, list @ ..]) => (equal(value) * list.len() as f64).min(1.0),
            (_, Some(Op::IsNotNull | Op::NotEq), _) => 1.0 - EQUAL,
            (_, Some(Op::IsNull | Op::Function(_)), _) => EQUAL,
            (_, None, _) if condition.as_literal().is_some() => 1.0,
            _ => UNKNOWN,
        }
    }

    /// The share of a column's range that lies within these bounds on it.
    fn share_within(&self, bounds: &[Scalar]) -> f64 {
        let known = || {
            let (low, high) =
                self.range(comparison(bounds.first()?)?.0).filter(|(low, high)| high > low)?;
            let (mut from, mut to) = (low, high);
            for (_, op, literal) in bounds.iter().filter_map(comparison) {
                let bound = number(literal.as_literal()?)?;
                if matches!(op, Op::Gt | Op::GtEq) {
                    from = from.max(bound)
                } else {
                    to = to.min(bound)
                }
            }
            Some(((to - from) / (high - low)).clamp(0.001, 1.0))
        };
        known().unwrap_or(UNKNOWN)
    }
}

pub(super) fn number(value: &ScalarValue) -> Option<f64> {
    match value {
        ScalarValue::Date32(days) => days.map(f64::from),
        ScalarValue::TimestampMicrosecond(micros, _) => micros.map(|micros| micros as f64),
        _ => match value.cast_to(&DataType::Float64) {
            Ok(ScalarValue::Float64(number)) => number,
            _ => None,
        },
    }
}
