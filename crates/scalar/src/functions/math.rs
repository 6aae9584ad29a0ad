//! Mathematics.

use super::{Entry, SAME, def};
use crate::eval::arithmetic::{fit, overflow};
use crate::eval::{Row, Value};
use crate::failure::Outcome;

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("abs(numeric) -> same").partial(abs).safe_when(|args| !args[0].data_type().is_integer()).both(SAME),
        def("abs(interval) -> same").partial(abs),
        def("sign|signum(double) -> double")
            .total(|row| of(row, |x| if x == 0.0 { x } else { x.signum() }))
            .duckdb("CASE WHEN isnan($1) THEN $1 ELSE sign($1) END")
            .trino(SAME),
        def("sqrt(double) -> double")
            .total(|row| of(row, f64::sqrt))
            .duckdb("sqrt(CASE WHEN $1 < 0 THEN CAST('NaN' AS DOUBLE) ELSE $1 END)")
            .trino(SAME),
        def("cbrt(double) -> double").total(|row| of(row, f64::cbrt)).both(SAME),
        def("power|pow(double, double) -> double").total(|row| power(row.float(0), row.float(1)).into()).both(SAME),
        def("exp(double) -> double").total(|row| of(row, f64::exp)).both(SAME),
        def("expm1(double) -> double").total(|row| of(row, f64::exp_m1)),
        def("ln|log(double) -> double").total(|row| above(row, 0.0, f64::ln)).both(LOGARITHM),
        def("log10(double) -> double").total(|row| above(row, 0.0, f64::log10)).both(LOGARITHM),
        def("log2(double) -> double").total(|row| above(row, 0.0, |x| x.ln() / 2_f64.ln())).both(LOGARITHM),
        def("log1p(double) -> double").total(|row| above(row, -1.0, f64::ln_1p)),
        def("log(double, double) -> double")
            .total(|row| {
                (!row.values().any(|value| value.float() <= 0.0)).then(|| row.float(1).ln() / row.float(0).ln()).into()
            })
            .both("ln(CASE WHEN NOT $2 <= 0 THEN $2 END) / ln(CASE WHEN NOT $1 <= 0 THEN $1 END)"),
        def("e() -> double").means("2.718281828459045E0"),
        def("pi() -> double").means("3.141592653589793E0"),
        def("degrees(double) -> double").total(|row| of(row, f64::to_degrees)).both(SAME),
        def("radians(double) -> double").total(|row| of(row, f64::to_radians)).both(SAME),
        def("sin(double) -> double").total(|row| of(row, f64::sin)).duckdb(FINITE).trino(SAME),
        def("cos(double) -> double").total(|row| of(row, f64::cos)).duckdb(FINITE).trino(SAME),
        def("tan(double) -> double").total(|row| of(row, f64::tan)).duckdb(FINITE).trino(SAME),
        def("cot(double) -> double")
            .total(|row| of(row, |x| 1.0 / x.tan()))
            .duckdb_by(|_| reciprocal("tan"))
            .trino("1 / tan($1)"),
        def("sec(double) -> double")
            .total(|row| of(row, |x| 1.0 / x.cos()))
            .duckdb_by(|_| reciprocal("cos"))
            .trino("1 / cos($1)"),
        def("csc(double) -> double")
            .total(|row| of(row, |x| 1.0 / x.sin()))
            .duckdb_by(|_| reciprocal("sin"))
            .trino("1 / sin($1)"),
        def("asin(double) -> double").total(|row| of(row, f64::asin)).duckdb(UP_TO_ONE).trino(SAME),
        def("acos(double) -> double").total(|row| of(row, f64::acos)).duckdb(UP_TO_ONE).trino(SAME),
        def("atan(double) -> double").total(|row| of(row, f64::atan)).both(SAME),
        def("atan2(double, double) -> double")
            .total(|row| (row.float(0) + 0.0).atan2(row.float(1) + 0.0).into())
            .both("atan2($1 + 0, $2 + 0)"),
        def("sinh(double) -> double").total(|row| of(row, f64::sinh)).both(SAME),
        def("cosh(double) -> double").total(|row| of(row, f64::cosh)).both(SAME),
        def("tanh(double) -> double").total(|row| of(row, f64::tanh)).both(SAME),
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

fn of(row: &Row, function: fn(f64) -> f64) -> Value<'static> {
    function(row.float(0)).into()
}

fn above(row: &Row, bound: f64, function: fn(f64) -> f64) -> Value<'static> {
    if row.float(0) <= bound { Value::Null } else { of(row, function) }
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
