"""The statements of `atoll sql` that write. DuckDB runs the same ones, and delta-rs reads the result."""

import pytest

from harness.rows import bag

SETUP = """CREATE TABLE t (k INT, v BIGINT, s STRING) {clauses};
           INSERT INTO t VALUES (1, 10, 'a'), (1, 10, 'a'), (2, 0, NULL), (3, 30, 'c'), (NULL, 40, 'd');
           CREATE TABLE u AS SELECT * FROM (VALUES (2, 5, 'x'), (3, NULL, 'y'), (7, 70, 'z')) AS u(k, v, s)"""

CHANGES = [
    "INSERT INTO t (s, k) SELECT s, k + 10 FROM u",
    "INSERT INTO t BY NAME SELECT 'n' AS s, 8 AS k",
    "UPDATE t SET v = 100 / v, s = concat(s, '!') WHERE v <> 0 AND s IN ('a', 'zz')",
    "UPDATE t AS old SET v = (SELECT max(v) FROM t) WHERE EXISTS (SELECT 1 FROM u WHERE u.k + 10 = old.k)",
    """MERGE INTO t USING u ON t.k = u.k
       WHEN MATCHED AND u.v IS NULL THEN DELETE
       WHEN MATCHED THEN UPDATE SET v = t.v + u.v
       WHEN NOT MATCHED THEN INSERT (k, s) VALUES (u.k, u.s)
       WHEN NOT MATCHED BY SOURCE AND t.k > 12 THEN UPDATE SET s = 'stale'""",
    """MERGE INTO t AS a USING (SELECT k, v, s FROM u) AS b ON a.k = b.k
       WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
    "DELETE FROM t WHERE k NOT IN (SELECT k FROM u) AND k > 1",
    "DELETE FROM t",
]


@pytest.mark.parametrize("clauses", ["", "PARTITIONED BY (k) TBLPROPERTIES ('delta.enableDeletionVectors' = true)"])
def test_each_statement_does_what_it_does_in_duckdb(project, clauses):
    project.output("sql", SETUP.format(clauses=clauses))
    project.warehouse.db.execute(SETUP.format(clauses=""))
    for statement in CHANGES:
        [(affected,)] = project.warehouse.db.execute(statement).fetchall()
        assert project.rows(statement)[0][0] == affected, statement
        assert bag(project.warehouse.read("t")) == bag(project.warehouse.query("FROM t")), statement


@pytest.mark.parametrize(
    "statement, words",
    [
        ("MERGE INTO u USING (SELECT 2 AS k FROM t) s ON u.k = s.k WHEN MATCHED THEN UPDATE SET v = 1", "ambiguous"),
        ("UPDATE t SET v = 1 / v", "zero"),
        ("UPDATE t SET w = 1", "query:1:14"),
        ("INSERT INTO t VALUES (1, 2)", "3 columns are given 2"),
        ("INSERT INTO t VALUES ('one', 2, 'x')", "one"),
        ("INSERT INTO strict VALUES (NULL)", "NULL"),
        ("INSERT INTO tt VALUES (1)", "did you mean `t`?"),
        ("CREATE TABLE t (k INT)", "exists"),
        ("CREATE TABLE `../t` (k INT)", "cannot be part of"),
        ("DELETE FROM m", "is a model"),
        ("DROP TABLE removed", "atoll prune"),
        ("DELETE FROM atoll.event_log", "event log"),
        ("DELETE FROM u; SELEC 1", "SELEC"),
    ],
)
def test_a_statement_that_fails_changes_nothing(project, statement, words):
    project.output("sql", SETUP.format(clauses="") + "; CREATE TABLE strict (k INT NOT NULL)")
    project.model("m", "SELECT * FROM t")
    project.model("removed", "SELECT * FROM t")
    project.output("refresh")
    (project.root / "models/removed.sql").unlink()
    before = {path for path in project.root.rglob("*") if path.is_file()}
    done = project.run("sql", statement)
    assert done.returncode == 1 and words in done.stderr
    assert {path for path in project.root.rglob("*") if path.is_file()} == before


def test_history_time_travel_and_upkeep(project):
    project.output("sql", "CREATE TABLE t (n INT);" + "INSERT INTO t VALUES (1);" * 11)
    identity = project.warehouse.delta("t").metadata().id
    assert project.rows("OPTIMIZE t") == [[11, 1]]
    project.output("sql", "INSERT OVERWRITE t VALUES (5); CREATE OR REPLACE TABLE t AS SELECT 'x' AS s")
    history = project.rows("DESCRIBE HISTORY t")
    assert [row[2] for row in history[:3]] == ["CREATE OR REPLACE TABLE", "WRITE", "OPTIMIZE"]
    assert project.rows("SELECT sum(t.n), max(b.n) FROM t VERSION AS OF 3, t VERSION AS OF 13 b") == [[3, 5]]
    assert project.rows("SELECT * FROM t TIMESTAMP AS OF '2999-01-01'") == [["x"]]
    assert project.rows("VACUUM t") == [] and len(project.rows("VACUUM t RETAIN 0 HOURS DRY RUN")) == 13
    project.output("sql", "VACUUM t RETAIN 0 HOURS")
    assert len(list(project.warehouse.path("t").glob("*.parquet"))) == 1
    assert project.warehouse.delta("t").metadata().id == identity
    assert (project.rows("SHOW TABLES"), project.rows("DESCRIBE t")) == ([["t", False]], [["s", "STRING"]])
    assert project.rows("DROP TABLE t; DROP TABLE IF EXISTS t; SHOW TABLES") == []


def test_copy_into_loads_each_file_once(project):
    copy = "COPY INTO t FROM 'in' FILEFORMAT = CSV"
    project.write("in/a.csv", "code,id\n007,1\n")
    assert project.rows(f"CREATE TABLE t (id INT, code STRING); {copy}")[0][0] == 1
    assert project.rows(f"INSERT INTO t VALUES (0, '0'); {copy}")[0][0] == 0
    project.write("in/b.csv", "id,more\n2,x\n")
    assert "mergeSchema" in project.run("sql", copy).stderr
    project.output("sql", f"{copy} COPY_OPTIONS ('mergeSchema' = 'true')")
    again = "COPY INTO t FROM (SELECT id + 10 AS id FROM 'in') FILEFORMAT = CSV PATTERN = 'a.*'"
    project.output("sql", f"{again} COPY_OPTIONS ('force' = 'true')")
    project.write("in/c.csv", "id\nthree\n")
    assert "in/c.csv:2" in project.run("sql", copy).stderr
    assert set(bag(project.warehouse.read("t"))) == {(0, "0", None), (1, "007", None), (2, None, "x"), (11, None, None)}
