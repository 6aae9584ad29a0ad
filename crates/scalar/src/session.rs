//! The settings on which the meaning of SQL text depends.

use atoll_types::datetime::Zone;

use crate::{Dialect, Result, SqlError};

/// What the binder needs to know beside the text and the tables.
///
/// Whatever a user can set that changes what a query means belongs here, so that it reaches every
/// expression by one route.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Session {
    pub dialect: Dialect,
    /// In which a TIMESTAMP has its date and its time of day.
    pub time_zone: Zone,
}

impl Session {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, time_zone: Zone::UTC }
    }

    pub fn in_zone(&self, time_zone: Zone) -> Self {
        Self { time_zone, ..self.clone() }
    }

    /// The same settings, for text that was written in another dialect, as a view may be.
    pub fn in_dialect(&self, dialect: Dialect) -> Self {
        let mut session = self.clone();
        session.dialect = dialect;
        session
    }
}

/// The zone that a user has named for a session.
pub fn time_zone_named(name: &str) -> Result<Zone> {
    let is_in_minutes =
        |zone: &Zone| !matches!(zone, Zone::Fixed(ahead) if ahead % 60_000_000 != 0);
    Zone::parse(name).filter(is_in_minutes).ok_or_else(|| {
        SqlError::new(format!("'{name}' is not a time zone"))
            .with_help("name a region such as 'Europe/Paris', or an offset such as '+01:00'")
    })
}
