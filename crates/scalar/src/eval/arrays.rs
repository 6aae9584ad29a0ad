//! Between Arrow arrays and [`Value`]s.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::*;
use datafusion_common::ScalarValue;
use recursive::recursive;

use super::Value;
use super::room::require;
use crate::failure::{Outcome, fail};
use crate::types::{DAY_TIME, VARIANT, YEAR_MONTH};

#[recursive]
pub(crate) fn to_values(array: &dyn Array) -> Outcome<Vec<Value<'_>>> {
    fn numbers<T: ArrowPrimitiveType>(
        array: &dyn Array,
        wrap: impl Fn(T::Native) -> Value<'static>,
    ) -> Vec<Value<'_>> {
        array.as_primitive::<T>().values().iter().map(|value| wrap(*value)).collect()
    }
    // Each is moved once more, into the list that it is an element of.
    require(2 * array.len() * size_of::<Value>(), "the argument of a function")?;
    let mut values = match array.data_type() {
        DataType::Null => vec![Value::Null; array.len()],
        DataType::Boolean => array.as_boolean().values().iter().map(Value::Bool).collect(),
        DataType::Int8 => numbers::<Int8Type>(array, |value| Value::Int(value.into())),
        DataType::Int16 => numbers::<Int16Type>(array, |value| Value::Int(value.into())),
        DataType::Int32 => numbers::<Int32Type>(array, |value| Value::Int(value.into())),
        DataType::Int64 => numbers::<Int64Type>(array, Value::Int),
        DataType::Float32 => numbers::<Float32Type>(array, |value| Value::Float(value.into())),
        DataType::Float64 => numbers::<Float64Type>(array, Value::Float),
        DataType::Decimal128(..) => numbers::<Decimal128Type>(array, Value::Decimal),
        DataType::Date32 => numbers::<Date32Type>(array, |days| Value::Int(days.into())),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            numbers::<TimestampMicrosecondType>(array, Value::Int)
        }
        &DAY_TIME => numbers::<DurationMicrosecondType>(array, Value::Int),
        &YEAR_MONTH => numbers::<IntervalYearMonthType>(array, |months| Value::Int(months.into())),
        DataType::Utf8View => array.as_string_view().iter().map(Value::from).collect(),
        DataType::Binary => array.as_binary::<i32>().iter().map(Value::from).collect(),
        &VARIANT => array.as_binary::<i64>().iter().map(Value::from).collect(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            split(to_values(list.values())?, list.offsets()).map(Value::List).collect()
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let entries =
                to_values(map.keys())?.into_iter().zip(to_values(map.values())?).collect();
            split(entries, map.offsets()).map(Value::Map).collect()
        }
        DataType::Struct(_) => {
            let mut rows = vec![Vec::new(); array.len()];
            for column in array.as_struct().columns() {
                rows.iter_mut().zip(to_values(column)?).for_each(|(row, value)| row.push(value));
            }
            rows.into_iter().map(Value::List).collect()
        }
        other => fail!("values of Arrow type {other} are not supported"),
    };
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(|row| values[row] = Value::Null);
    }
    Ok(values)
}

fn split<T>(items: Vec<T>, offsets: &OffsetBuffer<i32>) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter().skip(offsets[0] as usize);
    offsets.lengths().map(move |length| items.by_ref().take(length).collect())
}

/// Integers are cut to the width of the type, so a kernel that can overflow checks for itself.
#[recursive]
pub(crate) fn from_values(values: &[&Value], data_type: &DataType) -> Outcome<ArrayRef> {
    fn numbers<T: ArrowPrimitiveType>(
        values: &[&Value],
        to: &DataType,
        get: impl Fn(&Value) -> T::Native,
    ) -> ArrayRef {
        let numbers = values.iter().map(|value| get(value)).collect();
        Arc::new(PrimitiveArray::<T>::new(numbers, nulls(values)).with_data_type(to.clone()))
    }
    let present = || values.iter().map(|value| Some(*value).filter(|value| !value.is_null()));
    Ok(match data_type {
        DataType::Null => new_null_array(data_type, values.len()),
        DataType::Boolean => {
            Arc::new(present().map(|value| value.map(Value::is_true)).collect::<BooleanArray>())
        }
        DataType::Int8 => numbers::<Int8Type>(values, data_type, |value| value.int() as i8),
        DataType::Int16 => numbers::<Int16Type>(values, data_type, |value| value.int() as i16),
        DataType::Int32 => numbers::<Int32Type>(values, data_type, |value| value.int() as i32),
        DataType::Int64 => numbers::<Int64Type>(values, data_type, |value| value.int()),
        DataType::Float32 => {
            numbers::<Float32Type>(values, data_type, |value| value.float() as f32)
        }
        DataType::Float64 => numbers::<Float64Type>(values, data_type, |value| value.float()),
        DataType::Decimal128(..) => {
            numbers::<Decimal128Type>(values, data_type, |value| value.units())
        }
        DataType::Date32 => numbers::<Date32Type>(values, data_type, |value| value.int() as i32),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            numbers::<TimestampMicrosecondType>(values, data_type, |value| value.int())
        }
        &DAY_TIME => numbers::<DurationMicrosecondType>(values, data_type, |value| value.int()),
        &YEAR_MONTH => {
            numbers::<IntervalYearMonthType>(values, data_type, |value| value.int() as i32)
        }
        DataType::Utf8View => {
            Arc::new(present().map(|value| value.map(Value::str)).collect::<StringViewArray>())
        }
        DataType::Binary => {
            offsets(values.iter().map(|value| value.bytes().len()))?;
            Arc::new(present().map(|value| value.map(Value::bytes)).collect::<BinaryArray>())
        }
        &VARIANT => {
            Arc::new(present().map(|value| value.map(Value::bytes)).collect::<LargeBinaryArray>())
        }
        DataType::List(element) => {
            let offsets = offsets(values.iter().map(|value| value.list().len()))?;
            let items: Vec<_> = values.iter().flat_map(|value| value.list()).collect();
            let items = from_values(&items, element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), offsets, items, nulls(values))?)
        }
        DataType::Map(entry, _) => {
            let DataType::Struct(fields) = entry.data_type() else {
                fail!("{data_type} is not a valid map type")
            };
            let offsets = offsets(values.iter().map(|value| value.entries().len()))?;
            let (keys, items): (Vec<_>, Vec<_>) = values
                .iter()
                .flat_map(|value| value.entries())
                .map(|(key, value)| (key, value))
                .unzip();
            let columns = vec![
                from_values(&keys, fields[0].data_type())?,
                from_values(&items, fields[1].data_type())?,
            ];
            let entries = StructArray::try_new(fields.clone(), columns, None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls(values), false)?)
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().enumerate().map(|(position, field)| {
                let column: Vec<_> =
                    values.iter().map(|row| row.list().get(position).unwrap_or(row)).collect();
                from_values(&column, field.data_type())
            });
            let columns = columns.collect::<Outcome<_>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns,
                nulls(values),
                values.len(),
            )?)
        }
        other => fail!("values of Arrow type {other} are not supported"),
    })
}

fn nulls(values: &[&Value]) -> Option<NullBuffer> {
    values
        .iter()
        .any(|value| value.is_null())
        .then(|| values.iter().map(|value| !value.is_null()).collect())
}

fn offsets(lengths: impl Iterator<Item = usize> + Clone) -> Outcome<OffsetBuffer<i32>> {
    if i32::try_from(lengths.clone().sum::<usize>()).is_err() {
        fail!("the values of one batch of rows have more than {} elements", i32::MAX);
    }
    Ok(OffsetBuffer::from_lengths(lengths))
}

impl Value<'_> {
    pub(crate) fn of_literal(literal: &ScalarValue) -> Option<Value<'static>> {
        Some(to_values(&literal.to_array().ok()?).ok()?.pop()?.into_owned())
    }
}
