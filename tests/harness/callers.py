"""The engines on which a caller runs a delta query."""

import logging
import os
from collections import Counter
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from .rows import Bag, bag, comparable
from .warehouse import connect


class Caller(Protocol):
    language: str
    # How many changes it is worth waiting for.
    rounds: int

    def bind(self, name: str, rows: pa.Table) -> None: ...

    def run(self, sql: str) -> Bag: ...


class DuckDb:
    """It has DuckDB's own order of NULLs, unlike the oracle."""

    language = "duckdb"
    rounds = 5

    def __init__(self) -> None:
        self._db = connect()

    def bind(self, name: str, rows: pa.Table) -> None:
        self._db.register("given", rows)
        self._db.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")

    def run(self, sql: str) -> Bag:
        return bag(self._db.sql(sql).to_arrow_table())


def local_spark(scratch: Path) -> Any:
    """A session on one thread, set to start quickly."""
    # Installed only for the suites that need it.
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.log.level": "OFF",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    logging.disable()
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


class Spark:
    language = "spark"
    rounds = 1

    def __init__(self, scratch: Path) -> None:
        self._session = local_spark(scratch)
        self._scratch = scratch
        self._files = 0

    def bind(self, name: str, rows: pa.Table) -> None:
        self._files += 1
        path = self._scratch / f"{self._files}.parquet"
        pq.write_table(rows, path)
        self._session.read.parquet(str(path)).createOrReplaceTempView(name)

    def run(self, sql: str) -> Bag:
        return Counter(tuple(map(comparable, row)) for row in self._session.sql(sql).collect())
