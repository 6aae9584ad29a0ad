"""What the measuring scripts share: the binary, run as a whole process in a scratch project."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parent.parent / "target"))
BINARY = Path(os.environ.get("ATOLL", TARGET / "release" / "atoll")).resolve()

# Past the largest order key of any scale that fits on one machine.
KEY_GAP = 10**11
ORDERS_IN_A_CHANGE = 1500


def arguments(description: str | None) -> argparse.ArgumentParser:
    if not BINARY.exists():
        sys.exit(f"{BINARY} is missing: run `cargo build --release`, or set ATOLL")
    return argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    output: str
    # Empty unless it failed.
    error: str

    @property
    def models(self) -> list[dict[str, Any]]:
        return list(json.loads(self.output)["models"])


@dataclass
class Project:
    root: Path

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def attempt(self, *words: str, stdin: str = "") -> Run:
        with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as stderr:
            given.write(stdin)
            given.seek(0)
            start = time.perf_counter()
            with subprocess.Popen(
                [BINARY, *words], cwd=self.root, stdin=given, stdout=subprocess.PIPE, stderr=stderr, text=True
            ) as process:
                assert process.stdout
                output = process.stdout.read()
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - start
            stderr.seek(0)
            error = (stderr.read() or f"status {status}") if status else ""
        return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), output, error)

    def run(self, *words: str) -> Run:
        """Runs a command, which must succeed."""
        run = self.attempt(*words)
        if run.error:
            sys.exit(f"atoll {words[0]} failed\n{run.output}{run.error}")
        return run

    def refresh(self, *flags: str) -> Run:
        return self.run("refresh", "--json", *flags)

    @contextmanager
    def serving(self, *flags: str) -> Iterator[tuple[int, int]]:
        """The port and the process id of `atoll serve`."""
        log = self.root / "log"
        with (
            log.open("w") as sink,
            subprocess.Popen([BINARY, "serve", "--port", "0", *flags], cwd=self.root, stderr=sink) as service,
        ):
            try:
                while not (address := re.search(r"127\.0\.0\.1:(\d+)/", log.read_text())):
                    assert service.poll() is None, log.read_text()
                    time.sleep(0.1)
                yield int(address[1]), service.pid
            finally:
                service.terminate()

    def generate_tpch(self, scale: float) -> None:
        self.run("bench", "--scale", str(scale), "--generate", ".")

    def use_models(self, folder: Path | None) -> None:
        if folder:
            shutil.rmtree(self.root / "models")
            shutil.copytree(folder, self.root / "models")

    def place_orders(self, batch: int, orders: int = ORDERS_IN_A_CHANGE) -> None:
        """Appends the first orders of TPC-H again, with their items, under new keys. Batches count from 1."""
        for table, key in (("orders", "o_orderkey"), ("lineitem", "l_orderkey")):
            # TPC-H uses one order key in four.
            rows = (
                f"SELECT {key} + {batch * KEY_GAP} AS {key}, * EXCEPT ({key}) FROM {table} WHERE {key} <= {4 * orders}"
            )
            self.run("sql", f"INSERT INTO {table} {rows}")


@contextmanager
def scratch() -> Iterator[Project]:
    with tempfile.TemporaryDirectory(prefix="atoll-bench-") as folder:
        yield Project(Path(folder))


def rest_disk() -> None:
    """After large files were written or deleted, the next sync would wait for that work too."""
    for _ in range(2):
        os.sync()
        time.sleep(0.5)


def model_queries(folder: Path) -> dict[str, str]:
    """From files that hold a bare query, or plain `CREATE MATERIALIZED VIEW name AS` statements."""
    queries: dict[str, str] = {}
    for path in sorted(folder.glob("*.sql")):
        text = path.read_text()
        queries |= dict(re.findall(r"MATERIALIZED VIEW (\w+) AS\s(.*?);", text, re.DOTALL)) or {path.stem: text}
    return queries


def megabytes(size: float) -> str:
    return f"{size / 2**20:,.1f} MB"
