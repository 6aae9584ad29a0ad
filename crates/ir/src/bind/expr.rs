//! The parts of an expression that depend on the query around it.

use atoll_scalar::{Argument, Result, Scalar, Scope, SqlError};
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, Spanned};

use super::call::Call;
use super::pending::Pending;
use super::relation::{Field, descend, resolve, span, unknown_column};
use super::{Binder, function_names, same_name, unsupported};
use crate::inline;
use crate::syntax::NTH_COLUMN;

/// Where an expression stands, which decides what it may hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clause {
    /// Evaluated on single rows: no aggregates or windows.
    Row(&'static str),
    /// May hold aggregates, but no windows.
    Group(&'static str),
    /// The select list, QUALIFY and ORDER BY, which may hold anything.
    Result,
}

/// What a name is first taken for, where both a column and an alias of the select list have it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prefer {
    Columns,
    Aliases,
}

pub(super) struct ExprScope<'s, 'a> {
    pub(super) binder: &'s mut Binder<'a>,
    pub(super) fields: &'s [Field],
    pub(super) pending: &'s mut Pending,
    pub(super) clause: Clause,
    pub(super) aliases: &'s [(String, Scalar)],
    pub(super) prefer: Prefer,
}

impl<'a> Binder<'a> {
    pub(super) fn scope<'s>(
        &'s mut self,
        fields: &'s [Field],
        pending: &'s mut Pending,
        clause: Clause,
    ) -> ExprScope<'s, 'a> {
        ExprScope { binder: self, fields, pending, clause, aliases: &[], prefer: Prefer::Columns }
    }

    /// An expression that reads no table.
    pub(super) fn constant(&mut self, expr: &Expr, clause: &'static str) -> Result<Scalar> {
        let mut pending = Pending::default();
        let bound = self.scope(&[], &mut pending, Clause::Row(clause)).bind(expr)?;
        if pending.has_subqueries() {
            return Err(SqlError::new(format!("{clause} cannot hold a subquery")).at(expr.span()));
        }
        Ok(bound)
    }
}

impl<'s> ExprScope<'s, '_> {
    pub(super) fn with_aliases(self, aliases: &'s [(String, Scalar)], prefer: Prefer) -> Self {
        Self { aliases, prefer, ..self }
    }

    pub(super) fn bind(&mut self, expr: &Expr) -> Result<Scalar> {
        let session = self.binder.session.clone();
        atoll_scalar::bind_expression(expr, &session, self)
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Result<Scalar> {
        atoll_scalar::condition(self.bind(expr)?).map_err(|error| error.at(expr.span()))
    }

    /// Binds a part of an expression under other rules.
    pub(super) fn inside<T>(
        &mut self,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let around = (self.clause, self.prefer);
        (self.clause, self.prefer) = (clause, Prefer::Columns);
        let bound = bind(self);
        (self.clause, self.prefer) = around;
        bound
    }

    pub(super) fn name(&mut self, parts: &[Ident]) -> Result<Option<Scalar>> {
        if self.prefer == Prefer::Aliases
            && let Some(found) = self.alias(parts)?
        {
            return Ok(Some(found));
        }
        if let Some(found) = resolve(self.fields, parts)? {
            found
                .columns()
                .into_iter()
                .for_each(|column| self.pending.mention(column, span(parts)));
            return Ok(Some(found));
        }
        if let Some(found) = self.alias(parts)? {
            return Ok(Some(found));
        }
        for fields in self.binder.outer.iter().rev() {
            if let Some(found) = resolve(fields, parts)? {
                return Ok(Some(inline(&found, &self.binder.arguments)));
            }
        }
        let is_function =
            |name: &str| ["current_date", "current_timestamp"].iter().any(|f| same_name(f, name));
        match parts {
            [only] if only.quote_style.is_none() && is_function(&only.value) => Ok(None),
            [only]
                if same_name(&only.value, "grouping__id")
                    && !matches!(self.clause, Clause::Row(_)) =>
            {
                let name = "grouping_id".into();
                let call = Call {
                    name,
                    args: &[],
                    distinct: false,
                    filter: None,
                    ignore_nulls: false,
                    order: &[],
                };
                self.aggregate(&call).map(Some)
            }
            _ => {
                let outer = self
                    .binder
                    .outer
                    .iter()
                    .flatten()
                    .filter(|_| parts.len() > 1 || self.fields.is_empty());
                Err(unknown_column(
                    &self.fields.iter().chain(outer).cloned().collect::<Vec<_>>(),
                    parts,
                ))
            }
        }
    }

    fn alias(&self, parts: &[Ident]) -> Result<Option<Scalar>> {
        let [first, path @ ..] = parts else { return Ok(None) };
        if !path.is_empty() && self.fields.iter().any(|field| field.is_in(&parts[..1])) {
            return Ok(None);
        }
        let mut found = self
            .aliases
            .iter()
            .filter(|(name, _)| same_name(name, &first.value))
            .map(|(_, value)| value);
        let Some(value) = found.next() else { return Ok(None) };
        if found.any(|other| other != value) {
            return Err(SqlError::new(format!(
                "the select list has two columns named `{}`",
                first.value
            ))
            .at(first.span));
        }
        if matches!(self.clause, Clause::Row(_)) && self.pending.is_grouped(value) {
            let message =
                format!("`{}` is an aggregate or a window, which cannot be used here", first.value);
            return Err(SqlError::new(message).at(first.span));
        }
        descend(value.clone(), path).map(Some)
    }

    fn function(&mut self, function: &ast::Function) -> Result<Option<Scalar>> {
        let Some(name) = Call::name_of(&function.name) else { return Ok(None) };
        let misplaced = |what: &str, clause: &str| {
            SqlError::new(format!("the {what} `{name}` cannot be used in {clause}"))
        };
        let bound = match (&function.over, self.clause) {
            (Some(_), Clause::Row(clause) | Clause::Group(clause)) => {
                Err(misplaced("window function", clause))
            }
            (Some(over), Clause::Result) => {
                Call::new(function).and_then(|call| self.window(&call, over))
            }
            (None, _) if name == "input_file_name" => {
                let path = resolve(self.fields, &["_metadata", "file_path"].map(Ident::new))?;
                path.ok_or_else(|| {
                    unsupported("`input_file_name` of anything but `read_files`").with_help(
                        "a table's rows move between its files, so the name would not last",
                    )
                })
            }
            (None, _) if name == "window" || name == "session_window" => {
                match &self.pending.time_window {
                    Some((call, column)) if same_name(&call.to_string(), &function.to_string()) => {
                        Ok(column.scalar())
                    }
                    _ => Err(SqlError::new(format!(
                        "`{name}` must be a key of GROUP BY, and a query can have one"
                    ))),
                }
            }
            (None, _) if function_names::is_window_function(&name) => {
                Err(SqlError::new(format!("`{name}` needs an OVER clause")))
            }
            (None, _) if function_names::is_generator(&name) => Err(SqlError::new(format!(
                "`{name}` must be a whole item of the select list, or a LATERAL VIEW"
            ))),
            (None, _) if !function_names::is_aggregate(&name, self.binder.session.dialect) => {
                return function_names::refuse_left_out(&name)
                    .map(|()| None)
                    .map_err(|error| error.at(function.name.span()));
            }
            (None, Clause::Row(clause)) => {
                self.outer_aggregate(function).ok_or_else(|| misplaced("aggregate", clause))
            }
            (None, _) => Call::new(function).and_then(|call| self.aggregate(&call)),
        };
        bound.map(Some).map_err(|error| error.at(function.name.span()))
    }
}

impl Scope for ExprScope<'_, '_> {
    fn intercept(&mut self, expr: &Expr) -> Result<Option<Scalar>> {
        match expr {
            Expr::Identifier(name) => self.name(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(parts) => self.name(parts),
            Expr::Function(function) => self.function(function),
            _ if let Some(field) = self.nth_column(expr)? => Ok(Some(field.column.scalar())),
            _ => self.subquery(expr).map_err(|error| error.at(expr.span())),
        }
    }

    fn expand(&mut self, qualifier: Option<&ObjectName>) -> Result<Vec<(String, Scalar)>> {
        self.star(qualifier)
    }

    fn has_function(&mut self, name: &ObjectName) -> Result<bool> {
        Ok(self.binder.user_function(name)?.is_some())
    }

    fn call(
        &mut self,
        name: &ObjectName,
        args: Vec<Argument>,
        parameters: usize,
    ) -> Result<Scalar> {
        self.call_user_function(name, args, parameters)
    }
}

impl ExprScope<'_, '_> {
    /// The column that a number names in the GROUP BY of a pipe.
    pub(super) fn nth_column(&self, expr: &Expr) -> Result<Option<&Field>> {
        let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(text), span }) = expr
        else {
            return Ok(None);
        };
        let position = text.trim_start_matches(NTH_COLUMN);
        let at = position.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        let found = at.and_then(|at| self.fields.iter().filter(|field| !field.hidden).nth(at));
        found
            .map(Some)
            .ok_or_else(|| SqlError::new(format!("the input has no column {position}")).at(*span))
    }

    /// `count(*)` has no arguments.
    pub(super) fn arguments(&mut self, name: &str, args: &[FunctionArg]) -> Result<Vec<Scalar>> {
        let mut bound = Vec::new();
        for arg in args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => bound.push(self.bind(expr)?),
                FunctionArg::Named {
                    name: parameter, arg: FunctionArgExpr::Expr(expr), ..
                } if args.len() == 1
                    && same_name(&parameter.value, function_names::only_parameter(name)) =>
                {
                    bound.push(self.bind(expr)?)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                    if name == "count" && args.len() == 1 => {}
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) => {
                    bound.extend(self.expand(Some(table))?.into_iter().map(|(_, value)| value));
                }
                other => {
                    return Err(SqlError::new(format!(
                        "`{name}` does not take the argument `{other}`"
                    )));
                }
            }
        }
        Ok(bound)
    }
}
