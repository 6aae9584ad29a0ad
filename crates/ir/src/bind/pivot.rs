//! PIVOT, which is a GROUP BY with one filtered aggregate for each value, and UNPIVOT, which is an
//! `inline`.

use arrow::datatypes::DataType;
use atoll_scalar::{Op, Result, Scalar, SqlError, apply};
use itertools::Itertools;
use sqlparser::ast::{Expr, ExprWithAlias, Ident, Spanned};

use super::Binder;
use super::expr::Clause;
use super::generator::Generator;
use super::group_by::GroupBy;
use super::naming::default_name;
use super::pending::Pending;
use super::relation::{Field, Relation};
use super::select::grouped;
use super::values::{only_if, tuple};

/// The items of `(a, b)`, or the one expression.
fn parts(expr: &Expr) -> &[Expr] {
    match expr {
        Expr::Tuple(parts) => parts,
        Expr::Nested(only) => parts(only),
        _ => std::slice::from_ref(expr),
    }
}

fn parts_of_width(expr: &Expr, width: usize) -> Result<&[Expr]> {
    match parts(expr) {
        parts if parts.len() == width => Ok(parts),
        parts => Err(SqlError::new(format!("expected {width} values here, not {}", parts.len()))
            .at(expr.span())),
    }
}

fn alias_or(item: &ExprWithAlias, name: impl FnOnce() -> String) -> String {
    item.alias.as_ref().map_or_else(name, |alias| alias.value.clone())
}

/// The columns that the clause does not name, which pass through it.
fn unmentioned<'r>(input: &'r Relation, pending: &Pending) -> Vec<&'r Field> {
    input.visible().filter(|field| !pending.mentions(&field.column)).collect()
}

impl Binder<'_> {
    pub(super) fn pivot(
        &mut self,
        input: Relation,
        aggregates: &[ExprWithAlias],
        columns: &[Expr],
        values: &[ExprWithAlias],
    ) -> Result<Relation> {
        let mut pending = Pending::default();
        let mut scope = self.scope(&input.fields, &mut pending, Clause::Group("PIVOT"));
        let columns: Vec<_> = columns.iter().map(|column| scope.bind(column)).try_collect()?;
        let mut cells = Vec::new();
        for value in values {
            let (mut tests, mut texts) = (Vec::new(), Vec::new());
            for (column, part) in columns.iter().zip(parts_of_width(&value.expr, columns.len())?) {
                let constant = scope.binder.constant(part, "PIVOT")?;
                texts.push(match constant.clone().cast(&DataType::Utf8View).fold() {
                    Scalar::Literal(text) if !text.is_null() => text.to_string(),
                    _ => part.to_string().to_lowercase(),
                });
                tests.push(
                    apply("<=>", vec![column.clone(), constant])
                        .map_err(|error| error.at(part.span()))?,
                );
            }
            let name = alias_or(value, || {
                if let [only] = &texts[..] {
                    only.clone()
                } else {
                    format!("{{{}}}", texts.join(", "))
                }
            });
            let test = Scalar::all(tests);
            let has_rows = scope
                .pending
                .aggregates
                .count_where(test.clone())
                .compare(Op::Gt, Scalar::bigint(0));
            scope.pending.aggregates.filter = Some(test);
            for aggregate in aggregates {
                let name = match aggregates {
                    [_] => name.clone(),
                    _ => {
                        format!("{name}_{}", alias_or(aggregate, || default_name(&aggregate.expr)))
                    }
                };
                cells.push((name, has_rows.clone(), scope.bind(&aggregate.expr)?));
            }
        }
        // In Spark a cell without rows is NULL, even a count, but only if all the aggregates are
        // numbers.
        let is_number =
            |data_type: DataType| data_type.is_numeric() || data_type == DataType::Boolean;
        let blanks = cells.iter().all(|(.., value)| is_number(value.data_type()));
        let cells = cells.into_iter().map(|(name, has_rows, value)| {
            (name, if blanks { only_if(has_rows, value) } else { value })
        });
        let keys = unmentioned(&input, &pending)
            .iter()
            .map(|key| (key.name.clone(), key.column.scalar()))
            .collect_vec();
        let by = GroupBy {
            keys: keys.iter().map(|(_, key)| key.clone()).collect(),
            ..GroupBy::default()
        };
        grouped(&input, &by, pending, keys.into_iter().chain(cells).collect())
    }

    pub(super) fn unpivot(
        &mut self,
        input: Relation,
        name: &Ident,
        value_names: &Expr,
        columns: &[ExprWithAlias],
        keeps_nulls: bool,
    ) -> Result<Relation> {
        let value_names = parts(value_names);
        let mut pending = Pending::default();
        let mut scope = self.scope(&input.fields, &mut pending, Clause::Row("UNPIVOT"));
        let mut rows = Vec::new();
        for column in columns {
            let parts = parts_of_width(&column.expr, value_names.len())?;
            let label =
                Scalar::string(alias_or(column, || parts.iter().map(default_name).join("_")));
            rows.push(tuple(
                [Ok(label)]
                    .into_iter()
                    .chain(parts.iter().map(|part| scope.bind(part)))
                    .try_collect()?,
            ));
        }
        let names = [name.clone()]
            .into_iter()
            .chain(value_names.iter().map(|name| Ident::new(default_name(name))));
        let generator =
            Generator::new("inline", vec![apply("array", rows)?])?.named(&names.collect_vec())?;
        let Relation { mut rel, fields, .. } =
            generator.relation(&pending.provide(&input.rel, [&generator.array])?);
        if !keeps_nulls {
            rel = rel.filter([Scalar::either(
                fields[1..].iter().map(|field| field.column.scalar().is_not_null()),
            )]);
        }
        let fields = unmentioned(&input, &pending).into_iter().cloned().chain(fields).collect();
        Ok(Relation { rel, fields, order: Vec::new() })
    }
}
