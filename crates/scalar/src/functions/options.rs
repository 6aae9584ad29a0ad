//! The options of the functions that read and write JSON and CSV.

use std::rc::Rc;

use arrow::datatypes::DataType::{self, Date32, Timestamp};

use super::formats::{reader, writer};
use super::timestamps;
use crate::eval::{Args, Value, cast};
use crate::failure::{Outcome, fail};
use crate::text::calendar::{self, DAY};
use crate::text::datetime::{Zone, parse_timestamp};
use crate::text::pattern::Pattern;
use crate::{Result, Scalar, SqlError};

pub(super) struct Options {
    pub(super) zone: Zone,
    /// For a DATE, a TIMESTAMP and a TIMESTAMP_NTZ.
    patterns: [Option<Rc<Pattern>>; 3],
    /// Whether a record that does not fit its schema is an error. Otherwise it has NULLs.
    pub(super) fails_fast: bool,
    pub(super) writes_nulls: bool,
    pub(super) infers_strings: bool,
    pub(super) infers_decimals: bool,
    pub(super) separator: u8,
    pub(super) quote: u8,
    pub(super) escape: u8,
    pub(super) null: String,
}

#[derive(Clone, Copy)]
pub(super) enum Use {
    Reading,
    Writing,
}

impl Options {
    /// Those in a call's argument `at`, which may be left out.
    pub(super) fn bound(args: &[Scalar], at: usize, usage: Use) -> Result<Self> {
        let map = args.get(at).map_or(Some(Value::Null), Scalar::constant);
        let map = map.ok_or_else(|| {
            SqlError::new("the options must be a constant, such as `map('mode', 'FAILFAST')`")
        })?;
        Self::new(&map, usage).map_err(|failure| SqlError::new(failure.0))
    }

    pub(super) fn of(args: &Args, at: usize, usage: Use) -> Outcome<Self> {
        let map = args.args.get(at).map(|arg| arg.array.slice(0, 1));
        let map = map.as_deref().map(crate::eval::to_values).transpose()?;
        Self::new(&map.and_then(|mut rows| rows.pop()).unwrap_or_default(), usage)
    }

    fn new(map: &Value, usage: Use) -> Outcome<Self> {
        let mut options = Self {
            zone: Zone::UTC,
            patterns: [None, None, None],
            fails_fast: false,
            writes_nulls: false,
            infers_strings: false,
            infers_decimals: false,
            separator: b',',
            quote: b'"',
            escape: b'\\',
            null: String::new(),
        };
        let pattern = if let Use::Reading = usage { reader } else { writer };
        for (name, value) in map.entries().iter().map(|(name, value)| (name.str(), value.str())) {
            match (&*name.to_lowercase(), &*value.to_lowercase(), value.as_bytes()) {
                ("timezone", ..) => options.zone = timestamps::named(value)?,
                ("dateformat", ..) => options.patterns[0] = Some(pattern(value)?),
                ("timestampformat", ..) => options.patterns[1] = Some(pattern(value)?),
                ("timestampntzformat", ..) => options.patterns[2] = Some(pattern(value)?),
                ("mode", mode @ ("permissive" | "failfast"), _) => {
                    options.fails_fast = mode == "failfast"
                }
                ("ignorenullfields", flag @ ("true" | "false"), _) => {
                    options.writes_nulls = flag == "false"
                }
                ("primitivesasstring", flag @ ("true" | "false"), _) => {
                    options.infers_strings = flag == "true"
                }
                ("prefersdecimal", flag @ ("true" | "false"), _) => {
                    options.infers_decimals = flag == "true"
                }
                ("sep" | "delimiter", r"\t", _) => options.separator = b'\t',
                ("sep" | "delimiter", _, &[byte]) => options.separator = byte,
                ("quote", _, &[byte]) => options.quote = byte,
                ("escape", _, &[byte]) => options.escape = byte,
                ("nullvalue", ..) => options.null = value.into(),
                ("allowsinglequotes" | "allownonnumericnumbers", "true", _)
                | ("multiline", "true" | "false", _) => {}
                _ => fail!("the option `{name}` with the value '{value}' is not supported"),
            }
        }
        Ok(options)
    }

    fn pattern(&self, data_type: &DataType) -> Option<&Pattern> {
        match data_type {
            Date32 => self.patterns[0].as_deref(),
            Timestamp(_, Some(_)) => self.patterns[1].as_deref(),
            _ => self.patterns[2].as_deref(),
        }
    }

    /// Reads a date or a timestamp.
    pub(super) fn read_time(&self, text: &str, to: &DataType) -> Option<Value<'static>> {
        let Some(pattern) = self.pattern(to) else {
            return match to {
                Timestamp(_, Some(_)) => parse_timestamp(text, self.zone).map(Value::Int),
                _ => cast::parse(text, to).map(Value::into_owned),
            };
        };
        let (local, zone) = pattern.read(text)?;
        Some(Value::Int(match to {
            Date32 => local.div_euclid(DAY),
            Timestamp(_, Some(_)) => zone.unwrap_or(self.zone).to_utc(local)?,
            _ => local,
        }))
    }

    pub(super) fn write_time(&self, value: i64, data_type: &DataType) -> String {
        let (micros, zone, usual) = match data_type {
            Date32 => (calendar::at(value, 0).unwrap_or_default(), Zone::UTC, "yyyy-MM-dd"),
            Timestamp(_, Some(_)) => (value, self.zone, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"),
            _ => (value, Zone::UTC, "yyyy-MM-dd'T'HH:mm:ss.SSS"),
        };
        let (usual, mut text) = (writer(usual).expect("it is valid"), String::new());
        self.pattern(data_type).unwrap_or(&usual).write(micros, zone, &mut text);
        text
    }
}
