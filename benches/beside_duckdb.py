"""Times one query in Atoll and in DuckDB, over the same Parquet files."""

import json
import time
from dataclasses import dataclass
from typing import Any

from common import Project
from deltalake import write_deltalake
from duckdb import DuckDBPyConnection

REPEATS = 3


@dataclass
class Timed:
    rows: list[tuple[Any, ...]]
    # Of the fastest run.
    seconds: float


@dataclass
class Engines:
    project: Project
    db: DuckDBPyConnection

    def create(self, name: str, rows: str) -> None:
        """A table of both, from a query of DuckDB's."""
        table = self.project.root / "lake" / name
        write_deltalake(table, self.db.sql(rows).to_arrow_table())
        self.db.read_parquet(str(table / "*.parquet")).create_view(name)

    def in_duckdb(self, query: str) -> Timed:
        seconds = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            rows = self.db.execute(query).fetchall()
            seconds.append(time.perf_counter() - start)
        return Timed(rows, min(seconds))

    def in_atoll(self, query: str) -> Timed:
        runs = [self.project.run("sql", "--json", query) for _ in range(REPEATS)]
        return Timed([tuple(row) for row in json.loads(runs[0].output)["rows"]], min(run.seconds for run in runs))
