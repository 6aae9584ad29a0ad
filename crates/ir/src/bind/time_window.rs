//! `GROUP BY window(time, length [, slide [, offset]])`: tumbling and sliding windows of time.
//!
//! The input gains a column `window`, a struct of `start` and `end`. A row is repeated for each
//! window that holds it.

use arrow::datatypes::DataType::{self, Int64};
use atoll_scalar::{Column, Op, Result, Scalar, SqlError, apply};
use datafusion_common::ScalarValue;
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, GroupByExpr, Spanned};

use super::Binder;
use super::call::Call;
use super::expr::Clause;
use super::pending::Pending;
use super::relation::{Field, Relation};

const MOST_OVERLAPPING: i64 = 10_000;

impl Binder<'_> {
    /// Adds the window that `group_by` asks for, if any, and returns the call with its column.
    pub(super) fn time_window(
        &mut self,
        input: &mut Relation,
        group_by: &GroupByExpr,
    ) -> Result<Option<(ast::Function, Column)>> {
        let GroupByExpr::Expressions(keys, _) = group_by else { return Ok(None) };
        let function = keys.iter().find_map(|key| match key {
            Expr::Function(function)
                if Call::name_of(&function.name).as_deref() == Some("window") =>
            {
                Some(function)
            }
            _ => None,
        });
        let Some(function) = function else { return Ok(None) };
        let column = self
            .add_time_window(input, &Call::new(function)?)
            .map_err(|e| e.at(function.name.span()))?;
        Ok(Some((function.clone(), column)))
    }

    fn add_time_window(&mut self, input: &mut Relation, call: &Call) -> Result<Column> {
        let (time, durations) = call.args.split_at(call.args.len().min(1));
        let mut pending = Pending::default();
        let time = self
            .scope(&input.fields, &mut pending, Clause::Row("GROUP BY"))
            .arguments("window", time)?;
        let durations = durations
            .iter()
            .map(|duration| self.microseconds(duration))
            .collect::<Option<Vec<_>>>();
        let (length, slide, offset) = match durations.as_deref() {
            Some(&[length]) => (length, length, 0),
            Some(&[length, slide]) => (length, slide, 0),
            Some(&[length, slide, offset]) => (length, slide, offset),
            _ => (0, 0, 0),
        };
        if !(1..=length).contains(&slide)
            || offset.unsigned_abs() >= slide as u64
            || length / slide > MOST_OVERLAPPING
        {
            return Err(SqlError::new("`window` takes a time, a length, and optionally a slide and an offset")
                .with_help(
                    "each is a constant in weeks or less, such as '10 minutes', and no longer than the one before",
                ));
        }

        let (number, time) = (Scalar::bigint, &time[0]);
        let zoned = Scalar::Clock(crate::Moment::After).data_type();
        let bound_type = if matches!(time.data_type(), DataType::Timestamp(..)) {
            time.data_type()
        } else {
            zoned.clone()
        };
        let micros = apply("unix_micros", vec![time.clone().cast(&zoned)])?;
        let into_latest =
            apply("pmod", vec![apply("-", vec![micros.clone(), number(offset)])?, number(slide)])?;
        let mut start = apply("-", vec![micros.clone(), into_latest.clone()])?;
        let mut rel = pending.provide(&input.rel, [time])?.filter([time.clone().is_not_null()]);
        if slide < length {
            let back = Column::new("earlier", Int64);
            rel = rel.unnest(
                apply("sequence", vec![number(0), number(length - 1), number(slide)])?,
                None,
                back.clone(),
                false,
            );
            rel = rel.filter([
                apply("+", vec![into_latest, back.scalar()])?.compare(Op::Lt, number(length))
            ]);
            start = apply("-", vec![start, back.scalar()])?;
        }
        let end = apply("+", vec![start.clone(), number(length)])?;
        let [start, end] =
            [start, end].map(|at| Ok(apply("timestamp_micros", vec![at])?.cast(&bound_type)));
        let bounds = apply(
            "named_struct",
            vec![Scalar::string("start"), start?, Scalar::string("end"), end?],
        )?;
        let column = Column::new("window", bounds.data_type());
        input.rel = rel.extend([(column.clone(), bounds)]);
        input.fields.push(Field { hidden: true, ..Field::new("window", column.clone()) });
        Ok(column)
    }

    fn microseconds(&mut self, duration: &FunctionArg) -> Option<i64> {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(text @ Expr::Value(_))) = duration else {
            return None;
        };
        let interval = Expr::Interval(ast::Interval {
            value: Box::new(text.clone()),
            leading_field: None,
            leading_precision: None,
            last_field: None,
            fractional_seconds_precision: None,
        });
        match self.constant(&interval, "a window's length") {
            Ok(Scalar::Literal(ScalarValue::DurationMicrosecond(micros))) => micros,
            _ => None,
        }
    }
}
