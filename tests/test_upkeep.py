"""Compaction, checkpoints and clean-up happen as part of refreshing, and never cost a rebuild."""

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder


@pytest.mark.parametrize("idle_refreshes", [0, 1, 2, 3])
def test_a_compaction_beside_a_checkpoint_stays_incremental(idle_refreshes, project):
    """Refreshes that add no file shift the versions at which compactions fall, until one meets a checkpoint."""
    warehouse = project.warehouse
    warehouse.create("t", "k INT, v INT")
    project.model("totals", "SELECT k, sum(v) AS v FROM t WHERE v > 0 GROUP BY k")
    project.refresh()
    for step in range(idle_refreshes + 12):
        warehouse.insert("t", f"({step}, {int(step >= idle_refreshes)})")
        report = project.refresh("--strategy", "incremental")["totals"]
        assert report["strategy"] == "incremental", report

    (stage,) = (warehouse.path("totals") / "_atoll" / "stages").iterdir()
    assert len(warehouse.delta("totals").file_uris()) < 12
    assert list((stage / "_delta_log").glob("*.checkpoint.parquet"))
    assert warehouse.read("totals").num_rows == 12


def test_old_checkpoints_are_thinned_out_and_every_version_can_still_be_read(project):
    properties = "TBLPROPERTIES ('delta.checkpointInterval' = '1')"
    project.model("m", f"CREATE MATERIALIZED VIEW m {properties} AS SELECT count(*) AS n FROM t")
    project.warehouse.create("t", "k INT")
    for _ in range(40):
        project.warehouse.insert("t", "(1)")
        project.output("refresh")

    assert len(list((project.warehouse.path("m") / "_delta_log").glob("*.checkpoint.parquet"))) < 22
    table = project.warehouse.delta("m")
    for version in range(40):
        table.load_as_version(version)
        assert pa.table(QueryBuilder().register("m", table).execute("SELECT * FROM m").read_all()).to_pylist() == [
            {"n": version + 1}
        ]


@pytest.mark.parametrize("is_read", [False, True])
def test_the_event_log_keeps_all_its_rows_and_a_long_past_only_for_a_model(is_read, project):
    project.model("broken", "SELECT * FROM nowhere")
    if is_read:
        project.model("events", "SELECT model, count(*) AS n FROM atoll.event_log GROUP BY model")
    for _ in range(230):
        project.run("refresh", "--select", "broken")

    log = project.warehouse.path("_atoll") / "event_log"
    assert (log / "_delta_log" / f"{0:020}.json").exists() == is_read
    assert DeltaTable(log).to_pyarrow_table().num_rows == 230


def test_the_events_of_a_change_flow_keep_their_past_as_long_as_its_table(project):
    flow = "APPLY CHANGES INTO latest FROM STREAM t KEYS (k) SEQUENCE BY at"
    project.rows("CREATE TABLE t AS SELECT 1 AS k, 1 AS at")
    project.model("latest", f"CREATE STREAMING TABLE latest; {flow}")
    project.output("refresh")
    properties = "'delta.logRetentionDuration' = 'interval 2 hours', 'team' = 'a'"
    project.model("latest", f"CREATE STREAMING TABLE latest TBLPROPERTIES ({properties}); {flow}")
    project.output("refresh")

    kept = DeltaTable(project.warehouse.path("latest") / "_atoll/events").metadata().configuration
    assert kept["delta.logRetentionDuration"] == "interval 2 hours" and "team" not in kept
    project.rows("INSERT INTO t VALUES (1, 2)")
    assert project.refresh("--strategy", "incremental")["latest"]["strategy"] == "incremental"
    assert project.rows("SELECT * FROM latest") == [[1, 2]]
