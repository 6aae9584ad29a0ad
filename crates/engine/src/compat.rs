//! Names that an earlier release exported, for programs that still use them.

use atoll_lake::{Location, Snapshot, TableHandle};

#[deprecated = "renamed to `ScanInput`"]
pub use crate::ScanInput as Supply;
#[deprecated = "renamed to `StreamCheckpoint`"]
pub use crate::StreamCheckpoint as Ledger;
use crate::{Result, Status, last_refresh, salvage_own};

#[deprecated = "use `last_refresh`"]
pub async fn status(location: &Location) -> Result<Option<Status>> {
    last_refresh(&TableHandle::at(location)).await
}

#[deprecated = "use `salvage_own`"]
pub async fn open_own(location: &Location) -> Result<Option<Snapshot>> {
    Ok(salvage_own(&TableHandle::at(location)).await?.undamaged()?)
}
