"""Source tables. Each change is made twice: in Delta by delta-rs, and in DuckDB, which the oracle reads."""

import re
import shutil
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


class Warehouse:
    def __init__(self, root: Path):
        self.root = root
        # How delta-rs lays out the files of inserts, updates and deletes.
        self.writer: WriterProperties | None = None
        self.db = connect()
        self.db.execute("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")

    def path(self, table: str) -> Path:
        return self.root / table.replace(".", "/")

    def delta(self, table: str) -> DeltaTable:
        return DeltaTable(self.path(table))

    def query(self, sql: str) -> pa.Table:
        """What DuckDB answers, with NULLs ordered as in Spark."""
        return self.db.sql(sql).to_arrow_table()

    def read(self, table: str) -> pa.Table:
        """What delta-rs finds in a table."""
        return pa.table(QueryBuilder().register("t", self.delta(table)).execute("SELECT * FROM t").read_all())

    def create(self, table: str, columns: str, partition_by: list[str] | None = None, feed: bool = False) -> None:
        if "." in table:
            self.db.execute(f"CREATE SCHEMA IF NOT EXISTS {table.split('.')[0]}")
        self.db.execute(f"CREATE OR REPLACE TABLE {table} ({columns})")
        shutil.rmtree(self.path(table), ignore_errors=True)
        properties = {"delta.enableChangeDataFeed": "true"} if feed else {}
        empty = self.query(f"FROM {table}")
        write_deltalake(self.path(table), empty, partition_by=partition_by, configuration=properties)

    def insert(self, table: str, rows: str, overwrite: bool = False) -> None:
        """`rows` is a list of tuples, or a query."""
        source = f"VALUES {rows}" if rows.startswith("(") else rows
        self.db.execute(f"CREATE OR REPLACE TABLE added AS FROM {table} LIMIT 0; INSERT INTO added {source}")
        self.db.execute(f"DELETE FROM {table} WHERE {overwrite}; INSERT INTO {table} FROM added")
        added = self.query("FROM added")
        write_deltalake(
            self.path(table), added, mode="overwrite" if overwrite else "append", writer_properties=self.writer
        )

    def update(self, table: str, change: str) -> None:
        """`change` is `column = value, ... WHERE condition`."""
        assignments, _, condition = change.partition(" WHERE ")
        self.db.execute(f"UPDATE {table} SET {change}")
        self.delta(table).update(
            dict(re.findall(r"(\w+) = (.+?)(?=, \w+ = |$)", assignments)),
            predicate=condition or None,
            writer_properties=self.writer,
        )

    def delete(self, table: str, condition: str) -> None:
        self.db.execute(f"DELETE FROM {table} WHERE {condition or 'true'}")
        self.delta(table).delete(condition or None, writer_properties=self.writer)

    def add_column(self, table: str, column: str) -> None:
        self.db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
        write_deltalake(self.path(table), self.query(f"FROM {table} LIMIT 0"), mode="append", schema_mode="merge")

    def restore(self, table: str, version: int) -> None:
        self.delta(table).restore(version)
        self.db.from_arrow(self.read(table)).create_view("restored")
        self.db.execute(f"DELETE FROM {table}; INSERT INTO {table} FROM restored")

    def forget_history(self, table: str) -> None:
        """Does now what log retention does in time: leaves a checkpoint, and no commit before it."""
        delta = self.delta(table)
        delta.create_checkpoint()
        for version in range(delta.version()):
            for file in self.path(table).glob(f"_delta_log/{version:020}.*"):
                file.unlink()
