"""Unity Catalog, with Spark as the other reader and writer."""

import json
import time

import pyarrow as pa
import pytest
import servers
from deltalake import write_deltalake
from story import Story


@pytest.fixture(autouse=True)
def settings(project, proxy):
    text = f'[catalogs.prod]\ntype = "unity"\nuri = "http://127.0.0.1:{proxy.port}"\n'
    project.write("atoll.toml", text)
    return text


def rows(spark, query):
    return [list(row) for row in spark.sql(query).collect()]


def test_spark_finds_the_models_by_name(project, schema, spark, proxy):
    story = Story(project, schema, lambda name: [spark.table(f"prod.{schema}.{name}").toArrow()])
    story.changes()
    story.kill(proxy)
    story.race()


def test_columns_and_comments_follow_an_edit_and_the_table_keeps_its_id(project, schema, unity, spark):
    def described():
        table = unity.call("GET", f"tables/prod.{schema}.m")
        columns = [(own["name"], own["type_text"], own["comment"], own["partition_index"]) for own in table["columns"]]
        return table["table_id"], table["comment"], columns

    project.model(
        "m", f"CREATE MATERIALIZED VIEW prod.{schema}.m (id COMMENT 'the key') COMMENT 'old' AS SELECT id FROM t"
    )
    project.refresh()
    identity, *first = described()
    assert first == ["old", [("id", "bigint", "the key", None)]]
    query = "SELECT g, 1.5 AS n, array(named_struct('a', v, 'm', map(g, array(v)))) AS xs FROM t WHERE id = 1"
    project.model(
        "m", f"CREATE MATERIALIZED VIEW prod.{schema}.m (g, n COMMENT 'much', xs) PARTITIONED BY (g) AS {query}"
    )
    project.refresh()
    columns = [
        ("g", "string", None, 0),
        ("n", "decimal(2,1)", "much", None),
        ("xs", "array<struct<a:int,m:map<string,array<int>>>>", None, None),
    ]
    assert described() == (identity, "", columns)
    assert rows(spark, f"SELECT g, xs[0].a FROM prod.{schema}.m") == [["g1", 1]]
    asked = unity.call("GET", f"tables/prod.{schema}.m")["updated_at"]
    project.refresh()
    assert unity.call("GET", f"tables/prod.{schema}.m")["updated_at"] == asked


def test_statements_and_prune_follow(project, schema, unity, spark):
    s = f"prod.{schema}"
    project.rows(f"CREATE SCHEMA {s}; CREATE TABLE {s}.a AS SELECT 1 AS n; CREATE VIEW {s}.v AS SELECT * FROM {s}.a")
    project.rows(f"CREATE MATERIALIZED VIEW {s}.m AS SELECT sum(n) AS n FROM {s}.v; INSERT INTO {s}.a VALUES (2)")
    assert project.rows(f"REFRESH MATERIALIZED VIEW {s}.m")[0][2] == "incremental"
    assert rows(spark, f"SELECT * FROM {s}.m") == [[3]]
    spark.sql(f"CREATE TABLE {s}.theirs (n INT) USING DELTA LOCATION '{project.root}/theirs'")
    assert [name for name, _ in project.rows(f"SHOW TABLES IN {s}")] == [
        f"{s}.{own}" for own in ("a", "m", "theirs", "v")
    ]
    assert [schema] in project.rows("SHOW SCHEMAS IN prod")

    project.rows(f"ALTER TABLE {s}.a RENAME TO {s}.b; ALTER TABLE {s}.b ADD COLUMN note STRING COMMENT 'why'")
    assert unity.call("GET", f"tables/{s}.b")["columns"][1]["comment"] == "why"
    project.model("gone", f"CREATE STREAMING TABLE {s}.gone AS SELECT * FROM STREAM t")
    project.refresh()
    assert unity.tables(schema) == ["b", "gone", "m", "theirs"]
    project.model("gone", "SELECT 1 AS n")
    project.output("prune", "--drop")
    project.rows(f"DROP MATERIALIZED VIEW {s}.m; INSERT INTO {s}.theirs VALUES (7)")
    assert unity.tables(schema) == ["b", "theirs"] and rows(spark, f"SELECT * FROM {s}.theirs") == [[7]]
    for statement in f"DROP TABLE {s}.theirs", f"CREATE OR REPLACE TABLE {s}.theirs (n INT)":
        assert "another tool's table" in project.refusal("sql", statement)
    spark.sql(f"DROP TABLE {s}.theirs")
    project.rows(f"DROP SCHEMA {s} CASCADE")
    assert [schema] not in project.rows("SHOW SCHEMAS IN prod")


def test_a_catalog_that_is_down_fails_a_new_model_and_only_warns_of_an_older_one(
    project, schema, settings, proxy, unity
):
    project.write("atoll.toml", "")
    project.model(f"prod.{schema}.old", "SELECT count(*) AS n FROM t")
    project.model("stream", f"CREATE STREAMING TABLE prod.{schema}.stream AS SELECT * FROM STREAM t")
    project.refresh()
    project.write("atoll.toml", settings)
    project.model(f"prod.{schema}.new", "SELECT count(*) AS n FROM t")
    proxy.before = lambda *_: 503
    new, old, stream = (report for _, report in sorted(project.refresh().items()))
    assert new["status"] == "failed" and "503" in new["reason"]
    assert old["status"] == "unchanged" and all(
        "stays out of its catalog" in own["warnings"][0] for own in (old, stream)
    )
    assert "503" in project.refusal("sql", f"CREATE TABLE prod.{schema}.a (n INT)")

    proxy.before = lambda *_: None
    assert {report["status"] for report in project.refresh().values()} == {"unchanged"}
    assert unity.tables(schema) == ["new", "old", "stream"]


def test_a_name_that_is_taken_is_left_alone(project, schema, unity, spark):
    spark.sql(f"CREATE SCHEMA prod.{schema}")
    spark.sql(f"CREATE TABLE prod.{schema}.m USING DELTA LOCATION '{project.root}/theirs' AS SELECT 7 AS n")
    project.model(f"prod.{schema}.m", "SELECT 1 AS n")
    assert "has another table of that name" in project.refusal("refresh")
    assert rows(spark, f"SELECT * FROM prod.{schema}.m") == [[7]]


def test_a_wrong_address_is_not_taken_for_a_missing_table(project, unity):
    assert "no table" in project.refusal("sql", "SELECT * FROM prod.nowhere.t")
    project.write("atoll.toml", f'[catalogs.prod]\ntype = "unity"\nuri = "{unity.uri}/api/2.1/unity-catalog"')
    assert "check its `uri`" in project.refusal("sql", "SELECT * FROM prod.nowhere.t")


@pytest.fixture
def managed(schema, spark):
    name = f"prod.{schema}.managed"
    spark.sql(f"CREATE SCHEMA prod.{schema}")
    feature = "TBLPROPERTIES ('delta.feature.catalogManaged' = 'supported')"
    spark.sql(f"CREATE TABLE {name} (id BIGINT, s STRUCT<g: STRING>, v DECIMAL(9, 2)) USING DELTA {feature}")
    spark.sql(f"INSERT INTO {name} SELECT id, struct(concat('g', id % 3)), id FROM range(20)")
    return name


def test_a_managed_source_that_spark_changes_stays_incremental(project, managed, spark, unity):
    query = f"SELECT s.g, count(*) AS n, CAST(sum(v) AS BIGINT) AS v FROM {managed} GROUP BY s.g"
    project.model("m", query)
    project.refresh()
    steps = [f"INSERT INTO {managed} VALUES ({100 + n}, struct('new'), 5)" for n in range(9)]
    for step in [f"UPDATE {managed} SET v = 0 WHERE id < 4", *steps, f"DELETE FROM {managed} WHERE id % 2 = 0"]:
        spark.sql(step)
        assert project.refresh("--strategy", "incremental")["m"]["strategy"] == "incremental"
    assert sorted(project.rows("SELECT * FROM m")) == sorted(rows(spark, query))
    location = unity.call("GET", f"tables/{managed}")["storage_location"]
    assert "name it through [catalogs]" in project.refusal("sql", f"SELECT * FROM delta.`{location}`")


def test_a_managed_table_is_written_through_its_catalog(project, managed, spark, proxy):
    def agree(expected):
        summary = f"SELECT count(*), CAST(sum(v) AS BIGINT), max(s.g) FROM {managed}"
        assert project.rows(summary) == rows(spark, summary) == [expected]

    project.rows(f"INSERT INTO {managed} VALUES (50, named_struct('g', 'z'), 10)")
    agree([21, 200, "z"])
    project.rows(f"UPDATE {managed} SET v = v + 1 WHERE id < 5; DELETE FROM {managed} WHERE id = 50")
    agree([20, 195, "g2"])

    # Each commit is ratified, and its first answer lost.
    proxy.requests.clear()
    proxy.loses = lambda request: request.startswith("POST") and proxy.requests.count(request) == 1
    project.rows(f"INSERT INTO {managed} VALUES (51, NULL, 5)")
    agree([21, 200, "g2"])

    # A writer dies before it copies its commit into the log.
    published = project.rows(f"DESCRIBE DETAIL {managed}")[0][3]
    proxy.requests.clear()
    proxy.loses = lambda _: False
    proxy.before = lambda request, _: 400 if request.startswith("POST") and proxy.requests.count(request) > 1 else None
    project.rows(f"INSERT INTO {managed} VALUES (52, NULL, 5)")
    max((project.root / published / "_delta_log").glob("*0[0-9].json")).unlink()
    agree([22, 205, "g2"])
    proxy.before = lambda *_: None
    for number in range(8):
        project.rows(f"INSERT INTO {managed} VALUES ({60 + number}, NULL, 1)")
    spark.sql(f"DELETE FROM {managed} WHERE id = 60")
    agree([29, 212, "g2"])
    assert list((project.root / published / "_delta_log").glob("*10.checkpoint.*"))


def test_lent_credentials_are_used_renewed_and_never_shown(project, schema, unity, proxy, seaweed, monkeypatch):
    url = f"s3://theirs/{schema}"
    options = servers.credentials(seaweed.s3_port) | {"AWS_ALLOW_HTTP": "true"}
    write_deltalake(url, pa.table({"n": [1, 2]}), storage_options=options)
    unity.call("POST", "schemas", {"catalog_name": "prod", "name": schema})
    column = {"name": "n", "type_text": "bigint", "type_name": "LONG", "position": 0}
    column["type_json"] = json.dumps({"name": "n", "type": "long", "nullable": True, "metadata": {}})
    names = {"catalog_name": "prod", "schema_name": schema, "name": "t", "columns": [column]}
    unity.call(
        "POST", "tables", names | {"table_type": "EXTERNAL", "data_source_format": "DELTA", "storage_location": url}
    )

    def short_lived(request, body):
        if "credentials" not in request:
            return body
        lent = json.loads(body) | {"expiration_time": int(time.time() * 1000) + 400}
        # The S3 server issued no such token, and would refuse it.
        del lent["aws_temp_credentials"]["session_token"]
        return json.dumps(lent).encode()

    with servers.proxy(seaweed.s3_port) as store:
        keys = set()
        store.before = lambda _, headers: keys.add(headers["authorization"].split("=")[1].split("/")[0]) or time.sleep(
            0.3
        )
        own = {"AWS_ACCESS_KEY_ID": "ours-key", "AWS_SECRET_ACCESS_KEY": "ours-secret", "ATOLL_LOG": "trace"}
        for name, value in (servers.credentials(store.port) | own).items():
            monkeypatch.setenv(name, value)
        proxy.edits = short_lived
        done = project.run(
            "sql", f"INSERT INTO prod.{schema}.t VALUES (4); SELECT sum(n) AS total FROM prod.{schema}.t"
        )
    assert done.stdout.split() == ["total", "7"] and keys == {"theirs-key"}, done.stderr[-2000:]
    assert sum("credentials" in request for request in proxy.requests) > 2
    assert "theirs-secret" not in done.stderr
