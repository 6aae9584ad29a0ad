//! Who reads and writes a stage's rows: this process, or Spark.
//!
//! Either one only fills a [`Transaction`](atoll_lake::Transaction). Whether to run, which way, and
//! the commit are the business of `refresh`, so a table cannot tell which of them made it.

pub(crate) mod apply;
pub(crate) mod locate;
pub(crate) mod recompute;
pub(crate) mod spark;

use std::collections::HashMap;

use atoll_exec::Context;
use atoll_ir::{Node, Rel, View};
use atoll_lake::Snapshot;
use futures::FutureExt;

use crate::Result;
use crate::backend::apply::{PendingWrite, apply};
use crate::backend::recompute::recompute;
use crate::backend::spark::Spark;
use crate::cost::{ChangeSizes, CostCalibration};
use crate::state::stage_table::StageTable;

pub(crate) enum Backend {
    Embedded,
    Spark(Box<Spark>),
}

impl Backend {
    /// Whether its times say anything about the speeds that a progress record keeps.
    pub(crate) fn is_timed(&self) -> bool {
        matches!(self, Self::Embedded)
    }

    pub(crate) async fn recompute(
        &mut self,
        stored: &StageTable<'_>,
        context: &Context,
        has_dependants: bool,
        calibration: &mut CostCalibration,
    ) -> Result<PendingWrite> {
        match self {
            Self::Embedded => recompute(stored, context, has_dependants, calibration).boxed().await,
            Self::Spark(spark) => spark.recompute(stored, context).boxed().await,
        }
    }

    /// Reads the changes that a delta plan needs, which are then at hand for it, and counts their
    /// rows.
    pub(crate) async fn consolidated_sizes(
        &mut self,
        context: &Context,
        table: &Snapshot,
        delta: &Rel,
    ) -> Result<ChangeSizes> {
        let mut sizes = HashMap::new();
        for rel in delta.nodes() {
            let Node::Scan(scan) = rel.node() else { continue };
            let View::Change(weight) = &scan.view else { continue };
            let rows = match self {
                Self::Embedded => {
                    context.sources[&scan.source].size_of_change(context, scan, weight).await?
                }
                Self::Spark(spark) => spark.consolidated_size(context, table, &rel).boxed().await?,
            };
            sizes
                .entry(scan.source.clone())
                .and_modify(|most: &mut usize| *most = rows.max(*most))
                .or_insert(rows);
        }
        Ok(sizes)
    }

    /// Runs a delta plan and applies it. None if the table lacks a row that is to be removed.
    pub(crate) async fn apply(
        &mut self,
        context: &Context,
        table: &Snapshot,
        delta: &Rel,
    ) -> Result<Option<PendingWrite>> {
        match self {
            Self::Embedded => apply(context, table, context.run(delta).await?).await,
            Self::Spark(spark) => spark.apply(context, table, delta).boxed().await,
        }
    }

    /// Follows the commit that made `table`, and returns the table with its small files merged, if
    /// that was due.
    pub(crate) async fn compact(&mut self, table: &Snapshot) -> Result<Snapshot> {
        match self {
            Self::Embedded => Ok(table.compact().await?),
            Self::Spark(spark) => spark.compact(table).boxed().await,
        }
    }

    pub(crate) async fn finish(self) -> Result<()> {
        match self {
            Self::Embedded => Ok(()),
            Self::Spark(spark) => spark.finish().await,
        }
    }
}
