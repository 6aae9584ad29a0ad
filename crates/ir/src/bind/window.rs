//! Calls with an OVER clause.

use arrow::datatypes::DataType::{self, Boolean, Float64, Int32, Int64};
use atoll_scalar::{Column, Dialect, Op, Result, Scalar, SqlError, cast_in, common_type};
use sqlparser::ast::{
    self, Expr, Ident, Spanned, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::aggregate::{Aggregation, Lowering, ignores_nulls};
use super::call::{Call, wrong_arguments};
use super::expr::{Clause, ExprScope};
use super::function_names::{WINDOW_FUNCTIONS, is_aggregate, is_window_function};
use super::operands::{Ordering, Over};
use super::pending::Pending;
use super::values::{field_at, integer, only_if, tuple};
use super::{same_name, unsupported};
use crate::WindowFunction::{self, *};
use crate::{AggregateCall, AggregateFunction, Frame, FrameBound, WindowCall};

impl ExprScope<'_, '_> {
    pub(super) fn window(&mut self, call: &Call, over: &WindowType) -> Result<Scalar> {
        let (name, dialect) = (call.name.as_str(), self.binder.session.dialect);
        let is_trino = dialect == Dialect::Trino;
        if !(is_window_function(name)
            || is_aggregate(name, dialect)
            || matches!(name, "first_value" | "last_value"))
            || name.starts_with("grouping")
        {
            return Err(SqlError::new(format!("`{name}` is not an aggregate or window function"))
                .suggesting(name, WINDOW_FUNCTIONS));
        }
        let spec = self.window_spec(over)?;
        let (over, args, filter, order) =
            self.inside(Clause::Group("a window function"), |scope| {
                let partition = spec
                    .partition_by
                    .iter()
                    .map(|value| scope.bind(value))
                    .collect::<Result<_>>()?;
                let over = Over { partition, order: scope.orderings(&spec.order_by)? };
                let filter = call.filter.map(|filter| scope.condition(filter)).transpose()?;
                Ok((over, scope.arguments(name, call.args)?, filter, scope.orderings(call.order)?))
            })?;
        let frame = self.frame(spec.window_frame.as_ref(), &over)?;
        // Then a frame that holds a value also holds the first row that has it.
        let only_grows = frame.start == FrameBound::Unbounded
            && (frame == Frame::WHOLE_PARTITION || !frame.by_rows);
        if call.distinct && !(only_grows && matches!(name, "count" | "sum" | "avg")) {
            let error = SqlError::new("DISTINCT cannot be used with this OVER");
            return Err(error.with_help("try `size(collect_set(x) OVER (…))`"));
        }
        if is_window_function(name) && ((over.order.is_empty() && !is_trino) || filter.is_some()) {
            return Err(SqlError::new(format!(
                "`{name}` needs an ORDER BY in its window, and takes no FILTER"
            )));
        }

        let mut rows = FrameRows { pending: self.pending, over, frame, label: name };
        let positive =
            |count: &Scalar| integer(count).filter(|count| *count > 0).map(Scalar::bigint);
        Ok(match (name, args.as_slice()) {
            ("row_number", []) => rows.rank(RowNumber, Int32),
            ("rank", []) => rows.rank(Rank, Int32),
            ("dense_rank", []) => rows.rank(DenseRank, Int32),
            ("percent_rank", []) => rows.rank(PercentRank, Float64),
            ("cume_dist", []) => rows.rank(CumeDist, Float64),
            ("ntile", [buckets]) if let Some(buckets) = positive(buckets) => {
                rows.add(Ntile.of([buckets], None), Int32)
            }
            ("lag" | "lead", [value, rest @ ..]) if rest.len() < 3 => {
                rows.shifted(dialect, call, value, rest)?
            }
            ("nth_value", [value, nth]) if let Some(nth) = positive(nth) => {
                rows.framed(NthValue, vec![value.clone(), nth], call.ignore_nulls)
            }
            ("any_value", _) if is_trino => {
                Lowering { dialect, call, args, filter, order, rows: &mut rows }.lower()?
            }
            ("first" | "first_value" | "any_value" | "last" | "last_value", [value, flag @ ..])
                if filter.is_none() =>
            {
                let function = if name.starts_with("last") { LastValue } else { FirstValue };
                rows.framed(
                    function,
                    vec![value.clone()],
                    call.ignore_nulls || ignores_nulls(name, flag)?,
                )
            }
            _ if is_window_function(name) => {
                return Err(wrong_arguments(name, "other arguments", &args));
            }
            _ => Lowering { dialect, call, args, filter, order, rows: &mut rows }.lower()?,
        })
    }

    pub(super) fn orderings(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<Ordering>> {
        keys.iter()
            .map(|key| {
                Ordering::new(self.bind(&key.expr)?, &key.options, self.binder.session.dialect)
            })
            .collect()
    }

    fn window_spec(&self, over: &WindowType) -> Result<WindowSpec> {
        let named = |name: &Ident| {
            let known = &self.pending.named_windows;
            known
                .iter()
                .find(|(own, _)| same_name(own, &name.value))
                .map(|(_, spec)| spec.clone())
                .ok_or_else(|| {
                    let error =
                        SqlError::new(format!("no window `{}` in the WINDOW clause", name.value))
                            .at(name.span);
                    error.suggesting(&name.value, known.iter().map(|(name, _)| name))
                })
        };
        match over {
            WindowType::NamedWindow(name) => named(name),
            WindowType::WindowSpec(spec @ WindowSpec { window_name: Some(name), .. }) => {
                let base = named(name)?;
                let order_by =
                    if spec.order_by.is_empty() { base.order_by } else { spec.order_by.clone() };
                Ok(WindowSpec {
                    order_by,
                    window_frame: spec.window_frame.clone().or(base.window_frame),
                    ..base
                })
            }
            WindowType::WindowSpec(spec) => Ok(spec.clone()),
        }
    }

    pub(super) fn name_windows(
        &mut self,
        definitions: &[ast::NamedWindowDefinition],
    ) -> Result<()> {
        for ast::NamedWindowDefinition(name, definition) in definitions {
            let spec = self.window_spec(&match definition {
                ast::NamedWindowExpr::NamedWindow(other) => WindowType::NamedWindow(other.clone()),
                ast::NamedWindowExpr::WindowSpec(spec) => WindowType::WindowSpec(spec.clone()),
            })?;
            self.pending.named_windows.push((name.value.clone(), spec));
        }
        Ok(())
    }

    fn frame(&mut self, written: Option<&ast::WindowFrame>, over: &Over) -> Result<Frame> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let Some(written) = written else {
            return Ok(if over.order.is_empty() {
                Frame::WHOLE_PARTITION
            } else {
                Frame { by_rows: false, ..Frame::UP_TO_THIS_ROW }
            });
        };
        let by_rows = match written.units {
            WindowFrameUnits::Groups => return Err(unsupported("a GROUPS frame")),
            units => units == WindowFrameUnits::Rows,
        };
        let (start, end) =
            (&written.start_bound, written.end_bound.as_ref().unwrap_or(&CurrentRow));
        if matches!((start, end), (Following(None), _) | (_, Preceding(None))) {
            return Err(SqlError::new("the window's frame ends before it starts"));
        }
        let [start, end] = [start, end].map(|bound| {
            Ok(match bound {
                Preceding(None) | Following(None) => FrameBound::Unbounded,
                CurrentRow => FrameBound::CurrentRow,
                Preceding(Some(offset)) => {
                    FrameBound::Preceding(self.offset(offset, by_rows, over)?)
                }
                Following(Some(offset)) => {
                    FrameBound::Following(self.offset(offset, by_rows, over)?)
                }
            })
        });
        match (start?, end?) {
            (FrameBound::Unbounded, FrameBound::Unbounded) => Ok(Frame::WHOLE_PARTITION),
            _ if !by_rows && over.order.is_empty() => {
                Err(SqlError::new("a RANGE frame needs an ORDER BY in its window"))
            }
            (start, end) => Ok(Frame { by_rows, start, end }),
        }
    }

    fn offset(&mut self, expr: &Expr, by_rows: bool, over: &Over) -> Result<Scalar> {
        let offset = self.binder.constant(expr, "a window's frame")?;
        let (given, is_integer) = (offset.data_type(), integer(&offset).is_some());
        let is_interval = matches!(given, DataType::Interval(_) | DataType::Duration(_));
        let negative = atoll_scalar::apply("<", vec![offset.clone(), Scalar::bigint(0)])
            .is_ok_and(|test| test.fold() == Scalar::boolean(true));
        let typed =
            match over.order.iter().map(|key| key.value.data_type()).collect::<Vec<_>>().as_slice()
            {
                _ if by_rows => is_integer.then(|| offset.cast(&Int64)),
                [key]
                    if key.is_numeric()
                        && given.is_numeric()
                        && (is_integer || !key.is_integer()) =>
                {
                    Some(offset.cast(key))
                }
                [DataType::Date32] if is_integer => Some(offset.cast(&Int32)),
                [DataType::Date32 | DataType::Timestamp(..)] if is_interval => Some(offset),
                _ => None,
            };
        let wanted = if by_rows {
            "a number of rows"
        } else {
            "a distance that suits the window's one sort key"
        };
        typed
            .map(|offset| offset.fold())
            .filter(|offset| {
                matches!(offset, Scalar::Literal(value) if !value.is_null()) && !negative
            })
            .ok_or_else(|| {
                SqlError::new(format!("a frame's offset must be a constant: {wanted}"))
                    .at(expr.span())
            })
    }
}

struct FrameRows<'p> {
    pending: &'p mut Pending,
    over: Over,
    frame: Frame,
    label: &'p str,
}

impl FrameRows<'_> {
    fn add(&mut self, call: WindowCall, data_type: DataType) -> Scalar {
        self.pending.add_window(&self.over, call, Column::new(self.label, data_type))
    }

    fn rank(&mut self, function: WindowFunction, data_type: DataType) -> Scalar {
        self.add(function.of([], None), data_type)
    }

    fn framed(
        &mut self,
        function: WindowFunction,
        args: Vec<Scalar>,
        ignore_nulls: bool,
    ) -> Scalar {
        let data_type = args[0].data_type();
        self.add(
            WindowCall { function, args, frame: Some(self.frame.clone()), ignore_nulls },
            data_type,
        )
    }

    fn shifted(
        &mut self,
        dialect: Dialect,
        call: &Call,
        value: &Scalar,
        rest: &[Scalar],
    ) -> Result<Scalar> {
        let offset =
            rest.first().map_or(Some(1), integer).and_then(|offset| i32::try_from(offset).ok());
        let offset = i64::from(offset.ok_or_else(|| {
            SqlError::new(format!("the offset of `{}` must be a constant INT", call.name))
        })?);
        if offset == 0 {
            return Ok(value.clone());
        }
        let function = if (call.name == "lag") == (offset > 0) { Lag } else { Lead };
        let mut shift = |value: Scalar, data_type| {
            self.add(
                WindowCall {
                    ignore_nulls: call.ignore_nulls,
                    ..function.of([value, Scalar::bigint(offset.abs())], None)
                },
                data_type,
            )
        };
        let found = shift(value.clone(), value.data_type());
        let Some(default) = rest.get(1) else { return Ok(found) };
        // Spark casts the default to the value's type, where Trino widens both.
        let common = common_type(&[value.data_type(), default.data_type()])?;
        let (found, default) = if dialect == Dialect::Trino || value.data_type().is_null() {
            (found.cast(&common), default.clone().cast(&common))
        } else {
            (found, cast_in(dialect, Op::Cast, default.clone(), &value.data_type())?)
        };
        Ok(if call.ignore_nulls {
            found.or_else(default)
        } else {
            shift(Scalar::boolean(true), Boolean).is_null().choose(default, found)
        })
    }
}

impl Aggregation for FrameRows<'_> {
    fn aggregate(&mut self, mut call: AggregateCall, distinct: bool, result: Column) -> Scalar {
        if distinct {
            let partition = self.over.partition.iter().chain(&call.args).cloned().collect();
            let (over, copy) =
                (Over { partition, order: self.over.order.clone() }, Column::new("copy", Int32));
            let is_first = self
                .pending
                .add_window(&over, RowNumber.of([], None), copy)
                .compare(Op::Eq, Scalar::int(1));
            call.args =
                call.args.into_iter().map(|value| only_if(is_first.clone(), value)).collect();
        }
        self.pending.add_window(
            &self.over,
            Aggregate(call.function).of(call.args, Some(self.frame.clone())),
            result,
        )
    }

    fn position(&mut self, order: &[Ordering]) -> Option<Scalar> {
        let order = if order.is_empty() { self.over.order.clone() } else { order.to_vec() };
        let over = Over { partition: self.over.partition.clone(), order };
        (!over.order.is_empty()).then(|| {
            self.pending.add_window(&over, RowNumber.of([], None), Column::new("position", Int32))
        })
    }

    fn total(
        &mut self,
        call: AggregateCall,
        sharing: Option<Scalar>,
        result: Column,
    ) -> Option<Scalar> {
        let over = Over {
            partition: self.over.partition.iter().cloned().chain(sharing).collect(),
            order: Vec::new(),
        };
        let call = Aggregate(call.function).of(call.args, Some(Frame::WHOLE_PARTITION));
        (self.frame == Frame::WHOLE_PARTITION).then(|| self.pending.add_window(&over, call, result))
    }

    fn pick(&mut self, function: AggregateFunction, value: Scalar, keep: Scalar) -> Scalar {
        let function = if function == AggregateFunction::Min { FirstValue } else { LastValue };
        field_at(&self.framed(function, vec![only_if(keep, tuple(vec![value]))], true), 0)
    }
}
