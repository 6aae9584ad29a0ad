//! A table's columns: how to find each in a data file, and how to bring what is there to the table's type.

use std::mem::discriminant;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, make_array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef};
use arrow::error::ArrowError;
use itertools::Itertools;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::{Error, Result};

/// `array` as `data_type`. Struct fields match by name and missing ones are NULL. A value that does not fit is an error.
pub fn conform(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    Column::of("", data_type).conform(array)
}

/// A column, or a part of a nested one.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    /// Its name in data files and statistics, which a rename leaves alone.
    pub stored_name: String,
    /// Its Parquet field id, if the table finds columns by id.
    pub id: Option<i32>,
    pub data_type: DataType,
    /// A struct's fields, a list's element, or a map's key and value.
    pub children: Vec<Column>,
}

impl Column {
    pub(crate) fn new(name: &str, data_type: DataType) -> Self {
        Self { name: name.to_owned(), stored_name: name.to_owned(), id: None, data_type, children: Vec::new() }
    }

    pub(crate) fn structure(name: &str, fields: Vec<Column>) -> Self {
        let data_type = DataType::Struct(fields.iter().map(Column::field).collect());
        Self { children: fields, ..Self::new(name, data_type) }
    }

    pub(crate) fn list(name: &str, element: Column) -> Self {
        let data_type = DataType::List(Arc::new(Field::new("element", element.data_type.clone(), true)));
        Self { children: vec![element], ..Self::new(name, data_type) }
    }

    pub(crate) fn map(name: &str, key: Column, value: Column) -> Self {
        let pair =
            vec![Field::new("key", key.data_type.clone(), false), Field::new("value", value.data_type.clone(), true)];
        let data_type = DataType::Map(Arc::new(Field::new_struct("key_value", pair, false)), false);
        Self { children: vec![key, value], ..Self::new(name, data_type) }
    }

    fn of(name: &str, data_type: &DataType) -> Self {
        let of = |field: &FieldRef| Self::of(field.name(), field.data_type());
        match data_type {
            DataType::Struct(fields) => Self::structure(name, fields.iter().map(of).collect()),
            DataType::List(element) => Self::list(name, of(element)),
            DataType::Map(pair, _) => match <[Self; 2]>::try_from(of(pair).children) {
                Ok([key, value]) => Self::map(name, key, value),
                Err(_) => Self::new(name, data_type.clone()),
            },
            _ => Self::new(name, data_type.clone()),
        }
    }

    /// Whether this is `older`, with at most some nested fields added.
    pub(crate) fn extends(&self, older: &Column) -> bool {
        let is_kept = |old: &Column| self.children.iter().any(|new| new.name == old.name && new.extends(old));
        match older.data_type.is_nested() {
            true => {
                discriminant(&self.data_type) == discriminant(&older.data_type) && older.children.iter().all(is_kept)
            }
            false => self.data_type == older.data_type,
        }
    }

    pub(crate) fn field(&self) -> Field {
        Field::new(&self.name, self.data_type.clone(), true)
    }

    /// What stays the same for as long as this column reads the same stored values.
    pub(crate) fn identity(&self) -> String {
        let own = self.id.map_or_else(|| self.stored_name.clone(), |id| format!("#{id}"));
        if self.children.is_empty() {
            own
        } else {
            format!("{own}({})", self.children.iter().map(Self::identity).join(","))
        }
    }

    /// Which of a file's fields holds this column.
    pub(crate) fn find(&self, fields: &Fields) -> Option<usize> {
        let id = |field: &FieldRef| field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse::<i32>().ok();
        if self.id.is_some() && fields.iter().any(|field| id(field).is_some()) {
            return fields.iter().position(|field| id(field) == self.id);
        }
        let exact = fields.iter().position(|field| *field.name() == self.stored_name);
        exact.or_else(|| fields.iter().position(|field| field.name().eq_ignore_ascii_case(&self.stored_name)))
    }

    /// The values of `array`, which may be of an older or a merely physical type, as this column's type.
    pub(crate) fn conform(&self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        Ok(match (array.data_type(), &self.data_type, &self.children[..]) {
            (from, to, []) if from == to => array.clone(),
            (DataType::Null, to, _) | (_, to @ DataType::Null, _) => new_null_array(to, array.len()),
            (DataType::Struct(stored), DataType::Struct(fields), children) => {
                let array = array.as_struct();
                let conform = |child: &Column| match child.find(stored) {
                    Some(index) => child.conform(array.column(index)),
                    None => Ok(new_null_array(&child.data_type, array.len())),
                };
                let children = children.iter().map(conform).try_collect()?;
                Arc::new(StructArray::try_new_with_length(
                    fields.clone(),
                    children,
                    array.nulls().cloned(),
                    array.len(),
                )?)
            }
            (DataType::List(_), DataType::List(field), [element]) => {
                let list = array.as_list::<i32>();
                let values = element.conform(list.values())?;
                Arc::new(ListArray::try_new(field.clone(), list.offsets().clone(), values, list.nulls().cloned())?)
            }
            (DataType::Map(..), DataType::Map(field, _), [key, value]) => {
                let map = array.as_map();
                let DataType::Struct(pair) = field.data_type() else { unreachable!("made by `Column::map`") };
                let pairs = vec![key.conform(map.keys())?, value.conform(map.values())?];
                let pairs = StructArray::try_new(pair.clone(), pairs, None)?;
                Arc::new(MapArray::try_new(field.clone(), map.offsets().clone(), pairs, map.nulls().cloned(), false)?)
            }
            // The zone is always UTC, so only the label differs.
            (DataType::Timestamp(from, _), DataType::Timestamp(to, _), _) if from == to => self.relabel(array)?,
            (DataType::Interval(IntervalUnit::YearMonth), DataType::Int32, _) => self.relabel(array)?,
            (_, to, _) => cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?,
        })
    }

    fn relabel(&self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        Ok(make_array(array.to_data().into_builder().data_type(self.data_type.clone()).build()?))
    }
}

/// The columns of one version of a table.
#[derive(Debug)]
pub(crate) struct Columns {
    pub all: Vec<Column>,
    pub schema: SchemaRef,
}

impl Columns {
    pub(crate) fn new(all: Vec<Column>) -> Arc<Self> {
        let schema = Arc::new(Schema::new(all.iter().map(Column::field).collect::<Fields>()));
        Arc::new(Self { all, schema })
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let exact = self.all.iter().position(|column| column.name == name);
        exact.or_else(|| self.all.iter().position(|column| column.name.eq_ignore_ascii_case(name)))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Column> {
        self.position(name).map(|index| &self.all[index])
    }

    pub(crate) fn require(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| Error::Invalid(format!("the table has no column `{name}`")))
    }
}

/// The type that Delta and Iceberg both spell `decimal(precision, scale)`.
pub(crate) fn decimal_type(text: &str) -> Option<DataType> {
    let (precision, scale) = text.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
    let (precision, scale) = (precision.trim().parse::<u8>().ok()?, scale.trim().parse::<u8>().ok()?);
    ((1..=38).contains(&precision) && scale <= precision).then_some(DataType::Decimal128(precision, scale as i8))
}
