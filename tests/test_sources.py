"""Sources outside the warehouse, and sources whose history is running out."""

import json
from pathlib import Path

import pytest

ICEBERG = Path(__file__).parents[1] / "crates/lake/tests/iceberg"


def test_delta_is_joined_with_iceberg(project):
    project.warehouse.create("picked", "id BIGINT")
    project.warehouse.insert("picked", "(3), (5), (7)")
    project.model("both", f"SELECT id, v FROM delta.`./lake/picked` JOIN iceberg.`{ICEBERG}` USING (id)")
    project.output("refresh")
    project.warehouse.insert("picked", "(9)")
    assert project.refresh("--strategy", "incremental")["both"]["rows_inserted"] == 1
    # Iceberg has updated the row 3, and deleted 5 by a vector and 7 by equality.
    assert project.warehouse.read("both").sort_by("id").to_pydict() == {"id": [3, 9], "v": [4, 2]}
    assert json.loads(project.output("status", "--json"))["models"][0]["status"] == "current"


@pytest.mark.parametrize(("retention", "warns"), [("interval 1 day", True), ("interval 1 week", False)])
def test_status_warns_before_a_change_may_be_vacuumed(project, retention, warns):
    project.warehouse.create("t", "k INT")
    project.warehouse.insert("t", "(1), (2)")
    project.warehouse.delta("t").alter.set_table_properties({"delta.deletedFileRetentionDuration": retention})
    project.model("copied", "SELECT k FROM t")
    project.output("refresh")
    project.warehouse.delta("t").delete("k = 1")
    assert ("the changes of `t` may be removed" in project.run("status").stderr) == warns
