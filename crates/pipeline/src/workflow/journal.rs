//! What the last run got done, and how long each node took when it last succeeded.
//!
//! A run rewrites one record as it goes: each version is a new file under `_atoll/runs/`, and the
//! highest number counts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use atoll_lake::Location;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::failure::{Failure, Result};
use crate::{Problem, Project};

const FORMAT: u64 = 1;

/// After a write, the journal rests this many times as long as the write took, and so costs a small
/// share of any run.
const REST: u32 = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    format: u64,
    /// The run's `--select`.
    pub(super) select: Vec<String>,
    /// Names are in lower case.
    pub(super) succeeded: BTreeSet<String>,
    pub(super) seconds: BTreeMap<String, f64>,
}

pub(super) struct Journal {
    folder: Location,
}

impl Record {
    /// `None` if it is damaged, which costs no more than running nodes again.
    pub(crate) fn parse(content: &[u8]) -> Result<Option<Self>, Problem> {
        let Ok(value) = serde_json::from_slice::<serde_json::Value>(content) else {
            return Ok(None);
        };
        match value["format"].as_u64() {
            Some(found) if found > FORMAT => Err(Problem::new(format!(
                "the record of the last run has format version {found}, and this Atoll reads up to {FORMAT}"
            ))
            .with_help("upgrade Atoll")),
            _ => Ok(serde_json::from_value(value).ok()),
        }
    }

    pub(super) fn length(&self, name: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(*self.seconds.get(name)?).ok()
    }
}

impl Journal {
    pub(super) fn of(project: &Project) -> Self {
        Self { folder: atoll_engine::hidden(project.warehouse(), "runs") }
    }

    pub(super) async fn read(&self) -> Result<Option<Record>> {
        // Another run may replace the newest file between the listing and the reading.
        for _ in 0..crate::failure::ROUNDS {
            let Some(&newest) = self.numbers().await?.last() else { break };
            if let Some(content) = self.folder.read(&file_name(newest)).await? {
                return Ok(Record::parse(&content)?);
            }
        }
        Ok(None)
    }

    /// Stores the latest record whenever there is a new one, until their sender is dropped.
    pub(super) async fn keep(self, mut records: watch::Receiver<Record>) -> Result<()> {
        let mut ending = records.clone();
        while records.changed().await.is_ok() {
            let start = Instant::now();
            let record = records.borrow_and_update().clone();
            self.write(Record { format: FORMAT, ..record }).await?;
            let _ = tokio::time::timeout(start.elapsed() * REST, async {
                while ending.changed().await.is_ok() {}
            })
            .await;
        }
        Ok(())
    }

    async fn write(&self, record: Record) -> Result<()> {
        let content = serde_json::to_vec(&record).map_err(Failure::new)?;
        let earlier = self.numbers().await?;
        let mut number = earlier.last().map_or(0, |last| last + 1);
        while !self.folder.create(&file_name(number), content.clone().into()).await? {
            number += 1;
        }
        for number in earlier {
            self.folder.remove(&file_name(number)).await?;
        }
        Ok(())
    }

    async fn numbers(&self) -> Result<BTreeSet<u64>> {
        let names = self.folder.children().await?;
        let numbers = names
            .iter()
            .filter_map(|name| name.strip_suffix(".json")?.parse::<i64>().ok()?.try_into().ok());
        Ok(numbers.collect())
    }
}

fn file_name(number: u64) -> String {
    format!("{number:020}.json")
}
