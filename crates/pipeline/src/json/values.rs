//! Arrow values as JSON, with nothing rounded. What a JSON number cannot hold exactly is a string.

use arrow::array::{Array, AsArray, downcast_integer_array};
use arrow::datatypes::{DataType, Date32Type, Float32Type, Float64Type, TimestampMicrosecondType};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use atoll_types::datetime::{Zone, format_date, format_timestamp};
use atoll_types::variant::VARIANT;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Number, Value};

/// One value a row.
pub(super) fn of(array: &dyn Array) -> Result<Vec<Value>, ArrowError> {
    let nulls = array.logical_nulls();
    let each = |value: &mut dyn FnMut(usize) -> Result<Value, ArrowError>| {
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        (0..array.len())
            .map(|row| if is_null(row) { Ok(Value::Null) } else { value(row) })
            .collect()
    };
    downcast_integer_array!(
        array => each(&mut |row| Ok(array.value(row).into())),
        DataType::Boolean => each(&mut |row| Ok(array.as_boolean().value(row).into())),
        DataType::Float64 => each(&mut |row| Ok(float(array.as_primitive::<Float64Type>().value(row)))),
        DataType::Float32 => each(&mut |row| {
            // By way of its shortest digits, so that 0.1 is not printed as 0.10000000149011612.
            let narrow = array.as_primitive::<Float32Type>().value(row);
            Ok(float(narrow.to_string().parse().unwrap_or(narrow.into())))
        }),
        DataType::Binary => each(&mut |row| Ok(BASE64_STANDARD.encode(array.as_binary::<i32>().value(row)).into())),
        &VARIANT => each(&mut |row| Ok(atoll_scalar::variant_json(array.as_binary::<i64>().value(row), Zone::UTC).into())),
        DataType::Date32 => each(&mut |row| Ok(format_date(array.as_primitive::<Date32Type>().value(row).into()).into())),
        DataType::List(_) => each(&mut |row| of(&array.as_list::<i32>().value(row)).map(Value::Array)),
        DataType::Map(..) => each(&mut |row| {
            let entries = array.as_map().value(row);
            let pairs = of(entries.column(0))?.into_iter().zip(of(entries.column(1))?);
            Ok(pairs.map(|(key, value)| Value::Array(vec![key, value])).collect())
        }),
        DataType::Struct(fields) => {
            let mut columns = array.as_struct().columns().iter().map(|column| of(column)).collect::<Result<Vec<_>, _>>()?;
            each(&mut |row| Ok(fields.iter().zip(&mut columns).map(|(f, values)| (f.name(), values[row].take())).collect()))
        }
        _ => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
            // Arrow stops short of the last years that a timestamp can have.
            let distant = |row| Some(format_timestamp(array.as_primitive_opt::<TimestampMicrosecondType>()?.value(row)).replace(' ', "T"));
            each(&mut |row| formatter.value(row).try_to_string().or_else(|error| distant(row).ok_or(error)).map(Value::String))
        }
    )
}

fn float(value: f64) -> Value {
    match Number::from_f64(value) {
        Some(number) => number.into(),
        None if value.is_nan() => "NaN".into(),
        None if value > 0.0 => "Infinity".into(),
        None => "-Infinity".into(),
    }
}
