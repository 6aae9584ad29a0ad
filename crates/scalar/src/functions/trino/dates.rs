//! Trino's dates and timestamps.

use super::patterns::{Purpose, joda, mysql};
use crate::bind::bind_definition;
use crate::functions::{Entry, constant_str, def, resolve};
use crate::{Result, Scalar, SqlError, apply};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("year(date) -> bigint").means("bigint(year($1))"),
        def("quarter(date) -> bigint").means("bigint(quarter($1))"),
        def("month(date) -> bigint").means("bigint(month($1))"),
        def("week|week_of_year(date) -> bigint").means("bigint(weekofyear($1))"),
        def("day|day_of_month(date) -> bigint").means("bigint(day($1))"),
        def("day_of_week|dow(date) -> bigint").means("bigint(weekday($1) + 1)"),
        def("day_of_year|doy(date) -> bigint").means("bigint(dayofyear($1))"),
        def("hour(datetime) -> bigint").means("bigint(hour($1))"),
        def("minute(datetime) -> bigint").means("bigint(minute($1))"),
        def("second(datetime) -> bigint").means("bigint(second($1))"),
        def("extract(string, any) -> bigint").builds(|args| {
            resolve(
                crate::Dialect::Trino,
                &constant_str(&args[0], "the field")?.to_lowercase(),
                args[1..].to_vec(),
            )
        }),
        def("date(any) -> date").means("date($1)"),
        def("last_day_of_month(date) -> date").means("last_day($1)"),
        def("date_add(string, bigint, any)")
            .builds(|args| Ok(apply("timestampadd", args.clone())?.cast(&args[2].data_type()))),
        def("date_trunc(string, any)")
            .builds(|args| Ok(apply("date_trunc", args.clone())?.cast(&args[1].data_type()))),
        def("date_diff(string, timestamp, timestamp) -> bigint").builds(date_diff),
        def("date_format(timestamp, string) -> string").builds(|args| {
            apply("date_format", vec![args[0].clone(), mysql(&args[1], Purpose::Writing)?])
        }),
        def("date_parse(string, string) -> timestamp_ntz").builds(|args| {
            apply("to_timestamp_ntz", vec![args[0].clone(), mysql(&args[1], Purpose::Reading)?])
        }),
        def("from_unixtime(integral) -> timestamp").means("timestamp_seconds($1)"),
        def("from_unixtime(double) -> timestamp").means("timestamp_millis(floor($1 * 1000 + 0.5))"),
        def("year_of_week|yow(date) -> bigint").means("bigint(_yearofweek($1))"),
        def("millisecond(datetime) -> bigint").means("bigint(floor(_seconds($1) * 1000)) % 1000"),
        def("format_datetime(timestamp, string) -> string").builds(format_datetime),
        def("parse_datetime(string, string) -> timestamp").builds(|args| {
            apply("to_timestamp", vec![args[0].clone(), joda(&args[1], Purpose::Reading)?])
        }),
        def("to_iso8601(any) -> string").builds(|args| match args[0].data_type() {
            arrow::datatypes::DataType::Date32 => apply("string", args),
            _ => Err(SqlError::new("`to_iso8601` is supported only for a DATE")
                .with_help("use `date_format`")),
        }),
        def("from_iso8601_date(string) -> date").means("to_date($1, 'yyyy-MM-dd')"),
        def("to_unixtime(timestamp) -> double").means("double($1)"),
    ]
}

/// From 31 January to 28 February is a whole month, which in Spark it is not.
fn date_diff(args: Vec<Scalar>) -> Result<Scalar> {
    let months = match constant_str(&args[0], "the unit")?.to_lowercase().as_str() {
        "month" => 1,
        "quarter" => 3,
        "year" => 12,
        _ => return apply("timestampdiff", args),
    };
    let forward = |from: &Scalar, to: &Scalar| {
        let apart = bind_definition(
            "(year($2) - year($1)) * 12 + month($2) - month($1)",
            &[from.clone(), to.clone()],
        )?;
        bind_definition(
            "$3 - if(timestampadd(MONTH, $3, $1) > $2, 1, 0)",
            &[from.clone(), to.clone(), apart],
        )
    };
    let (start, end) = (&args[1], &args[2]);
    let parts = [
        start.clone(),
        end.clone(),
        forward(start, end)?,
        forward(end, start)?,
        Scalar::int(months),
    ];
    bind_definition("if($1 <= $2, $3, -$4) DIV $5", &parts)
}

/// Trino rounds the milliseconds, and Spark cuts them.
fn format_datetime(args: Vec<Scalar>) -> Result<Scalar> {
    let (mut time, pattern) = (args[0].clone(), joda(&args[1], Purpose::Writing)?);
    if pattern.constant_str().is_some_and(|java| java.contains("SSS")) {
        time = apply("_rounded_time", vec![time, Scalar::int(3)])?;
    }
    apply("date_format", vec![time, pattern])
}
