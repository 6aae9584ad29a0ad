"""Atoll changes the rows of tables that Spark made with further features, and Spark goes on with them."""

import pytest
import spark

from harness.rows import bag, difference

COLUMNS = "id BIGINT, g STRING, s STRUCT<a: INT, xs: ARRAY<STRUCT<b: STRING>>>, price DECIMAL(30, 2), at TIMESTAMP"
VECTORS = "'delta.enableDeletionVectors' = 'true'"
TABLES = {
    "mapped by name": """PARTITIONED BY (g)
        TBLPROPERTIES ('delta.columnMapping.mode' = 'name', 'delta.enableChangeDataFeed' = 'true')""",
    "mapped by id": f"TBLPROPERTIES ('delta.columnMapping.mode' = 'id', {VECTORS})",
    "timestamps": "PARTITIONED BY (g) TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true')",
    "tracked": f"TBLPROPERTIES ('delta.enableRowTracking' = 'true', {VECTORS})",
    "clustered": "CLUSTER BY (price)",
}
ROWS = """SELECT id, concat('g ', id % 2), named_struct('a', CAST(id AS INT), 'xs', array(named_struct('b', 'x'))),
    1234567890123456789012345.67 + id, timestamp_micros(id * 1001) FROM range({}, {})"""
STEPS = [
    f"INSERT INTO {{t}} {ROWS.format(10, 30)}",
    "UPDATE {t} SET s = named_struct('a', -1, 'xs', s.xs), g = 'moved' WHERE id % 5 = 0",
    "DELETE FROM {t} WHERE id < 10",
    "MERGE INTO {t} t USING (SELECT 11 AS id UNION ALL SELECT 99) s ON t.id = s.id WHEN MATCHED THEN DELETE "
    "WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
    *(f"INSERT INTO {{t}} {ROWS.format(100 + n, 101 + n)}" for n in range(7)),
]


def create(project, name, definition):
    table = f"delta.`{project.root}/lake/{name}`"
    spark.session().sql(f"CREATE TABLE {table} {definition}")
    return table


@pytest.mark.parametrize("kind", TABLES)
def test_spark_finds_what_its_own_statements_would_have_made(project, kind):
    session, table = spark.session(), create(project, "t", f"({COLUMNS}) USING DELTA {TABLES[kind]}")
    twin = create(project, "twin", f"({COLUMNS}) USING DELTA")
    for name in table, twin:
        session.sql(f"INSERT INTO {name} {ROWS.format(0, 10)}")
    project.rows(";".join(step.format(t="t") for step in STEPS))
    for step in [*STEPS[:4], f"INSERT INTO {{t}} {ROWS.format(100, 107)}"]:
        session.sql(step.format(t=twin))
    assert list(project.root.glob("lake/t/_delta_log/*10.checkpoint.parquet"))
    for name in table, twin:
        session.sql(f"UPDATE {name} SET at = NULL WHERE id = 12")
    # The second skips files by their statistics.
    for condition in "true", "price >= 1234567890123456789012451.67 AND at >= timestamp_micros(106106)":
        found, expected = (session.sql(f"SELECT * FROM {name} WHERE {condition}").toArrow() for name in (table, twin))
        assert expected.num_rows and difference(bag(found), bag(expected)) is None
    assert project.rows("SELECT * FROM t ORDER BY id") == project.rows("SELECT * FROM twin ORDER BY id")
    if kind == "tracked":
        assert session.sql(f"SELECT count(*) = count(DISTINCT _metadata.row_id) FROM {table}").first()[0]
    if kind == "mapped by name":
        changes = session.sql(f"SELECT s.a FROM table_changes('{table}', 3, 3) WHERE _change_type = 'update_postimage'")
        assert [row.a for row in changes.collect()] == [-1] * 6
    assert "other than INSERT, UPDATE" in project.refusal("sql", "ALTER TABLE t ADD COLUMN n INT")
