//! What a model's progress record tells its users.

use std::collections::BTreeMap;

use atoll_ir::Revision;
use atoll_lake::{ContentId, TableHandle, Version};
use chrono::{DateTime, Utc};

use crate::state::progress::Record;
use crate::{Kind, Result, Strategy};

/// A model's last refresh.
#[derive(Clone, Debug)]
pub struct Status {
    pub version: Version,
    pub refreshed_at: DateTime<Utc>,
    pub strategy: Strategy,
    /// The id and version of each table that it read, by name in lower case.
    pub sources: BTreeMap<String, (String, Version)>,
    /// What those versions held, where that is known.
    pub contents: BTreeMap<String, ContentId>,
    /// The last correction that the refresh had.
    pub revision: Revision,
}

/// None if the model's table was never built, or its record is lost.
pub async fn last_refresh(table: &TableHandle) -> Result<Option<Status>> {
    let Some(table) = table.open().await? else { return Ok(None) };
    let app_id = Kind::of(&table).unwrap_or(Kind::View).app_id();
    Ok(Record::named_by(&table, app_id).await?.map(|record| Status {
        version: table.version(),
        refreshed_at: record.refreshed_at,
        strategy: record.strategy,
        revision: Revision(record.revision),
        contents: record
            .tables
            .iter()
            .filter_map(|(name, pin)| Some((name.clone(), pin.content?)))
            .collect(),
        sources: record
            .tables
            .into_iter()
            .map(|(name, pin)| (name, (pin.id, pin.version)))
            .collect(),
    }))
}
