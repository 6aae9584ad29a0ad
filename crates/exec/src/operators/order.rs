//! Keys for DataFusion's sorts and groups, where its order or its equality is not the one that
//! plans mean.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Int32Type, Int64Type};
use atoll_ir::{Column, Scalar, SortKey};
use atoll_scalar::compile;
use datafusion_common::Result;
use datafusion_expr::{ColumnarValue, Volatility, create_udf};
use datafusion_physical_expr::{PhysicalExpr, ScalarFunctionExpr};

/// The values by which Arrow sorts rows into this order.
///
/// In Spark, a NULL within a struct or an array is the least value, wherever the key's own NULLs
/// go. Arrow has one setting for both, so where they differ, `key IS NULL` places the key's own.
pub(crate) fn sort_values(order: &[SortKey]) -> Vec<(Scalar, SortOptions)> {
    let mut values = Vec::new();
    for SortKey { column, descending, nulls_first } in order {
        let mut options = SortOptions { descending: *descending, nulls_first: *nulls_first };
        if column.data_type().is_nested() && nulls_first == descending {
            values.push((
                column.scalar().is_null(),
                SortOptions::default().with_descending(*nulls_first),
            ));
            options = null_is_least(*descending);
        }
        values.push((column.scalar(), options));
    }
    values
}

pub(crate) fn null_is_least(descending: bool) -> SortOptions {
    SortOptions { descending, nulls_first: !descending }
}

/// Compiles a key to group or sort by. A float becomes an integer that sorts alike and that
/// [`from_key`] turns back.
///
/// DataFusion's groups, and the bound by which its top-k drops rows, take -0.0 for 0.0. A query's
/// own keys have just one zero already. The others are whole rows, being netted or breaking a tie,
/// and those must stay as they are.
pub(crate) fn compile_key(value: &Scalar, input: &[Column]) -> Result<Arc<dyn PhysicalExpr>> {
    let compiled = compile(value, input)?;
    let integer = match value.data_type() {
        DataType::Float32 => DataType::Int32,
        DataType::Float64 => DataType::Int64,
        _ => return Ok(compiled),
    };
    let kernel =
        |args: &[ColumnarValue]| Ok(to_key(&ColumnarValue::values_to_arrays(args)?[0]).into());
    let name = "float_key";
    let function = create_udf(
        name,
        vec![value.data_type()],
        integer.clone(),
        Volatility::Immutable,
        Arc::new(kernel),
    );
    let result = Arc::new(Field::new(name, integer, true));
    Ok(Arc::new(ScalarFunctionExpr::new(
        name,
        Arc::new(function),
        vec![compiled],
        result,
        Arc::default(),
    )))
}

fn to_key(floats: &ArrayRef) -> ArrayRef {
    match floats.as_primitive_opt::<Float32Type>() {
        Some(floats) => {
            Arc::new(floats.unary::<_, Int32Type>(|float| flip_32(float.to_bits().cast_signed())))
        }
        None => {
            let floats = floats.as_primitive::<Float64Type>();
            Arc::new(floats.unary::<_, Int64Type>(|float| flip_64(float.to_bits().cast_signed())))
        }
    }
}

/// The values of this type whose keys these are.
pub(crate) fn from_key(keys: &ArrayRef, data_type: &DataType) -> ArrayRef {
    match data_type {
        DataType::Float32 => {
            let float = |key| f32::from_bits(flip_32(key).cast_unsigned());
            Arc::new(keys.as_primitive::<Int32Type>().unary::<_, Float32Type>(float))
        }
        DataType::Float64 => {
            let float = |key| f64::from_bits(flip_64(key).cast_unsigned());
            Arc::new(keys.as_primitive::<Int64Type>().unary::<_, Float64Type>(float))
        }
        _ => keys.clone(),
    }
}

/// Read as integers, negative floats sort backwards. This turns them round, and is its own inverse.
fn flip_32(bits: i32) -> i32 {
    if bits < 0 { bits ^ i32::MAX } else { bits }
}

pub(crate) fn flip_64(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
