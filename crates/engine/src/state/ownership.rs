//! Whose a folder is, and what kind of model its table holds. Atoll overwrites nothing that it did
//! not make.

use atoll_lake::{HIDDEN_FOLDER, Location, Salvage, Snapshot, TableHandle, Transaction};

use crate::state::progress::{FORMAT, RELEASED, Record, STREAM_APP_ID, VIEW_APP_ID};
use crate::{Error, Result};

/// The file under `_atoll/` that marks a folder as a model's, and holds the format version.
const MARK: &str = "format";

/// What a table that Atoll maintains is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    View,
    Streaming,
}

impl Kind {
    /// None for anyone else's table.
    pub fn of(table: &Snapshot) -> Option<Self> {
        let has_progress =
            |kind: &Self| table.transaction(kind.app_id()).is_some_and(|number| number != RELEASED);
        [Self::Streaming, Self::View].into_iter().find(has_progress)
    }

    /// Like [`Self::of`], for a table whose log may be damaged. The lost commits may have changed
    /// its kind, so then its latest progress record decides. None if there is no table, or no
    /// record is left.
    pub async fn of_salvage(salvage: &Salvage) -> Result<Option<Self>> {
        if salvage.damage.is_none() {
            return Ok(salvage.table.as_ref().and_then(Self::of));
        }
        let latest = if is_marked(salvage.location()).await? {
            Record::latest(salvage.location()).await?
        } else {
            None
        };
        Ok(latest.map(|record| if record.state.is_some() { Self::Streaming } else { Self::View }))
    }

    /// The name under which the log holds the number of its progress record.
    pub(crate) fn app_id(self) -> &'static str {
        match self {
            Self::View => VIEW_APP_ID,
            Self::Streaming => STREAM_APP_ID,
        }
    }

    /// Makes `base` a table of this kind alone, in the commit that replaces its rows.
    pub(crate) fn take_over(self, base: Option<&Snapshot>, transaction: &mut Transaction) {
        if let Some(former) = base.and_then(Self::of).filter(|former| *former != self) {
            transaction.set_transaction(former.app_id(), RELEASED);
        }
    }
}

/// What can be read of a model's table. Fails if its folder holds anything that is not Atoll's.
pub async fn salvage_own(table: &TableHandle) -> Result<Salvage> {
    let location = table.location();
    let mut salvage = table.salvage().await?;
    let is_ours = match &salvage.table {
        _ if salvage.damage.is_some() => is_marked(location).await?,
        Some(table) if Kind::of(table).is_some() => true,
        Some(table) if table.content_id().is_some() => false,
        // No table, or only the Iceberg metadata that was published for one whose log is lost.
        _ => {
            let children = location.children().await?;
            let is_marked = !children.is_empty() && is_marked(location).await?;
            let was_table = salvage.table.take().is_some();
            is_marked
                || (!was_table
                    && (children.is_empty() || children.iter().any(|name| name == HIDDEN_FOLDER)))
        }
    };
    if is_ours { Ok(salvage) } else { Err(Error::NotOurs(location.to_string())) }
}

/// Fails if a newer Atoll made the mark.
async fn is_marked(location: &Location) -> Result<bool> {
    let folder = location.join(HIDDEN_FOLDER);
    let Some(mark) = folder.read(MARK).await? else { return Ok(false) };
    match serde_json::from_slice(&mark) {
        Ok(found) if found > FORMAT => {
            Err(Error::NewerFormat { path: folder.join(MARK).to_string(), found, known: FORMAT })
        }
        _ => Ok(true),
    }
}

/// Marks a folder as Atoll's, in case the process dies between the first file and the first commit.
pub async fn mark_own(location: &Location) -> Result<()> {
    location.join(HIDDEN_FOLDER).create(MARK, FORMAT.to_string().into()).await?;
    Ok(())
}

/// Makes a materialized view's table a plain one, from this commit on.
pub fn release(transaction: &mut Transaction) {
    transaction.set_transaction(VIEW_APP_ID, RELEASED);
}

/// Removes the stages and records of a table that was released.
pub async fn remove_state(location: &Location) -> Result<()> {
    Ok(location.join(HIDDEN_FOLDER).remove_all().await?)
}

/// A place in a folder for a table that is not to be seen, or vacuumed.
pub fn hidden(location: &Location, name: &str) -> Location {
    location.join(HIDDEN_FOLDER).join(name)
}
