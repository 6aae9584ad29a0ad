//! Arithmetic. Each target has its own rules for the digits of a decimal result, so these are spelt
//! out.

use arrow::datatypes::DataType::{self, *};

use super::{Precedence, Renderer, Sql};
use crate::eval::arithmetic::operands;
use crate::text::number::format_decimal;
use crate::types::{MAX_PRECISION, decimal, digits, scale_of};
use crate::{Call, Dialect, Op, Result, Scalar, typing};

impl Renderer<'_> {
    pub(super) fn arithmetic(&mut self, call: &Call) -> Result<Sql> {
        let args = operands(call);
        let (left, right, result) = (&args[0], &args[1], &call.data_type);
        match result {
            Decimal128(..) => self.decimal(call.op, left, right, result),
            Int32 | Int64 if self.to == Dialect::Spark || *result == Int64 => {
                // One operand must keep the type.
                let (left, right) = if left.as_literal().is_some()
                    || (left.op() == Some(Op::Cast) && right.as_literal().is_none())
                {
                    (self.loosely(left)?, self.render(right)?)
                } else {
                    (self.render(left)?, self.loosely(right)?)
                };
                Ok(infix(call.op, &left, &right))
            }
            _ if result.is_numeric() => {
                Ok(infix(call.op, &self.render(left)?, &self.render(right)?))
            }
            _ => self.temporal(call),
        }
    }

    fn temporal(&mut self, call: &Call) -> Result<Sql> {
        let template = match (self.to, call.op, call.args[0].data_type(), call.args[1].data_type())
        {
            (Dialect::DuckDb, _, Date32, Date32) => "to_days(CAST($1 - $2 AS INTEGER))",
            (Dialect::DuckDb, Op::Add, Date32, _) => "CAST($1 + $2 AS DATE)",
            (Dialect::DuckDb, Op::Subtract, Date32, _) => "CAST($1 - $2 AS DATE)",
            (Dialect::DuckDb | Dialect::Trino, op @ (Op::Multiply | Op::Divide), _, factor)
                if op == Op::Divide || !factor.is_integer() =>
            {
                return Err(self
                    .untranslatable(&format!("this arithmetic on {}", Self::operand_types(call))));
            }
            _ => {
                return Ok(infix(
                    call.op,
                    &self.render(&call.args[0])?,
                    &self.render(&call.args[1])?,
                ));
            }
        };
        self.template(template, call)
    }

    fn decimal(&mut self, op: Op, left: &Scalar, right: &Scalar, result: &DataType) -> Result<Sql> {
        let (left_type, right_type, scale) =
            (left.data_type(), right.data_type(), scale_of(result));
        let (s1, s2) = (scale_of(&left_type), scale_of(&right_type));
        if self.to.is_spark_like() {
            let is_natural = typing::result_type(op, &left_type, &right_type) == *result;
            let (left, right) = if is_natural {
                (left.clone(), right.clone())
            } else {
                narrowed(op, left, right, scale)
            };
            let (left, right) = self.as_spark_would_promote(&left, &right)?;
            let sql = infix(op, &left, &right);
            return Ok(if is_natural { sql } else { self.cast_to(&sql.text, result) });
        }
        let precision = |data_type| digits(data_type).map_or(0, |(precision, _)| precision);
        let sql = match (op, self.to) {
            (Op::Divide, Dialect::DuckDb) => return self.exact_quotient(left, right, result),
            (Op::Divide, _) => {
                let widened = left
                    .clone()
                    .cast(&decimal(precision(&left_type) - s1 + scale.max(s1), scale.max(s1)));
                let quotient = infix(op, &self.render(&widened)?, &self.render(right)?);
                return Ok(self.cast_to(&quotient.text, result));
            }
            // DuckDB multiplies two decimals of up to 18 digits within 18 digits.
            (Op::Multiply, Dialect::DuckDb)
                if precision(result) > 18
                    && precision(&left_type).max(precision(&right_type)) <= 18 =>
            {
                infix(
                    op,
                    &self.render(&left.clone().cast(&decimal(19, s1)))?,
                    &self.loosely(right)?,
                )
            }
            _ if right.as_literal().is_some() => {
                infix(op, &self.render(left)?, &self.loosely(right)?)
            }
            _ => infix(op, &self.loosely(left)?, &self.render(right)?),
        };
        let exact_scale = if op == Op::Multiply { s1 + s2 } else { s1.max(s2) };
        Ok(if exact_scale == scale { sql } else { self.cast_to(&sql.text, result) })
    }

    /// Two decimal operands, leaving out a cast from an integer if Spark would put the same one
    /// back.
    fn as_spark_would_promote(&mut self, left: &Scalar, right: &Scalar) -> Result<(Sql, Sql)> {
        let bare = |operand: &Scalar| match operand.args() {
            [inner] if operand.op() == Some(Op::Cast) && inner.data_type().is_integer() => {
                inner.clone()
            }
            [] if operand.as_literal().is_some() && scale_of(&operand.data_type()) == 0 => {
                let integer = operand.clone().cast(&Int32).fold();
                if integer.as_literal().is_some() { integer } else { operand.clone() }
            }
            _ => operand.clone(),
        };
        let is_restored = |(bare_left, bare_right): &(Scalar, Scalar)| {
            let promoted = typing::promote(bare_left.clone(), bare_right.clone());
            promoted.is_some_and(|(x, y)| {
                x.data_type() == left.data_type() && y.data_type() == right.data_type()
            })
        };
        let candidates = [(bare(left), right.clone()), (left.clone(), bare(right))];
        let mut shorter = candidates
            .into_iter()
            .filter(|(x, y)| x.data_type().is_integer() || y.data_type().is_integer());
        let (left, right) =
            shorter.find(is_restored).unwrap_or_else(|| (left.clone(), right.clone()));
        Ok((self.render(&left)?, self.render(&right)?))
    }

    /// DuckDB divides decimals as doubles. So divide their units, with one digit to spare for
    /// rounding.
    fn exact_quotient(&mut self, left: &Scalar, right: &Scalar, result: &DataType) -> Result<Sql> {
        let scale = scale_of(result) + 1;
        let places = scale + scale_of(&right.data_type()) - scale_of(&left.data_type());
        if scale >= MAX_PRECISION || !(0..MAX_PRECISION).contains(&places) {
            return Err(self.untranslatable("a division of decimals with this many digits"));
        }
        let power = |places: i32| format!("1{}", "0".repeat(places as usize));
        let mut units = |operand: &Scalar| -> Result<String> {
            let sql = self.loosely(operand)?.text;
            Ok(match scale_of(&operand.data_type()) {
                0 => format!("CAST({sql} AS HUGEINT)"),
                scale => format!(
                    "CAST(CAST({sql} AS DECIMAL(38,{scale})) * {} AS HUGEINT)",
                    power(scale)
                ),
            })
        };
        let quotient = format!("{} * {} // {}", units(left)?, power(places), units(right)?);
        Ok(self.cast_to(
            &format!("CAST({quotient} AS DECIMAL(38,0)) * {}", format_decimal(1, scale)),
            result,
        ))
    }
}

/// Spark gives up digits of the fraction when a result could pass 38, and Trino does not. So the
/// operands give up whole digits instead, which is an error for a value that needs them.
fn narrowed(op: Op, left: &Scalar, right: &Scalar, scale: i32) -> (Scalar, Scalar) {
    /// Keeps a quotient from being rounded twice.
    const SPARE: i32 = 12;
    let (mut x, mut y) = (left.data_type(), right.data_type());
    let needed = match op {
        Op::Divide if scale == scale_of(&x).max(scale_of(&y)) => {
            (scale + SPARE).min(scale_of(&x) + digits(&y).map_or(0, |(precision, _)| precision) + 1)
        }
        Op::Divide => 0,
        _ => scale,
    };
    let whole =
        |data_type: &DataType| digits(data_type).map_or(0, |(precision, scale)| precision - scale);
    while scale_of(&typing::result_type(op, &x, &y)) < needed {
        let wider = if op == Op::Divide || whole(&x) >= whole(&y) { &mut x } else { &mut y };
        if whole(wider) <= 1 {
            break;
        }
        *wider = decimal(whole(wider) - 1 + scale_of(wider), scale_of(wider));
    }
    (left.clone().cast(&x), right.clone().cast(&y))
}

fn infix(op: Op, left: &Sql, right: &Sql) -> Sql {
    let (symbol, precedence, tighter) = match op {
        Op::Add => ('+', Precedence::Sum, Precedence::Product),
        Op::Subtract => ('-', Precedence::Sum, Precedence::Product),
        Op::Multiply => ('*', Precedence::Product, Precedence::Sign),
        _ => ('/', Precedence::Product, Precedence::Sign),
    };
    Sql::new(precedence, format!("{} {symbol} {}", left.within(precedence), right.within(tighter)))
}
