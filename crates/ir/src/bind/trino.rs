//! Trino's aggregates.

use arrow::datatypes::DataType::{Decimal128, Float32, Float64, Int64};
use atoll_scalar::{Op, Result, Scalar, apply, comparable, field};

use super::aggregate::Lowering;
use super::values::{double, only_if, tuple};
use crate::AggregateFunction::{BitAnd, BitOr, CovarPop, CovarSamp, Min};

impl Lowering<'_> {
    /// The call, if Trino means something of its own by it.
    pub(super) fn in_trino(&mut self) -> Result<Option<Scalar>> {
        let (name, args) = (self.call.name.as_str(), self.args.clone());
        let types: Vec<_> = args.iter().map(Scalar::data_type).collect();
        Ok(Some(match (name, args.as_slice(), types.as_slice()) {
            ("sum", [value], [Float32]) => self.sum(self.number(value)?).cast(&Float32),
            ("avg", [value], [Float32]) => self.average(self.number(value)?).cast(&Float32),
            ("avg", [value], [same @ Decimal128(..)]) => {
                let count = self.count(Some(value.clone())).cast(&Decimal128(20, 0));
                Scalar::call(Op::Divide, vec![self.sum(value.clone()), count], same.clone())
            }
            ("any_value" | "arbitrary", [value], _) if self.order.is_empty() => {
                let keep = Scalar::all(
                    self.filter.clone().into_iter().chain([value.clone().is_not_null()]),
                );
                self.rows.pick(Min, value.clone(), keep)
            }
            ("bitwise_and_agg" | "bitwise_or_agg", [value], [given]) if given.is_integer() => {
                let function = if name == "bitwise_and_agg" { BitAnd } else { BitOr };
                self.primitive(function, vec![value.clone().cast(&Int64)], Int64)
            }
            ("array_agg", [value], _) => unless_empty(self.with_nulls(value)?)?,
            ("map_agg", [key, value], _) => {
                let entries = self.sorted(only_if(
                    key.clone().is_not_null(),
                    tuple(vec![key.clone(), value.clone()]),
                ));
                apply("map_from_entries", vec![unless_empty(entries)?])?
            }
            ("corr" | "covar_pop" | "covar_samp" | "regr_intercept" | "regr_slope", [y, x], _) => {
                // Trino takes the overload for REAL unless an argument is DOUBLE.
                let data_type = if types.contains(&Float64) { Float64 } else { Float32 };
                let pair = [self.number(y)?.cast(&data_type), self.number(x)?.cast(&data_type)];
                let result = match name {
                    "corr" => self.correlation(&pair[0], &pair[1], "try_divide"),
                    "covar_pop" => self.statistic(CovarPop, &pair),
                    "covar_samp" => self.statistic(CovarSamp, &pair),
                    _ => self.regression(&pair[0], &pair[1]),
                };
                result?.cast(&data_type)
            }
            ("skewness" | "kurtosis", [value], _) if !self.call.distinct => {
                self.sample_shape(value)?
            }
            _ => return Ok(None),
        }))
    }

    /// A value within a struct is not skipped for being NULL.
    fn with_nulls(&mut self, value: &Scalar) -> Result<Scalar> {
        let value = if self.call.distinct { comparable(value.clone()) } else { value.clone() };
        let row: Vec<_> = self.rows.position(&self.order).into_iter().chain([value]).collect();
        let name = format!("col{}", row.len());
        let values = field(self.sorted(tuple(row)), &name)?;
        if self.call.distinct { apply("array_distinct", vec![values]) } else { Ok(values) }
    }

    /// Trino wants three values for a skewness and four for a kurtosis, which it corrects for the
    /// sample's size.
    fn sample_shape(&mut self, value: &Scalar) -> Result<Scalar> {
        let (count, shape) =
            (self.count(Some(value.clone())), self.shape(value)?.or_else(double(f64::NAN)));
        let at_least = |least| count.clone().compare(Op::GtEq, Scalar::bigint(least));
        if self.call.name == "skewness" {
            return Ok(only_if(at_least(3), shape));
        }
        let n = |more: f64| apply("+", vec![count.clone().cast(&Float64), double(more)]);
        let excess = apply("+", vec![apply("*", vec![n(1.0)?, shape])?, double(6.0)])?;
        let parts =
            vec![apply("*", vec![excess, n(-1.0)?])?, apply("*", vec![n(-2.0)?, n(-3.0)?])?];
        Ok(only_if(at_least(4), apply("/", parts)?))
    }
}

fn unless_empty(array: Scalar) -> Result<Scalar> {
    Ok(only_if(apply("size", vec![array.clone()])?.compare(Op::Gt, Scalar::int(0)), array))
}
