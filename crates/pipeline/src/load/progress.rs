//! What the flows of a table have taken. It is committed together with their rows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow::datatypes::{Field, FieldRef, Fields};
use atoll_engine::{StatePart, StreamCheckpoint};
use atoll_ingest::{File, Landing, Survey};
use atoll_ir::{Dialect, SqlError};
use atoll_lake::{ContentId, Snapshot, Version};
use atoll_statements::same_name;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Start;
use super::file_lists::{FileLists, Stamps};
use crate::failure::{Failure, Remedy};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// By name in lower case. A flow that is removed stays, so that it repeats nothing if it comes
    /// back.
    pub(super) flows: BTreeMap<String, Taken>,
    /// The table properties that the model declared.
    pub(super) properties: BTreeMap<String, String>,
    /// The next number of each identity column, by its name in lower case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) identities: BTreeMap<String, i64>,
    /// Those that the files were read from.
    #[serde(skip)]
    pub(super) lists: FileLists,
}

impl PartialEq for Progress {
    fn eq(&self, other: &Self) -> bool {
        (&self.flows, &self.properties) == (&other.flows, &other.properties)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Taken {
    /// The id and version of each table that is streamed, by name in lower case.
    pub(super) tables: BTreeMap<String, (String, Version)>,
    /// What each of those versions held, by which a forked history is seen.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) contents: BTreeMap<String, ContentId>,
    /// In the record, only those that no list has.
    pub(super) files: Stamps,
    /// The columns that have been inferred for each path, as SQL.
    columns: BTreeMap<String, String>,
    /// For a mirror: what its files have shown of their columns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) survey: Option<Survey>,
    /// For a mirror whose rows say where their files are: where the project was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) root: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) snapshot: Option<AppliedSnapshot>,
    /// None until it has streamed from Kafka.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) kafka: Option<atoll_kafka::Positions>,
}

/// The last snapshot that a flow took.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct AppliedSnapshot {
    /// The name and type of its version, as SQL.
    pub(super) column: String,
    pub(super) version: serde_json::Value,
    /// For one without a version of its own: a digest of its plan and its files.
    pub(super) inputs: Option<u64>,
    /// Whether a flow with `ONCE` has ended.
    pub(super) is_last: bool,
}

pub(super) fn column_sql(field: &Field) -> String {
    let data_type = atoll_scalar::type_name(field.data_type(), Dialect::Spark);
    format!("`{}` {data_type}", field.name().replace('`', "``"))
}

pub(super) fn stamp(file: &File) -> (u64, i64) {
    (file.size, file.modified.timestamp_millis())
}

impl Progress {
    /// What a load goes on from. Damage is reported now, since a RESTORE would also undo all that
    /// is added after it.
    pub(super) async fn of(
        table: &Snapshot,
        checkpoint: StreamCheckpoint,
        start: Start,
    ) -> Result<Self, Failure> {
        const LOST: &str = "the record of what this table has taken is lost, so going on could repeat or miss rows";
        let stored = checkpoint.read_with_parts(table).await?;
        match (stored.and_then(Self::from_stored), start, checkpoint) {
            (_, Start::Over, _) | (None, Start::Retake, _) => Ok(Self::default()),
            (Some(progress), _, StreamCheckpoint::Copy) => Ok(progress),
            (Some(progress), _, StreamCheckpoint::Stream) => Ok(table.check_file_sizes().map(|()| progress)?),
            (None, _, StreamCheckpoint::Copy) => Err(Failure::new(LOST).with_help(
                "put its _atoll folder back, or load every file again with COPY_OPTIONS ('force' = 'true')",
            )),
            (None, _, StreamCheckpoint::Stream) => {
                let records = atoll_engine::hidden(table.location(), "progress");
                Err(Failure { remedy: Some(Remedy::Repairing(records.to_string())), ..Failure::new(LOST) })
            }
        }
    }

    fn from_stored((mut progress, parts): (Self, Vec<StatePart>)) -> Option<Self> {
        progress.lists = FileLists::parse(parts)?;
        for (flow, taken) in &mut progress.flows {
            taken.files = progress.lists.with(flow, std::mem::take(&mut taken.files));
        }
        Some(progress)
    }

    /// What the record is to hold, and the parts beside it. Without lists or positions in Kafka,
    /// it keeps to the format that has no parts.
    pub(super) fn into_stored(mut self) -> Result<(Self, Option<Vec<StatePart>>), Failure> {
        let flows = self.flows.iter_mut();
        let all = flows.map(|(flow, taken)| (flow.clone(), std::mem::take(&mut taken.files)));
        let (mut unlisted, parts) = self.lists.store(all.collect()).map_err(Failure::new)?;
        for (flow, taken) in &mut self.flows {
            taken.files = unlisted.remove(flow).unwrap_or_default();
        }
        let has_positions = self.flows.values().any(|taken| taken.kafka.is_some());
        Ok((self, Some(parts).filter(|parts| has_positions || !parts.is_empty())))
    }

    /// For each streamed table, the version that the slowest of these flows has reached.
    pub(super) fn sources<'a>(
        &self,
        flows: impl Iterator<Item = &'a str>,
    ) -> BTreeMap<String, (String, Version)> {
        let all =
            flows.filter_map(|name| self.flows.get(name)).flat_map(|taken| taken.tables.clone());
        all.sorted_by_key(|(_, (_, version))| std::cmp::Reverse(*version)).collect()
    }
}

impl Taken {
    pub(super) fn columns(&self, path: &str) -> Result<Option<Fields>, SqlError> {
        self.columns.get(path).map(|sql| atoll_statements::columns(sql, Dialect::Spark)).transpose()
    }

    /// Whether any row has been taken from the path.
    pub(super) fn is_settled(&self, path: &str) -> bool {
        self.columns.contains_key(path)
    }

    /// Lets the paths that are new to the flow go on from those that they replace, which are then
    /// forgotten.
    pub(super) fn follow_edits(&mut self, landings: &[Landing]) -> Result<(), Failure> {
        let is_read = |path: &String| landings.iter().any(|landing| landing.path == *path);
        let unread = self.columns.keys().filter(|path| !is_read(path)).cloned().collect_vec();
        let mut replaced = Vec::new();
        for landing in landings {
            if !self.is_settled(&landing.path) {
                replaced.extend(self.carry_over(landing, &unread)?);
            }
        }
        self.columns.retain(|path, _| !replaced.contains(&path));
        Ok(())
    }

    /// Finds which of some former paths gave files that a new one names too. It gets their columns,
    /// and those files stay taken, however it spells them.
    fn carry_over<'p>(
        &mut self,
        landing: &Landing,
        unread: &'p [String],
    ) -> Result<Vec<&'p String>, Failure> {
        let reach = landing.reach(&landing.path)?;
        let (mut replaced, mut columns) = (Vec::new(), Vec::<FieldRef>::new());
        for former in unread {
            let former_reach = landing.reach(former)?;
            let prefix = former_reach.prefix();
            let files = self
                .files
                .range(prefix.to_owned()..)
                .take_while(|(path, _)| path.starts_with(prefix));
            let shared = files
                .filter_map(|(path, &stamp)| Some((reach.respell(path, &former_reach)?, stamp)))
                .collect_vec();
            if shared.is_empty() {
                continue;
            }
            self.files.extend(shared);
            for column in self.columns(former)?.iter().flatten() {
                if !columns.iter().any(|known| same_name(known.name(), column.name())) {
                    columns.push(column.clone());
                }
            }
            replaced.push(former);
        }
        if !columns.is_empty() {
            self.settle(&landing.path, &columns.into());
        }
        Ok(replaced)
    }

    pub(super) fn settle(&mut self, path: &str, columns: &Fields) {
        self.columns.insert(path.into(), columns.iter().map(|field| column_sql(field)).join(", "));
    }
}
