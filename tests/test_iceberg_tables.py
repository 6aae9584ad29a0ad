"""`USING ICEBERG`, as PyIceberg reads it. tests/spark-engine has Spark read it."""

import json
import shutil

import pytest
from pyiceberg.table import StaticTable

from harness.rows import bag

QUERY = "SELECT k, s, v, array(v) AS vs FROM t"


@pytest.fixture
def lake(project):
    project.model("m", f"CREATE MATERIALIZED VIEW m USING ICEBERG PARTITIONED BY (k) AS {QUERY}")
    project.warehouse.create("t", "k INT, s STRING, v BIGINT")
    project.warehouse.insert("t", "(1, 'a', 1), (1, 'a', 1), (NULL, NULL, 2), (2, 'b', 3)")
    project.output("refresh")
    return project.warehouse


def opened(lake):
    folder = lake.path("m") / "metadata"
    return StaticTable.from_metadata(str(folder / f"v{(folder / 'version-hint.text').read_text()}.metadata.json"))


def check(lake, query="SELECT k, s, v, [v] FROM t"):
    assert bag(opened(lake).scan().to_arrow()) == bag(lake.query(query))


def test_each_commit_is_a_snapshot(project, lake):
    first, rows = opened(lake).current_snapshot(), bag(opened(lake).scan().to_arrow())
    for v in range(10, 22):
        lake.insert("t", f"(1, 'c', {v})")
        project.output("refresh", "--strategy", "incremental")
    lake.delete("t", "k = 2 OR v = 11")
    project.output("refresh", "--strategy", "incremental")
    check(lake)
    table = opened(lake)
    operations = [snapshot.summary.operation.value for snapshot in table.snapshots()]
    assert set(operations[:-1]) == {"append", "replace"} and operations[-1] == "overwrite"
    assert bag(table.scan(snapshot_id=first.snapshot_id).to_arrow()) == rows
    assert [len(list(table.scan(test).plan_files())) for test in ("k IS NULL", "v > 99")] == [1, 0]
    assert len(list(lake.path("m").glob("metadata/*.json"))) == 10


@pytest.mark.parametrize("lost", ["version-hint.text", "v2.metadata.json", "*"])
def test_the_next_refresh_makes_up_for_a_crash(project, lake, lost):
    lake.insert("t", "(3, 'c', 4)")
    project.output("refresh")
    for file in lake.path("m").glob(f"metadata/{lost}"):
        file.unlink()
    assert project.refresh()["m"]["status"] == "unchanged"
    check(lake)


def test_an_edit_and_a_move(project, lake):
    project.model("m", "CREATE MATERIALIZED VIEW m USING ICEBERG AS SELECT v AS k, k AS v FROM t")
    project.output("refresh")
    check(lake, "SELECT v, k FROM t")
    shutil.move(lake.root, project.root / "moved")
    lake.root = project.root / "moved"
    project.write("atoll.toml", 'warehouse = "moved"')
    project.output("refresh")
    check(lake, "SELECT v, k FROM t")


def test_no_stale_metadata_is_left(project, lake):
    project.model("m", QUERY)
    project.output("refresh")
    assert not (lake.path("m") / "metadata").exists()


def test_a_newer_format_is_refused(project, lake):
    file = lake.path("m") / "metadata/v1.metadata.json"
    metadata = json.loads(file.read_text())
    metadata["snapshots"][0]["summary"]["atoll.format"] = "2"
    file.write_text(json.dumps(metadata))
    assert "upgrade Atoll" in project.refresh()["m"]["reason"]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("AS SELECT k, INTERVAL 1 DAY AS span FROM t", "`span`"),
        ("PARTITIONED BY (f) AS SELECT k, v / 2 AS f FROM t", "`f`"),
        ("TBLPROPERTIES (delta.enableDeletionVectors = true) AS FROM t", "deletion vectors"),
    ],
)
def test_what_iceberg_cannot_hold_is_refused(project, lake, rest, words):
    project.model("m", f"CREATE MATERIALIZED VIEW m USING ICEBERG {rest}")
    assert words in project.refresh()["m"]["reason"]
    check(lake)
