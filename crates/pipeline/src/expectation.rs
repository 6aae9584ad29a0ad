//! Expectations: conditions on a table's rows that warn, drop a row, or fail the refresh. NULL is a
//! violation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::{and, filter_record_batch};
use arrow::datatypes::{DataType, Int64Type};
use arrow::error::ArrowError;
use atoll_ir::{AggregateCall, AggregateFunction, Column, Query, Scalar, Session, SqlError};
use atoll_statements::{Expectation, Violation};

use crate::Tally;
use crate::plan::{self, holds_over, raise, select, values};

/// A query with its table's expectations bound.
pub(crate) struct Checked<'a> {
    query: Query,
    expectations: &'a [Expectation],
    /// Never NULL.
    holds: Vec<Scalar>,
}

impl<'a> Checked<'a> {
    /// Rows for which `exempt` is true meet every expectation.
    pub(crate) fn new(
        query: Query,
        expectations: &'a [Expectation],
        exempt: Option<Scalar>,
        session: &Session,
    ) -> Result<Self, SqlError> {
        let bind = |expectation: &Expectation| {
            let holds = holds_over(&query, &expectation.condition, session)?;
            Ok(Scalar::either(exempt.clone().into_iter().chain([holds])))
        };
        Ok(Self {
            holds: expectations.iter().map(bind).collect::<Result<_, SqlError>>()?,
            query,
            expectations,
        })
    }

    fn those_that(&self, action: Violation) -> impl Iterator<Item = (&Expectation, &Scalar)> {
        self.expectations
            .iter()
            .zip(&self.holds)
            .filter(move |(expectation, _)| expectation.on_violation == action)
    }

    /// The rows that meet `kept`, unless any row violates an expectation that fails the refresh. It
    /// is one condition, since separate ones may be reordered, and a row that is dropped must fail
    /// the refresh all the same.
    fn guarded(&self, kept: Scalar) -> Result<Query, SqlError> {
        let guard = |kept, (expectation, holds): (&Expectation, &Scalar)| {
            let members =
                values(&self.query).flat_map(|(name, value)| [Scalar::string(name), value]);
            let row = atoll_scalar::apply(
                "to_json",
                vec![atoll_scalar::apply("named_struct", members.collect())?],
            )?;
            let opening = Scalar::string(format!(
                "a row violates the expectation `{}`: ",
                expectation.name.value
            ));
            let row = atoll_scalar::apply(
                "substring",
                vec![row, Scalar::bigint(1), Scalar::bigint(400)],
            )?;
            let message = atoll_scalar::apply("concat", vec![opening, row])?;
            Ok::<_, SqlError>(holds.clone().choose(kept, raise(message, DataType::Boolean)))
        };
        let condition = self.those_that(Violation::Fail).try_fold(kept, guard)?;
        Ok(Query { rel: self.query.rel.filter([condition]), ..self.query.clone() })
    }

    /// The rows that a materialized view holds.
    pub(crate) fn enforced(&self) -> Result<Query, SqlError> {
        self.guarded(Scalar::all(
            self.those_that(Violation::Drop).map(|(_, holds)| holds.clone().fold()),
        ))
    }

    /// One row: the number of rows, then of those that violate each expectation. Nothing, if none
    /// can be violated.
    pub(crate) fn counts(&self) -> Option<Query> {
        self.expectations.iter().find(|expectation| expectation.on_violation != Violation::Fail)?;
        let marks = self
            .holds
            .iter()
            .map(|holds| holds.clone().choose(Scalar::null(&DataType::Int64), Scalar::bigint(1)));
        let marked = select(
            &self.query,
            marks.enumerate().map(|(index, mark)| (format!("failed_{index}"), mark)),
        );
        let count = |name: &str, args| {
            (
                Column::new(name, DataType::Int64),
                AggregateCall { function: AggregateFunction::Count, args },
            )
        };
        let each = marked.outputs.iter().map(|(name, column)| count(name, vec![column.scalar()]));
        let calls: Vec<_> = [count("rows", Vec::new())].into_iter().chain(each).collect();
        let outputs =
            calls.iter().map(|(column, _)| (column.name().to_owned(), column.clone())).collect();
        Some(Query { rel: marked.rel.aggregate(&[], calls), outputs, ..marked })
    }

    /// The rows, each followed by whether it meets each expectation, for a [`Sieve`].
    pub(crate) fn flagged(&self) -> Result<Query, SqlError> {
        let flags = self.holds.iter().map(|holds| (String::new(), holds.clone()));
        Ok(plan::select(&self.guarded(Scalar::boolean(true))?, values(&self.query).chain(flags)))
    }
}

/// The tallies from the row of [`Checked::counts`] or, without one, from the number of rows that
/// all passed.
pub(crate) fn tallies(
    expectations: &[Expectation],
    counts: Option<&RecordBatch>,
    rows: u64,
) -> Vec<Tally> {
    let count = |column: usize| {
        counts.map(|row| row.column(column).as_primitive::<Int64Type>().value(0) as u64)
    };
    let tally = |(index, expectation)| {
        Tally::new(expectation, count(0).unwrap_or(rows), count(index + 1).unwrap_or(0))
    };
    expectations.iter().enumerate().map(tally).collect()
}

impl Tally {
    fn new(expectation: &Expectation, rows: u64, failed_rows: u64) -> Self {
        let (name, action) = (expectation.name.value.clone(), expectation.on_violation);
        Self { name, action, passed_rows: rows - failed_rows, failed_rows }
    }
}

/// Counts and drops rows as they stream by.
#[derive(Clone)]
pub(crate) struct Sieve {
    rows: Arc<AtomicU64>,
    failed: Arc<[(Violation, AtomicU64)]>,
}

impl Sieve {
    pub(crate) fn new(expectations: &[Expectation]) -> Self {
        let failed =
            expectations.iter().map(|expectation| (expectation.on_violation, AtomicU64::new(0)));
        Self { rows: Arc::default(), failed: failed.collect() }
    }

    /// Takes a batch of [`Checked::flagged`], and gives the rows to keep, without their flags.
    pub(crate) fn sift(&self, batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
        let (width, mut kept) = (batch.num_columns() - self.failed.len(), None::<BooleanArray>);
        self.rows.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
        for ((action, failed), holds) in self.failed.iter().zip(&batch.columns()[width..]) {
            let holds = holds.as_boolean();
            failed.fetch_add(holds.false_count() as u64, Ordering::Relaxed);
            if *action == Violation::Drop {
                kept = Some(kept.map_or_else(|| Ok(holds.clone()), |kept| and(&kept, holds))?);
            }
        }
        let rows = batch.project(&(0..width).collect::<Vec<_>>())?;
        kept.map_or_else(|| Ok(rows.clone()), |kept| filter_record_batch(&rows, &kept))
    }

    pub(crate) fn tallies(&self, expectations: &[Expectation]) -> Vec<Tally> {
        let rows = self.rows.load(Ordering::Relaxed);
        let pairs = expectations.iter().zip(self.failed.iter());
        pairs
            .map(|(expectation, (_, failed))| {
                Tally::new(expectation, rows, failed.load(Ordering::Relaxed))
            })
            .collect()
    }
}
