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

/// A task that reads fewer rows than this spends most of its time on starting.
const ROWS_IN_A_TASK: u64 = 250_000;

/// For fewer rows, compiling a plan takes longer than interpreting it.
const ROWS_WORTH_COMPILING: u64 = 100_000;

/// Up to this many tasks, starting 200 and merging them again costs more than the work.
const FEW_TASKS: u16 = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct JobSize {
    pub(super) rows_read: u64,
}

impl JobSize {
    pub(super) fn tasks(self) -> u16 {
        u16::try_from(self.rows_read / ROWS_IN_A_TASK + 1).unwrap_or(u16::MAX)
    }

    /// What is set for a small job, and is otherwise left as the server has it.
    fn tuning(self) -> [(String, String); 5] {
        let compiles = self.rows_read >= ROWS_WORTH_COMPILING;
        let mode = if compiles { "FALLBACK" } else { "NO_CODEGEN" };
        [
            ("spark.sql.shuffle.partitions", self.tasks().to_string()),
            ("spark.sql.adaptive.enabled", false.to_string()),
            ("spark.sql.constraintPropagation.enabled", false.to_string()),
            ("spark.sql.codegen.wholeStage", compiles.to_string()),
            ("spark.sql.codegen.factoryMode", mode.into()),
        ]
        .map(|(name, value)| (name.into(), value))
    }
}

pub(super) struct Connection {
    cluster: Cluster,
    /// With the server's own values for what [`JobSize::tuning`] sets.
    open: Option<(Session, Vec<(String, String)>)>,
    tuning: Vec<(String, String)>,
}

impl Connection {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self { cluster, open: None, tuning: Vec::new() }
    }

    /// The session, set up for a job of this size, or else for one of any.
    pub(super) async fn session(&mut self, size: Option<JobSize>) -> Result<&Session> {
        let (session, usual) = match &mut self.open {
            Some(open) => open,
            closed => {
                let mut session = Session::open(&self.cluster.remote).await?;
                let required = REQUIRED.map(|(name, value)| (name.into(), value.into()));
                session.set(self.cluster.settings.clone().into_iter().chain(required)).await?;
                let tuned = JobSize { rows_read: 0 }.tuning().map(|(name, _)| name);
                self.tuning = session.get(tuned.into()).await?;
                closed.insert((session, self.tuning.clone()))
            }
        };
        let tuning = match size.filter(|size| size.tasks() <= FEW_TASKS) {
            None => usual.clone(),
            Some(size) => {
                let pairs = size.tuning().into_iter();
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
