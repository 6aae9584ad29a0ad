//! The proleptic Gregorian calendar over the whole range of DATE, which is wider than chrono's.
//! A date is days since 1970, and a timestamp or a length of time is microseconds.

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The calendar repeats every 400 years. Counting years from March puts the leap day last.
const DAYS_IN_CYCLE: i64 = 146_097;
const MARCH_OF_YEAR_ZERO: i64 = -719_468;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    #[inline]
    pub fn of(days: i64) -> Self {
        let days = days - MARCH_OF_YEAR_ZERO;
        let in_cycle = days.rem_euclid(DAYS_IN_CYCLE) as u32;
        let year = (in_cycle - in_cycle / 1460 + in_cycle / 36_524 - in_cycle / 146_096) / 365;
        let in_year = in_cycle - (365 * year + year / 4 - year / 100);
        let month = (5 * in_year + 2) / 153;
        Self {
            year: days.div_euclid(DAYS_IN_CYCLE) * 400 + i64::from(year) + i64::from(month >= 10),
            month: i64::from((month + 2) % 12 + 1),
            day: i64::from(in_year - (153 * month + 2) / 5 + 1),
        }
    }

    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let in_cycle = year.rem_euclid(400);
        let in_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        let cycles = year.div_euclid(400) * DAYS_IN_CYCLE;
        MARCH_OF_YEAR_ZERO + cycles + 365 * in_cycle + in_cycle / 4 - in_cycle / 100 + in_year
    }

    pub fn days_in_month(self) -> i64 {
        match self.month {
            2 => {
                28 + i64::from(self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0))
            }
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    /// Months since the year 0.
    pub fn months(self) -> i64 {
        self.year * 12 + self.month - 1
    }
}

/// The date, if there is such a day and DATE can hold it.
pub fn date(year: i64, month: i64, day: i64) -> Option<i64> {
    let civil = Civil { year, month, day };
    let exists = year.abs() < 10_000_000
        && (1..=12).contains(&month)
        && (1..=civil.days_in_month()).contains(&day);
    exists.then(|| civil.days()).filter(|days| i32::try_from(*days).is_ok())
}

/// The timestamp that lies `time` after the start of a date.
pub fn at(days: i64, time: i64) -> Option<i64> {
    i64::try_from(i128::from(days) * i128::from(DAY) + i128::from(time)).ok()
}

/// The same day of a later month, or that month's last.
pub fn add_months(days: i64, months: i64) -> Option<i64> {
    let start = Civil::of(days);
    let months = start.months().checked_add(months)?;
    let end = Civil { year: months.div_euclid(12), month: months.rem_euclid(12) + 1, day: 1 };
    date(end.year, end.month, start.day.min(end.days_in_month()))
}

pub fn add_months_to_timestamp(micros: i64, months: i64) -> Option<i64> {
    at(add_months(micros.div_euclid(DAY), months)?, micros.rem_euclid(DAY))
}

/// Monday is 0.
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// The first of January is 1.
pub fn day_of_year(days: i64) -> i64 {
    days - Civil { month: 1, day: 1, ..Civil::of(days) }.days() + 1
}

/// The ISO year and week, which are those of the week's Thursday.
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - weekday(days) + 3;
    (Civil::of(thursday).year, (day_of_year(thursday) + 6) / 7)
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    #[test]
    fn agrees_with_chrono() {
        for days in (-1_000_000..3_000_000).step_by(97).chain(10_950..11_400) {
            let expected = NaiveDate::from_epoch_days(days).unwrap();
            let (days, week) = (i64::from(days), expected.iso_week());
            let civil = Civil {
                year: expected.year().into(),
                month: expected.month().into(),
                day: expected.day().into(),
            };
            assert_eq!((Civil::of(days), civil.days()), (civil, days));
            assert_eq!(iso_week(days), (week.year().into(), week.week().into()));
        }
    }
}
