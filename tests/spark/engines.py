"""The systems that are compared. Each runs a query over a block's table, and raises `Failed` for an error in it."""

import json
import os
import subprocess
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
from cases import Block
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession, types

from harness.callers import local_spark
from harness.warehouse import connect


class Failed(Exception):
    """The query is invalid, or one of its rows raised an error."""


@dataclass
class Result:
    rows: list[Any]
    #: Spark's own types, or Atoll's names for them.
    types: list[Any]
    names: list[str] = field(default_factory=list)


class Spark:
    """Its answers are kept, so it starts only for a question that is new."""

    def __init__(self, scratch: Path, answers: MutableMapping[str, Any]) -> None:
        self.scratch, self.answers = scratch, answers
        self.loaded = ""

    @cached_property
    def session(self) -> SparkSession:
        return local_spark(self.scratch)

    def ask(self, block: Block, question: str, answer: Callable[[], Any]) -> Any:
        subject = f"{block.zone}\n{block.values()}"
        key = f"{subject}\n{question}"
        if key not in self.answers:
            if self.loaded != subject:
                self.session.conf.set("spark.sql.session.timeZone", block.zone)
                # Without ANSI mode, Spark follows Hive.
                self.session.conf.set("spark.sql.ansi.enabled", block.dialect != "hive")
                table = self.session.sql(block.values())
                table.createOrReplaceTempView("t")
                table.createOrReplaceTempView("t_delta")
                self.loaded = subject
            try:
                self.answers[key] = answer()
            except (PySparkException, Py4JJavaError) as error:
                self.answers[key] = Failed(str(error)[:300].partition("\n")[0])
        if isinstance(known := self.answers[key], Failed):
            raise known
        return known

    def type_of(self, block: Block, expression: str) -> types.DataType:
        query = block.select([expression])
        return self.ask(block, f"type of {query}", lambda: self.session.sql(query).schema[1].dataType)

    def run(self, block: Block, query: str) -> Result:
        def answer() -> Result:
            frame = self.session.sql(query)
            return Result([tuple(row) for row in frame.collect()], [column.dataType for column in frame.schema])

        return self.ask(block, query, answer)

    def arrow(self, block: Block) -> Any:
        return self.ask(block, "as Arrow", lambda: self.session.table("t").toArrow())


class DuckDB:
    def __init__(self, spark: Spark) -> None:
        self.spark = spark

    def run(self, block: Block, query: str) -> Result:
        with connect() as connection:
            connection.from_arrow(self.spark.arrow(block)).to_table("t_delta")
            try:
                return Result(connection.execute(query).fetchall(), [])
            except duckdb.Error as error:
                raise Failed(str(error).partition("\n")[0]) from error


class Atoll:
    def __init__(self, project: Path) -> None:
        self.project = project

    def call(self, *arguments: str) -> Any:
        command = [os.environ["ATOLL"], *arguments, "--json", "--project", str(self.project)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1, 2) or "panicked" in done.stderr or "nternal error" in done.stderr:
            raise RuntimeError(f"Atoll broke on {arguments}:\n{done.stderr}")
        if done.returncode != 0:
            raise Failed(done.stderr.strip().partition("\n")[0])
        return json.loads(done.stdout)

    def run(self, block: Block, query: str) -> Result:
        (self.project / "atoll.toml").write_text(f'dialect = "{block.dialect}"\ntime_zone = "{block.zone}"')
        answer = self.call("sql", f"WITH t AS ({block.values()}) {query}")
        return Result(answer["rows"], [column["type"] for column in answer["columns"]])

    def translate(self, block: Block, query: str, dialect: str) -> str:
        """The delta query for appended rows, which is the query itself over `t_delta`."""
        schema = self.project / "schema.sql"
        schema.write_text(f"CREATE TABLE t ({block.schema()})")
        answer = self.call("rewrite", query, "--schema", str(schema), "--dialect", block.dialect, "--to", dialect)
        return answer["incremental_maintenance_sql"]
