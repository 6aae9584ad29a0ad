//! The stored name of each operator. A tag is never changed, and never used again for something
//! else.

use atoll_scalar::{Moment, Op};

use crate::{AggregateFunction, View, WindowFunction};

pub(super) fn of_scalar(op: Op) -> String {
    match op {
        Op::And => "And",
        Op::Or => "Or",
        Op::Not => "Not",
        Op::Eq => "Eq",
        Op::NotEq => "NotEq",
        Op::Lt => "Lt",
        Op::LtEq => "LtEq",
        Op::Gt => "Gt",
        Op::GtEq => "GtEq",
        Op::NullSafeEq => "NullSafeEq",
        Op::IsNull => "IsNull",
        Op::IsNotNull => "IsNotNull",
        Op::In => "In",
        Op::Case => "Case",
        Op::Coalesce => "Coalesce",
        Op::Cast => "Cast",
        Op::TryCast => "TryCast",
        Op::Add => "Add",
        Op::Subtract => "Subtract",
        Op::Multiply => "Multiply",
        Op::Divide => "Divide",
        Op::Negate => "Negate",
        Op::Struct => "Struct",
        Op::Field(position) => return format!("Field({position})"),
        Op::Raise => "Raise",
        Op::Comparable => "Comparable",
        Op::Lambda => "Lambda",
        Op::Parameter(number) => return format!("Parameter({number})"),
        // The first name of its entry in the function table. A test there keeps those from
        // changing.
        Op::Function(function) => function.name(),
    }
    .into()
}

pub(super) fn of_aggregate(function: AggregateFunction) -> &'static str {
    match function {
        AggregateFunction::Count => "count",
        AggregateFunction::Sum => "sum",
        AggregateFunction::Min => "min",
        AggregateFunction::Max => "max",
        AggregateFunction::VarSamp => "varsamp",
        AggregateFunction::VarPop => "varpop",
        AggregateFunction::CovarSamp => "covarsamp",
        AggregateFunction::CovarPop => "covarpop",
        AggregateFunction::BitAnd => "bitand",
        AggregateFunction::BitOr => "bitor",
        AggregateFunction::BitXor => "bitxor",
        AggregateFunction::Collect => "collect",
        AggregateFunction::Percentile => "percentile",
        AggregateFunction::ExactSum => "exactsum",
        AggregateFunction::Least => "least",
        AggregateFunction::Greatest => "greatest",
    }
}

pub(super) fn of_window(function: WindowFunction) -> &'static str {
    match function {
        WindowFunction::RowNumber => "rownumber",
        WindowFunction::Rank => "rank",
        WindowFunction::DenseRank => "denserank",
        WindowFunction::PercentRank => "percentrank",
        WindowFunction::CumeDist => "cumedist",
        WindowFunction::Ntile => "ntile",
        WindowFunction::Lag => "lag",
        WindowFunction::Lead => "lead",
        WindowFunction::FirstValue => "firstvalue",
        WindowFunction::LastValue => "lastvalue",
        WindowFunction::NthValue => "nthvalue",
        WindowFunction::Aggregate(function) => of_aggregate(function),
    }
}

pub(super) fn of_scan(view: &View) -> &'static str {
    match view {
        View::At(Moment::After) => "Scan",
        View::At(Moment::Before) => "Scan old",
        View::Change(_) => "Change of",
        View::Appended => "Appended to",
    }
}

pub(super) fn of_clock(moment: Moment) -> &'static str {
    match moment {
        Moment::After => "current_timestamp",
        Moment::Before => "previous_timestamp",
    }
}
