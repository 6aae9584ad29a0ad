//! Keeps the CHECK constraints and generated columns that another tool gave a table.

use arrow::datatypes::DataType;
use atoll_ir::{Dialect, Query, Scalar, SqlError};
use atoll_lake::Snapshot;
use atoll_statements::same_name;
use itertools::Itertools;
use sqlparser::ast::Expr;

use crate::fields::cast;
use crate::plan::{self, bind_over, holds_over, raise};

/// `rows` have the table's columns under their names, and may have others. A generated column that
/// is NULL is filled in, and a row that breaks a rule fails the query.
pub(super) fn kept(rows: Query, table: &Snapshot) -> Result<Query, SqlError> {
    let (rules, mut rows) = (table.rules(), rows);
    for (name, sql) in &rules.generated {
        let mut values = plan::values(&rows).collect_vec();
        for (_, value) in values.iter_mut().filter(|(own, _)| same_name(own, name)) {
            let bound =
                parsed(sql).and_then(|expression| bind_over(&rows, &expression, &rows.session));
            let computed =
                bound.and_then(|bound| rows.session.localize(&cast(bound, &value.data_type())?));
            let computed = computed.map_err(unreadable(name, sql))?;
            let agrees = atoll_scalar::apply("=", vec![value.clone(), computed.clone()])?;
            let fits = atoll_scalar::apply("isnull", vec![value.clone()])?
                .choose(Scalar::boolean(true), agrees);
            let message = format!("a row's `{name}` is not {sql}, from which it is generated");
            *value = fits.choose(computed, raise(Scalar::string(message), value.data_type()));
        }
        rows = plan::select(&rows, values);
    }
    for (name, sql) in &rules.checks {
        let holds = parsed(sql).and_then(|condition| holds_over(&rows, &condition, &rows.session));
        let broken = raise(
            Scalar::string(format!("a row breaks the constraint `{name}`: {sql}")),
            DataType::Boolean,
        );
        let checked = holds.map_err(unreadable(name, sql))?.choose(Scalar::boolean(true), broken);
        let values = plan::values(&rows).collect_vec();
        rows = plan::select(&Query { rel: rows.rel.filter([checked]), ..rows }, values);
    }
    Ok(rows)
}

fn parsed(sql: &str) -> Result<Expr, SqlError> {
    atoll_ir::parser(sql, Dialect::Spark)?.parse_expr().map_err(atoll_ir::syntax_error)
}

/// The mistake's place would be one in the rule, and not in the statement.
fn unreadable(name: &str, sql: &str) -> impl Fn(SqlError) -> SqlError {
    move |error| {
        SqlError::new(format!("cannot keep the table's rule `{name}`, {sql}: {}", error.message))
    }
}
