//! Dates and timestamps in the text that casts read and write, and time zones.

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;

use crate::UTC;
use crate::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};

/// Without the spaces and control characters that Spark ignores around a value it casts.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ' || c == '\u{7f}')
}

/// Text that is read from the front.
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    /// Takes up to `most` digits.
    pub fn digits(&mut self, most: usize) -> &'a str {
        let (digits, rest) =
            self.0.split_at(self.0.bytes().take(most).take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        digits
    }

    pub fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        Some(self.digits(most)).filter(|digits| digits.len() >= least)?.parse().ok()
    }

    /// Takes a sign, if there is one, and returns 1 or -1.
    pub fn sign(&mut self) -> i64 {
        if self.eat("+") || !self.eat("-") { 1 } else { -1 }
    }
}

/// The microseconds in the digits after a decimal point.
pub fn fraction(digits: &str) -> i64 {
    digits
        .bytes()
        .chain([b'0'; 6])
        .take(6)
        .fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'))
}

/// Reads `yyyy[-m[-d]]`. Only a whole date may be followed by more.
fn read_date(text: &mut Cursor) -> Option<i64> {
    let year = text.sign() * text.number(4, 7)?;
    let mut parts = [1, 1];
    for part in &mut parts {
        if !text.0.is_empty() {
            *part = text.eat("-").then(|| text.number(1, 2))??;
        }
    }
    (text.0.is_empty() || text.eat(" ") || text.eat("T"))
        .then(|| calendar::date(year, parts[0], parts[1]))?
}

pub fn parse_date(text: &str) -> Option<i64> {
    read_date(&mut Cursor(trim(text)))
}

/// The time on the wall, and the zone if the text names one.
pub fn parse_local(text: &str) -> Option<(i64, Option<Zone>)> {
    let whole = trim(text);
    let mut text = Cursor(whole);
    let days = read_date(&mut text)?;
    let (mut time, mut zone) = (0, None);
    if !text.0.is_empty() || whole.ends_with('T') {
        time = text.number(1, 2).filter(|hour| *hour < 24)? * HOUR;
        for unit in [MINUTE, SECOND] {
            if !text.0.is_empty() {
                time += text.eat(":").then(|| text.number(1, 2))?.filter(|part| *part < 60)? * unit;
            }
        }
        if text.eat(".") {
            time += fraction(text.digits(usize::MAX));
        }
        if !text.0.is_empty() {
            zone = Some(Zone::parse(text.0.trim())?);
        }
    }
    Some((calendar::at(days, time)?, zone))
}

/// The instant. `usual` is the zone of a text that names none.
pub fn parse_timestamp(text: &str, usual: Zone) -> Option<i64> {
    let (local, zone) = parse_local(text)?;
    zone.unwrap_or(usual).to_utc(local)
}

pub fn format_date(days: i64) -> String {
    let Civil { year, month, day } = Civil::of(days);
    let sign = match year {
        ..0 => "-",
        0..10_000 => "",
        _ => "+",
    };
    format!("{sign}{:04}-{month:02}-{day:02}", year.abs())
}

pub fn format_timestamp(micros: i64) -> String {
    format!("{} {}", format_date(micros.div_euclid(DAY)), format_time(micros.rem_euclid(DAY)))
}

/// `HH:mm:ss`, and as much of a fraction as there is.
pub fn format_time(time: i64) -> String {
    let clock = format!("{:02}:{:02}:{:02}", time / HOUR, time / MINUTE % 60, time / SECOND % 60);
    match time % SECOND {
        0 => clock,
        micros => format!("{clock}.{}", format!("{micros:06}").trim_end_matches('0')),
    }
}

/// A time zone. It is displayed by a name that Spark and Arrow both read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// Microseconds ahead of UTC.
    Fixed(i64),
    Region(Tz),
}

impl std::fmt::Display for Zone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::UTC => f.write_str(UTC),
            Self::Fixed(ahead) => f.write_str(&format_offset(ahead)),
            Self::Region(region) => f.write_str(region.name()),
        }
    }
}

/// `+05:30`, with seconds if it has any.
pub fn format_offset(ahead: i64) -> String {
    let time = format_time(ahead.abs());
    format!("{}{}", if ahead < 0 { '-' } else { '+' }, time.strip_suffix(":00").unwrap_or(&time))
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// Reads a region such as `Europe/Paris`, or an offset such as `+01:00` or `GMT+1`.
    pub fn parse(name: &str) -> Option<Self> {
        let offset =
            [UTC, "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if ["Z", "Etc/UTC", "Etc/GMT"].contains(&name) || (offset.is_empty() && !name.is_empty()) {
            return Some(Self::Fixed(0));
        }
        if !offset.starts_with(['+', '-']) {
            return long_name(name).parse().ok().map(Self::Region);
        }
        let mut text = Cursor(offset);
        let sign = text.sign();
        let mut ahead = text.number(1, 2)? * HOUR;
        for unit in [MINUTE, SECOND] {
            if !text.0.is_empty() {
                let least = if text.eat(":") { 1 } else { 2 };
                ahead += text.number(least, 2).filter(|part| *part < 60)? * unit;
            }
        }
        (text.0.is_empty() && ahead <= 18 * HOUR).then_some(Self::Fixed(sign * ahead))
    }

    /// How far its clocks are ahead of UTC at an instant.
    pub fn offset(self, utc: i64) -> Option<i64> {
        match self {
            Self::Fixed(ahead) => Some(ahead),
            Self::Region(region) => {
                let offset = region.offset_from_utc_datetime(
                    &DateTime::from_timestamp_micros(within_tables(utc)?)?.naive_utc(),
                );
                Some(i64::from(offset.fix().local_minus_utc()) * SECOND)
            }
        }
    }

    pub fn to_local(self, utc: i64) -> Option<i64> {
        utc.checked_add(self.offset(utc)?)
    }

    /// A time that the clocks skipped or showed twice is read with the offset from before the
    /// change.
    pub fn to_utc(self, local: i64) -> Option<i64> {
        if let Self::Fixed(ahead) = self {
            return local.checked_sub(ahead);
        }
        let [before, after] =
            [-DAY, DAY].map(|shift| local.checked_sub(self.offset(local.saturating_add(shift))?));
        [before, after]
            .into_iter()
            .flatten()
            .find(|utc| self.to_local(*utc) == Some(local))
            .or(before)
    }

    /// Like [`Self::to_utc`], but a time that was shown twice keeps the offset of the instant `near`
    /// if it can.
    pub fn to_utc_near(self, local: i64, near: i64) -> Option<i64> {
        let same_offset = local.checked_sub(self.offset(near)?)?;
        if self.to_local(same_offset) == Some(local) {
            Some(same_offset)
        } else {
            self.to_utc(local)
        }
    }
}

/// The tables of daylight saving time end with the century. A later year follows one that has the
/// same calendar.
fn within_tables(utc: i64) -> Option<i64> {
    let year = Civil::of(utc.div_euclid(DAY)).year;
    if year < 2099 {
        return Some(utc);
    }
    let march = |year| Civil { year, month: 3, day: 1 }.days();
    let earlier = (2070..2098).map(|twin| march(year) - march(twin)).find(|days| days % 7 == 0)?;
    calendar::at(-earlier, utc)
}

/// The region behind one of Java's three-letter names.
fn long_name(name: &str) -> &str {
    match name {
        "AET" => "Australia/Sydney",
        "BET" => "America/Sao_Paulo",
        "CST" => "America/Chicago",
        "CTT" => "Asia/Shanghai",
        "ECT" => "Europe/Paris",
        "IST" => "Asia/Kolkata",
        "JST" => "Asia/Tokyo",
        "PST" => "America/Los_Angeles",
        other => other,
    }
}
