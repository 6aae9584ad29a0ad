//! Partition values, which the log holds as text.

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::column::parse_value;

/// An array of one element. The protocol makes the empty text NULL, whatever the type.
pub(super) fn parse(text: Option<&str>, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    match text {
        None | Some("") => Ok(new_null_array(data_type, 1)),
        Some(text) => parse_value(text, data_type),
    }
}

pub(crate) fn can_partition_by(data_type: &DataType) -> bool {
    data_type.is_numeric()
        || matches!(
            data_type,
            DataType::Boolean | DataType::Utf8View | DataType::Date32 | DataType::Timestamp(..)
        )
}

pub(crate) fn format(array: &dyn Array, row: usize) -> Result<Option<String>, ArrowError> {
    if array.is_null(row) {
        return Ok(None);
    }
    let options = FormatOptions::new()
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.6f"))
        .with_timestamp_tz_format(Some("%Y-%m-%dT%H:%M:%S%.6fZ"));
    let text = ArrayFormatter::try_new(array, &options)?.value(row).try_to_string()?;
    Ok(Some(if array.data_type().is_floating() { text.replace("inf", "Infinity") } else { text }))
}
