//! What the CSV and JSON readers hand their rows to: either inference or the building of batches.

use std::ops::ControlFlow;

use serde_json::value::RawValue;

use crate::error::Fault;

/// A value that is not NULL.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Text(&'a str),
    Json(&'a RawValue),
}

/// A column, as a sink knows it.
pub(crate) type Slot = usize;

pub(crate) trait Sink {
    /// Says that the file has a column of this name. Names that differ only in letter case get one slot.
    fn slot(&mut self, name: &str) -> Result<Slot, Fault>;

    fn cell(&mut self, slot: Slot, cell: Cell) -> Result<(), Fault>;

    /// Keeps what a row holds beyond the columns of its file.
    fn surplus(&mut self, name: String, text: &str) -> Result<(), Fault>;

    /// Ends a row, and says whether more are wanted. `line` is slow.
    fn end_row(&mut self, line: &dyn Fn() -> u64) -> Result<ControlFlow<()>, Fault>;
}
