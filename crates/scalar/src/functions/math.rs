//! Mathematics.

use std::f64::consts::LN_2;

use arrow::array::ArrayRef;
use arrow::datatypes::{Decimal128Type, Float64Type, Int32Type, Int64Type};

use super::{Entry, SAME, def};
use crate::eval::arithmetic::{fit, overflow};
use crate::eval::vector::unary;
use crate::eval::{Args, Row, Value};
use crate::failure::Outcome;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("abs(numeric) -> same").partial(abs).shortcut(abs_shortcut).safe_when(|args| !args[0].data_type().is_integer()).both(SAME),
        def("abs(interval) -> same").partial(abs),
        def("sign|signum(double) -> double")
            .arrays(|args| of(args, |x| if x == 0.0 { x } else { x.signum() })).safe()
            .duckdb("CASE WHEN isnan($1) THEN $1 ELSE sign($1) END")
            .trino(SAME),
        def("sqrt(double) -> double")
            .arrays(|args| of(args, f64::sqrt)).safe()
            .duckdb("sqrt(CASE WHEN $1 < 0 THEN CAST('NaN' AS DOUBLE) ELSE $1 END)")
            .trino(SAME),
        def("cbrt(double) -> double").arrays(|args| of(args, f64::cbrt)).safe().both(SAME),
        def("power|pow(double, double) -> double").arrays(|args| {
            let (bases, exponents) = (args.numbers::<Float64Type>(0), args.numbers::<Float64Type>(1));
            args.to_numbers::<Float64Type>(|row| power(bases.at(row), exponents.at(row)))
        }).safe().both(SAME),
        def("exp(double) -> double").arrays(|args| of(args, f64::exp)).safe().both(SAME),
        def("expm1(double) -> double").arrays(|args| of(args, f64::exp_m1)).safe(),
        def("ln|log(double) -> double").arrays(|args| above(args, 0.0, f64::ln)).safe().both(LOGARITHM),
        def("log10(double) -> double").arrays(|args| above(args, 0.0, f64::log10)).safe().both(LOGARITHM),
        def("log2(double) -> double").arrays(|args| above(args, 0.0, |x| x.ln() / 2_f64.ln())).safe().both(LOGARITHM),
        def("log1p(double) -> double").arrays(|args| above(args, -1.0, f64::ln_1p)).safe(),
        def("log(double, double) -> double")
            .total(|row| {
                (!row.values().any(|value| value.float() <= 0.0)).then(|| row.float(1).ln() / row.float(0).ln()).into()
            })
            .both("ln(CASE WHEN NOT $2 <= 0 THEN $2 END) / ln(CASE WHEN NOT $1 <= 0 THEN $1 END)"),
        def("e() -> double").means("2.718281828459045E0"),
        def("pi() -> double").means("3.141592653589793E0"),
        def("degrees(double) -> double").arrays(|args| of(args, f64::to_degrees)).safe().both(SAME),
        def("radians(double) -> double").arrays(|args| of(args, f64::to_radians)).safe().both(SAME),
        def("sin(double) -> double").arrays(|args| of(args, f64::sin)).safe().duckdb(FINITE).trino(SAME),
        def("cos(double) -> double").arrays(|args| of(args, f64::cos)).safe().duckdb(FINITE).trino(SAME),
        def("tan(double) -> double").arrays(|args| of(args, f64::tan)).safe().duckdb(FINITE).trino(SAME),
        def("cot(double) -> double")
            .arrays(|args| of(args, |x| 1.0 / x.tan())).safe()
            .duckdb_by(|_| reciprocal("tan"))
            .trino("1 / tan($1)"),
        def("sec(double) -> double")
            .arrays(|args| of(args, |x| 1.0 / x.cos())).safe()
            .duckdb_by(|_| reciprocal("cos"))
            .trino("1 / cos($1)"),
        def("csc(double) -> double")
            .arrays(|args| of(args, |x| 1.0 / x.sin())).safe()
            .duckdb_by(|_| reciprocal("sin"))
            .trino("1 / sin($1)"),
        def("asin(double) -> double").arrays(|args| of(args, f64::asin)).safe().duckdb(UP_TO_ONE).trino(SAME),
        def("acos(double) -> double").arrays(|args| of(args, f64::acos)).safe().duckdb(UP_TO_ONE).trino(SAME),
        def("atan(double) -> double").arrays(|args| of(args, f64::atan)).safe().both(SAME),
        def("atan2(double, double) -> double")
            .total(|row| (row.float(0) + 0.0).atan2(row.float(1) + 0.0).into())
            .both("atan2($1 + 0, $2 + 0)"),
        def("sinh(double) -> double").arrays(|args| of(args, f64::sinh)).safe().both(SAME),
        def("cosh(double) -> double").arrays(|args| of(args, f64::cosh)).safe().both(SAME),
        def("tanh(double) -> double").arrays(|args| of(args, f64::tanh)).safe().both(SAME),
        def("asinh(double) -> double").arrays(|args| of(args, asinh)).safe(),
        def("acosh(double) -> double").arrays(|args| of(args, acosh)).safe(),
        def("atanh(double) -> double").arrays(|args| of(args, atanh)).safe(),
        def("hypot(double, double) -> double").total(|row| row.float(0).hypot(row.float(1)).into()),
        def("factorial(int) -> bigint")
            .total(|row| (0..=20).contains(&row.int(0)).then(|| (1..=row.int(0)).product::<i64>()).into())
            .duckdb("CASE WHEN $1 BETWEEN 0 AND 20 THEN CAST(factorial($1) AS $T) END")
            .trino(
                "CASE WHEN $1 BETWEEN 0 AND 20 \
                 THEN reduce(sequence(1, greatest($1, 1)), BIGINT '1', (_s, _v) -> _s * _v, _s -> _s) END",
            ),
        def("width_bucket(double, double, double, bigint) -> bigint")
            .total(|row| width_bucket(row).into())
            .duckdb(WIDTH_BUCKET)
            .trino_by(|_| WIDTH_BUCKET.replace("isnan", "is_nan").replace("isfinite", "is_finite")),
        def("rand|random() -> double").total(|_| rand::random::<f64>().into()).volatile().both("random()"),
        def("randn() -> double").means("sqrt(-2 * ln(1 - rand())) * cos(2 * pi() * rand())"),
    ]
}

/// Spark gives NULL or NaN outside a function's domain, where the targets give something else or
/// fail.
const LOGARITHM: &str = "$0(CASE WHEN NOT $1 <= 0 THEN $1 END)";
const FINITE: &str = "$0(CASE WHEN isinf($1) THEN CAST('NaN' AS DOUBLE) ELSE $1 END)";
const UP_TO_ONE: &str = "$0(CASE WHEN abs($1) > 1 THEN CAST('NaN' AS DOUBLE) ELSE $1 END)";

const WIDTH_BUCKET: &str = "CASE WHEN $4 BETWEEN 1 AND 9223372036854775806 AND NOT isnan($1) \
    AND isfinite($2) AND isfinite($3) AND $2 <> $3 THEN CASE WHEN if($2 < $3, $1 < $2, $1 > $2) THEN 0 \
    WHEN if($2 < $3, $1 >= $3, $1 <= $3) THEN $4 + 1 ELSE CAST(floor($4 * ($1 - $2) / ($3 - $2)) AS $T) + 1 END END";

fn reciprocal(function: &str) -> String {
    format!("1 / {}", FINITE.replace("$0", function))
}

fn of(args: &Args, function: impl Fn(f64) -> f64) -> Outcome<ArrayRef> {
    let values = args.numbers::<Float64Type>(0);
    args.to_numbers::<Float64Type>(|row| function(values.at(row)))
}

fn above(args: &Args, bound: f64, function: impl Fn(f64) -> f64) -> Outcome<ArrayRef> {
    let values = args.numbers::<Float64Type>(0);
    args.to_optional_numbers::<Float64Type, _>(|row| {
        Ok(Some(values.at(row)).filter(|x| x.is_nan() || *x > bound).map(&function))
    })
}

/// These three are Spark's formulas, which round otherwise than the library's.
fn asinh(x: f64) -> f64 {
    if (x * x).is_infinite() {
        x.signum() * (x.abs().ln() + LN_2)
    } else {
        (x + (x * x + 1.0).sqrt()).ln()
    }
}

fn acosh(x: f64) -> f64 {
    if (x * x).is_infinite() { x.ln() + LN_2 } else { (x + (x * x - 1.0).sqrt()).ln() }
}

fn atanh(x: f64) -> f64 {
    0.5 * (x.ln_1p() - (-x).ln_1p())
}

fn abs_shortcut(args: &Args) -> Option<ArrayRef> {
    unary::<Int32Type, Int32Type>(args, i32::overflowing_abs)
        .or_else(|| unary::<Int64Type, Int64Type>(args, i64::overflowing_abs))
        .or_else(|| unary::<Decimal128Type, Decimal128Type>(args, i128::overflowing_abs))
        .or_else(|| unary::<Float64Type, Float64Type>(args, |x| (x.abs(), false)))
}

/// Java differs from C for a base of ±1.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

fn abs(row: &Row) -> Outcome<Value<'static>> {
    match row.value(0) {
        Value::Float(value) => Ok(value.abs().into()),
        exact => fit(exact.units().abs(), row.result)
            .ok_or_else(|| overflow(&format!("abs({})", row.show(0)), row.result)),
    }
}

fn width_bucket(row: &Row) -> Option<i64> {
    let (value, from, to, buckets) = (row.float(0), row.float(1), row.float(2), row.int(3));
    if !(1..i64::MAX).contains(&buckets)
        || value.is_nan()
        || from == to
        || !from.is_finite()
        || !to.is_finite()
    {
        return None;
    }
    let (value, from, to) = if from < to { (value, from, to) } else { (-value, -from, -to) };
    Some(match value {
        _ if value < from => 0,
        _ if value >= to => buckets + 1,
        _ => (buckets as f64 * (value - from) / (to - from)) as i64 + 1,
    })
}
