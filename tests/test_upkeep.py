"""Compaction, checkpoints and clean-up happen as part of refreshing, and never cost a rebuild."""

import pytest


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
