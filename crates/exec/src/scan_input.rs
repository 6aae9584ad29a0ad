//! Rows that the caller gives a query in place of a table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use atoll_lake::Files;
use futures::stream::BoxStream;

/// Rows, in the form that a transaction writes.
pub type Batches = BoxStream<'static, atoll_lake::Result<RecordBatch>>;

/// Is given the names of the columns that are needed, and yields those, in that order.
pub type Opener = Arc<dyn Fn(&[&str]) -> Vec<Batches> + Send + Sync>;

/// What a name in a query reads, in place of a pinned table.
#[derive(Clone)]
pub enum ScanInput {
    /// Some of a table's rows. A BIGINT column named [`ScanInput::POSITION`] says where each is,
    /// for deleting it.
    Files(Files),
    Streams {
        estimated_rows: u64,
        open: Opener,
    },
}

impl ScanInput {
    pub const POSITION: &str = "_atoll_position";

    pub fn estimated_rows(&self) -> u64 {
        match self {
            Self::Files(files) => files.rows(),
            Self::Streams { estimated_rows, .. } => *estimated_rows,
        }
    }
}
