"""Coral's other endpoints, as its clients call them."""

import json
from xml.etree import ElementTree

import pytest

from harness.service import Service
from harness.warehouse import connect

DECLARE, TRANSLATE = "/api/catalog-ops/execute", "/api/translations/translate"
DRAW = "/api/visualizations/generategraphs"


@pytest.fixture
def coral(project):
    with Service(project.root) as service:
        for statement in [
            "CREATE DATABASE IF NOT EXISTS db",
            "CREATE TABLE IF NOT EXISTS db.a (id INT, xs ARRAY<INT>) PARTITIONED BY (day STRING) STORED AS ORC",
            "create table b (id int, note string)",
            "CREATE VIEW db.firsts (id, x) AS SELECT id, xs[0] FROM db.a",
        ]:
            reply = service.send("POST", DECLARE, statement.encode())
            assert (reply.status, reply.text) == (200, "Creation successful")
        yield service


def translation(service, **fields):
    reply = service.send("POST", TRANSLATE, json.dumps(fields).encode())
    assert reply.status == 200, reply.text
    return reply.text.splitlines()


def test_a_translation_is_four_lines(coral):
    query = "SELECT x, note FROM db.firsts f JOIN default.b ON f.id = b.id"
    *heads, _ = translation(coral, sourceLanguage="hive", targetLanguage="trino", query=query)
    assert heads == ["Original query in Hive QL:", query, "Translated to Trino SQL:"]
    db = connect()
    db.execute("""CREATE SCHEMA db; CREATE TABLE db.a AS SELECT 1 AS id, [7, 8] AS xs;
        CREATE SCHEMA "default"; CREATE TABLE "default".b AS SELECT 1 AS id, 'n' AS note""")
    assert db.sql(translation(coral, sourceLanguage="hive", targetLanguage="duckdb", query=query)[3]).fetchall() == [
        (7, "n")
    ]


def test_an_incremental_translation_names_changes_beside_their_tables(coral):
    fields = {"sourceLanguage": "trino", "targetLanguage": "duckdb", "rewriteType": "INCREMENTAL"}
    sql = translation(coral, query="SELECT xs[1] FROM db.a WHERE day = 'x'", **fields)[3]
    db = connect()
    db.execute("CREATE SCHEMA db; CREATE TABLE db.a_delta AS SELECT [7, 8] AS xs, 'x' AS day")
    assert db.sql(sql).fetchall() == [(7,)]


def test_a_rewrite_sees_declared_tables_and_the_projects(coral, project):
    project.warehouse.create("own", "id INT")
    assert coral.send("POST", DECLARE, json.dumps("CREATE VIEW v AS SELECT * FROM own").encode()).status == 200
    status, answer = coral.rewrite(query="SELECT day FROM db.a JOIN v USING (id)")
    assert (status, answer["incremental_table_names"]) == (200, ["db_a_delta", "own_delta"])


def test_a_name_is_declared_anew_unless_it_says_otherwise(coral):
    for statement in ("CREATE TABLE b (new INT)", "CREATE TABLE IF NOT EXISTS b (newer INT)"):
        assert coral.send("POST", DECLARE, statement.encode()).status == 200
    assert [coral.rewrite(query=f"SELECT {name} FROM b")[0] for name in ("note", "new", "newer")] == [400, 200, 400]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (b"DROP TABLE b", "CREATE TABLE"),
        (b"", "CREATE TABLE"),
        (b"\xff", "UTF-8"),
        (b"CREATE TABLE c (k INTGER)", "INTGER"),
        (b"CREATE VIEW v AS SELECT nope FROM b", "nope"),
    ],
)
def test_other_statements_are_refused(coral, statement, words):
    status, answer = coral.request("POST", DECLARE, statement)
    assert status == 400 and words in answer["error"]["message"]


def test_declarations_that_are_not_used_make_way(coral):
    for number in range(10):
        assert coral.send("POST", DECLARE, f"CREATE TABLE t{number} (k INT){' ' * 10**6}".encode()).status == 200
        assert coral.rewrite(query="FROM b")[0] == 200
    assert [coral.rewrite(query=f"FROM {name}")[0] for name in ("t0", "t9")] == [400, 200]


@pytest.mark.parametrize(("rewrite", "count"), [(None, 2), ("none", 2), ("incremental", 4)])
def test_pictures_before_and_after_the_rewrite(coral, rewrite, count):
    query = "SELECT '<script>&' AS s FROM db.a JOIN b USING (id)"
    status, ids = coral.post(DRAW, sourceLanguage="hive", query=query, rewriteType=rewrite)
    assert status == 200
    assert list(ids) == ["sqlNodeImageID", "relNodeImageID", "postRewriteSqlNodeImageID", "postRewriteRelNodeImageID"]
    replies = [coral.send("GET", f"/api/visualizations/{id}") for id in ids.values() if id]
    assert [reply.headers["Content-Type"] for reply in replies] == ["image/svg+xml"] * count
    for reply in replies:
        assert "<script>&" in "".join(ElementTree.fromstring(reply.text).itertext())


@pytest.mark.parametrize("id", ["00000000-0000-0000-0000-000000000000", "..%2Fatoll.toml"])
def test_an_unknown_picture(service, id):
    assert service.request("GET", f"/api/visualizations/{id}")[0] == 404
