"""Statements keep the constraints and generated columns that delta-rs gave a table."""

import pytest
from deltalake import DeltaTable, Field, Schema


@pytest.fixture(autouse=True)
def table(project):
    generated = Field("twice", "long", metadata={"delta.generationExpression": "n * 2"})
    schema = Schema([Field("id", "long"), Field("n", "long"), generated])
    table = DeltaTable.create(project.warehouse.path("t"), schema)
    table.alter.add_constraint({"positive": "n > 0"})
    project.rows("INSERT INTO t (id, n) VALUES (1, 1); INSERT INTO t VALUES (2, 2, 4)")


def rows(project):
    return sorted(tuple(row.values()) for row in project.warehouse.read("t").to_pylist())


def test_a_generated_column_follows_its_row(project):
    project.rows("""UPDATE t SET n = 5 WHERE id = 1;
        MERGE INTO t USING (VALUES (2, 6), (3, 7)) s(id, n) ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET n = s.n WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, s.n);
        INSERT INTO t (id, n) REPLACE WHERE id = 3 VALUES (4, 8); DELETE FROM t WHERE id = 9""")
    assert rows(project) == [(1, 5, 10), (2, 6, 12), (4, 8, 16)]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("INSERT INTO t (id, n) VALUES (3, 3), (4, 0)", "breaks the constraint `positive`: n > 0"),
        ("INSERT INTO t (id) VALUES (3)", "`positive`"),
        ("UPDATE t SET n = n - 1", "`positive`"),
        (
            "MERGE INTO t USING (SELECT 3 AS id, -1 AS n, -2 AS twice) s ON false WHEN NOT MATCHED THEN INSERT *",
            "`positive`",
        ),
        ("INSERT OVERWRITE t VALUES (3, 3, 7)", "`twice` is not n * 2"),
        ("UPDATE t SET twice = 0", "`twice` is not n * 2"),
        ("ALTER TABLE t DROP COLUMN n", "other than INSERT, UPDATE"),
        ("CREATE OR REPLACE TABLE t AS SELECT -1 AS n", "other than INSERT, UPDATE"),
    ],
)
def test_what_would_break_a_rule_changes_nothing(project, statement, words):
    assert words in project.refusal("sql", statement)
    assert rows(project) == [(1, 1, 2), (2, 2, 4)]
