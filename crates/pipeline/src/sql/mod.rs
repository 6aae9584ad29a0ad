//! `atoll sql`: one statement against the warehouse.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use atoll_ir::referenced_tables;
use atoll_lake::Metrics;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use crate::statement::plain;
use crate::tables::Tables;
use crate::{Options, Problem, Project, plan};

/// How the statement is named in errors.
const LABEL: &str = "query";

/// A result, computed as it is read.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch, Problem>>,
}

impl Project {
    /// Runs a query. It sees sources, models as they were last refreshed, and temporary views.
    pub async fn sql(&self, text: &str, options: &Options) -> Result<Rows, Problem> {
        let placed = |error| Problem::in_text(error, LABEL, text);
        let query = atoll_ir::parse_query(text, self.dialect()).map_err(placed)?;
        let tables = Tables::for_query(self, &query).await;
        let reads = || self.reads(referenced_tables(&query).iter().map(|(name, _)| plain(name)));
        let query = plan::bind(&query, &tables, reads, placed)?;

        let metrics = Arc::<Metrics>::default();
        options.observer.started(LABEL, &metrics);
        let (engine, _) = options.engine(Some(metrics))?;
        let stream = engine.query(&query, &tables.inputs(options.now)).await.map_err(Problem::new)?;
        let schema = stream.schema();
        Ok(Rows { schema, batches: stream.map_err(|error| Problem::new(atoll_engine::Error::from(error))).boxed() })
    }
}
