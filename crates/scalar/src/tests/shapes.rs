use arrow::array::RecordBatch;

use super::{bound, columns};
use crate::{Dialect, Scalar, compile, quote_identifier, render, schema_of};

const SCHEMA: &str = "i INT, l BIGINT, m DECIMAL(15,2), d DATE, s STRING, x DOUBLE";

fn sql(text: &str, to: Dialect) -> String {
    let mut name = |leaf: &Scalar| leaf.as_column().unwrap().name().to_owned();
    render(&bound(text, &columns(SCHEMA)).unwrap(), to, &mut name)
        .unwrap_or_else(|error| error.message)
}

#[test]
fn a_comparison_with_a_constant_leaves_the_column_bare() {
    let columns = columns(SCHEMA);
    for text in [
        "$1 = '7'",
        "$1 < 7.0",
        "$2 > 5",
        "$3 <= 24",
        "$3 >= 0.06 - 0.01",
        "$4 < '1995-01-01'",
        "$1 IN (1, 2.0)",
    ] {
        let scalar = bound(text, &columns).unwrap();
        let (column, constants) = scalar.args().split_first().unwrap();
        assert!(
            column.as_column().is_some() && constants.iter().all(|arg| arg.as_literal().is_some()),
            "{text}"
        );
    }
}

#[test]
fn knows_what_can_fail() {
    let can_fail = |text| bound(text, &columns(SCHEMA)).unwrap().can_fail();
    for text in [
        "$3 * (1 - $3)",
        "$3 / 7",
        "$1 % 2",
        "$6 * $6",
        "year($4)",
        "$5 LIKE 'a%'",
        "substr($5, 2)",
        "bigint($1)",
    ] {
        assert!(!can_fail(text), "{text}");
    }
    for text in ["$1 + 1", "$3 * $3 * $3", "$6 / $6", "$1 % 0", "int($2)", "int($5)", "$5 LIKE $5"]
    {
        assert!(can_fail(text), "{text}");
    }
}

#[test]
fn folds_what_is_constant_and_leaves_what_fails() {
    for (text, expected) in [
        ("$4 < DATE '1998-12-01' - INTERVAL '90' DAY", "d < DATE '1998-09-02'"),
        ("1 < 2 AND $1 > 0 OR 2 < 1", "i > 0"),
        (
            "CASE WHEN 1 = 2 THEN 0 WHEN $1 = 1 THEN 1 WHEN 2 = 2 THEN 2 ELSE 3 END",
            "CASE WHEN i = 1 THEN 1 ELSE 2 END",
        ),
        ("coalesce(NULL, $1, 1, $1)", "coalesce(i, 1)"),
        ("if($1 > 0, int('x'), 0)", "CASE WHEN i > 0 THEN CAST('x' AS INT) ELSE 0 END"),
        ("rand() < 2", "rand() < 2E0"),
    ] {
        assert_eq!(sql(text, Dialect::Spark), expected);
    }
}

#[test]
fn a_constant_that_fails_needs_a_row() {
    let compiled = compile(&bound("1 / 0", &[]).unwrap(), &[]).unwrap();
    assert!(compiled.evaluate(&RecordBatch::new_empty(schema_of(&[]))).is_ok());
}

#[test]
fn renders_without_noise() {
    assert_eq!(sql("($3 * (1 - $3)) + $1", Dialect::Spark), "m * (1 - m) + i");
    assert_eq!(
        sql("$2 - ($1 - 1) > 5 AND NOT ($5 IN ('a', 'b'))", Dialect::DuckDb),
        "l - (i - 1) > 5 AND s NOT IN ('a', 'b')"
    );
    assert_eq!(sql("instr($5, 'it''s') > 0", Dialect::Trino), "strpos(s, 'it''s') > 0");
    assert_eq!(
        sql("soundex($5)", Dialect::Trino),
        "this call of `soundex` has no faithful translation to trino"
    );
    assert_eq!(quote_identifier("a`b", Dialect::Spark), "`a``b`");
    assert_eq!(quote_identifier("Order", Dialect::DuckDb), "\"Order\"");
}

#[test]
fn errors_name_the_cause() {
    let columns = columns(SCHEMA);
    let error = bound("uper($5)", &columns).unwrap_err();
    assert_eq!(
        (&*error.message, error.help.as_deref()),
        ("unknown function `uper`", Some("did you mean `upper`?"))
    );
    let error = bound("year($1)", &columns).unwrap_err();
    assert_eq!(
        (&*error.message, error.help.as_deref()),
        ("`year` cannot take (INT)", Some("it takes (date)"))
    );
    let error = crate::eval::evaluate_constant(&bound("int('ten')", &[]).unwrap()).unwrap_err();
    assert!(error.to_string().contains("cannot cast 'ten' to INT"), "{error}");
}
