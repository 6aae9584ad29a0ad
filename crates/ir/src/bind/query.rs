//! The outline of a query: WITH, its body, ORDER BY and LIMIT.

use atoll_scalar::{Column, Dialect, Result, Scalar, SqlError, common_type, harmonize_in};
use recursive::recursive;
use sqlparser::ast::{self, Expr, LimitClause, SetExpr, Spanned};

use super::relation::Relation;
use super::values::{integer, struct_fields};
use super::{Binder, same_name};
use crate::Node;

impl Binder<'_> {
    #[recursive]
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Relation> {
        let in_scope = self.named.len();
        let bound = self.define(query.with.as_ref()).and_then(|()| self.ordered(query));
        self.named.truncate(in_scope);
        bound
    }

    fn define(&mut self, with: Option<&ast::With>) -> Result<()> {
        let Some(with) = with else { return Ok(()) };
        let first = self.named.len();
        for cte in &with.cte_tables {
            let name = &cte.alias.name;
            if self.named[first..].iter().any(|(defined, _)| same_name(defined, &name.value)) {
                return Err(SqlError::new(format!(
                    "`{}` is defined twice in this WITH",
                    name.value
                ))
                .at(name.span));
            }
            let relation =
                if with.recursive { self.recursive(cte)? } else { self.query(&cte.query)? };
            self.named.push((name.value.clone(), relation.aliased(Some(&cte.alias))?));
        }
        Ok(())
    }

    fn ordered(&mut self, query: &ast::Query) -> Result<Relation> {
        let mut relation = match (query.body.as_ref(), &query.order_by) {
            (SetExpr::Select(select), order) => self.select(select, order.as_ref())?,
            (body, None) => self.body(body)?,
            (body, Some(order)) => {
                let body = self.body(body)?;
                self.sorted(body, order)?
            }
        };
        let Some(LimitClause::LimitOffset { limit, offset, .. }) = &query.limit_clause else {
            return Ok(relation);
        };
        let offset = offset
            .as_ref()
            .map(|offset| self.count(&offset.value, "OFFSET"))
            .transpose()?
            .unwrap_or(0);
        let limit = limit.as_ref().map(|limit| self.count(limit, "LIMIT")).transpose()?;
        relation.rel = relation.rel.top_k(&[], &relation.order, offset, limit);
        Ok(relation)
    }

    #[recursive]
    pub(super) fn body(&mut self, body: &SetExpr) -> Result<Relation> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let (left, bound) = (self.body(left)?, self.body(right)?);
                super::set_operation::combine(
                    self.session.dialect,
                    left,
                    *op,
                    *set_quantifier,
                    bound,
                )
                .map_err(|e| e.at(right.span()))
            }
            _ => Err(SqlError::new("expected a query").at(body.span())),
        }
    }

    fn values(&mut self, values: &ast::Values) -> Result<Relation> {
        let mut rows: Vec<Vec<Scalar>> = Vec::new();
        for row in &values.rows {
            let mut bound = row
                .iter()
                .map(|value| if let Expr::Named { expr, .. } = value { expr } else { value })
                .map(|value| self.constant(value, "VALUES"))
                .collect::<Result<Vec<_>>>()?;
            if let (Dialect::Trino, [only]) = (self.session.dialect, bound.as_slice())
                && let Some(fields) = struct_fields(only)
            {
                bound = fields.into_iter().map(|(_, value)| value.fold()).collect();
            }
            if let Some(first) = rows.first().filter(|first| first.len() != bound.len()) {
                let message = format!(
                    "this row has {} values, but the first has {}",
                    bound.len(),
                    first.len()
                );
                return Err(SqlError::new(message)
                    .at(row.first().map_or_else(|| values.span(), Spanned::span)));
            }
            rows.push(bound);
        }
        let mut columns = Vec::new();
        for at in 0..rows.first().map_or(0, Vec::len) {
            let cells = harmonize_in(
                self.session.dialect,
                rows.iter().map(|row| row[at].clone()).collect(),
            );
            let types: Vec<_> = cells.iter().map(Scalar::data_type).collect();
            let data_type = common_type(&types).map_err(|error| error.at(values.span()))?;
            rows.iter_mut()
                .zip(cells)
                .for_each(|(row, value)| row[at] = self.session.fold(&value.cast(&data_type)));
            let name = if self.session.dialect == Dialect::Trino {
                format!("_col{at}")
            } else {
                format!("col{}", at + 1)
            };
            columns.push(Column::new(name, data_type));
        }
        Ok(Relation::of(Node::Values { columns, rows }.into()))
    }

    fn count(&mut self, expr: &Expr, clause: &'static str) -> Result<u64> {
        let count =
            integer(&self.constant(expr, clause)?).and_then(|count| u64::try_from(count).ok());
        count.ok_or_else(|| {
            SqlError::new(format!("{clause} needs a constant integer of 0 or more")).at(expr.span())
        })
    }
}
