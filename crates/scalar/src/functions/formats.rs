//! Dates, timestamps and numbers to and from text with a pattern.

use std::rc::Rc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, TimestampMicrosecondType, i256};

use super::{Entry, constant_str, def};
use crate::bind::bind_definition;
use crate::dialect::quote_string;
use crate::eval::{Args, Row, Value};
use crate::failure::{Outcome, fail};
use crate::text::datetime::Zone;
use crate::text::number::{self, Rounding};
use crate::text::number_format::NumberFormat;
use crate::text::pattern::{Part, Pattern};
use crate::text::{Cache, cached};
use crate::types::{self, STRING, TIMESTAMP_NTZ};
use crate::{Dialect, Result, Scalar, SqlError, apply};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("date_format(timestamp, string) -> string")
            .typed(|args| checked(args, writer, STRING))
            .arrays(write)
            .safe_when(|args| args[1].constant_str().is_some())
            .duckdb_with(|args| {
                Some(format!("strftime($1, {})", translate(&args[1], Dialect::DuckDb, false)?))
            })
            .trino_with(|args| {
                Some(format!(
                    "date_format(date_trunc('second', $1), {})",
                    translate(&args[1], Dialect::Trino, false)?
                ))
            }),
        def("to_char|to_varchar(timestamp, string) -> string").means("date_format($1, $2)"),
        def("to_char|to_varchar(decimal, string) -> string")
            .typed(|args| number_format(args).map(|_| STRING))
            .partial(|row| {
                let scale = types::scale_of(row.data_type(0));
                Ok(cached_number_format(row.str(1))?.write(row.value(0).units(), scale).into())
            })
            .safe(),
        def("to_char|to_varchar(binary, string) -> string").builds(|args| {
            match constant_str(&args[1], "the format")?.to_lowercase().as_str() {
                "base64" => bind_definition("base64($1)", &args),
                "hex" => bind_definition("hex($1)", &args),
                "utf-8" => bind_definition("decode($1, 'UTF-8')", &args),
                other => Err(SqlError::new(format!(
                    "the format '{other}' must be 'base64', 'hex' or 'utf-8'"
                ))),
            }
        }),
        def("to_char|to_varchar(numeric, string) -> string")
            .builds(|args| apply("to_char", super::rounding::as_decimal(args))),
        def("to_number(string, string)").typed(number_type).partial(read_number),
        def("try_to_number(string, string)").typed(number_type).lenient(read_number),
        def("from_unixtime(bigint) -> string").means("from_unixtime($1, 'yyyy-MM-dd HH:mm:ss')"),
        def("from_unixtime(bigint, string) -> string")
            .means("date_format(timestamp_seconds($1), $2)"),
        def("to_timestamp|to_timestamp_ltz(any) -> timestamp").means("CAST($1 AS TIMESTAMP)"),
        def("to_timestamp|to_timestamp_ltz(string, string) -> timestamp")
            .typed(|args| checked(args, reader, types::timestamp()))
            .partial(read)
            .duckdb_with(read_in_duckdb)
            .trino_with(read_in_trino),
        def("to_timestamp|to_timestamp_ltz|try_to_timestamp(timestamp, string) -> timestamp")
            .means("$1"),
        def("try_to_timestamp(any) -> timestamp").means("TRY_CAST($1 AS TIMESTAMP)"),
        def("try_to_timestamp(string, string) -> timestamp")
            .typed(|args| checked(args, reader, types::timestamp()))
            .lenient(read)
            .duckdb_with(|args| Some(read_in_duckdb(args)?.replacen("strptime", "try_strptime", 1)))
            .trino_with(|args| Some(format!("TRY({})", read_in_trino(args)?))),
        def("to_timestamp_ntz(any) -> timestamp_ntz").means("CAST($1 AS TIMESTAMP_NTZ)"),
        def("to_timestamp_ntz(string, string) -> timestamp_ntz")
            .typed(|args| checked(args, reader, TIMESTAMP_NTZ))
            .partial(read)
            .duckdb_with(read_in_duckdb)
            .trino_with(read_in_trino),
        def("to_date(any) -> date").means("CAST($1 AS DATE)"),
        def("to_date(any, string) -> date").means("CAST(to_timestamp($1, $2) AS DATE)"),
        def("try_to_date(any) -> date").means("TRY_CAST($1 AS DATE)"),
        def("try_to_date(any, string) -> date").means("CAST(try_to_timestamp($1, $2) AS DATE)"),
        def("unix_timestamp() -> bigint").means("unix_timestamp(now())"),
        def("unix_timestamp|to_unix_timestamp(timestamp) -> bigint")
            .means("unix_micros($1) DIV 1000000"),
        def("unix_timestamp|to_unix_timestamp(string) -> bigint")
            .means("unix_timestamp($1, 'yyyy-MM-dd HH:mm:ss')"),
        def("unix_timestamp|to_unix_timestamp(any, string) -> bigint")
            .means("unix_timestamp(to_timestamp($1, $2))"),
        def("format_number(numeric, int) -> string").total(|row| format_number(row).into()),
    ]
}

/// Whether a valid pattern reads or writes a zone.
pub(crate) fn pattern_names_zone(pattern: &str) -> bool {
    writer(pattern).is_ok_and(|pattern| pattern.has_any("XxZzVO"))
}

fn write(args: &Args) -> Outcome<ArrayRef> {
    let (times, patterns) = (args.numbers::<TimestampMicrosecondType>(0), args.texts(1));
    args.to_texts(|row, text| {
        writer(patterns.at(row)).map(|pattern| pattern.write(times.at(row), Zone::UTC, text))
    })
}

fn cached_number_format(format: &str) -> Outcome<Rc<NumberFormat>> {
    thread_local!(static RECENT: Cache<NumberFormat> = Cache::default());
    cached(&RECENT, format, NumberFormat::new)
}

fn number_format(args: &[Scalar]) -> Result<Rc<NumberFormat>> {
    cached_number_format(&constant_str(&args[1], "the format")?)
        .map_err(|failure| SqlError::new(failure.0))
}

fn number_type(args: &[Scalar]) -> Result<DataType> {
    number_format(args).map(|format| types::decimal(format.precision(), format.scale()))
}

fn read_number(row: &Row) -> Outcome<Value<'static>> {
    match cached_number_format(row.str(1))?.read(row.str(0)) {
        Some(units) => Ok(Value::Decimal(units)),
        None => fail!(
            "cannot read {} with the format {}; `try_to_number` gives NULL instead",
            row.show(0),
            row.show(1)
        ),
    }
}

pub(super) fn writer(pattern: &str) -> Outcome<Rc<Pattern>> {
    thread_local!(static RECENT: Cache<Pattern> = Cache::default());
    cached(&RECENT, pattern, Pattern::for_writing)
}

pub(super) fn reader(pattern: &str) -> Outcome<Rc<Pattern>> {
    thread_local!(static RECENT: Cache<Pattern> = Cache::default());
    cached(&RECENT, pattern, Pattern::for_reading)
}

/// Reports a bad constant pattern when the query is bound.
fn checked(
    args: &[Scalar],
    compile: fn(&str) -> Outcome<Rc<Pattern>>,
    result: DataType,
) -> Result<DataType> {
    let pattern = args[1].constant_str().map(|pattern| compile(&pattern)).transpose();
    pattern.map(|_| result).map_err(|failure| SqlError::new(failure.0))
}

fn read(row: &Row) -> Outcome<Value<'static>> {
    let instant = reader(row.str(1))?.read(row.str(0)).and_then(|(local, zone)| match zone {
        Some(zone) if *row.result != TIMESTAMP_NTZ => zone.to_utc(local),
        _ => Some(local),
    });
    match instant {
        Some(micros) => Ok(micros.into()),
        None => {
            fail!(
                "cannot read {} with the pattern {}; `try_to_timestamp` gives NULL instead",
                row.show(0),
                row.show(1)
            )
        }
    }
}

/// A field of Java's, and its letter after `%` in DuckDB and in Trino.
pub(super) const FIELDS: [(&str, &str, &str); 18] = [
    ("yyyy", "Y", "Y"),
    ("yy", "y", "y"),
    ("MMMM", "B", "M"),
    ("MMM", "b", "b"),
    ("MM", "m", "m"),
    ("M", "-m", "c"),
    ("dd", "d", "d"),
    ("d", "-d", "e"),
    ("DDD", "j", "j"),
    ("EEEE", "A", "W"),
    ("E", "a", "a"),
    ("HH", "H", "H"),
    ("H", "-H", "k"),
    ("hh", "I", "h"),
    ("h", "-I", "l"),
    ("mm", "M", "i"),
    ("ss", "S", "s"),
    ("a", "p", "p"),
];

/// A constant pattern as a literal in the target's notation.
fn translate(pattern: &Scalar, to: Dialect, is_for_reading: bool) -> Option<String> {
    let parts = writer(&pattern.constant_str()?).ok()?;
    let parts = parts.0.iter().map(|part| match *part {
        Part::Text('%') => Some("%%".into()),
        Part::Text(c) => Some(c.to_string()),
        Part::Field('S', 3) if to == Dialect::DuckDb => Some("%g".into()),
        Part::Field('S', 6) if to == Dialect::DuckDb => Some("%f".into()),
        Part::Field('S', 3) if !is_for_reading => Some("%f".into()),
        Part::Field(letter, count) => {
            // The targets read one digit as well as two.
            let count = if is_for_reading && "hms".contains(letter) { 2 } else { count };
            let field =
                letter.to_string().repeat(if letter == 'E' && count < 4 { 1 } else { count });
            let (_, duckdb, trino) = FIELDS.iter().find(|(java, ..)| *java == field)?;
            Some(format!("%{}", if to == Dialect::DuckDb { duckdb } else { trino }))
        }
        Part::Open | Part::Close => None,
    });
    // Trino has no letter for milliseconds, so their digits are put into the pattern.
    let parts = parts.collect::<Option<Vec<String>>>()?;
    let pieces = parts
        .split(|part| to == Dialect::Trino && part == "%f")
        .map(|piece| quote_string(&piece.concat(), to));
    Some(pieces.collect::<Vec<_>>().join(" || lpad(CAST(millisecond($1) AS VARCHAR), 3, '0') || "))
}

/// Without a whole year, the targets assume another century.
fn translate_for_reading(pattern: &Scalar, to: Dialect) -> Option<String> {
    translate(pattern, to, true).filter(|translated| translated.contains("%Y"))
}

fn read_in_duckdb(args: &[Scalar]) -> Option<String> {
    Some(format!("CAST(strptime($1, {}) AS $T)", translate_for_reading(&args[1], Dialect::DuckDb)?))
}

fn read_in_trino(args: &[Scalar]) -> Option<String> {
    Some(format!(
        "CAST(date_parse($1, {}) AS $T)",
        translate_for_reading(&args[1], Dialect::Trino)?
    ))
}

/// `1,234.50`, rounded half to even.
fn format_number(row: &Row) -> Option<String> {
    let places = usize::try_from(row.int(1)).ok()?.min(340);
    let text = match row.value(0) {
        Value::Float(value) if value.is_nan() => return Some("NaN".into()),
        Value::Float(value) if value.is_infinite() => {
            return Some(if *value > 0.0 { "∞" } else { "-∞" }.into());
        }
        Value::Float(value) => {
            let shortest = value.to_string();
            if shortest.split_once('.').is_some_and(|(_, fraction)| fraction.len() > places) {
                format!("{value:.places$}")
            } else {
                shortest
            }
        }
        exact => {
            let scale = types::scale_of(row.data_type(0));
            let kept = scale.min(places as i32);
            let units = number::shift(
                i256::from_i128(exact.units().abs()),
                kept - scale,
                Rounding::HalfEven,
            )?
            .to_i128()?;
            format!(
                "{}{}",
                if exact.units() < 0 { "-" } else { "" },
                number::format_decimal(units, kept)
            )
        }
    };
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let groups = number::group_thousands(whole);
    Some(if places == 0 {
        format!("{sign}{groups}")
    } else {
        format!("{sign}{groups}.{fraction:0<places$}")
    })
}
