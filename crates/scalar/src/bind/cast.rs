//! CAST, with the sizes that Hive and Trino heed, and Trino's AT TIME ZONE.

use arrow::datatypes::DataType;
use atoll_types::SqlType;
use sqlparser::ast::{DataType as Sql, Expr};

use super::{Binder, bind_definition, data_type, interval_type, unsupported};
use crate::types::{STRING, TIMESTAMP_NTZ};
use crate::{Dialect, Op, Result, Scalar, apply, functions};

/// Trino's functions that read only the local time of their first argument.
const OF_LOCAL_TIME: &str = "date date_format day day_of_month day_of_week day_of_year dow doy format_datetime hour \
    minute month quarter second week week_of_year year year_of_week yow";

pub(super) fn reads_local_time(function: &str) -> bool {
    OF_LOCAL_TIME.split(' ').any(|name| name == function)
}

impl Binder<'_> {
    pub(super) fn cast(&mut self, op: Op, expr: &Expr, written: &Sql) -> Result<Scalar> {
        let sql_type = data_type::bind_in(written, self.session.dialect)?;
        let to = sql_type.to_arrow();
        let value = if matches!(to, DataType::Date32 | TIMESTAMP_NTZ) {
            self.local(expr)?
        } else {
            self.bind(expr)?
        };
        if self.session.dialect.is_spark_like()
            && let Some(cast) = interval_type::cast(op, expr, &value, written, &to)?
        {
            return Ok(cast);
        }
        let is_from_date = value.data_type() == DataType::Date32;
        let cast = functions::cast_in(self.session.dialect, op, value, &to)?.without_length();
        let is_collated = matches!(written, Sql::Custom(..)) && to == STRING;
        let cast =
            if is_collated { cast.marked_as(&sql_type) } else { cast.collated_as(&sql_type) };
        match (self.session.dialect, written) {
            (Dialect::Spark, _) => Ok(cast),
            (_, Sql::Char(_) | Sql::Character(_)) => {
                Err(unsupported("a cast to CHAR, which pads with spaces,"))
            }
            (_, Sql::Varchar(_)) if let SqlType::Varchar(length) = sql_type => {
                apply("left", vec![cast, Scalar::int(length)])
            }
            (Dialect::Trino, Sql::Timestamp(digits, _)) if !is_from_date => match digits
                .unwrap_or(3)
            {
                6.. => Ok(cast),
                digits @ (0 | 3) => apply("_rounded_time", vec![cast, Scalar::int(digits as i32)]),
                digits => Err(unsupported(&format!("a cast to TIMESTAMP({digits})"))),
            },
            _ => Ok(cast),
        }
    }

    /// A value of which only the local time is read. No type here carries a zone, so only such a
    /// one can be given one.
    pub(super) fn local(&mut self, expr: &Expr) -> Result<Scalar> {
        match expr {
            Expr::Nested(inner) if matches!(**inner, Expr::AtTimeZone { .. }) => self.local(inner),
            Expr::AtTimeZone { timestamp, time_zone } if self.session.dialect == Dialect::Trino => {
                bind_definition(
                    "convert_timezone($2, $1)",
                    &self.bind_all([&**timestamp, time_zone])?,
                )
            }
            _ => self.bind(expr),
        }
    }
}
