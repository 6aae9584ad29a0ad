"""On tables that are large enough to tell, a model gets state that spares it from reading its sources again."""

import pytest

from harness.rows import bag, difference

ROWS = 150_000
EVENTS = "SELECT range, range % 2, range * 7919 % 100003 / 8 FROM range({}, {})"


@pytest.fixture
def events(project):
    project.warehouse.create("events", "id BIGINT, kind BIGINT, x DOUBLE", feed=True)
    project.warehouse.insert("events", EVENTS.format(0, ROWS))
    return project


def refresh(project, oracle, *flags):
    """Checks the model `m`. Returns the rows that its refresh read, by what they were read from."""
    report = project.refresh(*(flags or ("--strategy", "incremental")))["m"]
    assert report["status"] == "refreshed", report
    assert difference(bag(project.warehouse.read("m")), bag(project.warehouse.query(oracle))) is None
    read = {}
    for stage in project.explain("m")["stages"]:
        for scan in stage["last_refresh"]["scans"]:
            read[scan["of"]] = read.get(scan["of"], 0) + scan["rows_scanned"] + scan["rows_looked_up"]
    return read


@pytest.mark.parametrize(
    "query",
    [
        "SELECT kind, stddev(x) AS a, corr(x, id) AS b, sum(x) AS c, avg(x) AS d FROM events GROUP BY kind",
        "SELECT kind, min(x) AS a, max(x) AS b, max_by(id, id) AS c FROM events GROUP BY kind",
        "SELECT kind, median(x) AS a FROM events GROUP BY kind",
        "SELECT kind, x FROM events QUALIFY dense_rank() OVER (PARTITION BY kind ORDER BY x DESC) <= 3",
        "SELECT kind, id FROM events QUALIFY row_number() OVER (PARTITION BY kind ORDER BY x, id) <= 3",
    ],
)
def test_losing_the_extremes_does_not_read_the_source_again(query, events):
    events.model("m", query)
    events.output("refresh")
    events.warehouse.delete("events", "x < 1 OR x > 12499")
    events.warehouse.insert("events", EVENTS.format(ROWS, ROWS + 5))
    assert "events" not in refresh(events, query)


def test_a_group_that_has_lost_all_its_runners_up_is_read_again(events):
    events.model("m", query := "SELECT kind, min(x) AS a, max(id) AS b FROM events GROUP BY kind")
    events.output("refresh")
    for turn in range(1, 5):
        events.warehouse.delete("events", f"x < {turn * 6}")
        read = refresh(events, query)
    events.warehouse.delete("events", "x < 500")
    assert "events" in refresh(events, query), read


def test_rows_that_a_selective_table_can_match_are_kept_apart(project):
    project.warehouse.create("parts", "id BIGINT, brand BIGINT")
    project.warehouse.insert("parts", "SELECT range, range % 100 FROM range(10000)")
    project.warehouse.create("items", "part BIGINT, quantity BIGINT, price BIGINT")
    items = "SELECT range * 7919 % 10007, range % 50, range FROM range({}, {})"
    for start in range(0, ROWS, ROWS // 3):
        project.warehouse.insert("items", items.format(start, start + ROWS // 3))
    query = """SELECT sum(price) AS total FROM items, parts WHERE id = part AND brand = 3
               AND quantity < (SELECT avg(quantity) / 2 FROM items WHERE part = id)"""
    project.model("m", query)
    project.output("refresh")
    project.warehouse.insert("items", items.format(ROWS, ROWS + 500))
    assert not refresh(project, query).get("items")


def test_a_float_sum_does_not_remember_what_has_gone(project):
    project.warehouse.create("t", "x DOUBLE")
    project.warehouse.insert("t", "(0.3), (0.1)")
    project.model("m", "SELECT sum(x) AS total, var_pop(x) AS spread FROM t")
    project.output("refresh")
    before = project.warehouse.read("m").to_pylist()
    project.warehouse.insert("t", "(1e35), ('inf'::DOUBLE), ('nan'::DOUBLE)")
    project.output("refresh")
    project.warehouse.delete("t", "x > 1")
    project.output("refresh", "--strategy", "incremental")
    assert project.warehouse.read("m").to_pylist() == before


@pytest.mark.parametrize(
    "call",
    ["sum(x) OVER (ORDER BY id)", "lag(x, 3) OVER (PARTITION BY kind ORDER BY id)", "rank() OVER (ORDER BY id)"],
)
def test_an_append_reads_only_the_end_of_a_window(call, events):
    events.model("m", query := f"SELECT id, {call} AS v FROM events")
    events.output("refresh")
    events.warehouse.insert("events", EVENTS.format(ROWS, ROWS + 5))
    read = refresh(events, query)
    assert "events" not in read and read["stage 1"] < ROWS / 2


def test_auto_recomputes_a_window_whose_change_reaches_most_of_it(events):
    events.warehouse.insert("events", EVENTS.format(ROWS, 2 * ROWS))
    events.model("m", query := "SELECT id, count(*) OVER (ORDER BY id) AS v FROM events")
    events.output("refresh")
    events.warehouse.insert("events", "(-1, 0, 0)")
    assert "events" in refresh(events, query, "--strategy", "auto")


def test_a_table_keeps_its_state_until_it_is_rebuilt(events, monkeypatch):
    events.model("m", query := "SELECT kind, stddev(x) AS spread FROM events GROUP BY kind")
    with monkeypatch.context() as as_the_first_release:
        as_the_first_release.setenv("ATOLL_FORCE_REWRITES", "none")
        events.output("refresh")
    events.warehouse.insert("events", EVENTS.format(ROWS, ROWS + 5))
    assert "events" in refresh(events, query)
    assert "--strategy full" in events.output("explain")

    assert events.refresh("--strategy", "full")["m"]["reason"] == "a full refresh was asked for"
    events.warehouse.insert("events", EVENTS.format(ROWS + 5, ROWS + 9))
    assert "events" not in refresh(events, query)
    assert not events.explain("m")["warnings"]


def test_deletion_vectors_are_advised_and_then_allowed_without_a_rebuild(project):
    project.output("sql", "CREATE TABLE t AS SELECT id FROM range(500000)")
    project.model("m", "SELECT id FROM t")
    project.model("iceberg", "CREATE MATERIALIZED VIEW iceberg USING ICEBERG AS SELECT id FROM t WHERE id < 9")
    project.output("refresh")
    assert "deletion_vectors = true" in project.output("explain", "m")

    project.write("atoll.toml", "deletion_vectors = true")
    project.output("sql", "DELETE FROM t WHERE id = 7")
    assert {report["strategy"] for report in project.refresh("--strategy", "incremental").values()} == {"incremental"}
    assert project.warehouse.delta("m").protocol().reader_features == ["deletionVectors"]
    assert project.warehouse.delta("iceberg").protocol().reader_features is None
    assert '"deletionVector"' in max(project.warehouse.path("m").glob("_delta_log/*.json")).read_text()
    assert "deletion_vectors" not in project.output("explain", "m")
    project.output("verify")
