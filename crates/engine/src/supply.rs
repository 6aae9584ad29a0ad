//! Runs a query whose sources need not all be tables, for callers that write the rows themselves.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use atoll_ir::{Column, Query, Scalar, Scan, Source, TableName};
use atoll_lake::{Files, Metrics};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use crate::apply::SMALL_BYTES;
use crate::exec::flow::{Flow, batch_of};
use crate::exec::{Context, FileScan, Wanted, external};
use crate::model::named_schema;
use crate::{Engine, Inputs, Result};

/// Rows, in the form that a transaction writes.
pub type Batches = BoxStream<'static, atoll_lake::Result<RecordBatch>>;

/// Is given the names of the columns that are needed, and yields those, in that order.
pub type Opener = Arc<dyn Fn(&[&str]) -> Vec<Batches> + Send + Sync>;

/// What a name in a query reads, in place of a pinned table.
#[derive(Clone)]
pub enum Supply {
    /// Some of a table's rows. A BIGINT column named [`Supply::POSITION`] says where each is, for deleting it.
    Files(Files),
    Streams {
        estimated_rows: u64,
        open: Opener,
    },
}

impl Engine {
    /// The rows of a query: one stream if they are ordered or few, and else one for each core.
    pub async fn rows(
        &self,
        query: &Query,
        inputs: &Inputs,
        supplies: &HashMap<TableName, Supply>,
        metrics: Arc<Metrics>,
    ) -> Result<Vec<Batches>> {
        let rows = self.ordered(&self.supplied(inputs, supplies, metrics), query).await?;
        let rows = rows.gather(SMALL_BYTES).await?.flow(1).at_most(self.machine.threads);
        let schema = named_schema(query.outputs.iter().map(|(name, column)| (column, name)));
        let named = rows.streams.into_iter().map(|batches| {
            let schema = schema.clone();
            batches
                .map(move |batch| batch.and_then(|batch| batch_of(&schema, batch.columns().to_vec(), batch.num_rows())))
                .map_err(|error| atoll_lake::Error::External(error.into()))
                .boxed()
        });
        Ok(named.collect())
    }

    pub(crate) fn supplied(
        &self,
        inputs: &Inputs,
        supplies: &HashMap<TableName, Supply>,
        metrics: Arc<Metrics>,
    ) -> Context {
        let supplies = supplies.iter().map(|(name, supply)| (Source::Table(name.clone()), supply.clone())).collect();
        Context { supplies, ..self.context(inputs, metrics) }
    }

    pub(crate) async fn ordered(&self, context: &Context, query: &Query) -> Result<Flow> {
        let rows = context.run(&query.rel).await?;
        Ok(self.machine.sort(rows, &query.order, None)?.select(&query.output_columns())?)
    }
}

impl Supply {
    pub const POSITION: &str = "_atoll_position";

    pub(crate) async fn scan(
        &self,
        context: &Context,
        scan: &Scan,
        needed: &[Column],
        conditions: &[Scalar],
        wanted: &[Wanted],
    ) -> datafusion_common::Result<Flow> {
        match self {
            Self::Files(files) => {
                let position =
                    scan.columns.iter().find(|(column, name)| name == Self::POSITION && needed.contains(column));
                let position = position.map(|(column, _)| (column, Column::new("position", DataType::UInt64)));
                let stored: Vec<_> =
                    needed.iter().filter(|c| position.as_ref().is_none_or(|p| p.0 != *c)).cloned().collect();
                let read = FileScan { files, columns: &scan.columns, conditions, wanted };
                let unsigned = position.as_ref().map(|(_, unsigned)| unsigned);
                let flow = read.start(&stored, unsigned, context.machine.threads, &context.metrics).await?;
                let Some((signed, _)) = position else { return Ok(flow) };
                let columns: Vec<_> = stored.iter().chain([signed]).cloned().collect();
                let schema = atoll_scalar::schema_of(&columns);
                Ok(flow.map(&columns, move |batch| {
                    let arrays = batch.columns().iter().zip(schema.fields());
                    let arrays = arrays.map(|(array, field)| arrow::compute::cast(array, field.data_type()));
                    batch_of(&schema, arrays.collect::<Result<_, _>>()?, batch.num_rows())
                }))
            }
            Self::Streams { open, .. } => {
                let tested = conditions.iter().chain(wanted.iter().map(|wanted| &wanted.value));
                let tested: Vec<_> = tested.flat_map(Scalar::columns).collect();
                let read = scan.columns.iter().filter(|(column, _)| needed.contains(column) || tested.contains(column));
                let (columns, names): (Vec<_>, Vec<_>) =
                    read.map(|(column, name)| (column.clone(), name.as_str())).unzip();
                let streams = open(&names).into_iter().map(|batches| batches.map_err(external).boxed());
                Flow::adopt(&columns, streams).keep(wanted)?.filter(conditions)
            }
        }
    }

    pub fn estimated_rows(&self) -> u64 {
        match self {
            Self::Files(files) => files.rows(),
            Self::Streams { estimated_rows, .. } => *estimated_rows,
        }
    }
}
