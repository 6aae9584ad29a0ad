//! Progress for tables that are appended to, and cannot be recomputed: what was taken is committed
//! with its rows.
//!
//! It is the same record that a materialized view has, under another name in the log, with the
//! caller's state in it. What is large in that state lies in [parts](StatePart) beside the record,
//! which later records can name again.

use std::collections::BTreeMap;

use atoll_ir::Revision;
use atoll_lake::{Location, Retention, Snapshot, Transaction, Version};
use bytes::Bytes;
use chrono::Utc;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::state::progress::{
    self, COPY_APP_ID, FORMAT, FORMAT_WITH_PARTS, Pin, RELEASED, Record, STREAM_APP_ID,
};
use crate::upkeep::upkeep;
use crate::{Error, Kind, Result, Strategy, Upkeep};

/// Whose progress it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamCheckpoint {
    Stream,
    /// The files that `COPY INTO` has loaded into someone's own table.
    Copy,
}

/// Bytes that are written once, however many commits hold them.
#[derive(Clone, PartialEq)]
pub struct StatePart {
    /// None until it is stored.
    name: Option<String>,
    content: Bytes,
}

impl StatePart {
    pub fn new(content: Vec<u8>) -> Self {
        Self { name: None, content: content.into() }
    }

    pub fn content(&self) -> &[u8] {
        &self.content
    }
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
        Ok(self.read_with_parts(table).await?.map(|(state, _)| state))
    }

    pub async fn read_with_parts<T: DeserializeOwned + Default>(
        self,
        table: &Snapshot,
    ) -> Result<Option<(T, Vec<StatePart>)>> {
        if table.transaction(self.app_id()).is_none_or(|number| number == RELEASED) {
            return Ok(Some(Default::default()));
        }
        let stored = self.state(table).await?;
        Ok(stored.and_then(|(state, parts)| Some((serde_json::from_str(state.get()).ok()?, parts))))
    }

    pub(crate) async fn state(
        self,
        table: &Snapshot,
    ) -> Result<Option<(Box<RawValue>, Vec<StatePart>)>> {
        let record = match Record::named_by(table, self.app_id()).await? {
            Some(record) if record.describes(table).await? => record,
            _ => return Ok(None),
        };
        let folder = &progress::folder(table.location());
        let read = |name: String| async move {
            let content = folder.read(&name).await?;
            let whole = content.filter(|content| name.ends_with(&progress::part_ending(content)));
            Result::<_>::Ok(whole.map(|content| StatePart { name: Some(name), content }))
        };
        let parts = try_join_all(record.parts.into_iter().flatten().map(read)).await?;
        Ok(record.state.zip(parts.into_iter().collect()))
    }

    /// Commits rows together with the state, and the id and version of each table that was read.
    pub async fn commit(
        self,
        location: &Location,
        base: Option<&Snapshot>,
        transaction: Transaction,
        state: &(impl Serialize + Sync),
        sources: BTreeMap<String, (String, Version)>,
        strategy: Strategy,
    ) -> Result<Snapshot> {
        let state = (state, None);
        let table =
            self.commit_with_parts(location, base, transaction, state, sources, strategy).await?;
        self.keep_up(&table, Upkeep::InLine).await;
        Ok(table)
    }

    /// The parts are new, or were read with the state of `base`. With a list of them, even an empty
    /// one, the record has format 2, which a reader of format 1 refuses. [`Self::keep_up`] is to
    /// follow.
    pub async fn commit_with_parts(
        self,
        location: &Location,
        base: Option<&Snapshot>,
        mut transaction: Transaction,
        (state, parts): (&(impl Serialize + Sync), Option<Vec<StatePart>>),
        sources: BTreeMap<String, (String, Version)>,
        strategy: Strategy,
    ) -> Result<Snapshot> {
        let last = base.and_then(|table| table.transaction(self.app_id())).unwrap_or(0);
        let mut names = parts.as_ref().map(|_| Vec::new());
        for StatePart { name, content } in parts.into_iter().flatten() {
            names.get_or_insert_default().push(match name {
                Some(stored) => stored,
                None => {
                    let name = progress::part_name(last, &content);
                    let folder = progress::folder(location);
                    folder.clone().rebuildable().write(&name, content).await?;
                    transaction.sync_with(&folder.join(&name));
                    name
                }
            });
        }
        let pin = |(name, (id, version))| {
            (name, Pin { id, version, content: None, columns: BTreeMap::new() })
        };
        let state = serde_json::value::to_raw_value(state)
            .map_err(|error| Error::Internal(error.to_string()))?;
        let record = Record {
            format: if names.is_none() { FORMAT } else { FORMAT_WITH_PARTS },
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
            parts: names,
        };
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
        }
        Ok(table)
    }

    /// Writes a checkpoint of the log if one is due, and for a stream removes what has expired.
    pub async fn keep_up(self, table: &Snapshot, when: Upkeep) {
        let own = table.clone();
        let work = async move {
            match self {
                Self::Stream => Ok(own.checkpoint_and_vacuum(Retention::TableProperties).await?),
                Self::Copy => Ok(own.checkpoint().await?),
            }
        };
        when.tidy(table.location(), Box::pin(work)).await
    }
}
