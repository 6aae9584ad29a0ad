//! Integer literals beside a decimal, which Spark types by how they are written.
//!
//! In `price / 3` and `price / 3L`, the divisor counts as DECIMAL(1,0). In
//! `price / CAST(3 AS INT)`, or under an alias, it counts as any INT does, as DECIMAL(10,0), and
//! the quotient has more digits.

use sqlparser::ast::{self, Expr, UnaryOperator};

use super::Binder;
use crate::types::scale_of;
use crate::{Dialect, Op, Result, Scalar, functions};

impl Binder<'_> {
    /// Calls a function or an operator on `args`, which were bound from `written`.
    pub(super) fn call_as_written(
        &self,
        name: &str,
        written: &[&Expr],
        args: Vec<Scalar>,
    ) -> Result<Scalar> {
        let args = self.padded_for(name, args)?;
        let has_decimal = args.iter().any(|arg| arg.data_type().is_decimal());
        if !has_decimal
            || self.is_definition
            || self.session.dialect == Dialect::Trino
            || written.len() != args.len()
        {
            return functions::resolve(self.session.dialect, name, args);
        }
        let for_spark: Vec<_> =
            written.iter().zip(&args).map(|(expr, arg)| as_spark_sees(expr, arg)).collect();
        if for_spark == args {
            return functions::resolve(self.session.dialect, name, args);
        }
        let exact = functions::resolve(self.session.dialect, name, for_spark)?;
        // Stored views are known by the plain call, so it stays wherever it has the same type and
        // values.
        let is_alike = |plain: &Scalar| {
            plain.data_type() == exact.data_type()
                && !rounds_any(plain, &args)
                && !rounds_any(&exact, &args)
        };
        Ok(functions::resolve(self.session.dialect, name, args.clone())
            .ok()
            .filter(is_alike)
            .unwrap_or(exact))
    }
}

/// Whether a call has cut an operand's fraction short, as a comparison does to make room for a
/// wider integer.
fn rounds_any(call: &Scalar, operands: &[Scalar]) -> bool {
    call.any(&mut |part| match part.args() {
        [inner]
            if part.op() == Some(Op::Cast)
                && part.data_type().is_decimal()
                && operands.contains(inner) =>
        {
            scale_of(&part.data_type()) < scale_of(&inner.data_type())
        }
        _ => false,
    })
}

/// An integer that is a [`Scalar::Literal`] just if it was written as one. Folding removes the cast
/// that hides it.
fn as_spark_sees(written: &Expr, bound: &Scalar) -> Scalar {
    let data_type = bound.data_type();
    match bound {
        _ if !data_type.is_integer() => bound.clone(),
        _ if is_number(written) => bound.fold(),
        Scalar::Literal(_) => Scalar::call(Op::Cast, vec![bound.clone()], data_type),
        _ => bound.clone(),
    }
}

fn is_number(mut expr: &Expr) -> bool {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    if let Expr::UnaryOp { op: UnaryOperator::Minus, expr: unsigned } = expr {
        expr = unsigned;
    }
    matches!(expr, Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(..), .. }))
}
