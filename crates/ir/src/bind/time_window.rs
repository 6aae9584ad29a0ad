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
use super::session_window::as_interval;

const MOST_OVERLAPPING: i64 = 10_000;

impl Binder<'_> {
    /// Adds the window or the session that GROUP BY asks for, if any, and returns the call with its column.
    pub(super) fn time_window(
        &mut self,
        input: &mut Relation,
        select: &ast::Select,
    ) -> Result<Option<(ast::Function, Column)>> {
        let GroupByExpr::Expressions(keys, _) = &select.group_by else { return Ok(None) };
        let function = keys.iter().find_map(|key| match key {
            Expr::Function(function)
                if Call::name_of(&function.name)
                    .is_some_and(|name| name == "window" || name == "session_window") =>
            {
                Some(function)
            }
            _ => None,
        });
        let Some(function) = function else { return Ok(None) };
        let call = Call::new(function)?;
        let bounds = if call.name == "window" {
            self.fixed_windows(input, &call)
        } else {
            self.sessions(input, &call, select)
        };
        let [start, end] = bounds.map_err(|error| error.at(function.name.span()))?;
        let bounds = apply(
            "named_struct",
            vec![Scalar::string("start"), start, Scalar::string("end"), end],
        )?;
        let column = Column::new(&call.name, bounds.data_type());
        input.rel = input.rel.extend([(column.clone(), bounds)]);
        input.fields.push(Field { hidden: true, ..Field::new(&call.name, column.clone()) });
        Ok(Some((function.clone(), column)))
    }

    /// The start and the end of each row's window.
    fn fixed_windows(&mut self, input: &mut Relation, call: &Call) -> Result<[Scalar; 2]> {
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
        let micros = apply("unix_micros", vec![self.session.relabel(time.clone(), &zoned)?])?;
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
        let [start, end] = [start, end]
            .map(|at| self.session.relabel(apply("timestamp_micros", vec![at])?, &bound_type));
        input.rel = rel;
        Ok([start?, end?])
    }

    fn microseconds(&mut self, duration: &FunctionArg) -> Option<i64> {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(text @ Expr::Value(_))) = duration else {
            return None;
        };
        match self.constant(&as_interval(text), "a window's length") {
            Ok(Scalar::Literal(ScalarValue::DurationMicrosecond(micros))) => micros,
            _ => None,
        }
    }
}
