//! From a [`Scalar`] to a DataFusion physical expression.
//!
//! Logic, plain comparisons and CASE become DataFusion's own nodes, which it can prune files with.
//! Everything else is a [`Node`] that runs a kernel. Most kernels take one row at a time, as
//! [`Value`]s. The common ones read and write arrays themselves, through `columns`; or, if they take
//! many types, have a shortcut for some, which steps aside for any batch that is not plain.

pub(crate) mod arithmetic;
mod arrays;
pub(crate) mod cast;
mod columns;
pub(crate) mod kernel;
pub(crate) mod lambda;
mod node;
pub(crate) mod room;
mod value;
pub(crate) mod vector;

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::{Result, ScalarValue, internal_datafusion_err, internal_err};
use datafusion_expr::{ColumnarValue, Operator};
use datafusion_physical_expr::{PhysicalExpr, expressions as physical};
use recursive::recursive;

pub(crate) use arrays::{from_values, to_values};
pub(crate) use columns::Texts;
pub(crate) use kernel::{Args, Row};
use lambda::Body;
use node::Node;
pub use room::for_each_row;
pub(crate) use value::Value;

use crate::{Call, Column, Op, Scalar, comparable};

type Expr = Arc<dyn PhysicalExpr>;

/// The name of a column's field in a physical plan.
pub fn field_name(column: &Column) -> String {
    format!("{}#{}", column.name(), column.id())
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    let field = |column| Field::new(field_name(column), column.data_type().clone(), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// The expression over batches whose columns are `input`. The clock must have been replaced by a
/// literal.
#[recursive]
pub fn compile(scalar: &Scalar, input: &[Column]) -> Result<Arc<dyn PhysicalExpr>> {
    match scalar {
        Scalar::Column(column) => {
            let position = input.iter().position(|candidate| candidate == column);
            let position = position
                .ok_or_else(|| internal_datafusion_err!("{column:?} is not among {input:?}"))?;
            Ok(Arc::new(physical::Column::new(&field_name(column), position)))
        }
        Scalar::Literal(value) => Ok(Arc::new(physical::Literal::new(value.clone()))),
        Scalar::Clock(_) => internal_err!("the clock was not set before compiling"),
        Scalar::Call(call) => compile_call(call, input),
    }
}

fn compile_call(call: &Call, input: &[Column]) -> Result<Expr> {
    let all =
        |args: &[Scalar]| args.iter().map(|arg| compile(arg, input)).collect::<Result<Vec<_>>>();
    let node =
        |args, body| Ok(Arc::new(Node::new(call.op, args, body, call.data_type.clone())) as Expr);
    if let Some(operator) = comparison(call.op) {
        let (left, right) = (&call.args[0], &call.args[1]);
        if left.data_type().is_nested() || left.data_type().is_null() {
            return node(all(&call.args)?, None);
        }
        let side = |side: &Scalar| compile(&comparable(side.clone()), input);
        return Ok(Arc::new(physical::BinaryExpr::new(side(left)?, operator, side(right)?)));
    }
    Ok(match (call.op, call.args.as_slice()) {
        (Op::And | Op::Or, [_, later @ ..]) if !later.iter().any(Scalar::can_fail) => balance(
            if call.op == Op::And { Operator::And } else { Operator::Or },
            &all(&call.args)?,
        ),
        (Op::Not, [arg]) => Arc::new(physical::NotExpr::new(compile(arg, input)?)),
        (Op::IsNull, [arg]) => Arc::new(physical::IsNullExpr::new(compile(arg, input)?)),
        (Op::IsNotNull, [arg]) => Arc::new(physical::IsNotNullExpr::new(compile(arg, input)?)),
        (Op::In, [value, list @ ..]) => compile_in(value, list, input)?,
        (Op::Case, [branches @ .., otherwise]) => {
            let branches =
                all(branches)?.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
            Arc::new(physical::CaseExpr::try_new(None, branches, Some(compile(otherwise, input)?))?)
        }
        (Op::Add | Op::Subtract | Op::Multiply | Op::Divide, _) => {
            node(all(&arithmetic::operands(call))?, None)?
        }
        (_, [args @ .., lambda]) if lambda.op() == Some(Op::Lambda) => {
            let (body, captured) = Body::compile(lambda)?;
            node(all(&[args, &captured].concat())?, Some(body))?
        }
        (_, args) => node(all(args)?, None)?,
    })
}

fn comparison(op: Op) -> Option<Operator> {
    Some(match op {
        Op::Eq => Operator::Eq,
        Op::NotEq => Operator::NotEq,
        Op::Lt => Operator::Lt,
        Op::LtEq => Operator::LtEq,
        Op::Gt => Operator::Gt,
        Op::GtEq => Operator::GtEq,
        Op::NullSafeEq => Operator::IsNotDistinctFrom,
        _ => return None,
    })
}

/// Joins one or more conditions in a tree that stays shallow however many there are.
fn balance(operator: Operator, conditions: &[Expr]) -> Expr {
    if let [only] = conditions {
        return only.clone();
    }
    let (left, right) = conditions.split_at(conditions.len().div_ceil(2));
    Arc::new(physical::BinaryExpr::new(balance(operator, left), operator, balance(operator, right)))
}

fn compile_in(value: &Scalar, list: &[Scalar], input: &[Column]) -> Result<Expr> {
    /// Up to this many comparisons of a column are faster than a hash lookup.
    const SHORT_LIST: usize = 3;
    let data_type = value.data_type();
    let is_hashable = list.iter().all(|item| item.as_literal().is_some())
        && !(data_type.is_nested() || data_type.is_null() || data_type.is_floating());
    if list.is_empty() || (value.as_column().is_some() && list.len() <= SHORT_LIST) {
        return compile(
            &Scalar::either(list.iter().map(|item| value.clone().compare(Op::Eq, item.clone()))),
            input,
        );
    }
    let value = compile(value, input)?;
    let list = list.iter().map(|item| compile(item, input)).collect::<Result<Vec<_>>>()?;
    if is_hashable {
        return physical::in_list(value, list, &false, &schema_of(input));
    }
    Ok(Arc::new(Node::new(Op::In, [vec![value], list].concat(), None, DataType::Boolean)))
}

/// The value of an expression that reads no column.
pub(crate) fn evaluate_constant(scalar: &Scalar) -> Result<ScalarValue> {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(schema_of(&[]), Vec::new(), &one_row)?;
    match compile(scalar, &[])?.evaluate(&batch)? {
        ColumnarValue::Scalar(value) => Ok(value),
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0),
    }
}
