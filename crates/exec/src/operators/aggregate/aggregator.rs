//! An aggregate call, as the accumulators that compute it.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, RecordBatch, UInt32Array, make_comparator,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, cast, take};
use atoll_ir::AggregateFunction::{self, *};
use atoll_ir::{AggregateCall, Column, Scalar};
use atoll_scalar::{Of, comparable, compile, field_name, list_type, schema_of};
use datafusion_common::{Result, ScalarValue, internal_err};
use datafusion_expr::{AggregateUDF, GroupsAccumulator};
use datafusion_functions_aggregate as library;
use datafusion_physical_expr::GroupsAccumulatorAdapter;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use itertools::Itertools;

use crate::batches::{batch_of, evaluate};
use crate::operators::accumulators::{covariance, exact_sum, extreme, percentile, runners_up};

/// An aggregate call as DataFusion runs it, and the step that makes the call's value of what that
/// yields.
#[derive(Clone)]
pub(crate) struct Aggregator {
    pub(crate) expr: Arc<AggregateFunctionExpr>,
    function: AggregateFunction,
}

impl Aggregator {
    pub(crate) fn new(result: &Column, call: &AggregateCall, input: &[Column]) -> Result<Self> {
        let (data_type, mut args) = (result.data_type(), call.args.clone());
        let function = match call.function {
            Count => library::count::count_udaf(),
            Sum | ExactSum => exact_sum(data_type),
            // DataFusion's own do not order NaN and nested values as Spark does.
            Min | Max
                if data_type.is_floating()
                    || !(data_type.is_primitive() || data_type.is_string()) =>
            {
                extreme(data_type, call.function == Max)
            }
            Min => library::min_max::min_udaf(),
            Max => library::min_max::max_udaf(),
            VarSamp | CovarSamp => covariance(Of::Sample),
            VarPop | CovarPop => covariance(Of::Population),
            BitAnd => library::bit_and_or_xor::bit_and_udaf(),
            BitOr => library::bit_and_or_xor::bit_or_udaf(),
            BitXor => library::bit_and_or_xor::bit_xor_udaf(),
            Collect => library::array_agg::array_agg_udaf(),
            Percentile => match args.remove(1) {
                Scalar::Literal(ScalarValue::Float64(Some(fraction))) => percentile(fraction),
                _ => return internal_err!("the fraction of a percentile is not a constant"),
            },
            Least | Greatest => runners_up(data_type, call.function == Greatest),
        };
        if args.is_empty() {
            args.push(Scalar::bigint(1));
        }
        Self::of(function, &args, input, result, call.function)
    }

    pub(crate) fn of(
        udaf: Arc<AggregateUDF>,
        args: &[Scalar],
        input: &[Column],
        result: &Column,
        function: AggregateFunction,
    ) -> Result<Self> {
        let builder = AggregateExprBuilder::new(
            udaf,
            args.iter().map(|arg| compile(arg, input)).try_collect()?,
        );
        let builder = builder.schema(schema_of(input)).alias(field_name(result));
        let expr = Arc::new(builder.with_ignore_nulls(function == Collect).build()?);
        Ok(Self { expr, function })
    }

    pub(crate) fn arguments(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.expr.expressions().iter().map(|arg| evaluate(arg, batch)).collect()
    }

    pub(super) fn for_groups(&self) -> Result<Box<dyn GroupsAccumulator>> {
        if self.expr.groups_accumulator_supported() {
            return self.expr.create_groups_accumulator();
        }
        let expr = self.expr.clone();
        Ok(Box::new(GroupsAccumulatorAdapter::new(move || expr.create_accumulator())))
    }

    /// Whether a group's state grows with its rows.
    pub(crate) fn keeps_rows(&self) -> bool {
        matches!(self.function, Collect | Percentile)
    }

    pub(crate) fn finish(&self, values: ArrayRef) -> Result<ArrayRef> {
        let Some(lists) = values.as_list_opt::<i32>().filter(|_| self.function == Collect) else {
            return Ok(values);
        };
        sort_each(lists)
    }
}

/// Sorts each list, maps too, and makes a NULL one empty. Equal values go by their bits, so the
/// rows' order is lost.
fn sort_each(lists: &ListArray) -> Result<ArrayRef> {
    let (values, column) = (lists.values(), [Column::new("value", lists.value_type())]);
    let batch = batch_of(&schema_of(&column), vec![values.clone()], values.len())?;
    let keys = evaluate(&compile(&comparable(column[0].scalar()), &column)?, &batch)?;
    let by_value = make_comparator(&keys, &keys, SortOptions::default())?;
    let by_bits = make_comparator(values, values, SortOptions::default())?;

    let (mut places, mut lengths) =
        (Vec::with_capacity(values.len()), Vec::with_capacity(lists.len()));
    for (row, (&start, &end)) in lists.offsets().iter().tuple_windows().enumerate() {
        let own = if lists.is_null(row) { 0..0 } else { start as usize..end as usize };
        lengths.push(own.len());
        places.extend(
            own.sorted_unstable_by(|&a, &b| by_value(a, b).then_with(|| by_bits(a, b)))
                .map(|at| at as u32),
        );
    }
    let (element, ..) = lists.clone().into_parts();
    let sorted = take(values, &UInt32Array::from(places), None)?;
    let sorted = ListArray::try_new(element, OffsetBuffer::from_lengths(lengths), sorted, None)?;
    Ok(cast(&sorted, &list_type(lists.value_type()))?)
}
