"""The corners of the formats: Spark writes a table, Atoll reads or changes it, and Spark says what is right."""

import json

import pytest
import spark

from harness.rows import bag, difference


@pytest.fixture
def table(project):
    """Runs statements in Spark on `{t}`, a Delta table that Atoll knows as `t`."""

    def run(*statements):
        name = f"delta.`{project.warehouse.path('t')}`"
        return [spark.session().sql(statement.replace("{t}", name)).toArrow() for statement in statements][-1]

    return run


def rows(project, query):
    return json.loads(project.output("sql", "--json", query))["rows"]


def test_typed_statistics_pass_through_atolls_checkpoint(project, table):
    times = ["9999-12-31 00:00:00", "2024-01-01 12:00:00", "0001-01-01 00:00:00"]
    table(
        """CREATE TABLE {t} (id TINYINT, valid_to TIMESTAMP, period STRUCT<until: TIMESTAMP>) USING delta
           TBLPROPERTIES (delta.checkpoint.writeStatsAsJson = false, delta.checkpoint.writeStatsAsStruct = true,
           delta.checkpointInterval = 3)""",
        *(f"INSERT INTO {{t}} SELECT {n}, TIMESTAMP '{at}', struct(TIMESTAMP '{at}')" for n, at in enumerate(times)),
    )
    conditions = {
        "valid_to > TIMESTAMP '2100-01-01 00:00:00Z'": 0,
        "valid_to = TIMESTAMP '2024-01-01 12:00:00Z'": 1,
        "period.until < TIMESTAMP '1000-01-01 00:00:00Z'": 2,
    }
    for condition, found in conditions.items():
        assert rows(project, f"SELECT id FROM t WHERE {condition}") == [[found]]

    project.output("sql", "INSERT INTO t (id) VALUES (9);" * 3)
    assert list(project.warehouse.path("t").glob(f"_delta_log/{6:020}.checkpoint.parquet"))
    session = spark.session()
    session._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        for condition, found in conditions.items():
            assert table(f"SELECT id FROM {{t}} WHERE {condition}")["id"].to_pylist() == [found]
    finally:
        session.conf.set("spark.sql.session.timeZone", "UTC")


def test_deletes_outlive_the_widening_of_partition_columns(project):
    run = spark.session().sql
    run("""CREATE TABLE ice.widened (id INT, `région` INT, net DECIMAL(4, 2), gross DECIMAL(4, 2)) USING iceberg
           PARTITIONED BY (`région`, net, truncate(10, gross))
           TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'write.delete.granularity' = 'partition')""")
    run("INSERT INTO ice.widened VALUES (1, 7, -1.5, 2.5), (2, 7, -1.5, 2.5)")
    run("INSERT INTO ice.widened VALUES (3, 7, -1.5, 2.5), (4, 7, -1.5, 2.5)")
    project.model("m", f"SELECT id FROM iceberg.`{spark.WAREHOUSE / 'widened'}`")
    project.output("refresh")
    for column, wider in {"`région`": "BIGINT", "net": "DECIMAL(20, 2)", "gross": "DECIMAL(20, 2)"}.items():
        run(f"ALTER TABLE ice.widened ALTER COLUMN {column} TYPE {wider}")
    run("DELETE FROM ice.widened WHERE id % 2 = 1")
    project.output("refresh", "--strategy", "incremental")
    assert rows(project, "FROM m ORDER BY id") == [[2], [4]]


@pytest.mark.parametrize(
    "clauses", ["PARTITIONED BY (g) TBLPROPERTIES (", "TBLPROPERTIES (delta.enableDeletionVectors = true,"]
)
def test_spark_finds_the_feed_that_it_would_have_written(project, table, clauses):
    statements = [
        "DELETE FROM {t} WHERE k = 1",
        "UPDATE {t} SET g = 'c d', v = array(0) WHERE k IN (2, 3)",
        """MERGE INTO {t} t USING (SELECT explode(array(4, 5, 9)) AS k) s ON t.k = s.k
           WHEN MATCHED AND s.k = 4 THEN DELETE WHEN MATCHED THEN UPDATE SET v = NULL
           WHEN NOT MATCHED THEN INSERT (k, g, v) VALUES (s.k, NULL, array(1))""",
    ]
    paths = [project.warehouse.path(name) for name in ("t", "by_spark")]
    for path in paths:
        table(f"""CREATE TABLE delta.`{path}` USING delta {clauses} delta.enableChangeDataFeed = true)
                  AS SELECT CAST(id AS INT) AS k, concat('g/', id % 2) AS g, array(1, 2) AS v FROM range(0, 8, 1, 1)""")
    for statement in statements:
        project.output("sql", statement.replace("{t}", "t"))
        table(statement.replace("{t}", f"delta.`{paths[1]}`"))
    reader = spark.session().read.format("delta").options(readChangeFeed="true", startingVersion="1")
    ours, theirs = (bag(reader.load(str(path)).drop("_commit_timestamp").toArrow()) for path in paths)
    assert theirs.total() == 9 and difference(ours, theirs) is None


def test_char_columns_are_read_and_compared_as_in_spark(project, table):
    table(
        """CREATE TABLE {t} (id INT, c CHAR(3), d CHAR(5), v VARCHAR(3), s STRING,
           n STRUCT<a: CHAR(2), s: STRING, l: ARRAY<CHAR(2)>>, m MAP<CHAR(2), CHAR(3)>) USING delta""",
        """INSERT INTO {t} VALUES (1, 'NL', 'NL', 'NL', 'NL', struct('a', 'b', array('x', NULL)), map('k', 'v')),
           (2, 'BEL', '', 'é ', 'BEL', NULL, NULL)""",
    )
    project.output("sql", "INSERT INTO t VALUES (3, 'é', 'é ', '', NULL, struct('', '', NULL), map('a', NULL))")
    values = """c, d, v, n, m, length(c), c = 'NL', 'NL' <> c, c = 'NL    ', c = d, c = s, c = v, c < 'NL', c <=> 'NL',
        c IS DISTINCT FROM 'NL', c IN ('NL', 'x'), c NOT IN ('NL     '), c IN ('NL', s), c IN ('NL', NULL), c IN (d),
        c BETWEEN 'NL' AND 'NL', CASE c WHEN 'NL' THEN 1 END, nullif(c, 'NL'), c LIKE 'NL', n.a = 'a', d = '',
        c = concat('N', 'L'), v = 'é', decode(c, 'NL', 1, 0), equal_null(c, 'NL'), c IN (SELECT d FROM {t}),
        (SELECT c FROM {t} WHERE id = 1) = 'NL', EXISTS (SELECT 1 FROM {t} u WHERE u.d = t.c)"""
    derived = [
        "SELECT c AS x FROM {t} GROUP BY ROLLUP(c)",
        "SELECT c AS x FROM {t} GROUP BY c HAVING c = 'NL'",
        "SELECT DISTINCT c AS x FROM {t}",
        "SELECT max(c) AS x FROM {t} WHERE id = 1",
        "SELECT lag(c) OVER (ORDER BY id) AS x FROM {t}",
        "SELECT CAST(c AS STRING) AS x FROM {t}",
        "SELECT c AS x FROM {t} UNION ALL SELECT 'NL'",
        "SELECT 'NL' AS x UNION ALL SELECT c FROM {t}",
        "WITH w AS (SELECT d AS c FROM {t}) SELECT c AS x FROM {t} JOIN w USING (c)",
    ]
    queries = [
        f"SELECT {values} FROM {{t}} t",
        " UNION ALL ".join(f"SELECT {n}, x || '|', x = 'NL' FROM ({query})" for n, query in enumerate(derived)),
    ]
    for number, query in enumerate(queries):
        expected = table(query)
        names = ", ".join(f"c{column}" for column in range(expected.num_columns))
        project.model(f"m{number}", f"FROM ({query.replace('{t}', 't')}) AS named({names})")
        project.output("refresh")
        assert difference(bag(project.warehouse.read(f"m{number}")), bag(expected)) is None


def test_spark_keeps_to_the_lengths_that_atoll_declares(project, table):
    columns = "c CHAR(3), n STRUCT<`select`: DECIMAL(5, 2), at: TIMESTAMP, l: ARRAY<VARCHAR(2)>>"
    project.output("sql", f"CREATE TABLE t ({columns}); INSERT INTO t (c) VALUES ('NL')")
    assert table("SELECT c FROM {t} WHERE c = 'NL'")["c"].to_pylist() == ["NL "]
    with pytest.raises(Exception, match="EXCEED"):
        table("INSERT INTO {t} VALUES ('NL', struct(1, NULL, array('abc')))")
