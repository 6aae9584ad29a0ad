//! What can be known about an expression without any rows.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use recursive::recursive;

use crate::eval::{self, Value, arithmetic, cast};
use crate::functions::is_cast_to_text;
use crate::{Op, Scalar};

impl Scalar {
    /// Whether some part might raise an error on some row.
    pub fn can_fail(&self) -> bool {
        self.any(&mut |part| {
            let Self::Call(call) = part else { return false };
            match call.op {
                Op::Raise => true,
                Op::Cast => cast::can_fail(&call.args[0].data_type(), &call.data_type),
                Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Negate => {
                    arithmetic::can_fail(call)
                }
                Op::Function(function) => function.entry().can_fail(&call.args),
                _ => false,
            }
        })
    }

    /// The first function in it that is not deterministic.
    pub fn volatile(&self) -> Option<&'static str> {
        let mut found = None;
        self.any(&mut |part| {
            found = part.op().and_then(|op| match op {
                Op::Function(function) if function.entry().is_volatile => Some(function.name()),
                _ => None,
            });
            found.is_some()
        });
        found
    }

    /// Evaluates the parts that read no column or clock, and simplifies AND, OR, CASE and COALESCE
    /// over literals. A part that fails is left, since no row may ever reach it. So is `sequence`,
    /// which may be huge.
    pub fn fold(&self) -> Scalar {
        fold(self, false)
    }

    /// Whether Spark takes the two for one expression, as it does `a + b` and `b + a`, or `a < b`
    /// and `b > a`.
    #[recursive]
    pub fn is_equivalent(&self, other: &Scalar) -> bool {
        let (Self::Call(ours), Self::Call(theirs)) = (self, other) else { return self == other };
        if self.size() != other.size() || ours.data_type != theirs.data_type {
            return false;
        }
        let is_same_op = ours.op == theirs.op || (is_cast_to_text(self) && is_cast_to_text(other));
        if is_same_op && is_commutative(ours.op) {
            let (terms, mut unmatched) = (self.terms(), other.terms());
            let mut take_match = |term: &Scalar| {
                unmatched
                    .iter()
                    .position(|other| term.is_equivalent(other))
                    .map(|at| unmatched.swap_remove(at))
            };
            return terms.into_iter().all(|term| take_match(term).is_some())
                && unmatched.is_empty();
        }
        let (x, y) = (&ours.args, &theirs.args);
        match (ours.op, theirs.op) {
            (Op::Lt, Op::Gt) | (Op::Gt, Op::Lt) | (Op::LtEq, Op::GtEq) | (Op::GtEq, Op::LtEq) => {
                x[0].is_equivalent(&y[1]) && x[1].is_equivalent(&y[0])
            }
            _ => {
                is_same_op && x.len() == y.len() && x.iter().zip(y).all(|(x, y)| x.is_equivalent(y))
            }
        }
    }

    /// The operands of a chain such as `a + b + c`.
    #[recursive]
    fn terms(&self) -> Vec<&Scalar> {
        let goes_on = |arg: &Scalar| {
            let is_associative = !matches!(arg.op(), Some(Op::Eq | Op::NotEq | Op::NullSafeEq));
            arg.op() == self.op() && arg.data_type() == self.data_type() && is_associative
        };
        self.args()
            .iter()
            .flat_map(|arg| if goes_on(arg) { arg.terms() } else { vec![arg] })
            .collect()
    }

    /// The value of an expression that folds to a literal.
    pub(crate) fn constant(&self) -> Option<Value<'static>> {
        if let Some(value) = self.unmarked() {
            return value.constant();
        }
        let is_input = |part: &Scalar| matches!(part, Self::Column(_) | Self::Clock(_));
        if self.any(&mut |part| is_input(part)) {
            return None;
        }
        self.fold().as_literal().and_then(Value::of_literal)
    }

    /// The value of a constant integer.
    pub(crate) fn constant_int(&self) -> Option<i64> {
        match self.constant()? {
            Value::Int(value) => Some(value),
            _ => None,
        }
    }

    /// The value of a constant string.
    pub(crate) fn constant_str(&self) -> Option<String> {
        match self.constant()? {
            Value::Str(text) => Some(text.into_owned()),
            _ => None,
        }
    }

    pub(crate) fn is_null_literal(&self) -> bool {
        self.as_literal().is_some_and(ScalarValue::is_null)
    }
}

fn is_commutative(op: Op) -> bool {
    match op {
        Op::Function(function) => ["&", "|", "^", "greatest", "least"].contains(&function.name()),
        _ => matches!(
            op,
            Op::Add | Op::Multiply | Op::And | Op::Or | Op::Eq | Op::NotEq | Op::NullSafeEq
        ),
    }
}

#[recursive]
fn fold(scalar: &Scalar, in_lambda: bool) -> Scalar {
    let Scalar::Call(call) = scalar else { return scalar.clone() };
    let in_lambda = in_lambda || call.op == Op::Lambda;
    let args: Vec<Scalar> = call.args.iter().map(|arg| fold(arg, in_lambda)).collect();
    let folded = match call.op {
        Op::And | Op::Or if args.contains(&Scalar::boolean(call.op == Op::Or)) => {
            Scalar::boolean(call.op == Op::Or)
        }
        Op::And => Scalar::all(args),
        Op::Or => Scalar::either(args),
        Op::Not if args[0].op() == Some(Op::Not) => args[0].args()[0].clone(),
        Op::Case => fold_case(args, &call.data_type),
        Op::Coalesce => fold_coalesce(args, &call.data_type),
        op => Scalar::call(op, args, call.data_type.clone()),
    };
    let is_known = |arg: &Scalar| match arg.op() {
        Some(Op::Lambda) => {
            !in_lambda && arg.columns().is_empty() && !arg.reads_clock() && arg.volatile().is_none()
        }
        _ => arg.as_literal().is_some(),
    };
    let may_evaluate = match folded.op() {
        None | Some(Op::Lambda | Op::Parameter(_) | Op::Raise) => false,
        Some(Op::Function(function)) => function.entry().may_fold(),
        Some(_) => true,
    };
    if may_evaluate && folded.args().iter().all(is_known) {
        return eval::evaluate_constant(&folded).map_or(folded, Scalar::Literal);
    }
    folded
}

fn fold_case(args: Vec<Scalar>, data_type: &DataType) -> Scalar {
    let mut kept = Vec::new();
    for branch in args.chunks(2) {
        match branch {
            [condition, result] if *condition == Scalar::boolean(true) => {
                kept.push(result.clone());
                break;
            }
            [Scalar::Literal(_), _] => {}
            _ => kept.extend_from_slice(branch),
        }
    }
    if kept.len() == 1 { kept.remove(0) } else { Scalar::call(Op::Case, kept, data_type.clone()) }
}

fn fold_coalesce(mut args: Vec<Scalar>, data_type: &DataType) -> Scalar {
    args.retain(|arg| !arg.is_null_literal());
    if let Some(last) = args.iter().position(|arg| arg.as_literal().is_some()) {
        args.truncate(last + 1);
    }
    match args.len() {
        0 => Scalar::Literal(ScalarValue::try_from(data_type).unwrap_or(ScalarValue::Null)),
        1 => args.remove(0),
        _ => Scalar::call(Op::Coalesce, args, data_type.clone()),
    }
}
