"""Models over a source with the columns `id`, `g` and `v`, and a check of them against DuckDB."""

from collections.abc import Callable

import pyarrow as pa

from harness.project import Project, Report
from harness.rows import bag, difference
from harness.warehouse import connect

VIEWS = {
    "copied": "SELECT id, g, v FROM {t} WHERE v <> 2",
    "totals": "SELECT g, count(*) AS n, sum(v) AS total, max(id) AS last FROM {t} GROUP BY g",
    "labelled": "SELECT t.id, labels.label FROM {t} t JOIN labels ON t.v = labels.v",
}


def define(project: Project, source: str) -> None:
    """`labels` is a local Delta table, so the join may span two formats or two stores."""
    project.warehouse.create("labels", "v INT, label VARCHAR")
    project.warehouse.insert("labels", "(1, 'one'), (3, 'three'), (3, 'tre'), (14, 'many')")
    for name, sql in VIEWS.items():
        project.model(name, sql.format(t=source))


def check(project: Project, source: pa.Table, read: Callable[[str], pa.Table] | None = None) -> None:
    with connect() as db:
        db.register("source", source)
        db.register("labels", project.warehouse.query("FROM labels"))
        for name, sql in VIEWS.items():
            expected = db.sql(sql.format(t="source")).to_arrow_table()
            wrong = difference(bag((read or project.warehouse.read)(name)), bag(expected))
            assert wrong is None, f"{name}: {wrong}"


def refresh_incrementally(project: Project) -> dict[str, Report]:
    reports = project.refresh("--strategy", "incremental")
    assert all(report["status"] != "failed" for report in reports.values()), reports
    return reports


def source_rows(start: int, stop: int) -> pa.Table:
    ids = range(start, stop)
    values = pa.array([key % 7 for key in ids], pa.int32())
    return pa.table({"id": ids, "g": [f"g {key % 3}%/" if key % 3 else None for key in ids], "v": values})
