"""Models over the source `t`, and all that may befall them, with a reader's check after each step."""

import subprocess
import threading
from collections.abc import Callable

import pyarrow as pa
from servers import Proxy

from harness.project import Project, binary
from harness.rows import bag, difference

MODELS = {
    "copied": ("PARTITIONED BY (g)", "SELECT id, g, v FROM t WHERE v <> 2"),
    "totals": ("COMMENT 'by group'", "SELECT g, count(*) AS n, max(id) AS last FROM t GROUP BY g"),
}


class Story:
    def __init__(self, project: Project, schema: str, read: Callable[[str], list[pa.Table]], clauses: str = ""):
        """`read` gives a model's rows as each reader finds them, by name."""
        self.project, self.read = project, read
        for name, (own, query) in MODELS.items():
            project.model(name, f"CREATE MATERIALIZED VIEW prod.{schema}.{name} {own} {clauses} AS {query}")

    def refresh_and_check(self) -> None:
        reports = self.project.refresh("--strategy", "incremental")
        assert all(own["status"] != "failed" and "warnings" not in own for own in reports.values()), reports
        for name, (_, query) in MODELS.items():
            for rows in self.read(name):
                assert difference(bag(rows), bag(self.project.warehouse.query(query))) is None, name

    def changes(self) -> None:
        source = self.project.warehouse
        self.refresh_and_check()
        source.insert("t", "(200, 'new', 1), (201, NULL, 3)")
        self.refresh_and_check()
        source.update("t", "v = v + 1 WHERE id % 10 = 0")
        self.refresh_and_check()
        source.delete("t", "id % 9 = 1 OR id = 200")
        self.refresh_and_check()

    def race(self) -> None:
        command = [binary(), "refresh", "--project", str(self.project.root)]
        for number in range(12):
            racers = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(3)]
            self.project.warehouse.insert("t", f"({300 + number}, 'g0', 1)")
            assert {racer.wait() for racer in racers} <= {0, 1}
        self.refresh_and_check()

    def kill(self, proxy: Proxy) -> None:
        """As the process turns to the catalog, with a table's commit made."""
        self.project.warehouse.delete("t", "id % 9 = 2")
        asked, killed, allow = threading.Event(), threading.Event(), proxy.before

        def hold(request: str, _: object) -> int:
            asked.set()
            killed.wait()
            return 503

        proxy.before = hold
        with subprocess.Popen([binary(), "refresh", "--project", str(self.project.root)]) as process:
            assert asked.wait(120)
            process.kill()
        killed.set()
        proxy.before = allow
        self.refresh_and_check()
