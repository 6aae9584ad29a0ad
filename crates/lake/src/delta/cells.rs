//! Lets serde read a row of Arrow arrays, so that a checkpoint's rows become the same actions as a
//! commit's lines.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

/// An array, and a row of it.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a>(pub &'a dyn Array, pub usize);

impl Cell<'_> {
    fn is_null(self) -> bool {
        self.0.is_null(self.1) || self.0.data_type().is_null()
    }
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Self(array, row) = self;
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match array.data_type() {
            _ if self.is_null() => visitor.visit_unit(),
            DataType::Boolean => visitor.visit_bool(array.as_boolean().value(row)),
            DataType::Int32 => visitor.visit_i32(array.as_primitive::<Int32Type>().value(row)),
            DataType::Int64 => visitor.visit_i64(array.as_primitive::<Int64Type>().value(row)),
            DataType::Utf8View => visitor.visit_str(array.as_string_view().value(row)),
            DataType::Struct(fields) => {
                let cells = array.as_struct().columns().iter().map(|column| Cell(column, row));
                let named = fields.iter().map(|field| field.name().as_str()).zip(cells);
                visitor.visit_map(MapDeserializer::new(named.filter(|(_, cell)| !cell.is_null())))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let pairs = span(map.value_offsets())
                    .map(|pair| (Cell(map.keys(), pair), Cell(map.values(), pair)));
                visitor.visit_map(MapDeserializer::new(pairs))
            }
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                visitor.visit_seq(SeqDeserializer::new(
                    span(list.value_offsets()).map(|item| Cell(list.values(), item)),
                ))
            }
            // No field of an action has another type.
            _ => visitor.visit_unit(),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier
    }
}

impl IntoDeserializer<'_, Error> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
