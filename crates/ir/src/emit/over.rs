//! Writes a call with its OVER clause.

use arrow::datatypes::DataType;
use atoll_scalar::{Dialect, Result, Scalar};
use itertools::Itertools;

use super::select::WindowAtom;
use super::write::Writer;
use crate::{Frame, FrameBound, WindowCall, WindowFunction};

fn is_whole(frame: &Frame) -> bool {
    frame.start == FrameBound::Unbounded && frame.end == FrameBound::Unbounded
}

fn picks_a_row(call: &WindowCall) -> bool {
    matches!(
        call.function,
        WindowFunction::FirstValue | WindowFunction::LastValue | WindowFunction::NthValue
    )
}

/// Whether the result depends on the order of tied rows, and breaking the ties changes nothing
/// else.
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

/// Whether the result depends on the order of tied rows, while its RANGE frame depends on their
/// being tied.
pub(super) fn needs_rank(call: &WindowCall) -> bool {
    picks_a_row(call) && !sees_ties(call)
}

impl Writer<'_> {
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
        let argument =
            |(index, arg)| if is_count(index) { self.amount(arg) } else { self.scalar(arg) };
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
                    format!(
                        "{}_value({value} ORDER BY {rank}{nulls}){over}",
                        if is_first { "first" } else { "last" }
                    )
                }
            });
        }
        let present = self.scalar(&call.args[0].clone().is_not_null())?;
        let kept = |sql: String| {
            if call.ignore_nulls { format!("CASE WHEN {present} THEN {sql} END") } else { sql }
        };
        Ok(match nth {
            Some(nth) if !self.is_spark() => {
                format!("element_at(min_by({value}, {}, {nth}){over}, {nth})", kept(rank))
            }
            Some(nth) => {
                let pair = kept(format!("named_struct('n', {rank}, 'v', {value})"));
                format!(
                    "get(array_sort(collect_list({pair}){over}, (a, b) -> a.n - b.n), {nth} - 1).v"
                )
            }
            None => format!(
                "{}_by({value}, {}){over}",
                if is_first { "min" } else { "max" },
                kept(rank)
            ),
        })
    }

    fn over(&self, window: &WindowAtom) -> Result<String> {
        let mut clauses = Vec::new();
        if !window.partition.is_empty() {
            // Trino finds the partitions by sorting.
            let key = |key| {
                if self.dialect() == Dialect::Trino { self.sort_value(key) } else { self.key(key) }
            };
            let keys: Vec<_> = window.partition.iter().map(key).try_collect()?;
            clauses.push(format!("PARTITION BY {}", keys.join(", ")));
        }
        let frame = window.call.frame.as_ref();
        let keys = self.order(&window.order)?;
        if !keys.is_empty() {
            clauses.push(format!("ORDER BY {}", keys.join(", ")));
        } else if frame.is_none_or(|frame| !is_whole(frame))
            || window.call.function == WindowFunction::NthValue
        {
            // Spark insists on an order even where every row ties.
            clauses.push("ORDER BY 0 + 0".to_owned());
        }
        if let Some(frame) = frame {
            let unit = if frame.by_rows || is_whole(frame) { "ROWS" } else { "RANGE" };
            let (start, end) =
                (self.bound(&frame.start, "PRECEDING")?, self.bound(&frame.end, "FOLLOWING")?);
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
