#!/usr/bin/env python3
"""Shows the peak resident memory of each kind of work that strains it, and whether it was done or refused.

It needs Linux, and the packages of tests/requirements.txt.
"""

import json
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

import pyarrow as pa
from common import Project, arguments, megabytes, scratch
from deltalake import DeltaTable, write_deltalake

Measure = Callable[..., None]

# Half of all rows have the same `hot`, and each has 100 bytes.
ROWS = "SELECT id, IF(id % 2 = 0, 0, id) AS hot, substr(repeat(md5(string(id)), 3), 1, 84) AS s FROM range({})"
QUERIES = {
    "join with itself": "SELECT a.id, a.s, b.s AS t FROM t a JOIN t b ON a.id = b.id",
    "GROUP BY": "SELECT s, count(*) AS n, sum(id) AS total FROM t GROUP BY s",
    "skewed join": "SELECT a.id, a.s, b.s AS t FROM t a JOIN t b ON a.hot = b.id",
    "skewed window": "SELECT id, s, sum(id) OVER (PARTITION BY hot ORDER BY id) AS total, "
    "lag(s) OVER (PARTITION BY hot ORDER BY id) AS last FROM t",
}
STATEMENTS = {
    "explode beside its array": "SELECT sum(size(s) + x) FROM "
    "(SELECT s, explode(s) x FROM (SELECT sequence(1, 200000 + id) s FROM range(1)))",
    "array_join": "SELECT length(array_join(sequence(1, 100000), repeat('b', 100000)))",
    "transform": "SELECT size(transform(sequence(1, 30000), x -> sequence(1, 30000)))",
    "replace": "SELECT length(replace(repeat('a', 100000), 'a', repeat('b', 100000)))",
}


def show(title: str, seconds: float, peak_bytes: int, outcome: str) -> None:
    print(f"{title:34}{seconds:7.2f}s{megabytes(peak_bytes):>12}   {outcome}", flush=True)


def large_queries(project: Project, measure: Measure, rows: int) -> None:
    project.run("sql", f"CREATE TABLE t AS {ROWS.format(rows)}")
    for number, query in enumerate(QUERIES.values()):
        project.write(f"models/m{number}.sql", query)
    for number, title in enumerate(QUERIES):
        measure(title, "refresh", "--select", f"m{number}")
    project.run("sql", "UPDATE t SET id = id + 1 WHERE id % 4 > 0")
    measure("GROUP BY, 75% changed", "refresh", "--select", "m1", "--strategy", "incremental")


def service(project: Project, title: str, limit: str, queries: list[str]) -> None:
    """Sends them all at once, and reads no answer's body."""
    with project.serving("--memory-limit", limit) as (port, process):
        start, clients = time.perf_counter(), [HTTPConnection("127.0.0.1", port) for _ in queries]
        for client, query in zip(clients, queries, strict=True):
            client.request("POST", "/api/sql", json.dumps({"sql": query}))
        answers = [client.getresponse() for client in clients]
        status = Path(f"/proc/{process}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) << 10
        show(title, time.perf_counter() - start, peak, f"status {sorted({answer.status for answer in answers})}")
        for client in clients:
            client.close()


def statements(project: Project, measure: Measure) -> None:
    for title, statement in STATEMENTS.items():
        measure(title, "sql", statement)
    for mebibytes in (1, 10):
        rows = ",".join(f"({number:7},'text {number:7}')" for number in range((mebibytes << 20) // 25))
        measure(f"{mebibytes} MiB of VALUES", "sql", "-", stdin=f"SELECT max(s) FROM VALUES {rows} t(n, s)")


def wide_table(project: Project, measure: Measure) -> None:
    rows = "SELECT " + ", ".join(f"id + {number} AS c{number}" for number in range(1000)) + " FROM range(10)"
    project.run("sql", f"CREATE TABLE wide AS {rows}")
    project.write("models/copy.sql", "SELECT * FROM wide")
    project.refresh()
    measure("1,000 columns: 10 rows inserted", "sql", f"INSERT INTO wide {rows}")
    measure("1,000 columns: and refreshed", "refresh")


def many_files(project: Project, measure: Measure, count: int) -> None:
    table, rows = project.root / "lake/many", pa.table({"k": range(10), "s": ["text"] * 10})
    write_deltalake(table, rows)
    actions = map(json.loads, (table / f"_delta_log/{0:020}.json").read_text().splitlines())
    (add,) = (action["add"] for action in actions if "add" in action)
    content = (table / add["path"]).read_bytes()
    with (table / f"_delta_log/{1:020}.json").open("w") as commit:
        for number in range(1, count):
            (table / f"{number}.parquet").write_bytes(content)
            print(json.dumps({"add": add | {"path": f"{number}.parquet"}}), file=commit)
    DeltaTable(table).create_checkpoint()
    project.write("models/totals.sql", "SELECT k, count(s) AS n FROM many GROUP BY k")
    measure(f"{count:,} files: first build", "refresh")
    measure(f"{count:,} files: nothing to do", "refresh")
    write_deltalake(table, rows, mode="append")
    measure(f"{count:,} files: one more", "refresh")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--megabytes", type=int, default=256, help="the memory limit")
    parser.add_argument("--rows", type=int, default=4_000_000, help="of the large table")
    parser.add_argument("--files", type=int, default=100_000, help="of the table with many")
    options = parser.parse_args()
    print(f"The peak may be {megabytes((1.5 * options.megabytes + 150) * 2**20)}.")

    limit = f"{options.megabytes}MB"

    def measure(title: str, *words: str, stdin: str = "") -> None:
        run = project.attempt(*words, "--memory-limit", limit, stdin=stdin)
        show(title, run.seconds, run.peak_bytes, run.error.splitlines()[0][:110] if run.error else "done")

    with scratch() as project:
        large_queries(project, measure, options.rows)
        at_once = [f"SELECT * FROM ({query}) ORDER BY ALL LIMIT 1" for query in QUERIES.values()]
        service(project, "the service: those four at once", limit, at_once)
        service(project, "the service: 16 unread answers", limit, ["SELECT id, s FROM t WHERE id < 400000"] * 16)
    with scratch() as project:
        statements(project, measure)
        wide_table(project, measure)
    with scratch() as project:
        many_files(project, measure, options.files)


if __name__ == "__main__":
    main()
