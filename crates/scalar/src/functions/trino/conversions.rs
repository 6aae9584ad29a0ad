//! Trino's casts, comparisons and `try`.

use arrow::datatypes::DataType::{self, *};
use recursive::recursive;

use crate::bind::bind_definition;
use crate::functions::{Entry, def};
use crate::types::{self, STRING, name, parts_of};
use crate::{Op, Result, Scalar, SqlError, apply, typing};

pub(super) fn entries() -> Vec<Entry> {
    vec![def("try(any) -> same").builds(|args| tried(&args[0]))]
}

/// Beside a REAL, an exact number becomes one too, where Spark would make both DOUBLE.
pub(crate) fn harmonize(values: Vec<Scalar>) -> Vec<Scalar> {
    let has = |data_type| values.iter().any(|value| value.data_type() == data_type);
    if !has(Float32) || has(Float64) {
        return values;
    }
    values
        .into_iter()
        .map(|value| if value.data_type().is_numeric() { value.cast(&Float32) } else { value })
        .collect()
}

/// A NULL within a row or an array is unknown, where Spark takes it as equal to another.
#[recursive]
pub(crate) fn compare(op: Op, left: Scalar, right: Scalar) -> Result<Scalar> {
    let pair = harmonize(vec![left, right]);
    let spark = typing::compare(op, pair[0].clone(), pair[1].clone())?;
    let equal = match (op, pair[0].data_type(), pair[1].data_type()) {
        (Op::Eq | Op::NotEq, Struct(fields), Struct(_)) => {
            let field = |row: &Scalar, at: usize| match row.op() {
                Some(Op::Struct) => row.args()[at].clone(),
                _ => Scalar::call(
                    Op::Field(at),
                    vec![row.clone()],
                    parts_of(&row.data_type())[at].clone(),
                ),
            };
            let tests = (0..fields.len())
                .map(|at| compare(Op::Eq, field(&pair[0], at), field(&pair[1], at)));
            Scalar::all(tests.collect::<Result<Vec<_>>>()?)
        }
        (Op::Eq | Op::NotEq, List(element), List(_)) if element.data_type().is_nested() => {
            return Err(SqlError::new(
                "in Trino SQL, comparing arrays of rows or arrays is not supported",
            ));
        }
        (Op::Eq | Op::NotEq, List(_), List(_)) => bind_definition(
            "size($1) = size($2) AND forall(zip_with($1, $2, (x, y) -> x = y), t -> t)",
            &pair,
        )?,
        _ => return Ok(spark),
    };
    Ok(if op == Op::Eq { equal } else { equal.negated() })
}

/// Trino rounds to an integer, reads fewer forms of text, and has its own text for floats and
/// timestamps.
pub(crate) fn cast(op: Op, value: Scalar, to: &DataType) -> Result<Scalar> {
    let from = value.data_type();
    let form = match (&from, to) {
        (Float32 | Float64 | Decimal128(..), _) if to.is_integer() => {
            let number = if from == Float32 { value.cast(&Float64) } else { value };
            return typing::cast(op, apply("round", vec![number])?, to);
        }
        _ if differs(&from, to) => {
            let to = if *to == STRING { "VARCHAR".into() } else { name(to) };
            return Err(SqlError::new(format!(
                "in Trino SQL, a cast from {} to {to} is not supported",
                name(&from)
            )));
        }
        (Utf8View, Date32) if op == Op::TryCast => r"^\s*\d+-\d\d?-\d\d?\s*$",
        (Utf8View, Timestamp(..)) if op == Op::TryCast => r"^\d+-\d\d?-\d\d?( .*)?$",
        (Utf8View, Boolean) if op == Op::TryCast => "^(?i:t|f|true|false|1|0)$",
        _ => return typing::cast(op, value, to),
    };
    typing::cast(
        op,
        bind_definition("CASE WHEN $1 RLIKE $2 THEN $1 END", &[value, Scalar::string(form)])?,
        to,
    )
}

/// Whether Spark's cast gives other values than Trino's, or drops a time zone that Trino keeps.
#[recursive]
fn differs(from: &DataType, to: &DataType) -> bool {
    match from {
        Float32 | Float64 => *to == STRING || to.is_integer(),
        Decimal128(..) => to.is_integer(),
        Timestamp(..) | Binary => *to == STRING,
        Utf8View => *to == types::timestamp(),
        _ if from.is_nested() && *to == STRING => true,
        _ => parts_of(from).into_iter().zip(parts_of(to)).any(|(from, to)| differs(from, to)),
    }
}

/// The expression with NULL for an error. Each step gives NULL for NULL, so it is enough to catch
/// errors where they arise.
#[recursive]
fn tried(value: &Scalar) -> Result<Scalar> {
    let Some(op) = value.op().filter(|_| value.can_fail()) else { return Ok(value.clone()) };
    let mut args = value.args().iter().map(tried).collect::<Result<Vec<_>>>()?;
    let (data_type, step) =
        (value.data_type(), if let Op::Function(function) = op { function.name() } else { "" });
    let is_plain = data_type.is_numeric() && !data_type.is_decimal();
    let caught = match (op, step) {
        (Op::Cast, _) if args[0].data_type() == STRING => {
            cast(Op::TryCast, args.remove(0), &data_type)?
        }
        (Op::Cast, _) => typing::cast(Op::TryCast, args.remove(0), &data_type)?,
        (Op::Add, _) if is_plain => apply("try_add", args)?,
        (Op::Subtract, _) if is_plain => apply("try_subtract", args)?,
        (Op::Multiply, _) if is_plain => apply("try_multiply", args)?,
        (Op::Divide, _) | (_, "_div" | "_%") => {
            args[1] = apply("nullifzero", args[1..].to_vec())?;
            Scalar::call(op, args, data_type.clone())
        }
        (_, "[]") => apply("get", args)?,
        (_, "to_timestamp" | "to_timestamp_ntz") => apply("try_to_timestamp", args)?,
        (Op::Add | Op::Subtract | Op::Multiply | Op::Field(_) | Op::TryCast, _)
        | (_, "round" | "_rounded_time") => Scalar::call(op, args, data_type.clone()),
        _ => {
            return Err(SqlError::new(
                "`try` is supported only around casts, arithmetic, subscripts and `date_parse`",
            ));
        }
    };
    Ok(caught.cast(&data_type))
}
