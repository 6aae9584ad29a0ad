//! SQL's types, and the one Arrow type that holds the values of each.
//!
//! Tables, files and expressions must agree on that Arrow type down to the name of a list's
//! element, so all of them take it from here.
//!
//! A [`SqlType`] says more than its Arrow type does: `CHAR(3)` and `STRING` are both held as
//! `Utf8View`. Whatever decides what a value *means* therefore asks for the [`SqlType`], and only
//! the kernels that compute on arrays go by the Arrow type.
//!
//! They must also agree on what the values are: [`calendar`] and [`datetime`] have dates, times and
//! zones, and [`variant`] the bytes of a VARIANT.

pub mod calendar;
pub mod datetime;
pub mod variant;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use recursive::recursive;

/// The time zone in which instants are stored, and in which plans read them as dates and times.
pub const UTC: &str = "UTC";

/// The key under which Spark keeps a column's type in its metadata, if there is a CHAR or a VARCHAR
/// in it. The value is such as `char(3)` or `struct<a:int,b:array<varchar(2)>>`.
pub const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

/// The key of a column's metadata that lists the collation of each string in its type, in order and
/// parted by commas. It is absent if all are [`BINARY_COLLATION`].
pub const COLLATIONS: &str = "atoll.collations";

/// The collation of a plain STRING, which compares bytes.
pub const BINARY_COLLATION: &str = "UTF8_BINARY";

/// The key of a field's metadata that names its type in its table, if Atoll has no such type. It
/// then stands as VOID, and must not be read.
pub const FOREIGN_TYPE: &str = "atoll.foreign_type";

/// Whether a value has parts, and so no bounds, no index and no one leaf in a Parquet file.
pub fn has_parts(data_type: &DataType) -> bool {
    data_type.is_nested() || *data_type == variant::VARIANT
}

/// A type of Spark SQL. Any value may be NULL, except a map's key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// The type of a bare NULL.
    Void,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: i8,
    },
    String,
    /// A string that is read and compared as if padded with spaces to this many characters.
    Char(i32),
    /// A string of at most this many characters.
    Varchar(i32),
    /// A string that is compared by the collation of this name, in capitals.
    Collated(String),
    Binary,
    /// A value that carries its own type, as one of JSON does.
    Variant,
    Date,
    /// An instant.
    Timestamp,
    /// A date and a time of day, in no time zone.
    TimestampNtz,
    YearMonthInterval,
    DayTimeInterval,
    Array(Box<SqlType>),
    Map {
        key: Box<SqlType>,
        value: Box<SqlType>,
    },
    Struct(Vec<(String, SqlType)>),
    /// An Arrow type that SQL has no name for, such as that of a row's position in a table.
    Internal(DataType),
}

impl SqlType {
    /// The Arrow type that holds its values.
    #[recursive]
    pub fn to_arrow(&self) -> DataType {
        match self {
            Self::Void => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale),
            Self::String | Self::Char(_) | Self::Varchar(_) | Self::Collated(_) => {
                DataType::Utf8View
            }
            Self::Variant => variant::VARIANT,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
            Self::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::YearMonthInterval => DataType::Interval(IntervalUnit::YearMonth),
            Self::DayTimeInterval => DataType::Duration(TimeUnit::Microsecond),
            Self::Array(element) => list_type(element.to_arrow()),
            Self::Map { key, value } => map_type(key.to_arrow(), value.to_arrow()),
            Self::Struct(fields) => {
                struct_type(fields.iter().map(|(name, field)| (name, field.to_arrow())))
            }
            Self::Internal(data_type) => data_type.clone(),
        }
    }

    /// The plainest type whose values are held so: a STRING, and never a CHAR.
    #[recursive]
    pub fn from_arrow(data_type: &DataType) -> Self {
        let of_field = |field: &Field| Self::from_arrow(field.data_type());
        match data_type {
            DataType::Null => Self::Void,
            DataType::Boolean => Self::Boolean,
            DataType::Int8 => Self::TinyInt,
            DataType::Int16 => Self::SmallInt,
            DataType::Int32 => Self::Int,
            DataType::Int64 => Self::BigInt,
            DataType::Float32 => Self::Float,
            DataType::Float64 => Self::Double,
            &DataType::Decimal128(precision, scale) => Self::Decimal { precision, scale },
            DataType::Utf8View | DataType::Utf8 => Self::String,
            DataType::Binary => Self::Binary,
            &variant::VARIANT => Self::Variant,
            DataType::Date32 => Self::Date,
            DataType::Timestamp(_, Some(_)) => Self::Timestamp,
            DataType::Timestamp(_, None) => Self::TimestampNtz,
            DataType::Interval(_) => Self::YearMonthInterval,
            DataType::Duration(_) => Self::DayTimeInterval,
            DataType::List(element) => Self::Array(of_field(element).into()),
            DataType::Map(entry, _)
                if let DataType::Struct(pair) = entry.data_type()
                    && let [key, value] = &pair[..] =>
            {
                Self::Map { key: of_field(key).into(), value: of_field(value).into() }
            }
            DataType::Struct(fields) => Self::Struct(
                fields.iter().map(|field| (field.name().clone(), of_field(field))).collect(),
            ),
            other => Self::Internal(other.clone()),
        }
    }

    /// Each string in it, of whatever kind and at any depth, in order.
    #[recursive]
    pub fn strings_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::String | Self::Char(_) | Self::Varchar(_) | Self::Collated(_) => vec![self],
            Self::Array(element) => element.strings_mut(),
            Self::Map { key, value } => {
                key.strings_mut().into_iter().chain(value.strings_mut()).collect()
            }
            Self::Struct(fields) => {
                fields.iter_mut().flat_map(|(_, field)| field.strings_mut()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The collation of each string in it, in order.
    pub fn collations(&self) -> Vec<String> {
        let name = |string: &mut Self| match string {
            Self::Collated(name) => name.clone(),
            _ => BINARY_COLLATION.into(),
        };
        self.clone().strings_mut().into_iter().map(name).collect()
    }

    /// The same type, with these collations for its strings, in order.
    pub fn collated<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        for (string, name) in self.strings_mut().into_iter().zip(names) {
            if name != BINARY_COLLATION {
                *string = Self::Collated(name.into());
            } else if matches!(string, Self::Collated(_)) {
                *string = Self::String;
            }
        }
        self
    }

    /// Whether it is a CHAR or a VARCHAR, or holds one at any depth.
    #[recursive]
    pub fn has_length_limit(&self) -> bool {
        match self {
            Self::Char(_) | Self::Varchar(_) => true,
            Self::Array(element) => element.has_length_limit(),
            Self::Map { key, value } => key.has_length_limit() || value.has_length_limit(),
            Self::Struct(fields) => fields.iter().any(|(_, field)| field.has_length_limit()),
            _ => false,
        }
    }
}

/// The Arrow type of `ARRAY<element>`.
pub fn list_type(element: DataType) -> DataType {
    DataType::List(Arc::new(Field::new("element", element, true)))
}

/// The Arrow type of `MAP<key, value>`.
pub fn map_type(key: DataType, value: DataType) -> DataType {
    let pair = vec![Field::new("key", key, false), Field::new("value", value, true)];
    let entry = Field::new("key_value", DataType::Struct(pair.into()), false);
    DataType::Map(Arc::new(entry), false)
}

/// The Arrow type of `STRUCT<name: type, …>`.
pub fn struct_type<S: Into<String>>(fields: impl IntoIterator<Item = (S, DataType)>) -> DataType {
    let fields = fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true));
    DataType::Struct(fields.collect())
}

#[cfg(test)]
mod tests {
    use super::SqlType::{self, *};

    fn nested(leaf: SqlType) -> SqlType {
        let map = Map { key: Int.into(), value: Array(leaf.into()).into() };
        Struct(vec![("id".into(), BigInt), ("by_key".into(), map)])
    }

    #[test]
    fn a_type_is_known_again_by_its_arrow_type() {
        let numbers =
            [TinyInt, SmallInt, Int, BigInt, Float, Double, Decimal { precision: 12, scale: 2 }];
        let times = [Date, Timestamp, TimestampNtz, YearMonthInterval, DayTimeInterval];
        for leaf in [Void, Boolean, String, Binary, Variant].into_iter().chain(numbers).chain(times)
        {
            let sql_type = nested(leaf);
            assert_eq!(SqlType::from_arrow(&sql_type.to_arrow()), sql_type);
            assert!(!sql_type.has_length_limit());
        }
    }

    #[test]
    fn a_length_is_known_only_to_the_sql_type() {
        for limited in [Char(3), Varchar(3)].map(nested) {
            assert!(limited.has_length_limit());
            assert_eq!(limited.to_arrow(), nested(String).to_arrow());
        }
    }
}
