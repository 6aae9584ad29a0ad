"""The change feed of a table that Atoll writes, as delta-rs reads it. tests/interop has Spark read it."""

import json
from collections import Counter

import pyarrow as pa
import pytest

from harness.rows import bag

FEED = "'delta.enableChangeDataFeed' = true"
LAYOUTS = {
    "plain": f"TBLPROPERTIES ({FEED})",
    "partitioned": f"PARTITIONED BY (g) TBLPROPERTIES ({FEED})",
    "vectors": f"TBLPROPERTIES ({FEED}, 'delta.enableDeletionVectors' = true)",
}
ROWS = "(1, 'a/b', 10), (2, 'a/b', 20), (2, 'a/b', 20), (3, NULL, 30), (4, 'a/b', 40), (5, NULL, 50)"

# Each statement in turn, with the feed's rows: `-` is a delete, `+` an insert, and `<` and `>` the sides of an update.
STORY = [
    ("DELETE FROM t WHERE k = 1", [("-", 1, "a/b", 10)]),
    ("UPDATE t SET v = 21 WHERE k = 2", [("<", 2, "a/b", 20), (">", 2, "a/b", 21)] * 2),
    ("UPDATE t SET g = 'c' WHERE k = 3", [("<", 3, None, 30), (">", 3, "c", 30)]),
    ("UPDATE t SET v = v WHERE k = 3", [("<", 3, "c", 30), (">", 3, "c", 30)]),
    ("INSERT INTO t VALUES (6, 'c', 60)", [("+", 6, "c", 60)]),
    (
        """MERGE INTO t USING (VALUES (4, 0), (5, 1), (7, 70)) AS s(k, v) ON t.k = s.k
           WHEN MATCHED AND s.v = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET v = t.v + s.v
           WHEN NOT MATCHED THEN INSERT (k, v) VALUES (s.k, s.v)""",
        [("-", 4, "a/b", 40), ("<", 5, None, 50), (">", 5, None, 51), ("+", 7, None, 70)],
    ),
    ("INSERT INTO t REPLACE WHERE k = 6 VALUES (8, 'c', 80)", [("-", 6, "c", 60), ("+", 8, "c", 80)]),
    ("OPTIMIZE t", []),
    ("DELETE FROM t WHERE k = 2", [("-", 2, "a/b", 21)] * 2),
    ("DELETE FROM t", [("-", 3, "c", 30), ("-", 5, None, 51), ("-", 7, None, 70), ("-", 8, "c", 80)]),
]
SIGNS = {"delete": "-", "insert": "+", "update_preimage": "<", "update_postimage": ">"}


def feed_of_last_commit(project, table, columns):
    delta = project.warehouse.delta(table)
    rows = pa.table(delta.load_cdf(starting_version=delta.version()).read_all())
    return Counter((SIGNS[kind], *row) for kind, *row in bag(rows.select(["_change_type", *columns])).elements())


def change_files(project, table):
    return list(project.warehouse.path(table).glob("_change_data/**/*.parquet"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_statement_shows_just_its_rows(project, layout):
    project.output("sql", f"CREATE TABLE t (k INT, g STRING, v INT) {LAYOUTS[layout]}; INSERT INTO t VALUES {ROWS}")
    project.model("m", "SELECT g, sum(v) AS v FROM t GROUP BY g")
    project.output("refresh")
    for statement, expected in STORY:
        project.output("sql", statement)
        assert feed_of_last_commit(project, "t", "kgv") == Counter(expected), statement
        project.output("refresh", "--strategy", "incremental")
        project.output("verify")


def test_no_change_files_where_the_data_files_tell_all(project):
    project.output(
        "sql",
        f"""CREATE TABLE t (k INT, g STRING, v INT) {LAYOUTS["partitioned"]}; INSERT INTO t VALUES {ROWS};
            DELETE FROM t WHERE g IS NULL; INSERT OVERWRITE t VALUES (9, 'z', 90);
            CREATE TABLE plain AS VALUES (1), (2); DELETE FROM plain WHERE col1 = 1""",
    )
    assert change_files(project, "t") == change_files(project, "plain") == []


@pytest.mark.parametrize("strategy", ["incremental", "full"])
def test_a_model_shows_just_its_change(project, strategy):
    project.warehouse.create("t", "k BIGINT, v INT")
    project.warehouse.insert("t", "SELECT range, 1 FROM range(30000)")
    query = "SELECT k, sum(v) AS v FROM t GROUP BY k"
    project.model("m", f"CREATE MATERIALIZED VIEW m TBLPROPERTIES ({FEED}) AS {query}")
    project.output("refresh")
    project.warehouse.insert("t", "(7, 1), (-1, 5)")
    project.warehouse.delete("t", "k = 9")
    project.output("refresh", "--strategy", strategy)
    assert feed_of_last_commit(project, "m", "kv") == Counter([("-", 7, 1), ("+", 7, 2), ("+", -1, 5), ("-", 9, 1)])


def test_atoll_reads_its_own_feed_until_it_is_vacuumed(project):
    project.warehouse.create("t", "k BIGINT", feed=True)
    project.warehouse.insert("t", "SELECT hash(range) >> 1 FROM range(30000) UNION ALL SELECT -1 UNION ALL SELECT -2")
    project.model("m", "SELECT count(*) AS n, sum(k % 10) AS total FROM t")
    project.output("refresh")
    project.output("sql", "DELETE FROM t WHERE k = -1")
    assert project.refresh("--strategy", "incremental")["m"]["bytes_read"] < 20000

    project.output("sql", "DELETE FROM t WHERE k = -2")
    assert json.loads(project.output("sql", "--json", "VACUUM t"))["rows"] == []
    assert len(change_files(project, "t")) == 2
    project.output("sql", "VACUUM t RETAIN 0 HOURS")
    assert change_files(project, "t") == []
    project.output("refresh")
    project.output("verify")


def test_a_column_named_like_the_feeds_own_can_still_be_written(project):
    project.output("sql", f"CREATE TABLE t TBLPROPERTIES ({FEED}) AS FROM VALUES ('a'), ('b') AS v(_change_type)")
    project.output("sql", "DELETE FROM t WHERE _change_type = 'a'")
    assert json.loads(project.output("sql", "--json", "FROM t"))["rows"] == [["b"]]
