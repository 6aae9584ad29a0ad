"""Under a memory limit that neither side of a join fits in, joins sort, and large changes are applied in parts."""

import pytest

PAIRS = "SELECT count(*) AS n, count(a.s) AS lefts, sum(length(a.s) + length(b.s)) AS size, sum(b.k) AS keys FROM a"
OWN = "SELECT count(*) AS n, sum(length(s)) AS size, sum(k) AS keys FROM a WHERE"
MATCH = "EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND b.s <> a.s)"
MODELS = {
    "inner": f"{PAIRS} JOIN b ON a.k = b.k",
    "outer": f"{PAIRS} FULL JOIN b ON a.k = b.k AND a.s <> b.s",
    "anti": f"{OWN} NOT {MATCH}",
    "mark": f"{OWN} k % 9 = 0 OR {MATCH}",
    "copy": "SELECT k, s FROM a",
}
FLAGS = ("--memory-limit", "48MB", "--threads", "1", "--strategy", "incremental")


def rows(first, last, step):
    """More than the sixth of the limit that one relation may take."""
    key = f"CASE WHEN i % 101 > 0 THEN i * {step} // 2 END"
    return f"SELECT {key}, repeat('x', 180) || i % 7 FROM range({first}, {last}) t(i)"


@pytest.mark.parametrize("name", MODELS)
def test_large_inputs_give_the_same_rows(name, project):
    warehouse = project.warehouse
    for table, step in (("a", 1), ("b", 3)):
        warehouse.create(table, "k INT, s VARCHAR")
        warehouse.insert(table, rows(0, 60_000, step))
    project.model("m", MODELS[name])
    for change in (None, rows(50_000, 110_000, 1)):
        if change:
            warehouse.insert("a", change, overwrite=True)
        report = project.refresh(*FLAGS)["m"]
        assert report["status"] == "refreshed", report["reason"]
        warehouse.db.register("m", warehouse.read("m"))
        differing = f"(FROM m EXCEPT ALL {MODELS[name]}) UNION ALL ({MODELS[name]} EXCEPT ALL FROM m)"
        assert warehouse.query(differing).num_rows == 0
