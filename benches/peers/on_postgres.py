"""One view over a `Market`, kept by pg_ivm in a PostgreSQL of its own."""

import io
import os
import subprocess
import time
from pathlib import Path

import psutil
import psycopg
import pyarrow as pa
import pyarrow.csv
from common import KEY_GAP, rest_disk
from market import ORDER_KEYS, Market

# TPC-H's keys, and an index for each foreign key.
KEYS = {
    "lineitem": ["l_orderkey, l_linenumber", "l_partkey, l_suppkey", "l_suppkey"],
    "orders": ["o_orderkey", "o_custkey"],
    "partsupp": ["ps_partkey, ps_suppkey", "ps_suppkey"],
    "part": ["p_partkey"],
    "customer": ["c_custkey", "c_nationkey"],
    "supplier": ["s_suppkey", "s_nationkey"],
    "nation": ["n_nationkey", "n_regionkey"],
    "region": ["r_regionkey"],
}
SETTINGS = {
    "shared_preload_libraries": "pg_ivm",
    "listen_addresses": "",
    "shared_buffers": "2GB",
    "work_mem": "256MB",
    "maintenance_work_mem": "1GB",
    "max_wal_size": "8GB",
    "random_page_cost": "1.1",
    "jit": "off",
    "recovery_init_sync_method": "syncfs",
}


class OnPostgres:
    """It is loaded once. `stop` takes the view and the batches out again, for the next view."""

    def __init__(self, market: Market, folder: Path):
        self.market, self.folder = market, folder
        self.programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        folder.chmod(0o777)
        setup = [str(self.programs / "initdb"), f"-D{folder}/data", "-Ubench", "-Atrust", "--locale=C", "-EUTF8"]
        subprocess.run(setup, user=self.user, cwd=folder, check=True, capture_output=True)
        self.start()

    def load(self) -> None:
        self.db.execute("CREATE EXTENSION pg_ivm")
        for table, (key, *others) in KEYS.items():
            described = self.market.db.execute(f"DESCRIBE {table}").fetchall()
            self.db.execute(f"CREATE TABLE {table} ({', '.join(f'{name} {kind}' for name, kind, *_ in described)})")
            self.copy(table, self.market.db.table(table).to_arrow_reader())
            self.db.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")
            for columns in others:
                self.db.execute(f"CREATE INDEX ON {table} ({columns})")
        for number, batch in enumerate(self.market.batches, 1):
            for table, rows in batch.items():
                self.db.execute(f"CREATE TABLE {table}_{number} (LIKE {table})")
                self.copy(f"{table}_{number}", rows.to_reader())
        self.db.execute("VACUUM ANALYZE")

    def copy(self, table: str, batches: pa.RecordBatchReader) -> None:
        with self.db.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            for batch in batches:
                pyarrow.csv.write_csv(batch, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getvalue())

    def start(self) -> None:
        settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
        command = [self.programs / "postgres", f"-D{self.folder}/data", f"-k{self.folder}", *settings]
        self.server = psutil.Popen(command, user=self.user, cwd=self.folder, stderr=subprocess.DEVNULL)
        while True:
            try:
                self.db = psycopg.connect(host=str(self.folder), user="bench", dbname="postgres", autocommit=True)
                return
            except psycopg.OperationalError:
                assert self.server.poll() is None, "PostgreSQL did not start; is pg_ivm installed?"
                time.sleep(0.005)

    def kill(self) -> None:
        self.server.suspend()
        processes = [self.server, *self.server.children()]
        for process in processes:
            process.kill()
        psutil.wait_procs(processes)

    def refusal(self, query: str) -> str | None:
        """Why pg_ivm does not take a query. It is tried on empty tables, which a rollback fills again."""
        try:
            with self.db.transaction(force_rollback=True):
                self.db.execute(f"TRUNCATE {', '.join(KEYS)}")
                self.db.execute("SELECT pgivm.create_immv('kept', %s)", [query])
        except psycopg.Error as error:
            return str(error.diag.message_primary)
        return None

    def build(self, query: str) -> float:
        """With no query there is no view, and the other times are those of the INSERTs alone."""
        start = time.perf_counter()
        if query:
            self.db.execute("SELECT pgivm.create_immv('kept', %s)", [query])
            self.db.execute("ANALYZE kept")
        seconds = time.perf_counter() - start
        # So that its memory is what the changes need, and a kill leaves only them to replay.
        self.db.execute("CHECKPOINT")
        self.kill()
        self.start()
        rest_disk()
        return seconds

    def apply(self, batch: int) -> float:
        start = time.perf_counter()
        self.db.execute("; ".join(f"INSERT INTO {table} TABLE {table}_{batch}" for table in ORDER_KEYS))
        return time.perf_counter() - start

    def resume(self, batch: int) -> float:
        self.kill()
        start = time.perf_counter()
        self.start()
        self.apply(batch)
        return time.perf_counter() - start

    def settle(self) -> None:
        """It has no upkeep to wait for."""

    def memory(self) -> int:
        return sum(process.memory_full_info().pss for process in [self.server, *self.server.children()])

    def rows(self) -> list[tuple[object, ...]]:
        found = self.db.execute("TABLE kept")
        shown = sum(not column.name.startswith("__ivm") for column in found.description or [])
        return [row[:shown] for row in found]

    def stop(self) -> None:
        self.db.execute("DROP TABLE IF EXISTS kept")
        for table, key in ORDER_KEYS.items():
            self.db.execute(f"DELETE FROM {table} WHERE {key} > {KEY_GAP}")
            self.db.execute(f"VACUUM {table}")
