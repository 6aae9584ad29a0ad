//! Intervals as text and as numbers.

use arrow::datatypes::DataType;

use super::{Entry, constant_str, def};
use crate::eval::arithmetic::fit;
use crate::eval::{Row, Value};
use crate::failure::{Failure, Outcome};
use crate::text::interval::Fields;
use crate::{Result, Scalar, SqlError};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("make_interval(any...)").builds(|_| {
            Err(SqlError::new("`make_interval` can only be added to a date or a timestamp, or be subtracted from one")
                .with_help("`make_ym_interval` and `make_dt_interval` give intervals that can stand anywhere"))
        }),
        def("sign|signum(interval) -> double").means("signum(_length($1))"),
        def("width_bucket(interval, interval, interval, bigint) -> bigint")
            .builds(|args| of_lengths("width_bucket", 3, args)),
        def("_interval_text(interval, string) -> string")
            .lenient(|row| Ok(fields(row)?.write(row.int(0)).into()))
            .spark_with(|args| Some(format!("CAST(CAST($1 AS INTERVAL {}) AS STRING)", args[1].constant_str()?))),
        def("_read_interval(string, string)")
            .typed(interval_type)
            .partial(read)
            .spark_with(|args| Some(format!("CAST($1 AS INTERVAL {})", args[1].constant_str()?))),
        def("_try_read_interval(string, string)")
            .typed(interval_type)
            .lenient(read)
            .spark_with(|args| Some(format!("TRY_CAST($1 AS INTERVAL {})", args[1].constant_str()?))),
    ]
}

/// Calls a function with the lengths of its first arguments, which are intervals of one kind.
pub(super) fn of_lengths(function: &str, count: usize, mut args: Vec<Scalar>) -> Result<Scalar> {
    if args[..count].iter().any(|arg| arg.data_type() != args[0].data_type()) {
        return Err(SqlError::new(format!("`{function}` takes intervals of one kind")));
    }
    for arg in &mut args[..count] {
        *arg = crate::apply("_length", vec![arg.clone()])?;
    }
    crate::apply(function, args)
}

fn interval_type(args: &[Scalar]) -> Result<DataType> {
    let fields = Fields::parse(&constant_str(&args[1], "an interval's fields")?);
    fields.map(Fields::data_type).ok_or_else(|| SqlError::new("an interval has no such fields"))
}

fn fields(row: &Row) -> Outcome<Fields> {
    Fields::parse(row.str(1)).ok_or_else(|| Failure("an interval has no such fields".into()))
}

fn read(row: &Row) -> Outcome<Value<'static>> {
    let fields = fields(row)?;
    fields.read(row.str(0)).and_then(|length| fit(length, row.result)).ok_or_else(|| {
        Failure(format!(
            "cannot cast {} to INTERVAL {fields}: it is malformed or out of range; `try_cast` gives NULL instead",
            row.show(0)
        ))
    })
}
