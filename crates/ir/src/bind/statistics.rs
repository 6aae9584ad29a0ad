//! The statistical aggregates: variance and its kin, regression, shape, mode and percentiles.

use arrow::datatypes::DataType::{self, Float64, Int64};
use atoll_scalar::{Column, Op, Result, Scalar, SqlError, apply, comparable};
use datafusion_common::ScalarValue;

use super::aggregate::Lowering;
use super::intervals::{finest, is_interval, length, of_length};
use super::operands::Ordering;
use super::values::{double, field_at, none_null, only_if, tuple};
use crate::AggregateFunction::{self, *};

impl Lowering<'_> {
    pub(super) fn statistic(
        &mut self,
        function: AggregateFunction,
        args: &[Scalar],
    ) -> Result<Scalar> {
        let args =
            args.iter().map(|arg| Ok(self.number(arg)?.cast(&Float64))).collect::<Result<_>>()?;
        Ok(self.primitive(function, args, Float64))
    }

    /// The two values where neither is NULL, and their covariance.
    fn paired(&mut self, y: &Scalar, x: &Scalar) -> Result<[Scalar; 3]> {
        let pair = [self.number(y)?.cast(&Float64), self.number(x)?.cast(&Float64)];
        let [y, x] = pair.clone().map(|value| only_if(none_null(&pair), value));
        Ok([y, x, self.statistic(CovarPop, &pair)?])
    }

    /// `divide` decides what becomes of values that do not vary.
    pub(super) fn correlation(&mut self, y: &Scalar, x: &Scalar, divide: &str) -> Result<Scalar> {
        let [y, x, covariance] = self.paired(y, x)?;
        let spreads =
            vec![self.statistic(VarPop, &[y])?, self.statistic(VarPop, std::slice::from_ref(&x))?];
        let several = self.count(Some(x)).compare(Op::Gt, Scalar::bigint(1));
        Ok(only_if(
            several,
            apply(divide, vec![covariance, apply("sqrt", vec![apply("*", spreads)?])?])?,
        ))
    }

    pub(super) fn regression(&mut self, y: &Scalar, x: &Scalar) -> Result<Scalar> {
        let [y, x, covariance] = self.paired(y, x)?;
        let spread = self.statistic(VarPop, std::slice::from_ref(&x))?;
        let unless_flat = |spread: &Scalar| apply("nullif", vec![spread.clone(), double(0.0)]);
        let slope = apply("/", vec![covariance.clone(), unless_flat(&spread)?])?;
        let pairs = self.count(Some(x.clone()));
        match self.call.name.as_str() {
            "regr_slope" => Ok(slope),
            "regr_avgx" => Ok(self.average(only_if(y.is_not_null(), self.number(&self.args[1])?))),
            "regr_avgy" => Ok(self.average(only_if(x.is_not_null(), self.number(&self.args[0])?))),
            "regr_sxx" => apply("*", vec![pairs, spread]),
            "regr_sxy" => apply("*", vec![pairs, covariance]),
            "regr_syy" => apply("*", vec![pairs, self.statistic(VarPop, &[y])?]),
            "regr_r2" => {
                let explained = apply("*", vec![slope.clone(), covariance])?;
                let share =
                    apply("/", vec![explained, unless_flat(&self.statistic(VarPop, &[y])?)?])?;
                Ok(only_if(slope.is_not_null(), share.or_else(double(1.0))))
            }
            _ => apply("-", vec![self.average(y), apply("*", vec![slope, self.average(x)])?]),
        }
    }

    /// An aggregate of the values that FILTER keeps, as each row sees it.
    fn total(
        &mut self,
        function: AggregateFunction,
        value: &Scalar,
        sharing: Option<Scalar>,
    ) -> Result<Scalar> {
        let kept = only_if(Scalar::all(self.filter.clone()), value.clone());
        let result =
            Column::new("total", if function == Count { Int64 } else { value.data_type() });
        let total = self.rows.total(function.of([kept]), sharing, result);
        total.ok_or_else(|| {
            SqlError::new(format!("a window of `{}` must be a whole partition", self.call.name))
        })
    }

    /// `skewness` and `kurtosis`, from distances to the mean: sums of raw powers would cancel to
    /// noise.
    pub(super) fn shape(&mut self, value: &Scalar) -> Result<Scalar> {
        let x = self.number(value)?.cast(&Float64);
        let mean = apply("/", vec![self.total(Sum, &x, None)?, self.total(Count, &x, None)?])?;
        let distance = apply("-", vec![x.clone(), mean])?;
        let power = |base: Scalar, exponent: f64| apply("power", vec![base, double(exponent)]);
        let (order, normal) = if self.call.name == "skewness" { (3.0, 0.0) } else { (4.0, 3.0) };
        let (moment, variance) =
            (self.average(power(distance.clone(), order)?), self.average(power(distance, 2.0)?));
        let shape = apply(
            "-",
            vec![apply("try_divide", vec![moment, power(variance, order / 2.0)?])?, double(normal)],
        )?;
        Ok(only_if(self.extreme(Min, x.clone())?.compare(Op::NotEq, self.extreme(Max, x)?), shape))
    }

    /// The most frequent value, and of several the first in order.
    pub(super) fn mode(&mut self) -> Result<Scalar> {
        let (value, descending) = match (self.args.as_slice(), self.order.as_slice()) {
            ([value] | [value, Scalar::Literal(ScalarValue::Boolean(_))], []) => {
                (self.ordered(value)?, false)
            }
            ([], [key]) => (self.ordered(&key.value)?, key.descending),
            _ => return Err(self.wrong("one value, or WITHIN GROUP (ORDER BY one value)")),
        };
        let frequency = self.total(Count, &value, Some(value.clone()))?;
        let (function, rank) = if descending {
            (Max, frequency)
        } else {
            (Min, Scalar::call(Op::Negate, vec![frequency], Int64))
        };
        let pair = only_if(value.clone().is_not_null(), tuple(vec![rank, value]));
        Ok(field_at(&self.primitive(function, vec![pair.clone()], pair.data_type()), 1))
    }

    fn fraction(&self, fraction: &Scalar) -> Result<f64> {
        match fraction.data_type().is_numeric().then(|| fraction.clone().cast(&Float64).fold()) {
            Some(Scalar::Literal(ScalarValue::Float64(Some(value))))
                if (0.0..=1.0).contains(&value) =>
            {
                Ok(value)
            }
            _ => Err(self.wrong("a constant fraction from 0 to 1")),
        }
    }

    pub(super) fn percentile(&mut self, value: &Scalar, fraction: &Scalar) -> Result<Scalar> {
        self.for_each_fraction(value, fraction, Self::interpolated)
    }

    /// One percentile, or an array of them for an array of fractions.
    pub(super) fn for_each_fraction(
        &mut self,
        value: &Scalar,
        fraction: &Scalar,
        percentile: fn(&mut Self, &Scalar, f64) -> Result<Scalar>,
    ) -> Result<Scalar> {
        let Scalar::Literal(ScalarValue::List(list)) = fraction.fold() else {
            return percentile(self, value, self.fraction(fraction)?);
        };
        let fractions = list.value(0);
        let each = (0..fractions.len()).map(|at| {
            let fraction = ScalarValue::try_from_array(&fractions, at)
                .map_err(|_| self.wrong("constant fractions"))?;
            percentile(self, value, self.fraction(&Scalar::Literal(fraction))?)
        });
        let each = each.collect::<Result<Vec<_>>>()?;
        Ok(only_if(none_null(&each), apply("array", each.clone())?))
    }

    fn interpolated(&mut self, value: &Scalar, fraction: f64) -> Result<Scalar> {
        if is_interval(value) {
            return of_length(self.interpolated(&length(value)?, fraction)?, &finest(value)?);
        }
        let args = vec![comparable(self.number(value)?.cast(&Float64)), double(fraction)];
        Ok(self.primitive(Percentile, args, Float64))
    }

    /// The least value that at least this fraction of all do not exceed. It keeps its type.
    pub(super) fn nearest_rank(&mut self, value: &Scalar, fraction: f64) -> Result<Scalar> {
        let data_type = value.data_type();
        let value = if data_type.is_temporal() || data_type.is_numeric() {
            value.clone()
        } else {
            self.number(value)?
        };
        self.at_rank(value, fraction, false)
    }

    fn at_rank(&mut self, value: Scalar, fraction: f64, descending: bool) -> Result<Scalar> {
        let values = self.sorted(comparable(value));
        let reach = apply(
            "ceil",
            vec![apply("*", vec![apply("size", vec![values.clone()])?, double(fraction)])?],
        )?;
        let rank = apply("greatest", vec![reach, Scalar::bigint(1)])?.cast(&DataType::Int32);
        let rank =
            if descending { Scalar::call(Op::Negate, vec![rank], DataType::Int32) } else { rank };
        apply("try_element_at", vec![values, rank])
    }

    pub(super) fn within_group(&mut self, fraction: &Scalar) -> Result<Scalar> {
        let [Ordering { value, descending, .. }] = &self.order.clone()[..] else {
            return Err(SqlError::new(format!(
                "`{}` needs WITHIN GROUP (ORDER BY one value)",
                self.call.name
            )));
        };
        let fraction = self.fraction(fraction)?;
        if self.call.name == "percentile_cont" {
            return self
                .percentile(value, &double(if *descending { 1.0 - fraction } else { fraction }));
        }
        let number =
            if is_interval(value) { length(value)? } else { self.number(value)?.cast(&Float64) };
        let found = self.at_rank(number, fraction, *descending)?;
        if is_interval(value) { of_length(found, &finest(value)?) } else { Ok(found) }
    }
}
