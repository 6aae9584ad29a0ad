"""One view over a `Market`, kept fresh by `atoll serve`.

The service reads a copy of each source's folder, into which the batches' commits are linked one by one. So the moment
of each is known, and the writer's own work does not count.
"""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import psutil
from common import BINARY, Project, rest_disk
from market import ORDER_KEYS, Market

PATIENCE_SECONDS, QUIET_SECONDS = 600, 0.1


def commit(table: Path, version: int) -> Path:
    return table / "_delta_log" / f"{version:020}.json"


def wait_until_idle(process: psutil.Process) -> None:
    """For the upkeep that follows a change, such as the building of indexes."""
    while process.cpu_percent(QUIET_SECONDS) > 20:
        pass


class Served:
    def __init__(self, market: Market, project: Project):
        self.market, self.project, self.view = market, project, project.root / "lake" / "view"
        for table in market.tables:
            (project.root / "sources" / table / "_delta_log").mkdir(parents=True)
            for file in (market.folder / table).glob("*.parquet"):
                os.link(file, project.root / "sources" / table / file.name)
        self.publish(0, market.tables)
        places = "".join(f'{table} = "sources/{table}"\n' for table in market.tables)
        project.write("atoll.toml", f"deletion_vectors = true\n[tables]\n{places}")

    def build(self, query: str) -> float:
        self.project.write("models/view.sql", f"CREATE MATERIALIZED VIEW view TRIGGER ON UPDATE AS {query}")
        seconds = self.project.refresh().seconds
        self.start()
        rest_disk()
        return seconds

    def start(self) -> None:
        command = [BINARY, "serve", "--port", "0"]
        quiet = None if "ATOLL_LOG" in os.environ else subprocess.DEVNULL
        self.service = psutil.Popen(command, cwd=self.project.root, stderr=quiet)

    def stop(self) -> None:
        with contextlib.suppress(AttributeError, psutil.NoSuchProcess):
            self.service.kill()
            self.service.wait()

    def publish(self, version: int, tables: list[str]) -> None:
        for table in tables:
            os.link(commit(self.market.folder / table, version), commit(self.project.root / "sources" / table, version))

    def apply(self, batch: int) -> float:
        """The service is held for a moment, so that it meets the orders and their items together."""
        version = self.next_version()
        self.service.suspend()
        self.publish(batch, list(ORDER_KEYS))
        start = time.perf_counter()
        self.service.resume()
        return self.refreshed(version) - start

    def resume(self, batch: int) -> float:
        self.stop()
        version = self.next_version()
        self.publish(batch, list(ORDER_KEYS))
        start = time.perf_counter()
        self.start()
        return self.refreshed(version) - start

    def next_version(self) -> int:
        return int(max((self.view / "_delta_log").glob("*.json")).stem) + 1

    def refreshed(self, version: int) -> float:
        """When the next refresh's commit is there, and its name is on the disk. Atoll syncs its content before that."""
        deadline, file = time.monotonic() + PATIENCE_SECONDS, commit(self.view, version)
        while not file.exists():
            assert time.monotonic() < deadline, f"{file} did not come"
            time.sleep(0.0002)
        folder = os.open(file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
        end = time.perf_counter()
        is_refresh = json.loads(file.read_text().partition("\n")[0])["commitInfo"]["operation"] == "REFRESH"
        return end if is_refresh else self.refreshed(version + 1)

    def settle(self) -> None:
        wait_until_idle(self.service)

    def memory(self) -> int:
        return int(self.service.memory_full_info().pss)

    def rows(self) -> list[tuple[object, ...]]:
        return [tuple(row) for row in json.loads(self.project.run("sql", "--json", "FROM view").output)["rows"]]
