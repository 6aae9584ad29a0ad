"""A project folder, and the binary run on it."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .warehouse import Warehouse

Report = dict[str, Any]
# Only a hang should ever reach this.
PATIENCE_SECONDS = 900


def binary() -> str:
    assert "ATOLL" in os.environ, "set ATOLL to the binary to test, or use tests/run"
    return os.environ["ATOLL"]


def until(is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Project:
    def __init__(self, root: Path):
        self.root = root
        (root / "models").mkdir(parents=True, exist_ok=True)
        self.warehouse = Warehouse(root / "lake")

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def model(self, name: str, sql: str) -> None:
        self.write(f"models/{name}.sql", sql)

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs `atoll` in the project's folder. Whatever the outcome, it must be an orderly one."""
        done = subprocess.run(
            [binary(), *arguments], cwd=self.root, input=stdin, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
        assert done.returncode in (0, 1, 2), f"atoll ended with {done.returncode}:\n{done.stderr[-2000:]}"
        return done

    def output(self, *arguments: str, stdin: str = "") -> str:
        """What a command that must succeed prints."""
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode == 0, f"atoll {arguments[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
        return done.stdout

    def rows(self, statements: str, *flags: str) -> list[list[Any]]:
        return list(json.loads(self.output("sql", "--json", statements, *flags))["rows"])

    def refusal(self, *arguments: str) -> str:
        """What a command that must fail says."""
        done = self.run(*arguments)
        assert done.returncode != 0 and "internal error" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    def refresh(self, *flags: str) -> dict[str, Report]:
        """Each model's report, whether or not it failed."""
        done = self.run("refresh", "--json", *flags)
        assert done.returncode != 2 and done.stdout, f"atoll refresh did not run:\n{done.stdout}{done.stderr[-2000:]}"
        return {report["name"]: report for report in json.loads(done.stdout)["models"]}

    def explain(self, model: str) -> Report:
        return dict(json.loads(self.output("explain", "--json", model))["models"][0])
