//! The source versions of a run.
//!
//! A job may write any table, so a model must see its sources as they were after the jobs above it
//! ended. Within that bound it takes the version that the run saw first, and so models that wait
//! for the same jobs read the same versions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use atoll_ir::TableName;
use futures::future::join_all;

use crate::Project;
use crate::tables::{Table, Tables};

/// The versions of a table, each with a time before it was opened.
type Seen = tokio::sync::Mutex<Vec<(Instant, Table)>>;

#[derive(Default)]
pub(super) struct Pins(Mutex<HashMap<TableName, Arc<Seen>>>);

impl Pins {
    /// Leaves out a table that cannot be opened, for the refresh to report.
    pub(super) async fn since(
        &self,
        since: Instant,
        project: &Project,
        sources: &[String],
    ) -> Vec<Table> {
        let pin = async |name: TableName| {
            let seen = self
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(name.clone())
                .or_default()
                .clone();
            let mut seen = seen.lock().await;
            if seen.last().is_none_or(|(opened, _)| *opened < since) {
                let opened = Instant::now();
                let tables = Tables::open_now(project, vec![name.clone()]).await;
                seen.push((opened, tables.get(&name)?.clone().ok()?));
            }
            seen.iter().find(|(opened, _)| *opened >= since).map(|(_, table)| table.clone())
        };
        let pinning: Vec<_> = sources.iter().map(|source| pin(TableName::dotted(source))).collect();
        join_all(pinning).await.into_iter().flatten().collect()
    }
}
