//! Gives a table that no model maintains the rows of a query, by writing just those that differ.

use std::collections::HashMap;
use std::sync::Arc;

use atoll_exec::ScanInput;
use atoll_ir::{Query, TableName};
use atoll_lake::{Metrics, Snapshot, Transaction};

use crate::backend::recompute::{MOST_COMPARED_ROWS, write};
use crate::{Engine, Inputs, Result};

impl Engine {
    /// A transaction that leaves `table` with the query's rows, and the numbers of rows that it
    /// adds and removes. The query has the table's columns. If there are too many rows to compare,
    /// all are replaced.
    pub async fn overwrite(
        &self,
        table: &Snapshot,
        query: &Query,
        inputs: &Inputs,
        scan_inputs: &HashMap<TableName, ScanInput>,
        metrics: Arc<Metrics>,
    ) -> Result<(Transaction, u64, u64)> {
        let (context, old_rows) =
            (self.context_with_inputs(inputs, scan_inputs, metrics), table.files().rows());
        let (rows, compared) = (
            self.ordered(&context, query).await?,
            (old_rows <= MOST_COMPARED_ROWS).then_some(table),
        );
        let emptied = || {
            let mut transaction = Transaction::update(table)?;
            transaction.delete_all();
            Ok(transaction)
        };
        let written = write(&context, rows, compared, old_rows, emptied).await?;
        Ok((written.transaction, written.inserted, written.deleted))
    }
}
