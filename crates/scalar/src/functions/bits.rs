//! The bits of integers.

use arrow::datatypes::DataType;

use super::{Entry, def};
use crate::eval::{Row, Value};
use crate::failure::{Outcome, fail};
use crate::{Result, Scalar, SqlError, types};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("&(T, T) -> T")
            .typed(integral)
            .total(|row| (row.int(0) & row.int(1)).into())
            .spark("$1 & $2")
            .duckdb("$1 & $2")
            .trino("CAST(bitwise_and($*) AS $T)"),
        def("|(T, T) -> T")
            .typed(integral)
            .total(|row| (row.int(0) | row.int(1)).into())
            .spark("$1 | $2")
            .duckdb("$1 | $2")
            .trino("CAST(bitwise_or($*) AS $T)"),
        def("^(T, T) -> T")
            .typed(integral)
            .total(|row| (row.int(0) ^ row.int(1)).into())
            .spark("$1 ^ $2")
            .duckdb("xor($*)")
            .trino("CAST(bitwise_xor($*) AS $T)"),
        def("~(integral) -> same")
            .total(|row| (!row.int(0)).into())
            .spark("~$1")
            .both("CAST(-1 - $1 AS $T)"),
        def("shiftleft(int, int) -> int")
            .total(|row| (row.int(0) << places(row)).into())
            .duckdb_by(|_| wrapped("CAST($1 AS HUGEINT) * (CAST(1 AS HUGEINT) << ($2 & 31))", 32))
            .trino("bitwise_left_shift($1, CAST(bitwise_and($2, 31) AS INTEGER))"),
        def("shiftleft(bigint, int) -> bigint")
            .total(|row| (row.int(0) << places(row)).into())
            .duckdb_by(|_| wrapped("CAST($1 AS HUGEINT) * (CAST(1 AS HUGEINT) << ($2 & 63))", 64))
            .trino("bitwise_left_shift($1, CAST(bitwise_and($2, 63) AS INTEGER))"),
        def("shiftright(int, int) -> int")
            .total(|row| (row.int(0) >> places(row)).into())
            .duckdb("$1 >> ($2 & 31)")
            .trino("bitwise_right_shift_arithmetic($1, CAST(bitwise_and($2, 31) AS INTEGER))"),
        def("shiftright(bigint, int) -> bigint")
            .total(|row| (row.int(0) >> places(row)).into())
            .duckdb("$1 >> ($2 & 63)")
            .trino("bitwise_right_shift_arithmetic($1, CAST(bitwise_and($2, 63) AS INTEGER))"),
        def("shiftrightunsigned(int, int) -> int")
            .total(|row| i64::from(row.int(0) as u32 >> places(row)).into())
            .duckdb_by(|_| {
                wrapped(&format!("(CAST($1 AS HUGEINT) & {}) >> ($2 & 31)", u32::MAX), 32)
            })
            .trino("bitwise_right_shift($1, CAST(bitwise_and($2, 31) AS INTEGER))"),
        def("shiftrightunsigned(bigint, int) -> bigint")
            .total(|row| ((row.int(0) as u64 >> places(row)) as i64).into())
            .duckdb_by(|_| {
                wrapped(&format!("(CAST($1 AS HUGEINT) & {}) >> ($2 & 63)", u64::MAX), 64)
            })
            .trino("bitwise_right_shift($1, CAST(bitwise_and($2, 63) AS INTEGER))"),
        def("bit_count(integral) -> int")
            .total(|row| i64::from(row.int(0).count_ones()).into())
            .duckdb("bit_count(CAST($1 AS BIGINT))")
            .trino("bit_count($1, 64)"),
        def("bit_count(boolean) -> int").means("CAST($1 AS INT)"),
        def("bit_get|getbit(integral, int) -> tinyint")
            .partial(bit)
            .duckdb("($1 >> $2) & 1")
            .trino("CAST(bitwise_and(bitwise_right_shift(CAST($1 AS BIGINT), $2), 1) AS $T)"),
        def("bin(bigint) -> string")
            .total(|row| format!("{:b}", row.int(0)).into())
            .duckdb("bin($1)")
            .trino(
                "CASE WHEN $1 >= 0 THEN to_base($1, 2) \
             ELSE '1' || lpad(to_base(bitwise_and($1, 9223372036854775807), 2), 63, '0') END",
            ),
        def("conv(string, int, int) -> string").partial(convert_base),
    ]
}

/// The low bits of a wider number, with a sign. DuckDB's own shifts fail where Spark's wrap around.
fn wrapped(wide: &str, bits: u32) -> String {
    let half = 1_u128 << (bits - 1);
    format!("CAST(((({wide}) + {half}) & {}) - {half} AS $T)", 2 * half - 1)
}

fn integral(args: &[Scalar]) -> Result<DataType> {
    let data_type = args[0].data_type();
    let refusal = || {
        SqlError::new(format!("a bitwise operator takes integers, not {}", types::name(&data_type)))
    };
    data_type.is_integer().then(|| data_type.clone()).ok_or_else(refusal)
}

fn width(row: &Row) -> i64 {
    row.data_type(0).primitive_width().unwrap_or(8) as i64 * 8
}

/// A shift goes round: one by the type's width is none.
fn places(row: &Row) -> i64 {
    row.int(1).rem_euclid(width(row))
}

fn bit(row: &Row) -> Outcome<Value<'static>> {
    if !(0..width(row)).contains(&row.int(1)) {
        fail!("a value of type {} has no bit {}", types::name(row.data_type(0)), row.int(1));
    }
    Ok((row.int(0) >> row.int(1) & 1).into())
}

/// The number is 64 bits without a sign, unless the base to convert to is negative.
fn convert_base(row: &Row) -> Outcome<Value<'static>> {
    let (text, from, to) = (row.str(0).trim_matches(' '), row.int(1), row.int(2));
    if text.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
        return Ok(Value::Null);
    }
    let mut digits = text
        .strip_prefix('-')
        .unwrap_or(text)
        .chars()
        .map_while(|digit| digit.to_digit(from as u32));
    let Some(number) = digits.try_fold(0_u64, |number, digit| {
        number.checked_mul(from as u64)?.checked_add(digit.into())
    }) else {
        fail!("arithmetic overflow: {} does not fit in 64 bits", row.show(0));
    };
    let (is_negative, signed) = (text.starts_with('-'), number as i64);
    let (sign, mut rest) = match to > 0 {
        true if is_negative => ("", if signed < 0 { u64::MAX } else { number.wrapping_neg() }),
        true => ("", number),
        false => (if is_negative || signed < 0 { "-" } else { "" }, signed.unsigned_abs()),
    };
    let mut digits = Vec::new();
    while rest > 0 || digits.is_empty() {
        digits.extend(char::from_digit((rest % to.unsigned_abs()) as u32, 36));
        rest /= to.unsigned_abs();
    }
    Ok(sign.chars().chain(digits.into_iter().rev()).collect::<String>().to_uppercase().into())
}
