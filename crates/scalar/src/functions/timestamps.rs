//! Arithmetic on timestamps, time zones, and making intervals.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, TimestampMicrosecondType as Micros, i256};
use atoll_types::UTC;

use super::dates::{Units, civil, truncate_date, unit_name};
use super::{Entry, constant_str, def};
use crate::bind::bind_definition;
use crate::eval::arithmetic::{fit, overflow};
use crate::eval::{Args, Row, Value};
use crate::failure::{Failure, Outcome, fail};
use crate::text::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use crate::text::datetime::Zone;
use crate::text::number::{self, Rounding};
use crate::types::{self, decimal};
use crate::typing::interval_unit;
use crate::{Result, Scalar, SqlError, apply};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("date_trunc(string, timestamp) -> timestamp")
            .arrays(truncate).safe()
            .both_with(|args| Some(format!("CAST(date_trunc('{}', $2) AS $T)", unit_name(&args[0].constant_str()?)?))),
        def("_rounded_time(datetime, int) -> same")
            .partial(|row| {
                let unit = if row.int(1) == 0 { SECOND } else { 1000 };
                instant(row.int(0).checked_add(unit / 2).map(|micros| micros - micros.rem_euclid(unit)))
            })
            .spark_with(rounded_time_in_target)
            .duckdb_with(rounded_time_in_target)
            .trino_with(|args| Some(format!("CAST(CAST($1 AS TIMESTAMP({})) AS $T)", args[1].constant_int()?))),
        def("timestampadd|dateadd|date_add(string, bigint, datetime)").builds(|args| with_unit("_timestampadd", args)),
        def("timestampdiff|datediff|date_diff|timediff(string, timestamp, timestamp) -> bigint")
            .builds(|args| with_unit("_timestampdiff", args)),
        def("_timestampadd(string, bigint, datetime)")
            .typed(|args| Ok(args[2].data_type()))
            .partial(add)
            .spark_with(|args| Some(format!("timestampadd({}, $2, $3)", args[0].constant_str()?)))
            .duckdb_with(|args| Some(format!("$3 + $2 * INTERVAL '1 {}'", args[0].constant_str()?)))
            .trino("date_add($*)"),
        def("_timestampdiff(string, timestamp, timestamp) -> bigint")
            .total(|row| difference(row).into())
            .spark_with(|args| Some(format!("timestampdiff({}, $2, $3)", args[0].constant_str()?)))
            // At the end of a month the targets count a whole one where Spark does not.
            .duckdb_with(|args| length_of(&args[0].constant_str()?).map(|_| "date_sub($*)".into()))
            .trino_with(|args| length_of(&args[0].constant_str()?).map(|_| "date_diff($*)".into())),
        def("months_between(timestamp, timestamp, boolean?) -> double")
            .total(|row| months_between(row.int(0), row.int(1), row.optional(2).is_none_or(Value::is_true), Zone::UTC).into())
            .both_with(months_between_in_target),
        def("unix_micros(timestamp) -> bigint").total(|row| row.int(0).into()).duckdb("epoch_us($1)").trino(
            "date_diff('second', TIMESTAMP '1970-01-01 00:00:00 UTC', date_trunc('second', $1)) * 1000000 \
             + CAST(substring(CAST(CAST($1 AS TIMESTAMP(6)) AS VARCHAR), -6) AS BIGINT)",
        ),
        def("unix_millis(timestamp) -> bigint")
            .total(|row| row.int(0).div_euclid(1000).into())
            .duckdb("epoch_ms(date_trunc('millisecond', $1))")
            .trino("date_diff('millisecond', TIMESTAMP '1970-01-01 00:00:00 UTC', date_trunc('millisecond', $1))"),
        def("unix_seconds(timestamp) -> bigint").means("CAST($1 AS BIGINT)"),
        def("timestamp_micros(integral) -> timestamp")
            .total(|row| row.int(0).into())
            .duckdb("CAST(make_timestamp(CAST($1 AS BIGINT)) AS $T)")
            .trino("CAST(from_unixtime_nanos(CAST($1 AS DECIMAL(19,0)) * 1000) AS $T)"),
        def("timestamp_millis(integral) -> timestamp").means("timestamp_micros(CAST($1 AS BIGINT) * 1000)"),
        def("timestamp_seconds(integral) -> timestamp").means("timestamp_micros(CAST($1 AS BIGINT) * 1000000)"),
        def("timestamp_seconds(numeric) -> timestamp").partial(from_seconds),
        def("from_utc_timestamp(timestamp, string) -> timestamp")
            .arrays(|args| shift(args, |zone, utc, _| zone.to_local(utc)))
            .duckdb_with(|args| region(&args[1], "CAST(timezone($2, $1) AS $T)"))
            .trino_with(|args| region(&args[1], "with_timezone(CAST(at_timezone($1, $2) AS TIMESTAMP(6)), 'UTC')")),
        def("to_utc_timestamp(timestamp, string) -> timestamp")
            .arrays(|args| shift(args, |zone, local, _| zone.to_utc(local)))
            .trino_with(|args| region(&args[1], "at_timezone(with_timezone(CAST($1 AS TIMESTAMP(6)), $2), 'UTC')")),
        def("convert_timezone(string, timestamp_ntz) -> timestamp_ntz")
            .means("CAST(from_utc_timestamp($2, $1) AS TIMESTAMP_NTZ)"),
        def("convert_timezone(string, string, timestamp_ntz) -> timestamp_ntz")
            .means("convert_timezone($2, to_utc_timestamp($3, $1))"),
        def("make_timestamp|make_timestamp_ltz(int, int, int, int, int, numeric, string?) -> timestamp")
            .partial(make_timestamp),
        def("try_make_timestamp|try_make_timestamp_ltz(int, int, int, int, int, numeric, string?) -> timestamp").lenient(make_timestamp),
        def("make_timestamp_ntz(int, int, int, int, int, numeric) -> timestamp_ntz").partial(make_timestamp),
        def("try_make_timestamp_ntz(int, int, int, int, int, numeric) -> timestamp_ntz").lenient(make_timestamp),
        def("window_time(struct)").builds(|args| {
            bind_definition("$1 - INTERVAL '0.000001' SECOND", &[crate::field(args[0].clone(), "end")?])
        }),
        def("make_ym_interval(int?, int?) -> year_month")
            .partial(|row| interval(row, i128::from(row.int(0) * 12 + row.int(1))))
            .duckdb_with(|args| super::only_if(args.len() == 2, "to_months($1 * 12 + $2)")),
        def("make_dt_interval(int?, int?, int?, numeric?) -> day_time").partial(|row| {
            let whole = [DAY, HOUR, MINUTE]
                .into_iter()
                .enumerate()
                .map(|(position, unit)| i128::from(row.int(position)) * i128::from(unit));
            let seconds = if row.optional(3).is_some() { micros(row, 3)? } else { 0 };
            interval(row, whole.sum::<i128>() + i128::from(seconds))
        }),
        // The inverses of `_length`.
        def("_interval(integral, interval)").builds(interval_like),
        def("_day_time(bigint) -> day_time")
            .total(|row| row.int(0).into())
            .spark("INTERVAL '0.000001' SECOND * $1")
            .duckdb("to_microseconds($1)")
            .trino("INTERVAL '0.001' SECOND * ($1 / 1000)"),
        def("_year_month(int) -> year_month")
            .total(|row| row.int(0).into())
            .spark("make_ym_interval(0, $1)")
            .duckdb("to_months($1)")
            .trino("INTERVAL '1' MONTH * $1"),
    ]
}

/// An interval of a length, written so that it shows the same smallest field as the sample, which a
/// cast depends on.
fn interval_like(args: Vec<Scalar>) -> Result<Scalar> {
    let sql = match interval_unit(&args[1]) {
        _ if args[1].data_type() == types::YEAR_MONTH => "_year_month($1)",
        Some(DAY) => "date_from_unix_date($1 DIV 86400000000) - DATE '1970-01-01'",
        Some(_) => "_day_time($1) * 1",
        None => "_day_time($1)",
    };
    bind_definition(sql, &args)
}

fn rounded_time_in_target(args: &[Scalar]) -> Option<String> {
    let (unit, half) =
        if args[1].constant_int()? == 0 { ("second", 500_000) } else { ("millisecond", 500) };
    Some(format!("CAST(date_trunc('{unit}', $1 + INTERVAL {half} MICROSECONDS) AS $T)"))
}

#[inline]
fn length_of(unit: &str) -> Option<i64> {
    Some(match unit {
        "week" => 7 * DAY,
        "day" => DAY,
        "hour" => HOUR,
        "minute" => MINUTE,
        "second" => SECOND,
        "millisecond" => 1000,
        "microsecond" => 1,
        _ => return None,
    })
}

fn months_in(unit: &str) -> i64 {
    match unit {
        "year" => 12,
        "quarter" => 3,
        _ => 1,
    }
}

fn with_unit(function: &str, mut args: Vec<Scalar>) -> Result<Scalar> {
    let unit = constant_str(&args[0], "the unit")?.to_lowercase();
    let unit = if unit == "dayofyear" { "day" } else { &unit };
    if unit_name(unit) != Some(unit) {
        return Err(SqlError::new(format!("`{unit}` is not a unit of time")).with_help(
            "the units are YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND and MICROSECOND",
        ));
    }
    args[0] = Scalar::string(unit);
    apply(function, args)
}

fn instant(micros: Option<i64>) -> Outcome<Value<'static>> {
    micros.map(Value::Int).ok_or_else(|| overflow("the result", &types::timestamp()))
}

fn interval(row: &Row, length: i128) -> Outcome<Value<'static>> {
    fit(length, row.result).ok_or_else(|| overflow("the length", row.result))
}

fn truncate(args: &Args) -> Outcome<ArrayRef> {
    let (units, times) = (Units::of(args.texts(0)), args.numbers::<Micros>(1));
    let truncated = |unit: &str, micros: i64| match length_of(unit) {
        Some(length @ ..=DAY) => micros.checked_sub(micros.rem_euclid(length)),
        _ => calendar::at(truncate_date(micros.div_euclid(DAY), unit)?, 0),
    };
    args.to_optional_numbers::<Micros, _>(|row| {
        Ok(units.at(row).and_then(|unit| truncated(unit, times.at(row))))
    })
}

fn add(row: &Row) -> Outcome<Value<'static>> {
    let (unit, count, start) = (row.str(0), row.int(1), row.int(2));
    instant(match length_of(unit) {
        Some(length) => count.checked_mul(length).and_then(|length| start.checked_add(length)),
        None => count
            .checked_mul(months_in(unit))
            .and_then(|months| calendar::add_months_to_timestamp(start, months)),
    })
}

/// How many whole units lie between two timestamps.
fn difference(row: &Row) -> i64 {
    let (unit, start, end) = (row.str(0), row.int(1), row.int(2));
    if let Some(length) = length_of(unit) {
        return ((i128::from(end) - i128::from(start)) / i128::from(length)) as i64;
    }
    // The last day counts only if it is complete.
    let (first, last) = (start.div_euclid(DAY), end.div_euclid(DAY));
    let direction = (last - first).signum();
    let last = if (end.rem_euclid(DAY) - start.rem_euclid(DAY)).signum() == -direction {
        last - direction
    } else {
        last
    };
    let packed = |days| Civil::of(days).months() * 32 + Civil::of(days).day;
    (packed(last) - packed(first)) / 32 / months_in(unit)
}

pub(super) fn months_between(end: i64, start: i64, rounds: bool, zone: Zone) -> f64 {
    // The date, and the seconds that have passed since its midnight.
    let [(end, end_time), (start, start_time)] = [end, start].map(|utc| {
        let days = zone.to_local(utc).unwrap_or(utc).div_euclid(DAY);
        let midnight = calendar::at(days, 0).and_then(|midnight| zone.to_utc(midnight));
        (Civil::of(days), midnight.map_or(utc.rem_euclid(DAY), |midnight| utc - midnight) / SECOND)
    });
    let months = (end.months() - start.months()) as f64;
    if end.day == start.day
        || (end.day == end.days_in_month() && start.day == start.days_in_month())
    {
        return months;
    }
    let months = months
        + ((end.day - start.day) * 86_400 + end_time - start_time) as f64 / (31.0 * 86_400.0);
    if rounds { (months * 1e8 + 0.5).floor() / 1e8 } else { months }
}

fn months_between_in_target(args: &[Scalar]) -> Option<String> {
    let months = "(year($1) - year($2)) * 12 + month($1) - month($2)";
    let is_whole =
        "day($1) = day($2) OR (day($1 + INTERVAL '1' DAY) = 1 AND day($2 + INTERVAL '1' DAY) = 1)";
    let [end, start] = ["$1", "$2"].map(|at| {
        format!("(day({at}) * 86400 + hour({at}) * 3600 + minute({at}) * 60 + second({at}))")
    });
    let rounded = format!("floor(({months} + ({end} - {start}) / 2678400E0) * 1E8 + 5E-1) / 1E8");
    super::only_if(
        args.len() == 2,
        &format!("CASE WHEN {is_whole} THEN CAST({months} AS DOUBLE) ELSE {rounded} END"),
    )
}

fn from_seconds(row: &Row) -> Outcome<Value<'static>> {
    if let Value::Float(seconds) = row.value(0) {
        return Ok(seconds.is_finite().then_some((seconds * 1e6) as i64).into());
    }
    let [floor, ceiling] = [Rounding::Floor, Rounding::Ceiling].map(|rounding| {
        number::shift(
            i256::from_i128(row.value(0).units()),
            6 - types::scale_of(row.data_type(0)),
            rounding,
        )
    });
    if floor != ceiling {
        fail!("{} seconds is not a whole number of microseconds", row.show(0));
    }
    instant(floor.and_then(|micros| micros.to_i128()?.try_into().ok()))
}

pub(super) fn region(zone: &Scalar, template: &str) -> Option<String> {
    super::only_if(
        zone.constant_str().is_some_and(|name| name.contains('/') || name == UTC),
        template,
    )
}

/// An argument in seconds.
fn micros(row: &Row, position: usize) -> Outcome<i64> {
    let to: DataType = decimal(18, 6);
    Ok(
        crate::eval::cast::convert(row.value(position), row.data_type(position), &to, false)?
            .units() as i64,
    )
}

fn make_timestamp(row: &Row) -> Outcome<Value<'static>> {
    let (hour, minute, micros) = (row.int(3), row.int(4), micros(row, 5)?);
    if !(0..24).contains(&hour) || !(0..60).contains(&minute) || !(0..=MINUTE).contains(&micros) {
        fail!("there is no time {hour}:{minute}:{}", row.show(5));
    }
    let zone = if row.optional(6).is_some() { named(row.str(6))? } else { Zone::UTC };
    instant(
        calendar::at(civil(row)?, hour * HOUR + minute * MINUTE + micros)
            .and_then(|local| zone.to_utc(local)),
    )
}

pub(super) fn named(name: &str) -> Outcome<Zone> {
    Zone::parse(name).ok_or_else(|| Failure(format!("'{name}' is not a time zone")))
}

/// Maps each timestamp, given the zone in the second argument and any timestamp in the third.
pub(super) fn shift(args: &Args, by: fn(Zone, i64, i64) -> Option<i64>) -> Outcome<ArrayRef> {
    let (times, names, others) =
        (args.numbers::<Micros>(0), args.texts(1), args.numbers::<Micros>(2));
    let mut known = None;
    args.to_optional_numbers::<Micros, _>(|row| {
        let zone = match known {
            Some((name, zone)) if name == names.at(row) => zone,
            _ => known.insert((names.at(row), named(names.at(row))?)).1,
        };
        let shifted = by(zone, times.at(row), others.at(row));
        shifted.map(Some).ok_or_else(|| overflow("the result", &types::timestamp()))
    })
}
