//! Makes a batch out of serialisable values, for results and logs that no query computes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::json::ReaderBuilder;
use atoll_ir::Dialect;
use serde::Serialize;

use crate::failure::{Failure, Result};

/// `columns` is a list such as `id INT, name STRING`. Fields match by name, and those that it lacks
/// are left out.
pub(crate) fn batch(columns: &str, records: &[impl Serialize]) -> Result<RecordBatch> {
    let schema = Arc::new(Schema::new(atoll_statements::columns(columns, Dialect::Spark)?));
    let build = || {
        let mut decoder = ReaderBuilder::new(schema.clone()).build_decoder()?;
        decoder.serialize(records)?;
        decoder.flush()
    };
    Ok(build().map_err(Failure::new)?.unwrap_or_else(|| RecordBatch::new_empty(schema)))
}
