"""A project whose sources and models are all Iceberg tables. Spark writes the first, and reads the second."""

import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from harness.project import Project
from harness.warehouse import Warehouse


class IcebergWarehouse(Warehouse):
    def __init__(self, root: Path, session: SparkSession, scratch: Path):
        super().__init__(root)
        self.session, self.scratch = session, scratch

    def _on_spark(self, table: str) -> str:
        path = self.scratch / f"{uuid.uuid4()}.parquet"
        pq.write_table(self.query(f"FROM {table}"), path)
        return f"SELECT * FROM parquet.`{path}`"

    def read(self, table: str) -> pa.Table:
        return self.session.table(f"ice.{table}").toArrow()

    def create(self, table: str, columns: str, partition_by: list[str] | None = None, feed: bool = False) -> None:
        """Tables take turns to delete by writing delete files, and by rewriting data files."""
        self.db.execute(f"CREATE TABLE {table} ({columns})")
        mode = ["merge-on-read", "copy-on-write"][len(list(self.root.glob("*"))) % 2]
        modes = f"'write.delete.mode' = '{mode}', 'write.update.mode' = '{mode}'"
        self.session.sql(f"CREATE TABLE ice.{table} TBLPROPERTIES ({modes}) AS {self._on_spark(table)}")

    def insert(self, table: str, rows: str, overwrite: bool = False) -> None:
        assert not overwrite
        source = f"VALUES {rows}" if rows.startswith("(") else rows
        self.db.execute(f"CREATE OR REPLACE TABLE added AS FROM {table} LIMIT 0; INSERT INTO added {source}")
        self.db.execute(f"INSERT INTO {table} FROM added")
        self.session.sql(f"INSERT INTO ice.{table} {self._on_spark('added')}")

    def update(self, table: str, change: str) -> None:
        self.db.execute(f"UPDATE {table} SET {change}")
        self.session.sql(f"UPDATE ice.{table} SET {change}")

    def delete(self, table: str, condition: str) -> None:
        self.db.execute(f"DELETE FROM {table} WHERE {condition or 'true'}")
        self.session.sql(f"DELETE FROM ice.{table} WHERE {condition or 'true'}")


class IcebergProject(Project):
    def __init__(self, root: Path, session: SparkSession, scratch: Path):
        super().__init__(root)
        self.warehouse = IcebergWarehouse(self.warehouse.root, session, scratch)

    def model(self, name: str, sql: str) -> None:
        """`sql` is a query, or statements that end with the model's own."""
        head = f"CREATE MATERIALIZED VIEW {name}"
        before, _, query = sql.rpartition(f"{head} AS")
        super().model(name, f"{before}{head} USING ICEBERG AS {query}")
