//! What differs between the targets above the level of scalars: aggregates, windows, unnesting and ordering.

use arrow::datatypes::DataType;
use atoll_scalar::{Dialect, Result, Scalar, quote_identifier, type_name};
use itertools::Itertools;

use super::nested;
use super::select::WindowAtom;
use super::write::Writer;
use crate::{AggregateFunction, Frame, FrameBound, WindowCall, WindowFunction};

fn is_whole(frame: &Frame) -> bool {
    frame.start == FrameBound::Unbounded && frame.end == FrameBound::Unbounded
}

fn picks_a_row(call: &WindowCall) -> bool {
    matches!(call.function, WindowFunction::FirstValue | WindowFunction::LastValue | WindowFunction::NthValue)
}

/// Whether the result depends on the order of tied rows, and breaking the ties changes nothing else.
pub(super) fn sees_ties(call: &WindowCall) -> bool {
    match (&call.frame, call.function) {
        (Some(frame), _) if is_whole(frame) => picks_a_row(call),
        (Some(frame), _) => frame.by_rows,
        (None, function) => {
            use WindowFunction::{Lag, Lead, Ntile, RowNumber};
            matches!(function, RowNumber | Ntile | Lag | Lead)
        }
    }
}

/// Whether the result depends on the order of tied rows, while its RANGE frame depends on their being tied.
pub(super) fn needs_rank(call: &WindowCall) -> bool {
    picks_a_row(call) && !sees_ties(call)
}

/// Whether a map lies in it at any depth. Spark cannot compare such values.
pub fn holds_map(data_type: &DataType) -> bool {
    match data_type {
        DataType::Map(..) => true,
        DataType::List(element) => holds_map(element.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_map(field.data_type())),
        _ => false,
    }
}

impl Writer<'_> {
    fn is_duckdb(&self) -> bool {
        self.dialect() == Dialect::DuckDb
    }

    fn is_spark(&self) -> bool {
        self.dialect() == Dialect::Spark
    }

    fn cast(&self, sql: &str, to: &DataType) -> String {
        format!("CAST({sql} AS {})", type_name(to, self.dialect()))
    }

    /// A value to group or partition by. Spark compares no maps, but it does compare their text.
    pub(super) fn key(&self, value: &Scalar) -> Result<String> {
        let sql = self.scalar(value)?;
        Ok(if holds_map(&value.data_type()) && self.is_spark() { format!("to_json(array({sql}))") } else { sql })
    }

    pub(super) fn sort_value(&self, value: &Scalar) -> Result<String> {
        let (sql, data_type) = (self.key(value)?, value.data_type());
        match self.dialect() {
            Dialect::DuckDb => Ok(nested::in_duckdb(&sql, &data_type, 0)),
            Dialect::Trino => Ok(nested::in_trino(&sql, &data_type, 0)),
            _ => Ok(sql),
        }
    }

    pub(super) fn unnest(&self, array: &Scalar, with_position: bool, outer: bool, alias: &str) -> Result<String> {
        let sql = self.scalar(array)?;
        let positioned = |text: &str| if with_position { text.replace("$1", &sql) } else { String::new() };
        let elements = match self.dialect() {
            Dialect::DuckDb => {
                let position = positioned(", CAST(generate_subscripts($1, 1) - 1 AS INTEGER) AS position");
                format!("LATERAL (SELECT unnest({sql}) AS element{position}) AS {alias}")
            }
            Dialect::Trino => {
                // WITH ORDINALITY would count from 1, and UNNEST spreads a bare row over columns.
                let positions = positioned(", CAST(trim_array(sequence(0, cardinality($1)), 1) AS ARRAY(INTEGER))");
                let elements = match array.data_type() {
                    DataType::List(element) if matches!(element.data_type(), DataType::Struct(_)) => {
                        format!("transform({sql}, _e -> ROW(_e))")
                    }
                    _ => sql.clone(),
                };
                format!("UNNEST({elements}{positions}) AS {alias}(element{})", positioned(", position"))
            }
            _ => {
                let function = format!("{}explode{}", positioned("pos"), if outer { "_outer" } else { "" });
                let columns = format!("{}element", positioned("position, "));
                return Ok(format!("CROSS JOIN LATERAL {function}({sql}) AS {alias}({columns})"));
            }
        };
        Ok(if outer { format!("LEFT JOIN {elements} ON TRUE") } else { format!("CROSS JOIN {elements}") })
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
            F::BitAnd | F::BitOr | F::BitXor | F::Collect | F::Percentile if self.dialect() == Dialect::Trino => {
                self.aggregate_in_trino(function, args, result, over)?
            }
            F::BitAnd => call("bit_and"),
            F::BitOr => call("bit_or"),
            F::BitXor => call("bit_xor"),
            F::Collect if self.is_duckdb() => {
                let (key, present) = (self.sort_value(&args[0])?, self.scalar(&args[0].clone().is_not_null())?);
                let order =
                    if matches!(args[0], Scalar::Literal(_)) { String::new() } else { format!(" ORDER BY {key}") };
                format!("coalesce(list({list}{order}) FILTER (WHERE {present}){over}, [])")
            }
            F::Collect if holds_map(result) => match args[0].data_type() {
                // The first field is the row's position, if the order matters.
                DataType::Struct(fields)
                    if fields.first().is_some_and(|first| *first.data_type() == DataType::Int32) =>
                {
                    let first = quote_identifier(fields[0].name(), self.dialect());
                    let order = format!(
                        "CASE WHEN _a.{first} < _b.{first} THEN -1 WHEN _a.{first} > _b.{first} THEN 1 ELSE 0 END"
                    );
                    format!("array_sort({}, (_a, _b) -> {order})", call("collect_list"))
                }
                _ => call("collect_list"),
            },
            F::Collect => format!("sort_array({})", call("collect_list")),
            F::Percentile => call(if self.is_duckdb() { "quantile_cont" } else { "percentile" }),
        })
    }

    /// A window of Trino's takes neither ORDER BY nor FILTER in its call, so most of these work on the array of values.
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
        let sorted = nested::sorted_in_trino(&values, &args[0].data_type());
        Ok(match function {
            F::BitAnd => self.cast(&format!("bitwise_and_agg({value}){over}"), result),
            F::BitOr => self.cast(&format!("bitwise_or_agg({value}){over}"), result),
            F::BitXor => {
                let step = "(_s, _v) -> bitwise_xor(coalesce(_s, 0), _v)";
                self.cast(&format!("reduce({values}, CAST(NULL AS BIGINT), {step}, _s -> _s)"), result)
            }
            F::Percentile => {
                let at = format!("{} * (cardinality(_a) - 1)", self.scalar(&args[1])?);
                let [low, high] = ["floor", "ceil"].map(|round| format!("_a[CAST({round}({at}) AS BIGINT) + 1]"));
                let between =
                    format!("if({low} = {high}, {low}, (ceil({at}) - {at}) * {low} + ({at} - floor({at})) * {high})");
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
            (DataType::Decimal128(digits, scale), false) => Some(DataType::Decimal128((digits + 10).min(38), *scale)),
            _ => (!self.is_duckdb()).then_some(DataType::Int64),
        }
    }

    pub(super) fn window(&self, window: &WindowAtom, result: &DataType) -> Result<String> {
        use WindowFunction as F;
        let WindowCall { function, args, ignore_nulls, .. } = &window.call;
        let over = self.over(window)?;
        if let Some(rank) = &window.rank {
            return self.pick_by_rank(&window.call, rank, &over);
        }
        let name = match function {
            F::Aggregate(function) => return self.aggregate(*function, args, result, &over),
            F::RowNumber => "row_number",
            F::Rank => "rank",
            F::DenseRank => "dense_rank",
            F::PercentRank => "percent_rank",
            F::CumeDist => "cume_dist",
            F::Ntile => "ntile",
            F::Lag => "lag",
            F::Lead => "lead",
            F::FirstValue => "first_value",
            F::LastValue => "last_value",
            F::NthValue => "nth_value",
        };
        let is_count = |index: usize| index == 1 || *function == F::Ntile;
        let argument = |(index, arg)| if is_count(index) { self.amount(arg) } else { self.scalar(arg) };
        let list = args.iter().enumerate().map(argument).collect::<Result<Vec<_>>>()?.join(", ");
        let sql = match (ignore_nulls, self.is_duckdb()) {
            (false, _) => format!("{name}({list}){over}"),
            (true, true) => format!("{name}({list} IGNORE NULLS){over}"),
            (true, false) => format!("{name}({list}) IGNORE NULLS{over}"),
        };
        let numbers_rows = matches!(function, F::RowNumber | F::Rank | F::DenseRank | F::Ntile);
        let natural = if self.is_spark() { DataType::Int32 } else { DataType::Int64 };
        Ok(if numbers_rows && *result != natural { self.cast(&sql, result) } else { sql })
    }

    /// The first, last or nth value of a frame, in the order of `rank`.
    fn pick_by_rank(&self, call: &WindowCall, rank: &Scalar, over: &str) -> Result<String> {
        let (value, rank) = (self.scalar(&call.args[0])?, self.scalar(rank)?);
        let nth = call.args.get(1).map(|nth| self.amount(nth)).transpose()?;
        let is_first = call.function == WindowFunction::FirstValue;
        if self.is_duckdb() {
            let nulls = if call.ignore_nulls { " IGNORE NULLS" } else { "" };
            return Ok(match nth {
                Some(nth) => format!("nth_value({value}, {nth} ORDER BY {rank}{nulls}){over}"),
                None => {
                    format!("{}_value({value} ORDER BY {rank}{nulls}){over}", if is_first { "first" } else { "last" })
                }
            });
        }
        let present = self.scalar(&call.args[0].clone().is_not_null())?;
        let kept = |sql: String| if call.ignore_nulls { format!("CASE WHEN {present} THEN {sql} END") } else { sql };
        Ok(match nth {
            Some(nth) if !self.is_spark() => format!("element_at(min_by({value}, {}, {nth}){over}, {nth})", kept(rank)),
            Some(nth) => {
                let pair = kept(format!("named_struct('n', {rank}, 'v', {value})"));
                format!("get(array_sort(collect_list({pair}){over}, (a, b) -> a.n - b.n), {nth} - 1).v")
            }
            None => format!("{}_by({value}, {}){over}", if is_first { "min" } else { "max" }, kept(rank)),
        })
    }

    fn over(&self, window: &WindowAtom) -> Result<String> {
        let mut clauses = Vec::new();
        if !window.partition.is_empty() {
            let keys: Vec<_> = window.partition.iter().map(|key| self.key(key)).try_collect()?;
            clauses.push(format!("PARTITION BY {}", keys.join(", ")));
        }
        let frame = window.call.frame.as_ref();
        let keys = self.order(&window.order)?;
        if !keys.is_empty() {
            clauses.push(format!("ORDER BY {}", keys.join(", ")));
        } else if frame.is_none_or(|frame| !is_whole(frame)) || window.call.function == WindowFunction::NthValue {
            // Spark insists on an order even where every row ties.
            clauses.push("ORDER BY 0 + 0".to_owned());
        }
        if let Some(frame) = frame {
            let unit = if frame.by_rows || is_whole(frame) { "ROWS" } else { "RANGE" };
            let (start, end) = (self.bound(&frame.start, "PRECEDING")?, self.bound(&frame.end, "FOLLOWING")?);
            clauses.push(format!("{unit} BETWEEN {start} AND {end}"));
        }
        Ok(format!(" OVER ({})", clauses.join(" ")))
    }

    fn bound(&self, bound: &FrameBound, unbounded: &str) -> Result<String> {
        Ok(match bound {
            FrameBound::Unbounded => format!("UNBOUNDED {unbounded}"),
            FrameBound::Preceding(offset) => format!("{} PRECEDING", self.amount(offset)?),
            FrameBound::CurrentRow => "CURRENT ROW".to_owned(),
            FrameBound::Following(offset) => format!("{} FOLLOWING", self.amount(offset)?),
        })
    }

    /// A literal, without its type if it is an integer: Spark takes no BIGINT as a number of rows.
    fn amount(&self, amount: &Scalar) -> Result<String> {
        match amount {
            Scalar::Literal(value) if value.data_type().is_integer() => Ok(value.to_string()),
            _ => self.scalar(amount),
        }
    }
}
