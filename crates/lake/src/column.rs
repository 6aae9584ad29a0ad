//! A table's columns: how to find each in a data file, and how to bring what is there to the
//! table's type.

use std::mem::discriminant;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, ListArray, MapArray, StringViewArray, StructArray,
    TimestampMicrosecondArray, UInt32Array, make_array, new_null_array,
};
use arrow::compute::kernels::cast_utils::{parse_decimal, string_to_datetime};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{
    DataType, Decimal128Type, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef,
};
use arrow::error::ArrowError;
use atoll_types::variant::VARIANT;
use atoll_types::{BINARY_COLLATION, COLLATIONS, DECLARED_TYPE, FOREIGN_TYPE, list_type, map_type};
use chrono::Utc;
use itertools::Itertools;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use uuid::Uuid;

use crate::{Error, Result, variant};

/// `array` as `data_type`. Struct fields match by name and missing ones are NULL. A value that does
/// not fit is an error.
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
    /// If set, the names to look for in place of `stored_name` in a file that has no ids.
    pub mapped_names: Option<Vec<String>>,
    /// An array of one element: its value in a file that lacks it, if that is not NULL.
    pub default: Option<ArrayRef>,
    pub data_type: DataType,
    /// The type as Spark spells it, if there is a CHAR or a VARCHAR in it. Only SQL gives that a
    /// meaning.
    pub declared_type: Option<String>,
    /// Of a string that is not compared by its bytes. Only SQL gives that a meaning, too.
    pub collation: Option<String>,
    /// The table's name for a type that Atoll lacks, in it or as it. It then stands as VOID.
    pub foreign_type: Option<String>,
    /// A struct's fields, a list's element, or a map's key and value.
    pub children: Vec<Column>,
}

impl Column {
    pub(crate) fn new(name: &str, data_type: DataType) -> Self {
        Self {
            name: name.to_owned(),
            stored_name: name.to_owned(),
            id: None,
            mapped_names: None,
            default: None,
            data_type,
            declared_type: None,
            collation: None,
            foreign_type: None,
            children: Vec::new(),
        }
    }

    pub(crate) fn foreign(name: &str, type_name: &str) -> Self {
        Self { foreign_type: Some(type_name.into()), ..Self::new(name, DataType::Null) }
    }

    /// A nested column, unless a part of it is foreign.
    fn nested(name: &str, data_type: DataType, children: Vec<Column>) -> Self {
        match children.iter().find_map(|child| child.foreign_type.as_ref()) {
            Some(type_name) => Self::foreign(name, type_name),
            None => Self { children, ..Self::new(name, data_type) },
        }
    }

    /// The strings in it, at any depth and in order.
    pub(crate) fn strings_mut(&mut self) -> Vec<&mut Self> {
        match self.data_type {
            DataType::Utf8View => vec![self],
            _ => self.children.iter_mut().flat_map(Self::strings_mut).collect(),
        }
    }

    pub(crate) fn structure(name: &str, fields: Vec<Column>) -> Self {
        let data_type = DataType::Struct(fields.iter().map(Column::field).collect());
        Self::nested(name, data_type, fields)
    }

    pub(crate) fn list(name: &str, element: Column) -> Self {
        let data_type = list_type(element.data_type.clone());
        Self::nested(name, data_type, vec![element])
    }

    pub(crate) fn map(name: &str, key: Column, value: Column) -> Self {
        let data_type = map_type(key.data_type.clone(), value.data_type.clone());
        Self::nested(name, data_type, vec![key, value])
    }

    pub(crate) fn of(name: &str, data_type: &DataType) -> Self {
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
        let is_kept =
            |old: &Column| self.children.iter().any(|new| new.name == old.name && new.extends(old));
        match older.data_type.is_nested() {
            true => {
                discriminant(&self.data_type) == discriminant(&older.data_type)
                    && older.children.iter().all(is_kept)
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
        let id =
            |field: &FieldRef| field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse::<i32>().ok();
        if self.id.is_some() && fields.iter().any(|field| id(field).is_some()) {
            return fields.iter().position(|field| id(field) == self.id);
        }
        if let Some(names) = &self.mapped_names {
            return fields.iter().position(|field| names.contains(field.name()));
        }
        let exact = fields.iter().position(|field| *field.name() == self.stored_name);
        exact.or_else(|| fields.iter().position(|field| same_name(field.name(), &self.stored_name)))
    }

    pub(crate) fn value_if_absent(&self) -> ArrayRef {
        self.default.clone().unwrap_or_else(|| new_null_array(&self.data_type, 1))
    }

    /// The values of `array`, which may be of an older or a merely physical type, as this column's
    /// type.
    pub(crate) fn conform(&self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        Ok(match (array.data_type(), &self.data_type, &self.children[..]) {
            _ if let Some(foreign) = &self.foreign_type => {
                return Err(ArrowError::ExternalError(
                    format!("the type `{foreign}` is not supported").into(),
                ));
            }
            (from, to, []) if from == to => array.clone(),
            (DataType::Struct(_), &VARIANT, _) => variant::read(array)?,
            (&VARIANT, DataType::Struct(_), []) => variant::write(array)?,
            (DataType::Null, to, _) | (_, to @ DataType::Null, _) => {
                new_null_array(to, array.len())
            }
            (DataType::Struct(stored), DataType::Struct(fields), children) => {
                let array = array.as_struct();
                let conform = |child: &Column| match child.find(stored) {
                    Some(index) => child.conform(array.column(index)),
                    None => repeat(&child.value_if_absent(), array.len()),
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
                Arc::new(ListArray::try_new(
                    field.clone(),
                    list.offsets().clone(),
                    values,
                    list.nulls().cloned(),
                )?)
            }
            (DataType::Map(..), DataType::Map(field, _), [key, value]) => {
                let map = array.as_map();
                let DataType::Struct(pair) = field.data_type() else {
                    unreachable!("made by `Column::map`")
                };
                let pairs = vec![key.conform(map.keys())?, value.conform(map.values())?];
                let pairs = StructArray::try_new(pair.clone(), pairs, None)?;
                Arc::new(MapArray::try_new(
                    field.clone(),
                    map.offsets().clone(),
                    pairs,
                    map.nulls().cloned(),
                    false,
                )?)
            }
            // The bounds is always UTC, so only the label differs.
            (DataType::Timestamp(from, _), DataType::Timestamp(to, _), _) if from == to => {
                self.relabel(array)?
            }
            (DataType::Interval(IntervalUnit::YearMonth), DataType::Int32, _) => {
                self.relabel(array)?
            }
            (DataType::FixedSizeBinary(16), DataType::Utf8View, _) => {
                let text = |bytes: Option<&[u8]>| Some(Uuid::from_slice(bytes?).ok()?.to_string());
                Arc::new(array.as_fixed_size_binary().iter().map(text).collect::<StringViewArray>())
            }
            (_, to, _) => cast_exactly(array, to)?,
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
        let field = |column: &Column| {
            let mut own = column.clone();
            let collations =
                own.strings_mut().into_iter().map(|string| string.collation.take()).collect_vec();
            let collations = collations.iter().any(Option::is_some).then(|| {
                collations.iter().map(|name| name.as_deref().unwrap_or(BINARY_COLLATION)).join(",")
            });
            let notes = [
                (DECLARED_TYPE, own.declared_type),
                (COLLATIONS, collations),
                (FOREIGN_TYPE, own.foreign_type),
            ];
            column.field().with_metadata(
                notes.into_iter().filter_map(|(key, note)| Some((key.into(), note?))).collect(),
            )
        };
        let schema = Arc::new(Schema::new(all.iter().map(field).collect::<Fields>()));
        Arc::new(Self { all, schema })
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let exact = self.all.iter().position(|column| column.name == name);
        exact.or_else(|| self.all.iter().position(|column| same_name(&column.name, name)))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Column> {
        self.position(name).map(|index| &self.all[index])
    }

    pub(crate) fn require(&self, name: &str) -> Result<usize> {
        self.position(name)
            .ok_or_else(|| Error::Invalid(format!("the table has no column `{name}`")))
    }
}

/// Whether two names differ at most in letter case.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The type that Delta and Iceberg both spell `decimal(precision, scale)`.
pub(crate) fn decimal_type(text: &str) -> Option<DataType> {
    let (precision, scale) = text.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
    let (precision, scale) =
        (precision.trim().parse::<u8>().ok()?, scale.trim().parse::<u8>().ok()?);
    ((1..=38).contains(&precision) && scale <= precision)
        .then_some(DataType::Decimal128(precision, scale as i8))
}

fn cast_exactly(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// An array of the one value that a table's metadata gives as text.
pub(crate) fn parse_value(text: &str, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    match *data_type {
        // Unlike the cast, this understands the exponents that Java writes.
        DataType::Decimal128(precision, scale) => {
            let value = parse_decimal::<Decimal128Type>(text, precision, scale)?;
            Ok(Arc::new(Decimal128Array::from(vec![value]).with_data_type(data_type.clone())))
        }
        DataType::Timestamp(..) if let Some(micros) = distant_time(text) => Ok(Arc::new(
            TimestampMicrosecondArray::from(vec![micros]).with_data_type(data_type.clone()),
        )),
        _ => cast_exactly(&arrow::array::StringArray::from(vec![text]), data_type),
    }
}

/// The microseconds of a time whose year has a sign or more than four digits, which Arrow writes
/// and does not read.
fn distant_time(text: &str) -> Option<i64> {
    /// The calendar repeats itself every 400 years.
    const CYCLE_MICROS: i128 = 146_097 * 86_400_000_000;
    let year_ends = 1 + text.get(1..)?.find('-')?;
    let (year, rest) = Some(text.split_at(year_ends)).filter(|(year, _)| year.len() > 4)?;
    let years_after_2000 = i128::from(year.parse::<i32>().ok()?) - 2000;
    let nearby =
        string_to_datetime(&Utc, &format!("{}{rest}", 2000 + years_after_2000.rem_euclid(400)))
            .ok()?;
    (i128::from(nearby.timestamp_micros()) + years_after_2000.div_euclid(400) * CYCLE_MICROS)
        .try_into()
        .ok()
}

/// The one element of `value`, `count` times.
pub(crate) fn repeat(value: &dyn Array, count: usize) -> Result<ArrayRef, ArrowError> {
    take(value, &UInt32Array::from_value(0, count), None)
}
