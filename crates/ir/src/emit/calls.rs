//! What differs between the targets above the level of scalars: aggregates, unnesting and ordering.

use arrow::datatypes::DataType;
use atoll_scalar::{
    Column, Dialect, Result, Scalar, SqlError, holds_map, render, sort_key, sorted_values,
    type_name,
};

use super::write::Writer;
use crate::AggregateFunction;

impl Writer<'_> {
    pub(super) fn is_duckdb(&self) -> bool {
        self.dialect() == Dialect::DuckDb
    }

    pub(super) fn is_spark(&self) -> bool {
        self.dialect() == Dialect::Spark
    }

    pub(super) fn cast(&self, sql: &str, to: &DataType) -> String {
        format!("CAST({sql} AS {})", type_name(to, self.dialect()))
    }

    /// A value to group or partition by. Spark compares no maps, but it does compare their entries.
    pub(super) fn key(&self, value: &Scalar) -> Result<String> {
        if self.is_spark() {
            self.scalar(&value.clone().with_maps_as_entries())
        } else {
            self.scalar(value)
        }
    }

    pub(super) fn sort_value(&self, value: &Scalar) -> Result<String> {
        let value = value.clone().with_maps_as_entries();
        Ok(sort_key(&self.scalar(&value)?, &value.data_type(), self.dialect()))
    }

    pub(super) fn unnest(
        &self,
        array: &Scalar,
        with_position: bool,
        outer: bool,
        alias: &str,
    ) -> Result<String> {
        let sql = self.scalar(array)?;
        let positioned =
            |text: &str| if with_position { text.replace("$1", &sql) } else { String::new() };
        let elements = match self.dialect() {
            Dialect::DuckDb => {
                let position =
                    positioned(", CAST(generate_subscripts($1, 1) - 1 AS INTEGER) AS position");
                format!("LATERAL (SELECT unnest({sql}) AS element{position}) AS {alias}")
            }
            Dialect::Trino => {
                // WITH ORDINALITY would count from 1, and UNNEST spreads a bare row over columns.
                let positions = positioned(
                    ", CAST(trim_array(sequence(0, cardinality($1)), 1) AS ARRAY(INTEGER))",
                );
                let elements = match array.data_type() {
                    DataType::List(element)
                        if matches!(element.data_type(), DataType::Struct(_)) =>
                    {
                        format!("transform({sql}, _e -> ROW(_e))")
                    }
                    _ => sql.clone(),
                };
                format!(
                    "UNNEST({elements}{positions}) AS {alias}(element{})",
                    positioned(", position")
                )
            }
            _ => {
                let function =
                    format!("{}explode{}", positioned("pos"), if outer { "_outer" } else { "" });
                let columns = format!("{}element", positioned("position, "));
                return Ok(format!("CROSS JOIN LATERAL {function}({sql}) AS {alias}({columns})"));
            }
        };
        Ok(if outer {
            format!("LEFT JOIN {elements} ON TRUE")
        } else {
            format!("CROSS JOIN {elements}")
        })
    }

    /// `over` is empty, or a window's OVER clause with a space before it.
    pub(super) fn aggregate(
        &self,
        function: AggregateFunction,
        args: &[Scalar],
        result: &DataType,
        over: &str,
    ) -> Result<String> {
        use AggregateFunction as F;
        let list = args.iter().map(|arg| self.scalar(arg)).collect::<Result<Vec<_>>>()?.join(", ");
        let call = |name: &str| format!("{name}({list}){over}");
        Ok(match function {
            F::ExactSum | F::Least | F::Greatest => {
                return Err(SqlError::new("only Atoll computes a stage's state"));
            }
            F::Count if args.is_empty() => format!("count(*){over}"),
            F::Count if args.len() > 1 && !self.is_spark() => {
                let all_present = Scalar::all(args.iter().cloned().map(Scalar::is_not_null));
                format!("count(*) FILTER (WHERE {}){over}", self.scalar(&all_present)?)
            }
            F::Count => call("count"),
            F::Sum if self.sum_type(&args[0].data_type()).as_ref() == Some(result) => call("sum"),
            F::Sum => self.cast(&call("sum"), result),
            F::Min | F::Max => {
                let name = if function == F::Min { "min" } else { "max" };
                let key = self.sort_value(&args[0])?;
                if key == list { call(name) } else { format!("{name}_by({list}, {key}){over}") }
            }
            F::VarSamp => call("var_samp"),
            F::VarPop => call("var_pop"),
            F::CovarSamp => call("covar_samp"),
            F::CovarPop => call("covar_pop"),
            F::BitAnd | F::BitOr | F::BitXor | F::Collect | F::Percentile
                if self.dialect() == Dialect::Trino =>
            {
                self.aggregate_in_trino(function, args, result, over)?
            }
            F::BitAnd => call("bit_and"),
            F::BitOr => call("bit_or"),
            F::BitXor => call("bit_xor"),
            F::Collect if self.is_duckdb() => {
                let (key, present) =
                    (self.sort_value(&args[0])?, self.scalar(&args[0].clone().is_not_null())?);
                let order = if matches!(args[0], Scalar::Literal(_)) {
                    String::new()
                } else {
                    format!(" ORDER BY {key}")
                };
                format!("coalesce(list({list}{order}) FILTER (WHERE {present}){over}, [])")
            }
            F::Collect if holds_map(result) => {
                let element =
                    Column::new("element", args[0].data_type()).scalar().with_maps_as_entries();
                let [a, b] = ["_a", "_b"]
                    .map(|name| render(&element, self.dialect(), &mut |_| name.to_owned()));
                let order = format!("if({a} < {b}, -1, if({a} > {b}, 1, 0))", a = a?, b = b?);
                format!("array_sort({}, (_a, _b) -> {order})", call("collect_list"))
            }
            F::Collect => format!("sort_array({})", call("collect_list")),
            F::Percentile => call(if self.is_duckdb() { "quantile_cont" } else { "percentile" }),
        })
    }

    /// A window of Trino's takes neither ORDER BY nor FILTER in its call, so most of these work on
    /// the array of values.
    fn aggregate_in_trino(
        &self,
        function: AggregateFunction,
        args: &[Scalar],
        result: &DataType,
        over: &str,
    ) -> Result<String> {
        use AggregateFunction as F;
        let value = self.scalar(&args[0])?;
        let values = format!("filter(array_agg({value}){over}, _v -> _v IS NOT NULL)");
        let sorted = sorted_values(
            &format!("array_agg({value}){over}"),
            &args[0].data_type(),
            Dialect::Trino,
        );
        Ok(match function {
            F::BitAnd => self.cast(&format!("bitwise_and_agg({value}){over}"), result),
            F::BitOr => self.cast(&format!("bitwise_or_agg({value}){over}"), result),
            F::BitXor => {
                let step = "(_s, _v) -> bitwise_xor(coalesce(_s, 0), _v)";
                self.cast(
                    &format!("reduce({values}, CAST(NULL AS BIGINT), {step}, _s -> _s)"),
                    result,
                )
            }
            F::Percentile => {
                let at = format!("{} * (cardinality(_a) - 1)", self.scalar(&args[1])?);
                let [low, high] =
                    ["floor", "ceil"].map(|round| format!("_a[CAST({round}({at}) AS BIGINT) + 1]"));
                let between = format!(
                    "if({low} = {high}, {low}, (ceil({at}) - {at}) * {low} + ({at} - floor({at})) * {high})"
                );
                format!("transform(ARRAY[{sorted}], _a -> if(cardinality(_a) > 0, {between}))[1]")
            }
            _ => format!("coalesce({sorted}, ARRAY[])"),
        })
    }

    /// The type that the target gives a sum, if it is one of ours.
    fn sum_type(&self, argument: &DataType) -> Option<DataType> {
        match (argument, !self.is_spark()) {
            (DataType::Float32 | DataType::Float64, _) => Some(DataType::Float64),
            (DataType::Decimal128(_, scale), true) => Some(DataType::Decimal128(38, *scale)),
            (DataType::Decimal128(digits, scale), false) => {
                Some(DataType::Decimal128((digits + 10).min(38), *scale))
            }
            _ => (!self.is_duckdb()).then_some(DataType::Int64),
        }
    }
}
