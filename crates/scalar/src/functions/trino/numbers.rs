//! Trino's arithmetic and mathematics.

use arrow::datatypes::DataType::{self, *};

use crate::bind::bind_definition;
use crate::functions::operators::has_nonzero_divisor;
use crate::functions::{Entry, constant_int, def};
use crate::types::{decimal, digits, scale_of};
use crate::{Op, Result, Scalar, apply, typing};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("+(any, any)").builds(|args| arithmetic(Op::Add, args)),
        def("-(any, any)").builds(|args| arithmetic(Op::Subtract, args)),
        def("*(any, any)").builds(|args| arithmetic(Op::Multiply, args)),
        def("/(any, any)").builds(|args| arithmetic(Op::Divide, args)),
        def("+(any) -> same").means("+$1"),
        def("-(any) -> same").means("-$1"),
        def("if(boolean, T) -> T").means("if($1, $2, NULL)"),
        def("if(boolean, T, T) -> T").means("if(*)"),
        def("greatest(T, T...) -> T").builds(|args| unless_null("greatest", args)),
        def("least(T, T...) -> T").builds(|args| unless_null("least", args)),
        def("ceil|ceiling(numeric)").builds(|args| whole("ceil", args)),
        def("floor(numeric)").builds(|args| whole("floor", args)),
        def("round(numeric, int?)").builds(round),
        def("truncate(numeric)").builds(|args| {
            Ok(bind_definition("$1 < 0", &args)?
                .choose(whole("ceil", args.clone())?, whole("floor", args)?))
        }),
        def("truncate(decimal, int)").builds(|args| {
            let cut = bind_definition("if($1 < 0, ceil($1, $2), floor($1, $2))", &args)?;
            Ok(cut.cast(&args[0].data_type()))
        }),
        def("sign(numeric)").builds(|args| {
            let data_type = args[0].data_type();
            Ok(apply("sign", args)?.cast(&if data_type.is_decimal() {
                decimal(1, 0)
            } else {
                data_type
            }))
        }),
        def("log(double, double) -> double").builds(|args| {
            arithmetic(
                Op::Divide,
                vec![logarithm("ln", args[1..].to_vec())?, logarithm("ln", args[..1].to_vec())?],
            )
        }),
        def("width_bucket(double, double, double, bigint) -> bigint")
            .means("if($2 < $3, width_bucket(*), $4 + 1 - width_bucket($1, $3, $2, $4))"),
        def("infinity() -> double").means("double('Infinity')"),
        def("nan() -> double").means("double('NaN')"),
        def("is_finite(double) -> boolean")
            .means("NOT isnan($1) AND abs($1) <> double('Infinity')"),
        def("is_infinite(double) -> boolean").means("abs($1) = double('Infinity')"),
        def("bitwise_not(bigint) -> bigint").means("-1 - $1"),
        def("ln(double) -> double").builds(|args| logarithm("ln", args)),
        def("log10(double) -> double").builds(|args| logarithm("log10", args)),
        def("log2(double) -> double").builds(|args| logarithm("log2", args)),
        def("is_nan(double) -> boolean").means("CASE WHEN $1 IS NOT NULL THEN isnan($1) END"),
        def("bitwise_and(bigint, bigint) -> bigint").means("$1 & $2"),
        def("bitwise_or(bigint, bigint) -> bigint").means("$1 | $2"),
        def("bitwise_xor(bigint, bigint) -> bigint").means("$1 ^ $2"),
    ]
}

/// Integers divide to an integer, floats divide by zero, a date stays a date, and a decimal result
/// never gives up digits of its fraction.
fn arithmetic(op: Op, args: Vec<Scalar>) -> Result<Scalar> {
    let args = super::harmonize(args);
    let types = [args[0].data_type(), args[1].data_type()];
    if op == Op::Divide && types.iter().all(DataType::is_integer) {
        return Ok(apply("div", args)?.cast(&typing::common_type(&types)?));
    }
    let spark = typing::arithmetic(op, args[0].clone(), args[1].clone())?;
    if types.contains(&DataType::Date32) && matches!(spark.data_type(), DataType::Timestamp(..)) {
        return Ok(spark.cast(&DataType::Date32));
    }
    if op == Op::Divide && spark.data_type() == Float64 {
        let quotient =
            if has_nonzero_divisor(&args) { spark } else { apply("_float_divide", args)? };
        return Ok(if types == [Float32, Float32] { quotient.cast(&Float32) } else { quotient });
    }
    let (Decimal128(..), Some((p1, s1)), Some((p2, s2))) =
        (spark.data_type(), digits(&types[0]), digits(&types[1]))
    else {
        return Ok(spark);
    };
    let (whole, scale) = match op {
        Op::Multiply => (p1 - s1 + p2 - s2, s1 + s2),
        Op::Divide => (p1 - s1 + s2, s1.max(s2)),
        _ => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
    };
    if scale == scale_of(&spark.data_type()) {
        return Ok(spark);
    }
    Ok(Scalar::call(op, spark.args().to_vec(), decimal(whole + scale, scale)))
}

fn unless_null(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let (present, null) = (
        Scalar::all(args.iter().cloned().map(Scalar::is_not_null)),
        Scalar::null(&args[0].data_type()),
    );
    Ok(if args.len() == 1 { args[0].clone() } else { present.choose(apply(function, args)?, null) })
}

/// A float stays one. Beyond 10¹⁸ it is whole already.
fn whole(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let (data_type, rounded) = (args[0].data_type(), apply(function, args.clone())?);
    if !data_type.is_floating() {
        return Ok(rounded);
    }
    Ok(bind_definition("abs($1) < 1E18", &args)?.choose(rounded.cast(&data_type), args[0].clone()))
}

fn logarithm(function: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let sql =
        "CASE WHEN $1 = 0 THEN double('-Infinity') WHEN $1 < 0 THEN double('NaN') ELSE $2 END";
    bind_definition(sql, &[args[0].clone(), apply(function, args)?])
}

/// A decimal keeps its scale, and a float is rounded in binary: `round(2.675E0, 2)` is 2.67.
fn round(args: Vec<Scalar>) -> Result<Scalar> {
    let data_type = args[0].data_type();
    match (&data_type, args.get(1)) {
        (Float32 | Float64, None) => {
            Ok(bind_definition("round(double($1))", &args)?.cast(&data_type))
        }
        (Float32 | Float64, Some(places)) => {
            let places = constant_int(places, "the number of decimal places")?.clamp(-300, 300);
            let factor = Scalar::string(format!("1E{places}")).cast(&Float64).fold();
            let sql = "CASE WHEN abs($1 * $2) < 9E18 THEN round($1 * $2) / $2 ELSE $1 END";
            Ok(bind_definition(sql, &[args[0].clone().cast(&Float64), factor])?.cast(&data_type))
        }
        (Decimal128(precision, scale), Some(_)) => {
            Ok(apply("round", args)?.cast(&decimal(i32::from(*precision) + 1, i32::from(*scale))))
        }
        _ => apply("round", args),
    }
}
