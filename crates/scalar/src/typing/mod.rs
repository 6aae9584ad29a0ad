//! Spark's typing rules. Each function here takes typed operands and makes every coercion an
//! explicit cast.

mod arithmetic;
mod coerce;
mod compare;

use arrow::datatypes::DataType;

pub(crate) use arithmetic::{arithmetic, interval_unit, negate, promote, result_type};
pub use coerce::common_type;
pub(crate) use coerce::{Strings, is_implicit, is_lossless, unify, wider};
pub(crate) use compare::{compare, in_list, require_ordered};

use crate::text::calendar::{DAY, SECOND};
use crate::types::{self, DAY_TIME, STRING, element_of, is_interval, name};
use crate::{Op, Result, Scalar, SqlError, apply, eval, list_type};

/// The expression as a condition, which must be BOOLEAN.
pub fn condition(scalar: Scalar) -> Result<Scalar> {
    match scalar.data_type() {
        DataType::Boolean => Ok(scalar),
        DataType::Null | STRING => Ok(scalar.cast(&DataType::Boolean).fold()),
        other => Err(SqlError::new(format!("a condition must be BOOLEAN, not {}", name(&other)))),
    }
}

/// `scalar.name`, on a struct, an array of structs or a map.
pub fn field(scalar: Scalar, name: &str) -> Result<Scalar> {
    let data_type = scalar.data_type();
    if types::is_map(&data_type) {
        return apply("element_at", vec![scalar, Scalar::string(name)]);
    }
    let element = element_of(&data_type);
    let DataType::Struct(fields) = element.unwrap_or(&data_type) else {
        return Err(SqlError::new(format!(
            "no field `{name}`: a value of type {} has none",
            types::name(&data_type)
        )));
    };
    let wanted = name.to_lowercase();
    let mut found =
        fields.iter().enumerate().filter(|(_, field)| field.name().to_lowercase() == wanted);
    let Some((position, field)) = found.next() else {
        let error = SqlError::new(format!("no field `{name}` in {}", types::name(&data_type)));
        return Err(error.suggesting(name, fields.iter().map(|field| field.name())));
    };
    if found.next().is_some() {
        return Err(SqlError::new(format!(
            "the field `{name}` is ambiguous in {}",
            types::name(&data_type)
        )));
    }
    let field_type = field.data_type().clone();
    let result = if element.is_some() { list_type(field_type) } else { field_type };
    Ok(Scalar::call(Op::Field(position), vec![scalar], result))
}

/// A struct with these fields.
pub(crate) fn make_struct(fields: Vec<(String, Scalar)>) -> Scalar {
    let data_type =
        crate::struct_type(fields.iter().map(|(name, value)| (name, value.data_type())));
    Scalar::call(Op::Struct, fields.into_iter().map(|(_, value)| value).collect(), data_type)
}

/// CASE over pairs of condition and result.
pub(crate) fn case(branches: Vec<(Scalar, Scalar)>, otherwise: Scalar) -> Result<Scalar> {
    let (conditions, mut results): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    results.push(otherwise);
    let (results, data_type) = unify(results)?;
    let conditions = conditions.into_iter().map(condition).collect::<Result<Vec<_>>>()?;
    Ok(Scalar::call(Op::Case, itertools::interleave(conditions, results).collect(), data_type))
}

/// A cast that the query asks for, with `op` as `Cast` or `TryCast`.
pub fn cast(op: Op, scalar: Scalar, to: &DataType) -> Result<Scalar> {
    let from = scalar.data_type();
    if from == *to {
        return Ok(scalar);
    }
    if !from.is_null() && [&from, to].contains(&&types::VARIANT) {
        return apply(
            "_variant_cast",
            vec![scalar, Scalar::null(to), Scalar::boolean(op == Op::TryCast)],
        );
    }
    if from == DAY_TIME && digits_only(to) {
        return match interval_unit(&scalar) {
            Some(DAY) => cast(op, apply("datediff", scalar.args().to_vec())?, to),
            Some(SECOND) => {
                let micros = Scalar::call(Op::Cast, vec![scalar], types::decimal(19, 6));
                cast(op, micros, to)
            }
            _ => Err(unknown_unit(to)),
        };
    }
    if !eval::cast::exists(&from, to) {
        if is_interval(&from) && (*to == STRING || digits_only(to)) {
            return Err(unknown_unit(to));
        }
        return Err(SqlError::new(format!("cannot cast {} to {}", name(&from), name(to))));
    }
    let op = if eval::cast::can_fail(&from, to) { op } else { Op::Cast };
    Ok(Scalar::call(op, vec![scalar], to.clone()))
}

fn digits_only(data_type: &DataType) -> bool {
    types::digits(data_type).is_some()
}

/// Spark's answer depends on the fields of the interval's type, which Arrow's types do not keep.
fn unknown_unit(to: &DataType) -> SqlError {
    SqlError::new(format!("casting this interval to {} is not supported", name(to)))
        .with_help("name its fields first, as in `CAST(x AS INTERVAL SECOND)`, or use `extract`")
}
