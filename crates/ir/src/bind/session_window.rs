//! `GROUP BY keys, session_window(time, gap)`: runs of rows with no long pause between them.
//!
//! A row lasts from its time until a gap later, and rows that overlap or touch are one session. Three
//! windows over the rows of each key find it: whether a row opens a session, the latest time that did,
//! and the latest end among the rows that share that.

use arrow::datatypes::DataType;
use atoll_scalar::{Column, Op, Result, Scalar, SqlError, apply};
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, GroupByExpr, SelectItem, Value};

use super::call::Call;
use super::expr::Clause;
use super::operands::{Ordering, Over, window};
use super::pending::Pending;
use super::relation::{Relation, resolve};
use super::values::only_if;
use super::{Binder, same_name};
use crate::{AggregateFunction, Frame, FrameBound, Moment, WindowFunction};

impl Binder<'_> {
    /// The start and the end of each row's session.
    pub(super) fn sessions(
        &mut self,
        input: &mut Relation,
        call: &Call,
        select: &ast::Select,
    ) -> Result<[Scalar; 2]> {
        let wrong = || {
            SqlError::new("`session_window` takes a time and a gap")
                .with_help("the gap is a day-time interval, or a text such as '30 minutes'")
        };
        let [
            FunctionArg::Unnamed(FunctionArgExpr::Expr(time)),
            FunctionArg::Unnamed(FunctionArgExpr::Expr(gap)),
        ] = call.args
        else {
            return Err(wrong());
        };
        let mut pending = Pending::default();
        let mut scope = self.scope(&input.fields, &mut pending, Clause::Row("GROUP BY"));
        let keys = other_keys(select, input)
            .into_iter()
            .map(|key| scope.bind(key))
            .collect::<Result<Vec<_>>>()?;
        let (mut time, gap) = (scope.bind(time)?, scope.bind(&as_interval(gap))?);
        if !matches!(gap.data_type(), DataType::Duration(_)) {
            return Err(wrong());
        }
        if !matches!(time.data_type(), DataType::Timestamp(..)) {
            time = atoll_scalar::cast(Op::Cast, time, &Scalar::Clock(Moment::After).data_type())?;
        }
        let until = apply("+", vec![time.clone(), gap])?;
        let mut rel = pending
            .provide(&input.rel, keys.iter().chain([&until]))?
            .filter([until.clone().compare(Op::Gt, time.clone())]);

        let in_time = vec![Ordering { value: time.clone(), descending: false, nulls_first: true }];
        let mut latest = |name: &str, value: Scalar, over: Over, frame: Frame| {
            let column = Column::new(name, value.data_type());
            let call = WindowFunction::Aggregate(AggregateFunction::Max).of([value], Some(frame));
            rel = window(&rel, &over, vec![(column.clone(), call)]);
            column.scalar()
        };
        let so_far = || Over { partition: keys.clone(), order: in_time.clone() };
        let earlier_rows =
            Frame { end: FrameBound::Preceding(Scalar::bigint(1)), ..Frame::UP_TO_THIS_ROW };
        let open_until = latest("open_until", until.clone(), so_far(), earlier_rows);
        let opens = time.clone().compare(Op::Gt, open_until).or_else(Scalar::boolean(true));
        let start = latest(
            "start",
            only_if(opens, time),
            so_far(),
            Frame { by_rows: false, ..Frame::UP_TO_THIS_ROW },
        );
        let session =
            Over { partition: [keys.clone(), vec![start.clone()]].concat(), order: Vec::new() };
        let end = latest("end", until, session, Frame::WHOLE_PARTITION);
        input.rel = rel;
        Ok([start, end])
    }
}

/// The keys beside the session, with each position or alias replaced by its item.
fn other_keys<'q>(select: &'q ast::Select, input: &Relation) -> Vec<&'q Expr> {
    let GroupByExpr::Expressions(keys, _) = &select.group_by else { return Vec::new() };
    let meaning = |key: &'q Expr| {
        let item = match key {
            Expr::Value(position) => position
                .to_string()
                .parse::<usize>()
                .ok()
                .and_then(|at| select.projection.get(at.checked_sub(1)?)),
            Expr::Identifier(name)
                if matches!(resolve(&input.fields, std::slice::from_ref(name)), Ok(None)) =>
            {
                let is_meant = |item: &&SelectItem| matches!(item, SelectItem::ExprWithAlias { alias, .. } if same_name(&alias.value, &name.value));
                select.projection.iter().find(is_meant)
            }
            _ => None,
        };
        match item {
            Some(SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) => expr,
            _ => key,
        }
    };
    let is_session = |key: &&Expr| matches!(key, Expr::Function(function) if same_name(&function.name.to_string(), "session_window"));
    keys.iter().map(meaning).filter(|key| !is_session(key)).collect()
}

/// The expression, with each text that it may give as the interval that the text spells.
pub(super) fn as_interval(length: &Expr) -> Expr {
    let mut length = length.clone();
    match &mut length {
        Expr::Value(text) if matches!(text.value, Value::SingleQuotedString(_)) => {
            return Expr::Interval(ast::Interval {
                value: Box::new(length),
                leading_field: None,
                leading_precision: None,
                last_field: None,
                fractional_seconds_precision: None,
            });
        }
        Expr::Case { conditions, else_result, .. } => {
            let results = conditions
                .iter_mut()
                .map(|when| &mut when.result)
                .chain(else_result.as_deref_mut());
            results.for_each(|result| *result = as_interval(result));
        }
        _ => {}
    }
    length
}
