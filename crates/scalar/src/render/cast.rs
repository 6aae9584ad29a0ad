//! Casts. The other targets round where Spark cuts off, and write some values differently.

use arrow::datatypes::DataType::{self, *};

use super::{Renderer, Sql};
use crate::types::{self, parts_of, scale_of};
use crate::{Call, Dialect, Op, Result};

/// For DuckDB, which finds the same digits, but has other bounds and another form for the exponent.
const AS_JAVA_WRITES_IT: &str = "CASE WHEN isnan($1) THEN 'NaN' WHEN isinf($1) THEN if($1 < 0, '-', '') || 'Infinity' \
    WHEN $1 = 0 OR abs($1) >= 1e-3 AND abs($1) < 1e7 THEN CAST($1 AS VARCHAR) \
    ELSE if($1 < 0, '-', '') || list_transform([string_split(CAST(abs($1) AS VARCHAR) || 'e0', 'e')], lambda _v: \
    regexp_replace(replace(_v[1], '.', '') || '0', '^0*(\\d)(\\d+?)0*$', '\\1.\\2') || 'E' || (CAST(_v[2] AS INTEGER) \
    + length(split_part(_v[1], '.', 1)) - 1 - length(regexp_extract(replace(_v[1], '.', ''), '^0*'))))[1] END";

impl Renderer<'_> {
    pub(super) fn cast(&mut self, call: &Call) -> Result<Sql> {
        let (from, to) = (call.args[0].data_type(), &call.data_type);
        let keyword = if call.op == Op::TryCast { "TRY_CAST" } else { "CAST" };
        let operand = match (&from, to) {
            _ if self.to == Dialect::Trino && call.op == Op::TryCast && from.is_nested() => {
                return Err(self.untranslatable("TRY_CAST of an array, map or struct"));
            }
            (Utf8View, Date32) if self.to == Dialect::Trino => "substring(trim($1), 1, 10)",
            (Utf8View, Decimal128(..)) if self.to == Dialect::Trino => "trim($1)",
            _ if self.to.is_spark_like() || is_plain(&from, to, self.to) => "$1",
            (Float32 | Float64 | Decimal128(..), Int8 | Int16 | Int32 | Int64) => {
                self.pick("", "trunc($1)", "truncate($1)")
            }
            (Utf8View, _) if call.op == Op::Cast && to.is_integer() => {
                self.pick("", "$1", "trim($1)")
            }
            (Utf8View, Int8 | Int16 | Int32 | Int64) => self.pick(
                "",
                r"CASE WHEN regexp_full_match($1, '\s*[+-]?\d+\s*') THEN $1 END",
                "trim($1)",
            ),
            (Float32 | Float64, Decimal128(..)) => self.pick(
                "",
                "CASE WHEN isfinite($1) THEN CAST(CAST($1 AS DOUBLE) AS VARCHAR) END",
                "CASE WHEN is_finite($1) THEN CAST($1 AS DOUBLE) END",
            ),
            (Utf8View, Binary) => self.pick("", "encode($1)", "to_utf8($1)"),
            (Binary, Utf8View) => self.pick("", "decode($1)", "from_utf8($1)"),
            (Utf8View, Boolean) => {
                "CASE WHEN lower(trim($1)) IN ('t', 'true', 'y', 'yes', '1') THEN 'true' \
                 WHEN lower(trim($1)) IN ('f', 'false', 'n', 'no', '0') THEN 'false' ELSE $1 END"
            }
            (Decimal128(_, scale), Utf8View) => {
                return self
                    .template(&format!("CAST(CAST($1 AS DECIMAL(38,{scale})) AS $T)"), call);
            }
            (Float32 | Float64, Utf8View) => self.pick(
                "",
                AS_JAVA_WRITES_IT,
                "CASE WHEN $1 IS NOT NULL THEN format('%s', $1) END",
            ),
            (Timestamp(..), Utf8View) => self.pick(
                "",
                "CAST($1 AS TIMESTAMP)",
                r"regexp_replace(CAST(CAST($1 AS TIMESTAMP(6)) AS VARCHAR), '\.?0{0,6}$')",
            ),
            (Timestamp(..), Float64) => self.pick("", "epoch($1)", "to_unixtime($1)"),
            (Timestamp(..), _) if to.is_integer() => {
                self.pick("", "floor(epoch($1))", "floor(to_unixtime($1))")
            }
            (_, Timestamp(..)) if from.is_integer() => {
                self.pick("", "to_timestamp($1)", "from_unixtime($1)")
            }
            (Duration(_), Decimal128(..)) => {
                self.pick("", "epoch_us($1) * 0.000001", "to_milliseconds($1) * 0.001")
            }
            (Struct(fields), Struct(_)) if self.to == Dialect::DuckDb => {
                // DuckDB matches fields by name, unless they have none.
                let fields: Vec<_> = (1..=fields.len())
                    .map(|number| format!("struct_extract_at($1, {number})"))
                    .collect();
                let sql = format!(
                    "{keyword}(CASE WHEN $1 IS NOT NULL THEN row({}) END AS $T)",
                    fields.join(", ")
                );
                return self.template(&sql, call);
            }
            _ => {
                return Err(self.untranslatable(&format!(
                    "a cast from {} to {}",
                    types::name(&from),
                    types::name(to)
                )));
            }
        };
        self.template(&format!("{keyword}({operand} AS $T)"), call)
    }
}

/// Whether the target's own cast gives Spark's values.
fn is_plain(from: &DataType, to: &DataType, target: Dialect) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Null, _) => true,
        (Struct(from), Struct(to))
            if target == Dialect::DuckDb
                && from.iter().zip(to).any(|(x, y)| x.name() != y.name()) =>
        {
            false
        }
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => parts_of(from)
            .into_iter()
            .zip(parts_of(to))
            .all(|(from, to)| is_plain(from, to, target)),
        (Decimal128(precision, scale), Utf8View) => i32::from(*precision) > i32::from(*scale),
        (_, Utf8View) => from.is_integer() || matches!(from, Boolean | Date32),
        (Utf8View, _) => !to.is_integer() && !matches!(to, Binary | Boolean),
        (Float32 | Float64, Decimal128(..)) => false,
        (Float32 | Float64 | Decimal128(..), _) if to.is_integer() => {
            from.is_decimal() && scale_of(from) == 0
        }
        _ => types::is_datetime(from) == types::is_datetime(to) && !types::is_interval(from),
    }
}
