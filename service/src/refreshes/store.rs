//! Refreshes as the warehouse holds them, a file each, for the service's next start.
//!
//! A warehouse that cannot be read or written stops nothing: the log says so, and the refreshes are
//! then known only until the process ends.

use std::io;

use atoll_lake::Location;
use atoll_pipeline::Project;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Refresh, Tracked};

const FORMAT: u64 = 1;
const READ_AT_ONCE: usize = 32;

#[derive(Serialize, Deserialize)]
struct Record {
    format: u64,
    key: Option<String>,
    resumed: bool,
    refresh: Refresh,
}

pub(super) struct Store(Option<Location>);

fn file_name(id: &str) -> String {
    format!("{id}.json")
}

impl Store {
    pub(super) fn of(project: Option<&Project>) -> Self {
        Self(project.map(|project| atoll_engine::hidden(project.warehouse(), "refreshes")))
    }

    /// The oldest first. A damaged file is passed over, and one of a newer format is refused.
    pub(super) async fn load(&self) -> io::Result<Vec<Tracked>> {
        let Some(folder) = &self.0 else { return Ok(Vec::new()) };
        let contents = async {
            let read = |name: String| async move { folder.read(&name).await };
            let all = stream::iter(folder.children().await?).map(read).buffered(READ_AT_ONCE);
            all.try_collect::<Vec<_>>().await
        };
        let contents = contents.await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the earlier refreshes cannot be read");
            Vec::new()
        });
        let mut all = Vec::new();
        for content in contents.into_iter().flatten() {
            let value: Value = serde_json::from_slice(&content).unwrap_or_default();
            if let Some(found) = value["format"].as_u64().filter(|found| *found > FORMAT) {
                return Err(io::Error::other(format!(
                    "{folder} has format version {found}, and this Atoll reads up to {FORMAT}; upgrade Atoll"
                )));
            }
            all.extend(serde_json::from_value::<Record>(value).ok());
        }
        all.sort_by_key(|record| record.refresh.created_at);
        Ok(all
            .into_iter()
            .map(|record| Tracked::new(record.key, record.resumed, record.refresh))
            .collect())
    }

    pub(super) async fn save(&self, tracked: &Tracked, refresh: Refresh) {
        let Some(folder) = &self.0 else { return };
        let (name, key) = (file_name(&refresh.id), tracked.key.clone());
        let record = Record { format: FORMAT, key, resumed: tracked.is_resumed, refresh };
        if let Err(error) = folder.write(&name, serde_json::json!(record).to_string().into()).await
        {
            tracing::warn!(%error, "a refresh will not be known after a restart");
        }
    }

    pub(super) async fn remove(&self, id: &str) {
        let Some(folder) = &self.0 else { return };
        if let Err(error) = folder.remove(&file_name(id)).await {
            tracing::warn!(%error, "an old refresh was not removed");
        }
    }
}
