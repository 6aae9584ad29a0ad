//! A VARIANT in memory: the `metadata` of Parquet's encoding, and then its `value`, as one run of
//! bytes. To every operator it is then just one more flat value.
//!
//! The encoding allows many spellings of one value, and a writer that compacts or shreds a file may
//! choose another. A deleted row is found by its bytes, so all values are written by
//! [`Tree::encode`], which has one spelling for each.

use std::borrow::Cow;
use std::fmt;

use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal4,
    VariantDecimal8, VariantDecimal16, VariantMetadata,
};
use recursive::recursive;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The Arrow type that holds variants. No other SQL type has it.
pub const VARIANT: DataType = DataType::LargeBinary;

const MOST_NESTING: usize = 1000;

/// The metadata and the value in what [`Tree::encode`] gave.
pub fn parts(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(VariantMetadata::new(bytes).size())
}

/// Reads what [`Tree::encode`] gave.
pub fn view(bytes: &[u8]) -> Variant<'_, '_> {
    let (metadata, value) = parts(bytes);
    Variant::new(metadata, value)
}

/// A variant that is yet to be encoded.
pub enum Tree<'a> {
    /// Neither an array nor an object.
    Plain(Variant<'a, 'a>),
    Text(Cow<'a, str>),
    Array(Vec<Tree<'a>>),
    Object(Vec<(Cow<'a, str>, Tree<'a>)>),
}

impl<'a> Tree<'a> {
    #[recursive]
    pub fn of(variant: Variant<'a, 'a>) -> Self {
        match variant {
            Variant::List(items) => Self::Array(items.iter().map(Self::of).collect()),
            Variant::Object(fields) => Self::Object(
                fields.iter().map(|(key, value)| (key.into(), Self::of(value))).collect(),
            ),
            plain => Self::Plain(plain),
        }
    }

    /// `None` if it has more than 38 digits.
    pub fn decimal(units: i128, scale: u8) -> Option<Self> {
        Some(Self::Plain(VariantDecimal16::try_new(units, scale).ok()?.into()))
    }

    /// Reads JSON. As in Spark, a number without an exponent keeps its digits if they are at most 38.
    pub fn from_json(text: &'a str) -> serde_json::Result<Self> {
        Self::from_raw(serde_json::from_str(text)?, 0)
    }

    #[recursive]
    fn from_raw(raw: &'a RawValue, depth: usize) -> serde_json::Result<Self> {
        if depth > MOST_NESTING {
            return Err(serde::de::Error::custom("it is nested more than 1,000 deep"));
        }
        let (text, within) = (raw.get(), |raw| Self::from_raw(raw, depth + 1));
        Ok(match text.as_bytes().first() {
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(items.into_iter().map(within).collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let fields = serde_json::Deserializer::from_str(text).deserialize_map(Fields)?;
                let fields = fields.into_iter().map(|(key, raw)| Ok((key.into(), within(raw)?)));
                Self::Object(fields.collect::<serde_json::Result<_>>()?)
            }
            Some(b'"') if text.contains('\\') => {
                Self::Text(serde_json::from_str::<String>(text)?.into())
            }
            Some(b'"') => Self::Text(text[1..text.len() - 1].into()),
            Some(b'n') => Self::Plain(Variant::Null),
            Some(b't' | b'f') => Self::Plain((text == "true").into()),
            _ => Self::number(text),
        })
    }

    fn number(text: &str) -> Self {
        if let Ok(integer) = text.parse::<i64>() {
            return Self::Plain(integer.into());
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let exact = || {
            Self::decimal(
                format!("{whole}{fraction}").parse().ok()?,
                fraction.len().try_into().ok()?,
            )
        };
        exact().unwrap_or_else(|| Self::Plain(text.parse().unwrap_or(f64::NAN).into()))
    }

    /// Fails if an object has a key twice.
    pub fn encode(self) -> Result<Vec<u8>, ArrowError> {
        let mut builder = VariantBuilder::new();
        self.write(&mut builder)?;
        let (mut bytes, value) = builder.try_finish()?;
        bytes.extend(value);
        Ok(bytes)
    }

    #[recursive]
    fn write<B: VariantBuilderExt>(self, to: &mut B) -> Result<(), ArrowError> {
        match self {
            Self::Plain(plain) => to.append_value(narrowest(plain)),
            Self::Text(text) => to.append_value(&*text),
            Self::Array(items) => {
                let mut list = to.try_new_list()?;
                items.into_iter().try_for_each(|item| item.write(&mut list))?;
                list.finish();
            }
            Self::Object(mut fields) => {
                fields.sort_by(|left, right| left.0.cmp(&right.0));
                if let Some(pair) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                    let twice = format!("an object has the key `{}` twice", pair[0].0);
                    return Err(ArrowError::ExternalError(twice.into()));
                }
                let mut object = to.try_new_object()?;
                for (key, value) in fields {
                    value.write(&mut ObjectFieldBuilder::new(&key, &mut object))?;
                }
                object.finish();
            }
        }
        Ok(())
    }
}

/// The units and the scale, if it is a decimal.
pub fn as_decimal(variant: &Variant) -> Option<(i128, u8)> {
    match variant {
        Variant::Decimal4(number) => Some((number.integer().into(), number.scale())),
        Variant::Decimal8(number) => Some((number.integer().into(), number.scale())),
        Variant::Decimal16(number) => Some((number.integer(), number.scale())),
        _ => None,
    }
}

/// The value, if it is an integer of any width.
pub fn as_integer(variant: &Variant) -> Option<i64> {
    match *variant {
        Variant::Int8(number) => Some(number.into()),
        Variant::Int16(number) => Some(number.into()),
        Variant::Int32(number) => Some(number.into()),
        Variant::Int64(number) => Some(number),
        _ => None,
    }
}

fn narrowest<'a>(plain: Variant<'a, 'a>) -> Variant<'a, 'a> {
    let narrower = if let Some(number) = as_integer(&plain) {
        (i8::try_from(number).map(Variant::from).ok())
            .or_else(|| Some(i16::try_from(number).ok()?.into()))
            .or_else(|| Some(i32::try_from(number).ok()?.into()))
    } else if let Some((units, scale)) = as_decimal(&plain) {
        let in_four = || Some(VariantDecimal4::try_new(units.try_into().ok()?, scale).ok()?.into());
        in_four()
            .or_else(|| Some(VariantDecimal8::try_new(units.try_into().ok()?, scale).ok()?.into()))
    } else if let Variant::String(text) = plain {
        Some(text.into())
    } else {
        None
    };
    narrower.unwrap_or(plain)
}

/// Reads an object with all of its fields, where a map would drop those that repeat a key.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(json: &str) -> Vec<u8> {
        Tree::from_json(json).unwrap().encode().unwrap()
    }

    #[test]
    fn a_value_has_one_spelling() {
        let mut builder = VariantBuilder::new().with_field_names(["unused", "b", "a"]);
        let wide = VariantDecimal16::try_new(150, 2).unwrap();
        builder.new_object().with_field("b", 7_i64).with_field("a", wide).finish();
        let (metadata, value) = builder.finish();
        let foreign = Tree::of(Variant::new(&metadata, &value)).encode().unwrap();
        assert_eq!(foreign, encoded(r#"{"a": 1.50, "b": 7}"#));
        assert_eq!(foreign, encoded(r#"{"b": 7, "a": 1.50}"#));
        assert_eq!(Tree::of(view(&foreign)).encode().unwrap(), foreign);
    }
}
