//! Functions that users define in SQL. A call is replaced by the body, as a view's name is by its
//! query, so a plan and its fingerprint hold what a function means and not its name.

use std::sync::Arc;

use arrow::datatypes::Field as Declared;
use atoll_scalar::{
    Argument, Column, Dialect, Op, Result, Scalar, SqlError, cast, in_order, quote_identifier,
};
use itertools::Itertools;
use sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, GroupByExpr, ObjectName, SelectItem, SetExpr,
};
use sqlparser::tokenizer::Span;

use super::collation::dependent_join;
use super::expr::{Clause, ExprScope};
use super::pending::Pending;
use super::relation::{Field, Relation};
use super::{Binder, Entry, elsewhere, require_width, unsupported};
use crate::{JoinKind, Rel, TableName, inline};

#[derive(Debug)]
pub struct UserFunction {
    pub parameters: Vec<Parameter>,
    pub returns: Returns,
    /// An expression stands here as the SELECT of just that.
    pub body: Arc<ast::Query>,
    pub dialect: Dialect,
}

#[derive(Debug)]
pub struct Parameter {
    pub field: Declared,
    /// A SELECT of one expression.
    pub default: Option<Arc<ast::Query>>,
}

/// Types that are not declared are those of the body.
#[derive(Debug)]
pub enum Returns {
    Value(Option<Declared>),
    Rows(Vec<Declared>),
}

impl UserFunction {
    /// A query that calls it with NULLs, and so finds the mistakes in its body. Its names are placed at
    /// `span`.
    pub fn trial_call(&self, name: &TableName, span: Span) -> Result<ast::Query> {
        let quoted = name
            .parts()
            .iter()
            .map(|part| quote_identifier(part.trim_end_matches("()"), Dialect::Spark));
        let call =
            format!("{}({})", { quoted }.join("."), vec!["NULL"; self.parameters.len()].join(", "));
        let text = if let Returns::Rows(_) = self.returns {
            format!("SELECT * FROM {call}")
        } else {
            format!("SELECT {call}")
        };
        let mut tokens = crate::parser(&text, Dialect::Spark)?.into_tokens();
        tokens.iter_mut().for_each(|token| token.span = span);
        crate::parse_query_from(
            &mut crate::parser("", Dialect::Spark)?.with_tokens_with_locations(tokens),
        )
    }
}

impl<'a> Binder<'a> {
    pub(super) fn user_function(
        &self,
        written: &ObjectName,
    ) -> Result<Option<(TableName, Arc<UserFunction>)>> {
        let name = TableName::from_ast(written)?.of_function();
        match self.catalog.lookup(&name)? {
            Some(Entry::Function(_)) if self.views.contains(&name) => {
                Err(SqlError::new(format!("the function `{name}` calls itself, in a cycle")))
            }
            Some(Entry::Function(function)) => Ok(Some((name, function))),
            _ => Ok(None),
        }
    }

    /// A binder for the body, which sees the parameters as the columns of an enclosing query.
    fn for_call(
        &self,
        name: &TableName,
        function: &UserFunction,
        args: Vec<Argument>,
    ) -> Result<Self> {
        let views = self.views.iter().chain([name]).cloned().collect();
        let mut binder =
            Binder::new(self.catalog, self.session.in_dialect(function.dialect), views);
        let names: Vec<_> =
            function.parameters.iter().map(|parameter| parameter.field.name().as_str()).collect();
        let given = in_order(&name.to_string(), &names, args)?;
        let mut fields = Vec::new();
        for (Parameter { field, default }, given) in function.parameters.iter().zip(given) {
            let value = match (given, default) {
                (Some(value), _) => value,
                (None, Some(default)) => binder
                    .constant(&as_expression(default), "a default")
                    .map_err(|error| elsewhere("function", name, error))?,
                (None, None) => {
                    return Err(SqlError::new(format!(
                        "`{name}` needs a value for `{}`",
                        field.name()
                    )));
                }
            };
            let value = as_declared(value, field).map_err(|error| {
                SqlError::new(format!("for the parameter `{}` of `{name}`: {error}", field.name()))
            })?;
            // Beside a decimal, a literal would be typed by its digits.
            let value = match value {
                Scalar::Literal(_) => {
                    Scalar::call(Op::Cast, vec![value], field.data_type().clone())
                }
                other => other,
            };
            let column = Column::new(field.name(), field.data_type().clone());
            let table =
                name.parts().iter().map(|part| part.trim_end_matches("()").into()).collect();
            fields.push(Field { table, ..Field::new(field.name(), column.clone()) });
            binder.arguments.push((column, value));
        }
        binder.outer.push(fields);
        Ok(binder)
    }

    /// None if the user has no function of this name.
    pub(super) fn call_table_function(
        &mut self,
        written: &ObjectName,
        args: &[FunctionArg],
    ) -> Result<Option<Relation>> {
        let Some((name, function)) = self.user_function(written)? else { return Ok(None) };
        let Returns::Rows(declared) = &function.returns else {
            return Err(SqlError::new(format!(
                "`{name}` gives a value, and so cannot stand in FROM"
            )));
        };
        let mut pending = Pending::default();
        let mut scope = self.scope(&[], &mut pending, Clause::Row("a table function"));
        let args = args.iter().map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok((None, scope.bind(value)?)),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                Ok((Some(name.clone()), scope.bind(value)?))
            }
            other => Err(SqlError::new(format!("`{name}` does not take the argument `{other}`"))),
        });
        let args: Vec<Argument> = args.collect::<Result<_>>()?;
        if let Some(volatile) = args.iter().find_map(|(_, value)| value.volatile()) {
            return Err(unsupported(format!("`{volatile}()` as an argument of a table function")));
        }
        let given = pending.provide(&Rel::unit(), args.iter().map(|(_, value)| value))?;
        let rows = self.for_call(&name, &function, args)?.query(&function.body);
        let mut rows = rows
            .and_then(|rows| rows_as_declared(rows, declared))
            .map_err(|error| elsewhere("function", &name, error))?;
        rows.rel = dependent_join(&given, JoinKind::Inner, &rows.rel, Vec::new())?;
        let table: Vec<_> =
            name.parts().iter().map(|part| part.trim_end_matches("()").into()).collect();
        rows.named(&table, &[]).map(Some)
    }
}

impl ExprScope<'_, '_> {
    /// The call lies within lambdas that have so many `parameters` in all.
    pub(super) fn call_user_function(
        &mut self,
        written: &ObjectName,
        args: Vec<Argument>,
        parameters: usize,
    ) -> Result<Scalar> {
        let unknown = || SqlError::new(format!("unknown function `{written}`"));
        let (name, function) = self.binder.user_function(written)?.ok_or_else(unknown)?;
        let Returns::Value(declared) = &function.returns else {
            return Err(SqlError::new(format!("`{name}` gives rows, and so must stand in FROM")));
        };
        let mut binder = self.binder.for_call(&name, &function, args)?;
        // These are put in afterwards: the first kind once the body's own lambdas have other numbers,
        // and the second if the body turns out to use it once.
        let is_special = |(_, value): &mut (Column, Scalar)| {
            (parameters > 0 && value.any(&mut |part| matches!(part.op(), Some(Op::Parameter(_)))))
                || value.volatile().is_some()
        };
        let late: Vec<_> = binder.arguments.extract_if(.., is_special).collect();
        let subqueries = self.pending.subqueries.len();
        let body = binder
            .scope(&[], self.pending, Clause::Row("the body of a function"))
            .bind(&as_expression(&function.body));
        let body = body
            .and_then(|body| declared.iter().try_fold(body, as_declared))
            .map_err(|error| elsewhere("function", &name, error))?;
        if !late.is_empty() && self.pending.subqueries.len() > subqueries {
            return Err(unsupported(format!(
                "a random value or a lambda's parameter as an argument of `{name}`, which holds a subquery,"
            )));
        }
        for (column, value) in &late {
            let mut uses = 0;
            body.any(&mut |part| {
                uses += usize::from(part.as_column() == Some(column));
                false
            });
            if let Some(volatile) = value.volatile().filter(|_| uses > 1) {
                return Err(unsupported(format!(
                    "`{volatile}()` as an argument that `{name}` uses twice"
                ))
                .with_help("compute it in a subquery first"));
            }
        }
        let renumbered = body.replace(&mut |part| match part.op()? {
            Op::Parameter(number) if !late.is_empty() => {
                Some(Scalar::call(Op::Parameter(number + parameters), Vec::new(), part.data_type()))
            }
            _ => None,
        });
        Ok(inline(&renumbered, &late))
    }
}

fn as_declared(value: Scalar, declared: &Declared) -> Result<Scalar> {
    cast(Op::Cast, value, declared.data_type())?.read_from(declared)
}

fn rows_as_declared(rows: Relation, declared: &[Declared]) -> Result<Relation> {
    if declared.is_empty() {
        return Ok(rows);
    }
    require_width(declared.len(), rows.columns().len())?;
    let item = |(column, field): (Column, &Declared)| {
        Ok((
            Column::new(field.name(), field.data_type().clone()),
            as_declared(column.scalar(), field)?,
        ))
    };
    let items = rows.columns().into_iter().zip(declared).map(item).collect::<Result<Vec<_>>>()?;
    Ok(Relation::of(rows.rel.project(items)))
}

/// The one expression of a SELECT that has nothing else, or else the query as a subquery.
fn as_expression(query: &ast::Query) -> Expr {
    if let SetExpr::Select(select) = &*query.body
        && let [SelectItem::UnnamedExpr(only)] = &select.projection[..]
        && select.from.is_empty()
        && select.group_by == GroupByExpr::Expressions(Vec::new(), Vec::new())
        && [&select.selection, &select.having, &select.qualify]
            .iter()
            .all(|clause| clause.is_none())
        && (query.with.is_none() && query.limit_clause.is_none())
    {
        return only.clone();
    }
    Expr::Subquery(Box::new(query.clone()))
}
