//! What depends on the fields of an interval's type: `CAST(INTERVAL '2' HOUR AS INT)` is 2, and the
//! same length in minutes is 120.
//!
//! A plan's types keep no fields, so they are worked out from how the interval is written. Where
//! that does not tell, as for a column, the cast is refused.

use arrow::datatypes::DataType;
use recursive::recursive;
use sqlparser::ast::{BinaryOperator, DataType as Sql, Expr};

use super::data_type::interval_fields;
use super::{bind_definition, interval};
use crate::text::calendar::SECOND;
use crate::text::interval::Fields;
use crate::types::{self, STRING, is_interval};
use crate::typing::interval_unit;
use crate::{Op, Result, Scalar, SqlError, apply, typing};

/// The fields of an interval of this type, if its text shows them.
#[recursive]
pub(super) fn shown(expr: &Expr, data_type: &DataType) -> Option<Fields> {
    match expr {
        Expr::Interval(literal) => interval::fields(literal),
        Expr::Cast { data_type, .. } => interval_fields(data_type),
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => shown(inner, data_type),
        Expr::BinaryOp { op: BinaryOperator::Multiply | BinaryOperator::Divide, .. } => {
            Some(Fields::all(data_type))
        }
        Expr::BinaryOp { left, right, .. } => {
            Some(shown(left, data_type)?.with(shown(right, data_type)?))
        }
        Expr::Function(function) => {
            let name = function.name.to_string().to_lowercase();
            matches!(&*name, "make_dt_interval" | "make_ym_interval")
                .then(|| Fields::all(data_type))
        }
        _ => None,
    }
}

/// A cast from or to an interval, if this is one that needs the fields and they are known.
pub(super) fn cast(
    op: Op,
    expr: &Expr,
    value: &Scalar,
    written: &Sql,
    to: &DataType,
) -> Result<Option<Scalar>> {
    let from = value.data_type();
    if let Some(fields) = interval_fields(written) {
        return into_interval(op, value, fields);
    }
    let of_difference = || match interval_unit(value)? {
        SECOND => Some(Fields::all(&from)),
        _ => Some(Fields::DAYS),
    };
    let fields = is_interval(&from).then(|| shown(expr, &from).or_else(of_difference)).flatten();
    let Some(fields) = fields else { return Ok(None) };
    if *to == STRING {
        return apply("_interval_text", vec![value.clone(), Scalar::string(fields.to_string())])
            .map(Some);
    }
    let is_plain = from == types::DAY_TIME && interval_unit(value).is_some();
    if types::digits(to).is_none() || is_plain {
        return Ok(None);
    }
    let count = match fields.unit() {
        SECOND => "CAST(_length($1) AS DECIMAL(19,0)) * 0.000001".into(),
        unit => format!("_length($1) DIV {unit}"),
    };
    typing::cast(op, bind_definition(&count, std::slice::from_ref(value))?, to).map(Some)
}

fn into_interval(op: Op, value: &Scalar, fields: Fields) -> Result<Option<Scalar>> {
    let (from, to, unit) = (value.data_type(), fields.data_type(), fields.unit());
    let (is_try, is_months) = (op == Op::TryCast, to == types::YEAR_MONTH);
    if from == STRING {
        let function = if is_try { "_try_read_interval" } else { "_read_interval" };
        return apply(function, vec![value.clone(), Scalar::string(fields.to_string())]).map(Some);
    }
    let (cast, whole) =
        (if is_try { "TRY_CAST" } else { "CAST" }, if is_months { "INT" } else { "BIGINT" });
    let length = match from {
        _ if from == to && (unit == 1 || unit == SECOND) => return Ok(Some(value.clone())),
        _ if from == to => "_length($1)".into(),
        // Spark keeps such a fraction in the value, but not in what it shows or casts of it.
        DataType::Decimal128(_, 1..) if unit != 1 && unit != SECOND => {
            return Err(SqlError::new(format!(
                "casting a fraction to INTERVAL {fields} is not supported"
            ))
            .with_help("multiply an interval by it, as in `x * INTERVAL 1 HOUR`"));
        }
        _ if types::digits(&from).is_some() => {
            let exact = if from.is_decimal() { "$1" } else { "CAST($1 AS DECIMAL(19,0))" };
            format!("{cast}(round({exact} * {unit}) AS {whole})")
        }
        _ => return Ok(None),
    };
    // What is finer than the last field is cut off, unless it is a part of a second.
    let length = match unit {
        1 | SECOND => length,
        _ => format!("CAST(({length} DIV {unit}) * {unit} AS {whole})"),
    };
    let sql = format!("{}({length})", if is_months { "_year_month" } else { "_day_time" });
    bind_definition(&sql, std::slice::from_ref(value)).map(Some)
}

/// `time ± make_interval(years, months, weeks, days, hours, minutes, seconds)`. That interval mixes
/// months with days, which no type here can hold, so its parts are added one after another.
pub(super) fn add_calendar(
    sign: &BinaryOperator,
    time: Scalar,
    parts: Vec<Scalar>,
) -> Result<Scalar> {
    let types = std::iter::repeat_n(DataType::Int32, 6).chain([types::decimal(18, 6)]);
    let given = parts.into_iter().chain(std::iter::repeat(Scalar::int(0)));
    let mut args: Vec<_> = types
        .zip(given)
        .map(|(to, part)| typing::cast(Op::Cast, part, &to))
        .collect::<Result<_>>()?;
    let (months, days) = ("($1 * 12 + $2)", "($3 * 7 + $4)");
    let micros = "_length(make_dt_interval(0, $5, $6, $7))";
    let on_the_day = format!("$8 {sign} _year_month({months}) {sign} make_dt_interval({days})");
    let sql = match time.data_type() {
        DataType::Date32 => format!(
            "date_add(add_months($8, {sign}{months}), CASE WHEN {micros} = 0 THEN {sign}{days} \
             WHEN {micros} <> 0 THEN raise_error('hours, minutes and seconds cannot be added to a DATE') END)"
        ),
        types::TIMESTAMP_NTZ => format!("{on_the_day} {sign} _day_time({micros})"),
        _ => format!("timestamp_micros(unix_micros({on_the_day}) {sign} {micros})"),
    };
    args.push(time);
    bind_definition(&sql, &args)
}
