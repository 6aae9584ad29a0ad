"""Models that state when they are to be refreshed, kept by the service. No test here depends on how soon that is."""

import json
import shutil

import pytest

from harness.project import until
from harness.service import Service

TOTAL = "SELECT sum(v) AS v FROM t"
OFTEN, NEVER = ("--interval", "0.1"), ("--interval", "100000")


@pytest.fixture
def project(project):
    project.rows("CREATE TABLE t AS SELECT 1 AS v")
    return project


def define(project, name, clause, query=TOTAL):
    project.model(name, f"CREATE MATERIALIZED VIEW {name} {clause} AS {query}")


def value(project, name):
    done = project.run("sql", "--json", f"SELECT v FROM {name}")
    return json.loads(done.stdout)["rows"][0][0] if done.returncode == 0 else None


def reaches(project, name, wanted):
    until(lambda: value(project, name) == wanted)


def add(project, amount):
    project.rows(f"INSERT INTO t VALUES ({amount})")


@pytest.mark.parametrize(
    "clause",
    [
        "SCHEDULE EVERY 1 SECOND",
        "SCHEDULE REFRESH CRON '* * * * * ?' AT TIME ZONE 'Asia/Tokyo'",
        "TRIGGER ON UPDATE",
        "TRIGGER ON UPDATE AT MOST EVERY INTERVAL 1 SECOND",
        "TARGET_LAG = '1 second'",
    ],
)
def test_a_model_is_built_and_kept_and_the_others_are_left_alone(project, clause):
    define(project, "above", "TARGET_LAG = DOWNSTREAM")
    define(project, "kept", clause, "SELECT v FROM above")
    define(project, "unread", "TARGET_LAG = DOWNSTREAM")
    define(project, "by_hand", "")
    with Service(project.root, *OFTEN) as service:
        reaches(project, "kept", 1)
        add(project, 2)
        reaches(project, "kept", 3)
        until(lambda: len(service.get("/api/models/kept/history")["events"]) == 2)
        assert service.get("/api/models/kept/history")["events"][0]["strategy"] == "incremental"
    assert [value(project, name) for name in ("unread", "by_hand")] == [None, None]


def test_a_model_waits_for_its_time_across_a_restart(project):
    waiting = {
        "every": "SCHEDULE EVERY 1 DAY",
        "cron": "SCHEDULE CRON '0 0 0 1 1 ? 2099'",
        "rests": "TRIGGER ON UPDATE AT MOST EVERY 1 HOUR",
        "lag": "TARGET_LAG = '1 hour'",
    }
    for name, clause in (waiting | {"witness": "TRIGGER ON UPDATE"}).items():
        define(project, name, clause)
    project.refresh()
    add(project, 2)
    with Service(project.root, *OFTEN):
        reaches(project, "witness", 3)
        add(project, 4)
        reaches(project, "witness", 7)
    assert [value(project, name) for name in waiting] == [1, 1, 1, 1]


def test_a_lag_counts_from_the_sources_but_respects_a_schedule(project):
    define(project, "plain", "")
    define(project, "daily", "SCHEDULE EVERY 1 DAY")
    define(project, "both", "TARGET_LAG = '1 second'", "SELECT 10 * plain.v + daily.v AS v FROM plain, daily")
    project.refresh()
    add(project, 2)
    with Service(project.root, *OFTEN) as service:
        reaches(project, "both", 31)
        until(lambda: 'atoll_model_lag_missed{model="both"} 1' in service.send("GET", "/metrics").text)
        both = service.get("/api/status")["models"][-1]
        assert (both["schedule"], both["target_lag_seconds"], both["lag_missed"]) == ("within 1s", 1, True)
        assert "late" in project.output("status")
        project.refresh()
        assert 'atoll_model_lag_missed{model="both"} 0' in service.send("GET", "/metrics").text


def test_a_commit_on_a_disk_is_heard_without_a_look(project):
    define(project, "kept", "TRIGGER ON UPDATE")
    with Service(project.root, *NEVER):
        for total in range(1, 30):
            reaches(project, "kept", total)
            add(project, 1)
    project.output("verify")


def test_a_failure_holds_up_only_its_dependants_until_it_is_mended(project):
    define(project, "broken", "TRIGGER ON UPDATE", "SELECT sum(w) AS v FROM t")
    define(project, "reader", "TRIGGER ON UPDATE", "SELECT v FROM broken")
    define(project, "stranger", "TRIGGER ON UPDATE")
    with Service(project.root, *OFTEN) as service:
        add(project, 2)
        reaches(project, "stranger", 3)
        assert value(project, "reader") is None
        until(lambda: service.get("/api/models/broken/history")["events"])
        define(project, "broken", "TRIGGER ON UPDATE")
        reaches(project, "reader", 3)
        until(lambda: service.get("/api/models/broken/history")["events"][0]["status"] == "refreshed")
        assert len(service.get("/api/models/broken/history")["events"]) == 2


def test_a_statements_model_is_kept_until_it_is_dropped(project):
    define(project, "witness", "TRIGGER ON UPDATE")
    project.rows(f"CREATE MATERIALIZED VIEW made TRIGGER ON UPDATE AS {TOTAL}")
    with Service(project.root, *NEVER):
        add(project, 2)
        reaches(project, "made", 3)
        project.rows("DROP MATERIALIZED VIEW made")
        add(project, 4)
        reaches(project, "witness", 7)
    assert value(project, "made") is None


def test_a_warm_service_misses_no_other_writer(project):
    define(project, "kept", "")
    table, copy = project.root / "lake/t", project.root / "copy"

    def refreshed():
        _, started = service.post("/api/refreshes")
        assert service.get(f"/api/refreshes/{started['id']}?wait=60")["status"] == "succeeded"
        return value(project, "kept")

    with Service(project.root) as service:
        shutil.copytree(table, copy)
        add(project, 2)
        assert refreshed() == 3
        # The same table and version, with other rows.
        shutil.rmtree(table)
        shutil.copytree(copy, table)
        add(project, 5)
        assert refreshed() == 6
        project.rows("DROP TABLE t; CREATE TABLE t AS SELECT 10 AS v; INSERT INTO t VALUES (10)")
        assert refreshed() == 20
        project.rows("; ".join(["INSERT INTO t VALUES (1)"] * 25))
        project.refresh()
        add(project, 5)
        assert refreshed() == 50
    project.output("verify")


def test_two_services_and_kills_apply_each_change_once(project):
    define(project, "groups", "TRIGGER ON UPDATE", "SELECT v % 3 AS g, avg(v) AS a, count(*) AS n FROM t GROUP BY 1")
    define(project, "kept", "TRIGGER ON UPDATE", "SELECT sum(n) AS v FROM groups")
    with Service(project.root, *OFTEN):
        for _ in range(3):
            with Service(project.root, *OFTEN):
                project.rows("; ".join(f"INSERT INTO t VALUES ({number})" for number in range(10)))
        reaches(project, "kept", 31)
    project.output("verify")


def test_a_new_timing_rebuilds_nothing(project):
    define(project, "kept", "")
    project.refresh()
    define(project, "kept", "SCHEDULE EVERY 1 HOUR")
    assert project.refresh()["kept"]["status"] == "unchanged"


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (f"CREATE VIEW v SCHEDULE EVERY 1 HOUR AS {TOTAL}", "only a materialized view or a streaming table"),
        (f"CREATE TABLE u TRIGGER ON UPDATE AS {TOTAL}", "only a materialized view or a streaming table"),
        (f"CREATE MATERIALIZED VIEW m TRIGGER ON UPDATE TARGET_LAG = DOWNSTREAM AS {TOTAL}", "only one of"),
        ("ALTER MATERIALIZED VIEW m ADD SCHEDULE EVERY 1 HOUR", "CREATE OR REFRESH"),
    ],
)
def test_a_timing_in_the_wrong_place_is_refused(project, statement, words):
    assert words in project.refusal("sql", statement)


def test_no_refresh_starts_from_a_file_that_has_been_edited(project):
    define(project, "kept", "TRIGGER ON UPDATE")
    with Service(project.root, *NEVER):
        reaches(project, "kept", 1)
        define(project, "kept", "TRIGGER ON UPDATE", "SELECT -sum(v) AS v FROM t")
        add(project, 2)
        until(lambda: value(project, "kept") != 1)
        assert value(project, "kept") == -3
