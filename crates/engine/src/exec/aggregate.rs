//! Runs aggregates.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use atoll_ir::AggregateFunction::{self, *};
use atoll_ir::{AggregateCall, Column, Scalar, SortKey};
use atoll_scalar::{apply, compile, field_name, list_type, schema_of};
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::functions_aggregate as library;
use datafusion::logical_expr::AggregateUDF;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use itertools::Itertools;

use super::accumulators::{checked_sum, first_in_order};
use super::flow::{Flow, Rows, batch_of};
use super::machine::{Machine, Plan};

/// An aggregate call as DataFusion runs it, and the step that makes the call's value of what that yields.
#[derive(Clone)]
pub(super) struct Aggregator {
    pub(super) expr: Arc<AggregateFunctionExpr>,
    function: AggregateFunction,
    fraction: f64,
}

impl Aggregator {
    pub(super) fn new(result: &Column, call: &AggregateCall, input: &[Column]) -> Result<Self> {
        let (data_type, mut args, mut fraction) = (result.data_type(), call.args.clone(), 0.0);
        let function = match call.function {
            Count => library::count::count_udaf(),
            Sum if data_type.is_floating() => library::sum::sum_udaf(),
            Sum => checked_sum(data_type),
            // DataFusion's own do not order NaN and nested values as Spark does.
            Min | Max if data_type.is_floating() || !(data_type.is_primitive() || data_type.is_string()) => {
                first_in_order(
                    &[SortKey {
                        column: result.clone(),
                        descending: call.function == Max,
                        nulls_first: call.function == Min,
                    }],
                    true,
                )
            }
            Min => library::min_max::min_udaf(),
            Max => library::min_max::max_udaf(),
            VarSamp => library::variance::var_samp_udaf(),
            VarPop => library::variance::var_pop_udaf(),
            CovarSamp => library::covariance::covar_samp_udaf(),
            CovarPop => library::covariance::covar_pop_udaf(),
            BitAnd => library::bit_and_or_xor::bit_and_udaf(),
            BitOr => library::bit_and_or_xor::bit_or_udaf(),
            BitXor => library::bit_and_or_xor::bit_xor_udaf(),
            Collect | Percentile => library::array_agg::array_agg_udaf(),
        };
        if call.function == Percentile
            && let Some(Scalar::Literal(ScalarValue::Float64(Some(given)))) = args.pop()
        {
            fraction = given;
        }
        if args.is_empty() {
            args.push(Scalar::bigint(1));
        }
        Ok(Self { fraction, ..Self::of(function, &args, input, result, call.function)? })
    }

    pub(super) fn of(
        udaf: Arc<AggregateUDF>,
        args: &[Scalar],
        input: &[Column],
        result: &Column,
        function: AggregateFunction,
    ) -> Result<Self> {
        let builder = AggregateExprBuilder::new(udaf, args.iter().map(|arg| compile(arg, input)).try_collect()?);
        let builder = builder.schema(schema_of(input)).alias(field_name(result));
        let expr = Arc::new(builder.with_ignore_nulls(matches!(function, Collect | Percentile)).build()?);
        Ok(Self { expr, function, fraction: 0.0 })
    }

    pub(super) fn finish(&self, values: ArrayRef) -> Result<ArrayRef> {
        let Some(lists) = values.as_list_opt::<i32>().filter(|_| matches!(self.function, Collect | Percentile)) else {
            return Ok(values);
        };
        if self.function == Percentile {
            let percentiles = lists
                .iter()
                .map(|list| percentile(list?.as_primitive::<Float64Type>().values().to_vec(), self.fraction));
            return Ok(Arc::new(percentiles.collect::<Float64Array>()));
        }
        let column = Column::new("values", list_type(lists.value_type()));
        let sorted =
            apply("sort_array", vec![column.scalar()]).map_err(|error| DataFusionError::Internal(error.message))?;
        let sorted = Collect.on_no_rows(column.data_type()).into_iter().fold(sorted, Scalar::or_else);
        let (columns, array) = ([column.clone()], arrow::compute::cast(&values, column.data_type())?);
        let batches = vec![batch_of(&schema_of(&columns), vec![array], values.len())?];
        Ok(Rows { columns: columns.into(), batches }.values(&sorted)?.remove(0))
    }
}

fn percentile(mut values: Vec<f64>, fraction: f64) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let position = values.len().checked_sub(1)? as f64 * fraction;
    let (below, above) = (values[position.floor() as usize], values[position.ceil() as usize]);
    Some(if below == above {
        below
    } else {
        (position.ceil() - position) * below + (position - position.floor()) * above
    })
}

impl Machine {
    pub(super) async fn aggregate(
        &self,
        input: Flow,
        keys: &[Column],
        calls: &[(Column, AggregateCall)],
    ) -> Result<Flow> {
        let aggregators =
            calls.iter().map(|(column, call)| Ok((column.clone(), Aggregator::new(column, call, &input.columns)?)));
        let aggregators = aggregators.collect::<Result<_>>()?;
        self.group(input, keys, aggregators).await
    }

    pub(super) async fn group(&self, input: Flow, keys: &[Column], calls: Vec<(Column, Aggregator)>) -> Result<Flow> {
        let (results, aggregators): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        let columns = [keys, &results].concat();
        if input.is_empty() && !keys.is_empty() {
            return Ok(Flow::empty(&columns));
        }
        if columns.is_empty() {
            return super::values(&[], &[Vec::new()]);
        }
        let by = keys.iter().map(|key| Ok((compile(&key.scalar(), &input.columns)?, field_name(key))));
        let by = PhysicalGroupBy::new_single(by.collect::<Result<_>>()?);
        let (exprs, schema) =
            (aggregators.iter().map(|aggregator| aggregator.expr.clone()).collect_vec(), schema_of(&input.columns));
        let step = |mode, by: PhysicalGroupBy, input: Plan| -> Result<Plan> {
            Ok(Arc::new(AggregateExec::try_new(
                mode,
                by,
                exprs.clone(),
                vec![None; exprs.len()],
                input,
                schema.clone(),
            )?))
        };
        let plan = if input.streams.len() <= 1 {
            step(AggregateMode::Single, by, input.into_plan()?)?
        } else {
            let partial = step(AggregateMode::Partial, by.clone(), input.into_plan()?)?;
            if keys.is_empty() {
                step(AggregateMode::Final, by.as_final(), Arc::new(CoalescePartitionsExec::new(partial)))?
            } else {
                let partitioned = self.partition(partial, &keys.iter().map(Column::scalar).collect_vec(), keys)?;
                step(AggregateMode::FinalPartitioned, by.as_final(), partitioned)?
            }
        };
        let raw =
            plan.schema().fields().iter().map(|field| Column::new("raw", field.data_type().clone())).collect_vec();
        let (schema, width) = (schema_of(&columns), keys.len());
        Ok(self.run(&plan, &raw)?.map(&columns, move |batch| {
            let (keys, values) = batch.columns().split_at(width);
            let values = aggregators.iter().zip(values).map(|(aggregator, values)| aggregator.finish(values.clone()));
            batch_of(&schema, keys.iter().cloned().map(Ok).chain(values).try_collect()?, batch.num_rows())
        }))
    }
}
