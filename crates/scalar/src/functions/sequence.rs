//! `sequence`, over integers, dates and timestamps.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

use super::{Entry, SAME, def, size};
use crate::eval::{Args, Row, Value, to_values};
use crate::failure::{Outcome, fail};
use crate::text::calendar::{self, Civil, DAY};
use crate::types::{self, YEAR_MONTH};
use crate::{Result, Scalar, SqlError, list_type};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("sequence(E, E, E?) -> array<E>")
            .typed(checked)
            .partial(sequence)
            .shortcut(of_bigints)
            .huge()
            .sized(estimate)
            .duckdb_with(|args| {
                let step =
                    if args.len() == 3 { "$3" } else { "CASE WHEN $1 <= $2 THEN 1 ELSE -1 END" };
                let unit = if args[0].data_type().is_integer() { "" } else { " * INTERVAL 1 DAY" };
                Some(format!("CAST(generate_series($1, $2, {step}{unit}) AS $T)"))
            })
            .trino("CAST(sequence($*) AS $T)"),
        def("sequence(E, E, interval) -> array<E>")
            .typed(checked)
            .partial(sequence)
            .huge()
            .sized(estimate)
            .duckdb_with(|args| {
                // DuckDB adds each month to the last, so it drifts from the 31st.
                super::only_if(args[2].data_type() != YEAR_MONTH, "CAST(generate_series($*) AS $T)")
            })
            .trino_with(|args| super::only_if(args[0].data_type() != types::timestamp(), SAME)),
    ]
}

fn checked(args: &[Scalar]) -> Result<DataType> {
    let (bound, step) = (args[0].data_type(), args.get(2).map(Scalar::data_type));
    let is_valid = match step {
        Some(step) if types::is_interval(&step) => types::is_datetime(&bound),
        Some(_) => bound.is_integer(),
        None => bound.is_integer() || types::is_datetime(&bound),
    };
    is_valid.then(|| list_type(bound)).ok_or_else(|| {
        SqlError::new(
            "`sequence` takes integers, or else dates or timestamps with an interval as the step",
        )
    })
}

fn estimate(row: &Row) -> u64 {
    if row.values().any(Value::is_null) {
        return 0;
    }
    let unit = if *row.data_type(0) == DataType::Date32 { DAY } else { 1 };
    let step = match row.optional(2).map(|step| i128::from(step.int())) {
        Some(months) if *row.data_type(2) == YEAR_MONTH => months * i128::from(28 * DAY),
        Some(step) => step,
        None => {
            if row.data_type(0).is_integer() {
                1
            } else {
                DAY.into()
            }
        }
    };
    let distance = (i128::from(row.int(1)) - i128::from(row.int(0))) * i128::from(unit);
    let count = distance.checked_div(step).map_or(0, |steps| steps.abs() + 1);
    size::times(size::ELEMENT, count.try_into().unwrap_or(i64::MAX))
}

fn sequence(row: &Row) -> Outcome<Value<'static>> {
    let (start, stop, step) = (row.int(0), row.int(1), row.optional(2).map(Value::int));
    if row.data_type(0).is_integer() {
        return Ok(steps(start, stop, step)?.collect());
    }
    let unit = if *row.data_type(0) == DataType::Date32 { DAY } else { 1 };
    let (start, stop) = (start.saturating_mul(unit), stop.saturating_mul(unit));
    let instants: Vec<i64> = match step {
        Some(step) if *row.data_type(2) == YEAR_MONTH => {
            if start != stop && stop.cmp(&start) != step.cmp(&0) {
                fail!(
                    "a sequence from {} by {} never reaches {}",
                    row.show(0),
                    row.show(2),
                    row.show(1)
                );
            }
            let month = |micros: i64| Civil::of(micros.div_euclid(DAY)).months();
            let shifts = steps(0, month(stop) - month(start), Some(step))?;
            let instants =
                shifts.filter_map(|months| calendar::add_months_to_timestamp(start, months));
            instants
                .filter(|instant| (start.min(stop)..=start.max(stop)).contains(instant))
                .collect()
        }
        Some(step) if step.abs() < unit => {
            fail!("a sequence of dates needs a step of at least a day")
        }
        _ => steps(start, stop, step.or(Some(if start <= stop { DAY } else { -DAY })))?.collect(),
    };
    Ok(instants.into_iter().map(|micros| micros.div_euclid(unit)).collect())
}

fn steps(start: i64, stop: i64, step: Option<i64>) -> Outcome<impl Iterator<Item = i64>> {
    let step = step.unwrap_or(if start <= stop { 1 } else { -1 });
    let distance = i128::from(stop) - i128::from(start);
    if distance != 0 && distance.signum() != i128::from(step.signum()) {
        fail!("a sequence from {start} by {step} never reaches {stop}");
    }
    let last = distance.checked_div(step.into()).unwrap_or(0);
    Ok((0..=last as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn of_bigints(args: &Args) -> Option<ArrayRef> {
    let DataType::List(element) = args.result else { return None };
    if *element.data_type() != DataType::Int64
        || args.args.iter().any(|arg| arg.array.null_count() > 0)
    {
        return None;
    }
    let columns: Vec<_> =
        args.args.iter().map(|arg| to_values(&arg.array).ok()).collect::<Option<_>>()?;
    let (mut numbers, mut offsets) = (Vec::new(), vec![0]);
    for row in 0..args.rows {
        let int =
            |position: usize| columns.get(position).map(|column| column[row % column.len()].int());
        numbers.extend(steps(int(0)?, int(1)?, int(2)).ok()?);
        offsets.push(i32::try_from(numbers.len()).ok()?);
    }
    let numbers = Arc::new(Int64Array::from(numbers));
    Some(Arc::new(ListArray::new(
        element.clone(),
        OffsetBuffer::new(offsets.into()),
        numbers,
        None,
    )))
}
