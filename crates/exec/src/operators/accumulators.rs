//! Hands DataFusion the aggregates that it lacks, or computes otherwise than Spark.

use std::fmt::Debug;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, FieldRef};
use atoll_ir::Scalar;
use atoll_scalar::Of;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use itertools::Itertools;

use super::firsts::Firsts;
use super::float_sums::{Covariances, FloatSums};
use super::order::null_is_least;
use super::percentile::Percentiles;
use super::runners_up::RunnersUp;
use super::sums::Sums;

pub(crate) fn exact_sum(data_type: &DataType) -> Arc<AggregateUDF> {
    let kind = if matches!(data_type, DataType::Float64 | DataType::Binary) {
        Kind::FloatSum
    } else {
        Kind::Sum
    };
    Function::udaf(kind, data_type.clone())
}

pub(crate) fn percentile(fraction: f64) -> Arc<AggregateUDF> {
    Function::udaf(Kind::Percentile { fraction_bits: fraction.to_bits() }, DataType::Float64)
}

pub(crate) fn runners_up(data_type: &DataType, descending: bool) -> Arc<AggregateUDF> {
    Function::udaf(Kind::RunnersUp(null_is_least(descending)), data_type.clone())
}

/// Of one argument, its variance.
pub(crate) fn covariance(of: Of) -> Arc<AggregateUDF> {
    Function::udaf(Kind::Covariance(of), DataType::Float64)
}

/// The least value that is not NULL or, if `descending`, the greatest.
pub(crate) fn extreme(data_type: &DataType, descending: bool) -> Arc<AggregateUDF> {
    Function::udaf(Kind::Extreme(null_is_least(descending)), data_type.clone())
}

/// The first of the rows whose columns are these values, as a struct of the [`row_type`].
pub(crate) fn first_row(order: &[(Scalar, SortOptions)]) -> Arc<AggregateUDF> {
    let typed = order.iter().map(|(value, options)| (value.data_type(), *options)).collect();
    Function::udaf(Kind::FirstRow(typed), row_type(order))
}

pub(crate) fn row_type(order: &[(Scalar, SortOptions)]) -> DataType {
    let fields = order
        .iter()
        .enumerate()
        .map(|(at, (value, _))| Field::new(at.to_string(), value.data_type(), true));
    DataType::Struct(fields.collect())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    signature: Signature,
    kind: Kind,
    result: DataType,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Kind {
    Sum,
    FloatSum,
    Percentile { fraction_bits: u64 },
    RunnersUp(SortOptions),
    Covariance(Of),
    Extreme(SortOptions),
    FirstRow(Vec<(DataType, SortOptions)>),
}

impl Function {
    fn udaf(kind: Kind, result: DataType) -> Arc<AggregateUDF> {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Arc::new(AggregateUDF::new_from_impl(Self { signature, kind, result }))
    }

    fn groups(&self) -> Result<Box<dyn Groups>> {
        let result = self.result.clone();
        Ok(match &self.kind {
            Kind::Sum if result == DataType::Int64 => Box::new(Sums::<i64>::new(result)),
            Kind::Sum => Box::new(Sums::<i128>::new(result)),
            Kind::FloatSum => Box::new(FloatSums::new(result)),
            Kind::Percentile { fraction_bits } => {
                Box::new(Percentiles::new(f64::from_bits(*fraction_bits)))
            }
            Kind::RunnersUp(options) => Box::new(RunnersUp::new(&result, *options)?),
            Kind::Covariance(of) => Box::new(Covariances::new(*of)),
            Kind::Extreme(options) => {
                Box::new(Firsts::new(&[(result.clone(), *options)], true, result)?)
            }
            Kind::FirstRow(order) => Box::new(Firsts::new(order, false, result)?),
        })
    }

    fn state_types(&self) -> Vec<DataType> {
        match self.kind {
            Kind::Sum => vec![self.result.clone(), DataType::Int32],
            Kind::Covariance(_) => {
                vec![DataType::Int64, DataType::Binary, DataType::Binary, DataType::Binary]
            }
            Kind::Percentile { .. } => Percentiles::state_types(),
            Kind::RunnersUp(_) => vec![self.result.clone()],
            Kind::FloatSum | Kind::Extreme(_) | Kind::FirstRow(_) => vec![DataType::Binary],
        }
    }
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        match self.kind {
            Kind::Sum | Kind::FloatSum => "exact_sum",
            Kind::Percentile { .. } => "percentile",
            Kind::RunnersUp(_) => "runners_up",
            Kind::Covariance(_) => "covariance",
            Kind::Extreme(_) => "extreme",
            Kind::FirstRow(_) => "first_row",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field =
            |(at, data_type)| Arc::new(Field::new(format!("{}[{at}]", args.name), data_type, true));
        Ok(self.state_types().into_iter().enumerate().map(field).collect())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let mut groups = self.groups()?;
        let no_rows =
            self.state_types().iter().map(|data_type| new_null_array(data_type, 1)).collect_vec();
        groups.merge_batch(&no_rows, &[0], 1)?;
        Ok(Box::new(OneGroup(Mutex::new(groups))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(self.groups()?)
    }
}

/// Emitting empties the groups, so a window, which goes on adding to its group, emits a copy.
trait Groups: GroupsAccumulator {
    fn copy(&self) -> Box<dyn GroupsAccumulator>;
}

impl<G: GroupsAccumulator + Clone + 'static> Groups for G {
    fn copy(&self) -> Box<dyn GroupsAccumulator> {
        Box::new(self.clone())
    }
}

/// An accumulator for an aggregate without keys, or a window. The lock is only there to make it
/// `Sync`.
struct OneGroup(Mutex<Box<dyn Groups>>);

impl OneGroup {
    fn groups(&mut self) -> &mut dyn Groups {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut()
    }
}

impl Debug for OneGroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OneGroup")
    }
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.groups().update_batch(values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.groups().merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.groups()
            .copy()
            .state(EmitTo::All)?
            .iter()
            .map(|state| ScalarValue::try_from_array(state, 0))
            .collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.groups().copy().evaluate(EmitTo::All)?, 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
