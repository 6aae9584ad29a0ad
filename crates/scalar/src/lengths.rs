//! `CHAR(n)` and `VARCHAR(n)`.
//!
//! As in Spark, a table stores such a column as a STRING, and keeps the declared type in the
//! column's metadata. A longer value cannot be written to it. A CHAR is padded with spaces when it
//! is read, since a Delta table may hold it without them, and so is what it is compared with: in a
//! `CHAR(3)`, `'NL '` equals `'NL'`. A VARCHAR is read as a STRING.

use arrow::datatypes::{DataType, Field};
use atoll_types::{BINARY_COLLATION, COLLATIONS, DECLARED_TYPE, SqlType};
use itertools::Itertools;

use crate::types::{STRING, parts_of, spelled_short};
use crate::{Column, Dialect, Op, Result, Scalar, apply, quote_identifier};

/// The function that pads a string to at least some length.
const PADDED: &str = "_padded";

/// The operands of a comparison or of IN, padded to one length if they are CHAR columns and string
/// constants.
pub fn pad_to_compare(operands: Vec<Scalar>) -> Result<Vec<Scalar>> {
    let of_column = |operand: &Scalar| match operand.as_column()?.sql_type() {
        SqlType::Char(length) => Some(*length),
        _ => None,
    };
    if operands.iter().all(|operand| of_column(operand).is_none()) {
        return Ok(operands);
    }
    let of_constant = |operand: &Scalar| operand.constant_str()?.chars().count().try_into().ok();
    let length = |operand: &Scalar| of_column(operand).or_else(|| of_constant(operand));
    let Some(lengths) = operands.iter().map(length).collect::<Option<Vec<_>>>() else {
        return Ok(operands);
    };
    let longest = lengths.iter().copied().max().unwrap_or_default();
    let pad = |(operand, length)| {
        if length < longest { Ok(padded(operand, longest)?.fold()) } else { Ok(operand) }
    };
    operands.into_iter().zip(lengths).map(pad).collect()
}

impl Scalar {
    /// What a query sees of this value, as the table's `column` stores it.
    pub fn read_from(self, column: &Field) -> Result<Self> {
        let declared = declared_type(column);
        Ok(self.padded_as(&declared)?.collated_as(&declared))
    }

    fn padded_as(self, declared: &SqlType) -> Result<Self> {
        map_strings(declared, self, 0, &|text, declared| match declared {
            SqlType::Char(length) => padded(text, *length),
            _ => Ok(text),
        })
    }

    /// What the table's `column` is to store of this value. It fails on a row whose text is too
    /// long. If the column has a collation, the value is marked with it.
    pub fn stored_in(self, column: &Field) -> Result<Self> {
        let declared = column.metadata().get(DECLARED_TYPE).map_or("", String::as_str);
        let complaint = Self::string(format!(
            "the column `{}` is {declared}, and a text for it has ",
            column.name()
        ));
        let checked = map_strings(&declared_type(column), self, 0, &|text, declared| {
            let &(SqlType::Char(most) | SqlType::Varchar(most)) = declared else { return Ok(text) };
            let length = apply("length", vec![text.clone()])?;
            let words =
                vec![complaint.clone(), length.clone().cast(&STRING), Self::string(" characters")];
            let failure = Self::call(Op::Raise, vec![apply("concat", words)?], STRING);
            Ok(length.compare(Op::Gt, Self::int(most)).choose(failure, text))
        });
        let declared = declared_type(column);
        Ok(checked?.without_length().padded_as(&declared)?.collated_as(&declared))
    }

    /// The same value, as a plain STRING if it is a CHAR.
    pub(crate) fn without_length(self) -> Self {
        if matches!(self.sql_type(), SqlType::Char(_)) {
            Self::call(Op::Cast, vec![self], STRING)
        } else {
            self
        }
    }

    /// The text to which this only adds a CHAR's spaces, if it does.
    pub fn unpadded(&self) -> Option<&Self> {
        let is_padded =
            matches!(self.op(), Some(Op::Function(function)) if function.name() == PADDED);
        is_padded.then(|| self.args()[0].unpadded().unwrap_or(&self.args()[0]))
    }

    /// The n of the `CHAR(n)` that this pads a text to, if it does.
    pub(crate) fn padded_length(&self) -> Option<i32> {
        self.unpadded()?;
        self.args()[1].constant_int()?.try_into().ok()
    }
}

impl Column {
    /// The field of a table that holds this column. A CHAR stays one, for the queries of that
    /// table.
    pub fn field(&self, name: &str) -> Field {
        field_of(name, self.data_type().clone(), self.sql_type())
    }
}

/// A table's column, which notes in its metadata what its Arrow type cannot say.
pub(crate) fn field_of(name: &str, data_type: DataType, sql_type: &SqlType) -> Field {
    let mut field = Field::new(name, data_type, true);
    if sql_type.has_length_limit() {
        let declared = spelled_short(sql_type, |name| quote_identifier(name, Dialect::Spark));
        field.metadata_mut().insert(DECLARED_TYPE.into(), declared);
    }
    let collations = sql_type.collations();
    if collations.iter().any(|name| name != BINARY_COLLATION) {
        field.metadata_mut().insert(COLLATIONS.into(), collations.join(","));
    }
    field
}

/// The type of a table's column, as a dialect spells it.
pub fn column_type_name(column: &Field, dialect: Dialect) -> String {
    crate::types::spelled_in(dialect, &declared_type(column))
}

/// The type of a table's column, with the lengths and collations that its metadata gives.
pub(crate) fn declared_type(column: &Field) -> SqlType {
    let mut sql_type = SqlType::from_arrow(column.data_type());
    if let Some(declared) = column.metadata().get(DECLARED_TYPE) {
        let strings = sql_type.strings_mut().into_iter();
        strings.zip(strings_in(declared)).for_each(|(string, declared)| *string = declared);
    }
    let collations = column.metadata().get(COLLATIONS);
    sql_type.collated(collations.into_iter().flat_map(|names| names.split(',')))
}

fn padded(text: Scalar, length: i32) -> Result<Scalar> {
    apply(PADDED, vec![text, Scalar::int(length)])
}

/// The value with `change` made to each text in it that is declared to be more than a STRING. It
/// lies within `depth` lambdas.
pub(crate) fn map_strings(
    declared: &SqlType,
    value: Scalar,
    depth: usize,
    change: &dyn Fn(Scalar, &SqlType) -> Result<Scalar>,
) -> Result<Scalar> {
    if declared.clone().strings_mut().iter().all(|string| **string == SqlType::String) {
        return Ok(value);
    }
    let map_elements = |declared: &SqlType, list: Scalar| {
        let element_type = parts_of(&list.data_type())[0].clone();
        let element = Scalar::call(Op::Parameter(depth), Vec::new(), element_type);
        let body = map_strings(declared, element.clone(), depth + 1, change)?;
        if body == element {
            return Ok(list);
        }
        let lambda = Scalar::call(Op::Lambda, vec![element, body.clone()], body.data_type());
        apply("transform", vec![list, lambda])
    };
    let data_type = value.data_type();
    match (declared, &data_type) {
        (_, &STRING) => change(value, declared),
        (SqlType::Struct(declared), DataType::Struct(fields)) => {
            let field = |at: usize| {
                Scalar::call(Op::Field(at), vec![value.clone()], fields[at].data_type().clone())
            };
            let changed = |at: usize| {
                let name = fields[at].name().to_lowercase();
                match declared.iter().find(|(own, _)| own.to_lowercase() == name) {
                    Some((_, declared)) => map_strings(declared, field(at), depth, change),
                    None => Ok(field(at)),
                }
            };
            let new: Vec<_> = (0..fields.len()).map(changed).try_collect()?;
            if new.iter().cloned().eq((0..fields.len()).map(field)) {
                return Ok(value);
            }
            let rebuilt = Scalar::call(Op::Struct, new, data_type.clone());
            Ok(value.is_null().choose(Scalar::null(&data_type), rebuilt))
        }
        (SqlType::Array(element), DataType::List(_)) => map_elements(element, value),
        (SqlType::Map { key: of_keys, value: of_values }, DataType::Map(..)) => {
            let keys = apply("map_keys", vec![value.clone()])?;
            let values = apply("map_values", vec![value.clone()])?;
            let new = vec![
                map_elements(of_keys, keys.clone())?,
                map_elements(of_values, values.clone())?,
            ];
            if new == [keys, values] { Ok(value) } else { apply("map_from_arrays", new) }
        }
        _ => Ok(value),
    }
}

/// The type of each string in the text under [`DECLARED_TYPE`], in order.
fn strings_in(declared: &str) -> impl Iterator<Item = SqlType> {
    // Every other piece is the inside of a quoted name.
    let unquoted = declared.split('`').step_by(2);
    let types = unquoted
        .flat_map(|text| text.split(['<', '>', ',']))
        .filter_map(|piece| piece.rsplit(':').next());
    types.map(str::trim).filter_map(|name| {
        let length = |kind: &str| name.strip_prefix(kind)?.strip_suffix(')')?.parse().ok();
        let limited =
            length("char(").map(SqlType::Char).or_else(|| length("varchar(").map(SqlType::Varchar));
        limited.or((name == "string").then_some(SqlType::String))
    })
}
