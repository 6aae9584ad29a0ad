"""A dbt project on a warehouse of its own, with dbt run in this process."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dbt.cli.main import dbtRunner
from deltalake import DeltaTable

from harness.project import Project


@dataclass
class Run:
    succeeded: bool
    # By the node's name.
    results: dict[str, Any]
    # What a user sees.
    log: str

    def message(self, name: str) -> str:
        return str(self.results[name].message)


class DbtProject:
    def __init__(self, root: Path):
        self.root = root
        self.atoll = Project(root / "warehouse")
        self.configure()
        self.profile(path="warehouse")

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def configure(self, **settings: object) -> None:
        self.write("dbt_project.yml", json.dumps({"name": "shop", "profile": "shop"} | settings))

    def profile(self, **settings: object) -> None:
        self.write(
            "profiles.yml", json.dumps({"shop": {"target": "t", "outputs": {"t": {"type": "atoll"} | settings}}})
        )

    def model(self, name: str, sql: str, materialized: str, **config: object) -> None:
        self.write(f"models/{name}.sql", f"{{{{ config({ {'materialized': materialized} | config }) }}}}\n{sql}")

    def attempt(self, *arguments: str) -> Run:
        lines: list[str] = []
        runner = dbtRunner(callbacks=[lambda event: lines.extend([event.info.msg] * (event.info.level != "debug"))])
        done = runner.invoke(
            ["--no-use-colors", *arguments, "--project-dir", str(self.root), "--profiles-dir", str(self.root)]
        )
        results = {
            result.node.name: result for result in getattr(done.result, "results", []) if hasattr(result, "node")
        }
        return Run(done.success, results, "\n".join([*lines, str(done.exception or "")]))

    def run(self, *arguments: str) -> Run:
        run = self.attempt(*arguments or ["run"])
        assert run.succeeded, run.log
        return run

    def sql(self, text: str) -> list[list[Any]]:
        return list(json.loads(self.atoll.output("sql", "--json", text))["rows"])

    def delta(self, name: str) -> DeltaTable:
        return self.atoll.warehouse.delta(f"main.{name}")

    def rows(self, name: str) -> list[tuple[Any, ...]]:
        """As delta-rs reads them, in order."""
        return sorted((tuple(row.values()) for row in self.atoll.warehouse.read(f"main.{name}").to_pylist()), key=repr)

    def tables(self) -> list[str]:
        """And views."""
        return sorted(name.removeprefix("main.") for name, _ in self.sql("show tables in main"))

    def files(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in (self.atoll.root / "lake").rglob("*") if path.is_file()}
