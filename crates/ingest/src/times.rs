//! How the dates and times of a file are written: in ISO 8601, or in a pattern that the user gives.

use std::sync::Arc;

use atoll_types::calendar::DAY;
use atoll_types::datetime::Zone;

use crate::parse;

/// Reads text as a time on the wall, in microseconds since 1970, and the zone if it names one.
type TimeReader = Arc<dyn Fn(&str) -> Option<(i64, Option<Zone>)> + Send + Sync>;

/// Text that does not fit a pattern is not read as ISO 8601 either, since `yyyy-dd-MM` looks like it.
#[derive(Clone, Default)]
pub struct Times {
    pub dates: Option<TimeReader>,
    pub timestamps: Option<TimeReader>,
}

impl Times {
    /// As days since 1970.
    pub(crate) fn date(&self, text: &str) -> Option<i32> {
        match &self.dates {
            Some(read) => read(text)?.0.div_euclid(DAY).try_into().ok(),
            None => parse::date(text),
        }
    }

    /// As microseconds since 1970. Text that names no zone is in this one. A date is its midnight.
    pub(crate) fn timestamp(&self, text: &str, zone: Zone) -> Option<i64> {
        let read = match &self.timestamps {
            Some(read) => read(text).and_then(|(wall, own)| own.unwrap_or(zone).to_utc(wall)),
            None if self.dates.is_some() && parse::date(text).is_some() => None,
            None if zone == Zone::UTC => parse::timestamp(text),
            None => parse::timestamp_in(zone, text),
        };
        read.or_else(|| zone.to_utc(i64::from(self.date(text)?).checked_mul(DAY)?))
    }
}

impl std::fmt::Debug for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Times").finish_non_exhaustive()
    }
}
