//! Which names are aggregates in each dialect, and which are window functions or generators.

use atoll_scalar::{Dialect, Result, SqlError};

const AGGREGATES: [&str; 60] = [
    "any",
    "any_value",
    "approx_count_distinct",
    "approx_percentile",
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
    "percentile_approx",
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

/// Spark's functions that Atoll leaves out, by the start of their names, with what to use instead.
const LEFT_OUT: [(&str, &str); 7] = [
    (
        "hll_ count_min_sketch bitmap_ histogram_numeric",
        "`count(DISTINCT x)` and `percentile` are exact, and are maintained incrementally",
    ),
    ("reflect try_reflect java_method", "write a function in SQL, with CREATE FUNCTION"),
    (
        "from_xml to_xml schema_of_xml xpath xpath_",
        "`regexp_extract` can take values out of simple XML",
    ),
    (
        "from_avro to_avro schema_of_avro from_protobuf to_protobuf",
        "land the records as JSON or Parquet",
    ),
    ("aes_ try_aes_", "`sha2` and `mask` hide a value without a key"),
    (
        "monotonically_increasing_id spark_partition_id input_file_block_",
        "use `row_number()`, or a hash of the row's key",
    ),
    ("schema_of_variant_agg sentences collation shuffle", "docs/functions.md lists what there is"),
];

pub(super) fn refuse_left_out(name: &str) -> Result<()> {
    let is_meant = |start: &str| {
        if start.ends_with('_') { name.starts_with(start) } else { name == start }
    };
    match LEFT_OUT.iter().find(|(names, _)| names.split(' ').any(is_meant)) {
        Some((_, help)) => {
            Err(SqlError::new(format!("the function `{name}` is not supported")).with_help(*help))
        }
        None => Ok(()),
    }
}

/// Whether any dialect has a function of this name, which a user's function then cannot take.
pub fn is_built_in(name: &str) -> bool {
    let name = name.to_lowercase();
    let in_dialect =
        |dialect| atoll_scalar::is_function(dialect, &name) || is_aggregate(&name, dialect);
    [Dialect::Spark, Dialect::Hive, Dialect::Trino].into_iter().any(in_dialect)
        || is_window_function(&name)
        || is_generator(name.trim_end_matches("_outer"))
        || ["range", "unnest", "window", "session_window", "input_file_name"].contains(&&*name)
        || refuse_left_out(&name).is_err()
}

/// Whether any dialect has an aggregate of this name.
pub fn is_aggregate_name(name: &str) -> bool {
    [Dialect::Spark, Dialect::Trino]
        .into_iter()
        .any(|dialect| is_aggregate(&name.to_lowercase(), dialect))
}

/// The name by which a generator's one argument may be given.
pub(super) fn only_parameter(generator: &str) -> &'static str {
    match generator.trim_end_matches("_outer") {
        "explode" | "posexplode" => "collection",
        "inline" | "variant_explode" => "input",
        _ => "",
    }
}

pub(super) const GENERATORS: [&str; 10] = [
    "explode",
    "explode_outer",
    "posexplode",
    "posexplode_outer",
    "inline",
    "inline_outer",
    "json_tuple",
    "stack",
    "variant_explode",
    "variant_explode_outer",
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
const TRINO_AGGREGATES: &str = "any_value approx_distinct approx_percentile arbitrary array_agg avg bitwise_and_agg bitwise_or_agg bool_and bool_or \
    corr count count_if covar_pop covar_samp every grouping kurtosis listagg map_agg max max_by min min_by \
    regr_intercept regr_slope skewness stddev stddev_pop stddev_samp sum var_pop var_samp variance";
