//! Which aggregates each dialect has.

use atoll_scalar::{Dialect, Result, SqlError};
use sqlparser::ast::{self, Spanned};

const AGGREGATES: [&str; 57] = [
    "any",
    "any_value",
    "array_agg",
    "avg",
    "bit_and",
    "bit_or",
    "bit_xor",
    "bool_and",
    "bool_or",
    "collect_list",
    "collect_set",
    "corr",
    "count",
    "count_if",
    "covar_pop",
    "covar_samp",
    "every",
    "first",
    "first_value",
    "grouping",
    "grouping_id",
    "kurtosis",
    "last",
    "last_value",
    "listagg",
    "max",
    "max_by",
    "mean",
    "median",
    "min",
    "min_by",
    "mode",
    "percentile",
    "percentile_cont",
    "percentile_disc",
    "regr_avgx",
    "regr_avgy",
    "regr_count",
    "regr_intercept",
    "regr_r2",
    "regr_slope",
    "regr_sxx",
    "regr_sxy",
    "regr_syy",
    "skewness",
    "some",
    "std",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "string_agg",
    "sum",
    "try_avg",
    "try_sum",
    "var_pop",
    "var_samp",
    "variance",
];

pub(super) fn is_aggregate(name: &str, dialect: Dialect) -> bool {
    match dialect {
        Dialect::Trino => super::trino::AGGREGATES.split(' ').any(|own| own == name),
        _ => AGGREGATES.contains(&name),
    }
}

/// The aggregate, window and table functions, as Markdown.
#[cfg(test)]
pub(crate) fn aggregate_reference() -> String {
    let section = |title: &str, names: &[&str]| format!("## {title}\n\n`{}`\n", names.join("`, `"));
    let tables = [&super::generator::GENERATORS[..], &["range"]].concat();
    [
        section("Aggregate functions", &AGGREGATES),
        section("Window functions", &super::window::WINDOW_FUNCTIONS),
        section("Table functions", &tables),
    ]
    .join("\n")
}

/// An estimate would differ from Spark's, so these point to the exact function instead.
pub(super) fn refuse_approximate(name: &str, function: &ast::Function) -> Result<()> {
    let exact = match name {
        "approx_count_distinct" | "approx_distinct" => "count(DISTINCT x)",
        "approx_percentile" | "percentile_approx" => "percentile_disc(p) WITHIN GROUP (ORDER BY x)",
        _ => return Ok(()),
    };
    let error = SqlError::new(format!("the function `{name}` is not offered")).at(function.name.span());
    Err(error.with_help(format!("`{exact}` is exact, and is maintained incrementally")))
}
