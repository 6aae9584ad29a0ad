//! Builds one Arrow column from cells, and says of each whether all of it fitted.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, BooleanBuilder, LargeBinaryBuilder, ListArray, MapArray,
    NullBufferBuilder, PrimitiveBuilder, StringViewBuilder, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, FieldRef, Fields, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use atoll_types::datetime::Zone;
use atoll_types::variant::{Tree, VARIANT};

use crate::columns::{Origin, pair, same_name};
use crate::error::Fault;
use crate::infer::DOUBLE_DIGITS;
use crate::json::Json;
use crate::records::Cell;
use crate::{Times, parse};

/// From best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    Whole,
    /// A part of it is of another type, and is NULL.
    Misfit,
    /// It has a nested field of this name, and the column does not.
    NewField(String),
}

pub(crate) enum Builder {
    String(StringViewBuilder),
    Leaf(Box<dyn Leaf>),
    Variant(LargeBinaryBuilder),
    Struct {
        fields: Fields,
        children: Vec<Builder>,
        nulls: NullBufferBuilder,
    },
    /// A list with one child, or a map with two.
    Repeated {
        field: FieldRef,
        children: Vec<Builder>,
        lengths: Vec<usize>,
        nulls: NullBufferBuilder,
    },
}

pub(crate) trait Leaf {
    /// Appends NULL for nothing, and for text that is not a value of the type. Says whether it
    /// appended a value.
    fn push(&mut self, text: Option<&str>) -> bool;
    fn finish(&mut self) -> ArrayRef;
}

impl Builder {
    /// Where no one asked for the type, `007` is not taken for a number, nor is a long id rounded.
    pub(crate) fn new(
        data_type: &DataType,
        origin: Origin,
        zone: Zone,
        times: &Times,
    ) -> Result<Self, Fault> {
        fn leaf<T: ArrowPrimitiveType>(
            of: &DataType,
            parse: impl Fn(&str) -> Option<T::Native> + 'static,
        ) -> Builder {
            Builder::Leaf(Box::new((
                PrimitiveBuilder::<T>::with_capacity(0).with_data_type(of.clone()),
                parse,
            )))
        }
        let plain = move |text: &str, digits| {
            !(origin == Origin::Fresh && parse::is_more_than_a_number(text, digits))
        };
        let exact = move |text: &str| {
            !(matches!(origin, Origin::Fresh | Origin::Settled) && parse::is_long(text))
        };
        let builders = |fields: &[FieldRef]| -> Result<Vec<_>, _> {
            fields.iter().map(|field| Self::new(field.data_type(), origin, zone, times)).collect()
        };
        let (lengths, nulls) = (Vec::new(), NullBufferBuilder::new(0));
        Ok(match data_type {
            DataType::Utf8View => Self::String(StringViewBuilder::with_capacity(0)),
            DataType::Boolean => Self::Leaf(Box::new(BooleanBuilder::new())),
            DataType::Binary => Self::Leaf(Box::new(BinaryBuilder::new())),
            DataType::Int8 => leaf::<Int8Type>(data_type, parse::integer),
            DataType::Int16 => leaf::<Int16Type>(data_type, parse::integer),
            DataType::Int32 => leaf::<Int32Type>(data_type, parse::integer),
            DataType::Int64 => leaf::<Int64Type>(data_type, move |t| {
                parse::integer(t).filter(|_| plain(t, usize::MAX))
            }),
            DataType::Float32 => leaf::<Float32Type>(data_type, parse::float),
            DataType::Float64 => leaf::<Float64Type>(data_type, move |t| {
                parse::float(t).filter(|_| plain(t, DOUBLE_DIGITS) && exact(t))
            }),
            &DataType::Decimal128(precision, scale) => {
                leaf::<Decimal128Type>(data_type, move |text| {
                    parse::decimal(text, precision, scale)
                })
            }
            DataType::Date32 => {
                let times = times.clone();
                leaf::<Date32Type>(data_type, move |text| times.date(text))
            }
            DataType::Timestamp(_, of_instants) => {
                let (times, zone) =
                    (times.clone(), of_instants.as_ref().map_or(Zone::UTC, |_| zone));
                leaf::<TimestampMicrosecondType>(data_type, move |text| times.timestamp(text, zone))
            }
            &VARIANT => Self::Variant(LargeBinaryBuilder::new()),
            DataType::Struct(fields) => {
                Self::Struct { fields: fields.clone(), children: builders(fields)?, nulls }
            }
            DataType::List(field) => Self::Repeated {
                children: builders(std::slice::from_ref(field))?,
                field: field.clone(),
                lengths,
                nulls,
            },
            DataType::Map(field, _) => Self::Repeated {
                children: builders(pair(field))?,
                field: field.clone(),
                lengths,
                nulls,
            },
            other => return Err(Fault::new(format!("text cannot be read as {other}"))),
        })
    }

    pub(crate) fn push(&mut self, cell: Cell) -> Fit {
        let raw = match cell {
            Cell::Text(text) | Cell::Marked { written: text, .. } => return self.push_text(text),
            Cell::Json(raw) => raw,
        };
        if let Self::Variant(variants) = self {
            let encoded = Tree::from_json(raw).ok().and_then(|tree| tree.encode().ok());
            variants.append_option(encoded.as_ref());
            return if encoded.is_some() { Fit::Whole } else { Fit::Misfit };
        }
        match (Json::open(raw), &mut *self) {
            (Some(Json::Null), _) => {
                self.push_null();
                Fit::Whole
            }
            (Some(Json::String(text)), Self::String(_) | Self::Leaf(_)) => self.push_text(&text),
            (_, Self::String(_) | Self::Leaf(_)) => self.push_text(raw),
            (Some(Json::Object(members)), Self::Struct { fields, children, nulls }) => {
                let (mut fit, mut filled) = (Fit::Whole, vec![false; fields.len()]);
                for (name, value) in members.0 {
                    fit = fit.max(
                        match fields.iter().position(|field| same_name(field.name(), &name)) {
                            Some(index) if std::mem::replace(&mut filled[index], true) => {
                                Fit::Misfit
                            }
                            Some(index) => children[index].push(Cell::Json(value)),
                            None => Fit::NewField(name.into()),
                        },
                    );
                }
                children
                    .iter_mut()
                    .zip(filled)
                    .filter(|(_, filled)| !filled)
                    .for_each(|(child, _)| child.push_null());
                nulls.append_non_null();
                fit
            }
            (Some(Json::Array(items)), Self::Repeated { children, lengths, nulls, .. })
                if children.len() == 1 =>
            {
                lengths.push(items.len());
                nulls.append_non_null();
                items
                    .into_iter()
                    .map(|item| children[0].push(Cell::Json(item)))
                    .fold(Fit::Whole, Fit::max)
            }
            (Some(Json::Object(members)), Self::Repeated { children, lengths, nulls, .. })
                if matches!(children[..], [Self::String(_), _]) =>
            {
                lengths.push(members.0.len());
                nulls.append_non_null();
                let mut entry = |key: &str, value| {
                    children[0].push_text(key).max(children[1].push(Cell::Json(value)))
                };
                members.0.iter().map(|(key, value)| entry(key, value)).fold(Fit::Whole, Fit::max)
            }
            _ => {
                self.push_null();
                Fit::Misfit
            }
        }
    }

    /// For a column of numbers. Without `plain`, the value is no number.
    pub(crate) fn push_number(&mut self, plain: Option<&str>) -> Fit {
        let Some(plain) = plain else {
            self.push_null();
            return Fit::Misfit;
        };
        self.push_text(plain)
    }

    fn push_text(&mut self, text: &str) -> Fit {
        match self {
            Self::String(strings) => strings.append_value(text),
            Self::Leaf(leaf) => {
                let text = Some(text.trim_ascii()).filter(|text| !text.is_empty());
                if !leaf.push(text) && text.is_some() {
                    return Fit::Misfit;
                }
            }
            // A nested value in a CSV field is written as JSON.
            _ => return self.push(Cell::Json(text.trim_ascii())),
        }
        Fit::Whole
    }

    pub(crate) fn push_null(&mut self) {
        match self {
            Self::String(strings) => strings.append_null(),
            Self::Variant(variants) => variants.append_null(),
            Self::Leaf(leaf) => drop(leaf.push(None)),
            Self::Struct { children, nulls, .. } => {
                children.iter_mut().for_each(Self::push_null);
                nulls.append_null();
            }
            Self::Repeated { lengths, nulls, .. } => {
                lengths.push(0);
                nulls.append_null();
            }
        }
    }

    /// Takes the values so far.
    pub(crate) fn finish(&mut self) -> ArrayRef {
        let finish_all =
            |children: &mut [Self]| children.iter_mut().map(Self::finish).collect::<Vec<_>>();
        match self {
            Self::String(strings) => Arc::new(strings.finish()),
            Self::Leaf(leaf) => leaf.finish(),
            Self::Variant(variants) => Arc::new(variants.finish()),
            Self::Struct { children, nulls, .. } if children.is_empty() => {
                Arc::new(StructArray::new_empty_fields(nulls.len(), nulls.finish()))
            }
            Self::Struct { fields, children, nulls } => {
                Arc::new(StructArray::new(fields.clone(), finish_all(children), nulls.finish()))
            }
            Self::Repeated { field, children, lengths, nulls } => {
                let (offsets, mut values) =
                    (OffsetBuffer::from_lengths(lengths.drain(..)), finish_all(children));
                if values.len() == 1 {
                    return Arc::new(ListArray::new(
                        field.clone(),
                        offsets,
                        values.remove(0),
                        nulls.finish(),
                    ));
                }
                let entries = StructArray::new(pair(field).into(), values, None);
                Arc::new(MapArray::new(field.clone(), offsets, entries, nulls.finish(), false))
            }
        }
    }
}

impl<T: ArrowPrimitiveType, F: Fn(&str) -> Option<T::Native>> Leaf for (PrimitiveBuilder<T>, F) {
    fn push(&mut self, text: Option<&str>) -> bool {
        let value = text.and_then(&self.1);
        self.0.append_option(value);
        value.is_some()
    }

    fn finish(&mut self) -> ArrayRef {
        Arc::new(self.0.finish())
    }
}

impl Leaf for BooleanBuilder {
    fn push(&mut self, text: Option<&str>) -> bool {
        let value = text.and_then(parse::boolean);
        self.append_option(value);
        value.is_some()
    }

    fn finish(&mut self) -> ArrayRef {
        Arc::new(BooleanBuilder::finish(self))
    }
}

impl Leaf for BinaryBuilder {
    fn push(&mut self, text: Option<&str>) -> bool {
        self.append_option(text);
        text.is_some()
    }

    fn finish(&mut self) -> ArrayRef {
        Arc::new(BinaryBuilder::finish(self))
    }
}
