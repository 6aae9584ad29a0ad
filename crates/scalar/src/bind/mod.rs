//! From sqlparser's AST to a typed [`Scalar`].

mod call;
mod cast;
mod data_type;
mod interval;
mod interval_type;
mod literal;
mod named;
mod operands;
mod type_syntax;

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use recursive::recursive;
use sqlparser::ast::{self, BinaryOperator, Expr, Spanned, UnaryOperator};
use sqlparser::dialect::SparkSqlDialect;
use sqlparser::parser::Parser;

use crate::text::interval::Fields;
use crate::types::{self, STRING};
use crate::{
    Dialect, Op, Result, Scalar, Session, SqlError, condition, field, functions, pad_to_compare,
    typing,
};

pub use data_type::{bind_field, bind_type};
pub use named::{Argument, in_order};
pub(crate) use type_syntax::parse_schema;
pub use type_syntax::parse_type;

/// What an expression can see of the query around it.
pub trait Scope {
    #[deprecated = "pass a `Session` to `bind_expression`"]
    fn dialect(&self) -> Dialect {
        Dialect::Spark
    }

    /// Asked first about every sub-expression. Answers for column names (with struct fields after
    /// them), subqueries, aggregate and window calls, and generators.
    fn intercept(&mut self, expr: &Expr) -> Result<Option<Scalar>>;

    /// The columns of `*` or `t.*` as a function's argument.
    fn expand(&mut self, qualifier: Option<&ast::ObjectName>) -> Result<Vec<(String, Scalar)>>;

    /// Whether the user has defined a function of this name. Asked if Atoll has none.
    fn has_function(&mut self, _name: &ast::ObjectName) -> Result<bool> {
        Ok(false)
    }

    /// Calls such a function. The call lies within lambdas that have so many `parameters` in all.
    fn call(
        &mut self,
        name: &ast::ObjectName,
        _args: Vec<Argument>,
        _parameters: usize,
    ) -> Result<Scalar> {
        Err(unsupported(&format!("a call of `{name}` in this place")))
    }
}

/// Resolves, types and folds an expression. Before it can be evaluated, it must also go through
/// [`Session::localize`] and [`resolve_collations`](crate::resolve_collations).
pub fn bind_expression(expr: &Expr, session: &Session, scope: &mut dyn Scope) -> Result<Scalar> {
    // Folding comes last, because Spark types `1 + 1` and `2` differently beside a decimal.
    Ok(session.fold(&functions::keep_bytes(Binder::new(session, scope).bind(expr)?)?))
}

/// Binds Spark SQL from the function table, in which `$1`, `$2` and so on are the arguments.
pub(crate) fn bind_definition(sql: &str, args: &[Scalar]) -> Result<Scalar> {
    struct Placeholders<'a>(&'a [Scalar]);

    impl Scope for Placeholders<'_> {
        fn intercept(&mut self, expr: &Expr) -> Result<Option<Scalar>> {
            let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) = expr
            else {
                return Ok(None);
            };
            Ok(name[1..].parse::<usize>().ok().and_then(|number| self.0.get(number - 1)).cloned())
        }

        fn expand(&mut self, _: Option<&ast::ObjectName>) -> Result<Vec<(String, Scalar)>> {
            Ok(self.0.iter().map(|arg| (String::new(), arg.clone())).collect())
        }
    }

    let expr = Parser::new(&SparkSqlDialect {})
        .try_with_sql(sql)
        .and_then(|mut parser| parser.parse_expr());
    let expr = expr.map_err(|error| {
        SqlError::new(format!("the definition `{sql}` does not parse: {error}"))
    })?;
    // A place within the definition would mean nothing in the user's text.
    Binder {
        is_definition: true,
        ..Binder::new(&Session::new(Dialect::Spark), &mut Placeholders(args))
    }
    .bind(&expr)
    .map_err(|error| SqlError { span: None, ..error })
}

/// An alias, or a function such as `nullif`, repeats an expression, so a short text can double it
/// at every level.
fn modest(scalar: Scalar) -> Result<Scalar> {
    const MOST_NODES: usize = 500_000;
    if scalar.size() <= MOST_NODES {
        return Ok(scalar);
    }
    Err(SqlError::new(format!("the expression expands to more than {MOST_NODES} terms"))
        .with_help("compute a part that it repeats in a subquery"))
}

struct Binder<'a> {
    session: &'a Session,
    scope: &'a mut dyn Scope,
    /// Those of the enclosing lambdas, outermost first.
    parameters: Vec<(String, Scalar)>,
    /// Whether the text is from the function table, and so may call its private entries.
    is_definition: bool,
}

impl<'a> Binder<'a> {
    fn new(session: &'a Session, scope: &'a mut dyn Scope) -> Self {
        Self { session, scope, parameters: Vec::new(), is_definition: false }
    }

    #[recursive]
    fn bind(&mut self, expr: &Expr) -> Result<Scalar> {
        let intercepted =
            if self.uses_parameter(expr) { Ok(None) } else { self.scope.intercept(expr) };
        let bound = intercepted.transpose().unwrap_or_else(|| self.bind_own(expr)).and_then(modest);
        let bound = bound.map(|bound| self.session.held_if_instant(bound));
        bound.map_err(|error| if error.span.is_some() { error } else { error.at(expr.span()) })
    }

    fn bind_all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Scalar>> {
        exprs.into_iter().map(|expr| self.bind(expr)).collect()
    }

    /// Calls a function of the query's dialect.
    fn call<'e>(&mut self, name: &str, args: impl IntoIterator<Item = &'e Expr>) -> Result<Scalar> {
        let args = self.bind_all(args)?;
        functions::resolve(self.session.dialect, name, self.padded_for(name, args)?)
    }

    /// The arguments of a call, with CHAR columns brought to one length if it is a comparison that
    /// the user wrote.
    fn padded_for(&self, name: &str, args: Vec<Scalar>) -> Result<Vec<Scalar>> {
        let compares = ["=", "==", "<>", "!=", "<", "<=", ">", ">=", "<=>", "equal_null", "in"]
            .contains(&name);
        if compares && !self.is_definition { pad_to_compare(args) } else { Ok(args) }
    }

    fn bind_own(&mut self, expr: &Expr) -> Result<Scalar> {
        let negate_if =
            |negated: bool, scalar: Scalar| if negated { scalar.negated() } else { scalar };
        Ok(match expr {
            Expr::Nested(inner) => self.bind(inner)?,
            Expr::Identifier(name) => self.parameter(std::slice::from_ref(name))?,
            Expr::CompoundIdentifier(names) => self.parameter(names)?,
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain)?,
            Expr::JsonAccess { value, path } => functions::json_path(self.bind(value)?, path)?,
            Expr::Collate { expr, collation } => {
                self.bind(expr)?.collate(&collation.to_string())?
            }
            Expr::Value(value) => literal::value(&value.value, self.session.dialect)?,
            Expr::TypedString(typed) => literal::typed(typed, self.session)?,
            Expr::Interval(interval) => interval::bind(interval)?,

            Expr::UnaryOp { op, expr } => self.unary(op, expr)?,
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            Expr::IsNull(value) => self.bind(value)?.is_null(),
            Expr::IsNotNull(value) => self.bind(value)?.is_not_null(),
            Expr::IsUnknown(value) => condition(self.bind(value)?)?.is_null(),
            Expr::IsNotUnknown(value) => condition(self.bind(value)?)?.is_not_null(),
            Expr::IsTrue(value) => self.is(value, true)?,
            Expr::IsNotTrue(value) => self.is(value, true)?.negated(),
            Expr::IsFalse(value) => self.is(value, false)?,
            Expr::IsNotFalse(value) => self.is(value, false)?.negated(),
            Expr::IsNotDistinctFrom(left, right) => self.call("<=>", [&**left, right])?,
            Expr::IsDistinctFrom(left, right) => self.call("<=>", [&**left, right])?.negated(),
            Expr::Between { expr, negated, low, high } => {
                negate_if(*negated, self.between(expr, low, high)?)
            }
            Expr::InList { expr, list, negated } => {
                let operands = self.bind_all([&**expr].into_iter().chain(list))?;
                let mut list = self.padded_for("in", operands)?;
                negate_if(
                    *negated,
                    functions::in_list_in(self.session.dialect, list.remove(0), list)?,
                )
            }
            Expr::Like { negated, any, expr, pattern, escape_char } => {
                self.like("like", *negated, *any, expr, pattern, escape_char.as_ref())?
            }
            Expr::ILike { negated, any, expr, pattern, escape_char } => {
                self.like("ilike", *negated, *any, expr, pattern, escape_char.as_ref())?
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                negate_if(*negated, self.call("rlike", [&**expr, pattern])?)
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())?
            }
            Expr::Cast { kind, expr, data_type, array: false, format: None } => {
                let is_try = matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast);
                self.cast(if is_try { Op::TryCast } else { Op::Cast }, expr, data_type)?
            }
            Expr::Function(function) => self.function(function)?,
            other => self.special_form(other)?,
        })
    }

    fn unary(&mut self, op: &UnaryOperator, operand: &Expr) -> Result<Scalar> {
        if let (UnaryOperator::Minus, Expr::Value(value)) = (op, operand)
            && let ast::Value::Number(digits, _) = &value.value
            && !digits.ends_with(char::is_alphabetic)
        {
            return literal::number(&format!("-{digits}"));
        }
        match op {
            UnaryOperator::Not | UnaryOperator::BangNot => {
                Ok(condition(self.bind(operand)?)?.negated())
            }
            UnaryOperator::Minus | UnaryOperator::Plus | UnaryOperator::BitwiseNot => {
                self.call(&op.to_string(), [operand])
            }
            _ => Err(unsupported(&format!("the operator `{op}`"))),
        }
    }

    fn binary(&mut self, left: &Expr, op: &BinaryOperator, right: &Expr) -> Result<Scalar> {
        let is_sum = matches!(op, BinaryOperator::Plus | BinaryOperator::Minus);
        for (time, length) in [(left, right), (right, left)] {
            if let Some(parts) = call::parts_of_calendar_interval(length)
                && (*op == BinaryOperator::Plus || (is_sum && std::ptr::eq(length, right)))
            {
                return interval_type::add_calendar(op, self.bind(time)?, self.bind_all(parts)?);
            }
        }
        let mut args = self.bind_all([left, right])?;
        // An INTERVAL DAY leaves a date a date, though it is not a literal.
        for (at, (expr, other)) in [(left, 1), (right, 0)].into_iter().enumerate() {
            let is_days = args[at].function_name().is_some()
                && interval_type::shown(expr, &types::DAY_TIME) == Some(Fields::DAYS);
            if is_sum && is_days && args[other].data_type() == DataType::Date32 {
                args[at] =
                    bind_definition("CAST(_length($1) DIV 86400000000 AS INT)", &args[at..=at])?;
            }
        }
        if interval::has_time_of_day(left) || interval::has_time_of_day(right) {
            // `date + INTERVAL 24 HOURS` is a timestamp, though `date + INTERVAL 1 DAY` is a date.
            for date in args.iter_mut().filter(|arg| arg.data_type() == DataType::Date32) {
                *date = date.clone().cast(&types::timestamp());
            }
        }
        self.call_as_written(&op.to_string().to_lowercase(), &[left, right], args)
    }

    fn between(&mut self, value: &Expr, low: &Expr, high: &Expr) -> Result<Scalar> {
        let test = |binder: &mut Self, value: Scalar| {
            let above = functions::compare_in(
                binder.session.dialect,
                Op::GtEq,
                value.clone(),
                binder.bind(low)?,
            )?;
            Ok(Scalar::all([
                above,
                functions::compare_in(binder.session.dialect, Op::LtEq, value, binder.bind(high)?)?,
            ]))
        };
        let value = self.bind(value)?;
        if value.volatile().is_none() {
            return test(self, value);
        }
        // Both comparisons must see the same `rand()`, so it is passed to them as a lambda's
        // parameter.
        let lambda = self
            .with_parameters([(String::new(), value.data_type())], |binder, own| {
                test(binder, own[0].clone())
            })?;
        functions::apply("exists", vec![functions::apply("array", vec![value])?, lambda])
    }

    fn is(&mut self, value: &Expr, truth: bool) -> Result<Scalar> {
        Ok(condition(self.bind(value)?)?.compare(Op::NullSafeEq, Scalar::boolean(truth)))
    }

    fn case(
        &mut self,
        operand: Option<&Expr>,
        whens: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Result<Scalar> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let (mut tests, mut results) = (Vec::new(), Vec::new());
        for when in whens {
            let test = self.bind(&when.condition)?;
            let test = match &operand {
                Some(operand) => functions::resolve(
                    self.session.dialect,
                    "=",
                    self.padded_for("=", vec![operand.clone(), test])?,
                )?,
                None => test,
            };
            tests.push(test);
            results.push(self.bind(&when.result)?);
        }
        results.push(
            otherwise.map_or(Ok(Scalar::Literal(ScalarValue::Null)), |value| self.bind(value))?,
        );
        let mut results = functions::harmonize_in(self.session.dialect, results);
        let otherwise = results.remove(tests.len());
        typing::case(tests.into_iter().zip(results).collect(), otherwise)
    }

    fn like(
        &mut self,
        name: &str,
        negated: bool,
        any: bool,
        value: &Expr,
        pattern: &Expr,
        escape: Option<&ast::ValueWithSpan>,
    ) -> Result<Scalar> {
        let patterns = match pattern {
            Expr::Tuple(patterns) if any => patterns,
            _ => std::slice::from_ref(pattern),
        };
        let value = self.bind(value)?;
        let escape =
            escape.map(|escape| literal::value(&escape.value, self.session.dialect)).transpose()?;
        let mut tests = Vec::new();
        for pattern in patterns {
            let args =
                [value.clone(), self.bind(pattern)?].into_iter().chain(escape.clone()).collect();
            let test = functions::resolve(self.session.dialect, name, args)?;
            tests.push(if negated { test.negated() } else { test });
        }
        Ok(Scalar::either(tests))
    }

    /// `a.b[i].c`
    fn access(&mut self, root: &Expr, mut chain: &[ast::AccessExpr]) -> Result<Scalar> {
        // Only the scope knows where the column's name ends and its fields begin.
        let mut value = if let Expr::Identifier(first) = root {
            let mut names = vec![first.clone()];
            while let [ast::AccessExpr::Dot(Expr::Identifier(name)), rest @ ..] = chain {
                names.push(name.clone());
                chain = rest;
            }
            if names.len() > 1 {
                self.bind(&Expr::CompoundIdentifier(names))?
            } else {
                self.bind(root)?
            }
        } else {
            self.bind(root)?
        };
        for step in chain {
            value = match step {
                ast::AccessExpr::Dot(Expr::Identifier(name)) => {
                    field(value, &name.value).map_err(|e| e.at(name.span))?
                }
                ast::AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                    let index = self.bind(index)?;
                    match index.constant_str().filter(|_| index.data_type() == STRING) {
                        Some(name) if has_fields(&value.data_type()) => field(value, &name)?,
                        _ => functions::resolve(self.session.dialect, "[]", vec![value, index])?,
                    }
                }
                other => return Err(unsupported(&format!("`{other}` after a value"))),
            };
        }
        Ok(value)
    }
}

fn has_fields(data_type: &DataType) -> bool {
    matches!(types::element_of(data_type).unwrap_or(data_type), DataType::Struct(_))
}

fn unsupported(what: &str) -> SqlError {
    SqlError::new(format!("{what} is not supported"))
}
