//! Operators, and the functions that spell them.

use arrow::datatypes::{DataType, Int32Type, Int64Type, i256};

use super::{Entry, def};
use crate::eval::arithmetic::{self, exact, fit, overflow, require_divisor};
use crate::eval::vector::binary;
use crate::eval::{Args, Row, Value};
use crate::failure::Outcome;
use crate::text::number::{self, Rounding};
use crate::types::{decimal, digits, is_interval, name, scale_of};
use crate::typing::{self, arithmetic, compare};
use crate::{Op, Result, Scalar, SqlError, apply, condition};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("=|==(any, any) -> boolean").builds(|args| pair(compare, Op::Eq, args)),
        def("<>|!=(any, any) -> boolean").builds(|args| pair(compare, Op::NotEq, args)),
        def("<(any, any) -> boolean").builds(|args| pair(compare, Op::Lt, args)),
        def("<=(any, any) -> boolean").builds(|args| pair(compare, Op::LtEq, args)),
        def(">(any, any) -> boolean").builds(|args| pair(compare, Op::Gt, args)),
        def(">=(any, any) -> boolean").builds(|args| pair(compare, Op::GtEq, args)),
        def("<=>|equal_null(any, any) -> boolean")
            .builds(|args| pair(compare, Op::NullSafeEq, args)),
        def("and(any, any) -> boolean").builds(|args| conditions(args).map(Scalar::all)),
        def("or(any, any) -> boolean").builds(|args| conditions(args).map(Scalar::either)),
        def("not(any) -> boolean").means("NOT $1"),
        def("+(any, any)").builds(|args| pair(arithmetic, Op::Add, args)),
        def("-(any, any)").builds(|args| pair(arithmetic, Op::Subtract, args)),
        def("*(any, any)").builds(|args| pair(arithmetic, Op::Multiply, args)),
        def("/(any, any)").builds(|args| pair(arithmetic, Op::Divide, args)),
        def("+|positive(numeric) -> same").means("$1"),
        def("+|positive(interval) -> same").means("$1"),
        def("-|negative(numeric) -> same").builds(|mut args| Ok(typing::negate(args.remove(0)))),
        def("-|negative(interval) -> same").builds(|mut args| Ok(typing::negate(args.remove(0)))),
        def("||(any, any)").means("concat($1, $2)"),
        def("%|mod(any, any)").builds(|args| promoted("%", args)),
        def("pmod(any, any)").builds(|args| promoted("pmod", args)),
        def("div(any, any) -> bigint").builds(|args| match is_interval(&args[0].data_type()) {
            true => super::intervals::of_lengths("div", 2, args),
            false => promoted("div", args),
        }),
        def("try_mod(any, any)").builds(|args| promoted("try_mod", args)),
        def("try_add(any, any)").builds(|args| tried("try_add", Op::Add, args)),
        def("try_subtract(any, any)").builds(|args| tried("try_subtract", Op::Subtract, args)),
        def("try_multiply(any, any)").builds(|args| tried("try_multiply", Op::Multiply, args)),
        def("try_divide(any, any)").builds(|args| tried("try_divide", Op::Divide, args)),
        // The kernels behind those, for operands that are typed already.
        def("_%(numeric, numeric)")
            .typed(remainder_type)
            .partial(|row| remainder(row, false))
            .shortcut(remainder_shortcut)
            .safe_when(has_nonzero_divisor)
            .spark("$1 % $2")
            .both("$1 % $2"),
        def("_pmod(numeric, numeric)")
            .typed(remainder_type)
            .partial(|row| remainder(row, true))
            .safe_when(has_nonzero_divisor)
            .both("CAST(CASE WHEN $1 % $2 < 0 THEN ($1 % $2 + $2) % $2 ELSE $1 % $2 END AS $T)"),
        def("_try_mod(numeric, numeric)")
            .typed(remainder_type)
            .lenient(|row| remainder(row, false))
            .both("$1 % nullif($2, 0)"),
        def("_div(numeric, numeric)")
            .typed(quotient_type)
            .partial(quotient)
            .spark("$1 DIV $2")
            .duckdb_with(|args| {
                args[0].data_type().is_integer().then(|| "CAST($1 AS BIGINT) // $2".into())
            })
            .trino("CAST(($1 - $1 % $2) / $2 AS BIGINT)"),
        def("_float_divide(double, double) -> double")
            .total(|row| (row.float(0) / row.float(1)).into())
            .spark("CASE WHEN $2 = 0 THEN $1 * power($2, -1) ELSE $1 / $2 END")
            .both("($1 / $2)"),
        def("_try_add(any, any)")
            .typed(|args| type_of(Op::Add, args))
            .lenient(|row| exact(Op::Add, row))
            .shortcut(|args| arithmetic::shortcut(Op::Add, args))
            .both("TRY(CAST($1 + $2 AS $T))"),
        def("_try_subtract(any, any)")
            .typed(|args| type_of(Op::Subtract, args))
            .lenient(|row| exact(Op::Subtract, row))
            .shortcut(|args| arithmetic::shortcut(Op::Subtract, args))
            .both_with(|args| {
                args[0].data_type().is_numeric().then(|| "TRY(CAST($1 - $2 AS $T))".into())
            }),
        def("_try_multiply(any, any)")
            .typed(|args| type_of(Op::Multiply, args))
            .lenient(|row| exact(Op::Multiply, row))
            .shortcut(|args| arithmetic::shortcut(Op::Multiply, args))
            .both_with(|args| (!args[0].data_type().is_decimal()).then(|| "TRY($1 * $2)".into())),
        def("_try_divide(any, any)")
            .typed(|args| type_of(Op::Divide, args))
            .lenient(|row| exact(Op::Divide, row))
            .shortcut(|args| arithmetic::shortcut(Op::Divide, args))
            .both_with(|args| {
                args[0].data_type().is_floating().then(|| "$1 / nullif($2, 0)".into())
            }),
    ]
}

fn pair(
    build: fn(Op, Scalar, Scalar) -> Result<Scalar>,
    op: Op,
    args: Vec<Scalar>,
) -> Result<Scalar> {
    build(op, args[0].clone(), args[1].clone())
}

fn conditions(args: Vec<Scalar>) -> Result<Vec<Scalar>> {
    args.into_iter().map(condition).collect()
}

fn promoted(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let (left, right) = typing::promote(args[0].clone(), args[1].clone()).ok_or_else(|| {
        SqlError::new(format!(
            "`{function}` cannot take ({}, {})",
            name(&args[0].data_type()),
            name(&args[1].data_type())
        ))
    })?;
    apply(&format!("_{function}"), vec![left, right])
}

fn tried(function: &str, op: Op, args: Vec<Scalar>) -> Result<Scalar> {
    let strict = pair(arithmetic, op, args)?;
    if strict.op() == Some(op) {
        apply(&format!("_{function}"), strict.args().to_vec())
    } else {
        Ok(strict)
    }
}

fn type_of(op: Op, args: &[Scalar]) -> Result<DataType> {
    Ok(pair(arithmetic, op, args.to_vec())?.data_type())
}

pub(super) fn has_nonzero_divisor(args: &[Scalar]) -> bool {
    args[1].constant().is_some_and(|divisor| divisor.units() != 0 || divisor.float() != 0.0)
}

fn remainder_type(args: &[Scalar]) -> Result<DataType> {
    let left = args[0].data_type();
    Ok(match (digits(&left), digits(&args[1].data_type())) {
        (Some((p1, s1)), Some((p2, s2))) if left.is_decimal() => {
            decimal((p1 - s1).min(p2 - s2) + s1.max(s2), s1.max(s2))
        }
        _ => left,
    })
}

fn quotient_type(args: &[Scalar]) -> Result<DataType> {
    if args[0].data_type().is_floating() {
        return Err(SqlError::new("DIV takes integers and decimals, not floating-point numbers"));
    }
    Ok(DataType::Int64)
}

/// Two exact operands at one scale.
fn aligned(row: &Row) -> [i256; 2] {
    let scale = scale_of(row.data_type(0)).max(scale_of(row.data_type(1)));
    [0, 1].map(|position| {
        let units = i256::from_i128(row.value(position).units());
        number::shift(units, scale - scale_of(row.data_type(position)), Rounding::HalfUp)
            .unwrap_or_default()
    })
}

fn remainder(row: &Row, positive: bool) -> Outcome<Value<'static>> {
    require_divisor(row)?;
    if row.result.is_floating() {
        let (rest, divisor) = (row.float(0) % row.float(1), row.float(1));
        let lifted = if *row.result == DataType::Float32 {
            f64::from((rest + divisor) as f32)
        } else {
            rest + divisor
        };
        return Ok(Value::Float(if positive && rest < 0.0 { lifted % divisor } else { rest }));
    }
    let [dividend, divisor] = aligned(row);
    let rest = dividend % divisor;
    let rest = if positive && rest.is_negative() { (rest + divisor) % divisor } else { rest };
    rest.to_i128()
        .and_then(|units| fit(units, row.result))
        .ok_or_else(|| overflow("the remainder", row.result))
}

fn remainder_shortcut(args: &Args) -> Option<arrow::array::ArrayRef> {
    binary::<Int32Type, Int32Type>(args, |x, y| {
        x.checked_rem(y).map_or((0, true), |rest| (rest, false))
    })
    .or_else(|| {
        binary::<Int64Type, Int64Type>(args, |x, y| {
            x.checked_rem(y).map_or((0, true), |rest| (rest, false))
        })
    })
}

fn quotient(row: &Row) -> Outcome<Value<'static>> {
    require_divisor(row)?;
    let [dividend, divisor] = aligned(row);
    let quotient = (dividend / divisor).to_i128().and_then(|units| fit(units, row.result));
    quotient.ok_or_else(|| overflow(&format!("{} DIV {}", row.show(0), row.show(1)), row.result))
}
