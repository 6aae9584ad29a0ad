//! Mathematics.

use super::{Entry, SAME, def};
use crate::eval::arithmetic::{fit, overflow};
use crate::eval::{Outcome, Row, Value};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("abs(numeric) -> same").partial(abs).safe_when(|args| !args[0].data_type().is_integer()).both(SAME),
        def("sqrt(double) -> double")
            .total(|row| row.float(0).sqrt().into())
            .duckdb("sqrt(CASE WHEN $1 < 0 THEN CAST('NaN' AS DOUBLE) ELSE $1 END)")
            .trino(SAME),
    ]
}

fn abs(row: &Row) -> Outcome<Value<'static>> {
    match row.value(0) {
        Value::Float(value) => Ok(value.abs().into()),
        exact => {
            fit(exact.units().abs(), row.result).ok_or_else(|| overflow(&format!("abs({})", row.show(0)), row.result))
        }
    }
}
