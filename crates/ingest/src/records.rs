//! What the CSV and JSON readers hand their rows to: either inference or the building of batches.

use std::ops::ControlFlow;

use crate::error::Fault;

/// A value that is not NULL.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Text(&'a str),
    /// CSV text that is to be read by `decimalSeparator`. `plain` is the number as SQL writes it,
    /// if it is one.
    Marked {
        written: &'a str,
        plain: Option<&'a str>,
    },
    /// The text of a JSON value.
    Json(&'a str),
}

impl<'a> Cell<'a> {
    pub(crate) fn written(self) -> &'a str {
        match self {
            Self::Text(written) | Self::Marked { written, .. } | Self::Json(written) => written,
        }
    }
}

/// A column, as a sink knows it.
pub(crate) type Slot = usize;

pub(crate) trait Sink {
    /// Says that the file is CSV, with this between its fields.
    fn separator(&mut self, _: &str) {}

    /// Says that the file has a column of this name. Names that differ only in letter case get one
    /// slot.
    fn slot(&mut self, name: &str) -> Result<Slot, Fault>;

    fn cell(&mut self, slot: Slot, cell: Cell) -> Result<(), Fault>;

    /// Keeps what a row holds beyond the columns of its file.
    fn surplus(&mut self, name: String, text: &str) -> Result<(), Fault>;

    /// Ends a row, and says whether more are wanted. `line` is slow.
    fn end_row(&mut self, line: &dyn Fn() -> u64) -> Result<ControlFlow<()>, Fault>;
}
