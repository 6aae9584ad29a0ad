use atoll_scalar::Dialect;
use sqlparser::ast::{Expr, VisitMut, VisitorMut};

use super::nesting::NESTING_LIMIT;
use super::*;

/// Puts every operator's operands in sight.
struct Bracket;

impl VisitorMut for Bracket {
    type Break = ();

    fn post_visit_expr(&mut self, expr: &mut Expr) -> std::ops::ControlFlow<()> {
        if matches!(
            expr,
            Expr::BinaryOp { .. } | Expr::UnaryOp { .. } | Expr::IsNotDistinctFrom(..)
        ) {
            *expr = Expr::Nested(Box::new(expr.clone()));
        }
        std::ops::ControlFlow::Continue(())
    }
}

fn reading(sql: &str) -> String {
    let mut query =
        parse_query(sql, Dialect::Spark).unwrap_or_else(|error| panic!("{sql}: {error}"));
    let _ = query.visit(&mut Bracket);
    query.to_string()
}

#[test]
fn expressions_have_sparks_meaning() {
    for (sql, meaning) in [
        ("a IS NOT DISTINCT FROM b AND c", "((a IS NOT DISTINCT FROM b) AND c)"),
        ("a DIV b + 1", "((a DIV b) + 1)"),
        ("a || b * c", "(a || (b * c))"),
        ("~a * -b", "((~a) * (-b))"),
        ("! a == b OR a <=> b", "((NOT (a = b)) OR (a <=> b))"),
        ("a >> 1 > b >>> 2", "(shiftright(a, 1) > shiftrightunsigned(b, 2))"),
        (r#""a\tb" 'c\u0041\d\%' r'\'"#, "'a\tbcAd\\%\\'"),
        ("-128Y + 1.50bd", "(CAST('-128' AS TINYINT) + CAST('1.50' AS DECIMAL(3,2)))"),
        ("t.1st[0]._x /* a /* b */ */", "t.1st[0]._x"),
        ("d - INTERVAL 1 days 2 HOUR", "(d - ((INTERVAL 1 DAY + INTERVAL 2 HOUR)))"),
        ("interval - 1", "(interval - 1)"),
        ("a LIKE ALL ('x', 'y')", "(NOT a NOT LIKE ANY ('x', 'y'))"),
        ("/*+ BROADCAST(t) */ top, array(1), ceil(x, -1)", "top, array(1), ceil(x, (-1))"),
        ("a IN ((SELECT 1) UNION (SELECT 2))", "a IN ((SELECT 1) UNION (SELECT 2))"),
        (
            "CAST(a AS MAP<ARRAY<INT>, STRUCT<b: ARRAY<INT>>>) IS NULL",
            "CAST(a AS Map(ARRAY<INT>, STRUCT<b ARRAY<INT>>)) IS NULL",
        ),
    ] {
        assert_eq!(reading(&format!("SELECT {sql}")), format!("SELECT {meaning}"));
    }
}

#[test]
fn clauses_come_in_one_form() {
    for (sql, meaning) in [
        ("TABLE a MINUS FROM b SELECT x", "SELECT * FROM a EXCEPT SELECT x FROM b"),
        (
            "FROM a start ANTI JOIN b USING (k)",
            "SELECT * FROM a AS start LEFT ANTI JOIN b USING(k)",
        ),
        ("FROM VALUES 1, 2 t(x) SORT BY x", "SELECT * FROM (VALUES (1), (2)) AS t (x)"),
        (
            "FROM a LATERAL VIEW OUTER explode(xs) e AS x LIMIT 1",
            "SELECT * FROM a CROSS JOIN LATERAL explode_outer(xs) AS e (x) LIMIT 1",
        ),
        ("\u{feff}SELECT 1 -- one\r\n;", "SELECT 1"),
    ] {
        assert_eq!(reading(sql), meaning);
    }
}

#[test]
fn a_mistake_is_reported_where_it_is() {
    for (sql, message, line, column) in [
        ("SELEC 1", "found `SELEC`", 1, 1),
        ("SELECT * FROM (\n  SELECT a, FROM t) x", "expected an expression, found `FROM`", 2, 13),
        ("SELECT a IN (SELECT CAST(b +) FROM t)", "expected an expression, found `)`", 1, 29),
        ("SELECT 'é', 'open", "never closed", 1, 13),
        ("SELECT a FROM\n", "expected a table, found the end of the text", 1, 14),
        ("SELECT 1; SELECT 2", "expected the end of the query", 1, 11),
    ] {
        let error = parse_query(sql, Dialect::Spark).unwrap_err();
        assert!(error.message.contains(message), "{sql}: {error}");
        assert_eq!(error.span.unwrap().start, Location::new(line, column), "{sql}");
    }
}

#[test]
fn nesting_is_limited_exactly() {
    let shapes: [fn(usize) -> String; 10] = [
        |n| format!("SELECT {}k{}", "(".repeat(n), ")".repeat(n)),
        |n| format!("SELECT k{}", " + 1".repeat(n)),
        |n| format!("SELECT {}k", "NOT ".repeat(n)),
        |n| format!("SELECT {}k{}", "CAST(".repeat(n), " AS INT)".repeat(n)),
        |n| format!("SELECT {}k{}", "CASE WHEN a THEN ".repeat(n), " END".repeat(n)),
        |n| format!("{}SELECT 1{}", "SELECT * FROM (".repeat(n), ")".repeat(n)),
        |n| format!("SELECT 1, 2{}", " UNION ALL SELECT 1, 2".repeat(n)),
        |n| format!("FROM t{}", " JOIN t ON a.x = b.x AND a.y = b.y".repeat(n)),
        |n| format!("WITH t AS (SELECT 1){} FROM t", ", t AS (FROM t)".repeat(n - 1)),
        |n| format!("FROM {}t{}", "(".repeat(n), " x JOIN t)".repeat(n)),
    ];
    let check = move || {
        for shape in shapes {
            assert!(parse_query(&shape(NESTING_LIMIT), Dialect::Spark).is_ok(), "{}", shape(2));
            for depth in [NESTING_LIMIT + 1, 20 * NESTING_LIMIT] {
                let error =
                    parse_query(&shape(depth), Dialect::Spark).err().map(|error| error.message);
                assert!(error.is_some_and(|error| error.contains("nesting limit")), "{}", shape(2));
            }
        }
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_schema_gives_names_and_types() {
    use crate::{Catalog, Entry, TableName};
    let text = "CREATE DATABASE db; CREATE TABLE db.T (a DECIMAL(5, 2) NOT NULL COMMENT 'x', PRIMARY KEY (a, b))
                PARTITIONED BY (b STRING) STORED AS PARQUET";
    let schemas = parse_schema(text, Dialect::Hive).unwrap();
    let Some(Entry::Table { schema, .. }) = schemas.lookup(&TableName::dotted("DB.t")).unwrap()
    else {
        panic!()
    };
    assert_eq!(
        schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>(),
        ["a", "b"]
    );
    assert!(
        parse_schema("CREATE TABLE t (a INT b INT)", Dialect::Spark)
            .unwrap_err()
            .message
            .contains("`b`")
    );
}
