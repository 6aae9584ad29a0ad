//! A VARIANT in a Parquet file is a group of `metadata` and `value`, and may be *shredded* into typed
//! columns. In memory it is one run of bytes, as [`atoll_types::variant`] says.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, LargeBinaryArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use arrow::error::ArrowError;
use atoll_types::variant::{Tree, parts};
use parquet_variant_compute::{VariantArray, unshred_variant};

/// Spark requires both, in this order.
fn stored_fields() -> Fields {
    ["value", "metadata"]
        .map(|name| Field::new(name, DataType::Binary, false))
        .into_iter()
        .collect()
}

pub(crate) fn stored_type() -> DataType {
    DataType::Struct(stored_fields())
}

pub(crate) fn read(stored: &dyn Array) -> Result<ArrayRef, ArrowError> {
    let variants = unshred_variant(&VariantArray::try_new(stored)?)?;
    let encoded = |row| Tree::of(variants.try_value(row)?.with_full_validation()?).encode();
    let rows =
        (0..variants.len()).map(|row| variants.is_valid(row).then(|| encoded(row)).transpose());
    Ok(Arc::new(rows.collect::<Result<LargeBinaryArray, _>>()?))
}

pub(crate) fn write(variants: &dyn Array) -> Result<ArrayRef, ArrowError> {
    let (mut values, mut dictionaries) = (BinaryBuilder::new(), BinaryBuilder::new());
    for bytes in variants.as_binary::<i64>() {
        let (metadata, value) = bytes.map(parts).unwrap_or_default();
        values.append_value(value);
        dictionaries.append_value(metadata);
    }
    let columns: Vec<ArrayRef> = vec![Arc::new(values.finish()), Arc::new(dictionaries.finish())];
    Ok(Arc::new(StructArray::try_new(stored_fields(), columns, variants.nulls().cloned())?))
}
