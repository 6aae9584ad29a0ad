//! The tables that Atoll keeps for itself, and that users may have to name.

use atoll_lake::{HIDDEN_FOLDER, Location};

/// The event log's name in SQL.
pub const EVENT_LOG: &str = "atoll.event_log";

/// A refresh does not wait for the log to reach the disk, and a power failure may cost its last
/// rows.
pub fn event_log_location(warehouse: &Location) -> Location {
    warehouse.join(HIDDEN_FOLDER).join("event_log").rebuildable()
}

/// The hidden table of a target of changes.
pub const EVENTS: &str = "events";
