//! The structs of a UNION in Hive's SQL, whose fields are matched by name, as Coral matches them.
//!
//! A view over two tables then survives a field that is added to one of them. The result has the
//! fields that both sides have, in the order of the left. Two structs that share no name are
//! matched by position, as in Spark.

use arrow::datatypes::{DataType, Field};
use atoll_scalar::{Op, Result, Scalar, apply};
use recursive::recursive;

use super::same_name;
use super::values::{field_at, only_if};

/// The two values of a column, with the same fields in the same order, at any depth.
pub(super) fn match_fields(left: &Scalar, right: &Scalar) -> Result<[Scalar; 2]> {
    let types = [left.data_type(), right.data_type()];
    let side = |value, side| shared_fields(value, side, [&types[0], &types[1]], 0);
    Ok([side(left, 0)?, side(right, 1)?])
}

/// `value` has the type `types[side]`, and stands within lambdas that have so many `parameters`.
#[recursive]
fn shared_fields(
    value: &Scalar,
    side: usize,
    types: [&DataType; 2],
    parameters: usize,
) -> Result<Scalar> {
    let parameter = |offset: usize, of: &DataType| {
        Scalar::call(Op::Parameter(parameters + offset), vec![], of.clone())
    };
    match types {
        [DataType::Struct(left), DataType::Struct(right)] => {
            let (mut fields, mut values) = (Vec::new(), Vec::new());
            for (at, ours) in left.iter().enumerate() {
                let Some(other) =
                    right.iter().position(|theirs| same_name(ours.name(), theirs.name()))
                else {
                    continue;
                };
                let types = [ours.data_type(), right[other].data_type()];
                let value =
                    shared_fields(&field_at(value, [at, other][side]), side, types, parameters)?;
                fields.push(Field::new(ours.name(), value.data_type(), true));
                values.push(value);
            }
            let own = (0..[left, right][side].len()).map(|at| field_at(value, at));
            if values.is_empty() || own.eq(values.iter().cloned()) {
                return Ok(value.clone());
            }
            let rebuilt = Scalar::call(Op::Struct, values, DataType::Struct(fields.into()));
            Ok(only_if(value.clone().is_not_null(), rebuilt))
        }
        [DataType::List(left), DataType::List(right)] => {
            let types = [left.data_type(), right.data_type()];
            let element = parameter(0, types[side]);
            let matched = shared_fields(&element, side, types, parameters + 1)?;
            each("transform", value, vec![element], matched)
        }
        [DataType::Map(left, _), DataType::Map(right, _)]
            if let (DataType::Struct(left), DataType::Struct(right)) =
                (left.data_type(), right.data_type()) =>
        {
            let types = [left[1].data_type(), right[1].data_type()];
            let (key, item) =
                (parameter(0, [left, right][side][0].data_type()), parameter(1, types[side]));
            let matched = shared_fields(&item, side, types, parameters + 2)?;
            each("transform_values", value, vec![key, item], matched)
        }
        _ => Ok(value.clone()),
    }
}

/// Calls a function with the lambda `parameters -> body`, unless that would change nothing.
fn each(
    function: &str,
    collection: &Scalar,
    mut parameters: Vec<Scalar>,
    body: Scalar,
) -> Result<Scalar> {
    if parameters.last() == Some(&body) {
        return Ok(collection.clone());
    }
    let data_type = body.data_type();
    parameters.push(body);
    apply(function, vec![collection.clone(), Scalar::call(Op::Lambda, parameters, data_type)])
}
