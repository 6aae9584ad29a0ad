//! Gives a table that no model maintains the rows of a query, by writing just those that differ.

use std::collections::HashMap;
use std::sync::Arc;

use atoll_ir::{Query, TableName};
use atoll_lake::{Metrics, Snapshot, Transaction};
use itertools::Itertools;

use crate::apply::append;
use crate::recompute::{MOST_COMPARED_ROWS, write_difference};
use crate::{Engine, Inputs, Result, Supply};

impl Engine {
    /// A transaction that leaves `table` with the query's rows, and the numbers of rows that it adds and removes. The
    /// query has the table's columns. If there are too many rows to compare, all are replaced.
    pub async fn overwrite(
        &self,
        table: &Snapshot,
        query: &Query,
        inputs: &Inputs,
        supplies: &HashMap<TableName, Supply>,
        metrics: Arc<Metrics>,
    ) -> Result<(Transaction, u64, u64)> {
        let (context, old_rows) = (self.supplied(inputs, supplies, metrics), table.files().rows());
        let mut rows = self.ordered(&context, query).await?;
        if old_rows <= MOST_COMPARED_ROWS {
            let new = rows.gather(context.machine.hold).await?;
            if let Some(new) = new.held() {
                let columns = query.outputs.iter().map(|(name, column)| (column.clone(), name.clone())).collect_vec();
                match write_difference(&columns, &context, table, new).await {
                    Ok(Some(written)) => return Ok((written.transaction, written.inserted, written.deleted)),
                    outcome => tracing::debug!(error = ?outcome.err(), "not compared"),
                }
            }
            rows = new.flow(context.machine.threads);
        }
        let mut transaction = Transaction::update(table)?;
        transaction.delete_all();
        let inserted = append(&context, &mut transaction, rows).await?;
        Ok((transaction, inserted, old_rows))
    }
}
