//! The physical expression that runs our own kernels.

use std::fmt;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, RecordBatch, StructArray, new_empty_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{and_kleene, is_null, nullif, or_kleene};
use arrow::datatypes::{DataType, Field, FieldRef, Float32Type, Float64Type, Schema};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::ColumnarValue;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_expr::expressions::{Column, Literal};
use itertools::Itertools;
use recursive::recursive;

use super::kernel::Arg;
use super::lambda::{Body, Closure};
use super::value::normalize;
use super::{Args, Expr, Row, Value, arithmetic, cast, for_each_row};
use crate::Op;
use crate::failure::{Outcome, fail};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Node {
    op: Op,
    /// The arguments, and then the columns that the lambda reads.
    args: Vec<Expr>,
    lambda: Option<Body>,
    data_type: DataType,
}

impl Node {
    pub(super) fn new(op: Op, args: Vec<Expr>, lambda: Option<Body>, data_type: DataType) -> Self {
        Self { op, args, lambda, data_type }
    }

    /// AND or OR, evaluating each condition only on the rows that are still open.
    fn connect(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let (rows, is_and) = (batch.num_rows(), self.op == Op::And);
        let mut result = BooleanArray::from(if is_and {
            BooleanBuffer::new_set(rows)
        } else {
            BooleanBuffer::new_unset(rows)
        });
        for arg in &self.args {
            let undecided = if is_and { result.values().clone() } else { !result.values() };
            let open =
                result.nulls().map_or(undecided.clone(), |nulls| &undecided | &!nulls.inner());
            let next = arg.evaluate_selection(batch, &open.into())?.into_array(rows)?;
            result = if is_and { and_kleene } else { or_kleene }(&result, next.as_boolean())?;
        }
        Ok(Arc::new(result))
    }

    fn coalesce(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let mut result = for_each_row(self.args[0].evaluate(batch)?, batch.num_rows())?;
        for arg in &self.args[1..] {
            if result.logical_null_count() == 0 {
                break;
            }
            let open = is_null(&result)?;
            let is_free = arg.is::<Column>() || arg.is::<Literal>();
            let next =
                if is_free { arg.evaluate(batch)? } else { arg.evaluate_selection(batch, &open)? };
            result = zip(&open, &argument(next)?, &result)?;
        }
        Ok(result)
    }

    fn run(&self, mut args: Args) -> Outcome<ArrayRef> {
        match self.op {
            Op::Cast | Op::TryCast => cast::run(&args, self.op == Op::TryCast),
            Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Negate => {
                arithmetic::run(self.op, &args)
            }
            Op::NullSafeEq => args.map(&|row| Ok((row.value(0) == row.value(1)).into())),
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => {
                args.map_present(&|row| Ok(compare(self.op, row)))
            }
            Op::In => args.map(&|row| Ok(is_in(row))),
            Op::Struct => make_struct(&args),
            Op::Field(position) => field(&args.column(0)?, position, args.result),
            Op::Comparable => comparable(&args),
            Op::Raise => args.map(&|row| fail!("{}", row.str(0))),
            Op::Function(function) => {
                let closure = self
                    .lambda
                    .as_ref()
                    .map(|body| Closure::take_from(&mut args, body))
                    .transpose()?;
                function.entry().run(&args, closure.as_ref())
            }
            op => fail!("{op:?} cannot be evaluated here"),
        }
    }
}

fn argument(value: ColumnarValue) -> Result<Arg> {
    Ok(match value {
        ColumnarValue::Array(array) => Arg { array, is_constant: false },
        ColumnarValue::Scalar(value) => Arg { array: value.to_array()?, is_constant: true },
    })
}

fn compare(op: Op, row: &Row) -> Value<'static> {
    let order = row.value(0).cmp(row.value(1));
    Value::Bool(match op {
        Op::Eq => order.is_eq(),
        Op::NotEq => order.is_ne(),
        Op::Lt => order.is_lt(),
        Op::LtEq => order.is_le(),
        Op::Gt => order.is_gt(),
        _ => order.is_ge(),
    })
}

fn is_in(row: &Row) -> Value<'static> {
    let found = !row.value(0).is_null() && row.values().skip(1).contains(row.value(0));
    (found || !row.values().any(Value::is_null)).then_some(found).into()
}

fn make_struct(args: &Args) -> Outcome<ArrayRef> {
    let DataType::Struct(fields) = args.result else { fail!("{} is not a struct", args.result) };
    let columns = (0..fields.len()).map(|position| args.column(position)).try_collect()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, None, args.rows)?))
}

fn field(array: &ArrayRef, position: usize, result: &DataType) -> Outcome<ArrayRef> {
    if let (Some(list), DataType::List(element)) = (array.as_list_opt::<i32>(), result) {
        let values = field(list.values(), position, element.data_type())?;
        return Ok(Arc::new(ListArray::try_new(
            element.clone(),
            list.offsets().clone(),
            values,
            list.nulls().cloned(),
        )?));
    }
    let column = array.as_struct().column(position);
    // What lies under a NULL struct is arbitrary.
    Ok(if array.null_count() == 0 { column.clone() } else { nullif(column, &is_null(array)?)? })
}

fn comparable(args: &Args) -> Outcome<ArrayRef> {
    let array = args.column(0)?;
    Ok(match args.result {
        DataType::Float64 => {
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(normalize))
        }
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|value| {
                if value.is_nan() { f32::NAN } else { value + 0.0 }
            }))
        }
        _ => args.map(&|row| Ok(row.value(0).normalized()))?,
    })
}

impl PhysicalExpr for Node {
    fn return_field(&self, _: &Schema) -> Result<FieldRef> {
        Ok(Arc::new(Field::new("value", self.data_type.clone(), true)))
    }

    #[recursive]
    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        // Without a row, even a constant must not fail.
        if batch.num_rows() == 0 {
            return Ok(new_empty_array(&self.data_type).into());
        }
        match self.op {
            Op::And | Op::Or => return self.connect(batch).map(Into::into),
            Op::Coalesce => return self.coalesce(batch).map(Into::into),
            _ => {}
        }
        let args: Vec<Arg> =
            self.args.iter().map(|arg| argument(arg.evaluate(batch)?)).try_collect()?;
        let is_constant = args.iter().all(|arg| arg.is_constant) && !self.is_volatile_node();
        let rows = if is_constant { 1 } else { batch.num_rows() };
        let result = self.run(Args { op: self.op, args, rows, result: &self.data_type })?;
        Ok(if is_constant {
            ScalarValue::try_from_array(&result, 0)?.into()
        } else {
            result.into()
        })
    }

    fn children(&self) -> Vec<&Expr> {
        self.args.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, args: Vec<Expr>) -> Result<Expr> {
        Ok(Arc::new(Self { args, ..Self::clone(&self) }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }

    fn is_volatile_node(&self) -> bool {
        matches!(self.op, Op::Function(function) if function.entry().is_volatile)
            || self.lambda.as_ref().is_some_and(|body| body.is_volatile)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args = self.args.iter().format(", ");
        match self.op {
            Op::Function(function) => write!(f, "{}({args})", function.name()),
            op => write!(f, "{op:?}({args})"),
        }
    }
}
