//! Spark's aggregate functions, in terms of the few that the algebra has.
//!
//! The same lowering serves GROUP BY and OVER, through [`Aggregation`].

use arrow::datatypes::DataType::{self, Binary, Boolean, Decimal128, Float64, Int64, Utf8View};
use atoll_scalar::{
    Column, Dialect, Op, Result, Scalar, SqlError, apply, cast_in, comparable, condition, field,
    list_type,
};
use datafusion_common::ScalarValue;

use super::call::{Call, wrong_arguments};
use super::intervals::{finest, is_interval, length, of_length};
use super::operands::Ordering;
use super::values::{double, field_at, none_null, only_if, tuple};
use crate::AggregateCall;
use crate::AggregateFunction::{self, *};

/// The rows that an aggregate runs over: a group, or a window's frame.
pub(super) trait Aggregation {
    fn aggregate(&mut self, call: AggregateCall, distinct: bool, result: Column) -> Scalar;

    /// Numbers the rows in this order or, if it is empty, in the order that they are known to come
    /// in.
    fn position(&mut self, order: &[Ordering]) -> Option<Scalar>;

    /// An aggregate as a value of each row, over all the rows or over those that share a value with
    /// it. None if rows have different frames.
    fn total(
        &mut self,
        call: AggregateCall,
        sharing: Option<Scalar>,
        result: Column,
    ) -> Option<Scalar>;

    /// The value on the first or last row. All calls with the same `keep` take their values from
    /// the same row.
    fn pick(&mut self, function: AggregateFunction, value: Scalar, keep: Scalar) -> Scalar;
}

/// One call, with its arguments bound.
pub(super) struct Lowering<'l> {
    pub(super) dialect: Dialect,
    pub(super) call: &'l Call<'l>,
    pub(super) args: Vec<Scalar>,
    pub(super) filter: Option<Scalar>,
    pub(super) order: Vec<Ordering>,
    pub(super) rows: &'l mut dyn Aggregation,
}

impl Lowering<'_> {
    pub(super) fn lower(mut self) -> Result<Scalar> {
        let (name, args) = (self.call.name.as_str(), self.args.clone());
        if self.dialect == Dialect::Trino
            && let Some(own) = self.in_trino()?
        {
            return Ok(own);
        }
        if self.dialect == Dialect::Hive && matches!(name, "variance" | "stddev" | "std") {
            return Err(SqlError::new(format!(
                "`{name}` is of a population on Hive, but of a sample on Spark"
            ))
            .with_help("write `var_pop`, `var_samp`, `stddev_pop` or `stddev_samp`"));
        }
        let ordered = [
            "percentile_cont",
            "percentile_disc",
            "mode",
            "listagg",
            "string_agg",
            "array_agg",
            "collect_list",
        ];
        if !self.order.is_empty() && !ordered.contains(&name) {
            return Err(SqlError::new(format!("`{name}` takes no ORDER BY")));
        }
        Ok(match (name, args.as_slice()) {
            ("count", []) if self.call.distinct => return Err(self.wrong("columns to count")),
            ("count", []) => self.count(None),
            ("count", [value]) => self.count(Some(value.clone())),
            ("count" | "regr_count", [_, _, ..]) => {
                self.count(Some(only_if(none_null(&args), tuple(args.clone()))))
            }
            ("count_if", [test]) => {
                self.count(Some(only_if(condition(test.clone())?, Scalar::boolean(true))))
            }
            ("sum" | "try_sum", [value]) if is_interval(value) => self.interval_sum(value)?,
            ("avg" | "mean" | "try_avg", [value])
                if is_interval(value) && self.dialect != Dialect::Trino =>
            {
                self.interval_average(value)?
            }
            ("sum" | "avg" | "mean", [value])
                if matches!(value.data_type(), DataType::Timestamp(_, Some(_))) =>
            {
                let seconds = value.clone().cast(&Float64);
                if name == "sum" { self.sum(seconds) } else { self.average(seconds) }
            }
            ("sum", [value]) => self.sum(self.number(value)?),
            ("avg" | "mean", [value]) => self.average(self.number(value)?),
            ("try_sum" | "try_avg", [value]) => self.without_overflow(self.number(value)?)?,
            ("min", [value]) => self.extreme(Min, value.clone())?,
            ("max", [value]) => self.extreme(Max, value.clone())?,
            ("bool_and" | "every", [test]) => self.extreme(Min, condition(test.clone())?)?,
            ("bool_or" | "any" | "some", [test]) => self.extreme(Max, condition(test.clone())?)?,
            ("min_by" | "max_by", [value, by]) => {
                let pair = only_if(
                    by.clone().is_not_null(),
                    tuple(vec![self.ordered(by)?, value.clone()]),
                );
                let data_type = pair.data_type();
                field_at(
                    &self.primitive(
                        if name == "min_by" { Min } else { Max },
                        vec![pair],
                        data_type,
                    ),
                    1,
                )
            }
            ("first" | "first_value" | "any_value" | "last" | "last_value", [value, flag @ ..])
                if flag.len() < 2 =>
            {
                let skips = self.call.ignore_nulls || ignores_nulls(name, flag)?;
                let keep = Scalar::all(
                    self.filter
                        .clone()
                        .into_iter()
                        .chain(skips.then(|| value.clone().is_not_null())),
                );
                self.rows.pick(
                    if name.starts_with("last") { Max } else { Min },
                    value.clone(),
                    keep,
                )
            }
            ("bit_and" | "bit_or" | "bit_xor", [value]) if value.data_type().is_integer() => {
                let function = if name == "bit_and" {
                    BitAnd
                } else if name == "bit_or" {
                    BitOr
                } else {
                    BitXor
                };
                self.primitive(function, args.clone(), value.data_type())
            }
            ("var_samp" | "variance", [_]) => self.statistic(VarSamp, &args)?,
            ("var_pop", [_]) => self.statistic(VarPop, &args)?,
            ("stddev" | "stddev_samp" | "std", [_]) => {
                apply("sqrt", vec![self.statistic(VarSamp, &args)?])?
            }
            ("stddev_pop", [_]) => apply("sqrt", vec![self.statistic(VarPop, &args)?])?,
            ("covar_samp", [_, _]) => self.statistic(CovarSamp, &args)?,
            ("covar_pop", [_, _]) => self.statistic(CovarPop, &args)?,
            ("corr", [y, x]) => self.correlation(y, x, "/")?,
            (_, [y, x]) if name.starts_with("regr_") => self.regression(y, x)?,
            ("skewness" | "kurtosis", [value]) if !self.call.distinct => self.shape(value)?,
            ("mode", _) if !self.call.distinct => self.mode()?,
            ("median", [value]) => self.percentile(value, &double(0.5))?,
            ("percentile", [value, fraction]) => self.percentile(value, fraction)?,
            ("percentile_approx" | "approx_percentile", [value, fraction, accuracy @ ..])
                if accuracy.len() < 2
                    && accuracy.iter().all(|given| {
                        super::values::integer(given).is_some_and(|given| given > 0)
                    }) =>
            {
                self.for_each_fraction(value, fraction, Self::nearest_rank)?
            }
            ("percentile_cont" | "percentile_disc", [fraction]) => self.within_group(fraction)?,
            ("collect_list" | "array_agg", [value]) => self.collect(value.clone())?,
            ("collect_set", [value]) => {
                apply("array_distinct", vec![self.sorted(comparable(value.clone()))])?
            }
            ("listagg" | "string_agg", [value, separator @ ..]) if separator.len() < 2 => {
                self.joined(value, separator.first())?
            }
            _ => return Err(self.wrong("other arguments")),
        })
    }

    pub(super) fn wrong(&self, expected: &str) -> SqlError {
        wrong_arguments(&self.call.name, expected, &self.args)
    }

    /// A row that FILTER leaves out gets a NULL argument, which every primitive skips.
    pub(super) fn primitive(
        &mut self,
        function: AggregateFunction,
        mut args: Vec<Scalar>,
        data_type: DataType,
    ) -> Scalar {
        let distinct = self.call.distinct && !matches!(function, Min | Max | BitAnd | BitOr);
        let label = match args.first().and_then(Scalar::as_column) {
            Some(column) => format!("{function:?}_{}", column.name()),
            None => format!("{function:?}"),
        };
        if let Some(filter) = &self.filter {
            let first = if args.is_empty() { Scalar::boolean(true) } else { args.remove(0) };
            args.insert(0, only_if(filter.clone(), first));
        }
        self.rows.aggregate(
            function.of(args),
            distinct,
            Column::new(label.to_lowercase(), data_type),
        )
    }

    pub(super) fn count(&mut self, value: Option<Scalar>) -> Scalar {
        let value = value.filter(|value| {
            self.call.distinct || !matches!(value, Scalar::Literal(v) if !v.is_null())
        });
        let typed =
            |value: Scalar| if value.data_type().is_null() { value.cast(&Boolean) } else { value };
        self.primitive(Count, value.map(typed).into_iter().collect(), Int64)
    }

    pub(super) fn number(&self, value: &Scalar) -> Result<Scalar> {
        match value.data_type() {
            Utf8View if self.dialect == Dialect::Hive => {
                cast_in(self.dialect, Op::Cast, value.clone(), &Float64)
            }
            Utf8View | DataType::Null | DataType::Float32 => Ok(value.clone().cast(&Float64)),
            data_type if data_type.is_numeric() => Ok(value.clone()),
            _ => Err(self.wrong("a number")),
        }
    }

    pub(super) fn ordered(&self, value: &Scalar) -> Result<Scalar> {
        let data_type = value.data_type();
        if matches!(data_type, DataType::Map(..)) || atoll_scalar::holds_variant(&data_type) {
            return Err(self.wrong("a value that can be ordered"));
        }
        Ok(comparable(value.clone()))
    }

    pub(super) fn sum(&mut self, value: Scalar) -> Scalar {
        match value.data_type() {
            Decimal128(precision, scale) => {
                self.primitive(Sum, vec![value], Decimal128((precision + 10).min(38), scale))
            }
            Float64 => self.primitive(Sum, vec![value], Float64),
            _ => self.primitive(Sum, vec![value.cast(&Int64)], Int64),
        }
    }

    /// Integers are summed exactly, so that a delete can be subtracted. The sum of no rows is NULL,
    /// so no division fails.
    pub(super) fn average(&mut self, value: Scalar) -> Scalar {
        let data_type = value.data_type();
        let widened =
            if data_type == Int64 { value.clone().cast(&Decimal128(20, 0)) } else { value.clone() };
        let (sum, count) = (self.sum(widened), self.count(Some(value)));
        match data_type {
            Decimal128(precision, scale) => {
                let result = Decimal128((precision + 4).min(38), (scale + 4).min(38));
                Scalar::call(Op::Divide, vec![sum, count.cast(&Decimal128(20, 0))], result)
            }
            _ => Scalar::call(Op::Divide, vec![sum.cast(&Float64), count.cast(&Float64)], Float64),
        }
    }

    /// `try_sum` and `try_avg`: the sum is kept in digits to spare, and is NULL if it does not fit
    /// the result.
    fn without_overflow(&mut self, value: Scalar) -> Result<Scalar> {
        match value.data_type() {
            Decimal128(precision, _) if precision > 28 => {
                Err(self.wrong("a decimal of at most 28 digits"))
            }
            _ if self.call.name == "try_avg" => Ok(self.average(value)),
            Int64 => {
                Ok(Scalar::call(Op::TryCast, vec![self.sum(value.cast(&Decimal128(20, 0)))], Int64))
            }
            _ => Ok(self.sum(value)),
        }
    }

    pub(super) fn extreme(&mut self, function: AggregateFunction, value: Scalar) -> Result<Scalar> {
        Ok(self.primitive(function, vec![self.ordered(&value)?], value.data_type()))
    }

    pub(super) fn sorted(&mut self, value: Scalar) -> Scalar {
        let data_type = list_type(value.data_type());
        self.primitive(Collect, vec![value], data_type)
    }

    /// `listagg`, of strings or of BINARY values.
    fn joined(&mut self, value: &Scalar, separator: Option<&Scalar>) -> Result<Scalar> {
        let (data_type, join) = if value.data_type() == Binary {
            (Binary, "_join_bytes")
        } else {
            (Utf8View, "array_join")
        };
        let nothing = Scalar::string("").cast(&data_type);
        let separator = separator
            .map_or(nothing.clone(), |given| given.clone().cast(&data_type).or_else(nothing));
        let values = self.collect(value.clone().cast(&data_type))?;
        let any = apply(">", vec![apply("size", vec![values.clone()])?, Scalar::bigint(0)])?;
        Ok(only_if(any, apply(join, vec![values, separator.fold()])?))
    }

    fn collect(&mut self, value: Scalar) -> Result<Scalar> {
        if let [only] = self.order.clone().as_slice()
            && only.value == value
        {
            let values = self.sorted(value);
            return if only.descending { apply("reverse", vec![values]) } else { Ok(values) };
        }
        match (self.call.distinct, self.order.is_empty()) {
            (true, true) => return Ok(self.sorted(value)),
            (true, false) => {
                return Err(SqlError::new(
                    "with DISTINCT, the values can be ordered only by themselves",
                ));
            }
            _ => {}
        }
        match self.rows.position(&self.order) {
            Some(position) => field(
                self.sorted(only_if(value.clone().is_not_null(), tuple(vec![position, value]))),
                "col2",
            ),
            None => Ok(self.sorted(value)),
        }
    }
}

/// The optional last argument of `first` and its kin.
pub(super) fn ignores_nulls(name: &str, flag: &[Scalar]) -> Result<bool> {
    match flag {
        [] => Ok(false),
        [Scalar::Literal(ScalarValue::Boolean(Some(flag)))] => Ok(*flag),
        _ => Err(SqlError::new(format!("the second argument of `{name}` must be true or false"))),
    }
}

impl Lowering<'_> {
    pub(super) fn interval_sum(&mut self, interval: &Scalar) -> Result<Scalar> {
        of_length(self.total_length(interval)?, interval)
    }

    /// Rounded half up. As in Spark, the sum must itself be an interval.
    pub(super) fn interval_average(&mut self, interval: &Scalar) -> Result<Scalar> {
        let (total, count) = (self.total_length(interval)?, self.count(Some(length(interval)?)));
        let whole = Decimal128(20, 0);
        let mean = Scalar::call(Op::Divide, vec![total.cast(&whole), count.cast(&whole)], whole);
        of_length(mean, &finest(interval)?)
    }

    /// It is summed with digits to spare, so that only the total can overflow.
    fn total_length(&mut self, interval: &Scalar) -> Result<Scalar> {
        let length = length(interval)?;
        let narrowing = if self.call.name.starts_with("try_") { Op::TryCast } else { Op::Cast };
        Ok(Scalar::call(
            narrowing,
            vec![self.sum(length.clone().cast(&Decimal128(20, 0)))],
            length.data_type(),
        ))
    }
}
