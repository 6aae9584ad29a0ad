"""examples/orchestrator, against a real service and real Spark."""

import subprocess
import sys
from pathlib import Path

from harness.project import Project
from harness.rows import bag
from harness.service import Service

SCRIPT = Path(__file__).parents[2] / "examples/orchestrator/refresh.py"
QUERY = """SELECT name, sum(quantity * price) AS worth FROM items i LEFT JOIN prices p ON p.id = i.id
    GROUP BY name"""


def test_the_example_follows_every_change(remote, tmp_path):
    project = Project(tmp_path)
    lake = project.warehouse
    lake.create("items", "id INT, name STRING, quantity INT", feed=True)
    lake.create("prices", "id INT, price INT", feed=True)
    lake.insert("items", "(1, 'pen', 2), (2, 'ink', 1), (3, NULL, 4)")
    lake.insert("prices", "(1, 10), (3, 1)")
    tables = [f"--table={name}={lake.path(name)}" for name in ("items", "prices")]
    changes = [
        lambda: None,
        lambda: (lake.insert("prices", "(2, 7)"), lake.update("items", "quantity = 5 WHERE id = 3")),
        lambda: None,
        lambda: (lake.delete("items", "id = 1"), lake.insert("items", "(2, 'pad', 3)")),
    ]
    with Service(project.root) as service:
        for change in changes:
            change()
            places = [
                f"--service=http://127.0.0.1:{service.port}",
                f"--remote={remote}",
                f"--into={lake.path('worth')}",
            ]
            first = ["--first"] if change is changes[0] else []
            subprocess.run([sys.executable, SCRIPT, QUERY, *tables, *places, *first], check=True)
            assert bag(lake.read("worth")) == bag(lake.query(f"SELECT *, 1 FROM ({QUERY})"))
