//! Progress for tables that are appended to, and cannot be recomputed: what was taken is committed with its rows.
//!
//! It is the same record that a materialized view has, under another name in the log, with the caller's state in it.

use std::collections::BTreeMap;

use atoll_lake::{Location, Retention, Snapshot, Transaction, Version};
use chrono::Utc;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::progress::{self, APP_ID, FORMAT, HIDDEN, Pin, Record};
use crate::refresh::upkeep;
use crate::{Error, Result, Strategy};

/// A `txn` cannot be removed from a log, so a table that is no longer maintained has this number, which no record has.
const RELEASED: i64 = 0;

/// Whose progress it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ledger {
    Stream,
    /// The files that `COPY INTO` has loaded into someone's own table.
    Copy,
}

/// What a table that Atoll maintains is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    View,
    Streaming,
}

impl Kind {
    /// None for anyone else's table.
    pub fn of(table: &Snapshot) -> Option<Self> {
        let streaming = table.transaction(Ledger::Stream.app_id()).map(|_| Self::Streaming);
        streaming.or(table.transaction(APP_ID).filter(|&number| number != RELEASED).map(|_| Self::View))
    }
}

/// The table in a model's folder, if there is one. Fails if the folder holds anything that is not Atoll's.
pub async fn open_own(location: &Location) -> Result<Option<Snapshot>> {
    let table = Snapshot::open(location).await?;
    let is_ours = match &table {
        Some(table) => Kind::of(table).is_some(),
        None => {
            let children = location.children().await?;
            children.is_empty() || children.iter().any(|name| name == HIDDEN)
        }
    };
    if is_ours { Ok(table) } else { Err(Error::NotOurs(location.to_string())) }
}

/// Marks a folder as Atoll's, in case the process dies between the first file and the first commit.
pub async fn mark_own(location: &Location) -> Result<()> {
    location.join(HIDDEN).create("format", FORMAT.to_string().into()).await?;
    Ok(())
}

/// Makes a materialized view's table a plain one, from this commit on.
pub fn release(transaction: &mut Transaction) {
    transaction.set_transaction(APP_ID, RELEASED);
}

/// Removes the stages and records of a table that was released.
pub async fn remove_state(location: &Location) -> Result<()> {
    Ok(location.join(HIDDEN).remove_all().await?)
}

/// A place in a folder for a table that is not to be seen, or vacuumed.
pub fn hidden(location: &Location, name: &str) -> Location {
    location.join(HIDDEN).join(name)
}

impl Ledger {
    pub(crate) fn app_id(self) -> &'static str {
        match self {
            Self::Stream => "atoll.stream",
            Self::Copy => "atoll.copy",
        }
    }

    /// The state that was last committed; the default if none ever was, and None if it is lost.
    pub async fn read<T: DeserializeOwned + Default>(self, table: &Snapshot) -> Result<Option<T>> {
        if table.transaction(self.app_id()).is_none() {
            return Ok(Some(T::default()));
        }
        let state = Record::named_by(table, self.app_id()).await?.and_then(|record| record.state);
        Ok(state.and_then(|state| serde_json::from_str(state.get()).ok()))
    }

    /// Commits rows together with the state, and the id and version of each table that was read.
    pub async fn commit(
        self,
        location: &Location,
        base: Option<&Snapshot>,
        mut transaction: Transaction,
        state: &(impl Serialize + Sync),
        sources: BTreeMap<String, (String, Version)>,
        strategy: Strategy,
    ) -> Result<Snapshot> {
        let pin = |(name, (id, version))| (name, Pin { id, version, columns: BTreeMap::new() });
        let state = serde_json::value::to_raw_value(state).map_err(|error| Error::Internal(error.to_string()))?;
        let record = Record {
            format: FORMAT,
            id: Uuid::new_v4(),
            version: transaction.version(),
            fingerprint: String::new(),
            refreshed_at: Utc::now(),
            clock: Utc::now(),
            strategy,
            tables: sources.into_iter().map(pin).collect(),
            stages: BTreeMap::new(),
            properties: BTreeMap::new(),
            experience: Default::default(),
            state: Some(state),
        };
        let last = base.and_then(|table| table.transaction(self.app_id())).unwrap_or(0);
        let number = record.claim(location, last).await?;
        transaction.set_transaction(self.app_id(), number);
        let operation = if self == Self::Stream { "STREAMING UPDATE" } else { "COPY INTO" };
        let mut table = transaction.commit(operation, BTreeMap::new()).await?;

        upkeep(progress::tidy(location, last, number).await);
        if self == Self::Stream {
            upkeep(table.compact().await.map(|compacted| table = compacted));
            upkeep(table.tidy(Retention::TableProperties).await);
        } else {
            upkeep(table.checkpoint().await);
        }
        Ok(table)
    }
}
