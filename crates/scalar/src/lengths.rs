//! `CHAR(n)` and `VARCHAR(n)`.
//!
//! As in Spark, neither is a type of expressions. Such a column is a STRING whose field keeps the declared type in its
//! metadata. A longer value cannot be written to it. A CHAR is padded with spaces when it is read, since a Delta table
//! may hold it without them, and so is what it is compared with: in a `CHAR(3)`, `'NL '` equals `'NL'`.

use arrow::datatypes::{DataType, Field};
use itertools::Itertools;
use sqlparser::ast::{ArrayElemTypeDef as Element, CharacterLength, DataType as Sql};

use crate::types::{STRING, name, parts_of};
use crate::{Column, Dialect, Op, Result, Scalar, apply, bind_type, quote_identifier};

/// Spark's key for it, with a value such as `char(3)` or `struct<a:int,b:array<varchar(2)>>`.
const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

/// The function that pads a string to at least some length.
const PADDED: &str = "_padded";

/// A table's column of a type that Spark SQL names.
pub fn bind_field(name: &str, written: &Sql) -> Result<Field> {
    let (field, declared) = (Field::new(name, bind_type(written)?, true), spell(written)?);
    let has_limits = limits_in(&declared).any(|limit| limit.is_some());
    Ok(field.with_metadata(has_limits.then(|| (DECLARED_TYPE.into(), declared)).into_iter().collect()))
}

/// The operands of a comparison or of IN, padded to one length if they are CHAR columns and string constants.
pub fn pad_to_compare(operands: Vec<Scalar>) -> Result<Vec<Scalar>> {
    let of_column = |operand: &Scalar| operand.as_column()?.char_length();
    if operands.iter().all(|operand| of_column(operand).is_none()) {
        return Ok(operands);
    }
    let of_constant = |operand: &Scalar| operand.constant_str()?.chars().count().try_into().ok();
    let length = |operand: &Scalar| of_column(operand).or_else(|| of_constant(operand));
    let Some(lengths) = operands.iter().map(length).collect::<Option<Vec<_>>>() else { return Ok(operands) };
    let longest = lengths.iter().copied().max().unwrap_or_default();
    let pad = |(operand, length)| if length < longest { Ok(padded(operand, longest)?.fold()) } else { Ok(operand) };
    operands.into_iter().zip(lengths).map(pad).collect()
}

impl Scalar {
    /// What a query sees of this value, as the table's `column` stores it.
    pub fn read_from(self, column: &Field) -> Result<Self> {
        Shape::of(column).map_texts(self, 0, &|text, limit| match limit {
            Limit::Char(length) => padded(text, length),
            Limit::Varchar(_) => Ok(text),
        })
    }

    /// What the table's `column` is to store of this value. It fails on a row whose text is too long.
    pub fn stored_in(self, column: &Field) -> Result<Self> {
        let declared = column.metadata().get(DECLARED_TYPE).map_or("", String::as_str);
        let complaint = Self::string(format!("the column `{}` is {declared}, and a text for it has ", column.name()));
        let checked = Shape::of(column).map_texts(self, 0, &|text, limit| {
            let (Limit::Char(most) | Limit::Varchar(most)) = limit;
            let length = apply("length", vec![text.clone()])?;
            let words = vec![complaint.clone(), length.clone().cast(&STRING), Self::string(" characters")];
            let failure = Self::call(Op::Raise, vec![apply("concat", words)?], STRING);
            Ok(length.compare(Op::Gt, Self::int(most)).choose(failure, text))
        });
        checked?.without_length().read_from(column)
    }

    /// The same value, as a plain STRING if it is a CHAR.
    pub(crate) fn without_length(self) -> Self {
        if self.char_length().is_some() { Self::call(Op::Cast, vec![self], STRING) } else { self }
    }

    /// The text to which this only adds a CHAR's spaces, if it does.
    pub fn unpadded(&self) -> Option<&Self> {
        let is_padded = matches!(self.op(), Some(Op::Function(function)) if function.name() == PADDED);
        is_padded.then(|| self.args()[0].unpadded().unwrap_or(&self.args()[0]))
    }

    /// The n of a `CHAR(n)`, if this is such a column or is to become one.
    pub(crate) fn char_length(&self) -> Option<i32> {
        match self.unpadded() {
            Some(_) => self.args()[1].constant_int()?.try_into().ok(),
            None => self.as_column()?.char_length(),
        }
    }
}

impl Column {
    /// The field of a table that holds this column. A CHAR stays one, for the queries of that table.
    pub fn field(&self, name: &str) -> Field {
        let declared = self.char_length().map(|length| (DECLARED_TYPE.into(), format!("char({length})")));
        Field::new(name, self.data_type().clone(), true).with_metadata(declared.into_iter().collect())
    }
}

fn padded(text: Scalar, length: i32) -> Result<Scalar> {
    apply(PADDED, vec![text, Scalar::int(length)])
}

#[derive(Clone, Copy)]
enum Limit {
    Char(i32),
    Varchar(i32),
}

/// Where in a column's type the limits are.
enum Shape {
    Unlimited,
    Text(Limit),
    /// A struct's fields by name, a list's element, or a map's key and value.
    Nested(Vec<(String, Shape)>),
}

impl Shape {
    fn of(column: &Field) -> Self {
        let Some(declared) = column.metadata().get(DECLARED_TYPE) else { return Self::Unlimited };
        Self::take(column.data_type(), &mut limits_in(declared))
    }

    /// Gives each string in the type the next of the limits.
    fn take(data_type: &DataType, limits: &mut dyn Iterator<Item = Option<Limit>>) -> Self {
        if *data_type == STRING {
            return limits.next().flatten().map_or(Self::Unlimited, Self::Text);
        }
        let name_at = |at: usize| if let DataType::Struct(fields) = data_type { fields[at].name() } else { "" };
        let parts = parts_of(data_type).into_iter().enumerate();
        Self::Nested(parts.map(|(at, part)| (name_at(at).to_lowercase(), Self::take(part, limits))).collect())
    }

    /// The value with `change` made to each text in it that has a limit. It lies within `depth` lambdas.
    fn map_texts(
        &self,
        value: Scalar,
        depth: usize,
        change: &dyn Fn(Scalar, Limit) -> Result<Scalar>,
    ) -> Result<Scalar> {
        let data_type = value.data_type();
        let each = |shape: &Self, list: Scalar| {
            let element = Scalar::call(Op::Parameter(depth), Vec::new(), parts_of(&list.data_type())[0].clone());
            match shape.map_texts(element.clone(), depth + 1, change)? {
                body if body == element => Ok(list),
                body => apply(
                    "transform",
                    vec![list, Scalar::call(Op::Lambda, vec![element, body.clone()], body.data_type())],
                ),
            }
        };
        match (self, &data_type) {
            (Self::Text(limit), &STRING) => change(value, *limit),
            (Self::Nested(parts), DataType::Struct(fields)) => {
                let field =
                    |at: usize| Scalar::call(Op::Field(at), vec![value.clone()], fields[at].data_type().clone());
                let changed = |at: usize| match parts.iter().find(|(name, _)| *name == fields[at].name().to_lowercase())
                {
                    Some((_, shape)) => shape.map_texts(field(at), depth, change),
                    None => Ok(field(at)),
                };
                let new: Vec<_> = (0..fields.len()).map(changed).try_collect()?;
                if new.iter().cloned().eq((0..fields.len()).map(field)) {
                    return Ok(value);
                }
                Ok(value.is_null().choose(Scalar::null(&data_type), Scalar::call(Op::Struct, new, data_type.clone())))
            }
            (Self::Nested(parts), DataType::List(_)) if let [(_, element)] = &parts[..] => each(element, value),
            (Self::Nested(parts), DataType::Map(..)) if let [(_, of_keys), (_, of_values)] = &parts[..] => {
                let old = [apply("map_keys", vec![value.clone()])?, apply("map_values", vec![value.clone()])?];
                let new = vec![each(of_keys, old[0].clone())?, each(of_values, old[1].clone())?];
                if new == old { Ok(value) } else { apply("map_from_arrays", new) }
            }
            _ => Ok(value),
        }
    }
}

/// The limit of each string in a declared type, in order.
fn limits_in(declared: &str) -> impl Iterator<Item = Option<Limit>> {
    // Every other piece is the inside of a quoted name.
    let unquoted = declared.split('`').step_by(2);
    let types = unquoted.flat_map(|text| text.split(['<', '>', ','])).filter_map(|piece| piece.rsplit(':').next());
    types.filter_map(|of| {
        let length = |kind: &str| of.trim().strip_prefix(kind)?.strip_suffix(')')?.parse().ok();
        let limit = length("char(").map(Limit::Char).or_else(|| length("varchar(").map(Limit::Varchar));
        (limit.is_some() || of.trim() == "string").then_some(limit)
    })
}

/// A type as Spark writes it under [`DECLARED_TYPE`].
fn spell(written: &Sql) -> Result<String> {
    Ok(match written {
        Sql::Char(Some(CharacterLength::IntegerLength { length, .. }))
        | Sql::Character(Some(CharacterLength::IntegerLength { length, .. })) => format!("char({})", fitting(*length)),
        Sql::Varchar(Some(CharacterLength::IntegerLength { length, .. }))
        | Sql::CharacterVarying(Some(CharacterLength::IntegerLength { length, .. })) => {
            format!("varchar({})", fitting(*length))
        }
        Sql::Array(Element::AngleBracket(of) | Element::SquareBracket(of, _) | Element::Parenthesis(of)) => {
            format!("array<{}>", spell(of)?)
        }
        Sql::Map(key, value) => format!("map<{},{}>", spell(key)?, spell(value)?),
        Sql::Struct(fields, _) | Sql::Tuple(fields) => {
            let fields = (1..).zip(fields).map(|(number, field)| {
                let name = field.field_name.as_ref().map_or_else(|| format!("col{number}"), |name| name.value.clone());
                Ok(format!("{}:{}", quote_identifier(&name, Dialect::Spark), spell(&field.field_type)?))
            });
            format!("struct<{}>", fields.collect::<Result<Vec<_>>>()?.join(","))
        }
        other => name(&bind_type(other)?).to_lowercase(),
    })
}

/// No string is longer than this.
fn fitting(length: u64) -> i32 {
    length.try_into().unwrap_or(i32::MAX)
}
