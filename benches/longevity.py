#!/usr/bin/env python3
"""Refreshes two models after each of many small changes, and shows how their time and their folders grow."""

from pathlib import Path
from statistics import mean

from common import arguments, megabytes, scratch

# The source keeps its size, so whatever grows is Atoll's doing.
SOURCE = "SELECT id, id % 100 AS k, id AS v, " + ", ".join(f"md5(string(id + {n})) AS s{n}" for n in range(20))
MODELS = {"aggregate": "SELECT k, sum(v) AS total, max(v) AS most FROM t GROUP BY k", "wide": "SELECT * FROM t"}
ROWS = 2000
# A time is the mean of this many refreshes up to the one named, with those that do upkeep.
WINDOW = 100


def usage(folder: Path) -> str:
    sizes = [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
    return f"{len(sizes):6} files {megabytes(sum(sizes)):>11}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--refreshes", type=int, default=10_000, help="how many changes there are")
    parser.add_argument("--retention", default="5 seconds", help="how long the models keep old versions")
    options = parser.parse_args()
    times: dict[str, list[float]] = {model: [] for model in MODELS}
    with scratch() as project:
        vectors = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')"
        project.run("sql", f"CREATE TABLE t {vectors} AS {SOURCE} FROM range({ROWS})")
        names = ("deletedFileRetentionDuration", "logRetentionDuration")
        properties = ", ".join(f"'delta.{name}' = 'interval {options.retention}'" for name in names)
        for model, query in MODELS.items():
            project.write(
                f"models/{model}.sql", f"CREATE MATERIALIZED VIEW {model} TBLPROPERTIES ({properties}) AS {query}"
            )
        project.refresh()
        print(f"{'model':10}{'refresh':>8}{'time':>9}{'to first':>9}{'folder':>24}{'its log':>24}")
        for batch in range(1, options.refreshes + 1):
            project.run("sql", f"UPDATE t SET v = v + 1 WHERE id = {batch % 20}")
            for model, seconds in times.items():
                seconds.append(project.refresh("--select", model, "--strategy", "incremental").seconds)
                if batch == WINDOW or batch % (options.refreshes // 5) == 0:
                    now, first, folder = mean(seconds[-WINDOW:]), mean(seconds[:WINDOW]), project.root / "lake" / model
                    sizes = usage(folder) + usage(folder / "_delta_log")
                    print(f"{model:10}{batch:8}{now:8.3f}s{now / first:9.2f}{sizes}", flush=True)
        print(f"{'the event log':36}{usage(project.root / 'lake/_atoll/event_log')}")
        project.run("verify")


if __name__ == "__main__":
    main()
