"""Atoll commits to Iceberg's catalogs, and PyIceberg and Spark read what it has committed."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from pyiceberg.catalog import load_catalog
from story import Story

FORMAT_3 = "TBLPROPERTIES ('format-version' = '3', 'delta.enableDeletionVectors' = 'true')"


@pytest.fixture(params=["rest", "sqlite", "postgres", "glue"])
def catalog(request, project):
    def configure(kind, uri, own="", **properties):
        project.write("atoll.toml", f'[catalogs.prod]\ntype = "{kind}"\nuri = "{uri}"\n{own}')
        return load_catalog("prod", type=kind, uri=uri, **{"warehouse": f"file://{project.root}/others"} | properties)

    if request.param == "rest":
        uri = f"http://127.0.0.1:{request.getfixturevalue('proxy').port}/api/2.1/unity-catalog/iceberg"
        yield configure("rest", uri, 'warehouse = "prod"', warehouse="prod")
    elif request.param == "sqlite":
        yield configure("sql", f"sqlite:///{project.root}/catalog.db")
    elif request.param == "postgres":
        with servers.postgres() as uri:
            yield configure("sql", uri)
    else:
        uri = request.getfixturevalue("glue")
        yield configure("glue", uri, **{"glue.endpoint": uri, "glue.region": os.environ["AWS_REGION"]})


only_rest = pytest.mark.parametrize("catalog", ["rest"], indirect=True)


def scan(catalog, schema, name):
    return catalog.load_table((schema, name)).scan().to_arrow()


@only_rest
@pytest.mark.parametrize("clauses", ["", FORMAT_3], ids=["format 2", "format 3"])
def test_spark_and_pyiceberg_find_the_models_by_name(project, schema, catalog, spark, proxy, clauses):
    def read(name):
        return [scan(catalog, schema, name), spark.table(f"rest.{schema}.{name}").toArrow()]

    story = Story(project, schema, read, clauses)
    story.changes()
    vectors = spark.sql(f"SELECT * FROM rest.{schema}.copied.delete_files").count()
    assert (vectors > 0) == bool(clauses)
    if clauses:
        ids = spark.sql(f"SELECT count(*), count(DISTINCT _row_id) FROM rest.{schema}.copied").first()
        assert ids[0] == ids[1]
    story.kill(proxy)
    proxy.requests.clear()
    proxy.loses = lambda request: request.startswith("POST") and proxy.requests.count(request) == 1
    project.warehouse.insert("t", "(900, 'g0', 1)")
    story.refresh_and_check()
    story.race()


def test_pyiceberg_finds_the_models_by_name(project, schema, catalog):
    story = Story(project, schema, lambda name: [scan(catalog, schema, name)], "USING ICEBERG")
    story.changes()
    story.race()
    table = catalog.load_table((schema, "totals"))
    assert table.properties["comment"] == "by group" and len(table.snapshots()) > 4
    [file, *_] = (task.file.file_path.removeprefix("file://") for task in table.scan().plan_files())
    assert [field.metadata[b"PARQUET:field_id"] for field in pq.read_schema(file)] == [b"1", b"2", b"3"]

    assert [schema] in project.rows("SHOW SCHEMAS IN prod")
    (project.root / "models/copied.sql").unlink()
    project.output("prune", "--drop")
    assert catalog.list_tables(schema) == [(schema, "totals")]


def test_columns_and_partitions_follow_an_edit(project, schema, catalog):
    def build(clauses, columns):
        project.model(
            "m",
            f"CREATE MATERIALIZED VIEW prod.{schema}.m {clauses} USING ICEBERG AS SELECT {columns} FROM t WHERE id = 8",
        )
        assert [own["reason"] for own in project.refresh().values() if own["status"] == "failed"] == []
        return scan(catalog, schema, "m").to_pylist()

    assert build("", "id, v") == [{"id": 8, "v": 1}]
    nested = "map('k', array(named_struct('a', v))) AS m, g, CAST(id AS STRING) AS id"
    assert build("PARTITIONED BY (g)", nested) == [{"m": [("k", [{"a": 1}])], "g": "g2", "id": "8"}]
    assert build("(id, v COMMENT 'the value')", "id, v") == [{"id": 8, "v": 1}]
    assert catalog.load_table((schema, "m")).schema().find_field("v").doc == "the value"


def test_a_stream_that_gains_a_column_keeps_its_files_and_snapshots(project, schema, catalog):
    for columns, row in ("id, struct(v) AS s", "(101, 'a', 1)"), ("id, struct(v) AS s, g", "(102, 'b', 2)"):
        project.model(
            "s",
            f"CREATE STREAMING TABLE prod.{schema}.s USING ICEBERG AS SELECT {columns} FROM STREAM t WHERE id > 100",
        )
        project.warehouse.insert("t", row)
        project.refresh()
    rows = [{"id": 101, "s": {"v": 1}, "g": None}, {"id": 102, "s": {"v": 2}, "g": "b"}]
    assert scan(catalog, schema, "s").sort_by("id").to_pylist() == rows
    assert len(catalog.load_table((schema, "s")).snapshots()) == 2


def test_a_plain_table_is_kept_in_step_and_another_tools_is_left_alone(project, schema, catalog):
    name = f"prod.{schema}.a"
    project.rows(
        f"CREATE TABLE {name} TBLPROPERTIES ('atoll.iceberg' = 'true') AS SELECT 1 AS n; INSERT INTO {name} VALUES (2)"
    )
    project.rows(f"DELETE FROM {name} WHERE n = 1")
    assert scan(catalog, schema, "a").to_pylist() == [{"n": 2}]
    project.rows(f"DROP TABLE {name}")
    theirs = catalog.create_table(
        (schema, "a"), pa.schema([("n", pa.int64())]), location=f"file://{project.root}/theirs"
    )
    theirs.append(pa.table({"n": [7]}))
    assert project.rows(f"SELECT * FROM {name}") == [[7]]
    project.model(name, "SELECT 1 AS n")
    assert "has another table of that name" in project.refusal("refresh")
    assert scan(catalog, schema, "a").to_pylist() == [{"n": 7}]


@only_rest
def test_a_snapshot_that_another_tool_adds_is_replaced(project, schema, catalog):
    story = Story(project, schema, lambda name: [scan(catalog, schema, name)])
    story.refresh_and_check()
    catalog.load_table((schema, "totals")).append(pa.table({"g": ["stray"], "n": [1], "last": [1]}))
    story.refresh_and_check()


@only_rest
def test_a_stream_goes_on_past_compactions_and_can_skip_changes(project, schema, catalog, spark):
    source = f"rest.{schema}.source"
    spark.sql(f"CREATE NAMESPACE rest.{schema}")
    spark.sql(f"CREATE TABLE {source} (id BIGINT) USING ICEBERG LOCATION 'file://{project.root}/source'")
    project.model("strict", f"CREATE STREAMING TABLE strict AS SELECT * FROM STREAM prod.{schema}.source")
    project.model(
        "lax", f"CREATE STREAMING TABLE lax AS SELECT * FROM STREAM prod.{schema}.source WITH (SKIPCHANGECOMMITS)"
    )
    project.refresh()
    for start in 0, 4:
        for key in range(start, start + 3):
            spark.sql(f"INSERT INTO {source} VALUES ({key})")
        spark.sql(f"CALL rest.system.rewrite_data_files(table => '{source}', options => map('rewrite-all', 'true'))")
        spark.sql(f"INSERT INTO {source} VALUES ({start + 3})")
        assert [report["rows_inserted"] for report in project.refresh().values()] == [4, 4]
    spark.sql(f"DELETE FROM {source} WHERE id = 1")
    spark.sql(f"INSERT INTO {source} VALUES (8)")
    assert "updates or deletes rows" in project.refresh()["strict"]["reason"]
    assert project.rows("SELECT * FROM lax ORDER BY 1") == [[key] for key in range(9)]
