//! The functions in terms of which [`zone`](crate::zone) rewrites what depends on a session's zone.

use super::formats::{reader, writer};
use super::timestamps::{months_between, named, region, shift};
use super::{Entry, def};
use crate::eval::Value;
use crate::failure::fail;
use crate::text::datetime::{self, Zone};

pub(super) fn entries() -> Vec<Entry> {
    vec![
        def("_held(any) -> same").arrays(|args| args.column(0)).safe().huge(),
        def("_relabel(timestamp_ntz) -> timestamp")
            .total(|row| row.int(0).into())
            .spark("CAST($1 AS $T)")
            .both("CAST($1 AS $T)"),
        def("_relabel(timestamp) -> timestamp_ntz")
            .total(|row| row.int(0).into())
            .spark("CAST($1 AS $T)")
            .both("CAST($1 AS $T)"),
        // Only an instant within a day of the last can overflow, which is too far-fetched to plan for.
        def("_to_local(timestamp, string) -> timestamp")
            .arrays(|args| shift(args, |zone, utc, _| zone.to_local(utc)))
            .safe()
            .spark("from_utc_timestamp($*)")
            .duckdb_with(|args| region(&args[1], "CAST(timezone($2, $1) AS $T)"))
            .trino_with(|args| {
                region(&args[1], "with_timezone(CAST(at_timezone($1, $2) AS TIMESTAMP(6)), 'UTC')")
            }),
        def("_from_local(timestamp, string) -> timestamp")
            .arrays(|args| shift(args, |zone, local, _| zone.to_utc(local)))
            .safe()
            .spark("to_utc_timestamp($*)")
            .trino_with(|args| {
                region(&args[1], "at_timezone(with_timezone(CAST($1 AS TIMESTAMP(6)), $2), 'UTC')")
            }),
        def("_from_local(timestamp, string, timestamp) -> timestamp")
            .arrays(|args| shift(args, Zone::to_utc_near))
            .safe()
            .spark(
                "CASE WHEN from_utc_timestamp($3 + ($1 - from_utc_timestamp($3, $2)), $2) = $1 \
                 THEN $3 + ($1 - from_utc_timestamp($3, $2)) ELSE to_utc_timestamp($1, $2) END",
            ),
        def("_names_zone(string) -> boolean")
            .total(|row| {
                datetime::parse_local(row.str(0)).is_some_and(|(_, zone)| zone.is_some()).into()
            })
            .spark(r"$1 RLIKE ':\\d+(\\.\\d*)?\\s*[-+A-Za-z]'"),
        def("_reads_zone(string, string) -> boolean")
            .total(|row| {
                let read = reader(row.str(1)).ok().and_then(|pattern| pattern.read(row.str(0)));
                read.is_some_and(|(_, zone)| zone.is_some()).into()
            })
            .only_here(),
        def("_zoned_date_format(timestamp, string, string) -> string")
            .partial(|row| {
                let (pattern, mut text) = (writer(row.str(1))?, String::new());
                if pattern.has_any("z") {
                    fail!(
                        "`z` in the pattern {} is supported only in UTC; use `VV` or `XXX`",
                        row.show(1)
                    );
                }
                pattern.write(row.int(0), named(row.str(2))?, &mut text);
                Ok(text.into())
            })
            .only_here(),
        def("_zoned_months_between(string, timestamp, timestamp, boolean?) -> double")
            .lenient(|row| {
                let rounds = row.optional(3).is_none_or(Value::is_true);
                Ok(months_between(row.int(1), row.int(2), rounds, named(row.str(0))?).into())
            })
            .only_here(),
    ]
}
