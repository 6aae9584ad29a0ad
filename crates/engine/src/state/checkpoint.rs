//! Progress for tables that are appended to, and cannot be recomputed: what was taken is committed
//! with its rows.
//!
//! It is the same record that a materialized view has, under another name in the log, with the
//! caller's state in it.

use std::collections::BTreeMap;

use atoll_ir::Revision;
use atoll_lake::{Location, Retention, Snapshot, Transaction, Version};
use chrono::Utc;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::state::progress::{self, COPY_APP_ID, FORMAT, Pin, RELEASED, Record, STREAM_APP_ID};
use crate::upkeep::upkeep;
use crate::{Error, Kind, Result, Strategy};

/// Whose progress it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamCheckpoint {
    Stream,
    /// The files that `COPY INTO` has loaded into someone's own table.
    Copy,
}

impl StreamCheckpoint {
    pub(crate) fn app_id(self) -> &'static str {
        match self {
            Self::Stream => STREAM_APP_ID,
            Self::Copy => COPY_APP_ID,
        }
    }

    /// The state that was last committed; the default if none ever was, and None if it is lost.
    pub async fn read<T: DeserializeOwned + Default>(self, table: &Snapshot) -> Result<Option<T>> {
        if table.transaction(self.app_id()).is_none_or(|number| number == RELEASED) {
            return Ok(Some(T::default()));
        }
        Ok(self.state(table).await?.and_then(|state| serde_json::from_str(state.get()).ok()))
    }

    pub(crate) async fn state(self, table: &Snapshot) -> Result<Option<Box<RawValue>>> {
        match Record::named_by(table, self.app_id()).await? {
            Some(record) if record.describes(table).await? => Ok(record.state),
            _ => Ok(None),
        }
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
        let pin = |(name, (id, version))| {
            (name, Pin { id, version, content: None, columns: BTreeMap::new() })
        };
        let state = serde_json::value::to_raw_value(state)
            .map_err(|error| Error::Internal(error.to_string()))?;
        let record = Record {
            format: FORMAT,
            id: Uuid::new_v4(),
            version: transaction.version(),
            content: Some(transaction.content_id()),
            fingerprint: String::new(),
            rewrites: Default::default(),
            revision: Revision::LATEST.0,
            refreshed_at: Utc::now(),
            clock: Utc::now(),
            strategy,
            tables: sources.into_iter().map(pin).collect(),
            stages: BTreeMap::new(),
            properties: BTreeMap::new(),
            calibration: Default::default(),
            profile: None,
            state: Some(state),
        };
        let last = base.and_then(|table| table.transaction(self.app_id())).unwrap_or(0);
        let number = record.claim(location, last, &mut transaction).await?;
        transaction.set_transaction(self.app_id(), number);
        if self == Self::Stream {
            Kind::Streaming.take_over(base, &mut transaction);
        }
        let operation = if self == Self::Stream { "STREAMING UPDATE" } else { "COPY INTO" };
        let mut table = transaction.commit(operation, BTreeMap::new()).await?;

        upkeep(progress::prune_records(location, last, number).await);
        if self == Self::Stream {
            upkeep(table.compact().await.map(|compacted| table = compacted));
            upkeep(table.checkpoint_and_vacuum(Retention::TableProperties).await);
        } else {
            upkeep(table.checkpoint().await);
        }
        Ok(table)
    }
}
