//! Taking a table back to an earlier version, together with what its streams had taken by then.
//!
//! A version is whole if its log can be replayed, all of its files can be read, and, in a streaming
//! table, so can the progress record that it names.

use std::collections::BTreeMap;

use atoll_lake::{Salvage, Snapshot, Transaction, Version};

use crate::state::progress::RELEASED;
use crate::upkeep::upkeep;
use crate::{Error, Kind, Result, StreamCheckpoint};

/// Takes the table back to `earlier` or, by default, to its last whole version, and returns that
/// version. Nothing is changed unless it is whole.
pub async fn restore(mut salvage: Salvage, earlier: Option<Snapshot>) -> Result<Snapshot> {
    let table = salvage.location().to_string();
    let Some(readable) = salvage.table.clone() else {
        let damage = salvage.damage.map_or("it has no log".into(), |damage| damage.to_string());
        return Err(Error::NoWholeVersion { table, damage });
    };
    let kind = Kind::of(&readable);
    let target = match earlier {
        Some(earlier) => match damage_of(&earlier, kind).await? {
            Some(damage) => {
                return Err(Error::NotWhole { table, version: earlier.version(), damage });
            }
            None => earlier,
        },
        None => last_whole(&readable, kind).await?,
    };

    salvage.mend().await?;
    let current = salvage.table.ok_or(Error::Raced)?;
    if target.version() != readable.version() {
        let mut transaction = Transaction::restore(&current, &target)?;
        // What was taken goes back with the rows, so that nothing is missed or taken twice.
        let ledger = if kind == Some(Kind::Streaming) {
            StreamCheckpoint::Stream
        } else {
            StreamCheckpoint::Copy
        };
        if current.transaction(ledger.app_id()).is_some() {
            transaction.set_transaction(
                ledger.app_id(),
                target.transaction(ledger.app_id()).unwrap_or(RELEASED),
            );
        }
        let parameters = BTreeMap::from([("version".into(), target.version().to_string())]);
        upkeep(transaction.commit("RESTORE", parameters).await?.checkpoint().await);
    }
    Ok(target)
}

async fn last_whole(latest: &Snapshot, kind: Option<Kind>) -> Result<Snapshot> {
    let Some(damage) = damage_of(latest, kind).await? else { return Ok(latest.clone()) };
    for version in (0..latest.version().0).rev() {
        let earlier = match latest.at(Version(version)).await {
            Err(atoll_lake::Error::HistoryUnavailable { .. }) => break,
            earlier => earlier?,
        };
        if damage_of(&earlier, kind).await?.is_none() {
            return Ok(earlier);
        }
    }
    Err(Error::NoWholeVersion { table: latest.location().to_string(), damage })
}

/// Why a table of this kind cannot go on from this version, if it cannot.
async fn damage_of(version: &Snapshot, kind: Option<Kind>) -> Result<Option<String>> {
    if kind == Some(Kind::Streaming)
        && (Kind::of(version) != kind || StreamCheckpoint::Stream.state(version).await?.is_none())
    {
        return Ok(Some("the record of what it had taken is lost".into()));
    }
    match version.check_files().await {
        Err(error) if error.damaged_file().is_some() => Ok(Some(error.to_string())),
        checked => Ok(checked.map(|()| None)?),
    }
}
