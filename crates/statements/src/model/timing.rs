//! When a model is to be refreshed: Databricks' `SCHEDULE` and `TRIGGER`, and Snowflake's
//! `TARGET_LAG`.

use std::fmt;
use std::time::Duration;

use atoll_ir::SqlError;
use atoll_types::datetime::Zone;
use chrono::{DateTime, FixedOffset, Utc};
use croner::parser::{CronParser, Seconds};
use humantime::format_duration;
use sqlparser::tokenizer::Token;

use crate::Result;
use crate::words::Words;

const UNITS: [&str; 5] = ["SECOND", "MINUTE", "HOUR", "DAY", "WEEK"];
const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Debug, PartialEq)]
pub enum Timing {
    Every(Duration),
    Cron(Box<CronSchedule>),
    /// Whenever a source changes, but with this long between two refreshes.
    OnUpdate(Duration),
    /// No change of a source is to wait longer.
    TargetLag(Duration),
    /// Whenever a model that reads it is.
    Downstream,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CronSchedule {
    text: String,
    pattern: croner::Cron,
    zone: Option<Zone>,
}

impl CronSchedule {
    /// None if it names no later time. `zone` is the model's, for a schedule that has none.
    pub fn next_after(&self, time: DateTime<Utc>, zone: Zone) -> Option<DateTime<Utc>> {
        match self.zone.unwrap_or(zone) {
            Zone::Region(region) => {
                let next = self.pattern.find_next_occurrence(&time.with_timezone(&region), false);
                Some(next.ok()?.to_utc())
            }
            Zone::Fixed(micros) => {
                let offset = FixedOffset::east_opt((micros / 1_000_000) as i32)?;
                let next = self.pattern.find_next_occurrence(&time.with_timezone(&offset), false);
                Some(next.ok()?.to_utc())
            }
        }
    }
}

impl Timing {
    /// The target lag, if it is one.
    pub fn lag(&self) -> Option<Duration> {
        if let Self::TargetLag(lag) = self { Some(*lag) } else { None }
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every(period) => write!(f, "every {}", format_duration(*period)),
            Self::Cron(cron) => {
                write!(f, "cron {}", cron.text)?;
                cron.zone.iter().try_for_each(|zone| write!(f, " in {zone}"))
            }
            Self::OnUpdate(Duration::ZERO) => f.write_str("on update"),
            Self::OnUpdate(rest) => {
                write!(f, "on update, at most every {}", format_duration(*rest))
            }
            Self::TargetLag(lag) => write!(f, "within {}", format_duration(*lag)),
            Self::Downstream => f.write_str("for downstream"),
        }
    }
}

/// The clause, if it is next.
pub(crate) fn parse(words: &mut Words) -> Result<Option<Timing>> {
    Ok(Some(if words.take("SCHEDULE") {
        words.take("REFRESH");
        if words.take("EVERY") {
            Timing::Every(length(words)?)
        } else if words.take("CRON") {
            Timing::Cron(cron(words)?.into())
        } else {
            return Err(words.expected_one_of(&["EVERY", "CRON"]));
        }
    } else if words.take("TRIGGER") {
        words.require("ON UPDATE")?;
        Timing::OnUpdate(if words.take("AT MOST EVERY") { length(words)? } else { Duration::ZERO })
    } else if words.take("TARGET_LAG") {
        words.symbol(Token::Eq);
        let start = words.position();
        if words.setting().is_ok_and(|word| word.eq_ignore_ascii_case("DOWNSTREAM")) {
            return Ok(Some(Timing::Downstream));
        }
        words.rewind(start);
        Timing::TargetLag(length(words)?)
    } else {
        return Ok(None);
    }))
}

/// `5 MINUTES` or `'5 minutes'`, with or without `INTERVAL`.
fn length(words: &mut Words) -> Result<Duration> {
    words.take("INTERVAL");
    let (span, wrong) = (words.span(), words.expected("a length of time, such as 5 MINUTES"));
    let amount = words.setting().map_err(|_| wrong.clone())?;
    let unit = UNITS.iter().find(|unit| words.take(unit) || words.take(&format!("{unit}S")));
    let text = format!("{amount}{}", unit.unwrap_or(&"")).to_lowercase();
    let length = humantime::parse_duration(&text)
        .map_err(|_| wrong.with_help("the units are seconds, minutes, hours, days and weeks"))?;
    match (SHORTEST..=LONGEST).contains(&length) {
        true => Ok(length),
        false => Err(SqlError::new("this time must be from 1 second to 366 days").at(span)),
    }
}

fn cron(words: &mut Words) -> Result<CronSchedule> {
    let (span, text) = (words.span(), words.string()?);
    let quartz = CronParser::builder()
        .seconds(Seconds::Required)
        .alternative_weekdays(true)
        .sloppy_ranges(true);
    let pattern = quartz.build().parse(&text).map_err(|error| {
        SqlError::new(format!("this is no cron expression: {error}")).at(span).with_help(
            "its fields are Quartz's: second, minute, hour, day, month and weekday, as in '0 30 6 ? * MON-FRI'",
        )
    })?;
    let mut zone = None;
    if words.take("AT TIME ZONE") {
        let (span, name) = (words.span(), words.string()?);
        zone = Some(atoll_scalar::time_zone_named(&name).map_err(|error| error.at(span))?);
    }
    Ok(CronSchedule { text, pattern, zone })
}

#[cfg(test)]
mod tests {
    use atoll_ir::Dialect;

    use super::*;

    fn timing(clause: &str) -> Result<Timing> {
        Ok(Words::of_text(clause, Dialect::Spark)?.whole(parse)?.unwrap())
    }

    #[test]
    fn reads_each_spelling() {
        for (clause, meaning) in [
            ("SCHEDULE EVERY 1 HOUR", "every 1h"),
            ("schedule refresh every 2 weeks", "every 14days"),
            ("TRIGGER ON UPDATE", "on update"),
            ("TRIGGER ON UPDATE AT MOST EVERY INTERVAL 5 MINUTES", "on update, at most every 5m"),
            ("TRIGGER ON UPDATE AT MOST EVERY INTERVAL '5' MINUTE", "on update, at most every 5m"),
            ("TARGET_LAG = '90 seconds'", "within 1m 30s"),
            ("TARGET_LAG = DOWNSTREAM", "for downstream"),
            ("TARGET_LAG = 'downstream'", "for downstream"),
        ] {
            assert_eq!(timing(clause).unwrap().to_string(), meaning);
        }
    }

    #[test]
    fn refuses_what_names_no_time() {
        for (clause, words) in [
            ("SCHEDULE EVERY 5", "a length of time"),
            ("SCHEDULE EVERY 0 HOURS", "from 1 second"),
            ("TARGET_LAG = '99999 days'", "to 366 days"),
            ("TARGET_LAG = 'soon'", "a length of time"),
            ("SCHEDULE CRON '30 6 * * *'", "no cron expression"),
            ("SCHEDULE CRON '0 0 6 * * ?' AT TIME ZONE 'Mars'", "Mars"),
        ] {
            assert!(timing(clause).unwrap_err().message.contains(words), "{clause}");
        }
    }

    /// The start is a Friday, two days before New York's clocks go forward.
    #[test]
    fn a_cron_schedule_is_quartzs() {
        let start = "2026-03-06T12:07:00.5Z".parse().unwrap();
        for (clause, next) in [
            ("'0 0/15 * * * ?'", "2026-03-06T12:15:00Z"),
            ("'0 0 6 ? * 1 *'", "2026-03-08T06:00:00Z"),
            ("'0 0 6 L * ?' AT TIME ZONE '+02:00'", "2026-03-31T04:00:00Z"),
            ("'0 30 6 ? * MON-FRI' AT TIME ZONE 'America/New_York'", "2026-03-09T10:30:00Z"),
            ("'0 0 0 1 1 ? 2020'", "never"),
        ] {
            let Ok(Timing::Cron(cron)) = timing(&format!("SCHEDULE CRON {clause}")) else {
                panic!("{clause}")
            };
            assert_eq!(cron.next_after(start, Zone::UTC), next.parse().ok(), "{clause}");
        }
    }
}
