"""What an earlier version stored is refreshed incrementally by this one."""

import json
import shutil
from pathlib import Path

import pytest

from harness.rows import bag, difference

FIXTURES = Path(__file__).parent.parent / "fixtures" / "warehouses"
STORED = sorted(FIXTURES.glob("format-1*"))


def copy(stored, project):
    shutil.copytree(stored / "models", project.root / "models", dirs_exist_ok=True)
    shutil.unpack_archive(stored / "lake.tar.gz", project.root, filter="data")


def unpack(stored, project):
    copy(stored, project)
    for table in ("orders", "customers"):
        project.warehouse.db.register("stored", project.warehouse.read(table))
        project.warehouse.db.execute(f"CREATE TABLE {table} AS FROM stored")


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored.name)
def test_a_stored_warehouse_goes_on_incrementally(stored, project):
    unpack(stored, project)
    warehouse = project.warehouse
    assert {report["status"] for report in project.refresh().values()} == {"unchanged"}

    warehouse.insert("orders", "(900, 2, 99.50, '2025-01-03'), (901, 7, 4.25, '2025-01-09')")
    warehouse.delete("orders", "id % 5 = 1")
    warehouse.update("customers", "name = 'renamed' WHERE id = 1")
    reports = project.refresh("--strategy", "incremental")

    assert {report["strategy"] for report in reports.values()} == {"incremental"}
    queries = {file.stem: file.read_text() for file in (stored / "models").iterdir()}
    if "named" in queries:
        warehouse.db.execute(f"CREATE VIEW named AS {queries['named']}")
    for name, query in queries.items():
        assert difference(bag(warehouse.read(name)), bag(warehouse.query(query))) is None, name


def test_the_state_of_each_later_feature_goes_on(project):
    copy(FIXTURES / "format-2-features", project)
    assert {report["status"] for report in project.refresh().values()} == {"unchanged"}

    project.rows(
        "INSERT INTO t VALUES (3, 2, 30, 'AB', ('Oslo', 3), '2025-01-01 16:00:00'); INSERT INTO s.t VALUES (2)"
    )
    reports = project.refresh("--strategy", "incremental") | project.refresh("--select", "s.made")

    assert {report["strategy"] for report in reports.values()} == {"incremental"}
    values = [[1, 10], [2, 20], [3, 30]]
    for query, rows in {
        "* FROM called": [[1, 20], [2, 40], [3, 60]],
        "* FROM depths": [[1, 0], [2, 1], [3, 2]],
        "* FROM cities": [["Lima", 1], ["Oslo", 2]],
        "n FROM names WHERE name = 'ab'": [[3]],
        "id, payload:v::int FROM variants": values,
        "* FROM days": [["2025-01-01", 1], ["2025-01-02", 2]],
        "* FROM iceberg.`./lake/shown`": values,
        "n FROM numbered": [[1], [2], [3]],
        "* FROM latest": values,
        "* FROM s.made": [[7]],
    }.items():
        assert sorted(project.rows(f"SELECT {query}")) == rows, query


def test_a_newer_format_is_refused_and_left_alone(project):
    unpack(STORED[0], project)
    newest = max((project.warehouse.path("daily") / "_atoll" / "progress").iterdir())
    newest.write_text(json.dumps(json.loads(newest.read_text()) | {"format": 1000}))
    version = project.warehouse.delta("daily").version()

    report = project.refresh("--select", "daily", "--strategy", "full")["daily"]

    assert report["status"] == "failed"
    assert "format version 1000" in report["reason"]
    assert project.warehouse.delta("daily").version() == version
