//! One value of any type, for kernels that work a row at a time.

use std::borrow::Cow;
use std::cmp::Ordering;

/// A value without its type, which its kernel knows. Values of one type are ordered as Spark orders
/// them.
#[derive(Clone, Debug, Default)]
pub(crate) enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    /// An integer, or the days, microseconds or months of a date, timestamp or interval.
    Int(i64),
    /// A DOUBLE or a FLOAT.
    Float(f64),
    /// A decimal's units.
    Decimal(i128),
    Str(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// An array's elements or a struct's fields.
    List(Vec<Value<'a>>),
    Map(Vec<(Value<'a>, Value<'a>)>),
}

/// The accessors give an empty value for the wrong variant: binding has made sure of the types.
impl<'a> Value<'a> {
    pub(crate) fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Decimal(units) => Value::Decimal(units),
            Self::Str(text) => Value::Str(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::List(items) => items.into_iter().map(Self::into_owned).collect(),
            Self::Map(entries) => Value::Map(
                entries
                    .into_iter()
                    .map(|(key, value)| (key.into_owned(), value.into_owned()))
                    .collect(),
            ),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub(crate) fn int(&self) -> i64 {
        if let Self::Int(value) = self { *value } else { 0 }
    }

    pub(crate) fn float(&self) -> f64 {
        if let Self::Float(value) = self { *value } else { 0.0 }
    }

    /// The units of a decimal, or an integer.
    pub(crate) fn units(&self) -> i128 {
        if let Self::Decimal(units) = self { *units } else { self.int().into() }
    }

    pub(crate) fn str(&self) -> &str {
        if let Self::Str(text) = self { text } else { "" }
    }

    /// The bytes of a binary value or a string.
    pub(crate) fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { self.str().as_bytes() }
    }

    pub(crate) fn list(&self) -> &[Value<'a>] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub(crate) fn entries(&self) -> &[(Value<'a>, Value<'a>)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    /// What it takes besides itself, with the texts that it only borrows.
    #[inline]
    pub(crate) fn bytes_within(&self) -> usize {
        #[recursive::recursive]
        fn of_all<'v>(values: &mut dyn Iterator<Item = &'v Value<'v>>) -> usize {
            values.map(|value| size_of::<Value>() + value.bytes_within()).sum()
        }
        match self {
            Self::List(items) => of_all(&mut items.iter()),
            Self::Map(entries) => of_all(&mut entries.iter().flat_map(|(key, value)| [key, value])),
            flat => flat.bytes().len(),
        }
    }

    /// With one zero and one NaN.
    pub(crate) fn normalized(&self) -> Self {
        match self {
            Self::Float(value) => Self::Float(normalize(*value)),
            Self::List(items) => items.iter().map(Self::normalized).collect(),
            Self::Map(entries) => Self::Map(
                entries.iter().map(|(key, value)| (key.normalized(), value.normalized())).collect(),
            ),
            other => other.clone(),
        }
    }
}

#[inline]
pub(super) fn normalize(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }
}

impl Ord for Value<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => {
                normalize(*left).total_cmp(&normalize(*right))
            }
            (Self::Decimal(left), Self::Decimal(right)) => left.cmp(right),
            (Self::Str(left), Self::Str(right)) => left.cmp(right),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            (Self::List(left), Self::List(right)) => left.cmp(right),
            (Self::Map(left), Self::Map(right)) => left.cmp(right),
            _ => other.is_null().cmp(&self.is_null()),
        }
    }
}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value<'_> {}

macro_rules! convert {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(bool => Bool, i64 => Int, f64 => Float, &'a str => Str, String => Str, Cow<'a, str> => Str);
convert!(&'a [u8] => Bytes, Vec<u8> => Bytes);

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
