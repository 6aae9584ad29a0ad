//! What each input dialect does where types meet: casts, comparisons, and values that need one
//! type.

use arrow::datatypes::DataType;

use super::{hive, trino};
use crate::types::STRING;
use crate::{Dialect, Op, Result, Scalar, typing};

/// CAST or TRY_CAST as a dialect means it.
pub fn cast_in(dialect: Dialect, op: Op, value: Scalar, to: &DataType) -> Result<Scalar> {
    match dialect {
        Dialect::Hive => hive::cast(op, value, to),
        Dialect::Trino => trino::cast(op, value, to),
        Dialect::Spark | Dialect::DuckDb => typing::cast(op, value, to),
    }
}

/// A comparison as a dialect means it.
pub(crate) fn compare_in(dialect: Dialect, op: Op, left: Scalar, right: Scalar) -> Result<Scalar> {
    match dialect {
        Dialect::Hive => hive::compare(op, left, right),
        Dialect::Trino => trino::compare(op, left, right),
        Dialect::Spark | Dialect::DuckDb => typing::compare(op, left, right),
    }
}

/// Values that need one type, cast so that Spark's rules then choose the type that the dialect
/// does.
pub fn harmonize_in(dialect: Dialect, values: Vec<Scalar>) -> Vec<Scalar> {
    match dialect {
        Dialect::Hive => hive::harmonize(values),
        Dialect::Trino => trino::harmonize(values),
        Dialect::Spark | Dialect::DuckDb => values,
    }
}

/// IN stays one operator, unless the dialect compares some item otherwise than Spark does.
pub(crate) fn in_list_in(dialect: Dialect, value: Scalar, list: Vec<Scalar>) -> Result<Scalar> {
    if matches!(dialect, Dialect::Hive | Dialect::Trino) {
        let tests = |dialect| -> Result<Vec<_>> {
            list.iter()
                .map(|item| {
                    compare_in(dialect, Op::Eq, value.clone(), item.clone()).map(|t| t.fold())
                })
                .collect()
        };
        let own = tests(dialect)?;
        if tests(Dialect::Spark).ok().as_ref() != Some(&own) {
            return Ok(Scalar::either(own));
        }
    }
    typing::in_list(value, list)
}

pub(super) fn comparison(name: &str) -> Option<Op> {
    Some(match name {
        "=" => Op::Eq,
        "<>" => Op::NotEq,
        "<" => Op::Lt,
        "<=" => Op::LtEq,
        ">" => Op::Gt,
        ">=" => Op::GtEq,
        "<=>" => Op::NullSafeEq,
        _ => return None,
    })
}

/// The arguments that a signature accepted, with the dialect's own casts from and to text.
pub(super) fn implicit(
    dialect: Dialect,
    given: Vec<Scalar>,
    accepted: Vec<Scalar>,
) -> Result<Vec<Scalar>> {
    let recast = |(given, accepted): (Scalar, Scalar)| {
        let (from, to) = (given.data_type(), accepted.data_type());
        let is_own = match dialect {
            Dialect::Hive => from == STRING,
            Dialect::Trino => crate::types::element_of(&to).unwrap_or(&to) == &STRING,
            Dialect::Spark | Dialect::DuckDb => false,
        };
        if is_own && from != to { cast_in(dialect, Op::Cast, given, &to) } else { Ok(accepted) }
    };
    given.into_iter().zip(accepted).map(recast).collect()
}
