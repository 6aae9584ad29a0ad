//! Runs aggregates.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt32Array, make_comparator};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{SortOptions, cast, take};
use atoll_ir::AggregateFunction::{self, *};
use atoll_ir::{AggregateCall, Column, Scalar};
use atoll_scalar::{Of, comparable, compile, field_name, list_type, schema_of};
use datafusion_common::hash_utils::{RandomState, create_hashes};
use datafusion_common::{Result, ScalarValue, internal_err};
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate as library;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion_physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion_physical_plan::coalesce_partitions::CoalescePartitionsExec;
use itertools::Itertools;

use super::accumulators::{covariance, exact_sum, extreme, percentile, runners_up};
use super::order::{compile_key, from_key};
use crate::resources::{Plan, Resources};
use crate::streams::{BatchStreams, RowBuffer, batch_of, evaluate};

/// If so many rows are nearly all of different groups, aggregating on each core first would save
/// nothing.
const SAMPLE_ROWS: usize = 100_000;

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

impl Resources {
    pub(crate) async fn aggregate(
        &self,
        input: BatchStreams,
        keys: &[Column],
        calls: &[(Column, AggregateCall)],
    ) -> Result<BatchStreams> {
        let aggregators = calls.iter().map(|(column, call)| {
            Ok((column.clone(), Aggregator::new(column, call, &input.columns)?))
        });
        let aggregators = aggregators.collect::<Result<_>>()?;
        self.group(input, keys, aggregators).await
    }

    pub(crate) async fn group(
        &self,
        mut input: BatchStreams,
        keys: &[Column],
        calls: Vec<(Column, Aggregator)>,
    ) -> Result<BatchStreams> {
        let (results, aggregators): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        let columns = [keys, &results].concat();
        let mut has_many_groups = false;
        if input.streams.len() > 1 && !keys.is_empty() {
            let width = |column: &Column| column.data_type().primitive_width().unwrap_or(32);
            let bytes = SAMPLE_ROWS * input.columns.iter().map(width).sum::<usize>();
            let (sample, all) = input.peek(bytes.min(self.max_held_bytes)).await?;
            input = all.streams(self.threads);
            has_many_groups = input.streams.len() > 1 && seldom_repeat(&sample, keys)?;
        }
        if input.is_empty() && !keys.is_empty() {
            return Ok(BatchStreams::empty(&columns));
        }
        if columns.is_empty() {
            return crate::streams::values(&[], &[Vec::new()]);
        }
        let by = keys
            .iter()
            .map(|key| Ok((compile_key(&key.scalar(), &input.columns)?, field_name(key))));
        let by = PhysicalGroupBy::new_single(by.collect::<Result<_>>()?);
        let (exprs, schema) = (
            aggregators.iter().map(|aggregator| aggregator.expr.clone()).collect_vec(),
            schema_of(&input.columns),
        );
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
        } else if has_many_groups {
            let (keys, read) =
                (keys.iter().map(Column::scalar).collect_vec(), input.columns.clone());
            step(
                AggregateMode::SinglePartitioned,
                by,
                self.partition(input.into_plan()?, &keys, &read)?,
            )?
        } else {
            let partial = step(AggregateMode::Partial, by.clone(), input.into_plan()?)?;
            if keys.is_empty() {
                step(
                    AggregateMode::Final,
                    by.as_final(),
                    Arc::new(CoalescePartitionsExec::new(partial)),
                )?
            } else {
                let partitioned =
                    self.partition(partial, &keys.iter().map(Column::scalar).collect_vec(), keys)?;
                step(AggregateMode::FinalPartitioned, by.as_final(), partitioned)?
            }
        };
        let raw = plan
            .schema()
            .fields()
            .iter()
            .map(|field| Column::new("raw", field.data_type().clone()))
            .collect_vec();
        let (schema, width) = (schema_of(&columns), keys.len());
        Ok(self.run(&plan, &raw)?.map(&columns, move |batch| {
            let (keys, values) = batch.columns().split_at(width);
            let keys = keys
                .iter()
                .zip(schema.fields())
                .map(|(keys, field)| Ok(from_key(keys, field.data_type())));
            let values = aggregators
                .iter()
                .zip(values)
                .map(|(aggregator, values)| aggregator.finish(values.clone()));
            batch_of(&schema, keys.chain(values).try_collect()?, batch.num_rows())
        }))
    }
}

fn seldom_repeat(rows: &RowBuffer, keys: &[Column]) -> Result<bool> {
    /// Only one key in so many is counted.
    const THINNED_BY: u64 = 16;
    let places = rows.columns.iter().positions(|column| keys.contains(column)).collect_vec();
    let mut distinct = HashSet::<u64, RandomState>::default();
    for batch in &rows.batches {
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(batch.project(&places)?.columns(), &RandomState::default(), &mut hashes)?;
        distinct.extend(hashes.into_iter().filter(|hash| *hash < u64::MAX / THINNED_BY));
    }
    Ok((distinct.len() as u64 * THINNED_BY) as f64 > 0.8 * rows.len() as f64)
}
