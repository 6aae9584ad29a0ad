"""Spark writes and Atoll follows; Atoll writes and Spark reads."""

import shutil

import pyarrow.parquet as pq
import pytest
import spark
import views
from histories import HISTORIES

from harness.rows import bag, difference


@pytest.mark.parametrize("history", HISTORIES)
def test_every_commit_is_followed_incrementally(project, history):
    source = project.root / "Source.1"
    views.define(project, "delta.`./Source.1`" if history.startswith("delta") else "iceberg.`./Source.1`")
    for number, (step, recorded) in enumerate(zip(HISTORIES[history], spark.recording(history), strict=True)):
        shutil.rmtree(source, ignore_errors=True)
        shutil.copytree(recorded / "table", source)
        reports = views.refresh_incrementally(project).values()
        views.check(project, pq.read_table(recorded / "rows.parquet"))
        assert number == 0 or all(report["strategy"] != "full" for report in reports), step
        if step.startswith("OPTIMIZE") or "rewrite_" in step:
            assert all(report["files_read"] == 0 for report in reports), step


@pytest.mark.parametrize("history", HISTORIES)
def test_every_column_is_read_as_spark_reads_it(project, history):
    project.model("everything", "SELECT * FROM t")
    for step, recorded in zip(HISTORIES[history], spark.recording(history), strict=True):
        project.write("atoll.toml", f'[tables]\nt = "{recorded / "table"}"')
        project.output("refresh")
        expected = pq.read_table(recorded / "rows.parquet")
        assert difference(bag(project.warehouse.read("everything")), bag(expected)) is None, step


def test_spark_reads_atolls_tables(project):
    columns = """id, g, v + 1, CAST(id / 8 AS DECIMAL(9, 2)) AS `a price`, CAST(id AS DECIMAL(30, 4)) AS wide,
        date_add(DATE '1969-12-30', v) AS day, timestamp_micros(id * 1000001) AS at, id / 3 AS third,
        CAST(v AS TINYINT) AS tiny, v > 2 AS big, array(g, 'x') AS list, named_struct('a b', id) AS pair"""
    models = {
        "plain": f"AS SELECT {columns} FROM t",
        "partitioned": f"PARTITIONED BY (g, day) AS SELECT {columns} FROM t",
        "vectors": f"TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS SELECT {columns} FROM t",
    }
    for name, definition in models.items():
        project.model(name, f"CREATE MATERIALIZED VIEW {name} {definition}")
    warehouse = project.warehouse
    warehouse.create("t", "id BIGINT, g VARCHAR, v INT")
    warehouse.db.register("fresh", views.source_rows(0, 4000))
    warehouse.insert("t", "FROM fresh")
    # Enough refreshes for a compaction and a checkpoint, with a deletion vector in the log and then one in a file.
    for number in range(12):
        views.refresh_incrementally(project)
        warehouse.insert("t", f"({5050 + number}, 'new', 1)")
        warehouse.delta("t").delete(f"id % 100 = {number}")
    views.refresh_incrementally(project)

    session = spark.session()
    session.read.format("delta").load(str(warehouse.path("t"))).createOrReplaceTempView("t")
    expected = session.sql(f"SELECT {columns} FROM t")
    for name in models:
        assert list(warehouse.path(name).glob("_delta_log/*.checkpoint.parquet"))
        table = session.read.format("delta").load(str(warehouse.path(name)))
        assert difference(bag(table.toArrow()), bag(expected.toArrow())) is None
        # Spark skips files by the statistics that Atoll wrote.
        condition = "`a price` > 600 AND at > TIMESTAMP '1970-01-01 01:24:10.005049' AND g = 'new'"
        assert table.where(condition).count() == 12
