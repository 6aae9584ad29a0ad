#!/usr/bin/env python3
"""Times the way from a source's commit of 20 orders, or of their items, to the synced commit of a model in the service.

One view is kept at a time. The service reads a copy of each source's folder, into which this script links the writer's
commits, so that it knows the moment of each and the writer's own work does not count.
"""

import os
import re
import shutil
import statistics
import time
from pathlib import Path

from common import Project, arguments, model_queries, scratch

CHANGED = ["orders", "lineitem"]
# The first refreshes are cold, and build indexes.
WARM_UP, REST_SECONDS, PATIENCE_SECONDS = 4, 0.15, 600


def publish(table: Path, copy: Path) -> float:
    """Links the files that the copy lacks, the log last. Returns the time just before that."""
    (copy / "_delta_log").mkdir(parents=True, exist_ok=True)
    data, log = (sorted(set(os.listdir(table / part)) - set(os.listdir(copy / part))) for part in ("", "_delta_log"))
    for name in data:
        os.link(table / name, copy / name)
    start = time.perf_counter()
    for name in sorted(log, key=lambda name: not name.endswith(".json")):
        if name != "_last_checkpoint":
            os.link(table / "_delta_log" / name, copy / "_delta_log" / name)
    return start


def next_commit(log: Path) -> Path:
    return log / f"{int(max(log.glob('*.json')).stem) + 1:020}.json"


def synced(commit: Path) -> float:
    """Waits until it is there, and its name is on the disk. Atoll syncs its content before that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not commit.exists():
        assert time.monotonic() < deadline, f"{commit} did not come"
        time.sleep(0.0002)
    folder = os.open(commit.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    return time.perf_counter()


def measure(writer: Project, reader: Project, name: str, query: str, batches: range) -> list[float]:
    reader.write("models/view.sql", f"CREATE MATERIALIZED VIEW {name} TRIGGER ON UPDATE AS {query}")
    reader.refresh()
    times: list[float] = []
    with reader.serving():
        time.sleep(1)
        for turn, batch in enumerate(batches):
            writer.place_orders(batch, 20)
            for table in CHANGED:
                commit = next_commit(reader.root / "lake" / name / "_delta_log")
                start = publish(writer.root / "lake" / table, reader.root / "sources" / table)
                if re.search(rf"\b{table}\b", query):
                    seconds = synced(commit) - start
                    times += [seconds] * (turn >= WARM_UP)
                    time.sleep(REST_SECONDS if turn >= WARM_UP else 10 * REST_SECONDS)
    reader.run("verify")
    shutil.rmtree(reader.root / "lake" / name)
    return times


def report(name: str, times: list[float]) -> None:
    median, worst = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]
    print(f"{name:18}{len(times):8}{1000 * median:10.1f} ms{1000 * worst:10.1f} ms", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scale", type=float, default=10, help="of TPC-H")
    parser.add_argument("--repeats", type=int, default=20, help="changes that are timed, for each view")
    parser.add_argument("--models", type=Path, help="a folder of views over TPC-H, in place of those of `atoll bench`")
    options = parser.parse_args()
    with scratch() as writer, scratch() as reader:
        writer.generate_tpch(options.scale)
        tables = [table.name for table in (writer.root / "lake").iterdir()]
        for table in tables:
            publish(writer.root / "lake" / table, reader.root / "sources" / table)
        places = "".join(f'{table} = "sources/{table}"\n' for table in tables)
        reader.write("atoll.toml", f"deletion_vectors = true\n[tables]\n{places}")
        every: list[float] = []
        turns = WARM_UP + options.repeats
        print(f"{'view':18}{'commits':>8}{'median':>13}{'99th':>13}")
        for place, (name, query) in enumerate(model_queries(options.models or writer.root / "models").items()):
            if re.search(rf"\b({'|'.join(CHANGED)})\b", query):
                times = measure(writer, reader, name, query, range(1 + place * turns, 1 + (place + 1) * turns))
                report(name, times)
                every += times
        report("all", every)


if __name__ == "__main__":
    main()
