//! Choosing among values, and casts spelt as functions.

use arrow::array::{ArrayRef, AsArray, BooleanArray, Datum};
use arrow::compute::kernels::cmp;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_null, or_kleene};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;

use super::{Entry, SAME, def};
use crate::Dialect::{DuckDb, Trino};
use crate::eval::{Args, Value};
use crate::render::nested_extreme;
use crate::{Op, Result, Scalar, types, typing};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("coalesce(T, T...) -> T").builds(|mut args| {
            let data_type = args[0].data_type();
            Ok(if args.len() == 1 {
                args.remove(0)
            } else {
                Scalar::call(Op::Coalesce, args, data_type)
            })
        }),
        def("nvl|ifnull(T, T) -> T").means("coalesce($1, $2)"),
        def("nvl2(any, T, T) -> T").means("CASE WHEN $1 IS NOT NULL THEN $2 ELSE $3 END"),
        def("if(boolean, T, T) -> T").means("CASE WHEN $1 THEN $2 ELSE $3 END"),
        def("nullif(any, any) -> same").means("CASE WHEN $1 = $2 THEN NULL ELSE $1 END"),
        def("decode(any, any, any, any...)").builds(decode),
        def("nullifzero(any) -> same").means("nullif($1, 0)"),
        def("zeroifnull(any)").means("coalesce($1, 0)"),
        def("isnull(any) -> boolean").means("$1 IS NULL"),
        def("isnotnull(any) -> boolean").means("$1 IS NOT NULL"),
        def("isnan(double) -> boolean")
            .sees_nulls()
            .total(|row| row.float(0).is_nan().into())
            .duckdb("coalesce(isnan($1), FALSE)")
            .trino("coalesce(is_nan($1), FALSE)"),
        def("nanvl(numeric, numeric)").builds(|args| {
            let is_single = args.iter().all(|arg| arg.data_type() == DataType::Float32);
            let to = if is_single { DataType::Float32 } else { DataType::Float64 };
            Ok(crate::apply("isnan", args[..1].to_vec())?
                .choose(args[1].clone().cast(&to), args[0].clone().cast(&to)))
        }),
        def("greatest(E, E, E...) -> E")
            .typed(ordered)
            .sees_nulls()
            .total(|row| {
                row.values()
                    .reduce(|best, next| if next > best { next } else { best })
                    .cloned()
                    .into()
            })
            .shortcut(|args| extreme(args, cmp::gt))
            .duckdb_by(|args| {
                nested_extreme("[$*]", &args[0].data_type(), -1, DuckDb).unwrap_or(SAME.into())
            })
            .trino_by(|args| {
                let flat = "array_max(filter(ARRAY[$*], _v -> _v IS NOT NULL))";
                nested_extreme("ARRAY[$*]", &args[0].data_type(), -1, Trino).unwrap_or(flat.into())
            }),
        def("least(E, E, E...) -> E")
            .typed(ordered)
            .sees_nulls()
            .total(|row| {
                row.values().filter(|value| !value.is_null()).min().cloned().unwrap_or(Value::Null)
            })
            .shortcut(|args| extreme(args, cmp::lt))
            .duckdb_by(|args| {
                nested_extreme("[$*]", &args[0].data_type(), 1, DuckDb).unwrap_or(SAME.into())
            })
            .trino_by(|args| {
                let flat = "array_min(filter(ARRAY[$*], _v -> _v IS NOT NULL))";
                nested_extreme("ARRAY[$*]", &args[0].data_type(), 1, Trino).unwrap_or(flat.into())
            }),
        def("raise_error(string)").builds(|args| Ok(Scalar::call(Op::Raise, args, DataType::Null))),
        def("assert_true(boolean)")
            .means("assert_true($1, 'the condition of assert_true is not true')"),
        def("assert_true(boolean, string)")
            .means("CASE WHEN $1 THEN NULL ELSE raise_error($2) END"),
        def("typeof(any) -> string")
            .builds(|args| Ok(Scalar::string(types::short_name(&args[0].data_type())))),
        def("boolean(any) -> boolean").means("CAST($1 AS BOOLEAN)"),
        def("tinyint(any) -> tinyint").means("CAST($1 AS TINYINT)"),
        def("smallint(any) -> smallint").means("CAST($1 AS SMALLINT)"),
        def("int(any) -> int").means("CAST($1 AS INT)"),
        def("bigint(any) -> bigint").means("CAST($1 AS BIGINT)"),
        def("float(any) -> float").means("CAST($1 AS FLOAT)"),
        def("double(any) -> double").means("CAST($1 AS DOUBLE)"),
        def("decimal(any) -> decimal").means("CAST($1 AS DECIMAL)"),
        def("string(any) -> string").means("CAST($1 AS STRING)"),
        def("binary(any) -> binary").means("CAST($1 AS BINARY)"),
        def("date(any) -> date").means("CAST($1 AS DATE)"),
        def("timestamp(any) -> timestamp").means("CAST($1 AS TIMESTAMP)"),
    ]
}

/// Arrow orders the zeros and the NaNs of floats among themselves, so a batch with one is declined.
fn extreme(
    args: &Args,
    beats: fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>,
) -> Option<ArrayRef> {
    let is_plain = |array: &ArrayRef| match array.as_primitive_opt::<Float64Type>() {
        Some(floats) => {
            floats.values().iter().all(|x| !x.is_nan() && x.to_bits() != (-0_f64).to_bits())
        }
        None => !array.data_type().is_nested() && !array.data_type().is_floating(),
    };
    args.args.iter().all(|arg| is_plain(&arg.array)).then_some(())?;
    args.args[1..].iter().try_fold(args.column(0).ok()?, |best, next| {
        let is_better = or_kleene(&beats(next, &best).ok()?, &is_null(&best).ok()?).ok()?;
        zip(&is_better, next, &best).ok()
    })
}

/// A CASE in which NULL matches NULL.
fn decode(args: Vec<Scalar>) -> Result<Scalar> {
    let (pairs, otherwise) = args[1..].as_chunks();
    let branch = |[search, result]: &[Scalar; 2]| {
        Ok((
            crate::apply("<=>", crate::pad_to_compare(vec![args[0].clone(), search.clone()])?)?,
            result.clone(),
        ))
    };
    let otherwise = otherwise.first().cloned().unwrap_or_else(|| Scalar::null(&types::STRING));
    typing::case(pairs.iter().map(branch).collect::<Result<_>>()?, otherwise)
}

/// The first argument's type, whose values must be comparable.
pub(super) fn ordered(args: &[Scalar]) -> Result<DataType> {
    let data_type = args[0].data_type();
    typing::require_ordered(&data_type).map(|()| data_type)
}
