//! Partition values, which the log holds as text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array, StringArray, new_null_array};
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};

/// An array of one element. The protocol makes the empty text NULL, whatever the type.
pub(super) fn parse(text: Option<&str>, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(new_null_array(data_type, 1)) };
    match *data_type {
        // Unlike the cast, this understands the exponents that Java writes.
        DataType::Decimal128(precision, scale) => {
            let value = parse_decimal::<Decimal128Type>(text, precision, scale)?;
            Ok(Arc::new(Decimal128Array::from(vec![value]).with_data_type(data_type.clone())))
        }
        _ => {
            let options = CastOptions { safe: false, ..CastOptions::default() };
            cast_with_options(&StringArray::from(vec![text]), data_type, &options)
        }
    }
}

pub(crate) fn can_partition_by(data_type: &DataType) -> bool {
    data_type.is_numeric()
        || matches!(data_type, DataType::Boolean | DataType::Utf8View | DataType::Date32 | DataType::Timestamp(..))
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
