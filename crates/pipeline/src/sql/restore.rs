//! `RESTORE`. It is the one statement that may change a model's table, since that may be the only
//! way to save its rows.

use arrow::array::RecordBatch;
use atoll_engine::{Kind, hidden};
use atoll_ir::{SqlError, TableName};
use atoll_lake::{Location, TableHandle};
use atoll_project::{EVENT_LOG, EVENTS, Warehouse, event_log_location};
use atoll_statements::{Past, Target};
use serde_json::json;

use super::Execution;
use crate::failure::{Failure, Result};
use crate::load::travel;
use crate::tables::Tables;
use crate::{events, records};

impl Execution<'_> {
    pub(super) async fn restore(&self, target: &Target, to: Option<&Past>) -> Result<RecordBatch> {
        let location = self.restorable(target).await?;
        // The rows of a target of changes are computed from its events, so those are what is
        // restored.
        let events = TableHandle::at(&hidden(&location, EVENTS)).salvage().await?;
        let has_events = events.table.is_some() || events.damage.is_some();
        let salvage =
            if has_events { events } else { TableHandle::at(&location).salvage().await? };
        if salvage.table.is_none() && salvage.damage.is_none() {
            return Err(self.missing(target).await);
        }
        let kind = Kind::of_salvage(&salvage).await?;

        let earlier = match (to, &salvage.table) {
            (Some(_), _) if has_events || kind == Some(Kind::View) => {
                let help =
                    "restore the tables that it reads; without a version, RESTORE repairs this one";
                return Err(self.refuse(target, "computed from other tables", help));
            }
            (Some(at), Some(latest)) => Some(
                travel(latest, at, self.runner, &Tables::open_now(self.project, Vec::new()).await)
                    .await?,
            ),
            _ => None,
        };
        let restored = if earlier.is_none() && target.name == TableName::dotted(EVENT_LOG) {
            events::restore(salvage).await?
        } else {
            atoll_engine::restore(salvage, earlier)
                .await
                .map_err(|error| self.with_last_resort(&target.name, error))?
        };
        let files = restored.files();
        let row = json!({
            "restored_version": restored.version(),
            "num_rows": files.rows(),
            "num_files": files.len(),
            "size_in_bytes": files.bytes(),
        });
        records::batch(
            "restored_version BIGINT, num_rows BIGINT, num_files BIGINT, size_in_bytes BIGINT",
            &[row],
        )
    }

    async fn restorable(&self, target: &Target) -> Result<Location> {
        if target.name == TableName::dotted(EVENT_LOG) {
            return Ok(event_log_location(self.project.warehouse()));
        }
        if self.project.definitions().get(&target.name).is_some_and(|model| !model.is_view()) {
            return Warehouse::of(self.project)
                .home(&target.name)
                .await
                .map_err(|error| self.problem(target, error));
        }
        let place = self.open_place(target).await?;
        if place.view().is_some() {
            return Err(self.problem(
                target,
                SqlError::new(format!("`{}` is a view, not a table", target.name)),
            ));
        }
        Ok(place.location(self.project)?)
    }

    fn with_last_resort(&self, name: &TableName, error: atoll_engine::Error) -> Failure {
        if !matches!(error, atoll_engine::Error::NoWholeVersion { .. }) {
            return error.into();
        }
        let way = match self.project.definitions().get(name) {
            Some(_) => format!("`atoll refresh --select {name} --full-refresh`"),
            None => format!("`DROP TABLE {name}`"),
        };
        Failure::from(error)
            .with_help(format!("put the file back from a backup; or {way} gives up its rows"))
    }
}
