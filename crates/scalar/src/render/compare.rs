//! Comparisons. Within a struct or an array, Spark takes NULL as a value that sorts first, and
//! other targets do not.

use arrow::datatypes::DataType;

use super::{Precedence, Renderer, Sql};
use crate::{Call, Dialect, Op, Result, Scalar, holds_map};

impl Renderer<'_> {
    pub(super) fn compare(&mut self, call: &Call) -> Result<Sql> {
        let (left, right) = (&call.args[0], &call.args[1]);
        if left.data_type().is_nested() && call.op != Op::NullSafeEq && !self.has_sparks(call.op) {
            let is_equal = || left.clone().compare(Op::NullSafeEq, right.clone());
            let test = match call.op {
                Op::Eq => Some(is_equal()),
                Op::NotEq => Some(is_equal().negated()),
                Op::Lt => precedes(left, right),
                Op::Gt => precedes(right, left),
                Op::LtEq => precedes(right, left).map(Scalar::negated),
                _ => precedes(left, right).map(Scalar::negated),
            };
            let test = test.ok_or_else(|| self.untranslatable("the order of arrays"))?;
            return self
                .render(&both_present(left, right).choose(test, Scalar::null(&DataType::Boolean)));
        }
        if left.data_type().is_nested() && self.to == Dialect::Trino {
            // From IS NOT DISTINCT FROM, Trino derives ranges to prune by, and fails to sort values
            // that hold a NULL.
            let (left, right) = (self.loosely(left)?.text, self.loosely(right)?.text);
            let text = format!("cardinality(array_distinct(ARRAY[{left}, {right}])) = 1");
            return Ok(Sql::new(Precedence::Comparison, text));
        }
        if call.op == Op::NullSafeEq && holds_map(&left.data_type()) && self.to.is_spark_like() {
            return self
                .infix_test("<=>", &[left, right].map(|side| side.clone().with_maps_as_entries()));
        }
        let operator = match call.op {
            Op::Eq => "=",
            Op::NotEq => "<>",
            Op::Lt => "<",
            Op::LtEq => "<=",
            Op::Gt => ">",
            Op::GtEq => ">=",
            _ if self.to.is_spark_like() => "<=>",
            _ => "IS NOT DISTINCT FROM",
        };
        self.infix_test(operator, &call.args)
    }

    /// Whether the target's operator treats nested values as Spark's does.
    fn has_sparks(&self, op: Op) -> bool {
        self.to.is_spark_like() || (self.to == Dialect::DuckDb && matches!(op, Op::Eq | Op::NotEq))
    }

    pub(super) fn infix_test(&mut self, operator: &str, args: &[Scalar]) -> Result<Sql> {
        let left = self.loosely(&args[0])?.within(Precedence::Sum);
        let right = self.loosely(&args[1])?.within(Precedence::Sum);
        Ok(Sql::new(Precedence::Comparison, format!("{left} {operator} {right}")))
    }

    pub(super) fn in_list(&mut self, operator: &str, args: &[Scalar]) -> Result<Sql> {
        if args[0].data_type().is_nested() && !self.to.is_spark_like() {
            let any = Scalar::either(
                args[1..].iter().map(|item| args[0].clone().compare(Op::Eq, item.clone())),
            );
            return self.render(&if operator == "IN" { any } else { any.negated() });
        }
        let value = self.render(&args[0])?.within(Precedence::Sum);
        let list: Vec<_> =
            args[1..].iter().map(|item| Ok(self.loosely(item)?.text)).collect::<Result<_>>()?;
        Ok(Sql::new(Precedence::Comparison, format!("{value} {operator} ({})", list.join(", "))))
    }
}

fn both_present(left: &Scalar, right: &Scalar) -> Scalar {
    Scalar::all([left.clone().is_not_null(), right.clone().is_not_null()])
}

/// Whether one struct sorts before another, where neither is NULL.
fn precedes(left: &Scalar, right: &Scalar) -> Option<Scalar> {
    let DataType::Struct(fields) = left.data_type() else { return None };
    let mut branches = Vec::new();
    for (position, field) in fields.iter().enumerate() {
        let [x, y] = [left, right].map(|side| {
            Scalar::call(Op::Field(position), vec![side.clone()], field.data_type().clone())
        });
        branches.push(x.clone().compare(Op::NullSafeEq, y.clone()).negated());
        branches.push(x.clone().compare(Op::Lt, y).or_else(x.is_null()));
    }
    branches.push(Scalar::boolean(false));
    Some(Scalar::call(Op::Case, branches, DataType::Boolean).fold())
}
