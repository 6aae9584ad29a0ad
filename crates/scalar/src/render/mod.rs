//! From a [`Scalar`] to SQL with the same meaning in the target, whose time zone must be UTC.
//!
//! Where Spark raises an error, another target may give a value instead.

mod arithmetic;
mod cast;
mod compare;
mod literal;
mod order;
mod template;

use arrow::datatypes::DataType;
use itertools::Itertools;
use recursive::recursive;

pub(crate) use self::order::nested_extreme;
pub use self::order::{sort_key, sorted_values};
use crate::dialect::quote_string;
use crate::types::{self, element_of};
use crate::typing::is_lossless;
use crate::{Call, Dialect, Op, Result, Scalar, SqlError, quote_identifier, type_name};

/// The expression as SQL. `leaf` writes columns and the clock, as names or in parentheses.
pub fn render(
    scalar: &Scalar,
    to: Dialect,
    leaf: &mut dyn FnMut(&Scalar) -> String,
) -> Result<String> {
    Ok(Renderer { to, leaf }.render(scalar)?.text)
}

const LONGEST_SQL: usize = 16 << 20;

/// How tightly a piece of SQL holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Atom,
}

struct Sql {
    text: String,
    precedence: Precedence,
}

impl Sql {
    fn new(precedence: Precedence, text: String) -> Self {
        Self { text, precedence }
    }

    fn atom(text: impl Into<String>) -> Self {
        Self::new(Precedence::Atom, text.into())
    }

    /// The text for a place that needs at least this precedence.
    fn within(&self, needed: Precedence) -> String {
        if self.precedence >= needed { self.text.clone() } else { format!("({})", self.text) }
    }
}

struct Renderer<'a> {
    to: Dialect,
    leaf: &'a mut dyn FnMut(&Scalar) -> String,
}

impl Renderer<'_> {
    #[recursive]
    fn render(&mut self, scalar: &Scalar) -> Result<Sql> {
        match scalar {
            Scalar::Column(_) | Scalar::Clock(_) => Ok(Sql::atom((self.leaf)(scalar))),
            Scalar::Literal(value) => literal::render(value, self.to, true),
            // A translation may repeat its arguments, and so double the text at every level.
            Scalar::Call(call) => match self.call(call)? {
                sql if sql.text.len() > LONGEST_SQL => {
                    Err(self.untranslatable("an expression this large"))
                }
                sql => Ok(sql),
            },
        }
    }

    /// An operand that the target will itself widen to the type of the other, so that saying so is
    /// only noise.
    fn loosely(&mut self, scalar: &Scalar) -> Result<Sql> {
        let is_exact = |data_type: &DataType| {
            types::digits(data_type).is_some_and(|(precision, _)| precision < 30)
        };
        match (scalar, scalar.args()) {
            (Scalar::Literal(value), _) => literal::render(value, self.to, false),
            (Scalar::Call(call), [inner])
                if call.op == Op::Cast
                    && is_exact(&call.data_type)
                    && is_lossless(&inner.data_type(), &call.data_type) =>
            {
                self.render(inner)
            }
            _ => self.render(scalar),
        }
    }

    fn list(&mut self, args: &[Scalar], separator: &str, needed: Precedence) -> Result<String> {
        Ok(args
            .iter()
            .map(|arg| Ok(self.render(arg)?.within(needed)))
            .collect::<Result<Vec<_>>>()?
            .join(separator))
    }

    fn pick<'t>(&self, spark: &'t str, duckdb: &'t str, trino: &'t str) -> &'t str {
        match self.to {
            Dialect::Spark | Dialect::Hive => spark,
            Dialect::DuckDb => duckdb,
            Dialect::Trino => trino,
        }
    }

    fn call(&mut self, call: &Call) -> Result<Sql> {
        let args = call.args.as_slice();
        match call.op {
            Op::And | Op::Or => self.connective(call.op, args),
            Op::Not => match args[0].op() {
                Some(Op::In) => self.in_list("NOT IN", args[0].args()),
                Some(Op::NullSafeEq) => self.infix_test("IS DISTINCT FROM", args[0].args()),
                _ => Ok(Sql::new(
                    Precedence::Not,
                    format!("NOT {}", self.render(&args[0])?.within(Precedence::Atom)),
                )),
            },
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::NullSafeEq => {
                self.compare(call)
            }
            Op::IsNull => self.template("$1 IS NULL", call),
            Op::IsNotNull => self.template("$1 IS NOT NULL", call),
            Op::In => self.in_list("IN", args),
            Op::Case => self.case(args),
            Op::Coalesce => self.template("coalesce($*)", call),
            Op::Cast | Op::TryCast => self.cast(call),
            Op::Add | Op::Subtract | Op::Multiply | Op::Divide => self.arithmetic(call),
            Op::Negate => Ok(Sql::new(
                Precedence::Sign,
                format!("-{}", self.render(&args[0])?.within(Precedence::Atom)),
            )),
            Op::Struct => {
                let values = args
                    .iter()
                    .map(|arg| Ok(self.render(arg)?.text))
                    .collect::<Result<Vec<_>>>()?;
                Ok(Sql::atom(literal::structure(&values, &call.data_type, self.to)))
            }
            Op::Field(position) => self.field(&args[0], position),
            Op::Raise if call.data_type.is_null() => {
                self.template(self.pick("raise_error($1)", "error($1)", "fail($1)"), call)
            }
            Op::Raise => self.template(
                &format!("CAST({}($1) AS $T)", self.pick("raise_error", "error", "fail")),
                call,
            ),
            Op::Comparable => self.render(&args[0]),
            Op::Parameter(number) => Ok(Sql::atom(format!("_p{number}"))),
            Op::Lambda => {
                let parameters = self.list(&args[..args.len() - 1], ", ", Precedence::Or)?;
                let body = self.render(&args[args.len() - 1])?.text;
                Ok(Sql::atom(match (self.to, args.len()) {
                    (Dialect::DuckDb, _) => format!("lambda {parameters}: {body}"),
                    (_, 2) => format!("{parameters} -> {body}"),
                    _ => format!("({parameters}) -> {body}"),
                }))
            }
            Op::Function(function) => match function.entry().template(self.to, args) {
                Some(template) => self.template(&template, call),
                None => Err(self.untranslatable(&format!(
                    "this call of `{}`",
                    function.name().trim_start_matches('_')
                ))),
            },
        }
    }

    /// Only Spark promises to evaluate from left to right. Elsewhere, a test that may guard a later
    /// one gets a CASE.
    fn connective(&mut self, op: Op, args: &[Scalar]) -> Result<Sql> {
        // An AND within an OR needs no parentheses, but readers expect them.
        let plain = match op {
            Op::And => Sql::new(Precedence::And, self.list(args, " AND ", Precedence::And)?),
            _ => Sql::new(Precedence::Or, self.list(args, " OR ", Precedence::Not)?),
        };
        if matches!(self.to, Dialect::Spark | Dialect::Hive) {
            return Ok(plain);
        }
        let at_risk: Vec<_> = args.iter().enumerate().filter(|(_, arg)| arg.can_fail()).collect();
        let mut branches = String::new();
        for (at, test) in args.iter().enumerate() {
            let read = test.columns();
            let guards = |(later, arg): &(usize, &Scalar)| {
                *later > at && arg.columns().iter().any(|c| read.contains(c))
            };
            if at_risk.iter().any(guards) && !test.can_fail() {
                let test = self.render(test)?.within(Precedence::Atom);
                branches += &if op == Op::And {
                    format!(" WHEN NOT {test} THEN FALSE")
                } else {
                    format!(" WHEN {test} THEN TRUE")
                };
            }
        }
        Ok(if branches.is_empty() {
            plain
        } else {
            Sql::atom(format!("CASE{branches} ELSE {} END", plain.text))
        })
    }

    fn case(&mut self, args: &[Scalar]) -> Result<Sql> {
        let mut text = String::from("CASE");
        for branch in args.chunks(2) {
            match branch {
                [condition, result] => {
                    text += &format!(
                        " WHEN {} THEN {}",
                        self.render(condition)?.text,
                        self.render(result)?.text
                    )
                }
                [otherwise] if !otherwise.is_null_literal() => {
                    text += &format!(" ELSE {}", self.render(otherwise)?.text)
                }
                _ => {}
            }
        }
        Ok(Sql::atom(text + " END"))
    }

    fn field(&mut self, value: &Scalar, position: usize) -> Result<Sql> {
        let data_type = value.data_type();
        let DataType::Struct(fields) = element_of(&data_type).unwrap_or(&data_type) else {
            return Err(SqlError::new(format!("{} has no fields", types::name(&data_type))));
        };
        let name = fields[position].name();
        let access = match self.to {
            Dialect::DuckDb => format!("[{}]", quote_string(name, self.to)),
            _ => format!(".{}", quote_identifier(name, self.to)),
        };
        let value = self.render(value)?.within(Precedence::Atom);
        Ok(Sql::atom(match (element_of(&data_type), self.to) {
            (Some(_), Dialect::DuckDb) => format!("list_transform({value}, lambda _v: _v{access})"),
            (Some(_), Dialect::Trino) => format!("transform({value}, _v -> _v{access})"),
            _ => value + &access,
        }))
    }

    fn cast_to(&self, sql: &str, data_type: &DataType) -> Sql {
        Sql::atom(format!("CAST({sql} AS {})", type_name(data_type, self.to)))
    }

    fn untranslatable(&self, what: &str) -> SqlError {
        SqlError::new(format!("{what} has no faithful translation to {}", self.to))
    }

    fn operand_types(call: &Call) -> String {
        call.args.iter().map(|arg| types::name(&arg.data_type())).join(" and ")
    }
}
