//! Runs a query whose sources need not all be tables, for callers that write the rows themselves.

use std::collections::HashMap;
use std::sync::Arc;

use atoll_exec::{BatchStreams, Batches, Context, ScanInput, batch_of};
use atoll_ir::{Query, Source, TableName};
use atoll_lake::Metrics;
use futures::{StreamExt, TryStreamExt};

use crate::backend::apply::SMALL_BYTES;
use crate::model::named_schema;
use crate::{Engine, Inputs, Result};

impl Engine {
    /// The rows of a query: one stream if they are ordered or few, and else one for each core.
    pub async fn rows(
        &self,
        query: &Query,
        inputs: &Inputs,
        scan_inputs: &HashMap<TableName, ScanInput>,
        metrics: Arc<Metrics>,
    ) -> Result<Vec<Batches>> {
        let rows =
            self.ordered(&self.context_with_inputs(inputs, scan_inputs, metrics), query).await?;
        let rows = rows.gather(SMALL_BYTES).await?.streams(1).at_most(self.resources.threads);
        let schema = named_schema(query.outputs.iter().map(|(name, column)| (column, name)));
        let named = rows.streams.into_iter().map(|batches| {
            let schema = schema.clone();
            batches
                .map(move |batch| {
                    batch.and_then(|batch| {
                        batch_of(&schema, batch.columns().to_vec(), batch.num_rows())
                    })
                })
                .map_err(|error| atoll_lake::Error::External(error.into()))
                .boxed()
        });
        Ok(named.collect())
    }

    pub(crate) fn context_with_inputs(
        &self,
        inputs: &Inputs,
        scan_inputs: &HashMap<TableName, ScanInput>,
        metrics: Arc<Metrics>,
    ) -> Context {
        let scan_inputs = scan_inputs
            .iter()
            .map(|(name, supply)| (Source::Table(name.clone()), supply.clone()))
            .collect();
        Context { scan_inputs, ..self.context(inputs, metrics) }
    }

    pub(crate) async fn ordered(&self, context: &Context, query: &Query) -> Result<BatchStreams> {
        let rows = context.run(&query.rel).await?;
        Ok(self.resources.sort(rows, &query.order, None).await?.select(&query.output_columns())?)
    }
}
