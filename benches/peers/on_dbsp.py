"""One view over a `Market`, in a circuit of Feldera's dbsp. It writes no table."""

import json
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil
from common import TARGET
from market import Market
from served import wait_until_idle

QUERIES = ["q1", "q3", "q5", "q13"]
DAY = "strftime({}, '%Y%m%d')".format
HUNDREDTHS = ", ".join(f"(100 * l_{name})::BIGINT" for name in ("quantity", "extendedprice", "discount", "tax"))
# As dbsp/src/circuits.rs takes them.
COLUMNS = {
    "lineitem": f"l_orderkey, l_suppkey, {HUNDREDTHS}, ascii(l_returnflag), ascii(l_linestatus), {DAY('l_shipdate')}",
    "orders": f"o_orderkey, o_custkey, {DAY('o_orderdate')}, o_shippriority, o_comment",
    "customer": "c_custkey, c_nationkey, c_mktsegment",
    "supplier": "s_suppkey, s_nationkey",
    "nation": "n_nationkey, n_regionkey, n_name",
    "region": "r_regionkey, r_name",
}


def prepare(market: Market, folder: Path) -> Path:
    """Writes a folder of CSV files for each version of the tables, and builds the program. Returns its path."""
    for version, tables in enumerate([{table: market.db.table(table) for table in COLUMNS}, *market.batches]):
        (folder / str(version)).mkdir(parents=True)
        for table, rows in tables.items():
            market.db.register("given", rows)
            file = folder / str(version) / f"{table}.csv"
            market.db.execute(f"COPY (SELECT {COLUMNS[table]} FROM given) TO '{file}' (HEADER false)")
    places = [f"--manifest-path={Path(__file__).parent}/dbsp/Cargo.toml", f"--target-dir={TARGET}/peers"]
    built = subprocess.check_output(["cargo", "build", "--release", "--locked", "--message-format=json", *places])
    return Path(json.loads(built.splitlines()[-2])["executable"])


class OnDbsp:
    def __init__(self, program: Path, files: Path, name: str, storage: Path):
        self.command, self.files = [str(program), name, str(storage)], files
        self.weights: Counter[str] = Counter()

    def build(self, _query: str) -> float:
        self.start()
        return self.apply(0)

    def start(self, *checkpoint: str) -> None:
        self.process = psutil.Popen([*self.command, *checkpoint], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, line: object) -> str:
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        while not (answer := self.process.stdout.readline().decode().strip()).startswith("done "):
            weight, _, row = answer.partition("|")
            self.weights[row] += int(weight)
        return str(answer.removeprefix("done "))

    def apply(self, batch: int) -> float:
        return float(self.ask(self.files / str(batch)))

    def resume(self, batch: int) -> float:
        """At its best: from a checkpoint that was made just before the kill, and is not timed."""
        checkpoint = self.ask("checkpoint")
        self.stop()
        start = time.perf_counter()
        self.start(checkpoint)
        self.apply(batch)
        return time.perf_counter() - start

    def settle(self) -> None:
        wait_until_idle(self.process)

    def memory(self) -> int:
        return int(self.process.memory_full_info().pss)

    def rows(self) -> list[tuple[object, ...]]:
        return [tuple(row.split("|")) for row in self.weights.elements()]
