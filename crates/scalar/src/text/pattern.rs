//! Java's date and time patterns, such as `yyyy-MM-dd HH:mm`, as Spark restricts them.

use std::fmt::Write;

use itertools::Itertools;

use super::calendar::{self, Civil, DAY, HOUR, MINUTE, SECOND};
use super::datetime::{Cursor, Zone, format_offset, fraction};
use crate::failure::{Outcome, fail};

pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(crate) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// A letter, and how often it is repeated.
    Field(char, usize),
    Text(char),
    /// The brackets around a part that may be missing.
    Open,
    Close,
}

pub(crate) struct Pattern(pub(crate) Vec<Part>);

/// Reads text in a pattern as a time on the wall, in microseconds, and the zone if it names one.
pub fn time_reader(
    pattern: &str,
) -> crate::Result<impl Fn(&str) -> Option<(i64, Option<Zone>)> + Send + Sync + use<>> {
    let pattern =
        Pattern::for_reading(pattern).map_err(|failure| crate::SqlError::new(failure.0))?;
    Ok(move |text: &str| pattern.read(text))
}

/// What has been read so far.
#[derive(Clone, Default)]
struct Fields {
    numbers: Vec<(char, i64)>,
    zone: Option<Zone>,
}

impl Pattern {
    pub(crate) fn for_writing(pattern: &str) -> Outcome<Self> {
        let (mut parts, mut chars, mut is_quoted) = (Vec::new(), pattern.chars().peekable(), false);
        while let Some(c) = chars.next() {
            match c {
                '\'' if chars.next_if_eq(&'\'').is_some() => parts.push(Part::Text(c)),
                '\'' => is_quoted = !is_quoted,
                _ if is_quoted => parts.push(Part::Text(c)),
                '[' => parts.push(Part::Open),
                ']' => parts.push(Part::Close),
                _ if c.is_ascii_alphabetic() || "{}#".contains(c) => {
                    let count = 1 + chars.peeking_take_while(|next| *next == c).count();
                    let most = match c {
                        'S' => 9,
                        'y' => 6,
                        'X' | 'x' | 'Z' => 5,
                        'M' | 'L' | 'E' | 'Q' | 'q' | 'G' => 4,
                        'O' if count != 2 && count != 3 => 4,
                        'D' | 'z' => 3,
                        'd' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' => 2,
                        'V' if count == 2 => 2,
                        'a' | 'F' => 1,
                        _ => 0,
                    };
                    if count > most {
                        fail!(
                            "`{}` in the pattern '{pattern}' is not supported",
                            c.to_string().repeat(count)
                        );
                    }
                    parts.push(Part::Field(if c == 'L' { 'M' } else { c }, count));
                }
                _ => parts.push(Part::Text(c)),
            }
        }
        if is_quoted {
            fail!("the pattern '{pattern}' has a quote that is not closed");
        }
        Ok(Self(parts))
    }

    pub(crate) fn for_reading(pattern: &str) -> Outcome<Self> {
        let parsed = Self::for_writing(pattern)?;
        match parsed.0.iter().find(|part| {
            matches!(part, Part::Field('E' | 'F' | 'G' | 'O' | 'Q' | 'q', _) | Part::Field('Z', 4))
        }) {
            Some(Part::Field(letter, _)) => {
                fail!("`{letter}` in the pattern '{pattern}' can be written but not read")
            }
            _ => Ok(parsed),
        }
    }

    pub(crate) fn has_any(&self, letters: &str) -> bool {
        self.0
            .iter()
            .any(|part| matches!(part, Part::Field(letter, _) if letters.contains(*letter)))
    }

    /// Appends an instant as it is in a zone.
    pub(crate) fn write(&self, utc: i64, zone: Zone, text: &mut String) {
        let ahead = zone.offset(utc).unwrap_or(0);
        let local = utc.saturating_add(ahead);
        let civil = Civil::of(local.div_euclid(DAY));
        for part in &self.0 {
            match *part {
                Part::Text(c) => text.push(c),
                Part::Field('z' | 'V', _) => text.push_str(&zone.to_string()),
                Part::Field(letter @ ('X' | 'x' | 'Z' | 'O'), count) => {
                    text.push_str(&offset_text(letter, count, ahead))
                }
                Part::Field(letter, count) => write_field(text, letter, count, local, civil),
                Part::Open | Part::Close => {}
            }
        }
    }

    /// The time on the wall, and the zone if the text names one.
    pub(crate) fn read(&self, text: &str) -> Option<(i64, Option<Zone>)> {
        let (mut text, mut fields) = (Cursor(text), Fields::default());
        read_parts(&self.0, &mut text, &mut fields).filter(|()| text.0.is_empty())?;
        Some((fields.resolve()?, fields.zone))
    }
}

fn offset_text(letter: char, count: usize, ahead: i64) -> String {
    let whole = format_offset(ahead);
    let (hours, to_minutes) = (&whole[..3], &whole[..6]);
    match (letter, count) {
        ('X', _) | ('Z', 5) if ahead == 0 => "Z".into(),
        ('O', _) | ('Z', 4) if ahead == 0 => "GMT".into(),
        ('O', 1) => {
            let hour = (ahead / HOUR).abs();
            format!("GMT{}{hour}{}", &whole[..1], if ahead % HOUR == 0 { "" } else { &whole[3..] })
        }
        ('O', _) | ('Z', 4) => format!("GMT{whole}"),
        (_, 5) => whole,
        ('X' | 'x', 4) => whole.replace(':', ""),
        ('X' | 'x', 3) => to_minutes.into(),
        ('X' | 'x', 1) if to_minutes.ends_with("00") => hours.into(),
        _ => to_minutes.replace(':', ""),
    }
}

fn write_field(text: &mut String, letter: char, count: usize, micros: i64, civil: Civil) {
    let (days, time) = (micros.div_euclid(DAY), micros.rem_euclid(DAY));
    let (hour, quarter) = (time / HOUR, (civil.month + 2) / 3);
    let name = |name: &'static str| if count == 4 { name } else { &name[..3] };
    let number = match (letter, count) {
        ('M', 3..) => return text.push_str(name(MONTHS[civil.month as usize - 1])),
        ('E', _) => return text.push_str(name(WEEKDAYS[calendar::weekday(days) as usize])),
        ('Q' | 'q', 4) => {
            return text.extend([["1st", "2nd", "3rd", "4th"][quarter as usize - 1], " quarter"]);
        }
        ('Q', 3) => return text.push_str(&format!("Q{quarter}")),
        ('q', 3) => return text.push_str(&quarter.to_string()),
        ('a', _) => return text.push_str(if hour < 12 { "AM" } else { "PM" }),
        ('S', _) => return text.push_str(&format!("{:06}000", time % SECOND)[..count]),
        ('G', 4) => {
            return text.push_str(if civil.year > 0 { "Anno Domini" } else { "Before Christ" });
        }
        ('G', _) => return text.push_str(if civil.year > 0 { "AD" } else { "BC" }),
        ('F', _) => (civil.day - 1) % 7 + 1,
        ('y', 2) => civil.year.abs() % 100,
        ('y', _) => civil.year,
        ('M', _) => civil.month,
        ('d', _) => civil.day,
        ('D', _) => calendar::day_of_year(days),
        ('H', _) => hour,
        ('k', _) => (hour + 23) % 24 + 1,
        ('K', _) => hour % 12,
        ('h', _) => (hour + 11) % 12 + 1,
        ('m', _) => time / MINUTE % 60,
        ('s', _) => time / SECOND % 60,
        _ => quarter,
    };
    // The usual fields, without the cost of `write!`.
    if matches!((count, number), (2, 0..100) | (4, 0..10_000)) {
        let digits = [number / 1000, number / 100 % 10, number / 10 % 10, number % 10];
        return text
            .extend(digits[4 - count..].iter().map(|digit| char::from(b'0' + *digit as u8)));
    }
    let is_long_year = letter == 'y' && count >= 4 && number >= 10_i64.pow(count as u32);
    let sign = if number < 0 {
        "-"
    } else if is_long_year {
        "+"
    } else {
        ""
    };
    let _ = write!(text, "{sign}{:0count$}", number.abs());
}

#[recursive::recursive]
fn read_parts(mut parts: &[Part], text: &mut Cursor, fields: &mut Fields) -> Option<()> {
    while let [part, rest @ ..] = parts {
        parts = rest;
        match *part {
            Part::Text(c) => eat_any_case(text, c.encode_utf8(&mut [0; 4])).then_some(())?,
            Part::Field('X' | 'x' | 'Z' | 'z' | 'V', _) => {
                fields.zone = Some(read_zone(text, *part)?)
            }
            Part::Field(letter, count) => {
                fields.numbers.push((letter, read_number(text, letter, count, rest)?))
            }
            Part::Close => {}
            Part::Open => {
                let mut depth = 1;
                let closes = |part: &Part| {
                    depth += i32::from(*part == Part::Open) - i32::from(*part == Part::Close);
                    depth == 0
                };
                let optional;
                (optional, parts) =
                    rest.split_at(rest.iter().position(closes).unwrap_or(rest.len()));
                let before = (text.0, fields.clone());
                if read_parts(optional, text, fields).is_none() {
                    (text.0, *fields) = before;
                }
            }
        }
    }
    Some(())
}

fn eat_any_case(text: &mut Cursor, expected: &str) -> bool {
    text.0
        .get(..expected.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(expected) && text.eat(start))
}

fn read_number(text: &mut Cursor, letter: char, count: usize, following: &[Part]) -> Option<i64> {
    // A field of any width leaves the digits that the fields right after it need.
    let width = |part: &Part| match part {
        Part::Field('d' | 'M' | 'H' | 'h' | 'K' | 'k' | 'm' | 's' | 'y', 2) => Some(2),
        Part::Field('D', 3) => Some(3),
        _ => None,
    };
    let reserved: usize = following.iter().map_while(width).sum();
    let free = |text: &Cursor| Cursor(text.0).digits(18).len().saturating_sub(reserved).max(count);
    match (letter, count) {
        ('a', _) => {
            (0..).zip(["AM", "PM"]).find(|(_, half)| eat_any_case(text, half)).map(|(half, _)| half)
        }
        ('M', 3) => (1..)
            .zip(MONTHS)
            .find(|(_, name)| eat_any_case(text, &name[..3]))
            .map(|(month, _)| month),
        ('M', 4) => {
            (1..).zip(MONTHS).find(|(_, name)| eat_any_case(text, name)).map(|(month, _)| month)
        }
        ('S', _) => Some(text.digits(count)).filter(|digits| !digits.is_empty()).map(fraction),
        ('y', 2) => Some(2000 + text.number(2, 2)?),
        ('y', 4..) if text.eat("+") => text.number(count + 1, free(text)),
        ('y', _) if text.eat("-") => text.number(count, free(text)).map(|year| -year),
        ('y', 1 | 3) | ('D', 2) | (_, 1) => text.number(count, free(text)),
        _ => text.number(count, count),
    }
}

fn read_zone(text: &mut Cursor, field: Part) -> Option<Zone> {
    let length = match field {
        Part::Field('X', _) | Part::Field('Z', 5) if eat_any_case(text, "Z") => {
            return Some(Zone::Fixed(0));
        }
        Part::Field('z' | 'V', _) => text
            .0
            .find(|c: char| !c.is_ascii_alphanumeric() && !"/_+-:".contains(c))
            .unwrap_or(text.0.len()),
        _ if !text.0.starts_with(['+', '-']) => return None,
        Part::Field('X' | 'x', 1) if Cursor(&text.0[1..]).digits(4).len() < 4 => 3,
        Part::Field('X' | 'x', 3) | Part::Field(_, 5) => 6,
        _ => 5,
    };
    let name = text.0.get(..length)?;
    text.eat(name);
    Zone::parse(name)
}

impl Fields {
    fn resolve(&self) -> Option<i64> {
        let get = |letter| {
            self.numbers.iter().find(|(candidate, _)| *candidate == letter).map(|(_, value)| *value)
        };
        let is_valid = |(letter, value): &(char, i64)| {
            let range = match letter {
                'H' => 0..=23,
                'k' => 1..=24,
                'K' => 0..=11,
                'h' => 1..=12,
                'm' | 's' => 0..=59,
                _ => i64::MIN..=i64::MAX,
            };
            range.contains(value) && get(*letter) == Some(*value)
        };
        self.numbers.iter().all(is_valid).then_some(())?;
        let year = get('y').unwrap_or(1970);
        let days = match get('D') {
            Some(day_of_year) => {
                let days = calendar::date(year, 1, 1)? + day_of_year - 1;
                let found = Civil::of(days);
                let agrees = |letter, part| get(letter).is_none_or(|given| given == part);
                (found.year == year && agrees('M', found.month) && agrees('d', found.day))
                    .then_some(days)?
            }
            None => calendar::date(year, get('M').unwrap_or(1), get('d').unwrap_or(1))?,
        };
        let in_half = get('K').or(get('h')).unwrap_or(0) % 12;
        let hour =
            get('H').or(get('k')).map_or(in_half + 12 * get('a').unwrap_or(0), |hour| hour % 24);
        let tells_hour =
            |(letter, period)| get(letter).is_none_or(|given| given % period == hour % period);
        let is_one_hour = [('k', 24), ('K', 12), ('h', 12)].into_iter().all(tells_hour);
        (is_one_hour && get('a').is_none_or(|half| half == hour / 12)).then_some(())?;
        let [minute, second, micros] = ['m', 's', 'S'].map(|letter| get(letter).unwrap_or(0));
        calendar::at(days, hour * HOUR + minute * MINUTE + second * SECOND + micros)
    }
}
