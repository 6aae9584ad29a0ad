"""The statements of `atoll sql` that define, alter and list: views, schemas, ALTER TABLE and LOCATION."""

import json

import pytest
from deltalake import DeltaTable

from harness.rows import bag

TABLE = "CREATE TABLE s.t (k INT, v STRING) AS VALUES (1, '10'), (1, '20'), (2, NULL)"
ROWS = [[1, "10"], [1, "20"], [2, None]]
TOTALS = "MATERIALIZED VIEW s.m AS SELECT k, count(*) AS n FROM s.v GROUP BY k"


@pytest.fixture(autouse=True)
def table(project):
    project.output("sql", TABLE)


def records(project, text):
    answer = json.loads(project.output("sql", "--json", text))
    return [dict(zip([column["name"] for column in answer["columns"]], row, strict=True)) for row in answer["rows"]]


def error(project, text):
    done = project.run("sql", text)
    assert done.returncode == 1, done.stdout
    return done.stderr


def files(project):
    return {path: path.stat().st_mtime_ns for path in project.root.rglob("*") if path.is_file()}


def test_a_stored_view_is_looked_up_when_it_is_read(project):
    project.rows("CREATE VIEW s.v (key, value) AS SELECT k, v FROM s.t WHERE v <> 'é;' -- a remark\n; SELECT 1")
    project.rows("CREATE VIEW other.w AS (SELECT sum(key) AS total FROM S.V)")
    assert project.rows("INSERT INTO s.t VALUES (5, 'x'); SELECT * FROM atoll.other.w") == [[7]]
    assert project.rows("CREATE VIEW IF NOT EXISTS s.v AS SELECT 0 AS key; SELECT * FROM other.w") == [[7]]
    assert project.rows("CREATE OR REPLACE VIEW s.v AS SELECT 3 AS key; SELECT * FROM other.w") == [[3]]
    assert project.rows("ALTER VIEW s.v RENAME TO u; SELECT * FROM s.u") == [[3]]
    assert "no table `S.V`" in error(project, "SELECT * FROM other.w")
    assert project.rows("DROP VIEW other.w; DROP VIEW IF EXISTS other.w; SHOW TABLES") == [
        ["s.t", False],
        ["s.u", False],
    ]


def test_a_model_is_maintained_through_a_stored_view(project):
    project.rows("CREATE VIEW s.v AS SELECT * FROM s.t WHERE k > 0")
    project.model("m", "SELECT count(*) AS n FROM s.v")
    project.refresh()
    project.rows("INSERT INTO s.t VALUES (3, 'x'), (-1, 'y')")
    assert project.refresh("--strategy", "incremental")["m"]["strategy"] == "incremental"
    assert project.rows("SELECT * FROM m") == [[4]]
    project.rows("CREATE OR REPLACE VIEW s.v AS SELECT * FROM s.t")
    project.refresh()
    assert project.rows("SELECT * FROM m") == [[5]]
    project.output("verify")


def test_a_temporary_view_lasts_for_its_script(project):
    before = files(project)
    views = "CREATE TEMPORARY VIEW a AS SELECT k FROM s.t; CREATE TEMP VIEW b AS SELECT max(k) AS k FROM a;"
    assert project.rows(views + "SELECT * FROM b") == [[2]]
    assert "no table `b`" in error(project, views + "DROP VIEW b; SELECT * FROM b")
    assert "no table `a`" in error(project, "SELECT * FROM a")
    assert files(project) == before


def test_a_materialized_view_is_refreshed_by_its_statement(project):
    def refresh(verb="OR REFRESH"):
        [report] = records(project, f"CREATE {verb} {TOTALS}")
        return report["status"], report["strategy"], report["rows_inserted"], report["rows_deleted"]

    project.rows("CREATE VIEW s.v AS SELECT * FROM s.t")
    assert refresh() == ("refreshed", "full", 2, 0)
    before = files(project)
    assert refresh() == ("unchanged", None, 0, 0) and files(project) == before
    project.rows("INSERT INTO s.t VALUES (2, 'x')")
    assert refresh() == ("refreshed", "incremental", 1, 1)
    assert refresh("OR REPLACE")[:2] == ("refreshed", "full")
    project.model("unrelated", "SELECT 1 AS n")
    project.output("prune", "--drop")
    assert set(bag(project.warehouse.read("s.m"))) == {(1, 2), (2, 2)}

    identity = project.warehouse.delta("s.m").metadata().id
    project.rows("CREATE OR REPLACE TABLE s.m AS SELECT 7 AS k, 7L AS n; INSERT INTO s.m VALUES (8, 8)")
    assert not (project.warehouse.path("s.m") / "_atoll/progress").exists()
    assert refresh("OR REPLACE")[:2] == ("refreshed", "full")
    assert set(bag(project.warehouse.read("s.m"))) == {(1, 2), (2, 2)}
    assert project.warehouse.delta("s.m").metadata().id == identity
    assert project.rows("DROP MATERIALIZED VIEW s.m; SHOW TABLES IN s") == [["s.t", False], ["s.v", False]]


def test_replacing_a_table_writes_only_the_rows_that_differ(project):
    replace = "CREATE OR REPLACE TABLE s.t (k INT, v STRING) AS VALUES "
    before = files(project)
    assert project.rows(replace + "(2, NULL), (1, '20'), (1, '10')") == [[0, 0, 0, 0]] and files(project) == before
    assert project.rows(replace + "(2, NULL), (2, NULL), (1, '10')") == [[2, 1, 0, 1]]
    assert project.rows("SELECT * FROM s.t ORDER BY k") == [[1, "10"], [2, None], [2, None]]


def test_replace_where_is_one_commit(project):
    assert project.rows("INSERT INTO s.t AS old (v, k) REPLACE WHERE old.k = 1 SELECT max(v), 1 FROM s.t") == [
        [3, 1, 0, 2]
    ]
    assert set(bag(project.warehouse.read("s.t"))) == {(1, "20"), (2, None)}
    assert project.warehouse.delta("s.t").version() == 1


def test_alter_table_is_one_commit(project):
    data = project.warehouse.delta("s.t").file_uris()
    project.rows("ALTER TABLE s.t ADD COLUMNS (a INT, b DATE), SET TBLPROPERTIES ('x' = 1, 'y' = 2), CLUSTER BY (k)")
    project.rows("COMMENT ON TABLE s.t IS 'all'; COMMENT ON COLUMN s.t.k IS 'key'; COMMENT ON COLUMN s.t.k IS 'key'")
    assert project.warehouse.delta("s.t").file_uris() == data
    changes = "DROP COLUMN b, RENAME COLUMN k TO id, ALTER COLUMN v TYPE BIGINT, ALTER COLUMN id SET NOT NULL"
    project.rows(f"ALTER TABLE s.t {changes}, UNSET TBLPROPERTIES ('y')")
    assert project.rows("DESCRIBE EXTENDED s.t") == [
        ["id", "INT", False, "key"],
        ["v", "BIGINT", True, None],
        ["a", "INT", True, None],
    ]
    assert set(bag(project.warehouse.read("s.t"))) == {(1, 10, None), (1, 20, None), (2, None, None)}
    [detail] = records(project, "DESCRIBE DETAIL s.t")
    assert (detail["version"], detail["comment"], detail["clustering_columns"]) == (4, "all", ["id"])
    assert dict(detail["properties"]).keys() & {"x", "y"} == {"x"}


def test_a_column_that_is_dropped_and_added_again_is_empty_for_models_too(project):
    project.model("m", "SELECT count(v) AS n FROM s.t")
    project.refresh()
    project.rows("ALTER TABLE s.t DROP COLUMN v, ADD COLUMN v STRING")
    project.refresh()
    assert project.rows("SELECT count(v), max(n) FROM s.t, m") == [[0, 0]]


def test_a_renamed_table_keeps_its_history(project):
    identity = project.warehouse.delta("s.t").metadata().id
    project.rows("DELETE FROM s.t; ALTER TABLE s.t RENAME TO fresh.u")
    assert project.rows("SELECT * FROM fresh.u VERSION AS OF 0 ORDER BY k, v") == ROWS
    assert project.warehouse.delta("fresh.u").metadata().id == identity
    assert project.rows("SHOW TABLES") == [["fresh.u", False]]


def test_a_table_with_a_location_outlives_its_name(project):
    project.rows("CREATE TABLE s.far LOCATION 'far' AS SELECT * FROM s.t; DELETE FROM s.far WHERE k = 2")
    assert DeltaTable(project.root / "far").version() == 1
    assert records(project, "DESCRIBE DETAIL s.far")[0]["link"] == "far"
    assert project.rows("ALTER TABLE s.far RENAME TO near; DROP TABLE s.near; SHOW TABLES") == [["s.t", False]]
    assert "there is a table at" in error(project, "CREATE TABLE s.again LOCATION 'far' AS SELECT 1 AS n")
    assert project.rows("CREATE TABLE s.again LOCATION 'far'; SELECT count(*) FROM s.again") == [[2]]


def test_giving_a_table_another_location_loses_no_rows(project):
    project.rows("CREATE TABLE s.far LOCATION 'far' AS SELECT 9 AS k")
    project.rows("CREATE OR REPLACE TABLE s.t LOCATION 'moved' AS SELECT * FROM s.t")
    assert project.rows("SELECT * FROM s.t ORDER BY k, v") == ROWS
    project.rows("CREATE OR REPLACE TABLE s.t AS SELECT * FROM s.t")
    assert len(project.warehouse.read("s.t")) == 3


def test_schemas(project):
    assert project.rows("CREATE SCHEMA e; CREATE DATABASE IF NOT EXISTS E; SHOW SCHEMAS") == [["e"], ["s"]]
    project.rows("CREATE VIEW s.v AS SELECT 1 AS n; CREATE TABLE s.far LOCATION 'far' AS SELECT 1 AS n")
    kinds = {table["name"]: table["type"] for table in records(project, "SHOW TABLES EXTENDED IN s")}
    assert kinds == {"s.far": "TABLE", "s.t": "TABLE", "s.v": "VIEW"}
    project.write("lake/s/notes.txt", "mine")
    assert project.rows("DROP SCHEMA e; DROP SCHEMA IF EXISTS e; DROP SCHEMA s CASCADE; SHOW TABLES") == []
    assert [path.name for path in (project.root / "lake").rglob("*")] == ["s", "notes.txt"]
    assert DeltaTable(project.root / "far").version() == 0


def test_descriptions(project):
    assert project.rows("DESCRIBE QUERY SELECT k / 2 AS half FROM s.t") == [["half", "DOUBLE"]]
    assert project.rows("ANALYZE TABLE s.t COMPUTE STATISTICS FOR ALL COLUMNS")[0][:2] == [3, 1]
    assert [row[0] for row in project.rows("DELETE FROM s.t; DESCRIBE HISTORY s.t LIMIT 1")] == [1]
    project.rows("CREATE VIEW s.v AS SELECT k FROM s.t; COMMENT ON COLUMN s.v.k IS 'key'")
    assert project.rows("DESCRIBE EXTENDED s.v") == [["k", "INT", True, "key"]]
    assert records(project, "DESCRIBE DETAIL s.v")[0]["query"] == "SELECT k FROM s.t"


REFUSED = [
    ("CREATE VIEW s.w AS SELECT w FROM s.t", "query:1:27"),
    ("CREATE VIEW s.w (a) AS SELECT * FROM s.t", "2"),
    ("CREATE VIEW s.v AS SELECT 1", "exists"),
    ("CREATE OR REPLACE VIEW s.t AS SELECT 1 AS n", "DROP TABLE it first"),
    ("CREATE OR REPLACE VIEW s.v AS SELECT * FROM s.above", "s.v → s.above → s.v"),
    ("CREATE TEMP VIEW a AS SELECT 1 AS n; CREATE VIEW s.w AS SELECT * FROM a", "cannot read the temporary view"),
    ("CREATE TEMP VIEW s.t AS SELECT 1 AS n", "cannot have the name of the table"),
    ("CREATE TEMP TABLE a (n INT)", "only a view or a function can be temporary"),
    ("INSERT INTO s.v VALUES (1, 'x')", "is a view"),
    ("DELETE FROM s.m", "is a materialized view"),
    ("ALTER TABLE s.m DROP COLUMN n", "only the name and the comments"),
    (f"CREATE {TOTALS}", "CREATE OR REFRESH"),
    ("CREATE OR REFRESH MATERIALIZED VIEW s.t AS SELECT 1 AS n", "the table `s.t` exists"),
    ("CREATE OR REPLACE MATERIALIZED VIEW s.t AS SELECT * FROM s.t", "cycle"),
    ("CREATE OR REPLACE TABLE s.t AS SELECT 1 / (k - 1) AS n FROM s.t", "zero"),
    ("DROP TABLE s.v", "use DROP VIEW"),
    ("DROP VIEW s.t", "use DROP TABLE"),
    ("DROP TABLE s", "is the schema"),
    ("DROP SCHEMA s", "CASCADE"),
    ("DROP SCHEMA s.t CASCADE", "not a schema"),
    ("DROP SCHEMA `..` CASCADE", "cannot be part of"),
    ("DROP SCHEMA built CASCADE", "is a model"),
    ("CREATE SCHEMA s", "exists"),
    ("ALTER TABLE s.t RENAME TO v", "exists"),
    ("ALTER TABLE s.t RENAME TO s.t.inner", "inside the folder"),
    ("ALTER TABLE s.t ADD COLUMN K INT", "already"),
    ("ALTER TABLE s.t ADD COLUMN n INT NOT NULL", "NULL"),
    ("ALTER TABLE s.t ADD COLUMN n INT, ALTER COLUMN v TYPE DATE", "10"),
    ("ALTER TABLE s.t DROP COLUMNS (k, v)", "column"),
    ("ALTER TABLE s.t ALTER COLUMN v SET NOT NULL", "NULL"),
    ("CREATE TABLE s.u LOCATION 'nowhere'", "no table at"),
    ("CREATE TABLE s.u LOCATION 'lake/s' AS SELECT 1 AS n", "overlaps"),
    ("CREATE TABLE s.u LOCATION 'lake/s/t/inner' AS SELECT 1 AS n", "inside"),
    ("CREATE OR REPLACE TABLE s.u LOCATION 'lake/built/model' AS SELECT 1 AS n", "the table of a model"),
    ("CREATE TABLE IF NOT EXISTS s.u LOCATION 'lake/built/model'", "the table of a model"),
    ("ANALYZE TABLE s.t COMPUTE STATISTICS FOR COLUMNS w", "no column `w`"),
]


def test_a_statement_that_is_refused_changes_nothing(project):
    project.write("atoll.toml", "event_log = false")
    project.model("built.model", "SELECT * FROM s.t")
    project.refresh()
    project.rows(f"CREATE VIEW s.v AS SELECT * FROM s.t; CREATE VIEW s.above AS SELECT * FROM s.v; CREATE {TOTALS}")
    wrong = []
    for statement, words in REFUSED:
        before, done = files(project), project.run("sql", statement)
        if done.returncode != 1 or words not in done.stderr or files(project) != before:
            wrong.append(f"{statement}\n{done.stderr}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("definition", ["VIEW s.e AS SELECT 1 AS n", "TABLE s.e LOCATION 'far' AS SELECT 1 AS n"])
@pytest.mark.parametrize("text, words", [('{"format": 2, "hologram": {}}', "upgrade Atoll"), ('{"form', "is damaged")])
def test_an_entry_of_a_newer_format_or_a_damaged_one_is_refused(project, definition, text, words):
    project.rows(f"CREATE {definition}")
    assert json.loads((project.root / "lake/s/e/_atoll_entry.json").read_text())["format"] == 1
    project.write("lake/s/e/_atoll_entry.json", text)
    before = files(project)
    for statement in "SELECT * FROM s.e", f"CREATE OR REPLACE {definition}", "DROP SCHEMA s CASCADE":
        assert words in error(project, statement)
    assert files(project) == before
    assert [table["name"] for table in records(project, "SHOW TABLES EXTENDED")] == ["s.e", "s.t"]


def test_a_schema_of_a_newer_format_is_refused(project):
    project.rows("CREATE SCHEMA e")
    project.write("lake/e/_atoll_schema.json", '{"format": 2}')
    before = files(project)
    for statement in "DROP SCHEMA e", "CREATE SCHEMA IF NOT EXISTS e":
        assert "upgrade Atoll" in error(project, statement)
    assert files(project) == before
