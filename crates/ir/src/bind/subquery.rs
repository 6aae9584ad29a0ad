//! Subqueries in expressions. Each becomes a test for a matching row, or the one row of an
//! aggregate.
//!
//!     x IN (q)  =  CASE WHEN a row of q equals x THEN true WHEN one might, for a NULL THEN NULL ELSE false END

use arrow::datatypes::DataType::{Boolean, Int64};
use atoll_scalar::{Column, Op, Result, Scalar, SqlError, apply_in};
use sqlparser::ast::{self, Expr};

use super::call::Call;
use super::expr::{Clause, ExprScope};
use super::pending::{Pending, Subquery};
use crate::decorrelate::free_columns;
use crate::{AggregateFunction, JoinKind, Node, Rel, inline};

impl ExprScope<'_, '_> {
    pub(super) fn subquery(&mut self, expr: &Expr) -> Result<Option<Scalar>> {
        let (value, negated) = match expr {
            Expr::Subquery(query) => (self.only_value(query)?, false),
            Expr::Exists { subquery, negated } => {
                let rel = self.inner(subquery)?;
                (self.exists(&rel, Vec::new()), *negated)
            }
            Expr::InSubquery { expr, subquery, negated } => {
                (self.any_row(expr, "=", false, subquery)?, *negated)
            }
            Expr::AnyOp { left, compare_op, right, .. }
            | Expr::AllOp { left, compare_op, right } => {
                let Expr::Subquery(query) = right.as_ref() else { return Ok(None) };
                let all = matches!(expr, Expr::AllOp { .. });
                (self.any_row(left, &compare_op.to_string(), all, query)?, all)
            }
            _ => return Ok(None),
        };
        Ok(Some(if negated { value.negated() } else { value }))
    }

    fn inner(&mut self, query: &ast::Query) -> Result<Rel> {
        let around = self.binder.outer_aggregates.replace(Vec::new());
        let relation = self.binder.within(self.fields, |binder| binder.query(query));
        let used = std::mem::replace(&mut self.binder.outer_aggregates, around).unwrap_or_default();
        let mut rel = relation.map(|relation| relation.rel.select(&relation.columns()))?;
        for (column, function) in used {
            let value = [(column, self.bind(&Expr::Function(function))?)];
            rel = rel.transform(&mut |rel| rel.map_scalars(&mut |scalar| inline(scalar, &value)));
        }
        Ok(rel)
    }

    /// In a subquery's condition, an aggregate of none but outer columns is one of the enclosing
    /// query's.
    pub(super) fn outer_aggregate(&mut self, function: &ast::Function) -> Option<Scalar> {
        // Taken while the call is tried, so that no aggregate within it is tried too.
        let mut used = self.binder.outer_aggregates.take()?;
        let mut pending = Pending::default();
        let call = Call::new(function).ok()?;
        let bound =
            self.binder.scope(self.fields, &mut pending, Clause::Result).aggregate(&call).ok()?;
        if call.args.iter().all(|arg| arg.to_string() == "*")
            || self.fields.iter().any(|f| pending.mentions(&f.column))
        {
            return None;
        }
        let column = Column::new(&call.name, bound.data_type());
        used.push((column.clone(), function.clone()));
        self.binder.outer_aggregates = Some(used);
        Some(column.scalar())
    }

    fn placeholder(&mut self, column: Column, subquery: Subquery) -> Scalar {
        self.pending.subqueries.push((column.clone(), subquery));
        column.scalar()
    }

    fn value_of(&mut self, one_row: Rel) -> Scalar {
        // No twin, since the value of a subquery is no CHAR.
        let column =
            Column::new(one_row.columns()[0].name(), one_row.columns()[0].data_type().clone());
        self.placeholder(
            column,
            Subquery { rel: one_row, tests_existence: false, conditions: Vec::new() },
        )
    }

    fn only_value(&mut self, query: &ast::Query) -> Result<Scalar> {
        let rel = self.inner(query)?;
        let [column] = rel.columns() else {
            return Err(SqlError::new(format!(
                "a scalar subquery must have one column, not {}",
                rel.columns().len()
            )));
        };
        if has_one_row(&rel) {
            return Ok(self.value_of(rel));
        }
        let (rows, value) = (Column::new("rows", Int64), column.fresh_copy());
        let calls = vec![
            (rows.clone(), AggregateFunction::Count.of([])),
            (value.clone(), AggregateFunction::Min.of([column.scalar()])),
        ];
        let too_many = Scalar::string("a scalar subquery returned more than one row");
        let failure = Scalar::call(Op::Raise, vec![too_many], column.data_type().clone());
        let checked =
            rows.scalar().compare(Op::Gt, Scalar::bigint(1)).choose(failure, value.scalar());
        Ok(self.value_of(rel.aggregate(&[], calls).project([(column.fresh_copy(), checked)])))
    }

    fn exists(&mut self, rel: &Rel, conditions: Vec<Scalar>) -> Scalar {
        let found = Column::new("found", Boolean);
        if conditions.is_empty() && free_columns(rel).is_empty() {
            // As a stored count, the answer changes only when it flips, and only then are the outer
            // rows read.
            let rows = Column::new("rows", Int64);
            let counted = rel.aggregate(&[], vec![(rows.clone(), AggregateFunction::Count.of([]))]);
            return self.value_of(
                counted.project([(found, rows.scalar().compare(Op::Gt, Scalar::bigint(0)))]),
            );
        }
        self.placeholder(found, Subquery { rel: rel.clone(), tests_existence: true, conditions })
    }

    /// Whether `left op row`, or its negation if `fails`, is true for any row, in three-valued
    /// logic.
    fn any_row(
        &mut self,
        left: &Expr,
        op: &str,
        fails: bool,
        query: &ast::Query,
    ) -> Result<Scalar> {
        let rel = self.inner(query)?;
        let values = match left {
            Expr::Tuple(parts) if rel.columns().len() > 1 && op == "=" && !fails => {
                parts.iter().map(|part| self.bind(part)).collect::<Result<_>>()?
            }
            _ => vec![self.bind(left)?],
        };
        if values.len() != rel.columns().len() {
            let message = format!(
                "{} values are compared with a subquery of {} columns",
                values.len(),
                rel.columns().len()
            );
            return Err(SqlError::new(message));
        }
        let tests = values.iter().zip(rel.columns()).map(|(value, column)| {
            apply_in(self.binder.session.dialect, op, vec![value.clone(), column.scalar()])
                .map(|test| if fails { test.negated() } else { test })
        });
        let tests = tests.collect::<Result<Vec<_>>>()?;
        let certain = self.exists(&rel, tests.clone());
        let possible = match (values.as_slice(), rel.columns()) {
            ([value], [column]) => {
                let any_null = self.exists(&rel.filter([column.scalar().is_null()]), Vec::new());
                let any = self.exists(&rel, Vec::new());
                Scalar::either([any_null, Scalar::all([value.clone().is_null(), any])])
            }
            _ => self.exists(
                &rel,
                tests.into_iter().map(|test| test.or_else(Scalar::boolean(true))).collect(),
            ),
        };
        let args = vec![
            certain,
            Scalar::boolean(true),
            possible,
            Scalar::null(&Boolean),
            Scalar::boolean(false),
        ];
        let answer = Scalar::call(Op::Case, args, Boolean);
        self.pending.three_valued.push(answer.clone());
        Ok(answer)
    }
}

impl Pending {
    /// A condition as conjuncts for a filter, where NULL is as good as false, so that IN needs
    /// less.
    pub(super) fn as_filter(&self, condition: &Scalar) -> Vec<Scalar> {
        match (condition.op(), condition.args()) {
            (Some(Op::Not), [inner]) if inner.op() == Some(Op::Not) => {
                self.as_filter(&inner.args()[0])
            }
            (Some(Op::Not), [inner]) if self.three_valued.contains(inner) => {
                vec![inner.args()[0].clone().negated(), inner.args()[2].clone().negated()]
            }
            (Some(Op::And), parts) => parts.iter().flat_map(|part| self.as_filter(part)).collect(),
            (Some(Op::Or), parts) => {
                vec![Scalar::either(parts.iter().map(|part| Scalar::all(self.as_filter(part))))]
            }
            (_, [certain, ..]) if self.three_valued.contains(condition) => vec![certain.clone()],
            _ => vec![condition.clone()],
        }
    }
}

fn has_one_row(rel: &Rel) -> bool {
    match rel.node() {
        Node::Project { input, .. } => has_one_row(input),
        Node::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Node::Values { rows, .. } => rows.len() == 1,
        Node::Join(join) => {
            join.kind == JoinKind::Inner
                && join.conditions.is_empty()
                && has_one_row(&join.left)
                && has_one_row(&join.right)
        }
        _ => false,
    }
}
