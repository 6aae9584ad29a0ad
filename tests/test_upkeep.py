"""Compaction, checkpoints and clean-up happen as part of refreshing, and never cost a rebuild."""

import pyarrow as pa
import pytest
from deltalake import QueryBuilder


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
