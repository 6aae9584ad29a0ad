"""Streaming tables, flows, expectations, and the commands around them."""

import json
import shutil
import signal
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from harness.project import binary

EXAMPLE = Path(__file__).parent.parent / "examples" / "shop"


def rows(project, table, *columns):
    found = project.warehouse.read(table)
    return sorted((tuple(row.values()) for row in found.select(columns or found.column_names).to_pylist()), key=str)


def failure(project, model, *flags):
    report = project.refresh(*flags)[model]
    assert report["status"] == "failed", report
    return f"{report['reason']} {report['error'].get('help')}"


@pytest.fixture
def feed(project):
    project.warehouse.create("t", "id INT, v INT")
    project.warehouse.insert("t", "(1, 10)")
    project.model("s", "CREATE STREAMING TABLE s AS SELECT * FROM STREAM(t)")
    project.output("refresh")
    return project


def test_the_example_goes_from_files_to_gold(project):
    shutil.copytree(EXAMPLE / "models", project.root / "models", dirs_exist_ok=True)
    revenue = {
        1: [("Lisbon", 2, "55.50"), ("Porto", 1, "99.90")],
        2: [("Braga", 1, "1200.00"), ("Lisbon", 2, "58.50"), ("Porto", 1, "99.90")],
        3: [("Braga", 2, "1225.00"), ("Faro", 1, "99.90"), ("Lisbon", 1, "18.50")],
    }
    for batch, expected in revenue.items():
        shutil.copytree(EXAMPLE / "batches" / str(batch), project.root / "landing", dirs_exist_ok=True)
        reports = project.refresh()
        assert {report["strategy"] for report in reports.values()} == {"full" if batch == 1 else "incremental"}
        assert rows(project, "revenue_by_city") == [(city, n, Decimal(total)) for city, n, total in expected]
        verdicts = json.loads(project.output("verify", "--json"))["models"]
        assert [verdict["status"] for verdict in verdicts].count("matches") == 4
    assert rows(project, "customers_by_city") == [("Braga", 1), ("Faro", 1)]
    assert {report["status"] for report in project.refresh().values()} == {"unchanged"}

    violations = "SELECT e.name, e.failed_rows FROM atoll.event_log LATERAL VIEW explode(expectations) AS e"
    assert project.rows(f"{violations} WHERE e.failed_rows > 0 ORDER BY 1") == [["is_paid_for", 1], ["is_plausible", 1]]
    assert project.rows("SELECT count(DISTINCT run_id), count(*) FROM atoll.event_log") == [[3, 18]]

    lineage = {model["name"]: model for model in json.loads(project.output("lineage", "--json"))["models"]}
    assert lineage["raw_orders"]["inputs"] == ["'landing/orders'"]
    assert lineage["revenue_by_city"]["columns"][2]["origins"] == [{"table": "orders", "column": "amount"}]
    assert {"table": "raw_customers", "column": "changed_at"} in lineage["customer_history"]["columns"][3]["origins"]


def test_a_stream_takes_each_appended_row_once_through_compaction(feed):
    feed.warehouse.insert("t", "(2, 20)")
    feed.warehouse.delta("t").optimize.compact()
    feed.warehouse.insert("t", "(2, 20)")
    assert feed.refresh()["s"]["rows_inserted"] == 2
    assert feed.refresh("--strategy", "full")["s"]["status"] == "unchanged"
    assert rows(feed, "s") == [(1, 10), (2, 20), (2, 20)]


def test_a_change_in_a_stream_names_the_ways_out(feed):
    feed.warehouse.insert("t", "(2, 20)")
    feed.warehouse.delete("t", "id = 2")
    feed.warehouse.insert("t", "(3, 30)")
    message = failure(feed, "s")
    assert "materialized view" in message and "SKIPCHANGECOMMITS" in message
    feed.model("s", "CREATE STREAMING TABLE s AS SELECT t.* FROM STREAM t WITH (SKIPCHANGECOMMITS)")
    feed.output("refresh")
    assert rows(feed, "s") == [(1, 10), (2, 20), (3, 30)]


def test_a_stream_joins_tables_as_they_are_at_the_time(feed):
    feed.warehouse.create("names", "id INT, name STRING")
    feed.model("view", "CREATE TEMPORARY VIEW v AS SELECT * FROM STREAM(LIVE.s)")
    feed.model("named", "CREATE STREAMING TABLE named AS SELECT v.id, name FROM v LEFT JOIN names USING (id)")
    feed.output("refresh")
    feed.warehouse.insert("names", "(1, 'a'), (2, 'b')")
    assert feed.refresh()["named"]["status"] == "unchanged"
    feed.warehouse.insert("t", "(2, 0)")
    feed.output("refresh")
    assert rows(feed, "named") == [(1, None), (2, "b")]


def test_flows_keep_their_own_progress_and_a_backfill_runs_once(feed):
    feed.warehouse.create("old", "v INT, id INT, note STRING")
    feed.warehouse.insert("old", "(0, 0, 'x')")
    feed.model("a_backfill", "CREATE FLOW backfill AS INSERT INTO ONCE s BY NAME SELECT * FROM old")
    feed.output("refresh")
    shutil.rmtree(feed.warehouse.path("old"))
    feed.warehouse.insert("t", "(2, 20)")
    feed.output("refresh")
    assert rows(feed, "s") == [(0, 0, "x"), (1, 10, None), (2, 20, None)]


def test_only_a_full_refresh_empties_a_streaming_table(feed):
    feed.warehouse.create("t", "id INT, v INT")
    feed.warehouse.insert("t", "(5, 50)")
    assert "made again" in failure(feed, "s")
    feed.model("s", "SELECT * FROM t")
    assert "--full-refresh" in failure(feed, "s")
    protected = "CREATE STREAMING TABLE s TBLPROPERTIES (pipelines.reset.allowed = false) AS SELECT * FROM STREAM t"
    feed.model("s", protected)
    assert "made again" in failure(feed, "s", "--full-refresh")
    assert rows(feed, "s") == [(1, 10)]

    feed.model("s", protected.replace("false", "true"))
    feed.output("refresh", "--full-refresh")
    assert rows(feed, "s") == [(5, 50)]


def test_lost_progress_fails_rather_than_repeat_rows(feed):
    shutil.rmtree(feed.warehouse.path("s") / "_atoll")
    assert "is lost" in failure(feed, "s")
    assert rows(feed, "s") == [(1, 10)]


@pytest.mark.parametrize(
    "statement, words",
    [
        ("CREATE STREAMING TABLE m AS SELECT id, v FROM STREAM t ORDER BY v LIMIT 3", "materialized view"),
        ("CREATE STREAMING TABLE m AS SELECT a.id FROM STREAM(t) a JOIN STREAM(t) b USING (id)", "two streams"),
        ("CREATE STREAMING TABLE m AS SELECT a.id FROM t a LEFT JOIN STREAM(t) b USING (id)", "a join that keeps"),
        ("CREATE STREAMING TABLE m AS SELECT * FROM t", "reads no stream"),
        ("CREATE STREAMING TABLE m", "nothing writes"),
        ("SELECT * FROM STREAM(t)", "only a streaming table"),
        ("CREATE FLOW f AS INSERT INTO m BY NAME SELECT * FROM STREAM t", "CREATE STREAMING TABLE m"),
        ("CREATE STREAMING TABLE m AS SELECT * FROM STREAM read_files('x', fromat => 'csv')", "`format`?"),
        ("CREATE STREAMING TABLE m AS SELECT * FROM STREAM read_files('x', format => 'csv')", "no file at `x`"),
        ("CREATE STREAMING TABLE m (CONSTRAINT c EXPECT (di > 0)) AS SELECT * FROM STREAM t", "`id`?"),
        ("CREATE STREAMING TABLE m; APPLY CHANGES INTO m FROM STREAM t KEYS (id)", "SEQUENCE BY"),
    ],
)
def test_what_cannot_stream_is_refused(project, statement, words):
    project.warehouse.create("t", "id INT, v INT")
    project.model("m", statement)
    assert words in failure(project, "m")
    assert project.run("validate").returncode == 1 and not project.warehouse.path("m").exists()


@pytest.mark.parametrize("kind, source", [("MATERIALIZED VIEW", "t"), ("STREAMING TABLE", "STREAM t")])
def test_expectations_warn_drop_and_fail(project, kind, source):
    project.warehouse.create("t", "id INT, v INT")
    project.warehouse.insert("t", "(1, 10), (2, NULL), (30, 5)")
    expectations = """CONSTRAINT small EXPECT (id < 10), CONSTRAINT positive EXPECT (v > 0) ON VIOLATION DROP ROW,
                      CONSTRAINT has_id EXPECT (id IS NOT NULL) ON VIOLATION FAIL UPDATE"""
    project.model("m", f"CREATE {kind} m ({expectations}) AS SELECT * FROM {source}")
    tallies = [tuple(tally.values()) for tally in project.refresh()["m"]["expectations"]]
    assert tallies == [("small", "warn", 2, 1), ("positive", "drop", 2, 1), ("has_id", "fail", 3, 0)]
    project.warehouse.insert("t", "(4, 4), (NULL, -77)")
    message = failure(project, "m")
    assert "has_id" in message and "-77" in message
    assert rows(project, "m") == [(1, 10), (30, 5)]


def test_racing_refreshes_repeat_no_row(feed):
    for number in range(2, 5):
        feed.warehouse.insert("t", f"({number}, 0)")
        racers = [subprocess.Popen([binary(), "refresh"], cwd=feed.root, stdout=subprocess.DEVNULL) for _ in range(3)]
        assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert rows(feed, "s", "id") == [(1,), (2,), (3,), (4,)]


def test_watch_follows_sources_and_ends_on_an_interrupt(feed):
    command = [binary(), "refresh", "--watch", "--interval", "0.1", "--json"]
    with subprocess.Popen(command, cwd=feed.root, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            for number in (2, 3):
                feed.warehouse.insert("t", f"({number}, 0)")
                assert json.loads(watcher.stdout.readline())["models"][0]["rows_inserted"] == 1
        finally:
            watcher.send_signal(signal.SIGINT)
        assert watcher.wait() == 0


def test_prune_drops_only_when_told_and_only_its_own(feed):
    feed.model("gone", "SELECT * FROM t")
    feed.model("reader", "SELECT * FROM s")
    feed.output("refresh")
    for name in ("gone", "s"):
        (feed.root / f"models/{name}.sql").unlink()
    listed = json.loads(feed.output("prune", "--json"))["tables"]
    assert [(table["name"], table["kept_because"]) for table in listed] == [("gone", None), ("s", "`reader` reads it")]
    feed.model("broken", "CREATE")
    assert feed.run("prune", "--drop").returncode == 1 and feed.warehouse.path("gone").exists()
    (feed.root / "models/broken.sql").unlink()
    feed.output("prune", "--drop")
    assert sorted(path.name for path in (feed.root / "lake").iterdir()) == ["_atoll", "reader", "s", "t"]


def test_a_new_project_validates_explains_and_refreshes(project):
    project.output("init", "new")
    for command in ("validate", "explain", "lineage", "status"):
        assert "revenue" in project.output(command, "-p", "new")
    assert not (project.root / "new/lake").exists()
    project.output("refresh", "-p", "new")
    project.write("new/landing/orders/second.csv", "order_id,ordered_on,amount\n4,2025-01-07,1\n")
    assert "1 new file" in project.output("status", "-p", "new")
    assert project.run("init", "new").returncode == 2


def test_a_view_over_a_stream_may_itself_be_read_with_stream(feed):
    feed.model("doubled", "CREATE TEMPORARY VIEW doubled AS SELECT id, 2 * v AS v FROM STREAM(t)")
    feed.model("again", "CREATE TEMPORARY VIEW again AS SELECT doubled.* FROM STREAM doubled")
    feed.model("c", "CREATE STREAMING TABLE c; APPLY CHANGES INTO c FROM STREAM(again) KEYS (id) SEQUENCE BY v")
    feed.model("a", "CREATE STREAMING TABLE a AS SELECT * FROM STREAM(again)")
    feed.output("refresh")
    feed.warehouse.insert("t", "(1, 11)")
    feed.output("refresh")
    assert rows(feed, "c") == [(1, 22)] and rows(feed, "a") == [(1, 20), (1, 22)]
    feed.model("doubled", "CREATE TEMPORARY VIEW doubled AS SELECT * FROM t")
    assert "is a view" in failure(feed, "a")
