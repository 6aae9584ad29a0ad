//! Function calls, those with a syntax of their own, and lambdas.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Spanned};

use super::{Argument, Binder, literal, named, unsupported};
use crate::eval::lambda::substitute;
use crate::text::datetime::Zone;
use crate::{Dialect, Op, Result, Scalar, SqlError, field, functions, typing};

/// With three arguments, the first of these is a bare word such as DAY.
const WITH_UNIT: [&str; 7] =
    ["timestampadd", "timestampdiff", "dateadd", "date_add", "datediff", "date_diff", "timediff"];

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Scalar> {
        let name = match function.name.0.as_slice() {
            [ast::ObjectNamePart::Identifier(name)] => name.value.to_lowercase(),
            _ => function.name.to_string(),
        };
        if !self.is_definition
            && let Err(unknown) = functions::require(self.session.dialect, &name)
        {
            let placed = |error: SqlError| error.at(function.name.span());
            if !self.scope.has_function(&function.name).map_err(placed)? {
                return Err(placed(unknown));
            }
            let args = self.named_arguments(&arguments(function)?)?;
            return self.scope.call(&function.name, args, self.parameters.len()).map_err(placed);
        }
        let arguments = arguments(function)?;
        if arguments.iter().any(|(name, _)| name.is_some()) {
            let args = named::of_builtin(&name, self.named_arguments(&arguments)?)?;
            return functions::resolve(self.session.dialect, &name, args);
        }
        let arguments: Vec<_> = arguments.into_iter().map(|(_, value)| value).collect();
        let mut args: Vec<(Option<String>, Scalar)> = Vec::new();
        for argument in &arguments {
            let values = || args.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>();
            match argument {
                FunctionArgExpr::Expr(Expr::Identifier(unit))
                    if args.is_empty()
                        && arguments.len() == 3
                        && self.session.dialect != Dialect::Trino
                        && WITH_UNIT.contains(&name.as_str()) =>
                {
                    args.push((None, Scalar::string(&unit.value)));
                }
                FunctionArgExpr::Expr(Expr::Lambda(lambda)) => match values().as_slice() {
                    // A second lambda finishes the result of the call without it.
                    earlier @ [.., last]
                        if last.op() == Some(Op::Lambda)
                            && matches!(&*name, "aggregate" | "reduce") =>
                    {
                        let result = functions::resolve(Dialect::Spark, &name, earlier.to_vec())?;
                        let finish = self.lambda(lambda, &[result.data_type()], 1)?;
                        return Ok(substitute(&finish, &[result]));
                    }
                    earlier => {
                        let (types, least) = functions::lambda_parameters(&name, earlier)?;
                        args.push((None, self.lambda(lambda, &types, least)?));
                    }
                },
                FunctionArgExpr::Expr(expr)
                    if args.is_empty() && super::cast::reads_local_time(&name) =>
                {
                    args.push((None, self.local(expr)?));
                }
                FunctionArgExpr::Expr(expr) => args.push(self.named(expr)?),
                FunctionArgExpr::QualifiedWildcard(table) => args.extend(self.star(Some(table))?),
                FunctionArgExpr::Wildcard => args.extend(self.star(None)?),
                FunctionArgExpr::WildcardWithOptions(_) => {
                    return Err(unsupported("`* EXCEPT` in a function call"));
                }
            }
        }
        if name == "struct" {
            return Ok(structure(args));
        }
        let values = || args.iter().map(|(_, value)| value.clone()).collect();
        if let Some(call) = self.in_own_zone(&name, values)? {
            return Ok(call);
        }
        let written = arguments.iter().filter_map(|argument| match argument {
            FunctionArgExpr::Expr(expr) => Some(expr),
            _ => None,
        });
        self.call_as_written(
            &name,
            &written.collect::<Vec<_>>(),
            args.into_iter().map(|(_, value)| value).collect(),
        )
    }

    fn named_arguments(&mut self, written: &[WrittenArgument]) -> Result<Vec<Argument>> {
        let bound = written.iter().map(|(name, value)| match value {
            FunctionArgExpr::Expr(expr) => Ok((name.cloned(), self.bind(expr)?)),
            _ => Err(unsupported("`*` in this call")),
        });
        bound.collect()
    }

    /// The functions that name a zone themselves, in a session whose zone is not UTC.
    fn in_own_zone(&self, name: &str, args: impl Fn() -> Vec<Scalar>) -> Result<Option<Scalar>> {
        let zone = self.session.time_zone;
        if zone == Zone::UTC || !["current_timezone", "convert_timezone"].contains(&name) {
            return Ok(None);
        }
        let (mut args, own) = (args(), Scalar::string(zone.to_string()));
        functions::resolve(self.session.dialect, name, args.clone())?;
        match args.len() {
            0 => return Ok(Some(own)),
            2 => args.insert(0, own),
            _ => {}
        }
        let sql = "_relabel(from_utc_timestamp(to_utc_timestamp(_relabel(CAST($3 AS TIMESTAMP_NTZ)), $1), $2))";
        super::bind_definition(sql, &args).map(Some)
    }

    /// The functions that the grammar knows by name.
    pub(super) fn special_form(&mut self, expr: &Expr) -> Result<Scalar> {
        match expr {
            Expr::Tuple(values) | Expr::Struct { values, .. } => {
                Ok(structure(values.iter().map(|value| self.named(value)).collect::<Result<_>>()?))
            }
            Expr::Array(array) => self.call("array", &array.elem),
            Expr::Extract { field, expr, .. } => {
                let field = Scalar::string(field.to_string().trim_matches(['\'', '"']));
                functions::resolve(self.session.dialect, "extract", vec![field, self.local(expr)?])
            }
            Expr::Ceil { expr: value, field } | Expr::Floor { expr: value, field } => {
                let mut args = vec![self.bind(value)?];
                match field {
                    ast::CeilFloorKind::Scale(scale) => args.push(literal::value(&scale.value, self.session.dialect)?),
                    ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) => {}
                    ast::CeilFloorKind::DateTimeField(_) => return Err(unsupported("rounding TO a unit of time")),
                }
                functions::resolve(self.session.dialect, if matches!(expr, Expr::Ceil { .. }) { "ceil" } else { "floor" }, args)
            }
            Expr::Position { expr, r#in } => self.call("position", [&**expr, r#in]),
            Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                self.call("substring", [&**expr, from].into_iter().chain(substring_for.as_deref()))
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                self.call("overlay", [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()))
            }
            Expr::Trim { expr, trim_characters: Some(more), .. } => {
                self.call("trim", std::iter::once(&**expr).chain(more))
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                let args = self.bind_all(trim_what.as_deref().into_iter().chain([&**expr]))?;
                functions::resolve(if trim_what.is_some() { Dialect::Spark } else { self.session.dialect }, name, args)
            }
            Expr::AtTimeZone { .. } => Err(unsupported("AT TIME ZONE in this place").with_help(
                "in Trino SQL, it can be the argument of `date`, `hour`, `date_format` and their kin, or be cast to DATE",
            )),
            Expr::Lambda(_) => Err(SqlError::new("a lambda can only be an argument of a function such as `transform`")),
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } => {
                Err(unsupported("a subquery in this place"))
            }
            other => Err(unsupported(&format!("the expression `{other}`"))),
        }
    }

    /// A value, and the name that it gives to a struct's field.
    fn named(&mut self, expr: &Expr) -> Result<(Option<String>, Scalar)> {
        let (name, value) = match expr {
            Expr::Named { expr, name } => (Some(name), &**expr),
            Expr::Identifier(name) => (Some(name), expr),
            Expr::CompoundIdentifier(names) => (names.last(), expr),
            _ => (None, expr),
        };
        Ok((name.map(|name| name.value.clone()), self.bind(value)?))
    }

    fn star(&mut self, table: Option<&ast::ObjectName>) -> Result<Vec<(Option<String>, Scalar)>> {
        Ok(self.scope.expand(table)?.into_iter().map(|(name, value)| (Some(name), value)).collect())
    }

    /// Binds a lambda that takes at least the first `least` of these types.
    fn lambda(
        &mut self,
        lambda: &ast::LambdaFunction,
        types: &[DataType],
        least: usize,
    ) -> Result<Scalar> {
        if !(least..=types.len()).contains(&lambda.params.len()) {
            return Err(SqlError::new(format!(
                "this lambda must have {least} parameter(s), not {}",
                lambda.params.len()
            )));
        }
        let names = lambda.params.iter().map(|parameter| parameter.name.value.to_lowercase());
        self.with_parameters(names.zip(types.iter().cloned()), |binder, _| {
            binder.bind(&lambda.body)
        })
    }

    /// A lambda with these parameters.
    pub(super) fn with_parameters(
        &mut self,
        parameters: impl IntoIterator<Item = (String, DataType)>,
        body: impl FnOnce(&mut Self, &[Scalar]) -> Result<Scalar>,
    ) -> Result<Scalar> {
        let (outer, mut args) = (self.parameters.len(), Vec::new());
        for (name, data_type) in parameters {
            let value = Scalar::call(Op::Parameter(self.parameters.len()), Vec::new(), data_type);
            args.push(value.clone());
            self.parameters.push((name, value));
        }
        let body = body(self, &args)?;
        self.parameters.truncate(outer);
        let data_type = body.data_type();
        args.push(body);
        Ok(Scalar::call(Op::Lambda, args, data_type))
    }

    fn find_parameter(&self, name: &Ident) -> Option<&Scalar> {
        let name = name.value.to_lowercase();
        self.parameters
            .iter()
            .rev()
            .find(|(candidate, _)| *candidate == name)
            .map(|(_, value)| value)
    }

    /// The scope cannot answer for an expression that uses a lambda's parameter.
    pub(super) fn uses_parameter(&self, expr: &Expr) -> bool {
        let visit = |part: &Expr| match part {
            Expr::Identifier(name) if self.find_parameter(name).is_some() => ControlFlow::Break(()),
            Expr::CompoundIdentifier(names) if self.find_parameter(&names[0]).is_some() => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        };
        !self.parameters.is_empty() && ast::visit_expressions(expr, visit).is_break()
    }

    /// A lambda's parameter, and fields within it.
    pub(super) fn parameter(&self, names: &[Ident]) -> Result<Scalar> {
        let first = &names[0];
        let value = self
            .find_parameter(first)
            .ok_or_else(|| SqlError::new(format!("no column `{}`", first.value)))?;
        names[1..].iter().try_fold(value.clone(), |value, name| field(value, &name.value))
    }
}

fn structure(fields: Vec<(Option<String>, Scalar)>) -> Scalar {
    let named = (1..)
        .zip(fields)
        .map(|(number, (name, value))| (name.unwrap_or_else(|| format!("col{number}")), value));
    typing::make_struct(named.collect())
}

/// The arguments, if this is a call of `make_interval`.
pub(super) fn parts_of_calendar_interval(mut expr: &Expr) -> Option<Vec<&Expr>> {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    let Expr::Function(function) = expr else { return None };
    function.name.to_string().eq_ignore_ascii_case("make_interval").then_some(())?;
    let parts = arguments(function).ok().filter(|parts| parts.len() <= 7)?.into_iter();
    let plain = parts.map(|part| match part {
        (None, FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    plain.collect()
}

type WrittenArgument<'a> = (Option<&'a Ident>, &'a FunctionArgExpr);

fn arguments(function: &ast::Function) -> Result<Vec<WrittenArgument<'_>>> {
    let name = &function.name;
    let is_decorated = function.over.is_some()
        || function.filter.is_some()
        || function.null_treatment.is_some()
        || !function.within_group.is_empty()
        || function.parameters != FunctionArguments::None;
    match &function.args {
        FunctionArguments::None if !is_decorated => Ok(Vec::new()),
        FunctionArguments::List(list)
            if !is_decorated && list.duplicate_treatment.is_none() && list.clauses.is_empty() =>
        {
            let values = list.args.iter().map(|argument| match argument {
                FunctionArg::Unnamed(value) => Ok((None, value)),
                FunctionArg::Named { name, arg, .. } => Ok((Some(name), arg)),
                other => Err(unsupported(&format!("the argument `{other}`"))),
            });
            values.collect()
        }
        FunctionArguments::Subquery(_) => {
            Err(SqlError::new("a subquery as an argument needs parentheses of its own"))
        }
        _ => Err(SqlError::new(format!(
            "`{name}` is not an aggregate or window function, so it takes only arguments"
        ))),
    }
}
