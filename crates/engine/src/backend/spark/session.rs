//! Atoll's session on Spark, whose settings do not depend on how the server was set up.

use atoll_connect::Session;
use atoll_types::UTC;
use itertools::Itertools;

use super::Cluster;
use crate::Result;

/// What a query's meaning and a file's content depend on. The project cannot change these.
const REQUIRED: [(&str, &str); 24] = [
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.ansi.doubleQuotedIdentifiers", "false"),
    ("spark.sql.ansi.enforceReservedKeywords", "false"),
    ("spark.sql.session.timeZone", UTC),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
    ("spark.sql.caseSensitive", "false"),
    ("spark.sql.variable.substitute", "false"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.legacy.timeParserPolicy", "CORRECTED"),
    ("spark.sql.mapKeyDedupPolicy", "EXCEPTION"),
    ("spark.sql.decimalOperations.allowPrecisionLoss", "true"),
    ("spark.sql.crossJoin.enabled", "true"),
    ("spark.sql.cteRecursionLevelLimit", "10000"),
    ("spark.sql.cteRecursionRowLimit", "-1"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.parquet.fieldId.read.enabled", "false"),
    ("spark.sql.parquet.int96TimestampConversion", "false"),
    ("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED"),
    ("spark.sql.parquet.int96RebaseModeInRead", "CORRECTED"),
    ("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED"),
    ("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS"),
    ("spark.sql.parquet.writeLegacyFormat", "false"),
    ("spark.sql.sources.partitionOverwriteMode", "STATIC"),
];

/// What is set for a small job, and is otherwise left as the server has it.
const TUNED: [&str; 3] =
    ["spark.sql.shuffle.partitions", "spark.sql.adaptive.enabled", "spark.sql.codegen.wholeStage"];

/// Up to this many tasks, starting 200 and merging them again costs more than the work.
const FEW_TASKS: u16 = 16;

pub(super) struct Connection {
    cluster: Cluster,
    /// With the server's own values for [`TUNED`].
    open: Option<(Session, Vec<(String, String)>)>,
    tuning: Vec<(String, String)>,
}

impl Connection {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self { cluster, open: None, tuning: Vec::new() }
    }

    /// The session, set up for a job of so many tasks, or else for one of any size.
    pub(super) async fn session(&mut self, tasks: Option<u16>) -> Result<&Session> {
        let (session, usual) = match &mut self.open {
            Some(open) => open,
            closed => {
                let mut session = Session::open(&self.cluster.remote).await?;
                let required = REQUIRED.map(|(name, value)| (name.into(), value.into()));
                session.set(self.cluster.settings.clone().into_iter().chain(required)).await?;
                self.tuning = session.get(TUNED.map(Into::into).into()).await?;
                closed.insert((session, self.tuning.clone()))
            }
        };
        let tuning = match tasks.filter(|tasks| *tasks <= FEW_TASKS) {
            None => usual.clone(),
            Some(tasks) => {
                let values = [tasks.to_string(), false.to_string(), (tasks > 1).to_string()];
                let pairs = TUNED.into_iter().map(String::from).zip(values);
                pairs.filter(|(name, _)| !self.cluster.settings.contains_key(name)).collect_vec()
            }
        };
        if tuning != self.tuning {
            session.set(tuning.clone()).await?;
            self.tuning = tuning;
        }
        Ok(session)
    }

    pub(super) async fn close(self) {
        if let Some((session, _)) = self.open {
            session.close().await;
        }
    }
}
