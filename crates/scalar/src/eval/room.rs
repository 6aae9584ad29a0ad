//! Refuses to build values that would not fit in memory, before they are built.

use std::fmt::Display;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::ColumnarValue;

use crate::failure::{Failure, Outcome};
use crate::types::VARIANT;

/// `what` is to take so many more bytes.
pub(crate) fn require(bytes: usize, what: impl Display) -> Outcome<()> {
    atoll_memory::require(bytes, what)
        .map_err(|error| Failure(format!("not enough memory: {error}; raise --memory-limit")))
}

/// Whether repeating a value copies it. Copies of a text share its bytes.
pub(super) fn is_copied(data_type: &DataType) -> bool {
    data_type.is_nested() || matches!(*data_type, DataType::Binary | VARIANT)
}

/// An expression's result with a value for each row, even if it is a constant.
pub fn for_each_row(result: ColumnarValue, rows: usize) -> Result<ArrayRef> {
    if let ColumnarValue::Scalar(value) = &result
        && is_copied(&value.data_type())
    {
        require(value.size().saturating_mul(rows), "a copy of a constant for each row")?;
    }
    result.into_array(rows)
}
