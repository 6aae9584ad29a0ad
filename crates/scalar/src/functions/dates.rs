//! The parts of dates and timestamps, and arithmetic on dates.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Date32Type, Int32Type, TimestampMicrosecondType};

use super::{Entry, SAME, constant_str, def};
use crate::bind::bind_definition;
use crate::eval::arithmetic::{fit, overflow};
use crate::eval::{Args, Row, Texts, Value};
use crate::failure::{Outcome, fail};
use crate::text::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use crate::text::datetime::format_date;
use crate::text::pattern::WEEKDAYS;
use crate::types::{DAY_TIME, YEAR_MONTH, decimal};
use crate::{Moment, Result, Scalar, SqlError};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("current_timestamp|now() -> timestamp").builds(|_| Ok(Scalar::Clock(Moment::After))),
        def("current_date|curdate() -> date").means("CAST(now() AS DATE)"),
        def("localtimestamp() -> timestamp_ntz").means("CAST(now() AS TIMESTAMP_NTZ)"),
        def("current_timezone() -> string").means("'UTC'"),
        def("year(date) -> int").arrays(|args| part(args, |days| Civil::of(days).year)).safe().both(SAME),
        def("quarter(date) -> int").arrays(|args| part(args, |days| (Civil::of(days).month + 2) / 3)).safe().both(SAME),
        def("month(date) -> int").arrays(|args| part(args, |days| Civil::of(days).month)).safe().both(SAME),
        def("day|dayofmonth(date) -> int").arrays(|args| part(args, |days| Civil::of(days).day)).safe().both(SAME),
        def("dayofyear(date) -> int")
            .arrays(|args| part(args, calendar::day_of_year)).safe()
            .duckdb(SAME)
            .trino("day_of_year($1)"),
        def("dayofweek(date) -> int")
            .arrays(|args| part(args, |days| calendar::weekday(days + 1) + 1)).safe()
            .duckdb("dayofweek($1) + 1")
            .trino("day_of_week($1) % 7 + 1"),
        def("weekday(date) -> int")
            .arrays(|args| part(args, calendar::weekday)).safe()
            .duckdb("isodow($1) - 1")
            .trino("day_of_week($1) - 1"),
        def("weekofyear(date) -> int").arrays(|args| part(args, |days| calendar::iso_week(days).1)).safe().both("week($1)"),
        def("hour(datetime) -> int").arrays(part_of_time::<DAY, HOUR>).safe().both(SAME),
        def("minute(datetime) -> int").arrays(part_of_time::<HOUR, MINUTE>).safe().both(SAME),
        def("second(datetime) -> int").arrays(part_of_time::<MINUTE, SECOND>).safe().both(SAME),
        def("extract|date_part|datepart(string, any)").builds(extract),
        def("_yearofweek(date) -> int")
            .total(|row| calendar::iso_week(row.int(0)).0.into())
            .spark("extract(YEAROFWEEK FROM $1)")
            .duckdb("isoyear($1)")
            .trino("year_of_week($1)"),
        def("_seconds(datetime)")
            .typed(|_| Ok(decimal(8, 6)))
            .total(|row| Value::Decimal(row.int(0).rem_euclid(MINUTE).into()))
            .spark("extract(SECOND FROM $1)")
            .duckdb("CAST(microsecond($1) * 0.000001 AS $T)")
            .trino("CAST(substring(CAST(CAST($1 AS TIMESTAMP(6)) AS VARCHAR), -9) AS $T)"),
        def("_length(day_time) -> bigint")
            .total(|row| row.int(0).into())
            .spark("CAST(CAST(CAST($1 AS INTERVAL SECOND) AS DECIMAL(19,6)) * 1000000 AS BIGINT)")
            .duckdb("epoch_us($1)")
            .trino("to_milliseconds($1) * 1000"),
        def("_length(year_month) -> int")
            .total(|row| row.int(0).into())
            .spark("CAST(CAST($1 AS INTERVAL MONTH) AS INT)")
            .both("year($1) * 12 + month($1)"),
        def("date_add|dateadd(date, int) -> date")
            .arrays(|args| moved(args, |days, by| Some(days + by)))
            .duckdb_with(|args| shift_in_duckdb(args, '+'))
            .trino("date_add('day', $2, $1)"),
        def("date_sub(date, int) -> date")
            .arrays(|args| moved(args, |days, by| Some(days - by)))
            .duckdb_with(|args| shift_in_duckdb(args, '-'))
            .trino("date_add('day', -$2, $1)"),
        def("datediff|date_diff(date, date) -> int")
            .arrays(|args| {
                let (end, start) = (args.numbers::<Date32Type>(0), args.numbers::<Date32Type>(1));
                args.to_numbers::<Int32Type>(|row| end.at(row).wrapping_sub(start.at(row)))
            })
            .safe()
            .both("date_diff('day', $2, $1)"),
        def("add_months(date, int) -> date")
            .arrays(|args| moved(args, calendar::add_months))
            .duckdb("CAST($1 + to_months($2) AS DATE)")
            .trino("date_add('month', $2, $1)"),
        def("last_day(date) -> date")
            .arrays(|args| moved(args, |days, _| Some(days + Civil::of(days).days_in_month() - Civil::of(days).day)))
            .duckdb(SAME)
            .trino("last_day_of_month($1)"),
        def("next_day(date, string) -> date")
            .partial(next_day)
            .duckdb_with(|args| Some(format!("$1 + CAST({} AS INTEGER)", days_until(&args[1], "isodow($1)")?)))
            .trino_with(|args| Some(format!("date_add('day', {}, $1)", days_until(&args[1], "day_of_week($1)")?))),
        def("trunc(date, string) -> date").arrays(trunc).safe().both_with(
            |args| {
                let unit = unit_name(&args[1].constant_str()?)
                    .filter(|unit| ["year", "quarter", "month", "week"].contains(unit))?;
                Some(format!("CAST(date_trunc('{unit}', $1) AS DATE)"))
            },
        ),
        def("make_date(int, int, int) -> date")
            .partial(|row| civil(row).map(Value::Int))
            .duckdb(SAME)
            .trino("date_add('day', $3 - 1, date_add('month', ($1 - 1970) * 12 + $2 - 1, DATE '1970-01-01'))"),
        def("unix_date(date) -> int").total(|row| row.int(0).into()).both("date_diff('day', DATE '1970-01-01', $1)"),
        def("date_from_unix_date(int) -> date").means("date_add(DATE '1970-01-01', $1)"),
        def("dayname(date) -> string").means("date_format($1, 'E')"),
        def("monthname(date) -> string").means("date_format($1, 'MMM')"),
    ]
}

fn part(args: &Args, of: impl Fn(i64) -> i64) -> Outcome<ArrayRef> {
    let dates = args.numbers::<Date32Type>(0);
    args.to_numbers::<Int32Type>(|row| of(dates.at(row).into()) as i32)
}

fn part_of_time<const WHOLE: i64, const UNIT: i64>(args: &Args) -> Outcome<ArrayRef> {
    let times = args.numbers::<TimestampMicrosecondType>(0);
    args.to_numbers::<Int32Type>(|row| (times.at(row).rem_euclid(WHOLE) / UNIT) as i32)
}

/// Maps each date, given any integer after it.
fn moved(args: &Args, by: impl Fn(i64, i64) -> Option<i64>) -> Outcome<ArrayRef> {
    let (dates, counts) = (args.numbers::<Date32Type>(0), args.numbers::<Int32Type>(1));
    args.to_optional_numbers::<Date32Type, _>(|row| {
        let (days, count) = (dates.at(row).into(), counts.at(row).into());
        let too_far =
            || overflow(&format!("{} moved by {count}", format_date(days)), &DataType::Date32);
        by(days, count).and_then(|days| days.try_into().ok()).map(Some).ok_or_else(too_far)
    })
}

fn trunc(args: &Args) -> Outcome<ArrayRef> {
    let (dates, units) = (args.numbers::<Date32Type>(0), Units::of(args.texts(1)));
    args.to_optional_numbers::<Date32Type, _>(|row| {
        Ok(units
            .at(row)
            .and_then(|unit| truncate_date(dates.at(row).into(), unit))
            .map(|days| days as i32))
    })
}

/// An argument that names units, as [`unit_name`] spells them.
pub(super) enum Units<'a> {
    Each(Texts<'a>),
    Constant(Option<&'static str>),
}

impl<'a> Units<'a> {
    pub(super) fn of(names: Texts<'a>) -> Self {
        if let Texts::Constant(name) = names {
            Self::Constant(unit_name(name))
        } else {
            Self::Each(names)
        }
    }

    pub(super) fn at(&self, row: usize) -> Option<&'static str> {
        match self {
            Self::Each(names) => unit_name(names.at(row)),
            Self::Constant(unit) => *unit,
        }
    }
}

fn date(row: &Row, days: Option<i64>) -> Outcome<Value<'static>> {
    let moved =
        || overflow(&format!("{} moved by {}", row.show(0), row.show(1)), &DataType::Date32);
    days.and_then(|days| fit(days.into(), &DataType::Date32)).ok_or_else(moved)
}

/// Many functions that give an INT in Spark give a BIGINT in DuckDB, which cannot be added to a
/// date.
fn shift_in_duckdb(args: &[Scalar], sign: char) -> Option<String> {
    let days = if args[1].op().is_some() { "CAST($2 AS INTEGER)" } else { "$2" };
    Some(format!("$1 {sign} {days}"))
}

/// The date whose year, month and day are the first three arguments.
pub(super) fn civil(row: &Row) -> Outcome<i64> {
    let (year, month, day) = (row.int(0), row.int(1), row.int(2));
    let Some(days) = calendar::date(year, month, day) else {
        fail!("there is no date {year}-{month:02}-{day:02}")
    };
    Ok(days)
}

/// Monday is 0.
fn weekday_named(text: &str) -> Option<usize> {
    WEEKDAYS.iter().position(|name| {
        [&name[..2], &name[..3], name].iter().any(|form| form.eq_ignore_ascii_case(text))
    })
}

/// SQL for the days from `weekday`, in which Monday is 1, to the next day of that name.
fn days_until(name: &Scalar, weekday: &str) -> Option<String> {
    Some(format!("7 - ({weekday} + {}) % 7", 6 - weekday_named(&name.constant_str()?)?))
}

fn next_day(row: &Row) -> Outcome<Value<'static>> {
    let Some(wanted) = weekday_named(row.str(1)) else {
        fail!("{} is not a day of the week", row.show(1))
    };
    date(
        row,
        Some(row.int(0) + 1 + (wanted as i64 - calendar::weekday(row.int(0) + 1)).rem_euclid(7)),
    )
}

/// The usual name of a unit that dates and timestamps are truncated to.
pub(super) fn unit_name(unit: &str) -> Option<&'static str> {
    let others =
        [("yyyy", "year"), ("yy", "year"), ("mm", "month"), ("mon", "month"), ("dd", "day")];
    let own = [
        "year",
        "quarter",
        "month",
        "week",
        "day",
        "hour",
        "minute",
        "second",
        "millisecond",
        "microsecond",
    ];
    let mut names = own.into_iter().map(|name| (name, name)).chain(others);
    names.find(|(written, _)| written.eq_ignore_ascii_case(unit)).map(|(_, name)| name)
}

/// The start of the "year", "quarter", "month" or "week".
pub(super) fn truncate_date(days: i64, unit: &str) -> Option<i64> {
    let Civil { year, month, .. } = Civil::of(days);
    match unit {
        "year" => calendar::date(year, 1, 1),
        "quarter" => calendar::date(year, month - (month - 1) % 3, 1),
        "month" => calendar::date(year, month, 1),
        "week" => Some(days - calendar::weekday(days)),
        _ => None,
    }
}

fn extract(args: Vec<Scalar>) -> Result<Scalar> {
    if args[0].fold().is_null_literal() {
        return Ok(Scalar::null(&DataType::Float64));
    }
    let (name, data_type) = (constant_str(&args[0], "the field to extract")?, args[1].data_type());
    let field = match name.to_uppercase().as_str() {
        "Y" | "YEARS" | "YR" | "YRS" => "YEAR".into(),
        "MON" | "MONS" | "MONTHS" => "MONTH".into(),
        "D" | "DAYS" => "DAY".into(),
        "H" | "HOURS" | "HR" | "HRS" => "HOUR".into(),
        "M" | "MIN" | "MINS" | "MINUTES" => "MINUTE".into(),
        "S" | "SEC" | "SECONDS" | "SECS" => "SECOND".into(),
        other => other.to_owned(),
    };
    let sql = match (&data_type, field.as_str()) {
        (&YEAR_MONTH, "YEAR") => "CAST(_length($2) DIV 12 AS INT)",
        (&YEAR_MONTH, "MONTH") => "CAST(_length($2) % 12 AS TINYINT)",
        (&DAY_TIME, "DAY") => "CAST(_length($2) DIV 86400000000 AS INT)",
        (&DAY_TIME, "HOUR") => "CAST((_length($2) DIV 3600000000) % 24 AS TINYINT)",
        (&DAY_TIME, "MINUTE") => "CAST((_length($2) DIV 60000000) % 60 AS TINYINT)",
        (&DAY_TIME, "SECOND") => "CAST(_length($2) % 60000000 * 0.000001 AS DECIMAL(8,6))",
        (_, "YEAR") => "year($2)",
        (_, "YEAROFWEEK") => "_yearofweek($2)",
        (_, "QUARTER" | "QTR") => "quarter($2)",
        (_, "MONTH") => "month($2)",
        (_, "WEEK" | "W" | "WEEKS") => "weekofyear($2)",
        (_, "DAY") => "day($2)",
        (_, "DAYOFWEEK" | "DOW") => "dayofweek($2)",
        (_, "DAYOFWEEK_ISO" | "DOW_ISO") => "weekday($2) + 1",
        (_, "DOY") => "dayofyear($2)",
        (_, "HOUR") => "hour($2)",
        (_, "MINUTE") => "minute($2)",
        (_, "SECOND") => "_seconds($2)",
        _ => {
            return Err(SqlError::new(format!("cannot extract `{name}`")).with_help(
                "the fields are YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, MINUTE and SECOND",
            ));
        }
    };
    bind_definition(sql, &args)
}
