"""TPC-H's tables and queries, and batches of new orders, for the benchmarks of a process that stays up."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import tpch
from common import KEY_GAP
from deltalake import convert_to_deltalake, write_deltalake

ORDER_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}


def add_arguments(parser: argparse.ArgumentParser, scale: float) -> None:
    parser.add_argument("--scale", type=float, default=scale, help="of TPC-H")
    parser.add_argument("--data", type=Path, help="TPC-H as a folder of Parquet files for each table, if you have it")
    parser.add_argument("--only", default="", help="a regular expression for the names of the views")


def queries() -> dict[str, str]:
    return {query.title.replace("TPC-H ", "q"): query.sql for query in tpch.queries() if query.dialect == "spark"}


class Market:
    """The tables are Delta tables in `folder`. Version 0 is TPC-H's own, and version n adds the nth batch."""

    def __init__(self, folder: Path, scale: float, data: Path | None):
        self.folder, self.db, self.orders_copied = folder, duckdb.connect(), 0
        self.batches: list[dict[str, pa.Table]] = []
        if data is None:
            generator, parts = Path(sys.executable).with_name("tpcgen-cli"), max(1, round(scale))
            options = [f"--scale-factor={scale}", f"--parts={parts}", f"--output-dir={folder}"]
            subprocess.run([generator, "tpch", "parquet", *options], check=True, capture_output=True)
        else:
            for file in data.glob("*/*.parquet"):
                (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
                os.link(file, folder / file.relative_to(data))
        self.tables = sorted(table.name for table in folder.iterdir())
        for table in self.tables:
            files = [str(file) for file in (folder / table).iterdir()]
            self.db.execute(f"CREATE VIEW {table} AS FROM read_parquet({files})")
            convert_to_deltalake(folder / table)

    def add_batch(self, orders: int) -> int:
        """Places the next of TPC-H's orders again, with their items, under new keys. Returns the batch's number."""
        first, self.orders_copied = self.orders_copied, self.orders_copied + orders
        batch = {}
        for table, key in ORDER_KEYS.items():
            # TPC-H uses the first 8 of every 32 keys.
            is_chosen = f"{key} // 32 * 8 + {key} % 32 BETWEEN {first + 1} AND {self.orders_copied}"
            near = f"{key} <= {4 * self.orders_copied + 32}"
            rows = f"SELECT * REPLACE ({key} + {KEY_GAP} AS {key}) FROM {table} WHERE {near} AND {is_chosen}"
            batch[table] = self.db.sql(rows).to_arrow_table()
            write_deltalake(self.folder / table, batch[table], mode="append")
        self.batches.append(batch)
        return len(self.batches)

    def answer(self, query: str) -> list[tuple[object, ...]]:
        """DuckDB's, after all batches."""
        db = duckdb.connect()
        for table in self.tables:
            db.execute(f"CREATE VIEW {table} AS FROM read_parquet('{self.folder / table}/*.parquet')")
        return db.execute(query).fetchall()
