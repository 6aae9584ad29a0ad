//! Runs a stage's plans on Spark. No row comes here: only footers, ranges of keys, and positions of
//! rows to delete.
//!
//! Spark is told which Parquet files to read, and writes Parquet files into a scratch folder. They
//! are then moved into the table by an ordinary transaction. So Spark reads no log and commits
//! nothing, and a job that fails, or outlives this process, can do no harm.
//!
//! | Module | Job |
//! |---|---|
//! | `plan`, `joins`, `ranges` | a plan over sources, as a plan over just the files that the change can reach |
//! | `read` | a list of files, with their deletes and partition values, as Spark relations |
//! | `statement` | a plan, as one job |
//! | `session` | the connection and its settings |
//! | `locate` | the positions of the rows that a change removes |
//! | `apply` | a stage's rows or its change, into a transaction |

mod apply;
mod joins;
mod locate;
mod plan;
mod ranges;
mod read;
mod session;
mod statement;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::datatypes::DataType;
use atoll_connect::Remote;
use atoll_exec::VersionSpan;
use atoll_ir::{Column, Moment, Node, Rel, Scan, Source, TableName, View};
use atoll_lake::{Files, Location, Metrics, Version};
use uuid::Uuid;

use self::session::Connection;
use crate::upkeep::upkeep;
use crate::{Error, Result};

/// A table with no more rows than this is read whole: that costs less than a job which narrows it
/// down.
const SMALL_TABLE_ROWS: u64 = 100_000;
const SMALL_TABLE_SETTING: &str = "atoll.smallTableRows";

/// A Spark Connect server to refresh on.
#[derive(Clone)]
pub struct Cluster {
    pub remote: Remote,
    /// Spark's settings for Atoll's sessions.
    pub settings: BTreeMap<String, String>,
}

/// One refresh of one model. It connects only once there is work.
pub(crate) struct Spark {
    connection: Connection,
    metrics: Arc<Metrics>,
    small_table_rows: u64,
    /// What the scans of a plan read, once it is planned.
    bound: HashMap<Source, Files>,
    /// A scan that has this column yields each row's position in it.
    position: Column,
    /// The rows that the delta plan has read of the table that it changes, with their positions.
    own_rows: Option<Rel>,
    /// The scans of changes that have been netted already.
    consolidated: HashMap<Rel, Rel>,
    /// The changes that were committed, for the stages above.
    applied: HashMap<VersionSpan, Applied>,
    /// The last of them, until it is committed.
    pending: Option<(Version, Applied)>,
    /// The folders that Spark has written to. The last is in use.
    scratch: Vec<Location>,
    jobs: usize,
}

/// A stage's change, as it was stored. The weight follows so many columns.
#[derive(Clone)]
struct Applied {
    files: Files,
    columns: usize,
}

impl Spark {
    pub(crate) fn new(cluster: &Cluster, metrics: Arc<Metrics>) -> Result<Self> {
        let mut cluster = cluster.clone();
        let rows =
            cluster.settings.remove(SMALL_TABLE_SETTING).map(|rows| rows.parse()).transpose();
        let rows = rows.map_err(|_| {
            Error::Definition(format!("`{SMALL_TABLE_SETTING}` must be a number of rows"))
        })?;
        Ok(Self {
            connection: Connection::new(cluster),
            metrics,
            small_table_rows: rows.unwrap_or(SMALL_TABLE_ROWS),
            bound: HashMap::new(),
            position: Column::new("position", DataType::Int64),
            own_rows: None,
            consolidated: HashMap::new(),
            applied: HashMap::new(),
            pending: None,
            scratch: Vec::new(),
            jobs: 0,
        })
    }

    /// Takes a scratch folder for the work that is to make `version` of a table.
    ///
    /// A folder for an earlier version is what a killed or beaten refresh left, since that version
    /// is taken.
    async fn start(&mut self, table: &Location, version: Version) -> Result<()> {
        let folder = crate::hidden(table, "scratch");
        for name in folder.children().await? {
            let meant = name.split_once('-').and_then(|(version, _)| version.parse().ok());
            if meant.is_some_and(|meant| Version(meant) < version)
                && !self.scratch.contains(&folder.join(&name))
            {
                upkeep(folder.join(&name).remove_all().await);
            }
        }
        self.scratch.push(folder.join(&format!("{version}-{}", Uuid::new_v4())));
        Ok(())
    }

    /// A place that does not exist yet.
    fn new_scratch(&mut self) -> Result<Location> {
        self.jobs += 1;
        let folder = self
            .scratch
            .last()
            .ok_or_else(|| Error::Internal("there is no scratch folder".into()))?;
        Ok(folder.join(&self.jobs.to_string()))
    }

    /// A scan of these files.
    fn scan(&mut self, files: Files, columns: Vec<(Column, String)>) -> Rel {
        if files.is_empty() {
            return Rel::empty(&columns.into_iter().map(|(column, _)| column).collect::<Vec<_>>());
        }
        let source = Source::Table(TableName::new([format!("files_{}", self.bound.len())]));
        self.bound.insert(source.clone(), files);
        Node::Scan(Scan { source, view: View::At(Moment::After), columns }).into()
    }

    /// The rows of all the files that a plan reads.
    fn rows_read(&self, planned: &Rel) -> u64 {
        planned.sources().iter().filter_map(|source| self.bound.get(source)).map(Files::rows).sum()
    }

    pub(crate) async fn finish(self) -> Result<()> {
        let removals = futures::future::try_join_all(self.scratch.iter().map(Location::remove_all));
        futures::join!(self.connection.close(), removals).1?;
        Ok(())
    }
}
