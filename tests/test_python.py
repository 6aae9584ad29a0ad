"""The Python API gives the same answers on a folder and on a service."""

import datetime
import decimal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import atoll
from harness.connected import WAYS, connected
from harness.service import Service


@pytest.fixture(params=WAYS)
def api(request, project):
    project.rows("CREATE TABLE t (k STRING, v INT) AS VALUES ('a', 1), ('a', 2), ('b', 4)")
    project.model("totals", "SELECT k, sum(v) AS total FROM t GROUP BY k")
    project.model("top", "SELECT max(total) AS most FROM totals")
    with connected(project, request.param) as api:
        yield api


def test_a_project_is_refreshed_explained_and_verified(api):
    assert [(model.name, model.depends_on, model.sources) for model in api.models()] == [
        ("totals", [], ["t"]),
        ("top", ["totals"], []),
    ]
    assert [model.status for model in api.status()] == ["unbuilt", "unbuilt"]
    assert [(model.strategy, model.reason) for model in api.refresh()] == [("full", "first build")] * 2

    api.sql("INSERT INTO t VALUES ('b', 8)")
    assert [(model.name, model.status) for model in api.status("totals")] == [("totals", "behind")]
    assert [(model.incremental, model.strategy) for model in api.explain(["totals"])] == [(True, "incremental")]
    [totals] = api.refresh("totals", strategy="incremental")
    assert (totals.strategy, totals.rows_inserted, totals.rows_deleted) == ("incremental", 1, 1)
    assert [(model.status, model.rows) for model in api.verify(["totals", "top"])] == [("matches", 2), ("matches", 1)]
    assert [model.strategy for model in api.refresh("+top", full_refresh=True)] == ["full", "full"]
    assert api.sql("SELECT * FROM top").to_pylist() == [{"most": 12}]


def test_a_result_keeps_its_types(api):
    table = api.sql("""SELECT 1.50 AS n, DATE '2024-02-29' AS day, TIMESTAMP '2024-02-29 12:00:00' AS at, x'00ff' AS b,
                       array(1, NULL) AS a, named_struct('é', 'ü') AS s, map('k', 2) AS m, NULL AS nothing""")
    noon = datetime.datetime(2024, 2, 29, 12, tzinfo=datetime.UTC)
    values = [decimal.Decimal("1.50"), noon.date(), noon, b"\x00\xff", [1, None], {"é": "ü"}, [("k", 2)], None]
    assert list(table.to_pylist()[0].values()) == values
    assert api.sql("SELECT v FROM t WHERE false").schema.types == [pa.int32()]
    assert api.sql("SELECT * FROM range(300000)").num_rows == 300_000


def test_a_mistake_is_raised_with_its_place_and_a_warning_is_warned(api):
    with pytest.raises(atoll.AtollError) as raised:
        api.sql("SELECT\n  totl FROM (SELECT 1 AS total)")
    assert (raised.value.line, raised.value.column, raised.value.help) == (2, 3, "did you mean `total`?")
    with pytest.raises(atoll.AtollError, match="--help"):
        api.refresh("--help")
    with pytest.warns(atoll.AtollWarning, match="spark.sql.shuffle.partitions"):
        api.sql("SET spark.sql.shuffle.partitions = 4; SELECT 1")


def test_a_model_that_fails_is_raised_with_the_reports_on_all(api, project):
    project.model("top", "SELECT max(totl) AS most FROM totals")
    with pytest.raises(atoll.RefreshFailed, match="top: no column `totl`") as raised:
        api.refresh()
    totals, top = raised.value.models
    assert (totals.status, top.status, top.error.file) == ("refreshed", "failed", "models/top.sql")
    assert api.explain("top")[0].error.line == 1


def test_a_table_that_differs_is_raised(api, project):
    api.refresh("totals")
    project.warehouse.delta("totals").delete("k = 'a'")
    with pytest.raises(atoll.Mismatch, match="totals: 1 missing, 0 unexpected"):
        api.verify("totals")


def test_a_query_is_rewritten(api):
    assert api.rewrite("SELECT v FROM t").incremental_table_names == ["t_delta"]
    rewritten = api.rewrite("SELECT sum(n) AS n FROM u", schema="CREATE TABLE u (n INT)", mode="weighted", to="duckdb")
    assert rewritten.weight_column in rewritten.incremental_maintenance_sql
    with pytest.raises(atoll.AtollError, match="no column `w`"):
        api.rewrite("SELECT w FROM t")


def test_a_refresh_is_cancelled_from_another_thread(api, project):
    project.model("endless", "SELECT max(a.id ^ b.id) AS n FROM range(3000000) a, range(3000000) b")
    with ThreadPoolExecutor() as pool:
        refresh = pool.submit(api.refresh, "endless")
        while not refresh.done():
            time.sleep(0.05)
            api.cancel()
        with pytest.raises(atoll.Cancelled):
            refresh.result()


def test_what_cannot_be_reached_says_why(project, monkeypatch):
    with Service(project.root, token="right") as service, pytest.raises(atoll.Unreachable, match="refused the token"):
        atoll.connect(service.url, token="wrong").status()
    with socket.socket() as unheard, pytest.raises(atoll.Unreachable, match="did not answer"):
        unheard.bind(("127.0.0.1", 0))
        atoll.connect(f"http://127.0.0.1:{unheard.getsockname()[1]}").status()
    monkeypatch.setenv("PATH", str(project.root))
    with pytest.raises(atoll.Unreachable, match="no `atoll` on the PATH"):
        atoll.connect(project.root).status()
