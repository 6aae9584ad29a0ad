//! Lambdas. A body is compiled as an expression of its own, over a batch with a row for each call.

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use datafusion_common::{Result, internal_err};

use super::room::{for_each_row, is_copied, require};
use super::{Args, Expr, Value, compile, from_values, schema_of, to_values};
use crate::failure::Outcome;
use crate::{Column, Op, Scalar};

/// A lambda's body with these values in place of its parameters.
pub(crate) fn substitute(lambda: &Scalar, values: &[Scalar]) -> Scalar {
    let Some((body, parameters)) = lambda.args().split_last() else { return lambda.clone() };
    body.replace(&mut |part| match part.op()? {
        Op::Parameter(_) => {
            values.get(parameters.iter().position(|parameter| parameter == part)?).cloned()
        }
        // One that does not number on from ours was bound elsewhere and put here, so its parameters
        // are its own.
        Op::Lambda if number(part.args().first()) <= number(parameters.last()) => {
            Some(part.clone())
        }
        _ => None,
    })
}

fn number(parameter: Option<&Scalar>) -> Option<usize> {
    if let Op::Parameter(number) = parameter?.op()? { Some(number) } else { None }
}

#[derive(Clone, Debug, Eq)]
pub(super) struct Body {
    expr: Expr,
    /// The parameters, then the columns that it reads.
    schema: SchemaRef,
    parameters: usize,
    pub(super) is_volatile: bool,
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.expr.eq(&other.expr) && self.schema == other.schema
    }
}

impl std::hash::Hash for Body {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.expr.hash(state);
    }
}

impl Body {
    /// The body, and the columns that it reads.
    pub(super) fn compile(lambda: &Scalar) -> Result<(Self, Vec<Scalar>)> {
        let Some((_, parameters)) = lambda.args().split_last() else {
            return internal_err!("a lambda has no body");
        };
        let own: Vec<_> = parameters
            .iter()
            .map(|parameter| Column::new("parameter", parameter.data_type()))
            .collect();
        let body = substitute(lambda, &own.iter().map(Column::scalar).collect::<Vec<_>>());
        let captured = lambda.columns();
        let input = [own, captured.clone()].concat();
        let (expr, is_volatile) = (compile(&body, &input)?, body.volatile().is_some());
        let body =
            Self { expr, schema: schema_of(&input), parameters: parameters.len(), is_volatile };
        Ok((body, captured.iter().map(Column::scalar).collect()))
    }
}

/// A lambda together with the batch's columns that it reads.
pub(crate) struct Closure<'a> {
    body: &'a Body,
    captured: Vec<ArrayRef>,
}

impl<'a> Closure<'a> {
    /// Takes the captured columns off the end of the arguments.
    pub(super) fn take_from(args: &mut Args, body: &'a Body) -> Outcome<Self> {
        let first = args.args.len() - (body.schema.fields().len() - body.parameters);
        let captured = (first..args.args.len())
            .map(|position| args.column(position))
            .collect::<Outcome<_>>()?;
        args.args.truncate(first);
        Ok(Self { body, captured })
    }

    /// Makes many calls at once, each for a row and with some values. A lambda may ignore the last.
    pub(crate) fn call<const N: usize>(
        &self,
        calls: &[(usize, [&Value; N])],
    ) -> Outcome<Vec<Value<'static>>> {
        if calls.is_empty() {
            return Ok(Vec::new());
        }
        let mut columns = Vec::new();
        for (position, field) in
            self.body.schema.fields()[..self.body.parameters].iter().enumerate()
        {
            let values: Vec<_> = calls.iter().map(|(_, values)| values[position]).collect();
            columns.push(from_values(&values, field.data_type())?);
        }
        let rows: UInt32Array = calls.iter().map(|(row, _)| *row as u32).collect();
        for column in &self.captured {
            if is_copied(column.data_type()) {
                let mean = column.get_array_memory_size() / column.len().max(1);
                require(
                    mean.saturating_mul(calls.len()),
                    "a copy of an array for each call of a lambda",
                )?;
            }
            columns.push(take(column, &rows, None)?);
        }
        let batch = RecordBatch::try_new(self.body.schema.clone(), columns)?;
        let results = self.body.expr.evaluate(&batch)?;
        let results = for_each_row(results, calls.len())?;
        let values = to_values(&results)?;
        require(
            2 * values.iter().map(Value::bytes_within).sum::<usize>(),
            "the result of a lambda",
        )?;
        Ok(values.into_iter().map(Value::into_owned).collect())
    }
}
