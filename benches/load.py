#!/usr/bin/env python3
"""Has many clients rewrite TPC-H queries on loopback while refreshes run, and watches `/health` and memory."""

import http.client
import itertools
import json
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from common import arguments, megabytes, model_queries, scratch

# The two tables that `atoll bench` does not generate. A rewrite reads no rows.
PARTS = """CREATE TABLE part (p_partkey BIGINT, p_name STRING, p_mfgr STRING, p_brand STRING, p_type STRING, p_size INT,
    p_container STRING, p_retailprice DECIMAL(15, 2), p_comment STRING);
CREATE TABLE partsupp (ps_partkey BIGINT, ps_suppkey BIGINT, ps_availqty INT, ps_supplycost DECIMAL(15, 2),
    ps_comment STRING)"""

Timings = list[tuple[int, float]]


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.timings: Timings = []

    def ask(self, path: str, body: object = None) -> Any:
        start = time.perf_counter()
        self.connection.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None)
        response = self.connection.getresponse()
        answer = response.read()
        self.timings.append((response.status, time.perf_counter() - start))
        return answer


def resident(process: int) -> str:
    return megabytes(int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)])) * 1024)


def summary(title: str, timings: Timings, seconds: float) -> None:
    times, statuses = [1000 * time for _, time in timings], dict(Counter(status for status, _ in timings))
    spread = (
        f"median {median(times):.1f} ms, 99th percentile {quantiles(times, n=100)[-1]:.1f} ms, most {max(times):.1f} ms"
    )
    print(f"  {title}: {len(times) / seconds:.0f} a second, {spread}; statuses {statuses}")


def phase(port: int, process: int, queries: list[str], clients: int, seconds: float, refreshes: bool) -> None:
    over = threading.Event()

    def repeat(step: Callable[[Client, int], object], first: int = 0) -> Timings:
        client = Client(port)
        for number in itertools.takewhile(lambda _: not over.is_set(), itertools.count(first)):
            step(client, number)
        return client.timings

    def rewrite(client: Client, number: int) -> None:
        client.ask("/api/incremental/rewrite", {"query": queries[number % len(queries)], "mode": "weighted"})

    def probe(client: Client, _: int) -> None:
        client.ask("/health")
        time.sleep(0.02)

    def refresh(client: Client, _: int) -> None:
        state = json.loads(client.ask("/api/refreshes", {"strategy": "full"}))
        while not state["ended_at"]:
            state = json.loads(client.ask(f"/api/refreshes/{state['id']}?wait=60"))
        assert state["status"] == "succeeded", state

    with ThreadPoolExecutor(clients + 2) as pool:
        rewriting = [pool.submit(repeat, rewrite, first) for first in range(clients)]
        probing, refreshing = pool.submit(repeat, probe), refreshes and pool.submit(repeat, refresh)
        memory = []
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(resident(process))
        over.set()
    print("while full refreshes run:" if refreshing and refreshing.result() else "rewrites alone:")
    summary("rewrite", [timing for client in rewriting for timing in client.result()], seconds)
    summary("/health", probing.result(), seconds)
    print(f"  resident: {', '.join(memory)}", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--clients", type=int, default=64, help="each with one request at a time")
    parser.add_argument("--seconds", type=float, default=60, help="of each of the two phases")
    parser.add_argument("--scale", type=float, default=1, help="of TPC-H")
    parser.add_argument(
        "--models", type=Path, help="a folder of queries to rewrite, in place of those of `atoll bench`"
    )
    options = parser.parse_args()
    with scratch() as project:
        project.generate_tpch(options.scale)
        project.run("sql", PARTS)
        queries = list(model_queries(options.models or project.root / "models").values())
        with project.serving() as (port, process):
            for refreshes in (False, True):
                phase(port, process, queries, options.clients, options.seconds, refreshes)


if __name__ == "__main__":
    main()
