"""Collations in stored tables. fixtures/queries and fixtures/spark have them in queries."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness.delta_log import write_table

LCASE = "STRING COLLATE UTF8_LCASE"


def test_a_column_keeps_its_collation_through_tables_and_models(project):
    project.output("sql", f"CREATE TABLE people (name {LCASE}); INSERT INTO people VALUES ('Ann'), ('ann'), ('Bob')")
    project.model("counts", "SELECT name, count(*) AS n FROM people GROUP BY name")
    project.model("of_bob", "SELECT n FROM counts WHERE name = 'BOB'")
    project.output("refresh")
    project.output("sql", "INSERT INTO people VALUES ('bOB'), ('ANN'); DELETE FROM people WHERE ascii(name) = 97")
    project.output("refresh", "--strategy", "incremental")
    assert project.rows("FROM counts ORDER BY name") == [["Ann", 2], ["bOB", 2]]
    assert project.rows("FROM of_bob") == [[2]]
    project.output("verify")


def test_statistics_do_not_hide_another_spelling(project):
    write_deltalake(project.warehouse.path("t"), pa.table({"s": ["A", "B"]}))
    assert project.rows("SELECT s FROM t WHERE s COLLATE UTF8_LCASE = 'b'") == [["B"]]


def test_a_delta_table_with_collations_is_read_and_not_written(project):
    fields = [("name", "string", {"__COLLATIONS": {"name": "spark.UTF8_LCASE"}})]
    fields += [("city", "string", {"__COLLATIONS": {"city": "icu.de_CI"}})]
    rows = pa.table({"name": ["Ann", "ANN", "Bob"], "city": ["Köln"] * 3})
    write_table(project.warehouse.path("t"), fields, rows, writer_features=["collations"])
    assert project.rows("SELECT count(*), max(length(city)) FROM t WHERE name = 'ann'") == [[2, 4]]
    assert "DE_CI" in project.refusal("sql", "SELECT name FROM t WHERE city = 'köln'").upper()
    assert "collations" in project.refusal("sql", "INSERT INTO t VALUES ('a', 'b')")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("array_contains(array('a' COLLATE UTF8_LCASE), 'A' COLLATE UTF8_LCASE)", True),
        ("array_distinct(array('a' COLLATE UTF8_LCASE, 'A', 'b'))", ["a", "b"]),
        ("array_except(array('a' COLLATE UTF8_LCASE, 'b'), array('A'))", ["b"]),
        ("transform(array('a' COLLATE UTF8_LCASE, 'b'), x -> upper(x))", ["A", "B"]),
        ("filter(array('a' COLLATE UTF8_LCASE, 'b'), x -> x = 'B')", ["b"]),
        ("struct('a' COLLATE UTF8_LCASE) = struct('A')", True),
    ],
)
def test_strings_within_other_values(project, expression, value):
    assert project.rows(f"SELECT {expression}") == [[value]]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("'a' COLLATE UNICODE_CI = 'A'", "the collation `UNICODE_CI` is not supported"),
        ("'a' COLLATE UTF8_LCASE = 'A' COLLATE UTF8_BINARY", "cannot be used together"),
        ("sort_array(array('a' COLLATE UTF8_LCASE))", "`sort_array` is not supported for strings with a collation"),
    ],
)
def test_refusals(project, expression, words):
    assert words in project.refusal("sql", f"SELECT {expression}")
