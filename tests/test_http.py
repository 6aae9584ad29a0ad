"""The service's contract. test_queries.py and test_random.py check the rows that its SQL gives."""

import json
import signal
import socket

import pytest

from harness.churn import Query, check_rewrites
from harness.rows import bag
from harness.service import REWRITE, Service
from harness.warehouse import connect

SCHEMA = "CREATE TABLE t (k INT, v INT)"


def test_health(service):
    status, answer = service.request("GET", "/health")
    assert (status, answer["status"]) == (200, "ok")


def test_tables_come_from_the_project_and_in_the_order_asked(project):
    with Service(project.root) as service:
        for table in ("shop.a", "shop.b", "shop.c"):
            project.warehouse.create(table, "k INT, note STRING")
        query = "SELECT k FROM shop.a JOIN shop.b USING (k) JOIN shop.c USING (k) WHERE a.note = 'shop.a'"
        status, answer = service.rewrite(query=query, tableNames=["shop.c"], language="SPARK")
    assert status == 200, answer
    assert answer["underscore_delimited_table_names"] == ["shop_c", "shop_a", "shop_b"]
    assert answer["incremental_table_names"] == ["shop_c_delta", "shop_a_delta", "shop_b_delta"]
    assert "'shop.a'" in answer["incremental_maintenance_sql"]


def test_the_command_prints_the_same_answer(project, service):
    project.write("schema.sql", SCHEMA)
    query = "SELECT k, max(v) FROM t GROUP BY k"
    printed = project.output("rewrite", query, "--schema", "schema.sql", "--mode", "weighted", "--json")
    assert (200, json.loads(printed)) == service.rewrite(query=query, schema=SCHEMA, mode="weighted")


def test_made_up_names_avoid_the_users(service):
    tables = ["a.b_c", "a_b.c", "t", "t_delta", "combined"]
    schema = "".join(f"CREATE TABLE {table} (k INT, _weight INT);" for table in tables)
    query = "SELECT sum(_weight) AS _weight_2 FROM (" + " UNION ALL ".join(f"FROM {table}" for table in tables) + ")"
    status, answer = service.rewrite(query=query, schema=schema, mode="weighted", targetLanguage="DuckDB")
    assert status == 200, answer
    assert answer["weight_column"] == "_weight_3"
    db = connect()
    names = zip(answer["underscore_delimited_table_names"], answer["incremental_table_names"], strict=True)
    for index, (before, change) in enumerate(names):
        db.execute(f"CREATE TABLE {before} AS SELECT 0 AS k, {10**index} AS _weight")
        db.execute(f"CREATE TABLE {change} AS SELECT *, 2 AS _weight_3 FROM {before}")
    assert bag(db.sql(answer["incremental_maintenance_sql"]).to_arrow_table()) == {(11111, -1): 1, (33333, 1): 1}


def test_odd_names_and_strings_stay_text(service):
    query = r"""SELECT `a "b`` c` AS `select`, 'it\'s \\ "\n' AS note FROM `order`"""
    schema = 'CREATE TABLE `order` (`a "b`` c` INT)'
    _, answer = service.rewrite(query=query, schema=schema, targetLanguage="duckdb")
    db = connect()
    db.execute('CREATE TABLE order_delta AS SELECT 1 AS "a ""b` c"')
    rows = db.sql(answer["incremental_maintenance_sql"]).to_arrow_table().to_pylist()
    assert rows == [{"select": 1, "note": "it's \\ \"\n"}]


def test_results_keep_sparks_types_in_duckdb(service):
    query = "SELECT k, sum(v), count(*), sum(v * 0.5), avg(v), rank() OVER (ORDER BY k), 1L FROM t GROUP BY k"
    _, answer = service.rewrite(query=query, schema=SCHEMA, mode="weighted", targetLanguage="duckdb")
    db = connect()
    db.execute(f"{SCHEMA}; CREATE TABLE t_delta (k INT, v INT, _weight BIGINT)")
    types = " ".join(map(str, db.sql(answer["incremental_maintenance_sql"]).types))
    assert types == "INTEGER BIGINT BIGINT DECIMAL(22,1) DOUBLE INTEGER BIGINT BIGINT"


def test_the_clock_is_a_table(service):
    query, schema = "SELECT d FROM t WHERE d >= current_date - 1", "CREATE TABLE t (d DATE)"
    _, answer = service.rewrite(query=query, schema=schema, mode="weighted", targetLanguage="duckdb")
    assert answer["incremental_table_names"] == ["t_delta", "atoll_clock_delta"]
    db = connect()
    db.execute("""
        CREATE TABLE t AS SELECT DATE '2024-05-01' + i::INT AS d FROM range(4) days(i);
        CREATE TABLE t_delta (d DATE, _weight BIGINT);
        CREATE TABLE atoll_clock AS SELECT TIMESTAMPTZ '2024-05-02 09:00:00' AS now;
        CREATE TABLE atoll_clock_delta AS
            SELECT now, -1 AS _weight FROM atoll_clock UNION ALL SELECT now + INTERVAL 1 DAY, 1 FROM atoll_clock""")
    net = f"SELECT day(d), sum(_weight) AS w FROM ({answer['incremental_maintenance_sql']}) GROUP BY d HAVING w <> 0"
    assert db.sql(net).fetchall() == [(1, -1)]


@pytest.mark.parametrize(
    ("fields", "status", "words", "place"),
    [
        ({"query": "SELECT k,\n  FROM t"}, 400, "expected an expression", ("query", 2, 3)),
        ({"query": "SELECT vv FROM t"}, 400, "did you mean `v`", ("query", 1, 8)),
        ({"query": "SELECT k FROM tt"}, 400, "`tt`", ("query", 1, 15)),
        ({"query": "SELECT frobnicate(k) FROM t"}, 400, "frobnicate", ("query", 1, 8)),
        ({"query": "DELETE FROM t"}, 400, "SELECT", ("query", 1, 1)),
        ({"query": ""}, 400, "SELECT", ("query", 1, 1)),
        ({"query": "FROM t", "schema": "CREATE TABLE t (k INTGER)"}, 400, "INTGER", ("schema", 1, None)),
        ({"query": "FROM t", "mode": "merge"}, 400, "merge", None),
        ({"query": "FROM t", "targetLanguage": "cobol"}, 400, "cobol", None),
        ({"query": 7}, 400, "string", None),
        ({}, 400, "query", None),
        ({"query": "SELECT count(*) FROM t"}, 422, "weighted", None),
        ({"query": "SELECT uuid() FROM t", "mode": "weighted"}, 422, "uuid", None),
    ],
)
def test_a_bad_request_is_told_why(service, fields, status, words, place):
    actual, answer = service.rewrite(**{"schema": SCHEMA, **fields})
    error = answer["error"]
    assert actual == status and words in f"{error['message']} {error.get('help')}", answer
    if place:
        assert (error["field"], error["line"], place[2] and error["column"]) == place


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("POST", REWRITE, b'{"query": ', 400, "JSON"),
        ("POST", REWRITE, b"\xff\xfe", 400, "JSON"),
        ("POST", REWRITE, b" " * (2**20 + 1), 413, "1 MiB"),
        ("GET", REWRITE, None, 405, "GET"),
        ("GET", "/nowhere", None, 404, REWRITE),
    ],
    ids=["cut short", "not text", "too large", "wrong method", "wrong path"],
)
def test_every_refusal_is_json(service, method, path, body, status, words):
    actual, answer = service.request(method, path, body)
    assert actual == status and words in answer["error"]["message"]


NESTED = {
    "parentheses": lambda n: "SELECT " + "(" * n + "k" + ")" * n + " FROM t",
    "operators": lambda n: "SELECT k" + " - v" * n + " FROM t",
    "calls": lambda n: "SELECT " + "abs(" * n + "k" + ")" * n + " FROM t",
    "subqueries": lambda n: "SELECT k FROM (" * n + "FROM t" + ")" * n,
    "unions": lambda n: "SELECT k FROM t" + " UNION ALL SELECT v FROM t" * n,
}


@pytest.mark.parametrize("shape", NESTED)
def test_nesting_works_up_to_the_limit(service, shape):
    status, answer = service.rewrite(query=NESTED[shape](1000), schema=SCHEMA)
    assert status == 200, answer
    for depth in (1001, 30_000):
        status, answer = service.rewrite(query=NESTED[shape](depth), schema=SCHEMA)
        assert status == 400 and "nesting limit" in answer["error"]["message"]


def test_a_stop_lets_a_request_in_progress_end(project):
    body = json.dumps({"query": "FROM t", "schema": SCHEMA}).encode()
    head = f"POST {REWRITE} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    with Service(project.root) as service, socket.create_connection(("127.0.0.1", service.port), 60) as client:
        client.sendall(head.encode())
        replies = client.makefile("rb")
        assert b"100 Continue" in replies.readline()
        service.process.send_signal(signal.SIGTERM)
        client.sendall(body)
        assert b"t_delta" in replies.read()
        assert service.process.wait(60) == 0


def test_a_recursive_query_is_recomputed(project, service, caller):
    sql = """WITH RECURSIVE chain(k, steps) AS (
        SELECT k, 0 FROM a WHERE n > 1
        UNION ALL SELECT b.k, steps + 1 FROM chain JOIN b ON b.k = chain.k + 1 WHERE b.n IN (SELECT n FROM c))
        SELECT steps, count(*) AS paths FROM chain GROUP BY steps"""
    check_rewrites(service, caller, project.warehouse, [Query("paths", sql, sql)], "weighted", seed=1)
