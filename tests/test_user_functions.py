"""`CREATE FUNCTION`, in statements and in model files. fixtures/queries has calls under random changes."""

import json

import pytest

NET = "net(gross INT, tax INT DEFAULT 20) RETURNS INT RETURN gross - tax"


def strategies(project):
    return {name: report["strategy"] for name, report in project.refresh().items() if report["status"] != "unchanged"}


@pytest.fixture
def sales(project):
    project.output("sql", "CREATE TABLE sales AS FROM VALUES (1, 100), (1, 50), (2, 70) AS v(shop, gross)")
    project.model("nets", "SELECT shop, sum(net(gross)) AS net FROM sales GROUP BY shop")
    project.model("shops", "SELECT DISTINCT shop FROM sales")
    return project


def test_a_stored_function_outlasts_its_statement_and_a_temporary_one_does_not(project):
    assert project.rows(f"CREATE TEMPORARY FUNCTION {NET}; SELECT net(100), net(tax => 1, gross => 3)") == [[80, 2]]
    assert "unknown function `net`" in project.refusal("sql", "SELECT net(1)")
    project.output("sql", f"CREATE FUNCTION {NET}; CREATE FUNCTION IF NOT EXISTS net() RETURN 0")
    assert project.rows("SELECT NET('25')") == [[5]]
    project.output("sql", "DROP FUNCTION net; DROP FUNCTION IF EXISTS net")
    assert "unknown function `net`" in project.refusal("sql", "SELECT net(1)")


@pytest.mark.parametrize("place", ["file", "warehouse"])
def test_an_edit_rebuilds_just_the_callers(sales, place):
    def define(function):
        if place == "file":
            sales.model("functions", f"CREATE FUNCTION {function}")
        else:
            sales.output("sql", f"CREATE OR REPLACE FUNCTION {function}")

    define(NET)
    assert strategies(sales) == {"nets": "full", "shops": "full"}
    define(NET.replace("gross - tax", "gross  -  tax -- in euros"))
    assert strategies(sales) == {}
    define(NET.replace("20", "0"))
    assert strategies(sales) == {"nets": "full"}
    assert sales.rows("FROM nets ORDER BY shop") == [[1, 150], [2, 70]]


def test_a_model_follows_the_model_that_its_function_reads(sales):
    sales.model("functions", f"CREATE FUNCTION {NET}; CREATE FUNCTION best() RETURN SELECT max(net) FROM nets")
    sales.model("a_share", "SELECT shop, best() AS best FROM shops")
    sales.output("refresh")
    sales.output("sql", "INSERT INTO sales VALUES (2, 520)")
    sales.output("refresh", "--strategy", "incremental")
    assert sales.rows("FROM a_share ORDER BY shop") == [[1, 550], [2, 550]]


def test_a_parameter_is_not_captured_by_a_column_of_the_caller(sales):
    function = "CREATE TEMPORARY FUNCTION total(s INT) RETURN SELECT sum(gross) FROM sales WHERE shop = s"
    assert sales.rows(f"{function}; SELECT total(shop + 1) FROM sales WHERE gross = 100") == [[70]]


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        (f"CREATE FUNCTION {NET}; CREATE FUNCTION {NET}", "the function `net()` exists"),
        (f"CREATE FUNCTION {NET}; SELECT net()", "`net()` needs a value for `gross`"),
        (f"CREATE FUNCTION {NET}; SELECT net(1, rate => 2)", "rate"),
        (f"CREATE FUNCTION {NET}; FROM net(1)", "cannot stand in FROM"),
        ("CREATE FUNCTION f() RETURNS TABLE RETURN SELECT 1; SELECT f()", "must stand in FROM"),
        ("CREATE FUNCTION f(x INT) RETURN y", "no column `y`"),
        ("CREATE FUNCTION f(x INT, X INT) RETURN 1", "two parameters"),
        ("CREATE FUNCTION f() RETURN 1; CREATE OR REPLACE FUNCTION f() RETURN f()", "cycle"),
        ("CREATE FUNCTION upper(s STRING) RETURN s", "built-in"),
        ("CREATE FUNCTION f() RETURNS INT LANGUAGE PYTHON AS 'return 1'", "a function in PYTHON is not supported"),
        ("CREATE FUNCTION f(x DOUBLE) RETURN x - x; SELECT f(rand())", "uses twice"),
        ("CREATE TEMPORARY FUNCTION t() RETURN 1; CREATE FUNCTION f() RETURN t()", "temporary"),
    ],
)
def test_mistakes_are_named(project, statements, words):
    assert words in project.refusal("sql", statements)


def test_a_function_of_a_newer_format_is_refused(project):
    project.output("sql", f"CREATE FUNCTION {NET}")
    file = project.root / "lake/_atoll/functions/net.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    assert "newer" in project.refusal("sql", "SELECT net(1)")
