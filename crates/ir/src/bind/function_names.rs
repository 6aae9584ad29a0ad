//! Which names are aggregates in each dialect, and which are window functions or generators.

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
        Dialect::Trino => TRINO_AGGREGATES.split(' ').any(|own| own == name),
        _ => AGGREGATES.contains(&name),
    }
}

/// The aggregate, window and table functions, as Markdown.
#[cfg(test)]
pub(crate) fn aggregate_reference() -> String {
    let section = |title: &str, names: &[&str]| format!("## {title}\n\n`{}`\n", names.join("`, `"));
    let tables = [&GENERATORS[..], &["range"]].concat();
    [
        section("Aggregate functions", &AGGREGATES),
        section("Window functions", &WINDOW_FUNCTIONS),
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
    let error =
        SqlError::new(format!("the function `{name}` is not offered")).at(function.name.span());
    Err(error.with_help(format!("`{exact}` is exact, and is maintained incrementally")))
}

pub(super) const GENERATORS: [&str; 8] = [
    "explode",
    "explode_outer",
    "posexplode",
    "posexplode_outer",
    "inline",
    "inline_outer",
    "json_tuple",
    "stack",
];

pub(super) fn is_generator(name: &str) -> bool {
    GENERATORS.contains(&name)
}

pub(super) const WINDOW_FUNCTIONS: [&str; 9] = [
    "cume_dist",
    "dense_rank",
    "lag",
    "lead",
    "nth_value",
    "ntile",
    "percent_rank",
    "rank",
    "row_number",
];

pub(super) fn is_window_function(name: &str) -> bool {
    WINDOW_FUNCTIONS.contains(&name)
}

/// Those that `Lowering::in_trino` does not mention mean what they mean in Spark.
const TRINO_AGGREGATES: &str = "any_value arbitrary array_agg avg bitwise_and_agg bitwise_or_agg bool_and bool_or \
    corr count count_if covar_pop covar_samp every grouping kurtosis listagg map_agg max max_by min min_by \
    regr_intercept regr_slope skewness stddev stddev_pop stddev_samp sum var_pop var_samp variance";
