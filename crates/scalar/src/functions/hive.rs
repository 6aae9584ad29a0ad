//! Hive as an input dialect: Spark's functions, with NULL in place of some of its errors.

use arrow::datatypes::DataType;

use super::{Entry, def};
use crate::types::STRING;
use crate::{Op, Result, Scalar, apply, typing};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("/(any, any)").builds(|args| unless_zero("/", args)),
        def("%|mod(any, any)").builds(|args| unless_zero("%", args)),
        def("pmod(any, any)").builds(|args| unless_zero("pmod", args)),
        def("div(any, any) -> bigint").builds(|args| unless_zero("div", args)),
        def("[](array<E>, int) -> E").means("get($1, $2)"),
        def("[](map<T,V>, T) -> V").means("element_at($1, $2)"),
        def("to_date(any) -> date").means("TRY_CAST($1 AS DATE)"),
    ]
}

fn unless_zero(operator: &str, mut args: Vec<Scalar>) -> Result<Scalar> {
    if !super::operators::has_nonzero_divisor(&args) {
        args[1] = apply("nullifzero", args[1..].to_vec())?;
    }
    apply(operator, args)
}

/// Text that cannot be read gives NULL, and an integer may be written with a fraction.
pub(super) fn cast(op: Op, value: Scalar, to: &DataType) -> Result<Scalar> {
    match value.data_type() {
        STRING if to.is_integer() => {
            let whole = apply("regexp_replace", vec![value, Scalar::string(r"\.\d*\s*\z"), Scalar::string("")])?;
            typing::cast(Op::TryCast, whole, to)
        }
        STRING => typing::cast(Op::TryCast, value, to),
        _ => typing::cast(op, value, to),
    }
}
