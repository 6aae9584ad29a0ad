//! A copy of one column of a data file, from which scattered rows are taken without decoding pages.
//!
//! | Section | For numbers | For text and binary |
//! |---|---|---|
//! | 0 | 1 for each row that is not NULL; empty if none is NULL | the same |
//! | 1 | each row's value, or its low 64 bits | the number of each row's text; empty if each row has its own |
//! | 2 | the high bits of decimals; empty if none has any | where each text starts, and then where the last ends |
//! | 3 | | the texts |

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray, Decimal128Array,
    Float32Array, Float64Array, Int32Array, Int64Array, UInt32Array, make_array,
};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, IntervalUnit, IntervalYearMonthType, TimeUnit,
    TimestampMicrosecondType,
};
use arrow::error::ArrowError;
use itertools::Itertools;

use super::file::{IndexFile, Section, Sections, damaged};
use super::packed::{Packed, pack};
use crate::bounds::{widen, with_integers};

/// Up to this many different texts are stored once each.
const MOST_SHARED_TEXTS: usize = 1 << 16;

pub(crate) fn can_copy(data_type: &DataType) -> bool {
    !atoll_types::has_parts(data_type) && !data_type.is_null()
}

/// `arrays` are all the rows of a column that [`can_copy`].
pub(super) fn encode(arrays: &[ArrayRef], data_type: &DataType) -> Result<Sections, ArrowError> {
    let mut validity = Vec::new();
    if arrays.iter().any(|array| array.null_count() > 0) {
        let each =
            arrays.iter().flat_map(|array| (0..array.len()).map(|row| array.is_valid(row).into()));
        validity = pack(&each.collect_vec());
    }
    if matches!(data_type, DataType::Utf8View | DataType::Binary) {
        let arrays: Vec<_> =
            arrays.iter().map(|array| cast(array, &DataType::BinaryView)).try_collect()?;
        let texts = || arrays.iter().flat_map(|array| array.as_binary_view().bytes_iter());
        let (numbers, (starts, bytes)) = match number_texts(texts()) {
            Some((numbers, distinct)) => (pack(&numbers), concatenate(distinct.into_iter())),
            None => (Vec::new(), concatenate(texts())),
        };
        return Ok([validity, numbers, starts, bytes]);
    }
    let mut low = Vec::with_capacity(arrays.iter().map(|array| array.len()).sum());
    for array in arrays {
        append_words(array, &mut low)?;
    }
    let decimals = || arrays.iter().filter_map(|array| array.as_primitive_opt::<Decimal128Type>());
    // What is left above the low half, taken as signed: 0 for any value that fits 64 bits.
    let high = || {
        decimals()
            .flat_map(|array| array.values())
            .map(|&units| (units.wrapping_sub((units as i64).into()) >> 64) as i64)
    };
    let high = if high().any(|bits| bits != 0) { pack(&high().collect_vec()) } else { Vec::new() };
    Ok([validity, pack(&low), high, Vec::new()])
}

fn append_words(array: &ArrayRef, words: &mut Vec<i64>) -> Result<(), ArrowError> {
    match array.data_type() {
        DataType::Boolean => words.extend(array.as_boolean().values().iter().map(i64::from)),
        DataType::Float32 => words.extend(
            array
                .as_primitive::<Float32Type>()
                .values()
                .iter()
                .map(|float| i64::from(float.to_bits())),
        ),
        DataType::Float64 => words.extend(
            array.as_primitive::<Float64Type>().values().iter().map(|float| float.to_bits() as i64),
        ),
        other => {
            with_integers!(array, values => words.extend(values.iter().map(|&value| widen(value) as i64)), _ => {
                return Err(ArrowError::NotYetImplemented(format!("an index of {other}")));
            })
        }
    }
    Ok(())
}

/// The number of each text among the different ones, and those. None if they are too many.
fn number_texts<'t>(texts: impl Iterator<Item = &'t [u8]>) -> Option<(Vec<i64>, Vec<&'t [u8]>)> {
    let mut known = HashMap::<&[u8], i64, ahash::RandomState>::default();
    let (mut numbers, mut distinct) = (Vec::new(), Vec::new());
    for text in texts {
        numbers.push(*known.entry(text).or_insert_with(|| {
            distinct.push(text);
            distinct.len() as i64 - 1
        }));
        if distinct.len() > MOST_SHARED_TEXTS {
            return None;
        }
    }
    Some((numbers, distinct))
}

/// The packed edges of the texts, and their bytes.
fn concatenate<'t>(texts: impl Iterator<Item = &'t [u8]>) -> (Vec<u8>, Vec<u8>) {
    let (mut edges, mut bytes) = (vec![0], Vec::new());
    for text in texts {
        bytes.extend_from_slice(text);
        edges.push(bytes.len() as i64);
    }
    (pack(&edges), bytes)
}

/// The values of these rows, which ascend.
pub(crate) fn take(
    file: &IndexFile,
    data_type: &DataType,
    rows: &[u32],
) -> Result<ArrayRef, ArrowError> {
    let [validity, first, second, bytes] = file.sections();
    let of_rows = |section| Packed::if_any(section)?.map(|packed| packed.take(rows)).transpose();
    let nulls = of_rows(validity)?.map(|valid| valid.into_iter().map(|bit| bit != 0).collect());
    let words = of_rows(first)?;

    if matches!(data_type, DataType::Utf8View | DataType::Binary) {
        let edges = Packed::new(second)?;
        let texts = match words {
            None => texts(&edges, bytes, rows)?,
            Some(numbers) => {
                let numbers = || numbers.iter().map(|&number| number as u32);
                let distinct = numbers().sorted_unstable().dedup().collect_vec();
                let places =
                    numbers().map(|number| distinct.partition_point(|&n| n < number) as u32);
                let places = UInt32Array::from_iter_values(places);
                arrow::compute::take(&texts(&edges, bytes, &distinct)?, &places, None)?
                    .as_binary_view()
                    .clone()
            }
        };
        let (views, buffers, _) = texts.into_parts();
        let binary = BinaryViewArray::try_new(views, buffers, nulls)?;
        return match data_type {
            DataType::Binary => cast(&binary, data_type),
            _ => Ok(Arc::new(binary.to_string_view()?)),
        };
    }

    let words = words.ok_or_else(damaged)?;
    let each = || words.iter().copied();
    let relabelled = |array: &dyn Array| {
        array.to_data().into_builder().data_type(data_type.clone()).build().map(make_array)
    };
    Ok(match data_type {
        DataType::Boolean => {
            Arc::new(BooleanArray::new(each().map(|bit| bit != 0).collect(), nulls))
        }
        DataType::Float32 => Arc::new(Float32Array::new(
            each().map(|bits| f32::from_bits(bits as u32)).collect(),
            nulls,
        )),
        DataType::Float64 => Arc::new(Float64Array::new(
            each().map(|bits| f64::from_bits(bits as u64)).collect(),
            nulls,
        )),
        DataType::Decimal128(..) => {
            let mut units = each().map(i128::from).collect_vec();
            for (units, high) in units.iter_mut().zip(of_rows(second)?.unwrap_or_default()) {
                *units = units.wrapping_add(i128::from(high) << 64);
            }
            Arc::new(Decimal128Array::new(units.into(), nulls).with_data_type(data_type.clone()))
        }
        DataType::Int8 | DataType::Int16 => cast(&Int64Array::new(words.into(), nulls), data_type)?,
        _ if data_type.primitive_width() == Some(4) => {
            relabelled(&Int32Array::new(each().map(|word| word as i32).collect(), nulls))?
        }
        _ => relabelled(&Int64Array::new(words.into(), nulls))?,
    })
}

/// The texts with these numbers, which ascend.
fn texts(edges: &Packed, bytes: Section, numbers: &[u32]) -> io::Result<BinaryViewArray> {
    let both = numbers.iter().flat_map(|&number| [number, number.wrapping_add(1)]);
    let edges = edges.take(&both.collect_vec())?;
    let ranges = edges.into_iter().tuples().map(|(start, end)| start as usize..end as usize);
    let mut texts = BinaryViewBuilder::with_capacity(numbers.len());
    bytes.gather(&ranges.collect_vec(), |_, text| texts.append_value(text))?;
    Ok(texts.finish())
}
