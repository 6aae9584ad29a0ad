"""A commit that has returned survives a power failure, and no file is removed behind one that might not."""

import pytest
from disk import Disk

from harness.project import Project

BRIEF = """TBLPROPERTIES ('delta.checkpointInterval' = '2', 'delta.deletedFileRetentionDuration' = 'interval 0 hours',
    'delta.logRetentionDuration' = 'interval 0 hours')"""
MODELS = f"""
CREATE STREAMING TABLE deep.clicks AS SELECT k, v FROM STREAM read_files('landing', format => 'csv');
CREATE STREAMING TABLE latest;
APPLY CHANGES INTO latest FROM STREAM(deep.clicks) KEYS (k) SEQUENCE BY v;
CREATE MATERIALIZED VIEW means {BRIEF} AS SELECT k, avg(v) AS v FROM deep.clicks GROUP BY k;
CREATE MATERIALIZED VIEW filed USING ICEBERG PARTITIONED BY (k)
AS SELECT k, v FROM read_files('landing', format => 'csv');
"""


@pytest.fixture
def disk(tmp_path):
    return Disk(Project(tmp_path.resolve()))


def test_statements(disk):
    for statement in [
        "CREATE SCHEMA empty",
        "CREATE TABLE a.b.t PARTITIONED BY (p) TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true') "
        "AS SELECT id % 2 AS p, id AS v FROM range(10)",
        "INSERT INTO a.b.t VALUES (5, 5)",
        "DELETE FROM a.b.t WHERE v < 3",
        "RESTORE TABLE a.b.t TO VERSION AS OF 1",
        "VACUUM a.b.t RETAIN 0 HOURS",
        "CREATE VIEW views.v AS FROM a.b.t",
        "CREATE OR REPLACE TABLE a.b.t LOCATION 'far/away' AS SELECT 1 AS v",
        "CREATE TABLE u AS SELECT 1 AS v; ALTER TABLE u RENAME TO moved.u",
        "DROP TABLE moved.u",
    ]:
        disk.run("sql", statement)
    assert disk.commits >= 6 and disk.removals > 0


def test_refreshes_go_on_after_losing_all_that_was_not_synced(disk):
    project, lost = disk.project, 0
    project.model("all", MODELS)
    for round in range(6):
        project.write(f"landing/{round}.csv", f"k,v\n0,{2 * round}\n{round + 1},1\n")
        disk.run("refresh")
        assert project.warehouse.read("means").sort_by("k")["v"].to_pylist() == [round] + [1] * (round + 1)
        assert len(project.warehouse.read("filed")) == 2 * (round + 1)
        if round % 2:
            for path in filter(lambda path: path.is_file(), disk.unsynced()):
                path.write_bytes(b"")
                lost += 1
    assert disk.commits >= 30 and disk.removals > 0 and lost > 0
