//! Aggregate and window calls, as they are once a query is bound.
//!
//! The binder lowers what users write to these few: AVG to SUM and COUNT, `max_by` to MAX of a
//! struct, FILTER to a CASE, DISTINCT to a second aggregate. Arguments are columns of the input, or
//! literals. A call has the type of the column that it is paired with.

use std::sync::Arc;

use arrow::array::{ListArray, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use atoll_scalar::{Column, Scalar};
use datafusion_common::ScalarValue;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub args: Vec<Scalar>,
}

/// Each skips the rows with a NULL argument, and none depends on the order of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    /// With no argument, `count(*)`.
    Count,
    /// Of BIGINT, DOUBLE or DECIMAL. A decimal sum keeps its argument's scale.
    Sum,
    /// Of any ordered type. In a struct or an array, NULL sorts first.
    Min,
    Max,
    VarSamp,
    VarPop,
    CovarSamp,
    CovarPop,
    BitAnd,
    BitOr,
    BitXor,
    /// The values as a sorted array; empty if there are none.
    Collect,
    /// Of a DOUBLE, at a literal fraction, interpolated. A third argument says how many times each
    /// value counts.
    Percentile,
    /// State, which only stages hold: the [`ExactSum`](atoll_scalar::ExactSum) of a BIGINT weight
    /// times one or two DOUBLEs, as BINARY. With one argument, the sum of such sums.
    ExactSum,
    /// State: of a BIGINT weight and a value, the few least values in order, each with the sum of
    /// its weights. With one argument, of such arrays.
    ///
    /// The result is an array of structs of a value and its count. If it does not list all values,
    /// it ends with one whose value is NULL, and is right as far as it goes. Only its last value
    /// may then have a count of 0.
    Least,
    Greatest,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub column: Column,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Scalar>,
    /// Given just for the functions that have one: aggregates, and the first, last and nth value.
    pub frame: Option<Frame>,
    pub ignore_nulls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    /// Of a literal number of buckets.
    Ntile,
    /// Of a value and a literal offset that is not negative; NULL past the partition's end.
    Lag,
    Lead,
    FirstValue,
    LastValue,
    /// Of a value and a literal position from 1.
    NthValue,
    Aggregate(AggregateFunction),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// ROWS; otherwise RANGE.
    pub by_rows: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

/// An offset is a literal: a BIGINT for ROWS, and for RANGE a number of the sort key's type or an
/// interval.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FrameBound {
    Unbounded,
    Preceding(Scalar),
    CurrentRow,
    Following(Scalar),
}

impl AggregateFunction {
    pub fn of(self, args: impl IntoIterator<Item = Scalar>) -> AggregateCall {
        AggregateCall { function: self, args: args.into_iter().collect() }
    }

    /// Whether other engines have it.
    pub fn is_portable(self) -> bool {
        !matches!(self, Self::ExactSum | Self::Least | Self::Greatest)
    }

    /// Its value on no rows, where that is not NULL.
    pub fn on_no_rows(self, data_type: &DataType) -> Option<Scalar> {
        match (self, data_type) {
            (Self::Count, _) => Some(Scalar::bigint(0)),
            (Self::Collect, DataType::List(element)) => {
                let values = new_empty_array(element.data_type());
                let list =
                    ListArray::new(element.clone(), OffsetBuffer::from_lengths([0]), values, None);
                Some(Scalar::Literal(ScalarValue::List(Arc::new(list))))
            }
            _ => None,
        }
    }
}

impl Frame {
    pub const WHOLE_PARTITION: Self =
        Self { by_rows: true, start: FrameBound::Unbounded, end: FrameBound::Unbounded };
    pub const UP_TO_THIS_ROW: Self =
        Self { by_rows: true, start: FrameBound::Unbounded, end: FrameBound::CurrentRow };
}

impl WindowFunction {
    pub fn of(self, args: impl IntoIterator<Item = Scalar>, frame: Option<Frame>) -> WindowCall {
        WindowCall { function: self, args: args.into_iter().collect(), frame, ignore_nulls: false }
    }
}

/// `order`, then every other column, so that only equal rows tie.
pub fn total_order(order: &[SortKey], partition: &[Column], columns: &[Column]) -> Vec<SortKey> {
    let open = columns
        .iter()
        .filter(|c| !partition.contains(c) && order.iter().all(|key| key.column != **c));
    order.iter().cloned().chain(open.cloned().map(SortKey::ascending)).collect()
}

impl SortKey {
    pub fn ascending(column: Column) -> Self {
        Self { column, descending: false, nulls_first: true }
    }

    pub fn reversed(&self) -> Self {
        Self {
            column: self.column.clone(),
            descending: !self.descending,
            nulls_first: !self.nulls_first,
        }
    }
}
