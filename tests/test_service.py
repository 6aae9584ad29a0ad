"""The service for orchestrators: refreshes, the project's state, SQL, and what it tells of itself."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from openapi_spec_validator import validate
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness.service import Service

REFRESHES = "/api/refreshes"
ENDLESS = "SELECT max(a.id ^ b.id) AS n FROM range(3000000) a, range(3000000) b"


@pytest.fixture
def shop(project):
    project.warehouse.create("t", "k INT, v INT")
    project.warehouse.insert("t", "(1, 1), (2, -2)")
    project.model(
        "good", "CREATE MATERIALIZED VIEW good (CONSTRAINT up EXPECT (v > 0) ON VIOLATION DROP ROW) AS FROM t"
    )
    project.model("total", "SELECT sum(v) AS v FROM good")
    with Service(project.root) as service:
        yield service


def ended(service, refresh):
    while not refresh["ended_at"]:
        refresh = service.get(f"{REFRESHES}/{refresh['id']}?wait=60")
    return refresh


def refreshed(service, **fields):
    status, refresh = service.post(REFRESHES, **fields)
    assert status == 202, refresh
    return ended(service, refresh)


def running(service, **fields):
    _, refresh = service.post(REFRESHES, **fields)
    while refresh["status"] == "queued":
        refresh = service.get(f"{REFRESHES}/{refresh['id']}?wait=1")
    assert refresh["status"] == "running", refresh
    return refresh


def test_a_refresh_is_started_and_polled(shop, project):
    reply = shop.send("POST", REFRESHES)
    assert reply.status == 202 and ended(shop, shop.get(reply.headers["Location"]))["status"] == "succeeded"
    project.warehouse.insert("t", "(3, 30)")
    refresh = refreshed(shop, select=["+total"], strategy="incremental")
    assert [(model["name"], model["strategy"]) for model in refresh["models"]] == [
        ("good", "incremental"),
        ("total", "incremental"),
    ]
    assert project.warehouse.read("total").to_pylist() == [{"v": 31}]
    assert shop.get(f"{REFRESHES}?limit=1") == {"refreshes": [refresh]}


def test_one_key_starts_one_refresh(shop):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: shop.post(REFRESHES, "night 1", full_refresh=True), range(8)))
    assert sorted(status for status, _ in answers) == [200] * 7 + [202]
    assert len({refresh["id"] for _, refresh in answers}) == len(shop.get(REFRESHES)["refreshes"]) == 1
    assert shop.post(REFRESHES, "night 1", select=["good"])[0] == 409
    assert shop.post(REFRESHES, "night 2", full_refresh=True)[0] == 202


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"select": ["totl"]}, "did you mean `total`"),
        ({"strategy": "quick"}, "quick"),
        ({"vars": {"a": "b"}}, "vars"),
        ({"now": "soon"}, "JSON"),
    ],
)
def test_a_bad_refresh_is_not_started(shop, fields, words):
    status, answer = shop.post(REFRESHES, **fields)
    assert status == 400 and words in str(answer)
    assert shop.get(REFRESHES) == {"refreshes": []}


def test_a_model_that_fails_fails_the_refresh(shop, project):
    project.model("broken", "SELECT nope FROM t")
    refresh = refreshed(shop)
    errors = [model["error"]["file"] for model in refresh["models"] if model["status"] == "failed"]
    assert (refresh["status"], errors) == ("failed", ["models/broken.sql"])


def test_a_refresh_is_cancelled_while_it_waits_or_runs(shop, project):
    project.model("endless", ENDLESS)
    first = running(shop, select=["endless"])
    second, third = (shop.post(REFRESHES, select=[terms])[1] for terms in ("endless", "+total"))
    assert shop.get("/health")["status"] == "ok" and shop.rewrite(query="FROM t")[0] == 200
    for refresh in (second, first):
        assert shop.post(f"{REFRESHES}/{refresh['id']}/cancel")[1]["status"] == "cancelled"
    assert ended(shop, third)["status"] == "succeeded"
    assert shop.post(f"{REFRESHES}/{third['id']}/cancel")[1]["status"] == "succeeded"
    assert shop.post(f"{REFRESHES}/other/cancel")[0] == 404


def test_what_a_cancelled_refresh_got_done_is_reported_and_logged(shop, project):
    project.model("endless", ENDLESS)
    refresh = running(shop, select=["good", "endless"])
    while not refresh["models"]:
        refresh = shop.get(f"{REFRESHES}/{refresh['id']}?wait=1")
    refresh = shop.post(f"{REFRESHES}/{refresh['id']}/cancel")[1]
    assert (refresh["status"], [model["name"] for model in refresh["models"]]) == ("cancelled", ["good"])
    [event] = shop.get("/api/models/good/history")["events"]
    assert event["expectations"][0]["failed_rows"] == 1


def test_a_full_queue_says_when_to_come_back(shop, project):
    project.model("endless", ENDLESS)
    running(shop, select=["endless"])
    replies = [shop.send("POST", REFRESHES) for _ in range(65)]
    assert [reply.status for reply in replies] == [202] * 64 + [429] and replies[-1].headers["Retry-After"]


def test_work_is_stopped_at_the_time_limit(project):
    project.model("endless", ENDLESS)
    with Service(project.root, "--timeout", "1s") as service:
        for _ in range(2):
            assert "time limit" in refreshed(service)["error"]["message"]
        assert service.post("/api/sql", sql=ENDLESS)[0] == 503


def test_a_stop_does_not_wait_for_ever(shop, project):
    project.model("endless", ENDLESS)
    running(shop, select=["endless"])
    shop.process.send_signal(signal.SIGTERM)
    assert shop.process.wait(120) == 0


def test_the_project_is_shown_as_the_commands_show_it(shop, project):
    refreshed(shop)
    for route, command in [
        ("status", ["status"]),
        ("explain?select=+total", ["explain", "+total"]),
        ("graph", ["graph"]),
    ]:
        assert shop.get(f"/api/{route}") == json.loads(project.output(*command, "--json"))
    assert shop.send("GET", "/api/graph?format=mermaid").text == project.output("graph", "--format", "mermaid")
    assert [model["name"] for model in shop.get("/api/models?select=good+")["models"]] == ["good", "total"]
    assert shop.get("/api/models/TOTAL").items() >= {"depends_on": ["good"], "file": "models/total.sql"}.items()
    for path, status in [
        ("models/no", 404),
        ("models/no'/history", 404),
        ("graph?format=png", 400),
        ("status?x=1", 400),
    ]:
        assert shop.request("GET", f"/api/{path}")[0] == status


def test_history_holds_the_commands_refreshes_too(shop, project):
    assert shop.get("/api/models/good/history") == {"events": []}
    refreshed(shop)
    project.warehouse.insert("t", "(3, -3)")
    project.output("refresh")
    events = shop.get("/api/models/good/history")["events"]
    assert [event["expectations"][0]["failed_rows"] for event in events] == [2, 1]


def test_sql(shop, project):
    assert shop.post("/api/sql", sql="INSERT INTO t VALUES (3, 3)")[0] == 200
    query = "SELECT k, v / 2 AS half FROM t ORDER BY k"
    assert shop.post("/api/sql", sql=query) == (
        200,
        json.loads(project.output("sql", "--json", query)) | {"warnings": []},
    )
    status, answer = shop.post("/api/sql", sql="SELECT\n  nope FROM t")
    assert (status, answer["error"]["line"], answer["error"]["column"]) == (400, 2, 3)
    status, answer = shop.post("/api/sql", sql="SELECT repeat('x', 20000) FROM range(4000)")
    assert status == 422 and "64 MiB" in answer["error"]["message"]


def test_metrics_and_the_log(shop, project):
    project.model("odd", 'CREATE MATERIALIZED VIEW `a"b` AS FROM t')
    refreshed(shop)
    shop.send("GET", "/api/models/hush?hush")
    families = text_string_to_metric_families(shop.send("GET", "/metrics").text)
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert (
        samples["atoll_refreshes_total", "succeeded"]
        == samples["atoll_http_requests_total", "/api/models/{name}", "404"]
        == 1
    )
    assert samples["atoll_model_rows_total", 'a"b', "inserted"] == 2
    events = [json.loads(line) for line in shop.log.read_text().splitlines()]
    assert {event["model"]: event["rows_inserted"] for event in events if "model" in event}["good"] == 1
    assert "hush" not in shop.log.read_text()


def test_openapi_is_valid_and_describes_the_answers(shop):
    api = shop.get("/openapi.json")
    validate(api)
    assert {REFRESHES, "/api/incremental/rewrite", "/api/sql", "/health"} <= api["paths"].keys()
    assert refreshed(shop).keys() == set(api["components"]["schemas"]["Refresh"]["properties"]) - {"error"}
