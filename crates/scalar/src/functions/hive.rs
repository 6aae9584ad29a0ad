//! Hive as an input dialect: Spark's functions, with NULL in place of some of its errors, and text
//! as a number.

use arrow::datatypes::DataType;

use super::{Entry, def};
use crate::types::{self, STRING};
use crate::{Op, Result, Scalar, apply, typing};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("+(any, any)").builds(|args| apply("+", operands(args)?)),
        def("-(any, any)").builds(|args| apply("-", operands(args)?)),
        def("*(any, any)").builds(|args| apply("*", operands(args)?)),
        def("+(any) -> same").builds(|args| apply("+", operands(args)?)),
        def("-(any) -> same").builds(|args| apply("-", operands(args)?)),
        def("size|cardinality(any) -> int").means("coalesce(size($1), -1)"),
        def("unix_timestamp() -> bigint").means("unix_timestamp()"),
        def("unix_timestamp|to_unix_timestamp(timestamp) -> bigint").means("unix_timestamp($1)"),
        def("unix_timestamp|to_unix_timestamp(string) -> bigint")
            .means("unix_timestamp(try_to_timestamp($1, 'yyyy-MM-dd HH:mm:ss'))"),
        def("unix_timestamp|to_unix_timestamp(any, string) -> bigint")
            .means("unix_timestamp(try_to_timestamp($1, $2))"),
        def("parse_url(string, string, string?) -> string").means("try_parse_url(*)"),
        def("/(any, any)").builds(|args| unless_zero("/", args)),
        def("%|mod(any, any)").builds(|args| unless_zero("%", args)),
        def("pmod(any, any)").builds(|args| unless_zero("pmod", args)),
        def("div(any, any) -> bigint").builds(|args| unless_zero("div", args)),
        def("[](array<E>, int) -> E").means("get($1, $2)"),
        def("[](map<T,V>, T) -> V").means("element_at($1, $2)"),
        def("to_date(any) -> date").means("TRY_CAST($1 AS DATE)"),
    ]
}

/// In arithmetic, text is a DOUBLE, or a timestamp beside an interval.
fn operands(args: Vec<Scalar>) -> Result<Vec<Scalar>> {
    let is_temporal = args.iter().any(|arg| arg.data_type().is_temporal());
    let to = if is_temporal { types::timestamp() } else { DataType::Float64 };
    args.into_iter()
        .map(|arg| if arg.data_type() == STRING { cast(Op::Cast, arg, &to) } else { Ok(arg) })
        .collect()
}

/// Among the branches of a CASE or a UNION, text makes the others text.
pub(super) fn harmonize(values: Vec<Scalar>) -> Vec<Scalar> {
    let has_text = values.iter().any(|value| value.data_type() == STRING);
    let joins_text =
        |value: &Scalar| value.data_type().is_numeric() || types::is_datetime(&value.data_type());
    values
        .into_iter()
        .map(|value| if has_text && joins_text(&value) { value.cast(&STRING) } else { value })
        .collect()
}

/// Text is read as the other side's type, or as a DOUBLE beside a number. A constant integer is
/// left to Spark's rules, which keep the column bare and a long integer exact.
pub(super) fn compare(op: Op, left: Scalar, right: Scalar) -> Result<Scalar> {
    let read = |text: Scalar, other: DataType| {
        if text.data_type() != STRING || other.is_null() {
            return Ok(text);
        }
        let is_integer = text.constant_str().is_some_and(|text| text.parse::<i64>().is_ok());
        match other {
            _ if is_integer && other.is_integer() => Ok(text),
            _ if other.is_numeric() => cast(Op::Cast, text, &DataType::Float64),
            _ => cast(Op::Cast, text, &other),
        }
    };
    let (left_type, right_type) = (left.data_type(), right.data_type());
    typing::compare(op, read(left, right_type)?, read(right, left_type)?)
}

fn unless_zero(operator: &str, args: Vec<Scalar>) -> Result<Scalar> {
    let mut args = operands(args)?;
    if !super::operators::has_nonzero_divisor(&args) {
        args[1] = apply("nullifzero", args[1..].to_vec())?;
    }
    apply(operator, args)
}

/// Text that cannot be read gives NULL, and an integer may be written with a fraction.
pub(super) fn cast(op: Op, value: Scalar, to: &DataType) -> Result<Scalar> {
    match value.data_type() {
        _ if op == Op::TryCast => typing::cast(op, value, to),
        STRING if to.is_integer() => {
            let whole = apply(
                "regexp_replace",
                vec![value, Scalar::string(r"\.\d*\s*\z"), Scalar::string("")],
            )?;
            typing::cast(Op::TryCast, whole, to)
        }
        STRING => typing::cast(Op::TryCast, value, to),
        _ if to.is_decimal() => typing::cast(Op::TryCast, value, to),
        _ => typing::cast(op, value, to),
    }
}
