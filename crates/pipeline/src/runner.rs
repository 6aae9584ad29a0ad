//! The engine, as one model or one statement uses it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use atoll_engine::{Batches, Engine, Inputs, ScanInput};
use atoll_ir::{Query, TableName};
use atoll_lake::Metrics;
use futures::{StreamExt, TryStreamExt, stream};

use crate::Options;
use crate::failure::Result;

pub(crate) type ScanInputs = HashMap<TableName, ScanInput>;

pub(crate) struct Runner {
    pub(crate) engine: Arc<Engine>,
    pub(crate) options: Options,
    pub(crate) metrics: Arc<Metrics>,
}

impl Runner {
    pub(crate) async fn rows(
        &self,
        query: &Query,
        inputs: &Inputs,
        scan_inputs: &ScanInputs,
    ) -> Result<Vec<Batches>> {
        Ok(self.engine.rows(query, inputs, scan_inputs, self.metrics.clone()).await?)
    }

    /// The rows of a query that has few.
    pub(crate) async fn collect(&self, query: &Query, inputs: &Inputs) -> Result<Vec<RecordBatch>> {
        Ok(stream::iter(self.rows(query, inputs, &ScanInputs::new()).await?)
            .flatten()
            .try_collect()
            .await?)
    }

    /// For a query that reads no pinned table.
    pub(crate) fn no_inputs(&self) -> Inputs {
        Inputs { tables: HashMap::new(), now: self.options.now }
    }
}
